"""An encoder's scale, with no hands: a joint is shaken, and its motion compared with the model's.

The motor's torque goes into inertia, weight and back-EMF. Each of the three gives its own ratio
of the angle read to the angle that the rig file predicts. A wrong count moves all three alike.
"""

import math
from typing import NamedTuple

import numpy as np

from rig._commission.moves import Mover, Push, Steps

_SWING = 0.06  # rad each way, as read
_FENCE = 0.3  # rad
_GROWTH = 1.6  # of the effort, each cycle
_CYCLES = 3  # at the full swing
_WINDOW = 0.12  # s
_SURE = 0.12  # the largest standard error of a ratio that counts, as a share of it
_AGREES = 1.4  # a rough model is out by up to this factor, on the whole
_STRAYS = 1.7  # and by up to this in any one effect
_GROSS = 3.0


class Scale(NamedTuple):
    ratios: dict[str, float]  # by the effect that gave each; only those that were well determined

    @property
    def factor(self) -> float:
        return math.exp(np.mean(np.log(list(self.ratios.values()))))

    @property
    def verdict(self) -> bool | None:
        logs = np.log(list(self.ratios.values()))
        if not len(logs):
            return None
        if abs(logs.mean()) <= math.log(_AGREES) and abs(logs).max() <= math.log(_STRAYS):
            return True
        alike = len(logs) > 1 and max(logs.min(), -logs.max()) > math.log(_STRAYS)
        return False if alike or abs(logs).max() > math.log(_GROSS) else None

    @property
    def miscount(self) -> float | None:
        """4 or 1/4, if lines were surely taken for edges or the reverse.

        A wrong mass or resistance would leave the back-EMF's ratio at 1.
        """
        if "back-EMF" not in self.ratios or len(self.ratios) < 2:
            return None
        ratios = self.ratios.values()
        return next((k for k in (0.25, 4) if all(0.75 < r / k < 1.33 for r in ratios)), None)

    def __str__(self) -> str:
        each = ", ".join(f"{ratio:.2f} by its {name}" for name, ratio in self.ratios.items())
        found = f"the ratio of measured to predicted motion is {each}"
        if self.verdict:
            return found
        suspects = "counts_per_rev (all four edges), encoder.on and gear_ratio"
        if not self.miscount:
            suspects += ", and then the mass, the supply and the motor's constants"
        return f"{found}. Check {suspects}. A move by hand settles the counts."


def measure_scales(mover: Mover, j: int, push: Push) -> dict[int, Scale]:
    """Of a driven joint, and of the passive ones that swing with it."""
    motor = mover.bench.joint[j].motor
    if not (motor and motor.known) or motor.between_pulses == "coast":
        return {}
    rows: list[list[float]] = []

    def note() -> None:
        rows.append([mover.t, push.way * mover.sent[j] * mover.torques[j], *mover.q])

    mover.perform(mover.watching(_shake(mover, j, push.effort), note))
    motion = _Motion(mover, np.array(rows))
    others = [k for k, moved in enumerate(motion.moved) if moved and k != j]
    relative = {k: _relative_scale(mover, motion, j, k) for k in others}
    scales = {j: Scale(_ratios(mover, motion, j, relative))}
    for k, ratio in relative.items():
        if ratio and k not in mover.driven and scales[j].verdict:
            scales[k] = Scale({"swing": abs(ratio) * scales[j].factor})
    return scales


def _shake(mover: Mover, j: int, moving: float) -> Steps[None]:
    """A slow sine and then a quick one, each growing until the joint swings far enough."""
    yield from mover.settle(0.03, only=[j])
    origin, swing = mover.q[j], _SWING * mover.scale[j] + mover.play[j]
    for frequency in (0.6, min(3.0, mover.bench.loop.rate / 20)):
        size, full, grow = moving / 4, 0, True
        while full < _CYCLES:
            start, low, high = mover.t, math.inf, -math.inf
            while (phase := (mover.t - start) * frequency) < 1:
                low, high = min(low, mover.q[j]), max(high, mover.q[j])
                if abs(mover.q[j] - origin) > _FENCE * mover.scale[j] + mover.play[j]:
                    mover.effort[j] = 0.0
                    return
                grow = grow and high - low < 1.6 * swing and size < 1
                size = min(size * _GROWTH ** (grow * frequency * mover.bench.loop.period), 1.0)
                centring = mover.polarity[j] * (origin - mover.q[j]) / swing
                mover.effort[j] = size * (math.sin(math.tau * phase) + 0.3 * centring)
                yield
            full += not grow
            size *= 1.0 if grow else 0.8  # a range of speeds tells damping from dry friction
    mover.effort[j] = 0.0
    yield from mover.settle(0.03, only=[j])


