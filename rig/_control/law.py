"""A controller, checked against a rig and bound to the tick's record."""

import contextlib
import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np

from rig._control.compiled import CompiledStep
from rig._control.controller import Controller, Reference, State, duplicate, is_compiled, signals_of
from rig._control.model import Model
from rig._errors import RigError
from rig._file.bench import Bench
from rig._file.parameters import parameters_of, values_of
from rig._file.plugins import configure, create, entry_points, user_failure
from rig._log.channel import Channel
from rig._roles import A_REF, Q_REF, TAU_REF, TORQUE_MAX, TORQUE_MIN, V_REF, Q, Settings, V
from rig._safety.faults import Trip

STEPPED = "step"  # the `controller.kind` in the log of a run that had no controller


class Stepped(Controller):
    """Stands for the caller of `Session.step`, who makes each request."""

    _tracks = _goes_to_reference = False


def controller_for(bench: Bench, given: Controller | None = None) -> Controller:
    """The given controller with its values checked, or else the one that the rig file names."""
    if given is None:
        if bench.controller is None:
            raise bench._error("controller", 'is missing. Add [controller] with kind = "pid".')
        controller = create(bench, "controller", Controller)
    elif isinstance(given, Controller):
        controller = given
        configure(controller, bench, "controller", values_of(controller))
    else:
        raise RigError(f"{given!r} is not a controller. Pass an instance of rig.Controller.")
    _check_suits(controller, bench)
    return controller


def _check_suits(controller: Controller, bench: Bench) -> None:
    motors = {j + 1: joint.motor for j, joint in enumerate(bench.joint) if joint.motor}
    n = len(bench.joint)
    if controller._fully_actuated and len(motors) < n:
        passive = next(j for j in range(1, n + 1) if j not in motors)
        raise bench._error(
            "controller.kind",
            f"{kind_of(controller)} needs a fully actuated rig, but joint {passive} is passive: "
            f"the actuation has rank {len(motors)} of {n}. Give that joint a motor, or choose a "
            "law for underactuated rigs.",
        )
    if on_the_board(bench, controller):
        _check_spring_gains(controller, bench)
    for number, motor in motors.items():
        path = f"joint.{number}.motor"
        if (output := controller._output) not in ("torque", motor.mode):
            raise bench._error(
                f"{path}.mode", f'must be "{output}" for a law that sets the {output}.'
            )
        if controller._output == "torque" and not motor.known:
            name = "resistance" if motor.torque_constant else "torque_constant"
            raise bench._error(f"{path}.{name}", "is missing, and torque control needs it. Add it.")
        if not motor.known and not getattr(motor, f"max_{motor.mode}"):
            problem = "is missing, and it is the only limit while the constants are unknown."
            raise bench._error(f"{path}.max_{motor.mode}", f"{problem} Add it.")


def on_the_board(bench: Bench, controller: Controller) -> bool:
    return bench.driver.on_board and not controller._stays_on_host


def _check_spring_gains(controller: Controller, bench: Bench) -> None:
    if not (names := controller.spring_gains):
        raise bench._error(
            "driver.on_board",
            f"the {kind_of(controller)} law has no spring and damper at each joint for the device "
            "to close. Use impedance, passivity or pid, name your own law's in its "
            "`spring_gains`, or run the law on the host with on_board = false.",
        )
    known = parameters_of(type(controller))
    sound = isinstance(names, tuple | list) and len(names) == 2
    if not (sound and all(name in known and known[name].numeric for name in names)):
        problem = f"{type(controller).__name__}.spring_gains is {names!r}."
        remedy = 'Name two of its numeric parameters, such as ("kp", "kd").'
        raise bench._error("controller.kind", f"{problem} {remedy}")
    for name in names:
        if (gain := getattr(controller, name)) is None or np.size(gain) not in (
            1,
            len(bench.joint),
        ):
            problem = "goes to the device, which takes one number for each joint. Give that."
            raise bench._error(f"controller.{name}", problem)


def kind_of(controller: Controller) -> str:
    """The `controller.kind` that names this controller's class."""
    if (kind := type(controller)) is Stepped:
        return STEPPED
    for name, entry in entry_points("controllers").items():
        if entry.value == f"{kind.__module__}:{kind.__qualname__}":
            return name
    if kind.__module__ == "__main__":  # loading a script by path would run it, and arm the rig
        return kind.__qualname__
    try:
        return f"{inspect.getfile(kind)}:{kind.__qualname__}"
    except (TypeError, OSError):  # typed at a prompt
        return kind.__qualname__


def given(model: Model) -> tuple[State, Reference]:
    """A fresh copy at each tick, so that a controller may keep or change what it is given."""
    record = model._record
    rows = record.given.copy()
    # Indexed, since unpacking an array takes twice as long.
    now = record.t, record.dt, rows[Q], rows[V], rows[TORQUE_MIN], rows[TORQUE_MAX]
    wanted = rows[Q_REF], rows[V_REF], rows[A_REF], rows[TAU_REF]
    state = tuple.__new__(State, now)
    state._given = rows
    if model._sensors:
        readings = record.sensors.copy()
        state.sensors = {name: readings[place] for name, place in model._sensors.items()}
    return state, tuple.__new__(Reference, wanted)


