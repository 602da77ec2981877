"""The controller that plays a procedure through the ordinary loop."""

import math
from typing import Any

import numpy as np

from rig._control.controller import Controller, Reference, State, signal
from rig._control.law import Law, controller_for, given
from rig._control.model import Model
from rig._errors import RigError
from rig._loop.ticker import Ticker
from rig._model.parameters import PASSIVE, JointParameters
from rig._procedures.motion import Skip
from rig._procedures.procedure import Procedure
from rig._procedures.shaft import Shaft
from rig._roles import A_REF, Q_REF, TAU_REF, V_REF, Q

ABANDONED = -1  # the last phase of a run that its procedure skipped
TURNED = "the shaft turned. Clamp the output, and run this test again."
_PLAY = 0.2  # rad: a clamped output cannot show this much backlash
_HOLDING_RATE = 25.0  # rad/s, of the servo that keeps the other joints still


class Script(Controller):
    """Its parameters are in the log's header, so that a log says which test made it."""

    test: str = ""
    held: bool = False
    serial: str = ""
    operator: str = ""
    units: dict[str, str] | None = None  # as the user wrote them, by key
    phase = signal()
    effort = signal()  # as asked, in the drive's unit

    _tracks = _goes_to_reference = False
    _stays_on_host = True
    _ignores = ("stall", "runaway")  # it holds shafts and drives them open loop on purpose

    def _assign(self, procedure: Procedure, shaft: Shaft) -> None:
        self._procedure, self._shaft = procedure, shaft
        self.skipped: str | None = None
        motor = shaft._bench.joint[shaft._joint].motor
        direct = motor and (motor.mode == "voltage" or not motor.known)
        self._output = motor.mode if motor and direct else "torque"
        self._gain = 1.0
        if motor and motor.mode == "current" and motor.torque_constant:
            self._gain = motor.gear_ratio * motor.torque_constant

    def _attach(self, ticker: Ticker) -> None:
        self._reference, values = ticker.records.reference, ticker.records.flat
        places = dict(zip((c.name for c in ticker.channels), ticker.columns.tolist(), strict=True))
        self._shaft._read = lambda name: values.item(places[name])
        self._shaft._load, self._records = ticker.load, ticker.records
        self._law_started = False
        if self._procedure._uses_law:
            self._shaft._law = _holding_law(ticker)

    def start(self, state: State, reference: Reference, model: Model) -> None:
        if self._shaft._load:  # a run begins with what the rig file has it hold
            self._shaft._load.hold_torque(0.0)
        self._motion = self._procedure.drive(self._shaft)
        self._posture = state.q
        self._request = np.zeros(len(state.q))
        self._per_torque = np.array([self._effort_for(p) for p in model._record.model.joint])

    def _effort_for(self, p: JointParameters) -> float:
        """The request that gives a joint one unit of torque at rest."""
        if p.mode == PASSIVE or not p.known:
            return 0.0
        return {"voltage": p.resistance / p.gain, "current": 1 / p.gain}.get(self._output, 1.0)

    def step(self, state: State, reference: Reference, model: Model) -> Any:
        shaft, j = self._shaft, self._shaft._joint
        shaft._sense(state.t, state.q.item(j))
        try:
            if self.held and abs(shaft.q - shaft._start) > _PLAY + 2 * shaft._count:
                raise Skip(TURNED)
            effort = float(next(self._motion))
        except StopIteration:
            effort, self._finished = 0.0, True
        except Skip as reason:
            effort, self._finished, self.skipped, shaft.phase = 0.0, True, str(reason), ABANDONED
        self.effort = effort = shaft._bounded(effort) if math.isfinite(effort) else effort
        self.phase = shaft.phase
        self._reference.q[j] = shaft.q if math.isnan(shaft._target) else shaft._target
        law = shaft._law if shaft._under_law and not self._finished else None
        if shaft._law:
            self._records.settings.wants_voltage = (law or self)._output != "torque"
        if law:
            return self._ask(law, model)
        if len(state.q) > 1:
            self._request = self._hold(state, model)
        self._request[j] = effort * self._gain
        return self._request

    def _ask(self, law: Controller, model: Model) -> Any:
        """The law's request, to stay where the rig was when it took over."""
        rows = self._records.interface.given
        if starting := not self._law_started:
            self._law_started, self._posture = True, rows[Q].copy()
        rows[[V_REF, A_REF, TAU_REF]] = 0.0
        rows[Q_REF] = self._reference.q[:] = self._posture
        if starting:
            law.start(*given(model), model)
        return law.step(*given(model), model)

    def _hold(self, state: State, model: Model) -> np.ndarray:
        """What keeps each joint where it began. One with unknown constants is left loose."""
        rate = min(_HOLDING_RATE, 0.07 / model._bench.loop.period)
        pull = rate * (rate * (self._posture - state.q) - 1.7 * state.v)
        lightest = 1 / np.linalg.inv(model.mass(state.q)).diagonal()
        return self._per_torque * (model.gravity(state.q) + lightest * pull)


def _holding_law(ticker: Ticker) -> Controller | None:
    """The rig file's law, ready to be stepped from Python, if it is one that holds a position."""
    motors = [joint.motor for joint in ticker.bench.joint if joint.motor]
    if not (ticker.bench.controller and all(motor.known for motor in motors)):
        return None
    try:
        law = controller_for(ticker.bench)
        Law(law, ticker.model, ticker.records.settings, 0)._clear_signals(law)
    except RigError as error:
        raise Skip(f"its law cannot run. {error}") from None
    return law if law._tracks and law._goes_to_reference else None
