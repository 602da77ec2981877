"""One seeded run in lock-step with a random fault, judged by what the plant really got."""

import contextlib
import math
import random
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rig._control.controller import Controller, Reference, State
from rig._control.model import Model
from rig._file.bench import Bench
from rig._file.devices import shares
from rig._file.joint import Motor
from rig._log.reader import read_log
from rig._loop.connection import Connection
from rig._loop.loop import Loop
from rig._loop.session import Outcome, perform
from rig._safety.faults import Fault
from sim._session import Session
from sim._twin.faults import FaultyTwin
from sim._twin.lockstep import LockStep
from sim._twin.twin import Twin

_LINK = ("link-lost", "watchdog")
_WILD = ("travel", "speed", "current", "runaway", "stall")
# What may go wrong, and the faults that may answer it. None: the run may also complete.
ANSWERS: dict[str, tuple[str | None, ...]] = {
    "unplug": ("link-lost",),
    "silence": _LINK,
    "reboot": ("device-reset", "drive-error", *_LINK),
    "reverse-motor": _WILD,
    "reverse-encoder": ("jump", "encoder", *_WILD),  # the count leaps to its mirror image
    "stall-encoder": ("stall", "runaway", "current"),
    "jump-encoder": ("jump", "encoder"),
    "sag": (None, "supply", "stall", "runaway"),
    "drop": (None, *_LINK),
    "corrupt": (None, *_LINK),
    "repeat": (None, *_LINK),
    "delay": (None, *_LINK),
    "batch": (None, *_LINK),
    "nan": ("non-finite",),
    "exception": ("controller-error",),
    "hang": ("controller-hung",),
    "greed": (None, *_WILD),
}
# A script's exception is its own to catch, and its lateness is no controller's.
_WHEN_STEPPED = {"exception": (None,), "hang": ("watchdog",)}
_NEED_CHECKSUM = ("drop", "corrupt", "repeat")
_WITHOUT_CHECKSUM = ("text", "moteus", "cubemars")  # as their twins speak by default
_OF_THE_LAW = ("nan", "exception", "hang", "greed")
_CUT_OFF = ("unplug", "silence", "hang")  # only the device's watchdog can answer these
_ASTRAY = 0.15  # rad


@dataclass(frozen=True)
class Verdict:
    injected: str
    fault: str | None
    problems: list[str]  # empty if all was well


class Watched(FaultyTwin):
    """Notes the largest command that the plant got, and when it was last driven."""

    def __init__(self, twin: Twin) -> None:
        super().__init__(twin)
        self.largest = [0.0] * len(self.bench._drives)
        self.last_driven = -math.inf  # on the plant's clock

    def tick(self) -> bytes:
        driven = self.plant.driven
        data = super().tick()
        if driven or self.plant.driven:
            self.last_driven = self.plant.time
            drives = self.plant.drives
            for j, largest in enumerate(self.largest):
                command = abs(drives.world.body[j].command / drives.inputs.duty_gain[j])
                self.largest[j] = max(command, largest)  # in this order, NaN is kept
        return data


class Follower(Controller):
    """Follows the reference on any rig, and pushes ever harder at a joint that does not."""

    def _prepare(self, bench: Bench) -> None:
        self._rate = min(20.0, bench.loop.rate / 15)  # rad/s

    def start(self, state: State, reference: Reference, model: Model) -> None:
        self._push = np.zeros(len(state.q))
        self._mass = model.mass(state.q)
        self._scale = np.minimum(state.torque_max, 1e3 * self._mass.diagonal())

    def step(self, state: State, reference: Reference, model: Model) -> Any:
        error, rate = reference.q - state.q, self._rate
        growing = self._push + np.sign(error) * self._scale * state.dt / 0.3
        self._push = np.where(abs(error) > _ASTRAY, growing, 0.0)
        wanted = reference.a + rate * rate * error + 2 * rate * (reference.v - state.v)
        holding = model.gravity(state.q) + model.friction(reference.v)
        return self._mass @ wanted + holding + self._push


class _Saboteur(Follower):
    def __init__(self, link: LockStep, twin: Watched, fault: str, time: float) -> None:
        self._link, self._twin, self._fault, self._time = link, twin, fault, time
        self._struck = math.inf  # on the plant's clock

    def step(self, state: State, reference: Reference, model: Model) -> Any:
        torque = super().step(state, reference, model)
        if state.t < self._time:
            return torque
        if self._struck == math.inf:
            self._struck = self._twin.plant.time
            if self._fault not in _OF_THE_LAW:
                self._twin.inject(f"{self._fault.replace('silence', 'drop=1')}@0")
        match self._fault:
            case "nan":
                torque[-1] = math.nan
            case "exception":
                raise ZeroDivisionError("on purpose")
            case "hang":
                self._link.sleep_until(self._link.now() + 3 * self._twin.bench.driver.watchdog + 1)
            case "greed":
                torque[:] = 1e3 * self._scale
        return torque


def for_following(bench: Bench) -> Bench:
    """The rig with a plain move to make, from rest at zero."""
    n = len(bench.joint)
    move = {"kind": "waypoints", "times": [0, 1.2], "positions": [[0] * n, [0.8] * n]}
    changes: dict[str, Any] = {"reference": move, "guard": None, "safety.ignore": []}
    changes |= {"sim.position": 0, "sim.velocity": 0, "sim.held": []}
    for j in range(n):
        changes[f"joint.{j + 1}.limits"] = {"position": [-2.5, 2.5], "speed": 30}
    return bench.replace(changes)


