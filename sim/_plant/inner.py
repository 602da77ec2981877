"""A device's own loop, which closes a spring and a damper between the host's commands."""

import math
from typing import Annotated

import numpy as np

from drivers._wire.messages import SPEED_BANDWIDTH, steps_in
from rig._file.bench import Bench
from rig._jit import inlined
from rig._model.friction import clip
from rig._model.parameters import VOLTAGE, describe
from rig._record import JOINTS, PerJoint, Record
from rig._roles import DAMPING, FEED_FORWARD, HIGH, LOW, SPEED, SPRING, STIFFNESS, TARGET


class InnerLoop(Record):
    """In the device's own directions, and its drives' units."""

    step: float  # s
    smoothing: float  # the share of a new difference that the speed takes
    closed: bool  # a spring is in force, and not a plain effort
    started: bool  # it has a last reading to take a speed from
    wait: float  # until its next step
    spring: Annotated[np.ndarray, JOINTS, SPRING]
    back_emf: PerJoint  # V for a unit of speed
    most: PerJoint  # the device's own clamp
    clamped: PerJoint
    stalled: PerJoint  # the reading that a failed encoder is stuck at, or NaN
    slipped: PerJoint  # how far its reading is out
    q: PerJoint
    v: PerJoint
    applied: PerJoint  # the mean effort over the last advance


def set_up(bench: Bench, inner: InnerLoop) -> None:
    """As the host configures our firmware. The makers' drives are faster, and are taken as it."""
    keep_period(inner, bench.loop.period)
    inner.most[:], inner.stalled[:] = math.inf, math.nan
    for j, p in enumerate(describe(bench).joint if bench.driver.on_board else ()):
        if p.mode == VOLTAGE:
            inner.back_emf[j] = p.motor_sign * p.encoder_sign * p.compensation * p.gain
            inner.most[j] = p.max_voltage


def keep_period(inner: InnerLoop, period: float) -> None:
    inner.step = period / steps_in(period)
    inner.smoothing = -math.expm1(-SPEED_BANDWIDTH * inner.step)


@inlined
def effort_at(inner: InnerLoop, j: int, q: float, true_v: float) -> float:
    """One step, on the encoder's reading. A real device has been following the speed all along."""
    q = q + inner.slipped[j] if np.isnan(inner.stalled[j]) else inner.stalled[j]
    if inner.started:
        inner.v[j] += inner.smoothing * ((q - inner.q[j]) / inner.step - inner.v[j])
    else:
        inner.v[j] = true_v
    inner.q[j], v, row = q, inner.v[j], inner.spring[j]
    pull = row[STIFFNESS] * (row[TARGET] - q) + row[DAMPING] * (row[SPEED] - v)
    effort = clip(row[FEED_FORWARD] + pull, row[LOW], row[HIGH]) + inner.back_emf[j] * v
    inner.clamped[j] = abs(effort) > inner.most[j]
    return clip(effort, -inner.most[j], inner.most[j])
