"""What a controller is, and what it is given."""

import contextlib
import copy
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, TypeVar

import numpy as np

from rig._file.bench import Bench
from rig._file.parameters import Configurable

if TYPE_CHECKING:
    from rig._control.model import Model

_DECIDING = {"step", "_compiles"}


class _State(NamedTuple):
    t: float
    dt: float
    q: np.ndarray
    v: np.ndarray
    torque_min: np.ndarray
    torque_max: np.ndarray


class State(_State):
    """The rig at this tick. The arrays are fresh at each tick, so you may keep or change them.

    As a tuple it has six items: t, dt, q, v, torque_min and torque_max.

    Attributes:
        t: The time since arming, in s.
        dt: The time that really passed since the last step, in s.
        q: The positions in rad, counter-clockwise from hanging, shape (n,).
        v: The speeds in rad/s, shape (n,).
        torque_min: The lowest torque that each motor can give at this speed, in N m, shape (n,).
        torque_max: The highest such torque, in N m, shape (n,).
        sensors: The reading of each `[[sensor]]` by name, in SI. A force is an array with one value
            for each axis.
    """

    _given: np.ndarray | None = None  # its last rows are `torque`, `current` and `external`
    sensors: Mapping[str, Any] = MappingProxyType({})

    @property
    def torque(self) -> np.ndarray:
        """The torque of the last tick, after the limits and the gears, in N m, shape (n,)."""
        return self._row(-3)

    @property
    def current(self) -> np.ndarray:
        """Each motor's current in A, shape (n,): measured if possible, and otherwise estimated."""
        return self._row(-2)

    @property
    def external(self) -> np.ndarray:
        """The estimated torque on each joint from outside, in N m, shape (n,)."""
        return self._row(-1)

    def _row(self, k: int) -> np.ndarray:
        return np.zeros(len(self.q)) if self._given is None else self._given[k]

    def _replace(self, **changes: Any) -> "State":
        vars(state := super()._replace(**changes)).update(vars(self))
        return state


class Reference(NamedTuple):
    """Where the joints should be at this tick.

    Attributes:
        q: The positions in rad, shape (n,).
        v: The speeds in rad/s, shape (n,).
        a: The accelerations in rad/s², shape (n,).
        torque: A plan's feedforward torque in N m, shape (n,). It is 0 with no plan.
    """

    q: np.ndarray
    v: np.ndarray
    a: np.ndarray
    torque: np.ndarray


@dataclass(frozen=True)
class Signal:
    unit: str = ""
    per_joint: bool = False
    is_signal: ClassVar[bool] = True


def signal(unit: str = "", *, per_joint: bool = False) -> Any:
    """Declare an attribute of a controller that is logged at every tick.

        error = rig.signal("rad", per_joint=True)

    Args:
        unit: Its SI unit.
        per_joint: Whether it has shape (n,). It is then logged as `error1`, `error2` and so on.
    """
    return Signal(unit, per_joint)


class Controller(Configurable, contract=True):
    """A control law. Derive from it, and write `step`.

    Its annotated attributes are its parameters. They are set by keyword or from `[controller]`, and
    can be tuned while the rig runs.

    Attributes:
        spring_gains: For a law that can run on the board: the names of its parameters k and d in a
            term k (reference.q − state.q) + d (reference.v − state.v) of its torque. With
            `driver.on_board`, the device closes that term.
    """

    spring_gains: ClassVar[tuple[str, str] | None] = None

    _stays_on_host: ClassVar[bool] = False  # a commissioning move or a test, whatever `on_board` is
    _output: Literal["torque", "voltage", "current"] = "torque"  # what `step` returns
    _ignores: ClassVar[tuple[str, ...]] = ()  # plausibility faults that it provokes on purpose
    _fully_actuated: ClassVar[bool] = False  # it needs a motor at every joint
    _tracks = True  # it follows the reference, so it can park
    _goes_to_reference = True  # false if it ignores the reference, or plays it as a signal
    _finished = False  # set in `step` to end the run normally, before its time
    _compiles: ClassVar[bool] = False
    _typed: ClassVar[bool] = False  # its attributes have their final types before it starts

    def start(self, state: State, reference: Reference, model: "Model") -> None:
        """Get ready for a run. It is called once before the first `step`, so reset any memory here.

        Args:
            state: The rig's first `State`.
            reference: The first `Reference`.
            model: The rig's `Model`.
        """

    def step(self, state: State, reference: Reference, model: "Model") -> Any:
        """Work out this tick's torque. It should not print, wait or touch files.

        Args:
            state: The rig's `State` at this tick.
            reference: The `Reference` at this tick.
            model: The rig's `Model`.

        Returns:
            The torque for each joint in N m, shape (n,). The limits act after this, and a passive
            joint's torque is ignored.
        """
        raise NotImplementedError(f"{type(self).__name__} has no step(state, reference, model).")

    def _prepare(self, bench: Bench) -> None:
        """Before arming: do slow work, and raise `bench._error` if the rig does not suit."""

    def _tuned(self) -> None:
        """After `_prepare`, and after each change of a parameter: work out what follows from it."""


C = TypeVar("C", bound=type[Controller])


def compiled(kind: C) -> C:
    """A class decorator that runs a controller's `step` as machine code.

    `start` still runs in Python.

    Args:
        kind: The controller's class.
    """
    kind._compiles = True
    return kind


def is_compiled(controller: Controller) -> bool:
    """A subclass with a `step` of its own runs in Python, unless it is marked too."""
    owner = next(base for base in type(controller).__mro__ if vars(base).keys() & _DECIDING)
    return bool(vars(owner).get("_compiles"))


def signals_of(kind: type[Controller]) -> dict[str, Signal]:
    return {
        name: value
        for base in reversed(kind.__mro__)
        for name, value in vars(base).items()
        if isinstance(value, Signal)
    }


def duplicate(controller: Controller) -> Controller:
    """A copy to run in the controller's place. It shares only what cannot be copied, like files."""
    double = object.__new__(type(controller))
    state = {
        name: value
        for base in reversed(type(controller).__mro__)
        for name, value in vars(base).items()
        if isinstance(value, list | dict | set | deque | np.ndarray)
        if not name.startswith("__") and name != "_declared"
    }
    copied: dict[int, Any] = {id(controller): double}
    for name, value in (state | vars(controller)).items():
        with contextlib.suppress(Exception):
            attempt = dict(copied)  # a failed copy leaves half-made objects in it
            value, copied = copy.deepcopy(value, attempt), attempt
        vars(double)[name] = value
    return double
