"""The simulated plant, as a driver or a twin handles it."""

import hashlib
import math
from collections.abc import Sequence

import numpy as np

from rig._device.driver import Sample
from rig._file.bench import Bench
from rig._log.channel import Channel
from rig._model.parameters import MODEL, VOLTAGE, describe
from rig._model.record import Record
from rig._model.world import WORLD, surroundings
from sim._plant.physics import PLANT, advance_kernel, audit_kernel, command_kernel, sense_kernel

Source = tuple[Channel, Record, str | tuple[str, int]]  # a channel, and where its value is


class Plant:
    """It holds its initial state until it is first enabled.

    Efforts and samples are in the device's own directions, as its wiring gives them.
    """

    def __init__(self, bench: Bench) -> None:
        self.bench = real = bench.plant
        self.n = len(real.joint)
        self.time = 0.0  # s, held or not
        parameters = describe(real)
        self.world = Record(WORLD, surroundings(real, parameters))
        self.model = Record(MODEL, parameters)
        self.io = Record(PLANT)
        self.arrays = self.model.array, self.world.array, self.io.array
        self._set_inputs(bench)
        self.measures_effort = "effort" in real.sim.sensors
        self.sensors = self._sensors()
        self.channels = tuple(channel for channel, _, _ in self.sensors)
        joints = range(self.n)
        names = ("sensed_q", "sensed_v", "sensed_effort")
        self._sensed = np.array([[self.io.at[name, j] for j in joints] for name in names])

    @property
    def enabled(self) -> bool:
        return bool(self.world["enabled"])

    def enable(self) -> None:
        self.world["enabled"] = self.io["released"] = True

    def disable(self) -> None:
        """Off at once, as the motor's `off` says. Commands still on their way are dropped."""
        self.world["enabled"] = self.world["command", 0] = self.world["command", 1] = 0
        self.io["queue_out"] = self.io["queue_in"]

    def command(self, effort: Sequence[float]) -> None:
        """V, A or N m for each joint, as its mode says. `sim.delay` later, it takes effect."""
        command_kernel(*self.arrays, float(effort[0]), float(effort[1]) if self.n == 2 else 0.0)

    def advance(self, dt: float) -> None:
        self.time += dt
        advance_kernel(*self.arrays, dt)

    def sense(self) -> Sample:
        sense_kernel(*self.arrays)
        q, v, effort = self.io.flat.take(self._sensed).tolist()
        extra = [record[key] for _, record, key in self.sensors]
        return Sample(self.time, q, v, effort if self.measures_effort else (), (), extra)

    def push(self, torque: Sequence[float] = (), force: Sequence[float] = (0.0, 0.0)) -> None:
        """Lean on the links and on the tip, until the next call."""
        for j in range(self.n):
            self.io["hand", j] = torque[j] if len(torque) else 0.0
        self.io["hand_x"], self.io["hand_y"] = force

    def set_supply(self, share: float) -> None:
        """Run on this share of the supply's stated voltage."""
        for j, (supply, ceiling, gain) in enumerate(self._supplies):
            self.model["supply", j] = supply * share
            self.model["max_voltage", j] = min(ceiling, supply * share)
            self.io["duty_gain", j] = gain * (share if self.model["mode", j] == VOLTAGE else 1.0)

    def audit(self) -> None:
        """Bring the true energies up to date."""
        audit_kernel(*self.arrays)

    def warm(self) -> None:
        """Compile now what the first tick would."""
        spare = [array.copy() for array in self.arrays]
        command_kernel(*spare, 0.0, 0.0)
        advance_kernel(*spare, 1e-6)
        sense_kernel(*spare)
        audit_kernel(*spare)

    def truth(self) -> tuple[list[Source], list[Source]]:
        """The plant's own channels: its state now, and its mean efforts over the last advance."""
        state: list[Source] = []
        efforts: list[Source] = []

        def add(to: list[Source], name: str, unit: str, record: Record, j: int = -1) -> None:
            label, key = (name, name) if j < 0 else (f"{name}{j + 1}", (name, j))
            unit = self.bench._unit(unit, max(j, 0))
            to.append((Channel(f"true_{label}", unit, "simulated"), record, key))

        for j, joint in enumerate(self.bench.joint):
            add(state, "q", "{q}", self.world, j)
            add(state, "v", "{q}/s", self.world, j)
            add(efforts, "tau", "{tau}", self.io, j)
            if joint.motor and joint.motor.resistance:
                add(efforts, "voltage", "V", self.io, j)
            if joint.motor and joint.motor.torque_constant:
                add(efforts, "current", "A", self.io, j)
            if joint.motor and joint.motor.backlash:
                add(state, "shaft_q", "{q}", self.world, j)
            if joint.motor and joint.motor.thermal_resistance:
                add(state, "temperature", "degC", self.world, j)
        for name in ("energy_kinetic", "energy_potential", "energy_residual"):
            add(state, name, "J", self.io)
        for name in ("work_actuator", "work_external", "loss_friction", "loss_contact"):
            add(state, name, "J", self.world)
        if any(joint.motor and joint.motor.resistance for joint in self.bench.joint):
            add(state, "energy_supplied", "J", self.world)
            add(state, "loss_copper", "J", self.world)
            add(state, "electrical_residual", "J", self.io)
        if any(joint.motor and joint.motor.gear_efficiency < 1 for joint in self.bench.joint):
            add(state, "loss_gear", "J", self.world)
        if self.bench.sim.wall:
            add(state, "wall_force", "N", self.world)
        return state, efforts

    def _set_inputs(self, assumed: Bench) -> None:
        sim, io, zeros = self.bench.sim, self.io, (0.0, 0.0)
        io["delay"], io["pushes"], io["energy_start"] = sim.delay, len(sim.push), math.nan
        # Hashed, because neighbouring seeds would start a linear generator in step.
        io["random"] = int.from_bytes(hashlib.sha256(str(sim.seed).encode()).digest()[:6])
        for k, push in enumerate(sim.push):
            torque = (*(push.torque or zeros), 0.0)[:2]
            row = (push.time, push.time + push.duration, *torque, *(push.force or zeros))
            io.array["push"][0, k] = row
        self._supplies = []
        for j, joint in enumerate(self.bench.joint):
            motor, theirs = joint.motor, assumed.joint[j].motor
            io["steady", j] = (sim.external_torque or zeros)[j]
            io["position_noise", j] = (sim.noise.position or zeros)[j]
            io["velocity_noise", j] = (sim.noise.velocity or zeros)[j]
            gain = 1.0
            if motor and theirs:
                noise = sim.noise.torque if motor.mode == "torque" else sim.noise.current
                io["effort_noise", j] = (noise or zeros)[j]
                io["on_shaft", j] = bool(motor.backlash) and joint.encoder.on == "motor"
                if motor.mode == "voltage" and motor.supply and theirs.supply:
                    gain = motor.supply / theirs.supply
            io["duty_gain", j] = gain
            self._supplies.append((self.model["supply", j], self.model["max_voltage", j], gain))

    def _sensors(self) -> list[Source]:
        wanted, found = self.bench.sim.sensors, list[Source]()
        motors = [(j, joint.motor) for j, joint in enumerate(self.bench.joint) if joint.motor]
        for j, _ in [(j, motor) for j, motor in motors if motor.supply][:1]:
            if "supply" in wanted:
                found.append((Channel("supply", "V"), self.model, ("supply", j)))
        for j, _ in motors:
            for name, unit in (("temperature", "degC"), ("load", self.bench._unit("{tau}", j))):
                if name in wanted:
                    found.append((Channel(f"{name}{j + 1}", unit), self.world, (name, j)))
        return found
