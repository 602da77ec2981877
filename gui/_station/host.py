"""The loop's process: one connection, and a run on it each time that the window arms."""

import contextlib
from pathlib import Path

from gui._station.catalogue import Table, unpack
from gui._station.pipe import Message, Pipe
from rig._control.controller import Controller
from rig._control.law import controller_for
from rig._errors import RigError
from rig._file.plugins import user_traceback
from rig._log.feed import Feed
from rig._loop.connection import Connection
from rig._loop.loop import Loop
from rig._loop.session import new_log_name, perform
from sim._plant.driver import SimulatedDriver
from sim._twin.process import running_twin


class _Cancelled(Exception):
    """The operator pressed Stop, or left, before the motors were armed."""


class Host:
    def __init__(self, pipe: Pipe, order: Message, stack: contextlib.ExitStack) -> None:
        self._pipe, self._rig = pipe, order["rig"]
        self._bench = bench = unpack(self._rig)
        self._in_process = order["target"] == "plant"
        if self._in_process:
            self._connection = self._new_plant()
        else:
            twin = order["target"] == "twin"
            port = stack.enter_context(running_twin(bench)) if twin else order["port"]
            self._connection = stack.enter_context(Connection(bench, port))
        refused = {}
        for table in order["controllers"]:
            try:
                Loop(self._connection, [self._controller(table)])  # compiles it
            except RigError as error:
                refused[table["kind"]] = str(error)
        device = self._connection.device
        pipe.say(
            "connected",
            description=device.description,
            simulated=device.simulated,
            pushable=hasattr(self._connection.driver, "push"),
            refused=refused,
        )

    def run(self, order: Message) -> None:
        if self._in_process:  # each run starts from the rig file's initial state
            self._connection = self._new_plant()
        loop = Loop(self._connection, [self._controller(table) for table in order["controllers"]])
        log = new_log_name(self._bench, Path(order["folder"]))

        def attend(feed: Feed) -> None:
            self._pipe.say("feed", name=feed.name, log=str(log))
            if self._pipe.hear() != {"kind": "go"}:
                raise _Cancelled

        try:
            outcome = perform(loop, order["duration"], log, attend=attend)
        except _Cancelled:
            log.unlink(missing_ok=True)  # it holds no tick
            self._pipe.say("cancelled")
        else:
            fault = outcome.fault and outcome.fault._fields()
            self._pipe.say("ended", summary=outcome.summary, fault=fault)

    def _new_plant(self) -> Connection:
        return Connection(self._bench, driver=SimulatedDriver())

    def _controller(self, table: Table) -> Controller:
        return controller_for(unpack(self._rig, table))


def _main() -> None:
    pipe, host = Pipe(), None
    with contextlib.ExitStack() as stack:
        while order := pipe.hear():
            try:
                if order["kind"] == "connect":
                    host = Host(pipe, order, stack)
                elif order["kind"] == "arm" and host:
                    host.run(order)
            except RigError as error:
                pipe.say("error", text=str(error))
            except Exception as error:  # from a user's driver or controller
                pipe.say("error", text=user_traceback(error))


if __name__ == "__main__":
    _main()
