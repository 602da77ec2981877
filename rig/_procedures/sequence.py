"""The tests of one `rig measure`: the free-shaft tests, then those with the output clamped."""

import contextlib
import copy
import functools
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

# The tests name these lazily, so that listing them is light. None may load while armed.
import scipy.ndimage
import scipy.optimize
import scipy.signal
import scipy.special  # noqa: F401

from rig._commission.ready import arming_warnings, make_ready
from rig._device.clock import VirtualClock
from rig._device.driver import Device, Driver
from rig._errors import RigError
from rig._file.bench import Bench
from rig._file.plugins import create
from rig._file.section import plain
from rig._log.run import Run
from rig._loop.connection import Connection
from rig._loop.loop import Loop
from rig._loop.session import perform
from rig._loop.ticker import Ticker
from rig._platform import on_ending_signals
from rig._procedures.conditions import conditions_of
from rig._procedures.datasheet import Datasheet, Finding, Limit
from rig._procedures.display import Units, sentence
from rig._procedures.dynamometer.calibrate import Calibrate
from rig._procedures.dynamometer.loaded import Coupling, Loaded
from rig._procedures.evidence import PROBES, Evidence
from rig._procedures.findings import analysed
from rig._procedures.motion import Skip
from rig._procedures.posture import hanging
from rig._procedures.probe import Limbering, Nudges
from rig._procedures.procedure import Procedure
from rig._procedures.script import TURNED, Script
from rig._procedures.shaft import Shaft, prepared

_STATES = {
    False: "The shaft must be FREE, with nothing in the arm's way.",
    True: "The output shaft must be CLAMPED.",
}


class Live(NamedTuple):
    """How a test is going, in SI. What the rig does not tell is NaN."""

    test: str
    number: int  # from 1 to `total`, and 0 for the first moves
    total: int
    t: float
    q: float
    v: float
    effort: float
    torque: float
    current: float
    points: list[dict[str, float]]  # the steady points that were reached since the last call
    read: Callable[[str], float]  # any channel of the log


class Operator(NamedTuple):
    """Whoever is at the bench. With `consent`, they are asked only for what needs their hands."""

    tell: Callable[[str], None] = lambda _: None
    ask: Callable[[str], bool] | None = None
    consent: bool = True
    name: str = ""
    # These two are called ten times a second while the motors are on, so they must be quick.
    live: Callable[[Live], None] | None = None
    cancelled: Callable[[], bool] | None = None
    found: Callable[[Finding], None] | None = None  # after each test, which later ones may refine
    connected: Callable[[Device], None] | None = None


class _Ended(Exception):
    """A fault or a signal ended a run, so nothing more may move."""


def connection_to(bench: Bench, port: str | None) -> Connection | None:
    """None where no device is named, so that the simulated plant stands in."""
    portless = create(bench, "driver", Driver).default_baud is None
    named = port or bench.driver.port or portless
    return (
        Connection(prepared(bench), port) if named and plain(bench.driver.kind) != "sim" else None
    )


def simulated_plant(bench: Bench, held: bool) -> Connection:
    """In this process, where the clamp can be put on."""
    clamped = {*bench.sim.held, *[bench.measure.joint] * held}
    changes: dict[str, object] = {"driver": {"kind": "sim"}, "sim.held": sorted(clamped)}
    if (rest := hanging(bench)).any():
        changes["sim.position"] = rest.tolist()
    return Connection(bench.replace(changes), clock=VirtualClock())


def measure(
    bench: Bench,
    tests: Mapping[str, Procedure],
    limits: list[Limit],
    connection: Connection | None = None,
    folder: Path | None = None,
    operator: Operator | None = None,
    *,
    serial: str = "",
    written: Mapping[str, str] | None = None,
    keep: Callable[[Datasheet], None] = lambda _: None,
) -> Datasheet:
    """Run the tests, on the simulated plant if there is no `connection`. Logs go in `folder`.

    `written` has the user's units, by key. Ctrl-C cannot cut the analysis short, nor `keep`.
    """
    bench = prepared(bench)
    with contextlib.ExitStack() as stack:

        def connect(held: bool) -> Connection:
            return connection or stack.enter_context(simulated_plant(bench, held))

        sequence = _Sequence(bench, tests, connect, folder, operator or Operator())
        sequence.serial, sequence.written = serial, dict(written or {})
        sequence.run()
        signalled = list[bool]()
        with on_ending_signals(lambda: signalled.append(True)):
            keep(sheet := sequence.conclude(limits))
        sheet.interrupted = any(signalled)
        return sheet


