"""The simulated plant behind our own protocol. It keeps the rules that the firmware keeps."""

import math

from drivers._wire import messages as wire
from drivers._wire.framing import DELIMITER, Deframer, frame
from drivers._wire.messages import Answer, Kind, Layout, Option, Settings, Spring
from rig._device.driver import Sample
from rig._file.bench import Bench
from sim._plant.inner import keep_period
from sim._twin.sensors import Sensors
from sim._twin.twin import Twin

_OLDEST = 0x7FFF  # ticks; a command's age counts no higher
_SHORTEST_PERIOD = 10_000  # ns
_ROUNDING = 1 + 1e-6  # limits travel in single precision
_OPTIONS = Option.BACK_EMF | Option.SPRING
_AT_REST = Spring(0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)


class NativeTwin(Twin):
    """A command is applied over the whole period that follows the state it answers."""

    _tick: int
    _answered: int  # the tick that the newest command answered
    _age: int  # of that command, in ticks
    _fault: int  # as the status holds it

    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        self.plant.warm()
        self._sensors = Sensors(bench, self.plant)
        self._joints, self._inner = len(bench.joint), self.plant.physics.inner
        self._boot(reset_cause=0)

    def reboot(self) -> None:
        self._sensors.restart()
        self._boot(reset_cause=wire.RESET_CAUSES.index("brown-out"))

    def receive(self, data: bytes) -> bytes:
        answers = b""
        for message in self._deframer.feed(data):
            kind, size = message[0], len(message)
            if kind == Kind.COMMAND:
                if size == self._layout.command.size:
                    self._command(*self._layout.command.unpack(message)[1:])
            elif kind == Kind.SPRING:
                if self._layout.options & Option.SPRING and size == self._layout.spring.size:
                    self._spring(*self._layout.spring.unpack(message)[1:])
            elif kind == Kind.ARM:
                if size == self._layout.arm.size:
                    self._arm(*self._layout.arm.unpack(message)[1:])
            elif size >= wire.HEADER.size:
                serial = wire.HEADER.unpack_from(message)[1]
                answers += self._request(kind, serial, bytes(message[wire.HEADER.size :]))
        return answers

    def tick(self) -> bytes:
        if self.plant.enabled and self._springs:
            self.plant.command_springs(self._springs)
        elif self.plant.enabled:
            self.plant.command(self._effort)
        self.plant.advance(self.period)
        if self._armed and not self.plant.enabled:
            self.plant.enable()  # on a tick, so that a run's first state is the initial state
        sample = self._sensors.sense()
        if not self._settings:
            return self._beacon()
        self._tick = (self._tick + 1) % wire.TICKS
        self._age = min(self._age + 1, _OLDEST)
        positions = self._sensors.positions(self._layout.slots)
        if self._armed:
            self._check(sample, positions)
        status = self._fault | wire.ARMED * self._armed
        if self._springs:
            self._clamped = self._inner.clamped.tolist()
        for i in self._served:
            if self._clamped[i] or (len(sample.limited) and sample.limited[i]):
                status |= 1 << self._layout.first_limited + i
        head = (Kind.STATE, self._tick, self._answered & 0xFF, status)
        readings = self._sensors.readings(self._layout.slots, self._index)
        if self._layout.options & Option.SPRING:
            readings += [self._applied(i) for i in self._served]
        return frame(self._layout.state.pack(*head, *positions, *readings))

    def _has_command(self) -> bool:
        return self._armed and self._age == 0

    def _boot(self, reset_cause: int) -> None:
        self._reset_cause = reset_cause
        self._deframer = Deframer()
        self._greeted = False
        self._quiet = math.inf  # s since the last beacon
        self._settings: list[Settings] = []  # empty until configured
        self._served = range(0)  # the joints that are both configured and there
        self._index = False
        self._layout = Layout(self._sensors.floats, False)
        self._watchdog = self._tokens = self._tick = self._answered = self._fault = 0
        self._age = _OLDEST
        self._travel: tuple[float, ...] = ()
        self._disarm()

    def _disarm(self) -> None:
        self._armed = False
        self._token: int | None = None
        self._effort = [0.0] * self._joints
        self._springs: list[Spring] = []  # in force in place of `_effort`, if any
        self._clamped = [False] * self._joints
        self.plant.disable()

    def _trip(self, fault: str, joint: int = 0) -> None:
        self._fault = self._fault or wire.fault_status(fault, joint)
        self._disarm()

    def _check(self, sample: Sample, positions: list[float]) -> None:
        if self._age > self._watchdog:
            self._trip("watchdog")
        for i in self._served:
            if not self._travel[2 * i] <= positions[i] <= self._travel[2 * i + 1]:
                self._trip("travel", i)
            motor = self._settings[i]
            in_amperes = len(sample.effort) and wire.MODES[motor.mode] in ("voltage", "current")
            if in_amperes and abs(sample.effort[i]) > motor.trip_current:
                self._trip("current", i)

    def _accept(self, tick: int) -> bool:
        """Only a command that answers a newer state than the last did."""
        age = (self._tick - tick) & 0xFFFF
        if age >= self._age:
            return False
        self._age, self._answered, self._springs = age, tick, []
        return True

    def _spring(self, tick: int, *values: float) -> None:
        if not (self._accept(tick) and self._armed):
            return
        self._springs, size = [_AT_REST] * self._joints, len(Spring._fields)
        for i in (i for i in self._served if self._settings[i].mode):
            given, unit = Spring(*values[size * i : size * (i + 1)]), self._sensors.unit(i)
            if not (math.isfinite(sum(given[:-2])) and given.low <= given.high):
                self._trip("non-finite", i)
                return
            self._springs[i] = given._replace(
                target=self._sensors.place(i, given.target),
                speed=given.speed * unit,
                stiffness=given.stiffness / unit,
                damping=given.damping / unit,
            )

    def _applied(self, joint: int) -> float:
        effort, mode = float(self._inner.applied[joint]), wire.MODES[self._settings[joint].mode]
        if self._sensors.floats:
            return effort
        steps = round(effort / wire.effort_step(mode, self._supply(joint))) if mode else 0
        return max(-wire.FULL_DUTY, min(wire.FULL_DUTY, steps))

    def _command(self, tick: int, *efforts: float) -> None:
        if not self._accept(tick):
            return
        for i, motor in enumerate(self._settings[: self._joints]):
            mode, effort = wire.MODES[motor.mode], efforts[i]
            if not self._armed or mode is None:
                continue
            if not math.isfinite(effort):
                self._trip("non-finite", i)
                return
            if not self._sensors.floats:
                effort *= wire.effort_step(mode, self._supply(i))
            self._clamped[i] = abs(effort) > motor.max_effort * _ROUNDING
            limit = math.copysign(motor.max_effort, effort)
            self._effort[i] = limit if self._clamped[i] else effort

    def _supply(self, joint: int) -> float:
        motor = self.bench.joint[joint].motor
        return (motor and motor.supply) or 0.0

    def _arm(self, token: int, tick: int, *travel: float) -> None:
        if token == self._token and (self._tick - tick) & 0xFFFF <= self._watchdog:
            self._armed, self._token, self._travel = True, None, travel
            self._age, self._answered = 0, self._tick

    def _request(self, kind: int, serial: int, body: bytes) -> bytes:
        result, value = Answer.DONE, 0
        if kind == Kind.HELLO and not body:
            self._disarm()
            self._greeted, self._settings = True, []
            return self._identity(serial)
        if kind == Kind.DESCRIBE and len(body) == 1 and body[0] < len(self._sensors.channels):
            words = (word.encode() for word in self._sensors.channels[body[0]])
            return _answer(Kind.CHANNEL, serial, wire.CHANNEL.pack(*words))
        extended = self._greeted and self._sensors.features & wire.Feature.EXTENDED
        if kind == Kind.QUERY and not body and extended:
            return _answer(Kind.ABILITIES, serial, wire.EXTENSION.pack(self._joints, _OPTIONS))
        if kind == Kind.STOP and not body:
            self._disarm()
        elif kind == Kind.CLEAR and not body and self._settings:
            result, value = self._clear()
        elif kind == Kind.CONFIGURE and self._greeted and len(body) == _size(wire.SLOTS):
            result, value = self._configure(body, None, 0)
        elif kind == Kind.CONFIGURE_EXTENDED and extended and len(body) >= _size(1):
            joints, options = wire.EXTENSION.unpack_from(body, wire.TIMING.size)
            if len(body) != Layout(False, False, 0, joints, options).configure.size:
                return b""
            able = joints <= self._joints and not options & ~int(_OPTIONS)
            result, value = self._configure(body, joints, options) if able else (Answer.UNABLE, 0)
        else:
            return b""
        return _answer(Kind.REPLY, serial, wire.REPLY.pack(result, self._tick, value))

    def _clear(self) -> tuple[Answer, int]:
        if self._armed:
            return Answer.ARMED, 0
        self._fault = 0
        if self._token is None:
            self._token = self._tokens = self._tokens % 0xFFFF + 1
        return Answer.DONE, self._token

    def _configure(self, body: bytes, joints: int | None, options: int) -> tuple[Answer, int]:
        if self._armed:
            return Answer.ARMED, 0
        period, watchdog, index = wire.TIMING.unpack_from(body)
        layout = Layout(self._sensors.floats, index, len(self._sensors.channels), joints, options)
        first = wire.TIMING.size + wire.EXTENSION.size * layout.extended
        motors = body[first : first + layout.slots * wire.SETTINGS.size]
        settings = [Settings(*motor) for motor in wire.SETTINGS.iter_unpack(motors)]
        modes = [joint.motor and joint.motor.mode for joint in self.bench.joint] + [None]
        for i, motor in enumerate(settings):
            if motor.mode not in (0, wire.MODES.index(modes[i])):
                return Answer.MODE, i
        if period < _SHORTEST_PERIOD:
            return Answer.PERIOD, _SHORTEST_PERIOD
        if period != round(self.period * 1e9):
            self.period = period * 1e-9
        self._settings, self._index = settings, index
        self._watchdog = min(watchdog, _OLDEST - 1)
        self._layout, self._served = layout, range(min(layout.slots, self._joints))
        keep_period(self._inner, self.period)
        back_emfs = layout.configure.unpack(body)[-layout.slots :]
        for i in self._served:
            added = options & Option.BACK_EMF and wire.MODES[settings[i].mode] == "voltage"
            self._inner.back_emf[i] = back_emfs[i] / self._sensors.unit(i) if added else 0.0
            self._inner.most[i] = settings[i].max_effort
        return Answer.DONE, period

    def _beacon(self) -> bytes:
        self._quiet += self.period
        if self._greeted or self._quiet < wire.BEACON:
            return b""
        self._quiet = 0.0
        return self._identity(wire.UNASKED)

    def _identity(self, serial: int) -> bytes:
        sensors = self._sensors
        facts = (sensors.features, len(sensors.channels), self._reset_cause)
        return _answer(Kind.IDENTITY, serial, wire.IDENTITY.pack(wire.VERSION, *facts, b"twin"))


def _size(joints: int) -> int:
    """Of the timing and so many motors' settings."""
    return wire.TIMING.size + joints * wire.SETTINGS.size


def _answer(kind: Kind, serial: int, body: bytes) -> bytes:
    return DELIMITER + frame(wire.HEADER.pack(kind, serial) + body)