class _Motion:
    """Averages over a smooth window, whose derivatives the encoder's counts hardly disturb."""

    def __init__(self, mover: Mover, rows: np.ndarray) -> None:
        period = mover.bench.loop.period
        self._half = half = max(3, round(_WINDOW / 2 / period))
        t = rows[0, 0] + period * np.arange(max(np.ptp(rows[:, 0]) / period, 4 * half))
        window = np.cos(np.linspace(-math.pi / 2, math.pi / 2, 2 * half + 1)) ** 2

        def smooth(column: np.ndarray, lag: float = 0.0) -> np.ndarray:
            return np.convolve(
                np.interp(t - lag, rows[:, 0], column), window / sum(window), "valid"
            )

        # A row's torque was sent a tick before it, is held for a tick, and crosses the link.
        self.torque = smooth(rows[:, 1], mover.connection.delay - period / 2)
        self.q = np.array([smooth(column) for column in rows[:, 2:].T])
        self.v = np.gradient(self.q, period, axis=1)
        self.a = np.gradient(self.v, period, axis=1)
        self.moved = np.ptp(self.q, axis=1) > mover.play

    def fit(self, j: int, torque: np.ndarray, terms: list[np.ndarray]) -> np.ndarray:
        """The weights of `terms` in joint j's torque while it slides, or NaN where unsure.

        Its dry friction and a constant are fitted beside them.
        """
        speed, half = self.v[j], self._half
        slides = np.convolve(abs(speed) > 0.1 * abs(speed).max(), np.ones(half + 1), "same") > half
        a, b = (
            np.column_stack([*terms, np.sign(speed), np.ones(len(speed))])[slides],
            torque[slides],
        )
        independent = len(b) / half - a.shape[1]
        if independent < 5 or np.linalg.matrix_rank(a) < a.shape[1]:
            return np.full(len(terms), np.nan)
        weights = np.linalg.lstsq(a, b)[0]
        variances = np.sum((a @ weights - b) ** 2) / independent * np.linalg.inv(a.T @ a).diagonal()
        return np.where(variances < (_SURE * weights) ** 2, weights, np.nan)[: len(terms)]


def _hanging(mover: Mover, j: int) -> bool:
    return mover.bench.joint[j].encoder.home == "hang"


def _relative_scale(mover: Mover, motion: _Motion, j: int, k: int) -> float | None:
    """Joint k's scale over joint j's, with its sign, from how j's motion swings it."""
    shaping = {k, *range(min(j, k) + 1, len(mover.bench.joint))} - {j}
    if not all(_hanging(mover, i) for i in shaping):  # the model's posture may not be the rig's
        return None
    own, driving = (
        mover.mass[k, i] * motion.a[i] + mover.springs[k, i] * motion.q[i] for i in (k, j)
    )
    rest = [motion.a[i] for i, moved in enumerate(motion.moved) if moved and i not in (j, k)]
    ratio = float(motion.fit(k, -own, [driving, motion.v[k], *rest])[0])
    return None if math.isnan(ratio) else ratio


def _ratios(
    mover: Mover, motion: _Motion, j: int, relative: dict[int, float | None]
) -> dict[str, float]:
    joints = mover.bench.joint
    motor, viscous = joints[j].motor, joints[j].friction.viscous
    assert motor
    scales = {j: 1.0} | {k: ratio for k, ratio in relative.items() if ratio}
    per_reading = np.array([1 / scales.get(k, math.inf) for k in range(len(joints))])
    inertia = (mover.mass[j] * per_reading) @ motion.a
    weight = (mover.springs[j] * per_reading) @ motion.q
    unknown = [motion.a[k] for k in relative if k not in scales]
    terms = [inertia, motion.v[j], weight if mover.stiffness[j] > 0 else motion.q[j], *unknown]
    weights = motion.fit(j, motion.torque, terms)

    # An effect counts only where the rig file can be expected to describe it.
    hangs = [_hanging(mover, k) for k in range(len(joints))]
    free = any(not joints[k].motor for k in relative if k not in scales)
    geared = mover.bench.sliding[j] or motor.gear_ratio > 3
    planar = mover.bench._tree.space == 2  # otherwise, the joints before it may tilt its axis
    back_emf = 0.0
    if motor.mode == "voltage" and motor.torque_constant and motor.resistance:
        back_emf = (motor.gear_ratio * motor.torque_constant) ** 2 / motor.resistance
    expected = {
        "inertia": all(hangs[j + 1 :]) and not free and (motor.rotor_inertia > 0 or not geared),
        "back-EMF": (back_emf + viscous) * (back_emf > viscous),
        "weight": all(hangs[j if planar else 0 :]) and not free and mover.stiffness[j] > 0,
    }
    # Power crosses the gears both ways, so the motor feels the link through part of their loss.
    gears = math.sqrt(motor.gear_efficiency)
    return {
        name: float(value / fitted / (1 if name == "back-EMF" else gears))
        for (name, value), fitted in zip(expected.items(), weights, strict=False)
        if value and fitted > 0
    }
