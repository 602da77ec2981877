"""What a learner observes and what its actions mean, in the environments and in the loop.

The last axis of each array has one value a joint or a motor. Any before it runs over plants.
"""

import numpy as np
from numpy.typing import ArrayLike

from rig._file.bench import Bench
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
                problem = "is missing, and an action is a share of the motor's limit. Add it."
                raise bench._error(f"joint.{j + 1}.motor.max_torque", problem)
        self.free = np.array([p.periodic and p.highest == np.inf for p in m.joint], bool)
        self.size = 4 * len(self.free) + 2 * int(self.free.sum())

    def observation(self, q: Array, v: Array, q_ref: Array, v_ref: Array) -> Array:
        parts = *self._position(q), v, *self._position(q_ref), v_ref
        return np.concatenate(parts, axis=-1, dtype=np.float32)

    def _position(self, q: Array) -> tuple[Array, Array]:
        return np.where(self.free, np.sin(q), q), np.cos(q[..., self.free])

    def torque(self, action: ArrayLike, plants: tuple[int, ...] = ()) -> Array:
        """For each joint. `plants` is the shape of the axes before the last."""
        shares, shape = np.asarray(action, float), (*plants, len(self.motors))
        if shares.squeeze().shape != tuple(size for size in shape if size != 1):
            raise ValueError(f"expected actions of shape {shape}, one a motor, not {shares.shape}")
        torque = np.zeros((*plants, len(self.free)))
        torque[..., self.motors] = self.most * shares.reshape(shape).clip(-1, 1)
        return torque
