"""From the feed to the log: in a process of its own in real time, in line in virtual time."""

import errno
import os
import queue
import threading
import time
from pathlib import Path

import numpy as np

from rig._child import Child, Parent
from rig._log.feed import Feed, FeedReader
from rig._log.reader import read_log
from rig._log.run import Event, Rows, Run
from rig._log.writer import LogWriter
from rig._platform import give_way

_INTERVAL = 0.1  # s between beats, and between flushes
_SILENCE = 0.8  # s without a beat, after which the recorder counts as lost
_SYNC = 1.0  # s between moves from the system's cache to the disk
_BACKLOG = 100  # intervals held in memory while the disk stalls

_Batch = tuple[Rows, list[Event]]


def _failure(writer: LogWriter, error: OSError) -> str:
    return f"Writing {writer.path} failed: {error.strerror}."


class _Drain:
    """What both recorders do. `take` and `store` may run in different threads."""

    def __init__(self, reader: FeedReader, writer: LogWriter | None) -> None:
        self.reader = reader
        self.writer = writer
        self.problem: str | None = None

    def take(self) -> _Batch:
        lost = self.reader.lost
        events = self.reader.events()  # first, so that no event is logged before its rows
        rows = self.reader.rows()
        if lost := self.reader.lost - lost:
            self.problem = self.problem or f"The recorder fell behind and lost {lost} ticks."
            t = rows[0, 0] if len(rows) else np.nan
            events.insert(0, {"t": t, "kind": "gap", "ticks": lost})
        return rows, events

    def store(self, batch: _Batch, flush: bool = True, last: bool = False) -> None:
        if (writer := self.writer) is None:
            return
        try:
            writer.write(batch[0])
            for event in batch[1]:
                writer.event(event)
            if last:
                writer.close()
            elif flush:
                writer.flush()
        except OSError as error:
            self.problem = _failure(writer, error)
            self.writer = None


def _read_back(feed: Feed, path: Path) -> Run:
    """The log, with any last events that a failed recorder left in the feed."""
    run = read_log(path)
    logged = sum(event["kind"] not in ("gap", "damage") for event in run.events)
    if run.status == "interrupted":
        run.events += feed._events.since(logged)[0]
    return run


class Recorder:
    """Records a feed from another process, so that the loop never waits for a disk."""

    def __init__(self, feed: Feed, path: str | os.PathLike[str]) -> None:
        self._feed = feed
        self._path = Path(path).expanduser().absolute()
        self._child = Child(__name__, feed.name, os.fspath(path))
        self._child.wait_until_ready()
        self._beat = -1
        self._polled = time.perf_counter()
        self._silence = 0.0

    def problem(self) -> str | None:
        """Why the run is not being recorded in full, if it is not. It never blocks."""
        if self._feed._complaints.count[0]:
            return self._feed._complaints.since(0)[0][-1]["detail"]
        if (code := self._child.process.poll()) is not None:
            return f"The recorder's process ended, with status {code}." if code else None
        beat, now = int(self._feed.recorder_beat[0]), time.perf_counter()
        # A long gap between polls is the whole machine's pause, and not the recorder's fault.
        waited = min(now - self._polled, _SILENCE / 3)
        self._silence = self._silence + waited if beat == self._beat else 0.0
        self._beat, self._polled = beat, now
        return "The recorder stopped answering." if self._silence > _SILENCE else None

    def close(self) -> None:
        """Wait until all that is in the feed is in the log."""
        self._child.close(timeout=1 if self._silence > _SILENCE else 30)

    def run(self) -> Run:
        return _read_back(self._feed, self._path)


def serve(parent: Parent, name: str, path: str) -> None:
    """The recorder's process. Other threads write and sync, so a slow disk delays no beat."""
    feed = Feed.attach(name)
    writer = LogWriter(path, feed.header)
    drain, handle = _Drain(FeedReader(feed), writer), writer.second_handle()
    batches: queue.Queue[tuple[_Batch, bool]] = queue.Queue(_BACKLOG)

    def store() -> None:
        give_way()
        last = False
        try:
            while not last:
                batch, last = batches.get()
                drain.store(batch, last=last)
        except Exception as error:
            drain.problem = f"The recorder failed: {error!r}."
            raise

    def sync() -> None:
        """Left to itself, the system stores the log late, in bursts that can stall the loop."""
        try:
            with handle:
                writing = True
                while writing:
                    disk.join(_SYNC)
                    writing = disk.is_alive()
                    os.fsync(handle)
        except OSError as error:
            if error.errno != errno.EINVAL:  # a file system that cannot sync
                drain.problem = drain.problem or _failure(writer, error)

    def complain() -> None:
        if drain.problem and not feed._complaints.count[0]:
            feed._complaints.put({"detail": drain.problem})

    disk, syncing = (threading.Thread(target=job, daemon=True) for job in (store, sync))
    disk.start()
    syncing.start()
    parent.say("ready")
    last = False
    while not last and disk.is_alive():
        last = parent.gone.wait(_INTERVAL) or drain.reader.finished
        feed.recorder_beat[0] += 1
        batches.put((drain.take(), last))  # a full backlog stops the beat
        complain()
    for thread in (disk, syncing):
        while thread.is_alive():
            feed.recorder_beat[0] += 1
            thread.join(_INTERVAL)
    complain()


class InlineRecorder:
    """Records in the loop's own thread, to a file or to memory. For virtual time only."""

    def __init__(self, feed: Feed, path: str | os.PathLike[str] | None) -> None:
        self._feed = feed
        writer = None if path is None else LogWriter(path, feed.header)
        self._path = writer.path.absolute() if writer else None
        self._drain = _Drain(FeedReader(feed, concurrent=False), writer)
        self._flushed = time.perf_counter()
        self._blocks: list[Rows] = []
        self._events: list[Event] = []
        self._run: Run | None = None

    def problem(self) -> str | None:
        """Drain the feed. Call it at least once for each feed's worth of rows."""
        rows, events = batch = self._drain.take()
        if self._path is None:
            self._blocks.append(rows)
            self._events += events
        elif time.perf_counter() - self._flushed < _INTERVAL:
            self._drain.store(batch, flush=False)
        else:
            self._drain.store(batch)
            self._flushed = time.perf_counter()
        return self._drain.problem

    def close(self) -> None:
        self.problem()
        self._drain.store(self._drain.take(), last=True)

    def run(self) -> Run:
        if self._path:
            return _read_back(self._feed, self._path)
        if self._run is None:
            end = sum(map(len, self._blocks))
            data = np.empty((end, self._feed.rows.shape[1]), order="F")
            while self._blocks:  # each is freed as it is copied
                block = self._blocks.pop()
                data[end - len(block) : end] = block
                end -= len(block)
            self._run = Run(self._feed.header, data, self._events)
        return self._run
