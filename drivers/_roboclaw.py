"""A Basicmicro RoboClaw in packet serial mode."""

import binascii
import itertools
import math
import struct
from enum import IntEnum
from typing import ClassVar

from drivers._dialogue import Unanswered
from drivers._polled import GREETING, TWIN, Polled, Unwrapper
from rig._device.driver import Device, Sample
from rig._errors import RigError
from rig._file.parameters import parameter
from rig._log.channel import Channel
from rig._safety.faults import Fault

IDS = range(1, 3)
FULL_DUTY = 32767
ACK = b"\xff"
GAP = 0.01  # s of quiet, after which the drive drops a partial packet
TIMEOUT_STEP = 0.1  # s
CURRENT_LIMITED = (0x10000, 0x20000)  # status bits of M1 and M2

_DERATED = 0x380000  # status warnings: a low supply, or heat
_FAULTS = (
    (0x0001, "e-stop", ""),
    (0x0006, "heat", "The board is too hot."),
    (0x8008, "supply", "The main supply is too high. Braking may have fed it."),
    (0x4000, "supply", "The main supply is too low."),
    (0x0030, "supply", "The logic supply is out of range."),
    (0x3000, "current", "A motor's current is over the drive's limit."),
    (0x00C0, "drive-error", "A motor's driver has failed."),
    (0x0F00, "drive-error", "It reports a speed or position error."),
)


class Command(IntEnum):
    SET_TIMEOUT = 14
    TIMEOUT = 15
    VERSION = 21
    SUPPLY = 24
    SET_DUTIES = 34
    DUTIES = 48
    CURRENTS = 49
    COUNTS = 78
    STATUS = 90


LAYOUTS = {
    Command.SET_TIMEOUT: struct.Struct(">B"),
    Command.TIMEOUT: struct.Struct(">B"),
    Command.SUPPLY: struct.Struct(">H"),
    Command.SET_DUTIES: struct.Struct(">2h"),
    Command.DUTIES: struct.Struct(">2h"),
    Command.CURRENTS: struct.Struct(">2h"),
    Command.COUNTS: struct.Struct(">2i"),
    Command.STATUS: struct.Struct(">I"),
}


def crc(data: bytes) -> bytes:
    return binascii.crc_hqx(data, 0).to_bytes(2)


def packet(address: int, command: Command, *values: int) -> bytes:
    data = bytes((address, command)) + LAYOUTS[command].pack(*values)
    return data + crc(data)


def duty(volts: float, supply: float) -> int:
    """Towards zero, and clamped: a duty past its range would wrap to the other direction."""
    return int(max(-1.0, min(1.0, volts / supply)) * FULL_DUTY)


def _acknowledged(heard: bytes) -> bool | None:
    return heard.endswith(ACK) or None


