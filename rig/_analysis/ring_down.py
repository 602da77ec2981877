"""Frequency and damping from a free oscillation, with viscous and dry friction told apart.

From one extreme to the next, viscous damping scales the swing and dry friction shortens it:

    S[n+1] = ρ S[n] − 2 (1 + ρ) x_f        ρ = exp(−δ / 2)

where S is the distance between extremes, and x_f the deflection that dry friction can hold.
"""

import math
from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import ArrayLike

from rig._errors import RigError

_FEWEST = 4  # extremes
_SMALLEST = 0.04  # of the whole range: lesser wiggles are noise


@dataclass(frozen=True)
class RingDown:
    frequency: float  # Hz, damped, for small swings
    damping_ratio: float  # of the viscous part alone
    dry_deflection: float  # dry friction over the stiffness, in the signal's unit
    dry_share: float  # of the decay that was seen
    times: np.ndarray  # s, of the extremes
    extremes: np.ndarray

    @property
    def natural_frequency(self) -> float:
        """Hz, undamped."""
        return self.frequency / math.sqrt(1 - self.damping_ratio**2)

    @property
    def decrement(self) -> float:
        """δ, the logarithmic decrement over a whole cycle."""
        return 2 * math.pi * self.damping_ratio / math.sqrt(1 - self.damping_ratio**2)

    @property
    def quality(self) -> float:
        """Q."""
        return 1 / (2 * self.damping_ratio) if self.damping_ratio > 0 else math.inf

    @property
    def loss_per_cycle(self) -> float:
        """The share of its energy that viscous damping takes from a cycle."""
        return -math.expm1(-2 * self.decrement)

    @property
    def time_constant(self) -> float:
        """s, of the envelope."""
        return 1 / (self.decrement * self.frequency) if self.damping_ratio > 0 else math.inf


def ring_down(t: ArrayLike, signal: ArrayLike) -> RingDown:
    """Analyse a signal that swings freely about any centre."""
    times, extremes = _extremes(np.asarray(t, float), np.asarray(signal, float))
    swings = np.abs(np.diff(extremes))
    ratio, step = np.polyfit(swings[:-1], swings[1:], 1) if np.ptp(swings[:-1]) else (1.0, 0.0)
    if step > 0 or np.ptp(swings) < 0.02 * swings[0]:  # no dry friction, or too little to tell
        ratio, step = swings[1:].sum() / swings[:-1].sum(), 0.0
    elif ratio > 1:  # no viscous friction
        ratio, step = 1.0, np.diff(swings).mean()
    half = -math.log(ratio)
    # A pendulum slows with the square of its swing.
    halves = np.diff(times)
    varied = np.ptp(swings) > 0.2 * swings[0]
    half_period = np.polyfit(swings**2, halves, 1, w=swings)[1] if varied else halves.mean()
    lost = swings[0] - swings[-1]
    return RingDown(
        frequency=float(0.5 / half_period),
        damping_ratio=half / math.hypot(math.pi, half),
        dry_deflection=float(abs(step) / (2 * (1 + ratio))),
        dry_share=float(min(abs(step) * (len(swings) - 1) / lost, 1.0)) if lost > 0 else 0.0,
        times=times,
        extremes=extremes,
    )


def _extremes(t: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each turning point, from the parabola through the samples around it."""
    least = _SMALLEST * np.ptp(x) if len(x) else 0.0
    turns = sorted(
        (k, way) for way in (1, -1) for k in scipy.signal.find_peaks(way * x, prominence=least)[0]
    )
    # A flat top with counts can show as two peaks.
    peaks = [k for n, (k, way) in enumerate(turns) if n == 0 or way != turns[n - 1][1]]
    if len(peaks) < _FEWEST:
        raise RigError(f"it has {len(peaks)} turning point(s), and a ring-down needs {_FEWEST}.")
    width, found = max(int(np.median(np.diff(peaks)) / 5), 1), []
    for k in peaks:
        near = slice(max(k - width, 0), k + width + 1)
        parabola = np.polynomial.Polynomial.fit(t[near], x[near], 2)
        when = np.clip(parabola.deriv().roots()[0], t[near][0], t[near][-1])
        found.append((when, parabola(when)))
    times, extremes = np.transpose(found)
    return times, extremes
