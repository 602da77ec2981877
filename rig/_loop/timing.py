"""How steadily the loop wrote its commands, in constant memory."""

import numpy as np

_LONGEST = 100_000  # µs; longer errors share the last bin


class Timing:
    def __init__(self, period: float) -> None:
        self._period = period
        self._errors = np.zeros(_LONGEST + 1, np.int64)  # a bin for each µs
        self._bins = self._errors.data
        self._last: float | None = None

    def written(self, now: float) -> float:
        """Note a write, and return the time since the last one."""
        last, self._last = self._last, now
        if last is None:
            return self._period
        self._bins[min(int(abs(now - last - self._period) * 1e6 + 0.5), _LONGEST)] += 1
        return now - last

    def error_p99(self) -> float:
        """µs."""
        counts = np.cumsum(self._errors)
        return float(np.searchsorted(counts, 0.99 * counts[-1]))
