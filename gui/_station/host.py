"""The loop's process: one connection, and a run on it each time that the window arms."""

import contextlib
from pathlib import Path

from gui._station.catalogue import Table, unpack
from gui._station.log_names import next_log
from gui._station.readings import INTERVAL, Readings
from rig._child import GONE, Message, Parent
from rig._commission.ready import make_ready
from rig._compiling import Progress
from rig._control.controller import Controller
from rig._control.law import controller_for
from rig._errors import RigError
from rig._file.plugins import user_traceback
from rig._log.feed import Feed
from rig._loop.connection import Connection
from rig._loop.loop import OPERATOR_SILENCE, Loop
from rig._loop.session import perform
from rig._loop.ticker import Ticker
from rig._safety.faults import Fault
from sim._plant.driver import SimulatedDriver
from sim._rehearsal import rehearse_on
from sim._start_up import STEPS, compile_loop, compiling_laws, is_cached, twin_and_loop


class _Cancelled(Exception):
    """The operator pressed Stop, or left, before the motors were armed."""


class Host:
    def __init__(self, window: Parent, order: Message, stack: contextlib.ExitStack) -> None:
        self._window, self._rig = window, order["rig"]
        self._bench = unpack(self._rig)
        self._warned, self._unseen = False, list[str]()
        self._in_process = order["target"] == "plant"
        with Progress(self._tell, STEPS) as progress:
            self._connection = self._connect(order, stack, progress)
            suited, refused = self._sort(order["controllers"])
            if suited:
                Loop(self._connection, list(suited.values()))  # compiles, so that Arm is prompt
        spare, unsuited = self._sort(order["if_compiled"])
        ready = self._compiled(spare)
        if waiting := [t for t in order["if_compiled"] if t["kind"] in spare.keys() - ready]:
            stack.enter_context(compiling_laws([unpack(self._rig, t) for t in waiting], idle=True))
        device, self._readings = self._connection.device, Readings(self._connection)
        window.say(
            "connected",
            description=device.description,
            simulated=device.simulated,
            pushable=hasattr(self._connection.driver, "push"),
            rehearses=self._connection.real or order["target"] == "port",
            refused=[*refused, *unsuited],
            channels=self._readings.channels,
        )

    def _connect(
        self, order: Message, stack: contextlib.ExitStack, progress: Progress
    ) -> Connection:
        bench, port, active = self._bench, order["port"], unpack(self._rig, order["controllers"][0])
        if order["target"] == "twin":
            port = stack.enter_context(twin_and_loop(active, progress))
        elif self._in_process:  # the model's process compiles the plant meanwhile
            compile_loop(active, progress)
            progress.next("the plant")
            return self._new_plant()
        else:  # a port that is wrong should be told of at once
            connection = stack.enter_context(Connection(bench, port))
            compile_loop(active, progress)
            return connection
        return stack.enter_context(Connection(bench, port))

    def read(self) -> None:
        try:
            if row := self._readings.read():
                self._window.say("reading", row=row, homed=self._connection.zero is not None)
        except Fault as fault:
            self._window.say("fault", fault=fault._fields())

    def push(self, torque: list[float]) -> None:
        """A hand on the simulated plant, which until now may have been held at its start."""
        if isinstance(driver := self._connection.driver, SimulatedDriver):
            driver.plant.inputs.released = True
            driver.push(torque, ())

    def clear(self) -> None:
        self._connection.clear()

    def run(self, order: Message) -> None:
        if self._in_process:  # each run starts from the rig file's initial state
            self._connection = self._new_plant()
            self._readings = Readings(self._connection)
        window, connection = self._window, self._connection
        suited, refused = self._sort(order["controllers"])
        if error := refused.get(order["controllers"][0]["kind"]):
            raise error
        suited |= self._compiled(self._sort(order["if_compiled"])[0])
        controllers = list(suited.values())
        with Progress(self._tell):
            loop = Loop(connection, controllers)
        try:
            self._make_ready()
        except KeyboardInterrupt:
            raise _Cancelled from None
        except RigError as error:
            if not connection.fault:
                raise
            window.say("error", text=str(error), fault=connection.fault._fields())
            return
        warnings: tuple[str, ...] = ()
        if order["rehearse"]:
            self._tell("Rehearsing the opening seconds")
            refusal, warnings = rehearse_on(connection, controllers[0], order["duration"])
            if refusal:
                window.say("refused", text="\n".join((refusal, *warnings)))
                return
        log = next_log(self._bench, Path(order["folder"]))

        def attend(feed: Feed) -> None:
            window.say(
                "feed",
                name=feed.name,
                log=str(log),
                delay=connection.delay,
                warnings=warnings,
                tracks={kind: controller._tracks for kind, controller in suited.items()},
            )
            if window.hear()["kind"] != "go":
                raise _Cancelled

        try:
            outcome = perform(loop, order["duration"], log, attend=attend)
        except _Cancelled:
            log.unlink(missing_ok=True)  # it holds no tick
            raise
        window.say(
            "ended", summary=outcome.summary, fault=outcome.fault and outcome.fault._fields()
        )

    def _make_ready(self) -> None:
        """On hardware, warnings go with the first question, until the operator has said yes."""
        self._unseen, real = [], self._connection.real
        warn = self._unseen.append if real and not self._warned else lambda _: None
        make_ready(self._connection, self._tell, self._ask, False, self._interrupted, warn)
        if self._unseen:
            self._ask("Arm the motors all the same?")

    def _tell(self, text: str) -> None:
        self._window.say("tell", text=text)

    def _ask(self, question: str) -> bool:
        self._window.say("ask", text="\n".join((question, *self._unseen)))
        if self._window.hear()["kind"] != "yes":
            raise _Cancelled
        self._warned, self._unseen = True, []
        return True

    def _interrupted(self) -> bool:
        return self._window.waiting or self._window.silence > OPERATOR_SILENCE

    def _new_plant(self) -> Connection:
        return Connection(self._bench, driver=SimulatedDriver())

    def _sort(self, tables: list[Table]) -> tuple[dict[str, Controller], dict[str, RigError]]:
        """The controllers that suit this rig and device, and why each other does not, by kind."""
        suited, refused = {}, {}
        for table in tables:
            try:
                controller = controller_for(unpack(self._rig, table))
                Ticker(self._bench, self._connection.device, [controller])
                suited[table["kind"]] = controller
            except RigError as error:
                refused[table["kind"]] = error
        return suited, refused

    def _compiled(self, controllers: dict[str, Controller]) -> dict[str, Controller]:
        """Those that need no compiling."""
        bench, device = self._bench, self._connection.device
        return {
            k: each for k, each in controllers.items() if is_cached(Ticker(bench, device, [each]))
        }


def serve(window: Parent) -> None:
    host, reading = None, True
    with contextlib.ExitStack() as stack:
        while (order := window.hear(INTERVAL)) is not GONE:
            try:
                if order["kind"] is None and host and reading:
                    reading = False  # unless it succeeds, so that a broken driver is told of once
                    host.read()
                    reading = True
                elif order["kind"] == "push" and host:
                    host.push(order["torque"])
                    host.read()  # a drag may leave no pause for it
                elif order["kind"] == "connect":
                    host = Host(window, order, stack)
                elif order["kind"] == "arm" and host:
                    host.run(order)
                elif order["kind"] == "clear" and host:
                    host.clear()
            except _Cancelled:
                window.say("cancelled")
            except RigError as error:
                window.say("error", text=str(error))
            except BaseException as error:  # from a user's driver or controller
                window.say("error", text=user_traceback(error))
