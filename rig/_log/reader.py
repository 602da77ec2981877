"""Reading a run log, whole or cut off, a chunk at a time."""

import io
import os
import struct
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
import zstandard
from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.writer import MCAP0_MAGIC

from rig._errors import RigError
from rig._log import layout
from rig._log.run import Event, Header, Rows, Run

Progress = Callable[[float], object]

_MAX_CHUNK_BYTES = 1 << 26  # ours hold about 1 MiB; a larger figure is damage
_DAMAGE = (McapError, zstandard.ZstdError, struct.error, ValueError, KeyError, OverflowError)


def read_log(path: str | os.PathLike[str], progress: Progress | None = None) -> Run:
    """Load a run log. One that was cut off or damaged gives all that comes before the break.

    `progress` is called now and then with the fraction done, from 0 to 1.
    """
    path = Path(path).expanduser()
    try:
        with path.open("rb") as file:
            return _read(file, path, progress or (lambda _: None))
    except OSError as error:
        raise RigError(f"Cannot read the log {path}: {error.strerror}. Check its name.") from None
    except MemoryError:
        raise RigError(f"{path} does not fit in memory. Open it on a larger machine.") from None


def _read(file: BinaryIO, path: Path, progress: Progress) -> Run:
    magic = file.read(len(MCAP0_MAGIC))
    if not magic:
        raise RigError(f"{path} is empty: nothing was recorded in it.")
    if magic != MCAP0_MAGIC:
        raise RigError(f"{path} is not a run log. Give an .mcap file from `rig run` or `rig sim`.")

    # A first pass sizes the array, so that the data is in memory only once.
    facts: dict[str, str] = {}
    chunks: list[int] = []
    total = 0
    try:
        for opcode, length in _records(file):
            if opcode == Opcode.HEADER:
                library = records.Header.read(_stream(file.read(length))).library
                if library != layout.METADATA:
                    break  # another program's, or ours rewritten with another layout
            elif opcode == Opcode.METADATA:
                metadata = records.Metadata.read(_stream(file.read(length)))
                facts = metadata.metadata if metadata.name == layout.METADATA else facts
            elif opcode == Opcode.CHUNK:
                start = file.tell()
                (size,) = struct.unpack("<16xQ", file.read(24))
                if size > _MAX_CHUNK_BYTES:
                    break
                chunks.append(start - layout.RECORD.size)
                total += size
    except _DAMAGE:
        pass
    header = _header(facts, path)

    tick = layout.message_type("<f8", len(header.channels))
    data = np.empty((total // tick.itemsize, len(header.channels)), order="F")  # whole columns
    events: list[Event] = []
    filled = 0
    decompressor = zstandard.ZstdDecompressor()
    for k, start in enumerate(chunks):
        if k % 64 == 0:
            progress(k / len(chunks))
        file.seek(start)
        try:
            rows, news = _decode(_unpack(file, decompressor), tick, filled)
        except _DAMAGE:
            break
        data[filled : filled + len(rows)] = rows
        filled += len(rows)
        events += news
    progress(1.0)
    return Run(header, data[:filled], events, path)


def _stream(data: bytes) -> ReadDataStream:
    return ReadDataStream(io.BytesIO(data))


def _records(file: BinaryIO) -> Iterator[tuple[int, int]]:
    """The opcode and length of each whole record of the data, with the file at its content."""
    place, size = file.tell(), file.seek(0, os.SEEK_END)
    while place + layout.RECORD.size <= size:
        file.seek(place)
        opcode, length = layout.RECORD.unpack(file.read(layout.RECORD.size))
        place += layout.RECORD.size + length
        if opcode in (0, Opcode.DATA_END) or place > size:  # a power cut leaves zeros
            return
        yield opcode, length


def _header(facts: dict[str, str], path: Path) -> Header:
    try:
        if int(facts["format"]) > layout.FORMAT:
            raise RigError(
                f"{path} has log format {facts['format']}, and this version reads up to "
                f"{layout.FORMAT}. Upgrade torquebench."
            )
        return Header.loads(facts["header"])
    except (KeyError, ValueError, TypeError):
        raise RigError(
            f"{path} is an MCAP file that another program wrote or rewrote, or its start is "
            "damaged. Give a log as `rig run` or `rig sim` left it."
        ) from None


def _unpack(file: BinaryIO, decompressor: zstandard.ZstdDecompressor) -> bytes:
    """The checked content of the chunk that starts here."""
    _, length = layout.RECORD.unpack(file.read(layout.RECORD.size))
    chunk = records.Chunk.read(_stream(file.read(length)))
    plain = decompressor.stream_reader(chunk.data).read(chunk.uncompressed_size)
    if zlib.crc32(plain) != chunk.uncompressed_crc:
        raise ValueError("wrong CRC")
    return plain


def _decode(plain: bytes, tick: np.dtype, expected: int) -> tuple[Rows, list[Event]]:
    """A chunk holds either ticks, from number `expected` on, or one event."""
    ticks = np.frombuffer(plain, tick, len(plain) // tick.itemsize)
    if ticks.nbytes == len(plain) and (ticks["channel"] == layout.TICKS).all():
        if not len(ticks) or ticks["sequence"][0] != expected % 2**32:
            raise ValueError("a chunk is missing")
        return ticks["payload"], []
    start = tick.itemsize - tick["payload"].itemsize
    return ticks["payload"][:0], [layout.decode_event(plain[start:])]
