"""Signals over time, ready to draw at any zoom in a time that does not depend on their length.

Level 0 holds the samples. Each level above holds the least and the greatest of 16 entries of
the one below, so a one-sample spike survives at every zoom. Live, each level is a ring.
"""

import mmap
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np

from rig._log.channel import Channel
from rig._log.run import Rows

_FAN = 16
_LEVELS = 5
SAMPLES = 1 << 16  # kept whole, live: 65 s at 1 kHz
_BINS = 1 << 13  # of each coarser level, live: the top one spans six days at 1 kHz


class Envelope(NamedTuple):
    """A signal in columns: each one's time, and its least and greatest value."""

    t: Rows
    low: Rows
    high: Rows


class _Level:
    def __init__(self, low: Rows, high: Rows, count: int = 0) -> None:
        self.low, self.high = low, high  # a row a channel
        self.count, self.size = count, max(low.shape[1], 1)

    @property
    def first(self) -> int:
        return max(self.count - self.size, 0)

    def time(self, k: int) -> float:
        return self.low[0, k % self.size]

    def between(self, start: float, end: float) -> tuple[int, int]:
        """The entries that cover a stretch of time, with one more at each side."""
        entries = range(self.count)
        a = bisect_right(entries, start, self.first, key=self.time) - 1
        b = bisect_left(entries, end, self.first, key=self.time) + 1
        return max(a, self.first), min(b, self.count)

    def take(self, array: Rows, a: int, b: int) -> Rows:
        start = a % self.size
        over = start + b - a - self.size
        if over <= 0:
            return array[..., start : start + b - a]
        return np.concatenate([array[..., start:], array[..., :over]], axis=-1)

    def put(self, a: int, low: Rows, high: Rows) -> None:
        self.count = a + low.shape[1]
        places = np.arange(a, self.count) % self.size
        self.low[:, places] = low
        if self.high is not self.low:
            self.high[:, places] = high


def _merge(low: Rows, high: Rows, group: int) -> tuple[Rows, Rows]:
    starts = np.arange(0, low.shape[-1], group)
    return np.fmin.reduceat(low, starts, axis=-1), np.fmax.reduceat(high, starts, axis=-1)


class History:
    """The first channel is the time, which never falls."""

    def __init__(self, channels: Sequence[Channel], levels: list[_Level]) -> None:
        self.channels = tuple(channels)
        self._at = {channel.name: k for k, channel in enumerate(channels)}
        self._levels = levels
        self._asked: tuple[object, ...] = ()

    @classmethod
    def live(cls, channels: Sequence[Channel]) -> Self:
        """Its memory is bounded, and a short run takes only part of it."""

        def ring(size: int) -> Rows:
            """The system gives each page when it is first written, and takes all back after."""
            return np.frombuffer(mmap.mmap(-1, 8 * len(channels) * size)).reshape(-1, size)

        samples = ring(SAMPLES)
        coarser = [_Level(ring(_BINS), ring(_BINS)) for _ in range(_LEVELS - 1)]
        for level in coarser[:2]:  # these fill slowly, and memory should not creep for an hour
            level.low[:] = level.high[:] = np.nan
        return cls(channels, [_Level(samples, samples), *coarser])

    @classmethod
    def whole(
        cls,
        channels: Sequence[Channel],
        columns: Rows,
        progress: Callable[[float], object] = lambda _: None,
    ) -> Self:
        """Over `columns`, a row a channel, which it does not copy."""
        levels = [_Level(columns, columns, columns.shape[1])]
        while (below := levels[-1]).count > _BINS // _FAN:
            count = -(-below.count // _FAN)
            low, high = np.empty((2, len(channels), count))
            for k in range(len(channels)):
                low[k], high[k] = _merge(below.low[k], below.high[k], _FAN)
                if len(levels) == 1:
                    progress(k / len(channels))
            levels.append(_Level(low, high, count))
        return cls(channels, levels)

    def __len__(self) -> int:
        return self._levels[0].count

    @property
    def end(self) -> float:
        return float(self._levels[0].time(len(self) - 1)) if len(self) else 0.0

    def append(self, rows: Rows) -> None:
        for start in range(0, len(rows), SAMPLES // 2):
            block, below = rows[start : start + SAMPLES // 2].T, self._levels[0]
            changed = below.count
            below.put(changed, block, block)
            for level in self._levels[1:]:  # the last bin of each is made again as it fills
                changed //= _FAN
                span = changed * _FAN, below.count
                low, high = below.take(below.low, *span), below.take(below.high, *span)
                level.put(changed, *_merge(low, high, _FAN))
                below = level

    def envelope(self, name: str, start: float, end: float, columns: int) -> Envelope:
        """In at most about `columns` columns. Where each is one sample, `low` is `high`."""
        if (asked := (start, end, columns, len(self))) != self._asked:
            self._asked, self._chosen = asked, self._choose(start, end, columns)
        (level, a, b, group), k = self._chosen, self._at[name]
        t, low = level.take(level.low[0], a, b)[::group], level.take(level.low[k], a, b)
        high = low if level.high is level.low else level.take(level.high[k], a, b)
        return Envelope(t, *(_merge(low, high, group) if group > 1 else (low, high)))

    def _choose(self, start: float, end: float, columns: int) -> tuple[_Level, int, int, int]:
        for level in self._levels:
            a, b = level.between(start, end)
            if b - a <= _FAN * columns and self._reaches(level, start):
                break
        group = max(-(-(b - a) // columns), 1)
        # Columns keep their edges as the view scrolls, or noise would shimmer.
        a -= a % group
        return level, a if a >= level.first else min(a + group, b), b, group

    def samples(self, names: Sequence[str], start: float, end: float) -> Rows:
        """The samples that are still held of a stretch of time, a row a name."""
        level = self._levels[0]
        a, b = level.between(start, end)
        t = level.take(level.low[0], a, b)
        a, b = a + int(np.searchsorted(t, start)), a + int(np.searchsorted(t, end, "right"))
        return np.array([level.take(level.low[self._at[name]], a, b) for name in names])

    def column(self, name: str) -> Rows:
        """Of a history made `whole`, without a copy."""
        return self._levels[0].low[self._at[name]]

    def holds(self, t: float) -> bool:
        """Whether every sample from `t` on is still here."""
        return self._reaches(self._levels[0], t)

    def at(self, t: float) -> dict[str, float]:
        """The last sample up to `t`. Once that has left the ring, the middle of its finest bin."""
        if not len(self):
            return {}
        level = next((x for x in self._levels if self._reaches(x, t)), self._levels[-1])
        k = level.between(t, t)[0] % level.size
        low, high = level.low[:, k], level.high[:, k]
        with np.errstate(invalid="ignore"):
            values = np.where(low == high, low, 0.5 * (low + high))
        return dict(zip(self._at, values.tolist(), strict=True))

    @staticmethod
    def _reaches(level: _Level, t: float) -> bool:
        return level.first == 0 or level.time(level.first) <= t
