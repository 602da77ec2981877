"""A run as the tests see it: one joint on an even clock, and smooth windows over it.

An equation that is linear in angle, speed and acceleration still holds for their weighted
means over a window. The weight's own derivatives then give speed and acceleration from counts.
"""

import math
from functools import cached_property
from itertools import pairwise

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view

from rig._log.run import Run
from rig._model import along
from rig._model.parameters import describe


def weights(size: int, period: float, order: int = 0, shift: float = 0.0) -> np.ndarray:
    """The window sin⁴, or what gives the mean of a derivative, over `size` + 1 samples."""
    x = 2 * np.pi * np.clip((np.arange(size + 1) + shift) / size, 0, 1)
    rate, turn = -2 * np.pi / (size * period), order * np.pi / 2
    shape = 2**order * np.cos(2 * x + turn) - 4 * np.cos(x + turn)
    return (shape * rate**order / 3 + (order == 0)) / size


class Trace:
    """`effort` acts from each sample on. `current` is None where it was not measured."""

    def __init__(self, run: Run, joint: int) -> None:
        self._run, self._joint, n = run, joint, joint + 1
        self.bench = bench = run.bench
        self.name, self.clamped = (run._header.rig["controller"][k] for k in ("test", "held"))
        self.period = bench.loop.period
        self.t = np.arange(round(run["t"][-1] / self.period) + 1) * self.period
        self.q = self[f"q{n}"]
        self.phase = self.held("phase")
        self.current = self[f"current_measured{n}"] if f"current_measured{n}" in run else None
        self.effort = self.held("effort")
        motor = bench.joint[joint].motor
        if motor and motor.mode == "voltage":  # as the limits let it through
            self.effort = self.held(f"voltage{n}")
        elif motor and motor.known:
            gain = describe(bench).joint[joint].gain if motor.mode == "current" else 1.0
            self.effort = self.held(f"tau_sent{n}") / gain

    def __getitem__(self, name: str) -> np.ndarray:
        return np.interp(self.t, self._run["t"], self._run[name])

    def held(self, name: str) -> np.ndarray:
        """A channel that keeps its value until the next row."""
        rows = np.searchsorted(self._run["t"], self.t + self.period / 2) - 1
        return self._run[name][np.maximum(rows, 0)]

    def size(self, seconds: float, least: int = 6) -> int:
        return max(2 * round(seconds / self.period / 2), least)

    def smooth(self, signal: np.ndarray, size: int, order: int = 0) -> np.ndarray:
        return scipy.ndimage.correlate1d(signal, weights(size, self.period, order), mode="nearest")

    @cached_property
    def noise(self) -> float:
        """The standard deviation of the angle's error, from counts and all else."""
        jitter = np.median(np.abs(np.diff(self.q, 4))) / (0.6745 * math.sqrt(70))
        return max(self.bench.resolution(self._joint) / math.sqrt(12), float(jitter), 1e-9)

    def demand(self, size: int, offset: np.ndarray | float = 0.0) -> np.ndarray:
        """The torque that gravity, springs and the other links take, by the rig file.

        All that is left out is the joint's own inertia, as it is with every angle at 0.
        """
        j, model = self._joint, describe(self.bench)
        q = np.column_stack([self[f"q{k + 1}"] for k in range(model.n)])
        q[:, j] += offset
        v, a = (np.column_stack([self.smooth(x, size, order) for x in q.T]) for order in (1, 2))
        own = along.terms(model, 0.0).mass[j, j] * a[:, j]
        return along.inverse_dynamics(model, q, v, a)[:, j] - own

    def spans(self) -> list[tuple[int, slice]]:
        """Each stretch of one phase, in order."""
        edges = [0, *(np.flatnonzero(np.diff(self.phase)) + 1).tolist(), len(self.t)]
        return [(int(self.phase[a]), slice(a, b)) for a, b in pairwise(edges)]


class Windows:
    """Overlapping windows over traces. Each row starts `lead` samples early, for the delay."""

    def __init__(self, traces: list[Trace], size: int, lead: int = 0) -> None:
        self.size, self.lead, self.period = size, lead, traces[0].period
        self.traces = [trace for trace in traces if len(trace.t) > size + lead]

    def rows(self, signals: list[np.ndarray]) -> np.ndarray:
        """A row for each window, from a signal for each trace."""
        width, stride = self.lead + self.size + 1, max(self.size // 5, 1)
        views = [sliding_window_view(signal, width)[::stride] for signal in signals]
        return np.concatenate(views) if views else np.zeros((0, width))

    def mean(self, rows: np.ndarray, order: int = 0) -> np.ndarray:
        return rows[:, self.lead :] @ weights(self.size, self.period, order)

    def acting(self, rows: np.ndarray, delay: float) -> np.ndarray:
        """The mean of a command that is held for a tick, and acts `delay` late."""
        ticks = np.arange(self.lead + self.size + 2) - self.lead + delay / self.period
        x = 2 * np.pi * np.clip(ticks / self.size, 0, 1)
        return rows @ np.diff(x - 4 / 3 * np.sin(x) + np.sin(2 * x) / 6) / (2 * np.pi)