class RoboClaw(Polled):
    """It has no enable: off is zero duty. One request is sent at a time."""

    modes: ClassVar[tuple[str, ...]] = ("voltage",)
    _name = "RoboClaw"
    _silence = "Check its power, driver.address and driver.baud, and that it is in packet serial."
    _reports_watchdog = False
    _least_timeout = 1.2 * GAP
    _answer_share = 1 / 3

    address: int = parameter(0x80, min=0x80, max=0x87, doc="The drive's packet serial address")
    ids: list[int] | None = parameter(
        None, doc="Each joint's channel: 1 for M1, and 2 for M2. By default they are in that order"
    )
    signed_current: bool = parameter(
        False, doc="Whether a negative current means a torque backwards"
    )

    def _greet(self) -> Device:
        self._slots = [i - 1 for i in self._addresses(self.ids, IDS)]
        self._full, self._resolutions = self.scales()
        self._counts = [Unwrapper(2**32) for _ in self._joints]
        self._duties, self._behind = [0, 0], [False, False]
        self._others = itertools.cycle((Command.DUTIES, Command.STATUS, Command.SUPPLY))
        self._status, self._sure = 0, False
        version = self._version()
        self._disable()
        self._steps = math.ceil(round(self.bench.driver.watchdog / TIMEOUT_STEP, 6))
        description = version.decode("latin-1").strip()
        if not self._is_recent():
            lack = "lacks the serial timeout or the 32-bit status"
            raise RigError(f"The RoboClaw ({description!a}) {lack}. Update its firmware.")
        self._supply = self._get(Command.SUPPLY)[0] / 10
        simulated = TWIN in version
        self._signed = self.signed_current or simulated
        currents = (Channel(f"drive_current{j + 1}", "A") for j in self._joints)
        return Device(
            description,
            simulated=simulated,
            watchdog=round(self._steps * TIMEOUT_STEP, 1),
            measures_effort=self._signed,
            channels=(Channel("supply", "V"), *currents),
        )

    def _is_recent(self) -> bool:
        """Set the timeout. Old firmware ignores that, and gives a status of 16 bits."""
        self._talk.allow(GREETING)
        try:
            self._talk.ask(packet(self.address, Command.SET_TIMEOUT, self._steps), _acknowledged)
            self._get(Command.STATUS)
            return self._get(Command.TIMEOUT) == (self._steps,)
        except Unanswered:
            return False

    def scales(self) -> tuple[dict[int, float], list[float]]:
        """V at full duty for each joint that has a motor, and rad or m a count for each joint."""
        full = {}
        missing = "is missing, and the RoboClaw needs it. Add it."
        for j, joint in enumerate(self.bench.joint):
            if not self.bench.resolution(j):
                raise self.bench._error(f"joint.{j + 1}.encoder.counts_per_rev", missing)
            if joint.motor:
                if not joint.motor.supply:
                    raise self.bench._error(f"joint.{j + 1}.motor.supply_voltage", missing)
                full[j] = joint.motor.supply
        return full, [self.bench.resolution(j) for j in range(len(self.bench.joint))]

    def _enable(self) -> None:
        self._check_restart()
        self._supply = self._get(Command.SUPPLY)[0] / 10
        for j in self._motors:
            self._refuse_high_supply(j, self._supply)
        self._check_status(armed=True)
        self._talk.ask(self._packet(), _acknowledged)
        self._behind, self._confirmed = [False, False], self.clock.now()

    def _poll(self) -> Sample:
        quiet = self.clock.now() - self._talk.spoke
        sure, self._sure = self._sure, False
        if self._armed and quiet > self._watchdog + 2 * GAP and any(self._get(Command.DUTIES)):
            raise Fault("drive-error", "The RoboClaw's serial timeout did not stop the motors.")
        if not sure or quiet > GAP + self._period:  # it may have restarted, and counts from 0
            self._check_restart()
        counts, currents = self._get(Command.COUNTS), self._get(Command.CURRENTS)
        self._sure = True
        match next(self._others):  # these change slowly, and take turns
            case Command.DUTIES:
                pairs = zip(self._get(Command.DUTIES), self._duties, strict=True)
                self._behind = [abs(got - sent) > FULL_DUTY / 50 for got, sent in pairs]
            case Command.STATUS:
                self._check_status(self._armed)
            case _:
                self._supply = self._get(Command.SUPPLY)[0] / 10
        slots = self._slots
        q = [self._counts[j](counts[slots[j]]) * self._resolutions[j] for j in self._joints]
        amperes = [currents[i] / 100 for i in slots]
        held = [self._status & (CURRENT_LIMITED[i] | _DERATED) or self._behind[i] for i in slots]
        limited = [self._armed and bool(flag) for flag in held]
        return Sample(
            0.0, q, (), amperes if self._signed else (), limited, [self._supply, *amperes]
        )

    def _command(self) -> None:
        self._talk.tell(self._packet(), self._taken)

    def _taken(self, heard: bytes) -> bool | None:
        if taken := _acknowledged(heard):
            self._confirmed = self._talk.spoke
        return taken

    def _overdue(self) -> bool:
        """Polls feed the drive's timeout too, so it cannot notice that only commands are lost."""
        return super()._overdue() or (
            self._armed and self._commanded - self._confirmed > self._watchdog + self._period
        )

    def _disable(self) -> None:
        self._talk.tell(self._packet(), _acknowledged)
        self._talk.ask(self._packet(), _acknowledged)

    def _packet(self) -> bytes:
        for j, full in self._full.items():
            self._duties[self._slots[j]] = duty(self._effort[j], full)
        return packet(self.address, Command.SET_DUTIES, *self._duties)

    def _check_restart(self) -> None:
        if self._get(Command.TIMEOUT) != (self._steps,):
            raise Fault("device-reset")

    def _check_status(self, armed: bool) -> None:
        (self._status,) = self._get(Command.STATUS)
        for bits, name, words in _FAULTS if armed else ():
            if self._status & bits:
                raise Fault(name, f"RoboClaw status {self._status:#x}. {words}".rstrip())

    def _get(self, command: Command) -> tuple[int, ...]:
        """The reply's CRC covers the request, so it cannot pass for another command's."""
        request, layout = bytes((self.address, command)), LAYOUTS[command]

        def parse(heard: bytes) -> tuple[int, ...] | None:
            data = heard[-layout.size - 2 : -2]
            sound = len(data) == layout.size and crc(request + data) == heard[-2:]
            return layout.unpack(data) if sound else None

        return self._talk.ask(request, parse)

    def _version(self) -> bytes:
        request = bytes((self.address, Command.VERSION))

        def parse(heard: bytes) -> bytes | None:
            sound = heard[-3:-2] == b"\0" and crc(request + heard[:-2]) == heard[-2:]
            return heard[:-3] if sound else None

        return self._talk.ask(request, parse)
