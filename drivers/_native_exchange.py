"""The usual tick on our own protocol, from a state's bytes to its command's, in compiled code.

Python would take several times as long over these bytes as the whole tick takes. Anything but one
sound frame, which holds the next state of an armed device, is left to the driver.
"""

import re
import struct
from typing import Annotated, Any, cast

import numpy as np

from drivers._native import WAIT, Native
from drivers._wire import messages as wire
from drivers._wire.units import Floats, Integers, Units
from rig._jit import call, inlined, kernel
from rig._log.feed import Feed
from rig._loop.connection import Connection
from rig._loop.exchange import DriverExchange
from rig._loop.ticker import Ticker
from rig._record import PerJoint, Record
from rig._roles import Tick
from rig._tick.tick import tick

Array = np.ndarray

_LONGEST = 250  # bytes of a message that is stuffed as one block
_MOST_FIELDS = _LONGEST // 2
_FAR = wire.COUNTS // 4  # counts within this of 0 need no unwrapping
_STATE, _COMMAND = int(wire.Kind.STATE), int(wire.Kind.COMMAND)
_TICK, _ANSWERED, _STATUS = 1, 5, 6  # the bytes at which these begin, in a state
_EFFORTS = 3  # and in a command
_SEND, _TRIPPED, _UNUSUAL = range(3)  # what came of some bytes. With the last, no tick was made


class _Field(Record):
    """A number in a state, and the slot of the tick that takes it, as `times` it / `over`."""

    first: int
    size: int  # bytes. Of 8, it is a float
    signed: bool
    into: int
    times: float
    over: float


class _Plan(Record):
    code: int  # of the tick
    tick: int  # the state that is due, and its time in the run
    t: float
    answered: int  # what that state said
    state_size: int
    status_size: int
    first_limited: int
    floats: bool
    steps: PerJoint  # for each V or A
    count: int
    field: Annotated[list[_Field], _MOST_FIELDS]


@inlined
def _crc(frame: Array, end: int) -> int:
    """Of the message in a frame, which begins after one byte."""
    crc: Any = 0xFFFF
    for k in range(1, end):
        x = crc >> 8 ^ np.int64(frame[k])
        x ^= x >> 4
        crc = (crc << 8 ^ x << 12 ^ x << 5 ^ x) & 0xFFFF
    return crc


@inlined
def _number(frame: Array, first: int, size: int) -> int:
    value: Any = 0
    for k in range(size):
        value |= np.int64(frame[1 + first + k]) << 8 * k
    return value


@inlined
def _put(frame: Array, first: int, size: int, value: int | np.int64) -> None:
    for k in range(size):
        frame[1 + first + k] = value >> 8 * k & 0xFF


@inlined
def _unstuff(data: bytes, frame: Array) -> bool:
    end, code = len(frame) - 1, 0
    if len(data) != len(frame) or data[end] != 0:
        return False
    for k in range(end):
        frame[k] = 0 if k == code else data[k]
        code += data[k] if k == code else 0
        if data[k] == 0:
            return False
    return code == end and _crc(frame, end) == 0


@inlined
def _stuff(frame: Array) -> None:
    end = zero = len(frame) - 1
    crc = _crc(frame, end - 2)
    frame[0], frame[end - 2], frame[end - 1] = 0, crc >> 8, crc & 0xFF
    for k in range(end - 1, -1, -1):
        if frame[k] == 0:
            frame[k], zero = zero - k, k


@inlined
def _measure(plan: _Plan, s: Tick, flat: Array, state: Array) -> bool:
    status, n = _number(state, _STATUS, plan.status_size), s.model.n
    due = state[1] == _STATE and _number(state, _TICK, 4) == plan.tick % wire.TICKS
    if not (due and status & (wire.ARMED | wire.FAULT_BITS) == wire.ARMED):
        return False
    for k in range(plan.count):
        field = plan.field[k]
        bits = _number(state, field.first, field.size)
        if field.size == 8:
            flat[field.into] = np.int64(bits).view(np.float64)
            continue
        bits -= (bits >> 8 * field.size - 1 & field.signed) << 8 * field.size
        if abs(bits) > _FAR and (k < n or bits != wire.NO_INDEX):
            return False
        flat[field.into] = np.nan if bits == wire.NO_INDEX else bits * field.times / field.over
    for j in range(n):
        s.measurement.limited[j] = status >> plan.first_limited + j & 1
    s.measurement.t, s.measurement.newest, plan.answered = plan.t, True, state[1 + _ANSWERED]
    return True


@kernel
def _answer(
    plans: Array, ticks: Array, knots: Array, flat: Array, state: Array, command: Array, data: bytes
) -> int:
    plan: _Plan = plans[0]
    s: Tick = ticks[0]
    if not (_unstuff(data, state) and _measure(plan, s, flat, state)):
        return _UNUSUAL
    call(plan.code, (ticks, knots))
    if s.latch.trip:
        return _TRIPPED
    for k in range(len(command)):
        command[k] = 0
    _put(command, 0, _EFFORTS, _COMMAND | (plan.tick & 0xFFFF) << 8)
    for j in range(s.model.n):
        effort = s.command.output[j]
        if plan.floats:
            _put(command, _EFFORTS + 8 * j, 8, np.float64(effort).view(np.int64))
        else:
            steps = max(-wire.FULL_DUTY, min(wire.FULL_DUTY, int(effort * plan.steps[j])))
            _put(command, _EFFORTS + 2 * j, 2, steps)
    _stuff(command)
    return _SEND


