"""Dynamixel X-series servos on one bus, in PWM or current mode."""

import contextlib
import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from drivers._dialogue import Unanswered
from drivers._dynamixel import packets, table
from drivers._dynamixel.packets import Register, Status
from drivers._polled import GREETING, TURN, Polled
from rig._device.driver import Device, Sample
from rig._errors import RigError
from rig._file.parameters import parameter
from rig._file.warnings import log_warning
from rig._log.channel import Channel
from rig._safety.faults import Fault

IDS = [*range(1, 253), 0]
_TWIN = b"twin"  # as its Model Information
_DAMAGED = 3  # a status's error: our packet's CRC was wrong


class Dynamixel(Polled):
    """Nothing acknowledges a synchronised write, so what is written is read back."""

    default_baud: ClassVar[int | None] = 57_600
    modes: ClassVar[tuple[str, ...]] = ("voltage", "current")
    _name = "Dynamixel"
    _silence = "Check its power, driver.ids and driver.baud, and that it speaks Protocol 2.0."
    _reports_watchdog = False

    ids: list[int] | None = parameter(
        None, doc="Each joint's servo id. By default they count from 1"
    )

    def _greet(self) -> Device:
        self._ids = ids = self._addresses(self.ids, IDS)
        self._steps = math.ceil(round(self.bench.driver.watchdog / table.WATCHDOG_STEP, 6))
        if self._steps > table.MOST_WATCHDOG_STEPS:
            raise self.bench._error("driver.watchdog", "must be at most 2.54 s. Lower it.")
        self._models = models = [self._identify(i) for i in ids]
        self._prepare_motors()
        self._talk.allow(GREETING)
        self._disable()
        for j, mode in self._modes.items():
            self._set_mode(j, mode)
        self._reset_watchdog()
        self._sure, self._turns = False, [0] * len(ids)
        self._turns = [self._whole_turns(j, q) for j, q in enumerate(self._poll().q)]
        self._senses = all(models[j].senses_motor for j in self._motors)
        simulated = self._read(table.MODEL_INFORMATION, ids[:1]) == [(_TWIN,)]
        channels = [Channel(f"temperature{j + 1}", "degC") for j in self._joints]
        channels += [Channel(f"drive_current{j + 1}", "A") for j in self._with_sensors]
        return Device(
            f"Dynamixel {', '.join(model.name for model in models)}{' twin' * simulated}",
            simulated=simulated,
            watchdog=round(self._steps * table.WATCHDOG_STEP, 2),
            measures_effort=self._senses,
            channels=(Channel("supply", "V"), *channels),
        )

    def _identify(self, servo: int) -> table.Model:
        try:
            (status,) = self._ask(packets.packet(servo, packets.PING), [servo], 3)
        except Unanswered:
            raise RigError(f"The Dynamixel {servo} does not answer. {self._silence}") from None
        number, firmware = int.from_bytes(status.data[:2], "little"), status.data[2]
        if number not in table.MODELS:
            known = ", ".join(sorted({model.name.split("-")[0] for model in table.MODELS.values()}))
            raise RigError(f"Dynamixel {servo} is model {number}. This driver knows the {known}.")
        if firmware < table.FIRST_WITH_WATCHDOG:
            raise RigError(f"Dynamixel {servo}'s firmware {firmware} has no watchdog. Update it.")
        return table.MODELS[number]

    def _prepare_motors(self) -> None:
        """Each motor's mode, its steps for each V or A, and the most steps that it takes."""
        self._with_sensors = [j for j in self._joints if self._models[j].amperes]
        self._modes, self._scales, self._limits = {}, {}, {}
        self._senses, self._goals = False, dict.fromkeys(self._motors, 0)
        for j in self._motors:
            motor, model, key = self.bench.joint[j].motor, self._models[j], f"joint.{j + 1}.motor"
            assert motor
            if not motor.supply:
                problem = "is missing, and the Dynamixel needs it. Add it."
                raise self.bench._error(f"{key}.supply_voltage", problem)
            if motor.mode == "current" and not model.amperes:
                problem = f'an {model.name} has no current sensor. Use "voltage".'
                raise self.bench._error(f"{key}.mode", problem)
            if motor.mode == "current" and not model.senses_motor:
                log_warning(
                    f"An {model.name} regulates the current of its supply, so its torque is more "
                    f'than is logged, and may pass the limits. Prefer {key}.mode = "voltage".'
                )
            self._modes[j] = mode = table.MODES[motor.mode]
            by_volts = motor.mode == "voltage"
            self._scales[j] = table.FULL_PWM / motor.supply if by_volts else 1 / model.amperes
            self._limits[j] = self._get(mode.limit, j)

    def _set_mode(self, j: int, mode: table.Mode) -> None:
        """It is in EEPROM, which wears, so it is written only if it differs."""
        startup = 0
        with contextlib.suppress(Fault):  # older firmware has no such item
            startup = self._get(table.STARTUP, j)
        if startup & 1:
            raise RigError(
                f"Dynamixel {self._ids[j]} turns its torque on with its power, which could run "
                "it away in this mode. Clear bit 0 of its Startup Configuration."
            )
        for _ in range(3):
            if self._get(table.OPERATING_MODE, j) == mode.number:
                return
            self._talk.tell(packets.sync_write(table.OPERATING_MODE, {self._ids[j]: mode.number}))
        raise RigError(f"Dynamixel {self._ids[j]} would not take operating mode {mode.number}.")

    def _whole_turns(self, j: int, q: float) -> int:
        """A servo starts within its first turn. Take the turn that is nearest to mid-travel."""
        joint, turn = self.bench.joint[j], TURN / self._gearing(j, at_output=True)
        if joint.encoder.home != "absolute":
            return 0
        middle = sum(joint.trips.position or (0, 0)) / 2 - joint.encoder.home_position
        return round((joint.encoder.sign * middle - q) / turn)

    def _reset_watchdog(self) -> None:
        """Only a 0 clears one that has tripped."""
        for steps in (0, self._steps):
            self._set(table.BUS_WATCHDOG, dict.fromkeys(self._ids, steps))

    def _enable(self) -> None:
        self._check_watchdog()
        states = self._read(table.STATE, self._ids, alerts=True)
        self._reset_watchdog()
        for j in self._motors:
            motor = self.bench.joint[j].motor
            assert motor and motor.supply
            self._refuse_high_supply(j, states[j][2] / 10)
            if motor.mode == "current":  # here, the goal PWM caps the voltage
                most = int(min((motor.max_voltage or math.inf) / motor.supply, 1) * table.FULL_PWM)
                self._set(table.GOAL_PWM, {self._ids[j]: min(most, self._get(table.PWM_LIMIT, j))})
        self._until(self._zeroed)  # a change of mode leaves each goal at its limit
        self._set(table.TORQUE_ENABLE, {self._ids[j]: 1 for j in self._motors})
        self._until(self._zeroed)
        self._confirmed = self.clock.now()

    def _zeroed(self) -> bool:
        self._command()
        return self._goals_taken()

    def _poll(self) -> Sample:
        if self._overdue():  # before the reads, which would keep the servos' watchdogs quiet
            self._talk.tell(self._off())
        sure, self._sure = self._sure, False
        if not sure or self.clock.now() - self._talk.spoke > table.WATCHDOG_STEP + self._period:
            self._check_watchdog()
        states = self._read(table.STATE, self._ids, alerts=self._armed)
        if self._goals_taken() and self._armed:
            self._confirmed = self._commanded
        self._sure = True
        steps, counts, supplies, temperatures = zip(*states, strict=True)
        q = [
            (counts[j] / table.COUNTS + self._turns[j]) * TURN / self._gearing(j, at_output=True)
            for j in self._joints
        ]
        amperes = [steps[j] * self._models[j].amperes for j in self._joints]
        limited = [
            j in self._limits and abs(self._effort[j] * self._scales[j]) >= self._limits[j] + 1
            for j in self._joints
        ]
        extra = [min(supplies) / 10, *temperatures, *(amperes[j] for j in self._with_sensors)]
        return Sample(0.0, q, (), amperes if self._senses else (), limited, extra)

    def _command(self) -> None:
        self._talk.tell(self._packets())

    def _packets(self) -> bytes:
        """Clamped, because a servo would refuse a goal beyond its limit, and keep the last."""
        for j, most in self._limits.items():
            self._goals[j] = int(max(-most, min(most, self._effort[j] * self._scales[j])))
        return b"".join(packets.sync_write(goal, sent) for goal, sent in self._sent().items())

    def _sent(self) -> dict[Register, dict[int, int]]:
        sent: dict[Register, dict[int, int]] = {}
        for j, mode in self._modes.items():
            sent.setdefault(mode.goal, {})[self._ids[j]] = self._goals[j]
        return sent

    def _goals_taken(self) -> bool:
        return all(self._holds(goal, sent) for goal, sent in self._sent().items())

    def _overdue(self) -> bool:
        """Reads feed a servo's watchdog too, so it cannot notice that only commands are lost."""
        return super()._overdue() or (
            self._armed and self._commanded - self._confirmed > self._watchdog + self._period
        )

    def _off(self) -> bytes:
        """The goals go first, since writing one can be set to turn the torque on."""
        self._effort = [0.0 for _ in self._joints]
        off = packets.sync_write(table.TORQUE_ENABLE, dict.fromkeys(self._ids, 0))
        return self._packets() + off

    def _disable(self) -> None:
        self._talk.tell(self._off())
        self._set(table.TORQUE_ENABLE, dict.fromkeys(self._ids, 0))

    def _check_watchdog(self) -> None:
        """A servo that has restarted has lost our setting, and its count of turns."""
        settings = [steps for (steps,) in self._read(table.BUS_WATCHDOG, self._ids)]
        for j, steps in enumerate(settings):
            if steps not in (self._steps, -1):
                raise Fault("device-reset", joint=j + 1)
        if self._armed and -1 in settings:
            raise self._timed_out()

    def _set(self, register: Register, values: Mapping[int, int]) -> None:
        def taken() -> bool:
            self._talk.tell(packets.sync_write(register, values))
            return self._holds(register, values)

        if values:
            self._until(taken)

    def _holds(self, register: Register, values: Mapping[int, int]) -> bool:
        return [x for (x,) in self._read(register, list(values))] == list(values.values())

    def _get(self, register: Register, j: int) -> int:
        return self._read(register, [self._ids[j]])[0][0]

    def _read(
        self, register: Register, ids: Sequence[int], alerts: bool = False
    ) -> list[tuple[Any, ...]]:
        found = self._ask(packets.sync_read(register, ids), ids, register.layout.size)
        for status in found if alerts else ():
            if status.error & packets.ALERT:
                raise self._shut_down(self._ids.index(status.id))
        return [register.layout.unpack(status.data) for status in found]

    def _ask(self, question: bytes, ids: Sequence[int], size: int) -> list[Status]:
        def parse(heard: bytes) -> list[Status] | None:
            found = {
                status.id: status
                for status in packets.statuses(heard)
                if (error := status.error & ~packets.ALERT) != _DAMAGED
                and (error or len(status.data) == size)
            }
            return [found[i] for i in ids] if all(i in found for i in ids) else None

        answers = self._talk.ask(question, parse)
        for status in answers:
            if error := status.error & ~packets.ALERT:
                raise Fault("drive-error", f"Dynamixel {status.id} refused a read: error {error}.")
        return answers

    def _shut_down(self, j: int) -> Fault:
        bits, again = self._get(table.HARDWARE_ERROR, j), "Turn its power off and on to clear this."
        for bit, name, words in table.HARDWARE_ERRORS:
            if bits & bit:
                return Fault(name, f"{words} {again}", joint=j + 1)
        return Fault("drive-error", f"Its hardware error is {bits:#x}. {again}", joint=j + 1)
