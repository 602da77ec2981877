"""Partial feedback linearisation: one motor sets one joint's acceleration (Spong, 1994)."""

import numpy as np

from controllers._compensation import compensation_share
from controllers._regulator import ask
from rig._control.controller import Compiled, by_joint, signal
from rig._file.bench import Bench
from rig._file.parameters import parameter
from rig._jit import jitable, kernel
from rig._model.friction import sliding_friction
from rig._model.mechanisms import solve
from rig._model.parameters import PASSIVE
from rig._model.record import Rec
from rig._safety.faults import Trip
from rig._safety.supervisor import trip

Array = np.ndarray


@jitable
def motor_joint(m: Rec) -> int:
    return 1 if m.joint[0].mode == PASSIVE else 0


@jitable
def accelerate(s: Rec, m: Rec, j: int, wanted: float, friction: float) -> None:
    """Request of the one motor what gives joint `j` this acceleration."""
    a, b, first = s.joint[0], s.joint[1], motor_joint(m) == 0
    f1, f2 = sliding_friction(m, a.v, b.v)  # the motor's own is cancelled in `ask`
    f1, f2 = (0.0, friction * f2) if first else (friction * f1, 0.0)
    drift = solve(s.m11, s.m12, s.m22, -a.coriolis - a.load - f1, -b.coriolis - b.load - f2)
    effect = solve(s.m11, s.m12, s.m22, 1.0 * first, 1.0 - first)
    tau = (wanted - drift[j]) / effect[j]
    ask(s, m, tau, tau, friction)


def require_one_motor(bench: Bench) -> int:
    """The motor's joint, from 0."""
    motors = [j for j, joint in enumerate(bench.joint) if joint.motor]
    if len(motors) != 1:
        problem = f"this law is for a rig with one motor, not {len(motors)}. Choose another."
        raise bench._error("controller.kind", problem)
    return motors[0]


@kernel
def _law(tick: Array, model: Array, gains: Array, memory: Array, signals: Array) -> None:
    s, m = tick[0], model[0]
    j, kp, kd, least, friction = (
        int(gains[0, 0]),
        gains[1, 0],
        gains[2, 0],
        gains[3, 0],
        gains[4, 0],
    )
    # Scaled by M's diagonal, the decoupling term has no unit, and lies between −1 and 1.
    signals[0] = decoupling = 1.0 if j == motor_joint(m) else -s.m12 / np.sqrt(s.m11 * s.m22)
    crossed, memory[0] = decoupling * memory[0] < 0, decoupling
    if abs(decoupling) < least or crossed:
        s.joint[0].request = s.joint[1].request = 0.0
        trip(s, Trip.SINGULAR.value, j, 0.0 if crossed else abs(decoupling), least)
        return
    joint = s.joint[j]
    wanted = joint.a_ref + kd * (joint.v_ref - joint.v) + kp * (joint.q_ref - joint.q)
    accelerate(s, m, j, wanted, friction)


class PartialFeedbackLinearising(Compiled):
    """Makes one joint's error obey e'' + kd e' + kp e = 0, and leaves the other to itself.

    The joint is the motor's own (collocated) or the passive one (non-collocated). The motor reaches
    the passive joint only through M12, so the run stops with a fault where that vanishes.
    """

    joint: int = parameter(0, min=0, max=2, doc="The joint to control; 0 is the motor's own")
    kp: float = parameter(unit="1/s^2", min=0, doc="The error's natural frequency, squared")
    kd: float = parameter(unit="1/s", min=0, doc="2 √kp damps the error critically")
    least_decoupling: float = parameter(0.05, min=1e-6, max=1, doc="Below this, it faults")
    friction_compensation: float = compensation_share(1.0)

    decoupling = signal()

    _law = _law
    _memory = 1
    _tracks = False

    def _prepare(self, bench: Bench) -> None:
        self._bench, self._motor = bench, require_one_motor(bench)

    def _gains(self) -> np.ndarray:
        if self.joint > len(self._bench.joint):
            raise self._bench._error("controller.joint", "is 2, but the rig has one. Give 1.")
        j = self.joint - 1 if self.joint else self._motor
        return by_joint(j, self.kp, self.kd, self.least_decoupling, self.friction_compensation)
