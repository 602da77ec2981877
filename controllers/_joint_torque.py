"""Torque control of an elastic drive."""

import math

import numpy as np

from controllers._elastic import has_both_encoders
from controllers._torque import Torque
from rig._control.controller import Reference, State, compiled, signal
from rig._control.model import Model
from rig._file.bench import Bench
from rig._file.parameters import parameter
from rig._model.parameters import describe

_USUAL_BANDWIDTH = 0.1  # rad a tick
_SLOWER = 0.2  # the integral's corner, as a share of the bandwidth


@compiled
class JointTorque(Torque):
    """The spring's torque τ follows that of the `torque` law: τ'' + 2ω τ' + ω² τ = ω² τ_wanted.

    The rotor B obeys B θ'' = u − τ, and τ = k (θ − q), so u = τ + (B / k) τ'' while the link is
    held. An integral removes what friction and the link's motion leave. It acts on the difference
    from that ideal response, so it adds no overshoot to a step.
    """

    bandwidth: float | None = parameter(
        None,
        unit="Hz",
        min=0.01,
        doc="The torque loop's bandwidth. The default is a sixtieth of the loop's rate",
    )

    tau_target = signal("{tau}", per_joint=True)

    def _prepare(self, bench: Bench) -> None:
        m, self._period = describe(bench), bench.loop.period
        for j, joint in enumerate(bench.joint):
            if joint.motor and not has_both_encoders(bench, j):
                raise bench._error(
                    "controller.kind",
                    f"joint-torque measures a twist, so joint {j + 1} needs gear_stiffness, "
                    'rotor_inertia and a [[sensor]] with kind = "encoder" on the other side of the '
                    'spring. Add them, or use kind = "torque".',
                )
        self._rotor = np.array([p.rotor for p in m.joint])
        self._ideal, self._ideal_rate, self._integral = np.zeros(m.n), np.zeros(m.n), np.zeros(m.n)

    def _tuned(self) -> None:
        self._w = (
            2 * math.pi * self.bandwidth if self.bandwidth else _USUAL_BANDWIDTH / self._period
        )

    def start(self, state: State, reference: Reference, model: Model) -> None:
        self._ideal[:], self._ideal_rate[:], self._integral[:] = model._record.spring, 0.0, 0.0

    def step(self, state: State, reference: Reference, model: Model) -> np.ndarray:
        record, w, torque = model._record, self._w, self._wanted(reference, model)
        for j in range(len(torque)):
            p, wanted, h = record.model.joint[j], torque[j], min(state.dt, self._period)
            if p.gear_stiffness == 0:  # a passive joint
                continue
            twisting = record.rotor_v[j] - record.link_v[j]
            tau = record.spring[j] - p.gear_damping * twisting
            if record.limit[j] == 0:
                self._integral[j] += _SLOWER * w * (self._ideal[j] - tau) * h
            self._ideal_rate[j] += h * w * (w * (wanted - self._ideal[j]) - 2 * self._ideal_rate[j])
            self._ideal[j] += h * self._ideal_rate[j]
            acceleration = (
                w * w * (wanted - tau + self._integral[j]) / p.gear_stiffness - 2 * w * twisting
            )
            self.tau_target[j], torque[j] = wanted, record.spring[j] + self._rotor[j] * acceleration
        return torque
