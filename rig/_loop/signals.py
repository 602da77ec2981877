"""The signal generator: a test signal on one joint's reference, while the others hold."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rig._errors import RigError
from rig._file.bench import Bench
from rig._roles import Tick
from rig._tick.reference import _PEAK, TAU, TIME, A, Q, V, _time_glide

SHAPES = ("setpoint", "step", "square", "ramp", "sine", "chirp")
_DWELL = 1.0  # s before a step or a chirp, for the joint to come to rest
_RING_DOWN = 1.5  # s after a chirp, likewise
_TICKS_A_CYCLE = 10  # at least


class Signal(NamedTuple):
    """A step goes from the centre by `amplitude`. The waves swing that far each way."""

    shape: str
    position: Sequence[float]  # each joint's centre
    joint: int = 1
    amplitude: float = 0.0
    frequency: float = 0.0  # Hz
    end_frequency: float = 0.0  # of a chirp, which reaches it after
    duration: float = 0.0  # s


def check_signal(
    bench: Bench, signal: Signal, text: Callable[[float, str], str] = "{:.4g} {}".format
) -> None:
    """Refuse one that would pass the joint's travel or speed limit. `text` writes a quantity."""
    j, shape, size = signal.joint - 1, signal.shape, abs(signal.amplitude)
    trips, centre, unit = bench.joint[j].trips, signal.position[j], bench._unit("{q}", j)
    ends = {"setpoint": [0.0], "step": [0.0, signal.amplitude]}.get(shape, [-size, size])
    low, high = trips.position or (-math.inf, math.inf)
    for end in ends:
        if not low <= centre + end <= high:
            raise RigError(
                f"That sends joint {j + 1} to {text(centre + end, unit)}. Keep it within its "
                f"travel, {text(low, unit)} to {text(high, unit)}."
            )
    if shape != "setpoint" and not size:
        raise RigError("The amplitude is 0. Give one.")
    if shape in ("setpoint", "step"):
        return
    top, most = signal.frequency, bench.loop.rate / _TICKS_A_CYCLE
    if shape == "chirp" and (top := signal.end_frequency) <= signal.frequency:
        raise RigError("A chirp must end at a higher frequency than it starts at.")
    if not (signal.frequency > 0 and top <= most):
        raise RigError(f"Give a frequency above 0 and at most {most:g} Hz, a tenth of the loop's.")
    speed = size * top * {"square": 0, "ramp": 4, "sine": 2 * math.pi, "chirp": 4 * _PEAK}[shape]
    if trips.speed and speed >= trips.speed:
        raise RigError(
            f"That reaches {text(speed, f'{unit}/s')}, and joint {j + 1} trips at "
            f"{text(trips.speed, f'{unit}/s')}. Lower the amplitude or the frequency."
        )


def begin_signal(s: Tick, signal: Signal) -> tuple[np.ndarray, float, float]:
    """Glide to the signal's start, at rest. Returns its knots, and when it starts and ends.

    The end is that of the response to a step or a chirp. Other shapes end as they start.
    """
    r, j, size = s.reference, signal.joint - 1, signal.amplitude
    t, q, v, a, lead, length = _knots(signal, r.glide.speed[j])
    table = np.zeros((len(t), TAU + 1, len(signal.position)))
    table[:, TIME], table[:, Q] = np.reshape(t, (-1, 1)), signal.position
    table[:, Q, j] += size * np.asarray(q)
    table[:, V, j], table[:, A, j] = size * np.asarray(v), size * np.asarray(a)
    r.amplitude[:], r.repeats = 0.0, signal.shape in ("square", "ramp")
    if signal.shape == "sine":  # from its trough, where it is at rest
        r.amplitude[j], r.phase[j], r.frequency[j] = size, -np.pi / 2, signal.frequency
        r.sweep_time = 0.0
    # A glide that kept a fast wave's speed would swing far past both its ends.
    glide = r.glide
    glide.set(from_q=r.q, to_q=table[0, Q] - r.amplitude, from_v=0, from_a=0, to_v=0, to_a=0)
    r.set(follows=True, chases=False, cursor=0)
    _time_glide(s)
    start = glide.start + glide.duration + lead
    return table, start, start + length


class _Knots(NamedTuple):
    """Of a signal of unit amplitude about zero."""

    t: Sequence[float] | np.ndarray
    q: ArrayLike
    v: ArrayLike = 0.0
    a: ArrayLike = 0.0
    lead: float = 0.0  # s before it starts
    length: float = 0.0  # s of its response


def _knots(signal: Signal, glide_speed: float) -> _Knots:
    if signal.shape == "step":
        return _Knots([0, _DWELL, _DWELL], [0, 0, 1], lead=_DWELL, length=signal.duration)
    if signal.shape == "chirp":
        return _chirp(signal, max(_PEAK * abs(signal.amplitude) / glide_speed, _DWELL))
    if signal.shape in ("setpoint", "sine"):
        return _Knots([0], [0])
    t = np.array([0, 0.5, 0.5, 1]) / signal.frequency
    if signal.shape == "square":
        return _Knots(t, [-1, -1, 1, 1])
    return _Knots(t, [-1, 1, 1, -1], 4 * signal.frequency * np.array([1, 1, -1, -1]))


def _chirp(signal: Signal, way_back: float) -> _Knots:
    """A knot at each trough and crest, so that it starts and ends at rest, with no help.

    Each octave takes the same time.
    """
    low, high = signal.frequency, signal.end_frequency
    growth = math.log(high / low)
    halves = max(round(2 * signal.duration * (high - low) / growth), 2)
    t = np.log(np.linspace(1, high / low, halves + 1)) * halves / (2 * (high - low))
    q, spans = -((-1.0) ** np.arange(halves + 1)), np.diff(t)
    # As a cosine over the longer span beside it. Any more would swing past the amplitude.
    a = -q * (np.pi / np.append(spans[0], spans)) ** 2
    a[[0, -1]] = 0.0
    rested = _DWELL + t[-1] + _RING_DOWN
    return _Knots(
        np.hstack([0, _DWELL + t, rested, rested + way_back]),
        np.hstack([q[0], q, q[-1], 0]),
        a=np.hstack([0, a, 0, 0]),
        lead=_DWELL,
        length=t[-1] + _RING_DOWN,
    )
