"""Reading a run log, whole, cut off or damaged, a chunk at a time.

Chunks are found by their signature, and not by following the records' lengths, so that damage
costs only the chunks that it touches. Each message has a number, which shows what is missing.
"""

import io
import logging
import os
import struct
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import zstandard
from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from mcap.writer import MCAP0_MAGIC

from rig._errors import RigError
from rig._log import layout
from rig._log.layout import EVENTS, TICKS
from rig._log.opening import read_opening
from rig._log.run import Event, Rows, Run

Progress = Callable[[float], object]

_MAX_CHUNK_BYTES = 1 << 26  # ours hold about 1 MiB; a larger figure is damage
_SIGNATURE, _SIGNATURE_AT = b"\4\0\0\0zstd", 37  # the name of a chunk's compression
# Opcode, length, two times, size and CRC unpacked, the signature, size packed.
_CHUNK = struct.Struct("<BQ16xQI8xQ")
_FOOTER = struct.Struct("<Q8xI8s")  # the index's start, its CRC, and the file's closing mark
_BLOCK = 1 << 14  # bytes searched at a time
_WRAP = 2**32  # of a message's number
_MOST_SAID = 5  # places of damage, in a warning


class _Chunk(NamedTuple):
    place: int  # of its packed content
    packed: int  # bytes
    size: int  # bytes, unpacked
    crc: int


def read_log(path: str | os.PathLike[str], progress: Progress | None = None) -> Run:
    """Load a run log. One that was cut off or damaged gives every tick that is sound.

    Damage is reported as a warning from the logger "rig", and kept in `Run.damage`.

    Args:
        path: The MCAP file.
        progress: A function that is called now and then with the fraction done, from 0 to 1.

    Returns:
        The whole run, in memory.
    """
    path = Path(path).expanduser()
    try:
        with path.open("rb") as file:
            run = _read(file, path, progress or (lambda _: None))
    except OSError as error:
        raise RigError(f"Cannot read the log {path}: {error.strerror}. Check its name.") from None
    except MemoryError:
        raise RigError(f"{path} does not fit in memory. Open it on a larger machine.") from None
    if run.damage:
        logging.getLogger("rig").warning("Warning: %s", describe_damage(run))
    return run


def describe_damage(run: Run) -> str:
    said, more = run.damage[:_MOST_SAID], len(run.damage) - _MOST_SAID
    said += [f"There are {more:,} more such places."] * (more > 0)
    name = run.path or "The log"
    return f"{name} is damaged. {' '.join(said)} The {len(run):,} ticks that were read are sound."


class _Contents:
    """The ticks and events so far, with an event for each stretch that is missing."""

    def __init__(self, data: Rows) -> None:
        self.data, self.filled = data, 0
        self.events: list[Event] = []
        self.due = {TICKS: 0, EVENTS: 0}  # the number of the next message

    def add(self, plain: bytes, tick: np.dtype) -> None:
        """A chunk holds either ticks or one event."""
        opening = tick.itemsize - tick["payload"].itemsize
        channel, number = struct.unpack_from("<HI", plain, layout.RECORD.size)
        if (missing := (number - self.due[channel]) % _WRAP) > _WRAP // 2:
            raise ValueError("a chunk out of its place")
        if channel == TICKS:
            rows = np.frombuffer(plain, tick)["payload"]
            self.data[self.filled : self.filled + len(rows)] = rows
            self.miss(TICKS, missing, rows[0, 0])
            self.filled += len(rows)
            self.due[TICKS] += len(rows)
        else:
            event = layout.decode_event(plain[opening:])
            self.miss(EVENTS, missing, event["t"])
            self.events.append(event)
            self.due[EVENTS] += 1

    def miss(self, channel: int, count: int, before: float | None = None) -> None:
        if count <= 0:
            return
        self.due[channel] += count
        ends = [f"after t = {self.t:.10g} s"] * (channel == TICKS and self.filled > 0)
        ends += [] if before is None else [f"before t = {before:.10g} s"]
        name, verb = "tick" if channel == TICKS else "event", " is" if count == 1 else "s are"
        where = " and ".join(ends) or "at its end"
        self.note(f"{count:,} {name}{verb} lost {where}.", count * (channel == TICKS))

    def note(self, detail: str, ticks: int | None = 0) -> None:
        self.events.append({"t": self.t, "kind": "damage", "ticks": ticks, "detail": detail})

    @property
    def t(self) -> float:
        return float(self.data[self.filled - 1, 0]) if self.filled else 0.0


