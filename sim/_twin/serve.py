"""A twin on a real port, in real time."""

import contextlib
import math
import select
import threading
import time
from collections.abc import Callable

from rig._device.clock import RealClock
from rig._errors import suggest
from rig._file.bench import Bench
from rig._file.devices import is_shared
from rig._file.plugins import entry_points, load_entry
from rig._file.section import plain
from rig._log.feed import Feed
from rig._log.recorder import Recorder
from rig._loop.session import File
from rig._platform import on_ending_signals, real_time
from sim._twin.ports import Port, open_port
from sim._twin.several import Twins
from sim._twin.text_sensors import TextSensorsTwin
from sim._twin.truth_log import TruthLog
from sim._twin.twin import Cable, Twin


def twin_for(bench: Bench) -> Twin:
    """The twin that speaks the protocol of the rig file's driver, or of each of its drivers."""
    if is_shared(bench):
        return Twins(bench, _twin_class)
    return _twin_class(bench)(bench)


def _twin_class(bench: Bench) -> type[Twin]:
    kind, known = plain(bench.driver.kind), entry_points("twins")
    if kind not in known:
        raise bench._error("driver.kind", f"'{kind}' has no twin. {suggest(kind, known)}")
    found: type[Twin] = load_entry("twins", kind) if bench.joint else TextSensorsTwin
    return found


def serve(
    twin: Twin,
    ready: Callable[[str], None],
    *,
    log: File | None = None,
    duration: float = math.inf,
    loopback: bool = False,
    dismissed: threading.Event | None = None,
) -> None:
    """Serve until a signal, `duration` or `dismissed`. `ready` is given the ports' names."""
    dismissed = dismissed or threading.Event()
    twin.plant.warm()
    with contextlib.ExitStack() as stack:
        stack.callback(twin.close)
        stack.enter_context(on_ending_signals(dismissed.set))
        tick = twin.tick if log is None else _logged(twin, log, stack)
        cables = [first := Cable(twin), *twin._others]
        ports = {cable: open_port(loopback) for cable in cables}
        stack.callback(_close, ports)
        stack.enter_context(real_time())
        ready(",".join(port.name for port in ports.values()))
        deadline, slack = time.perf_counter(), twin.bench.loop.period / 2
        while not dismissed.is_set() and twin.plant.time < duration:
            # After a stall of its own, the twin's clock slips: the host is not to blame for it.
            deadline = max(deadline, time.perf_counter() - slack) + twin.period
            for cable in cables:
                if not cable.twin.plugged and cable in ports:
                    ports.pop(cable).close()
            _listen(ports, deadline)
            first.sent = tick()
            RealClock().sleep_until(deadline)  # if it was worked out early
            for cable in cables:
                if (data := cable.take()) and cable in ports:
                    ports[cable].write(data)


def _close(ports: dict[Cable, Port]) -> None:
    for port in ports.values():
        port.close()


def _listen(ports: dict[Cable, Port], deadline: float) -> None:
    """Until the deadline, or until a lone twin has the command for its next tick.

    The plant's work is then done before the state is due, and does not make it late.
    """
    if not ports:
        RealClock().sleep_until(deadline)
        return
    while True:
        remaining, heard = deadline - time.perf_counter(), False
        wait = max(remaining, 0.0)
        if len(ports) > 1:
            select.select([end for port in ports.values() for end in port.ends()], (), (), wait)
            wait = 0.0
        for cable, port in ports.items():
            heard |= bool(data := port.read(wait))
            if data and (reply := cable.twin.receive(data)):
                port.write(reply)
            if len(ports) == 1 and cable.twin._has_command():
                return
        if remaining <= 0 or (not heard and time.perf_counter() >= deadline):
            return


def _logged(twin: Twin, log: File, stack: contextlib.ExitStack) -> Callable[[], bytes]:
    truth = TruthLog(twin.plant)
    feed = Feed.create(truth.header)
    stack.callback(feed.close)
    stack.callback(Recorder(feed, log).close)

    @stack.callback
    def finish() -> None:
        summary = {"status": "completed", "fault": None, "ticks": int(feed.count[0])}
        feed.event({"t": twin.plant.time, "kind": "end", "summary": summary})
        feed.finish()

    def tick() -> bytes:
        truth.before()
        start = twin.plant.time
        data = twin.tick()
        if twin.plant.time > start:  # a USB bridge ticks more often than the plant behind it
            feed.put(truth.after())
        return data

    return tick
