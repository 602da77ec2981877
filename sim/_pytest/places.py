"""Where a test's run is made: in simulation, on a twin, or on the bench."""

import contextlib
import warnings
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from rig._commission.dialogue import ask_in_terminal
from rig._commission.ready import make_ready
from rig._control.controller import Controller
from rig._errors import RigError
from rig._file.bench import Bench
from rig._file.section import plain
from rig._loop.connection import Connection
from rig._loop.loop import Loop
from rig._loop.session import Outcome, check_request, perform
from sim._firmware.twin import FirmwareTwin
from sim._rehearsal import measure_state, rehearse_on
from sim._simulate import simulated
from sim._twin.lockstep import LockStep
from sim._twin.serve import twin_for
from sim._twin.twin import Twin

LogName = Callable[[], Path]

# The tables that the device and the homing do not depend on.
_OF_THE_RUN = {"name", "controller", "reference", "estimator", "guard", "requirements", "sim"}
_STILL = 0.3  # s without motion, for the rig to be at rest
_LONGEST_WAIT = 30.0  # s


class Place:
    """The simulated plant."""

    def admit(self, bench: Bench, changes: Mapping[str, Any]) -> None:
        """Skip the test if it cannot be run here."""

    def run(self, bench: Bench, law: Controller | None, duration: float, log: LogName) -> Outcome:
        return simulated(bench, law, duration)

    def halt(self, reason: str) -> None:
        """A run has ended in a fault that its test did not expect."""

    def close(self) -> None:
        pass


class OnTwin(Place):
    """Each run has a new twin, in lock-step."""

    def __init__(self, make: Callable[[Bench], Twin]) -> None:
        self._make = make

    def run(self, bench: Bench, law: Controller | None, duration: float, log: LogName) -> Outcome:
        law = check_request(bench, law, duration, None)
        with contextlib.closing(self._make(bench)) as twin:
            link = LockStep(twin)
            with Connection(bench, link=link, clock=link) as connection:
                make_ready(connection, ask=lambda _: True, consent=True, warn=lambda _: None)
                return perform(Loop(connection, [law]), duration)


class OnBench(Place):
    """Tests share a connection, because each new one resets the board and homes the rig."""

    def __init__(self, session: pytest.Session) -> None:
        self._session, self._option = session, session.config.option
        self._connection: Connection | None = None
        self._rest: list[float] = []  # where the rig stood before the first test
        self._halted = ""

    def admit(self, bench: Bench, changes: Mapping[str, Any]) -> None:
        staged = [key for key in changes if plain(key.partition(".")[0]) == "sim"]
        staged += ["sim.push"] * bool(bench.sim.push)
        staged += ["sim.external_torque"] * any(bench.sim.external_torque or ())
        if staged:
            pytest.skip(f"the bench cannot stage {staged[0]}")

    def run(self, bench: Bench, law: Controller | None, duration: float, log: LogName) -> Outcome:
        if self._halted:
            raise RigError(f"Not armed: {self._halted}.")
        law = check_request(bench, law, duration, None)
        try:
            connection = self._ready(bench)
        except RigError:
            self.halt("the bench could not be made ready")
            raise
        if bench.reference.park is None:
            bench = bench.replace({"reference.park": self._rest})
        connection.bench = connection.driver.bench = bench
        loop = Loop(connection, [law])
        if not self._option.rig_no_rehearsal:
            rehearsal = rehearse_on(connection, law, duration)
            for warning in rehearsal.warnings:
                warnings.warn(warning, stacklevel=3)
            if refusal := rehearsal.refusal:
                raise RigError(f"Not armed. {refusal}\nTo arm anyway, pass --rig-no-rehearsal.")
        return perform(loop, duration, log())

    def halt(self, reason: str) -> None:
        self._halted = reason
        self._session.shouldfail = f"{reason}: no more tests are run"

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def _ready(self, bench: Bench) -> Connection:
        """Connected, homed and at rest."""
        if self._connection and _hardware(self._connection.bench) != _hardware(bench):
            self.close()
        first = self._connection is None
        self._connection = connection = self._connection or Connection(bench, self._option.rig_port)
        connection.clear()  # only a fault that its test expected gets this far
        warn = self._warn if first else lambda _: None
        make_ready(connection, ask=self._ask, consent=True, warn=warn)
        position = _await_rest(connection)
        if first:
            self._rest = position
        return connection

    def _ask(self, question: str) -> bool:
        with self._terminal():
            return ask_in_terminal(f"\n{question}")

    def _warn(self, warning: str) -> None:
        """At once: pytest would show its own warnings only after the motors have run."""
        with self._terminal():
            print(f"\nWarning: {warning}", flush=True)

    @contextlib.contextmanager
    def _terminal(self) -> Iterator[None]:
        capture: Any = self._session.config.pluginmanager.getplugin("capturemanager")
        with contextlib.ExitStack() as stack:
            if capture:
                capture.suspend_global_capture(in_=True)
                stack.callback(capture.resume_global_capture)
            yield


def place_for(session: pytest.Session) -> Place:
    option = session.config.option
    if option.rig_port:
        return OnBench(session)
    if option.rig_twin or option.rig_firmware:
        return OnTwin(twin_for if option.rig_twin else FirmwareTwin)
    return Place()


def _hardware(bench: Bench) -> dict[str, Any]:
    return bench.model_dump(exclude=_OF_THE_RUN)


def _await_rest(connection: Connection) -> list[float]:
    """A swing that the last test left must not become part of the next."""
    bench, now = connection.bench, connection.clock.now
    slack = [max(2 * bench.resolution(j), 2e-3) for j in range(len(bench.joint))]
    began = since = now()
    anchor = position = measure_state(connection)[0]
    while now() - since < _STILL:
        if now() - began > _LONGEST_WAIT:
            warnings.warn(f"The rig still moves after {_LONGEST_WAIT:g} s.", stacklevel=5)
            break
        position = measure_state(connection)[0]
        if (abs(np.subtract(position, anchor)) > slack).any():
            anchor, since = position, now()
    return position
