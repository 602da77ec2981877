"""The signal generator: a test signal on one joint's reference, while the others hold."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rig._errors import RigError
from rig._file.bench import Bench
from rig._roles import Tick
from rig._tick.reference import TIME, Q, V, _time_glide

SHAPES = ("setpoint", "step", "square", "ramp", "sine", "chirp")
KNOTS = 4  # of every signal
DWELL = 1.0  # s at the centre before a step, for the joint to come to rest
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


def check_signal(bench: Bench, signal: Signal) -> None:
    """Refuse one that would pass the joint's travel or its speed limit."""
    j, shape, size = signal.joint - 1, signal.shape, abs(signal.amplitude)
    trips, centre, unit = bench.joint[j].trips, signal.position[j], bench._unit("{q}", j)
    ends = {"setpoint": [0.0], "step": [0.0, signal.amplitude]}.get(shape, [-size, size])
    low, high = trips.position or (-math.inf, math.inf)
    for end in ends:
        if not low <= centre + end <= high:
            raise RigError(
                f"That sends joint {j + 1} to {centre + end:.4g} {unit}. Keep it within its "
                f"travel, {low:.4g} to {high:.4g} {unit}."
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
    speed = size * top * {"square": 0, "ramp": 4}.get(shape, 2 * math.pi)
    if speed >= (trips.speed or math.inf):
        raise RigError(
            f"That reaches {speed:.3g} {unit}/s, and joint {j + 1} trips at {trips.speed:.3g}. "
            "Lower the amplitude or the frequency."
        )


def begin_signal(s: Tick, table: np.ndarray, signal: Signal) -> float:
    """Fill the knots and glide to their start, at rest. Returns when the signal itself starts."""
    r, j, size = s.reference, signal.joint - 1, signal.amplitude
    table[:], r.amplitude[:] = 0.0, 0.0
    table[:, Q], r.repeats = signal.position, signal.shape in ("square", "ramp")
    if signal.shape == "step":
        table[1:, TIME], table[2:, Q, j] = DWELL, signal.position[j] + size
    elif r.repeats:
        table[1:3, TIME], table[3, TIME] = 0.5 / signal.frequency, 1 / signal.frequency
        table[:, Q, j] += size * np.array(
            [-1, -1, 1, 1] if signal.shape == "square" else [-1, 1, 1, -1]
        )
        if signal.shape == "ramp":
            table[:, V, j] = 4 * size * signal.frequency * np.array([1, 1, -1, -1])
    elif signal.shape != "setpoint":  # from its trough, where it is at rest
        r.amplitude[j], r.phase[j], r.frequency[j] = size, -np.pi / 2, signal.frequency
        r.end_frequency[j] = signal.end_frequency
        r.sweep_time = signal.duration if signal.shape == "chirp" else 0.0
    # A glide that kept a fast wave's speed would swing far past both its ends.
    glide = r.glide
    glide.set(from_q=r.q, to_q=table[0, Q] - r.amplitude, from_v=0, from_a=0, to_v=0, to_a=0)
    r.set(follows=True, chases=False, cursor=0)
    _time_glide(s)
    return glide.start + glide.duration + DWELL * (signal.shape == "step")