def _fields(units: Units, s: Tick) -> list[tuple[int, int, float, float]] | None:
    """Each number's place in a state, slot, `times` and `over`. None if one is not that simple."""
    places, slot, joints = units.layout.places, s.measurement.slot, range(units.joints)
    unit = units._resolution if isinstance(units, Integers) else [1.0 for _ in joints]
    found = [(places["position"].start + j, slot("q", j), unit[j], 1.0) for j in joints]
    for j in joints if units.measures_velocity else ():
        found.append((places["velocity"].start + j, slot("v", j), 1.0, 1.0))
    for j in joints if units.measures_effort else ():
        found.append((places["measured"].start + j, slot("effort", j), 1.0, wire.AMPERE))
    known = {
        "encoder_errors": (places["encoder_errors"].start, 1.0, 1.0),
        "supply": (places["supply"].start, 1.0, wire.VOLT),
    }
    for j in joints:
        known[f"current_size{j + 1}"] = places["measured"].start + j, 1.0, wire.AMPERE
        known[f"index{j + 1}"] = places["index"].start + j, unit[j], 1.0
    for k, channel in enumerate(units.channels[1:]):  # the first is the link's delay
        if isinstance(units, Floats):
            found.append((places["channel"].start + k, slot("extra", k + 1), 1.0, 1.0))
        elif channel.name in known:
            place, times, over = known[channel.name]
            found.append((place, slot("extra", k + 1), times, over))
        else:
            return None
    return found


def exchange_for(connection: Connection, ticker: Ticker, feed: Feed) -> DriverExchange:
    driver = cast(Native, connection.driver)
    units = driver._units
    fields = _fields(units, ticker.records)
    # A subclass, or a script, may have its own way to read or write.
    changed = type(driver) is not Native or vars(driver).keys() & {"read", "write"}
    if (
        changed
        or not fields
        or ticker.records.settings.on_board
        or units.layout.state.size > _LONGEST
    ):
        return DriverExchange(connection, ticker, feed)
    plan, layout = _Plan(ticker.n), units.layout
    codes = re.findall("[A-Za-z]", layout.state.format)
    for field, (place, slot, times, over) in zip(plan.field, fields, strict=False):
        first, size = (struct.calcsize(f"<{''.join(x)}") for x in (codes[:place], codes[place]))
        field.set(first=first, size=size, signed=codes[place].islower())
        field.set(into=slot, times=times, over=over)
    plan.set(count=len(fields), status_size=1 + layout.extended, first_limited=layout.first_limited)
    plan.floats = isinstance(units, Floats)
    plan.steps[:] = units._steps if isinstance(units, Integers) else 0.0
    return NativeExchange(connection, ticker, feed, driver, plan)


class NativeExchange(DriverExchange):
    def __init__(
        self, connection: Connection, ticker: Ticker, feed: Feed, driver: Native, plan: _Plan
    ) -> None:
        super().__init__(connection, ticker, feed)
        self._native, self._plan, self._settings = driver, plan, ticker.records.settings
        layout = driver._units.layout
        # A frame has a byte before its message, and a CRC and a zero after it.
        self._state = np.zeros(layout.state.size + 4, np.uint8)
        self._command = bytearray(layout.command.size + 4)
        plan.code = tick.address(ticker.records.array, ticker.knots)
        self._in_step = False
        self._extra: Any = ticker.extra.data
        self._bind()

    def _bind(self) -> None:
        s, self._knots = self._ticker.records, self._ticker.knots
        frames = self._state, np.frombuffer(self._command, np.uint8)
        given = self._plan.array, s.array, self._knots, s.flat, *frames
        self._answer = _answer.bind(*given, then=(b"",))

    def advance(self) -> None:
        driver, plan, time = self._native, self._plan, self._time
        if not self._settings.law:  # it is in Python
            self._in_step = False
            return super().advance()
        if not self._in_step:
            return self._advance_in_python()
        if self._knots is not self._ticker.knots:
            self._bind()
        plan.tick = due = driver._tick + 1
        latest = due * driver._period
        plan.t = latest - (self._origin or 0.0)
        link, now, answer, command = driver.link, self._now, self._answer, self._command
        data = link.read(now() + WAIT * driver._period)
        sampled = now()
        if (outcome := answer(data)) == _SEND:
            link.write(bytes(command))
            written = now()
            time.interval, time.latency = self.timing.written(written), written - sampled
        elif outcome == _UNUSUAL:
            driver._unread = data
            return self._advance_in_python()
        self.sampled = driver._read_at = sampled
        driver._heard(due, plan.answered, sampled)
        driver._sent[due & 0xFF] = written if outcome == _SEND else None
        self._latest, self._extra[0] = latest, driver._delay
        return self._record()

    def _advance_in_python(self) -> None:
        before = self._latest
        super().advance()
        settled = self._latest > before and not self._samples
        driver = self._native
        wrapped = any(abs(count) > _FAR for count in getattr(driver._units, "_counts", ()))
        self._in_step = settled and not (wrapped or driver._unread or driver._deframer._partial)
