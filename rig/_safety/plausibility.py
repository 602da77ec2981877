"""Faults of a rig that does not move as its torque says: runaway, a stalled encoder, a jump.

Each needs gross disagreement, so that a rough model, a hand or a soft contact trips none.
"""

from collections.abc import Collection

import numpy as np

from rig._file.units import joint_unit
from rig._jit import jitable, kernel
from rig._model.friction import drag, sign
from rig._model.mechanisms import solve
from rig._model.parameters import PASSIVE, VOLTAGE
from rig._model.record import Rec, Record, layout
from rig._safety.faults import Fault

KINDS = ("jump", "stall", "runaway")
_JUMP, _STALL, _RUNAWAY = 1, 2, 3

_LEAP = 0.05  # rad or m in a tick, beyond all that motion explains
_KNOCK = 500.0  # rad/s² that something outside may add
# Efforts are shares of the motor's limit.
_STALL_EFFORT, _STALL_RISE, _SATURATED = 0.5, 0.25, 0.95
_STALL_TIME, _STALL_TRAVEL = 0.1, 0.3  # s, rad
_TURNING = 0.4  # of the voltage: back-EMF beyond any error in the resistance
_RUNAWAY_EFFORT, _RUNAWAY_TIME, _RUNAWAY_TRAVEL = 0.3, 0.04, 0.1
_RUNAWAY_GAIN = 1.5  # rad/s
_SLOWED = 0.8  # of its top speed: the motor is winning

_WATCH = layout(
    *KINDS,  # whether each is checked
    *("found", "found_joint", "value"),
    joint=(
        *("rate", "strongest"),  # over the last step; the largest torque of the run
        *("stuck_at", "stuck_effort", "stuck_for"),
        *("away_error", "away_speed", "away_for", "top_speed"),
        "slowing",  # the speed that the model says it should have lost since
    ),
)


@jitable
def _jumped(s: Rec, p: Rec, joint: Rec, w: Rec, inertia: float) -> bool:
    h, moved = s.step, abs(joint.q - joint.last_q)
    w.strongest = max(w.strongest, abs(joint.tau))
    speed, w.rate = max(w.rate, abs(joint.last_v)), moved / h
    gained = (_KNOCK + 4 * w.strongest / inertia) * h
    return s.ticks > 1 and moved > _LEAP + 4 * p.resolution + (3 * speed + gained) * h


@jitable
def _stalled(s: Rec, p: Rec, joint: Rec, w: Rec, inertia: float, effort: float) -> bool:
    if abs(joint.q - w.stuck_at) > 1.5 * p.resolution:
        w.stuck_at, w.stuck_effort, w.stuck_for = joint.q, effort, 0.0
    # A steady effort may just be holding a load that the model lacks.
    straining = abs(effort) >= _STALL_EFFORT and abs(effort - w.stuck_effort) >= _STALL_RISE
    turning = False  # by the back-EMF; an open lead looks the same
    if s.measures_effort and p.mode == VOLTAGE and abs(joint.voltage) > 0.1 * p.max_voltage:
        turning = 1 - p.resistance * joint.current_measured / joint.voltage > _TURNING
    if not (straining or turning or abs(effort) >= _SATURATED):
        w.stuck_for = 0.0
        return False
    w.stuck_for += s.step
    spare = abs(joint.tau - joint.load) - 2 * p.static
    expected = 0.5 * spare / inertia * w.stuck_for**2  # how far it should have gone by now
    return w.stuck_for > _STALL_TIME and expected > _STALL_TRAVEL + 4 * p.resolution


@jitable
def _ran_away(s: Rec, p: Rec, joint: Rec, w: Rec, acceleration: float, effort: float) -> bool:
    speed, error = abs(joint.v), abs(joint.q_ref - joint.q)
    opposed = effort * joint.v < 0 and abs(effort) >= _RUNAWAY_EFFORT
    if not opposed or acceleration * joint.v >= 0 or speed < _SLOWED * w.top_speed:
        w.away_error, w.away_speed, w.top_speed = error, speed, speed
        w.away_for = w.slowing = 0.0
        return False
    w.away_for += s.step
    w.top_speed = max(w.top_speed, speed)
    w.slowing += abs(acceleration) * s.step
    # A hand that leans on a compliant joint moves it steadily, and within the motor's strength.
    wild = w.top_speed - w.away_speed > _RUNAWAY_GAIN or abs(effort) >= _SATURATED
    far = error - w.away_error > _RUNAWAY_TRAVEL + 4 * p.resolution
    lasting = w.away_for > _RUNAWAY_TIME + 4 * s.period and w.slowing > 2 * w.away_speed
    return wild and far and lasting


@kernel
def _watch(tick: np.ndarray, model: np.ndarray, memory: np.ndarray) -> bool:
    """Runs after `before`, while each joint's `tau` is still that of the step just ended."""
    s, m, watch = tick[0], model[0], memory[0]
    a, b = s.joint[0], s.joint[1]
    d1, d2 = drag(m, a.v, b.v)
    f1, f2 = a.tau - a.coriolis - a.load - d1, b.tau - b.coriolis - b.load - d2
    accelerations = solve(s.m11, s.m12, s.m22, f1, f2)
    for j in range(int(m.n)):
        p, joint, w = m.joint[j], s.joint[j], watch.joint[j]
        if not p.known:
            continue
        inertia, found = s.m11 if j == 0 else s.m22, 0
        if p.mode != PASSIVE:
            most = abs(joint.tau_max if joint.tau > 0 else joint.tau_min)
            effort = joint.tau_sent / most if 0 < most < np.inf else sign(joint.tau_sent)
            if watch.runaway and _ran_away(s, p, joint, w, accelerations[j], effort):
                found, watch.value = _RUNAWAY, joint.v
            if watch.stall and _stalled(s, p, joint, w, inertia, effort):
                found, watch.value = _STALL, joint.tau
        if watch.jump and _jumped(s, p, joint, w, inertia):
            found, watch.value = _JUMP, joint.q - joint.last_q
        if found:
            watch.found, watch.found_joint = found, j
            return True
    return False


class Plausibility:
    """Call `doubts` after each sample is observed. If it is true, `fault` says why."""

    def __init__(self, tick: Record, model: np.ndarray, sliding: tuple[bool, ...]) -> None:
        self._memory, self._sliding = Record(_WATCH), sliding
        self._arguments = tick.array, model, self._memory.array
        self.doubts()  # compiles it

    def start(self, ignored: Collection[str]) -> None:
        self._memory.flat[:] = 0
        for kind in KINDS:
            self._memory[kind] = kind not in ignored

    def doubts(self) -> bool:
        return _watch(*self._arguments)

    def fault(self) -> Fault:
        memory = self._memory
        kind, j = int(memory["found"]) - 1, int(memory["found_joint"])
        unit = joint_unit(("{q}", "{tau}", "{q}/s")[kind], self._sliding[j])
        return Fault(KINDS[kind], joint=j + 1, value=memory["value"], unit=unit)
