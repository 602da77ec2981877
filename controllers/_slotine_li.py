"""The Slotine–Li tracking law, with optional adaptation."""

import numpy as np

from controllers._built_in import BuiltIn
from controllers._compensation import compensate, compensation_share
from rig._control.controller import Reference, State, compiled, signal
from rig._control.model import Model
from rig._file.bench import Bench
from rig._file.parameters import parameter
from rig._model.mechanism import Terms, filled, kinetic, link_terms, momentum
from rig._model.parameters import Parameters, describe

Array = np.ndarray


def _inertial_places(m: Parameters) -> Array:
    """Which of the tree's values are masses, first moments and inertias, and are not 0."""
    numbered = filled(m._traced.shape, np.arange(m._traced.size, dtype=float).tolist())
    parts = (x for link in numbered.links for x in (link.mass, *link.moment, *link.inertia))
    return np.array([k for k in parts if isinstance(k, float) and m.values[int(k)]], np.int64)


@compiled
class SlotineLi(BuiltIn):
    """τ = M v_r' + C v_r + g + kd s, with v_r = q_ref' + slope e and s = v_r − v.

    Its storage is ½ sᵀM s (Slotine and Li, 1987). Adaptation moves each link's mass, first moment
    and inertia θ at the rate `adaptation` θ₀² Yᵀs, so one gain suits all of them.
    """

    slope: np.ndarray = parameter(unit="1/s", min=0, doc="How fast the error decays once s is 0")
    kd: np.ndarray = parameter(unit="{tau} s/{q}", min=0, doc="The gain on s")
    adaptation: float = parameter(0.0, unit="1/J", min=0, doc="0 keeps the model as it is")
    friction_compensation: float = compensation_share(1.0)

    storage = signal("J")

    _fully_actuated = True

    def _prepare(self, bench: Bench) -> None:
        m = describe(bench)
        self._nominal, self._adapted = m.values.copy(), _inertial_places(m)
        self._theta, self._unit, self._terms = m.values.copy(), m.values.copy(), Terms(m.n)
        self._unit[self._adapted] = 0.0  # the links' geometry, with no mass

    def start(self, state: State, reference: Reference, model: Model) -> None:
        self._theta[:] = self._nominal

    def step(self, state: State, reference: Reference, model: Model) -> np.ndarray:
        m, q, v, n = model._record.model, state.q, state.v, len(state.q)
        v_r, a_r, s = model._vector(n), model._vector(n), model._vector(n)
        limited = False
        for j in range(n):
            v_r[j] = reference.v[j] + self.slope[j] * (reference.q[j] - q[j])
            a_r[j] = reference.a[j] + self.slope[j] * (reference.v[j] - v[j])
            s[j], limited = v_r[j] - v[j], limited or model._record.limit[j] != 0
        torque, work = model._vector(n), model._vector(n)
        # Saturation leaves an error that no parameter explains, so learning waits.
        for k in self._adapted[: len(self._adapted) if self.adaptation > 0 and not limited else 0]:
            self._unit[k] = 1.0
            self._links(model, self._unit, state, v_r, a_r, work, torque)  # a column of Y
            self._unit[k], rate = 0.0, self.adaptation * self._nominal[k] ** 2
            for j in range(n):
                self._theta[k] += state.dt * rate * torque[j] * s[j]
        self._links(model, self._theta, state, v_r, a_r, work, torque)
        for j in range(n):
            p = m.joint[j]
            torque[j] += (p.rotor + p.load_inertia) * a_r[j] + p.spring * (q[j] - p.rest)
            torque[j] += self.kd[j] * s[j]
            share = self.friction_compensation
            torque[j] = compensate(state, reference, model, j, torque[j], s[j], share)
        model.potential(q)
        self.storage = kinetic(m, model._record.terms, s)
        return torque

    def _links(
        self, model: Model, theta: Array, state: State, v_r: Array, a_r: Array, v: Array, out: Array
    ) -> None:
        """M a_r + C v_r + g of links with the values `theta`.

        c is quadratic in velocity, so (c(v + v_r) − c(v − v_r)) / 4 is C v_r, for the C that
        makes M' − 2C skew.
        """
        m, terms = model._record.model, self._terms
        for way in (1.0, -1.0):
            for j in range(m.n):
                v[j] = state.v[j] + way * v_r[j]
            link_terms(m, theta, state.q, v, terms)
            for j in range(m.n):
                rest = momentum(m, terms, a_r, j) + terms.gravity[j] if way > 0 else out[j]
                out[j] = rest + way * terms.coriolis[j] / 4