class _Choice(NamedTuple):
    kind: str
    fault: str  # as `FaultyTwin` takes it
    answers: tuple[str | None, ...]
    unseen: float = 0.0  # s for which it may rightly go unnoticed


def _choose(chance: random.Random, bench: Bench, checksummed: bool) -> _Choice:
    kind = chance.choice([k for k in ANSWERS if checksummed or k not in _NEED_CHECKSUM])
    motors = [j + 1 for j, joint in enumerate(bench._drives.values()) if joint.motor]
    joint, fault, answers = chance.choice(motors), kind, ANSWERS[kind]
    if kind.endswith(("-motor", "-encoder")):
        if joint > len(bench.joint):  # a steady torque of the wrong sign is only a push
            answers += (None,) * (kind == "reverse-motor")
        return _Choice(kind, f"{kind}={joint}", answers + ("coupling",) * bool(bench.load_motor))
    if kind in _NEED_CHECKSUM:
        fault = f"{kind}={10 ** chance.uniform(-3, -0.5):.3g}"
    elif kind in ("delay", "batch"):
        fault = f"{kind}={chance.uniform(0.001, 0.012):.3g}"
    elif kind == "sag":
        fault = f"sag={chance.uniform(0.2, 0.9):.3g}"
    if kind in (*_OF_THE_LAW, "sag") or len(devices := shares(bench)) == 1:
        return _Choice(kind, fault, answers)
    number = chance.randrange(len(devices))
    device = devices[number].bench
    if kind in _NEED_CHECKSUM and device.driver.kind in _WITHOUT_CHECKSUM:
        kind, fault, answers = "silence", "silence", ANSWERS["silence"]
    if device.joint or kind not in ("silence", "reboot"):
        return _Choice(kind, f"{number + 1}:{fault}", answers)
    timeout = min(sensor.timeout for sensor in device.sensor)
    return _Choice("silence", f"{number + 1}:{fault}", ("sensor-lost",), timeout)


def _ceiling(motor: Motor, mode: str) -> float:
    volts = min(motor.max_voltage or math.inf, motor.supply or math.inf)
    most = {"voltage": volts, "current": motor.max_current, "torque": motor.max_torque}[mode]
    return most or math.inf


def _stepped(connection: Connection, law: Controller, duration: float, log: Path) -> Outcome:
    """The same law, in a script's own loop."""
    session = Session(connection)
    law._prepare(connection.bench)
    with contextlib.suppress(Fault, ZeroDivisionError), session:
        state = session.arm(log=log)
        law.start(state, session.reference, session.model)
        while state.t < duration:
            state = session.step(law.step(state, session.reference, session.model))
    assert session._log
    return session._log.outcome()


def fault_run(
    twin: Twin, seed: int, log: Path, checksummed: bool = True, stepped: bool = False
) -> Verdict:
    """`twin` is a new one, of a rig made by `for_following`. `log` must not exist yet.

    If `stepped`, the run is made through `Session.step`.
    """
    bench, chance, watched = twin.bench, random.Random(seed), Watched(twin)
    watched.random.seed(seed)
    kind, fault, answers, unseen = _choose(chance, bench, checksummed)
    link, start = LockStep(watched), chance.uniform(0.1, 0.4)
    law = _Saboteur(link, watched, fault, start)
    with contextlib.closing(twin), Connection(bench, link=link, clock=link) as connection:
        # Only once connected, so that the twin's zero stands but its encoders are checked.
        connection.bench = bench.replace({"safety.as_hardware": True})
        watchdog = connection.device.watchdog
        duration = start + (0.4 if None in answers else 1.5)
        if stepped:
            connection.link_checked = True
            outcome = _stepped(connection, law, duration, log)
        else:
            outcome = perform(Loop(connection, [law]), duration, log)
        allowed = (watchdog or 0.0) + 2 * bench.loop.period + 1e-9
        # A stop that is lost on the way is left to the watchdog too.
        lossy = kind in (*_NEED_CHECKSUM, *_CUT_OFF, "reboot")
        due = twin.plant.time + (allowed if lossy else 2 * bench.loop.period + 1e-9)
        due = law._struck + unseen + allowed if kind in _CUT_OFF else due
        link.sleep_until(link.now() + 2 * allowed)

    name, problems = outcome.fault.name if outcome.fault else None, []
    if watched.last_driven > due and (watchdog or kind not in _CUT_OFF):
        problems.append(f"a motor was driven {watched.last_driven - due:.4f} s too long")
    for j, (path, joint) in enumerate(bench._drives.items()):
        if joint.motor and (real := twin.plant.bench._drives[path].motor):
            most = _ceiling(joint.motor, real.mode)
            if not watched.largest[j] <= 1.005 * most + 0.01:  # a wire's step may round it up
                problems.append(f"{path} got {watched.largest[j]:g}, beyond {most:g}")
    answers = _WHEN_STEPPED.get(kind, answers) if stepped else answers
    if name not in answers or law._struck == math.inf:
        problems.append(f"it ended with {outcome.fault or 'no fault'}")
    run = read_log(log)
    if run.summary["fault"] != name or len(run) != outcome.summary["ticks"]:
        problems.append("its log is not whole")
    return Verdict(f"{fault}@{start:.3f}", name, problems)
