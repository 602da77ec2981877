"""Shared memory from the loop to its recorder and viewers, none of which can delay it.

Each ring has one writer, which fills a slot and then counts it. There are no locks: a reader
copies, then reads the count again to learn what was overwritten meanwhile.
"""

import json
import mmap
import os
import sys
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import numpy as np

from rig._errors import RigError
from rig._log.run import Event, Header, Rows, to_json

_MAGIC = int.from_bytes(b"rigfeed1", "little")
_LINE = 64  # bytes; each counter has a cache line to itself
_SLOT = 8192  # bytes of one message
_MAILBOXES = (256, 64, 4)  # slots for events, requests and the recorder's complaints
_COUNTERS = 8  # the sizes, four of the feed's own, and one a mailbox
_HEADER_AT = _COUNTERS * _LINE + sum(_MAILBOXES) * _SLOT


def _fit(message: Event) -> bytes:
    """The message as JSON that fits a slot. Text loses its start: a traceback ends on its cause."""
    while len(text := to_json(message)) >= _SLOT:
        key = max(message, key=lambda k: len(to_json(message[k])))
        value = message[key]
        if isinstance(value, str) and len(value) > 100:
            message = message | {key: "..." + value[-min(_SLOT, len(value) * 7 // 8) :]}
        else:
            message = {k: v for k, v in message.items() if k != key}
    return text.encode()


class _Mailbox:
    """A ring of small dictionaries."""

    def __init__(self, counter: memoryview, slots: memoryview) -> None:
        self.count = counter.cast("q")
        self._slots = [slots[k : k + _SLOT] for k in range(0, len(slots), _SLOT)]

    def put(self, message: Event) -> None:
        data = _fit(message) + b"\0"
        self._slots[self.count[0] % len(self._slots)][: len(data)] = data
        self.count[0] += 1

    def since(self, start: int) -> tuple[list[Event], int]:
        """The messages from number `start` that are still there, and the next number."""
        end, size = self.count[0], len(self._slots)
        start = max(start, end - size)
        copies = [bytes(self._slots[k % size]) for k in range(start, end)]
        spoilt = max(0, self.count[0] + 1 - size - start)
        return [json.loads(copy.partition(b"\0")[0]) for copy in copies[spoilt:]], end


def _release(descriptor: int, path: Path) -> None:
    os.close(descriptor)
    with suppress(OSError):  # gone already, or on Windows still mapped
        path.unlink()


class Feed:
    """Ticks and events on their way out of the loop, and requests on their way in.

    The loop fills `rows[count[0] % capacity]`, then adds one to `count[0]`.
    """

    def __init__(self, name: str, memory: mmap.mmap) -> None:
        view = memoryview(memory)
        magic, header_size, capacity = view[:24].cast("q")
        if magic != _MAGIC:
            raise ValueError("not a feed")
        self.name = name
        self.header = Header.loads(bytes(view[_HEADER_AT : _HEADER_AT + header_size]))
        width = len(self.header.channels)
        rows = view[len(view) - 8 * capacity * width :]
        self.rows: Rows = np.frombuffer(rows, np.float64).reshape(capacity, width)

        counters = [view[k * _LINE : k * _LINE + 8] for k in range(1, _COUNTERS)]
        self.count, self.operator_beat, self.recorder_beat, self._finished = (
            np.frombuffer(counters.pop(), np.int64) for _ in range(4)
        )
        boxes, start = [], _COUNTERS * _LINE
        for slots in _MAILBOXES:
            boxes.append(_Mailbox(counters.pop(), view[start : start + slots * _SLOT]))
            start += slots * _SLOT
        self._events, self._requests, self._complaints = boxes
        self._requests_seen = 0
        self._release: Any = lambda: None

    @classmethod
    def create(cls, header: Header, capacity: int = 16384) -> Self:
        """A new feed that holds the latest `capacity` rows."""
        text = header.dumps().encode()
        size = _HEADER_AT + len(text) + -len(text) % _LINE + 8 * capacity * len(header.channels)
        folder = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
        descriptor, name = tempfile.mkstemp(prefix="torquebench-", dir=folder)
        path = Path(name)
        alias = Path(f"/proc/{os.getpid()}/fd/{descriptor}")
        if sys.platform == "linux" and alias.exists() and alias.lstat().st_uid == os.getuid():
            path.unlink()  # with no name of its own, it goes with the last process that has it
            name = str(alias)
        try:
            # Written out now, so that a lack of space is an error here and not SIGBUS in a tick.
            with os.fdopen(descriptor, "wb", closefd=False) as file:
                sizes = np.array([_MAGIC, len(text), capacity], np.int64).tobytes()
                file.write((sizes.ljust(_HEADER_AT, b"\0") + text).ljust(size, b"\0"))
            memory = mmap.mmap(descriptor, size)
        except OSError as error:
            _release(descriptor, path)
            raise RigError(
                f"Cannot reserve {size / 1e6:.0f} MB in {path.parent}: {error.strerror}. "
                "Free some space there."
            ) from None
        np.frombuffer(memory, np.uint8)[:: mmap.PAGESIZE] += 0  # no page faults in a tick
        feed = cls(name, memory)
        feed._release = weakref.finalize(feed, _release, descriptor, path)
        return feed

    @classmethod
    def attach(cls, name: str) -> Self:
        """The feed of another process, which must not yet have closed or unlinked it."""
        try:
            with Path(name).open("r+b") as file:
                return cls(name, mmap.mmap(file.fileno(), 0))
        except (OSError, ValueError, TypeError):
            raise RigError("The run ended before it could be joined. Start it again.") from None

    def event(self, event: Event) -> None:
        self._events.put(event)

    def finish(self) -> None:
        """Nothing more will be written."""
        self._finished[0] = 1

    def request(self, request: Event) -> None:
        """Ask something of the loop. Only one process may; the loop sees the latest 63."""
        self._requests.put(request)

    def requests(self) -> list[Event]:
        """The requests that are new since the last call."""
        if self._requests.count[0] == self._requests_seen:
            return []
        requests, self._requests_seen = self._requests.since(self._requests_seen)
        return requests

    def unlink(self) -> None:
        """Give up the name, if this process made it. Those already attached carry on."""
        self._release()

    def close(self) -> None:
        """Unlink. The memory goes with the last array that views it, so none can dangle."""
        self.unlink()


class FeedReader:
    """One reader's place in a feed, from its start. `lost` counts the rows that it missed.

    Give `concurrent=False` when the writer is the same thread, and so never in mid-row.
    """

    def __init__(self, feed: Feed, concurrent: bool = True) -> None:
        self._feed = feed
        self._concurrent = concurrent
        self._row = 0
        self._event = 0
        self.lost = 0

    @property
    def finished(self) -> bool:
        """Read it before `rows` and `events`: if true, they then give all that is left."""
        return bool(self._feed._finished[0])

    def rows(self) -> Rows:
        """A copy of the rows that are new since the last call."""
        ring, count = self._feed.rows, self._feed.count
        being_written = int(self._concurrent and not self.finished)
        end = int(count[0])
        start = max(self._row, end - len(ring))
        rows = ring.take(np.arange(start, end) % len(ring), axis=0)
        rows = rows[max(0, int(count[0]) + being_written - len(ring) - start) :]
        self.lost += end - self._row - len(rows)
        self._row = end
        return rows

    def events(self) -> list[Event]:
        """The events that are new since the last call."""
        events, self._event = self._feed._events.since(self._event)
        return events
