"""The tick, as Python handles it: its records, its laws and its log's layout."""

import importlib.metadata
import math
import struct
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np

from rig._control.controller import Controller
from rig._control.law import Law, controller_for, on_the_board
from rig._control.model import Model
from rig._device.driver import Device, Sample
from rig._file.bench import Bench
from rig._log.run import Header
from rig._loop import on_board
from rig._loop.channels import columns
from rig._loop.load_motor import LoadMotor
from rig._loop.program import knots
from rig._loop.sensors import layout, readings
from rig._loop.setup import as_hardware, check_duration, initial_tick
from rig._loop.signals import Signal, begin_signal
from rig._safety.faults import Fault, Trip
from rig._tick.tick import tick
from rig._tick.totals import record_kernel

_TRIP_UNITS = {
    Trip.TRAVEL: "{q}",
    Trip.SPEED: "{q}/s",
    Trip.CURRENT: "A",
    Trip.HEAT: "degC",
    Trip.JUMP: "{q}",
    Trip.STALL: "{tau}",
    Trip.RUNAWAY: "{q}/s",
    Trip.COLLISION: "{tau}",
    Trip.COUPLING: "{q}",
}


@cache
def version() -> str:
    return importlib.metadata.version("torquebench")


class Ticker:
    """The first controller starts in charge; the others are ready to be switched to.

    None stands for the one that the rig file names.
    """

    def __init__(
        self,
        bench: Bench,
        device: Device,
        controllers: Sequence[Controller | None] = (None,),
        timed: bool = False,
    ) -> None:
        self.bench, self.device, self.n = bench, device, len(bench.joint)
        self.records = s = initial_tick(bench, device)
        chosen = [controller_for(bench, controller) for controller in controllers]
        if any(on_the_board(bench, controller) for controller in chosen):
            on_board.set_up(bench, device, s.settings)
        self.load = LoadMotor(bench, device, s) if bench.load_motor else None
        self.drives = s.widened() if self.load else s  # with the load motor after the joints
        self._initial = s.flat.copy()
        self.model = Model._on(bench, s.interface)
        self.model._sensors = layout(bench)
        self.delay = bench.sim.delay if device.simulated else 0.0  # s until a command acts
        self.knots = knots(bench)
        self._program: tuple[np.ndarray, Callable[[], None]] | None = None  # while a signal plays
        self.laws: list[Law] = []
        for controller in chosen:
            used = sum(len(law.channels) for law in self.laws)
            self.laws.append(Law(controller, self.model, s.settings, used))
        self.law = self.laws[0]
        signals = [law.channels for law in self.laws]
        found = columns(bench, device, s, signals, timed, self.load.columns() if self.load else ())
        self.channels = tuple(channel for channel, _ in found)
        self.columns = np.array([slot for _, slot in found])
        self.extra = s.measurement.extra[: len(device.channels)]
        self._pack = struct.Struct(f"{self.n}d").pack_into
        self._bytes = s.flat.data.cast("B")
        self._places = [8 * s.measurement.slot(name) for name in ("q", "v", "effort", "limited")]
        self._nothing = (0.0,) * self.n

    @cached_property
    def tick(self) -> Callable[[], None]:
        """Run the tick on `records.measurement`, or finish the one that is waiting."""
        return tick.bind(self.records.array, self.knots)

    def play(self, signal: Signal) -> dict[str, float]:
        """Leave the rig file's reference, for the rest of this run. Returns the signal's times."""
        self._program = self._program or (self.knots, self.tick)
        self.knots, start, end = begin_signal(self.records, signal)
        self.tick = tick.bind(self.records.array, self.knots)
        return {"start": start, "end": end}

    def end_signal(self) -> None:
        """Hold the reference where a signal has it, so that the next move starts from rest."""
        if self._program and (reference := self.records.reference).follows:
            self.play(Signal("setpoint", reference.q.tolist()))
            reference.set(v=0.0, a=0.0)

    def recorder(self, rows: np.ndarray, count: np.ndarray) -> Callable[[], None]:
        """What copies the tick into the next row of this ring."""
        return record_kernel.bind(self.records.flat, self.columns, rows, count)

    def warm(self) -> None:
        """Compile everything now."""
        self.recorder(np.zeros((1, 1)), np.zeros(1, np.int64))
        tick.bind(self.records.array, self.knots)
        for law in self.laws:
            law.warm()

    def allow_for(self, round_trip: float) -> None:
        """Delay the ledger's efforts by the link's measured round trip, in s."""
        period, simulated = self.bench.loop.period, self.device.simulated
        if simulated and "twin" in self.device.description:  # it acts from the start of a tick
            round_trip = period * math.floor(round_trip / period + 1e-6)
        self.delay = round_trip + self.bench.sim.delay * simulated
        if self.load:
            self.load.check(self.delay)

    def header(self, **info: Any) -> Header:
        bench, table = self.bench, self.law.table
        facts: dict[str, Any] = {
            "version": version(),
            "device": self.device.description,
            "simulated": self.device.simulated,
            "controller": table["kind"],
            "period": bench.loop.period,
            "delay": self.delay,
            "ignores": list(self.law.controller._ignores),
            "rig_path": str(bench._path.resolve()) if bench._path else None,
        }
        if len(self.laws) > 1:  # their signals are the last channels
            names = (c.name for c in self.channels[::-1])
            listed = [[next(names) for _ in law.channels][::-1] for law in self.laws[::-1]]
            facts["law_signals"] = listed[::-1]
        return Header(self.channels, bench._resolved() | {"controller": table}, facts | info)

    def start(self, duration: float | None, zero: Sequence[float] | None) -> None:
        """Make ready for the first sample. Without a `zero`, travel is not yet known."""
        s = self.records
        s.flat[:] = self._initial
        if self._program:
            (self.knots, self.tick), self._program = self._program, None
        s.time.end, s.settings.link_delay = check_duration(duration), self.delay
        s.settings.delay = 0.0 if s.settings.on_board else self.delay
        s.settings.homed, s.settings.zero[:] = zero is not None, 0.0 if zero is None else zero
        if self.load:
            self.load.start(self.delay, zero is not None)
        self._put_in_charge(self.law)

    def switch(self, index: int) -> None:
        """Hand over to another controller, starting from the torque that was last sent."""
        self.law.release()
        self._put_in_charge(self.laws[index])
        self.records.command.switching = True

    def _put_in_charge(self, law: Law) -> None:
        self.law, time = law, self.records.time
        law.take_over()
        time.parks = bool(self.bench.reference.park) and law.controller._tracks and not time.parking
        self.choose_checks(law.controller._ignores)

    def choose_checks(self, ignored: Sequence[str]) -> None:
        """Begin the plausibility checks afresh, less these and those that the rig file ignores."""
        settings = self.records.settings
        checked = {"jump", "stall", "runaway"} if as_hardware(self.bench, self.device) else set()
        checked -= {*self.bench.safety.ignore, *ignored}
        settings.checks_jump, settings.checks_stall = "jump" in checked, "stall" in checked
        settings.checks_runaway = "runaway" in checked
        for past in self.records.history:
            past.flat[:] = 0.0

    def sense(self, sample: Sample, t: float, newest: bool = True) -> None:
        """Make this the tick's measurement, `t` after arming."""
        pack, memory, n, nothing = self._pack, self._bytes, self.n, self._nothing
        measurement, (q_at, v_at, effort_at, limited_at) = self.records.measurement, self._places
        _, q, v, effort, limited, extra = sample
        measurement.t, measurement.newest = t, newest
        pack(memory, q_at, *q[:n])
        if len(v):
            pack(memory, v_at, *v[:n])
        if len(effort):
            pack(memory, effort_at, *effort[:n])
        pack(memory, limited_at, *(limited[:n] if len(limited) else nothing))
        if len(extra):
            self.extra[:] = extra

    def answer(self, sample: Sample, t: float, newest: bool = True) -> None:
        """A whole tick on this sample, for a caller with no device and no time limit."""
        self.sense(sample, t, newest)
        self.tick()
        if self.records.time.waiting:
            self.law.step()
            self.tick()

    def tripped(self) -> Fault | None:
        """The fault that the tick has latched."""
        latch = self.records.latch
        trip, joint = Trip(latch.trip), latch.joint + 1
        if trip is Trip.NONE:
            return None
        if trip is Trip.CONTROLLER_ERROR:
            return Fault(trip.fault, self.law.error)
        if trip in (Trip.SENSOR, Trip.SENSOR_LOST):
            reading = list(readings(self.bench))[latch.joint]
            unit = reading.unit if trip is Trip.SENSOR else "s"
            detail = f"It is '{reading.sensor.name}'."
            return Fault(trip.fault, detail, value=latch.value, limit=latch.limit, unit=unit)
        detail = ""
        if (load := self.bench.load_motor) and joint > self.n:
            joint, detail = load.joint, "It is the load motor."
        if trip not in _TRIP_UNITS and math.isnan(latch.limit):
            return Fault(trip.fault, detail, joint=joint)
        unit = self.bench._unit(_TRIP_UNITS.get(trip, ""), joint - 1)
        limit = None if math.isnan(latch.limit) else latch.limit
        return Fault(trip.fault, detail, joint=joint, value=latch.value, limit=limit, unit=unit)