class _Sequence:
    def __init__(
        self,
        bench: Bench,
        tests: Mapping[str, Procedure],
        connect: Callable[[bool], Connection],
        folder: Path | None,
        operator: Operator,
    ) -> None:
        self.tests, self.connect, self.folder, self.operator = tests, connect, folder, operator
        self.bench, self.joint = bench, bench.measure.joint - 1
        self.serial, self.written = "", dict[str, str]()
        self.connection = connection = connect(False)
        device = connection.device
        if operator.connected:
            operator.connected(device)
        script = Script()
        script._assign(Procedure(), Shaft(bench, self.joint, None))
        names = [channel.name for channel in Ticker(bench, device, [script]).channels]
        self.evidence = Evidence(bench, names)
        self.findings: dict[str, Finding] = {}
        self.runs: dict[str, Run] = {}
        self.first: Run | None = None
        self.fault: str | None = None
        self.begun = self.stopped = False

    def run(self) -> None:
        for name, test in self.tests.items():
            test._join(self.evidence)
            try:
                test._check()
            except Skip as reason:
                self.findings[name] = Finding(name, "skipped", str(reason))
        try:
            self._calibrate()
            for held in (False, True):
                names = [
                    n for n, x in self.tests.items() if x.held == held and n not in self.findings
                ]
                if names:
                    self._group(names, held)
        except KeyboardInterrupt:
            self.stopped = True
        except _Ended:
            pass
        except RigError as error:  # it must not cost the tests before it their datasheet
            if not self.runs:
                raise
            first = next(n for n in self.tests if n not in self.runs and n not in self.findings)
            self.findings[first] = Finding(first, "error", str(error))

    def conclude(self, limits: list[Limit]) -> Datasheet:
        names = [*(name for name in PROBES if name in self.findings), *self.tests]
        device = self.connection.device
        return Datasheet(
            self.bench,
            device.description,
            device.simulated,
            [self._finding(name) for name in names],
            limits,
            conditions_of(self.bench, self.first, self.serial, self.operator.name),
            Units(self.bench, self.written),
            self.fault,
            self.stopped,
        )

    def _finding(self, name: str) -> Finding:
        """By the evidence so far."""
        if name not in self.runs:
            return self.findings.get(
                name, Finding(name, "skipped", "the sequence ended before it.")
            )
        test = copy.copy(self.tests[name])
        test._join(self.evidence)
        return analysed(name, test, self.runs[name], Units(self.bench, self.written))

    def _calibrate(self) -> None:
        """It arms nothing, and so makes no run."""
        test, ask = self.tests.get("calibrate"), self.operator.ask or (lambda _: False)
        if isinstance(test, Calibrate) and "calibrate" not in self.findings:
            try:
                self.operator.tell(test.moves)
                test._attend(self.connection, ask)
            except Skip as reason:
                self.findings["calibrate"] = Finding("calibrate", "skipped", str(reason))
            else:
                units = Units(self.bench, self.written)
                self.findings["calibrate"] = analysed("calibrate", test, None, units)

    def _group(self, names: list[str], held: bool) -> None:
        operator, probes = self.operator, dict[str, Procedure]()
        tests = [self.tests[name] for name in names]
        if self.evidence.motor and not held and not all(test._loaded for test in tests):
            probes = {"nudges": Nudges(), "limbering": Limbering()}
        if any(isinstance(test, Loaded) for test in tests):
            probes["coupling"] = Coupling()
        plan = probes | {name: self.tests[name] for name in names}
        operator.tell(f"{_STATES[held]} Joint {self.joint + 1} will move like this:")
        for name, test in plan.items():
            operator.tell(f"  {name:<16}{test.moves}")
        for warning in () if self.begun else arming_warnings(self.connection):
            operator.tell(f"Warning: {warning}")
        try:
            self._get_consent()
            self.connection = self.connect(held) if held else self.connection
            for name in probes:
                plan[name]._join(self.evidence)
                self._run(name, plan[name])
        except Skip as reason:
            self.findings |= {name: Finding(name, "skipped", str(reason)) for name in names}
            return
        for name in names:
            try:
                self.runs[name] = self._run(name, plan[name])
            except Skip as reason:
                self.findings[name] = Finding(name, "skipped", str(reason))
                operator.tell(f"Skipped {name}. {sentence(str(reason))}")
            if operator.found:
                operator.found(self._finding(name))

    def _get_consent(self) -> None:
        """Fitting the clamp takes hands, so hardware waits for it whatever was agreed before."""
        operator, device = self.operator, self.connection.device
        if operator.consent and not (self.begun and self.connection.real):
            return
        ask = operator.ask or (lambda _: False)
        badge = "SIMULATION" if device.simulated else "HARDWARE: stand clear"
        where = f"{device.description} ({badge})."
        if not self.begun:
            if not ask(f"{where} Arm the motors?"):
                raise RigError("Not armed. Nothing has moved.")
            return
        with contextlib.suppress(RigError):  # nobody is there
            if ask(f"{where} The motors are off. Is the clamp on, and may they be armed again?"):
                return
        raise Skip("nobody confirmed the clamp. Fit it, and name this test to run it.")

    def _make_ready(self, held: bool) -> None:
        """Homing may move the shaft, which a clamp forbids. Held tests need no true zero."""
        connection, operator = self.connection, self.operator
        joint, *others = connection.bench.joint
        still = joint.encoder.home in ("manual", "absolute")
        if held and connection.zero is None and not (others or still):
            middle = sum(joint.trips.position or (0, 0)) / 2
            samples = next(filter(None, (connection.driver.read() for _ in range(100))), None)
            if samples:
                connection.zero = [samples[-1].q[0] - joint.encoder.sign * middle]
        tell, ask, consent = operator.tell, operator.ask, operator.consent
        make_ready(connection, tell, ask, consent, operator.cancelled, warn=lambda _: None)

    def _run(self, name: str, test: Procedure) -> Run:
        self._make_ready(test.held)
        shaft = Shaft(self.connection.bench, self.joint, None if test.held else self.evidence.rough)
        labels = {"serial": self.serial, "operator": self.operator.name, "units": self.written}
        script = Script(test=name, held=test.held, **labels)
        script._assign(test, shaft)
        loop = Loop(self.connection, [script])
        script._attach(loop.ticker)
        self.operator.tell(f"Running {name}.")
        self.begun = True
        log = self.folder and self.folder / f"{name}.mcap"
        if self.operator.cancelled and self.operator.cancelled():
            raise KeyboardInterrupt
        outcome = perform(loop, None, log, progress=lambda _: self._check_in(name, loop, script))
        read = functools.cache(outcome.read)
        if self.first is None and not outcome.fault:
            self.first = read()
        if outcome.fault or outcome.summary["status"] == "stopped":
            self.fault = outcome.fault.name if outcome.fault else None
            self.stopped = not outcome.fault
            reason = str(outcome.fault or "the motors are off, and its data so far is in the log.")
            ended = Finding(name, "fault" if outcome.fault else "stopped", reason)
            ended.log = outcome.summary["log"]
            self.findings[name] = ended
            raise _Ended
        if script.skipped == TURNED and self.connection.device.simulated:
            raise Skip(f"{TURNED} `rig twin --set sim.held=[{self.joint + 1}]` clamps a twin.")
        if script.skipped:
            raise Skip(script.skipped)
        self.evidence.add(run := read())
        return run

    def _check_in(self, name: str, loop: Loop, script: Script) -> None:
        operator, shaft, evidence = self.operator, script._shaft, self.evidence
        if operator.cancelled and operator.cancelled():
            loop.stopping = True
        if not operator.live:
            return
        order = sorted(self.tests, key=lambda each: self.tests[each].held)
        place = order.index(name) + 1 if name in order else 0, len(order)
        torque = shaft[evidence.torque_sensor or f"tau{self.joint + 1}"]
        current = evidence.current(shaft) if evidence.channel("current_measured") else math.nan
        points, shaft._points = shaft._points, []
        motion = shaft.t, shaft.q, shaft.v, float(script.effort)
        operator.live(Live(name, *place, *motion, torque, current, points, shaft._read))
