"""The process that brings a rig up: `rig check`, homing and a first move, on one open port."""

import contextlib
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from drivers._lines.proposal import proposing
from gui._station.attendant import Attendant
from gui._station.catalogue import unpack
from gui._station.first_move import first_move
from rig._child import Parent
from rig._commission.check import Check
from rig._commission.dialogue import Dialogue, angle
from rig._commission.findings import Finding
from rig._commission.link import reconnecting
from rig._commission.ready import make_ready
from rig._commission.record import remember
from rig._compiling import Progress
from rig._device.driver import Sample
from rig._errors import RigError
from rig._file.bench import Bench
from rig._loop.connection import Connection
from rig._safety.faults import Fault
from sim._rehearsal import measure_state
from sim._start_up import STEPS, compile_loop, twin_and_loop

_SHOW_EVERY = 0.04  # s


class BringUp:
    def __init__(self, attendant: Attendant) -> None:
        self._attendant, self._window, self._order = attendant, attendant.window, attendant.order
        self._bench = unpack(self._order["rig"], self._order["controller"])
        self._twin = self._order["target"] == "twin"
        self._dialogue = Dialogue(attendant.tell, self._ask, False, lambda: attendant.stopped)
        self._step = ""
        self._connection: Connection | None = None
        self._reading: Sequence[float] | None = None  # the encoders' newest
        self._first: Sequence[float] | None = None
        self._began = self._shown = time.monotonic()
        attendant.meanwhile = self._show_posture

    def run(self) -> None:
        bench, port = self._bench, self._order["port"]
        self._enter("port")
        with contextlib.ExitStack() as stack:
            with Progress(self._attendant.tell, STEPS) as progress:
                if self._twin:
                    port = stack.enter_context(twin_and_loop(bench, progress))
                stack.enter_context(proposing(bench, port, self._attendant.tell))
                connect = self._watched(stack.enter_context(reconnecting(bench, port)))
                if not self._twin:  # only now, so that a wrong port is told of at once
                    compile_loop(bench, progress)
            opened = port or bench.driver.port
            self._found("", True, f"Opened {opened}." if opened else "This driver needs none.")
            self._enter("firmware")
            if self._check(connect):
                self._enter("homing")
                with connect(bench) as connection:
                    self._home(connection)
                    self._enter("move")
                    self._move(connection)

    def _check(self, connect: Callable[[Bench], Connection]) -> bool:
        check = Check(connect, self._dialogue, True, self._checked, hands=not self._twin)
        report = check.run(self._bench)
        if self._attendant.stopped:
            raise KeyboardInterrupt
        self._window.say("corrections", changes=report.changes)
        try:
            if self._order["remember"]:
                remember(self._bench, report)
        except RigError as error:
            self._found("record", None, f"arming will call this rig unchecked. {error}")
        return report.passed

    def _checked(self, finding: Finding) -> None:
        """The check goes on after a slow link, so that one round finds every correction."""
        if self._attendant.stopped:
            raise KeyboardInterrupt
        if finding.name != "device":
            self._enter("link" if finding.name in ("link", "watchdog") else "signs")
        self._found(*finding)
        if finding.name == "watchdog" and finding.passed is not False:
            self._enter("signs")

    def _home(self, connection: Connection) -> None:
        """A simulated device knows its zero, but goes through the homing that the bench will."""
        bench, dialogue = connection.bench, self._dialogue
        if homed := all(joint.encoder.home for joint in bench.joint):
            connection.zero = None
        make_ready(
            connection,
            dialogue.tell,
            dialogue.ask,
            cancelled=dialogue.cancelled,
            warn=lambda text: self._found("warning", None, text),
        )
        if not homed:
            advice = "Hardware needs encoder.home for each joint."
            self._found("", None, f"A simulated device knows its zero. {advice}")
        for j, q in enumerate(measure_state(connection)[0] if homed else ()):
            how = f'homed by "{bench.joint[j].encoder.home}"'
            self._found(
                f"joint {j + 1}", True, f"{how}, and now at {angle(bench, j, round(q, 3), 3)}"
            )

    def _move(self, connection: Connection) -> None:
        findings, log = first_move(connection, self._dialogue, Path(self._order["folder"]))
        self._window.say("log", path=log and str(log))
        for finding in findings:
            self._found(*finding)

    def _enter(self, step: str) -> None:
        if step != self._step:
            self._step = step
            self._window.say("step", name=step)

    def _found(self, name: str, passed: bool | None, detail: str) -> None:
        self._window.say("finding", name=name, passed=passed, detail=detail)

    def _ask(self, question: str) -> bool:
        return self._attendant.ask(question, self._listen)

    def _listen(self) -> None:
        """So that the drawing follows a hand. A lost link is for the next step to report."""
        with contextlib.suppress(Fault):
            if self._connection:
                self._connection.driver.read()

    def _watched(self, connect: Callable[[Bench], Connection]) -> Callable[[Bench], Connection]:
        """Each connection keeps its newest reading here, whichever step asked for it."""

        def connected(bench: Bench) -> Connection:
            self._connection = connection = connect(bench)
            read, device = connection.driver.read, connection.device

            def reading() -> Sequence[Sample]:
                if samples := read():
                    self._reading = tuple(samples[-1].q[: len(bench.joint)])
                return samples

            connection.driver.read = reading  # type: ignore[method-assign]
            if self._step == "firmware":
                self._window.say(
                    "device", description=device.description, simulated=device.simulated
                )
                self._found(
                    "", True, f"It suits the rig file, and calls itself “{device.description}”."
                )
                self._enter("link")
            return connection

        return connected

    def _show_posture(self) -> None:
        """Until it is homed, the rig is taken to start at its home. Our twin is shown as it is."""
        now, reading, connection = time.monotonic(), self._reading, self._connection
        if now - self._shown < _SHOW_EVERY or reading is None or connection is None:
            return
        self._shown, self._reading, self._first = now, None, self._first or reading
        encoders = [
            joint.encoder for joint in (self._bench.plant if self._twin else self._bench).joint
        ]
        signs = np.array([encoder.sign for encoder in encoders])
        if (zero := connection.zero) is not None:
            q = signs * np.subtract(reading, zero[: len(reading)])
        else:
            q = signs * np.subtract(reading, self._first) + [e.home_position for e in encoders]
        self._window.say("posture", t=now - self._began, q=q)


def serve(window: Parent) -> None:
    attendant = Attendant(window)
    attendant.carry_out(lambda: BringUp(attendant).run())
