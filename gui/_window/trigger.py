"""Triggered capture: the view holds still once a live signal has crossed a level."""

import numpy as np

from gui._window.recording import Recording
from gui._window.words import display_unit, number_text

_COLUMNS = 2000  # enough to see each sample that a frame brings


class Trigger:
    def __init__(self, name: str, level: float, unit: str) -> None:
        self.name, self.level, self._unit = name, level, unit
        self.reset()

    def reset(self) -> None:
        self.fired: float | None = None
        self._seen: float | None = None

    def watch(self, run: Recording) -> None:
        """Look for a crossing, either way, in what has come since the last look."""
        if self.fired is not None or self.name not in run.channels:
            return
        since = run.end if self._seen is None else self._seen
        t, low, high = run.envelope(self.name, since, run.end, _COLUMNS)
        if len(t):
            self._seen = t[-1]
            crossed = high >= self.level if low[0] < self.level else low < self.level
            if crossed.any() and not np.isnan(low[0]):
                self.fired = float(t[crossed.argmax()])

    def __str__(self) -> str:
        crossing = f"{self.name} through {number_text(self.level * display_unit(self._unit)[0])}"
        return f"Waiting for {crossing}" if self.fired is None else f"Caught {crossing}"
