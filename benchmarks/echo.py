"""The peer for every real-time figure: a loop that only answers, over a pseudo-terminal."""

import contextlib
import os
import select
import statistics
import subprocess
import sys
import time
import tty
from typing import NamedTuple

from rig._loop.timing import Timing
from rig._platform import real_time

SAMPLE, COMMAND = bytes(22), bytes(10)  # as long as our frames


class Figures(NamedTuple):
    """Times are in µs. Errors are those of the period, at the 99th percentile."""

    missed: float  # % of the ticks
    error: float  # of the commands
    device_error: float  # of the samples, as the device sent them
    read: float  # a median
    answer: float  # the median from the end of that read to the end of the write
    processor: float  # the mean processor time of a whole tick, with its wait


def device(port, period):
    """Sends a sample a period, and keeps time as the twin does, until it is sent a "q"."""
    timing = Timing(period)
    os.set_blocking(port, False)
    with real_time():
        deadline = time.perf_counter()
        while True:
            deadline = max(deadline, time.perf_counter() - period / 2) + period
            while select.select([port], (), (), max(deadline - time.perf_counter(), 0))[0]:
                if b"q" in os.read(port, 4096):
                    return timing.error_p99()
            timing.written(time.perf_counter())
            with contextlib.suppress(BlockingIOError):  # nobody is reading
                os.write(port, SAMPLE)


def measure_echo(seconds, period):
    theirs, ours = os.openpty()
    tty.setraw(ours)
    command = [sys.executable, __file__, str(theirs), str(period)]
    timing, received, reads, writes, now = Timing(period), 0, [], [], time.perf_counter
    with subprocess.Popen(command, pass_fds=[theirs], stdout=subprocess.PIPE) as child:
        with real_time():
            os.read(ours, 4096)
            began = time.thread_time()
            while received < seconds / period * len(SAMPLE):
                select.select([ours], (), ())
                woke = now()
                received += len(os.read(ours, 4096))
                sampled = now()
                os.write(ours, COMMAND)
                timing.written(written := now())
                reads.append(sampled - woke)
                writes.append(written - sampled)
            processor = 1e6 * (time.thread_time() - began) / len(writes)
            os.write(ours, b"q")
        device_error = float(child.stdout.read())
    os.close(ours)
    os.close(theirs)
    missed = 100 * (1 - len(writes) * len(SAMPLE) / received)
    read, write = (1e6 * statistics.median(times) for times in (reads, writes))
    return Figures(missed, timing.error_p99(), device_error, read, write, processor)


def echo(seconds):
    """At 1 kHz: ticks missed in %, the period's error, and a median write in µs."""
    found = measure_echo(seconds, 1e-3)
    return found.missed, found.error, found.answer


if __name__ == "__main__":
    print(device(int(sys.argv[1]), float(sys.argv[2])))
