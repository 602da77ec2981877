"""What a learner observes and what its actions mean, in the environments and in the loop."""

import numpy as np
from numpy.typing import ArrayLike

from rig._file.bench import Bench
from rig._jit import inlined, jitable
from rig._model.motor import set_temperature
from rig._model.parameters import describe
from rig._roles import Estimate, Limits
from rig._safety.limits import feasible

Array = np.ndarray


class Spaces:
    motors: Array  # their joints, counted from 0
    most: Array  # N m of each motor, at rest and cold
    free: Array  # for each joint, whether it can go round, so that a whole turn is the same as none
    size: int  # of an observation

    def __init__(self, bench: Bench) -> None:
        m = describe(bench)
        at_rest, limits = Estimate(m.n), Limits(m.n)
        for joint, winding in zip(m.joint, at_rest.winding, strict=True):
            set_temperature(joint, winding, joint.ambient)
        feasible(m, at_rest, limits)
        self.motors = np.flatnonzero([joint.motor is not None for joint in bench.joint])
        if not len(self.motors):
            raise bench._error("joint.1.motor", "is missing, and a learner needs a motor. Add one.")
        self.most = limits.high[self.motors]
        for j, most in zip(self.motors, self.most, strict=True):
            if not m.joint[j].known:
                problem = "needs resistance and torque_constant, to be given a torque. Add them."
                raise bench._error(f"joint.{j + 1}.motor", problem)
            if most == np.inf:
                problem = "is missing, and an action is a fraction of the motor's limit. Add it."
                raise bench._error(f"joint.{j + 1}.motor.max_torque", problem)
        self.free = np.array([p.periodic and p.highest == np.inf for p in m.joint], bool)
        self.size = 4 * len(self.free) + 2 * int(self.free.sum())

    def observation(self, q: Array, v: Array, q_ref: Array, v_ref: Array) -> Array:
        seen = np.zeros(self.size, np.float32)
        observe(self.free, q, v, q_ref, v_ref, seen)
        return seen

    def torque(self, action: ArrayLike) -> Array:
        """For each joint."""
        torque = np.zeros(len(self.free))
        scale(self.motors, self.most, self.shaped(action), torque)
        return torque

    def shaped(self, action: ArrayLike, plants: tuple[int, ...] = ()) -> Array:
        """With one value a motor on its last axis. `plants` is the shape of those before it."""
        given, shape = np.asarray(action, float), (*plants, len(self.motors))
        if given.squeeze().shape != tuple(size for size in shape if size != 1):
            raise ValueError(f"expected actions of shape {shape}, one a motor, not {given.shape}")
        return given.reshape(shape)


@inlined
def observe(free: Array, q: Array, v: Array, q_ref: Array, v_ref: Array, seen: Array) -> None:
    _put_motion(free, q_ref, v_ref, seen, _put_motion(free, q, v, seen, 0))


@jitable
def _put_motion(free: Array, q: Array, v: Array, seen: Array, first: int) -> int:
    """Positions or their sines, then the cosines, then speeds. Returns the place after them."""
    n, place = len(free), first + len(free)
    for j in range(n):
        seen[first + j] = np.sin(q[j]) if free[j] else q[j]
        if free[j]:
            seen[place] = np.cos(q[j])
            place += 1
    for j in range(n):
        seen[place + j] = v[j]
    return place + n


@inlined
def scale(motors: Array, most: Array, action: Array, torque: Array) -> None:
    """An action that is NaN stays so, and faults."""
    for i in range(len(motors)):
        torque[motors[i]] = most[i] * (np.sign(action[i]) if abs(action[i]) > 1 else action[i])
