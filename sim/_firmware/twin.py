"""The firmware that a board would be given, with the simulated plant wired to its pins."""

import math

from drivers._sketch import toolchain
from drivers._sketch.wiring import VNH5019_SENSOR, Wiring, wiring_of
from rig._device.driver import Sample
from rig._file.bench import Bench
from rig._file.devices import is_shared
from sim._firmware.bootloader import bootloader
from sim._firmware.chip import BROWN_OUT, POWER_ON, Chip
from sim._firmware.parts import Parts
from sim._firmware.pico.build import build
from sim._firmware.pico.chip import Pico
from sim._twin.sensors import index_of, resolution_of
from sim._twin.twin import Twin

# s between exchanges with the plant: half of the firmware's own step
_AVR_STEP, _PICO_STEP = 250e-6, 100e-6
_BOOT = 0.02  # s; the firmware has zeroed its current sensors by then
_TURNING = 0.8  # of the board's edge rate, while the encoders go to the initial position
_FARTHEST = 200_000  # counts


class FirmwareTwin(Twin):
    """The plant sees only the pins. It is enabled while the lamp is lit or a motor is driven."""

    def __init__(self, bench: Bench) -> None:
        if is_shared(bench):
            problem = "cannot be emulated with a load motor or a second device. Use the plain twin."
            raise bench._error("driver", f"the firmware {problem}")
        self.wiring = wiring = wiring_of(bench, emulated=True)
        super().__init__(_bare(bench))
        self.bench, self.period = bench, _PICO_STEP if wiring.board.is_pico else _AVR_STEP
        self.plant.warm()
        self.chip = chip = _chip(wiring)
        self.parts = Parts(bench, wiring, chip, self.plant.channels)
        self._cycles = round(self.period * chip.frequency)
        self._joints = range(len(bench.joint))
        self._resolution = [resolution_of(bench, i) for i in self._joints]
        self._supplies = [(joint.motor and joint.motor.supply) or 0.0 for joint in bench.joint]
        self._indexes = {i: index_of(bench, i) for i in self._joints if wiring.index[i]}
        self._duties = [0.0] * wiring.slots
        chip.set(wiring.board.e_stop, False)
        for i, lines in enumerate(wiring.encoders):
            chip.wire_encoder(i, *lines)
        self._idle = [0] * (
            len(wiring.encoders) - len(bench.joint) - ("quadrature" in wiring.parts)
        )
        for pin in filter(None, wiring.diagnostic):
            chip.set(pin, True)
        self._start()

    def receive(self, data: bytes) -> bytes:
        self.chip.send(data)
        return b""

    def tick(self) -> bytes:
        self.plant.advance(self.period)
        sample = self.plant.sense()
        self._set_sensors(sample)
        for i, (home, turn) in self._indexes.items():
            nearest = home + turn * round((sample.q[i] - home) / turn)
            self.chip.place_index(i, round(nearest / self._resolution[i]))
        sent = self.chip.run(self._cycles, *self._counts(sample))
        self._drive()
        return sent

    def reboot(self) -> None:
        self.chip.reset(BROWN_OUT)
        self._drive()

    def _start(self) -> None:
        """Boot with the joints at zero, then turn them to where they start, as a hand would."""
        chip, sample = self.chip, self.plant.sense()
        self._set_sensors(sample._replace(effort=[0.0] * self.wiring.slots))
        counts = self._counts(sample)
        farthest, zeros = max(map(abs, counts)), [0] * len(counts)
        if farthest > _FARTHEST:
            problem = f"is over {_FARTHEST} counts from zero, too far to emulate. Start nearer."
            raise self.bench._error("sim.position", problem)
        chip.reset(POWER_ON)
        while chip.in_bootloader:
            chip.run(self._cycles, *zeros)
        chip.run(round(_BOOT * chip.frequency), *zeros)
        edges = _TURNING * self.wiring.board.edge_rate * self.period
        chip.run(self._cycles * math.ceil(1 + farthest / edges), *counts)

    def _counts(self, sample: Sample) -> list[int]:
        own = [round(sample.q[i] / self._resolution[i]) for i in self._joints]
        return own + self._idle + self.parts.second_count

    def _set_sensors(self, sample: Sample) -> None:
        wiring = self.wiring
        for pin, current, duty in zip(wiring.current, sample.effort, self._duties, strict=False):
            if pin and wiring.current_sensor:
                self.chip.set_volts(pin, wiring.board.volts / 2 + current * wiring.current_sensor)
            elif pin:  # it sees only current that flows the way that it drives
                self.chip.set_volts(pin, abs(current) * VNH5019_SENSOR * (current * duty > 0))
        if wiring.supply and wiring.supply_divider and any(self._supplies):
            self.chip.set_volts(wiring.supply, sample.extra[0] / wiring.supply_divider)
        self.parts.show(sample)

    def _drive(self) -> None:
        """Do what the bridges would, by their truth tables."""
        chip, wiring, board, plant = self.chip, self.wiring, self.wiring.board, self.plant
        coasting = []
        for i in self._joints:
            a, b = chip.high(board.bridge_a[i]), chip.high(board.bridge_b[i])
            duty = chip.duty(board.pwm[i])
            self._duties[i] = duty * (a - b if wiring.vnh5019 else (1 if a else -1) * b)
            coasting.append(not (duty if wiring.vnh5019 else b))
        if any(self._duties) or (chip.high(board.lamp) and not chip.in_bootloader):  # it blinks
            plant.enable()
            plant.command([self._duties[i] * self._supplies[i] for i in self._joints])
            return
        plant.disable()
        for i in self._joints:
            plant.world.body[i].coasts = coasting[i] or not plant.model.joint[i].resistance


def _chip(wiring: Wiring) -> Chip | Pico:
    board = wiring.board
    if board.is_pico:
        bridges = (board.pwm, board.bridge_a, board.bridge_b)
        outputs = [pin for pins in bridges for pin in pins[: wiring.joints]]
        return Pico(build(wiring), [*outputs, board.lamp])
    chip = Chip(board.chip, toolchain.build(wiring))
    if stock := bootloader(wiring.name):
        chip.load_bootloader(*stock)
    return chip


def _bare(bench: Bench) -> Bench:
    """The rig behind a bare bridge: any clamp or current loop is left to the firmware."""
    changes: dict[str, object] = {"sim.sensors": ["effort", "supply"]}
    for i, joint in enumerate(bench.joint):
        if joint.motor:
            for name in ("resistance", "torque_constant"):
                if not getattr(bench.plant.joint[i].motor, name):
                    problem = "is missing, and the emulated bridge needs a motor to drive. Add it."
                    raise bench._error(f"sim.joint.{i + 1}.motor.{name}", problem)
            keys = {"mode": "voltage", "supply_voltage": joint.motor.supply}
            keys |= {"max_voltage": None, "max_current": None, "max_torque": None}
            changes |= {f"joint.{i + 1}.motor.{key}": value for key, value in keys.items()}
    return bench.replace(changes)