def _read(file: BinaryIO, path: Path, progress: Progress) -> Run:
    header, damage = read_opening(file, path)
    counts = _closing_counts(file)  # first, since a log that is being written may close meanwhile
    # A first pass sizes the array, so that the data is in memory only once.
    chunks = list(_chunks(file))
    tick = layout.message_type("<f8", len(header.channels))
    most = sum(chunk.size for chunk in chunks) // tick.itemsize
    contents = _Contents(np.empty((most, len(header.channels)), order="F"))  # whole columns
    if damage:
        contents.note(damage)
    decompressor, spoilt = zstandard.ZstdDecompressor(), False
    for k, chunk in enumerate(chunks):
        if k % 64 == 0:
            progress(k / len(chunks))
        file.seek(chunk.place)
        try:
            plain = decompressor.stream_reader(file.read(chunk.packed)).read(chunk.size)
            if zlib.crc32(plain) != chunk.crc:
                raise ValueError("wrong CRC")
            contents.add(plain, tick)
            spoilt = False
        except (zstandard.ZstdError, struct.error, ValueError, LookupError, TypeError):
            # A cut leaves nothing after the chunk that it tore, or only zeros.
            spoilt = spoilt or any(file.read(layout.RECORD.size))
    if counts is not None:
        for channel, count in counts.items():
            contents.miss(channel, count - contents.due[channel])
    elif spoilt or (_is_closed(file) and not _has_ended(contents.events)):
        contents.note(f"Whatever came after t = {contents.t:.10g} s is lost.", None)
    progress(1.0)
    return Run(header, contents.data[: contents.filled], contents.events, path)


def _has_ended(events: list[Event]) -> bool:
    return any(event["kind"] == "end" for event in events)


def _chunks(file: BinaryIO) -> Iterator[_Chunk]:
    """Each chunk that is all there, and whose two lengths agree."""
    place, end = _SIGNATURE_AT, file.seek(0, os.SEEK_END)
    while place < end:
        file.seek(place)
        if (found := file.read(_BLOCK).find(_SIGNATURE)) < 0:
            place += _BLOCK - len(_SIGNATURE)
            continue
        start = place + found - _SIGNATURE_AT
        place += found + len(_SIGNATURE)
        file.seek(start)
        _, length, size, crc, packed = _CHUNK.unpack(file.read(_CHUNK.size).ljust(_CHUNK.size))
        whole = layout.RECORD.size + length
        if whole == _CHUNK.size + packed and start + whole <= end and size <= _MAX_CHUNK_BYTES:
            yield _Chunk(start + _CHUNK.size, packed, size, crc)


def _is_closed(file: BinaryIO) -> bool:
    file.seek(-len(MCAP0_MAGIC), os.SEEK_END)
    return file.read() == MCAP0_MAGIC


def _closing_counts(file: BinaryIO) -> dict[int, int] | None:
    """How many ticks and events were written, if the log was closed and its index is sound."""
    footer = file.seek(-_FOOTER.size, os.SEEK_END)
    start, crc, mark = _FOOTER.unpack(file.read(_FOOTER.size))
    if mark != MCAP0_MAGIC or start > footer:
        return None
    file.seek(start)
    checked, left = 0, footer + 16 - start  # the CRC covers all up to itself
    while left and (block := file.read(min(left, _BLOCK))):
        checked, left = zlib.crc32(block, checked), left - len(block)
    while checked == crc and start < footer:
        file.seek(start)
        opcode, length = layout.RECORD.unpack(file.read(layout.RECORD.size))
        if opcode == Opcode.STATISTICS:
            stream = ReadDataStream(io.BytesIO(file.read(length)))
            return records.Statistics.read(stream).channel_message_counts
        start += layout.RECORD.size + length
    return None