def one_for_each_joint(torque: Any, n: int, source: str) -> np.ndarray:
    values = np.asarray(torque)
    if values.size != n or values.dtype.kind not in "fiu":
        raise ValueError(f"{source} {n} torque(s), one for each joint, not {torque!r}")
    return values if values.ndim == 1 else values.ravel()


class Law:
    """A controller on a tick's interface. Call `step` whenever the tick waits for a request."""

    def __init__(
        self, controller: Controller, model: Model, settings: Settings, first: int
    ) -> None:
        """`first` is the first of the interface's signal slots that this law may use."""
        self.controller, self._model, self._settings = controller, model, settings
        self._record, self._n, self._first = model._record, model._n, first
        self._source = f"{type(controller).__name__}.step must return"
        controller._prepare(model._bench)
        controller._tuned()
        self.channels: list[Channel] = []
        self._slots: list[tuple[str, np.ndarray]] = []
        self._cleared: dict[str, bool] = {}  # for each signal, whether it starts as an array
        for name, signal in signals_of(type(controller)).items():
            names = [f"{name}{j + 1}" for j in range(self._n)] if signal.per_joint else [name]
            slots = self._record.signals[first + len(self.channels) :][: len(names)]
            self._slots.append((name, slots))
            self._cleared[name] = len(names) > 1 or (signal.per_joint and controller._typed)
            self.channels += [
                Channel(label, model._bench._unit(signal.unit, j), "estimated")
                for j, label in enumerate(names)
            ]
        self.compiled = is_compiled(controller)
        self._code: CompiledStep | None = None
        self._started = self._running = False
        self._error = ""

    @property
    def table(self) -> dict[str, Any]:
        """The `[controller]` table that makes this controller."""
        return {"kind": kind_of(self.controller), **values_of(self.controller)}

    def warm(self) -> None:
        """Compile now what the first step would."""
        self._model._warm()
        if self.compiled:
            self._compile()

    def _compile(self) -> CompiledStep:
        if self._code is None:
            self._code = CompiledStep(self._examples(), self._record, self._model._sensors)
        return self._code

    def _examples(self) -> list[Controller]:
        """Copies that have been started and stepped in Python show what its attributes become."""
        law = self.controller if self.controller._typed else duplicate(self.controller)
        self._clear_signals(law)
        if law._typed:
            return [law]
        seen, (state, reference) = [], given(self._model)
        state = state._replace(dt=self._settings.period)
        with contextlib.suppress(Exception), np.errstate(all="ignore"):
            for method in (law.start, law.step, law.step):
                method(state, reference, self._model)
                seen.append(duplicate(law))
        return [*seen, law]

    def tune(self, values: Mapping[str, Any]) -> None:
        """Take new parameters, already checked and in SI."""
        running = self._running
        self.release()
        declared = parameters_of(type(self.controller))
        for name, value in values.items():
            numbers = isinstance(value, list) and declared[name].numeric
            setattr(self.controller, name, np.array(value, float) if numbers else value)
        self.controller._tuned()
        self._offer_spring()
        if running:
            self._hand_to_tick()

    def take_over(self) -> None:
        """Start afresh at the next tick."""
        self.release()
        self._started = self.controller._finished = False
        self._settings.law, self._error = 0, ""
        self._settings.wants_voltage = self.controller._output != "torque"
        self._record.first_signal = self._first
        self._offer_spring()
        if self.compiled:
            self._compile()
        self._clear_signals(self.controller)

    def _offer_spring(self) -> None:
        """A law that holds its spring back, as keep-damping does, corrects these as it steps."""
        if self._settings.on_board:
            names = self.controller.spring_gains or ()
            gains = [np.ravel(getattr(self.controller, name)) for name in names]
            self._record.stiffness[:], self._record.damping[:] = gains or np.zeros((2, 1))

    def release(self) -> None:
        """If the tick has been running the law, bring the controller's attributes up to date."""
        if self._running and self._code:
            self._code.store(self.controller)
            self._running, self._settings.law = False, 0

    def _hand_to_tick(self) -> None:
        """Nothing is compiled while armed, so values of a new type leave the law in Python."""
        code = self._compile()
        self._running = code.load(self.controller)
        if self._running:
            self._settings.set(
                law=code.address, law_self=code.law.address, law_model=code.model.address
            )

    def _clear_signals(self, controller: Controller) -> None:
        for name, is_array in self._cleared.items():
            setattr(controller, name, np.zeros(self._n) if is_array else 0.0)

    def step(self) -> None:
        """A compiled law only starts here: from then on, the tick calls it."""
        record, controller = self._record, self.controller
        state, reference = given(self._model)
        try:
            if not self._started:
                self._started = True
                controller.start(state, reference, self._model)
                if self.compiled:
                    self._hand_to_tick()
                if self._running:
                    return
            torque = controller.step(state, reference, self._model)
            record.request[:] = one_for_each_joint(torque, self._n, self._source)
            for name, slot in self._slots:
                slot[:] = getattr(controller, name)
        except BaseException as error:
            self._error, record.latch.trip = user_failure(error), Trip.CONTROLLER_ERROR
        if controller._finished:
            controller._finished, record.finished = False, True

    @property
    def error(self) -> str:
        """The traceback of a law that raised."""
        if not self._error and self._code:
            self._error = self._code.failure()
        return self._error
