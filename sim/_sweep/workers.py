"""Where a sweep's tasks run: in this process, or in several on this machine."""

import contextlib
import importlib
import itertools
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from typing import Any

from rig._errors import RigError
from rig._file.bench import Bench

MOST_WORKERS = 61 if os.name == "nt" else 1024  # Windows can wait on no more

Task = tuple[Any, Callable[..., Any], tuple[Any, ...]]  # a tag, and function(bench, *arguments)


@dataclass(frozen=True)
class Workers:
    count: int
    submit: Callable[..., Future[Any]]  # (function, *arguments); it adds the bench

    def results(self, tasks: Iterable[Task]) -> Iterator[tuple[Any, Any]]:
        """Each task's tag and result, as they finish. Few are in hand at a time."""
        waiting, running = iter(tasks), dict[Future[Any], Any]()
        most = 1 if self.count == 1 else 3 * self.count
        while True:
            for tag, function, arguments in itertools.islice(waiting, most - len(running)):
                running[self.submit(function, *arguments)] = tag
            if not running:
                return
            # On Windows, a wait with no timeout is deaf to Ctrl-C.
            for future in wait(running, 0.5, FIRST_COMPLETED).done:
                yield running.pop(future), future.result()


def cores() -> int:
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(count or 1, MOST_WORKERS)


@contextlib.contextmanager
def local_workers(bench: Bench, count: int) -> Iterator[Workers]:
    def here(function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(function(bench, *arguments))
        return future

    if count == 1:
        yield Workers(1, here)
        return
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # for the workers: each has one core
    strangers = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _begin)
    try:
        for _ in range(count):  # they start now, and import while the caller gets ready
            pool.submit(importlib.import_module, "sim._sweep.runs")
        yield Workers(count, lambda function, *arguments: pool.submit(function, bench, *arguments))
    except BrokenProcessPool:
        raise RigError(
            "A worker died. Look for a crash in the controller, or try fewer --workers."
        ) from None
    finally:
        for worker in set(multiprocessing.active_children()) - strangers:
            worker.kill()  # it may be deep in a long run, and holds nothing that needs closing
        pool.shutdown(cancel_futures=True)


def _begin() -> None:
    """A worker leaves Ctrl-C to its parent, and does not outlive it."""

    def follow_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()
