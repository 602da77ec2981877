"""A spring and a damper at each joint, which the passivity and impedance laws share."""

from typing import ClassVar

import numpy as np

from controllers._compensation import compensate
from controllers._elastic import Collocated
from controllers._saturation import Saturation, spare_the_spring, spring_limits
from controllers._spring import Spring, pull
from rig._control.controller import Reference, State
from rig._control.model import Model
from rig._file.bench import Bench
from rig._model.parameters import describe

Array = np.ndarray
_STIFFEST = 0.9  # of an elastic drive's own stiffness


class JointSpring(Collocated, contract=True):
    friction_compensation: float
    saturation: Saturation
    spring_limit: Array | None

    _fully_actuated = True
    spring_gains: ClassVar[tuple[str, str]]

    def _prepare(self, bench: Bench) -> None:
        super()._prepare(bench)
        m, key = describe(bench), self.spring_gains[0]
        self._spring, self._usual_limit = Spring(m.n), spring_limits(bench, m)
        self._torque_gain = np.zeros(m.n)  # the rotor feels 1 + this times lighter
        for j in np.flatnonzero(getattr(self, key) * self._compliance > _STIFFEST).tolist():
            most = f"{_STIFFEST / self._compliance[j]:g} {bench._unit('{tau}/{q}', j)}"
            problem = f"is more than joint {j + 1} can passively give through its gear_stiffness."
            raise bench._error(f"controller.{key}", f"{problem} Make it at most {most}.")
        for j in np.flatnonzero(self._compliance * bench.driver.on_board).tolist():
            if bench.joint[j].encoder.on != "motor":
                problem = f"the device would close joint {j + 1}'s spring on the link's encoder, "
                problem += "across an elastic drive. Make the motor's encoder the joint's own."
                raise bench._error("driver.on_board", problem)

    def _tuned(self) -> None:
        super()._tuned()
        self._keeps_damping = self.saturation == "keep-damping"
        limit = self._usual_limit if self.spring_limit is None else self.spring_limit
        # In series with an elastic drive's own spring, this gives the link the stiffness asked for.
        stiffness = getattr(self, self.spring_gains[0])
        stiffness = stiffness / (1 - np.minimum(stiffness * self._compliance, _STIFFEST))
        self._spring.choose(stiffness, limit if self._keeps_damping else np.inf)

    def start(self, state: State, reference: Reference, model: Model) -> None:
        super().start(state, reference, model)
        self._spring.settle()

    def _spring_and_damper(
        self, state: State, reference: Reference, model: Model, damping: Array
    ) -> tuple[Array, float]:
        """The torque, with gravity's, and the storage."""
        record, n = model._record, len(state.q)
        spring = model.gravity(reference.q) if self._elastic else model._vector(n)
        for j in range(n):  # the rotor's target is where its link would hang at the reference
            spring[j] = reference.q[j] + self._compliance[j] * spring[j] - record.rotor_q[j]
        q, v = self._from_the_rotors(state, model)
        storage = pull(record, self._spring, spring) + self._in_the_rig(model, q, v)
        torque, holding, share = model.gravity(q), model._vector(n), self.friction_compensation
        for j in range(n):
            gain, damper = self._torque_gain[j], damping[j] * (reference.v[j] - v[j])
            still, push = torque[j] + spring[j], spring[j] + damper
            still += gain * (still - record.spring[j])
            holding[j] = compensate(state, reference, model, j, still, push, share)
            torque[j] = compensate(
                state, reference, model, j, still + (1 + gain) * damper, push, share
            )
            storage -= 0.5 * self._rotor[j] * v[j] ** 2 * gain / (1 + gain)
            linear = abs(spring[j]) < self._spring.limit[j]
            record.stiffness[j] = self._spring.stiffness[j] if linear else 0.0
        if self._keeps_damping:
            spare_the_spring(record, holding, torque, spring)
        return torque, storage
