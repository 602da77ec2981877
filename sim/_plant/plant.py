"""The simulated plant, as a driver or a twin handles it."""

import hashlib
import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from rig._device.driver import Sample, load_channels
from rig._file.bench import Bench
from rig._log.channel import Channel
from rig._loop.sensors import readings
from rig._model.integrator import integrator_address
from rig._model.parameters import VOLTAGE, describe
from rig._model.world import surroundings
from rig._record import Record
from rig._roles import SPRING
from sim._plant import inner, instruments
from sim._plant.physics import (
    ADVANCE,
    AUDIT,
    COMMAND,
    COMMAND_SPRINGS,
    LONGEST_SPRING_DELAY,
    SENSE,
    Physics,
    act,
)

Source = tuple[Channel, int]  # a channel, and its slot in the plant's records


def physics_of(bench: Bench) -> Physics:
    """The records of the plant of `bench`, at its initial state."""
    real, sim = bench.plant._as_built(), bench.plant.sim
    physics, m = Physics(len(real.joint)), describe(real)
    physics.world, physics.model = surroundings(real, m), m
    physics.integrator, physics.audit.energy_start = integrator_address(), math.nan
    inputs, sensors = physics.inputs, physics.sensors
    inputs.delay, inputs.pushes, inputs.steady[:] = (
        sim.delay,
        len(sim.push),
        sim.external_torque or 0,
    )
    for k, given in enumerate(sim.push):
        push = inputs.push[k]
        push.start, push.end = given.time, given.time + given.duration
        push.torque[:], push.force[: m.space] = given.torque or 0.0, given.force or 0.0
    # Hashed, because neighbouring seeds would start a linear generator in step.
    sensors.random = int.from_bytes(hashlib.sha256(str(sim.seed).encode()).digest()[:6])
    sensors.position_noise[:] = sim.noise.position or 0.0
    sensors.velocity_noise[:] = sim.noise.velocity or 0.0
    instruments.set_up(real, physics.instruments)
    inner.set_up(bench, physics.inner)
    if bench.driver.on_board and sim.delay > (most := LONGEST_SPRING_DELAY * bench.loop.period):
        raise bench._error("sim.delay", f"must be at most {most:g} s with driver.on_board.")
    inputs, sensors = inputs.widened(), sensors.widened()
    inputs.duty_gain[:] = 1.0
    for j, (path, joint) in enumerate(real._drives.items()):
        if (motor := joint.motor) and (assumed := bench._drives[path]).motor:
            noise = sim.noise.torque if motor.mode == "torque" else sim.noise.current
            sensors.effort_noise[j] = noise[j if j < m.n else m.load_joint] if noise else 0.0
            sensors.on_shaft[j] = motor.yields and joint.encoder.on == "motor"
            if motor.mode == "voltage" and motor.supply and assumed.motor.supply:
                inputs.duty_gain[j] = motor.supply / assumed.motor.supply
    return physics


class Plant:
    """It holds its initial state until it is first enabled.

    Efforts and samples are in the device's own directions, as its wiring gives them.
    """

    def __init__(self, bench: Bench) -> None:
        self.bench, self.n = bench.plant, len(bench.joint)
        self.time = 0.0  # s, held or not
        self.physics = physics = physics_of(bench)
        self.model, self.world, self.inputs = physics.model, physics.world, physics.inputs
        # With the load motor, if there is one, after the joints.
        self.drives = drives = physics.widened() if bench.load_motor else physics
        self._read = physics.sensors
        self.measures_effort = "effort" in self.bench.sim.sensors
        self.sensors = self._sensors()
        self.channels = tuple(channel for channel, _ in self.sensors)
        self._efforts, self._springs = np.zeros(len(bench._drives)), np.zeros((self.n, SPRING))
        self._supplies = [
            (p.supply, p.max_voltage, gain)
            for p, gain in zip(drives.model.joint, drives.inputs.duty_gain.tolist(), strict=True)
        ]

    @cached_property
    def _act(self) -> Callable[[int, float], None]:
        return act.bind(self.physics.array, self._efforts, self._springs, then=(0, 0.0))

    @property
    def enabled(self) -> bool:
        return bool(self.world.enabled)

    def enable(self) -> None:
        self.world.enabled = self.inputs.released = True

    def disable(self) -> None:
        """Off at once, as the motor's `off` says. Commands still on their way are dropped."""
        self.world.enabled, self.inputs.queue_out = False, self.inputs.queue_in
        self.physics.inner.closed = False
        for body in self.drives.world.body:
            body.command = 0.0

    def command(self, effort: Sequence[float]) -> None:
        """V, A or N m for each joint, as its mode says. `sim.delay` later, it takes effect."""
        self._efforts[: len(effort)] = effort[: len(self._efforts)]
        self._act(COMMAND, 0.0)

    def command_springs(self, springs: Sequence[Sequence[float]]) -> None:
        """As `Driver.write_springs`, and as late as `command`."""
        self._springs[:] = springs
        self._act(COMMAND_SPRINGS, 0.0)

    def advance(self, dt: float) -> None:
        self.time += dt
        self._act(ADVANCE, dt)

    def sense(self) -> Sample:
        self._act(SENSE, 0.0)
        read = self._read
        effort = read.effort.tolist() if self.measures_effort else ()
        return Sample(
            self.time, read.q.tolist(), read.v.tolist(), effort, (), self.read(self.sensors)
        )

    def read(self, sources: Sequence[Source]) -> list[float]:
        floats = self.physics._floats
        return [floats[slot] for _, slot in sources]

    def push(self, torque: Sequence[float] = (), force: Sequence[float] = ()) -> None:
        """Lean on the links and on the tip, until the next call."""
        hand = self.inputs.hand
        hand.torque[:], hand.force[:] = torque[: self.n] if len(torque) else 0.0, 0.0
        hand.force[: len(force)] = force

    def set_supply(self, share: float, only: Sequence[int] | None = None) -> None:
        """Run on this share of the supply's stated voltage: every motor, or `only` these."""
        for j, (supply, ceiling, gain) in enumerate(self._supplies):
            if only is not None and j not in only:
                continue
            p = self.drives.model.joint[j]
            p.supply, p.max_voltage = supply * share, min(ceiling, supply * share)
            self.drives.inputs.duty_gain[j] = gain * (share if p.mode == VOLTAGE else 1.0)

    def audit(self) -> None:
        """Bring the true energies up to date."""
        self._act(AUDIT, 0.0)

    def warm(self) -> None:
        """Compile now what the first tick would."""
        act.bind(self.physics.array, self._efforts, self._springs, then=(0, 0.0))

    def truth(self) -> tuple[list[Source], list[Source]]:
        """The plant's own channels: its state now, and its mean efforts over the last advance."""
        state: list[Source] = []
        efforts: list[Source] = []
        world, means, books = self.world, self.physics.means, self.physics.audit

        def of_joint(name: str, unit: str, j: int, slot: int) -> Source:
            return Channel(f"true_{name}{j + 1}", self.bench._unit(unit, j), "simulated"), slot

        def energies(record: Record, *names: str) -> list[Source]:
            return [(Channel(f"true_{k}", "J", "simulated"), record.slot(k)) for k in names]

        for j, (joint, body) in enumerate(zip(self.bench.joint, world.body, strict=True)):
            state.append(of_joint("q", "{q}", j, world.slot("q", j)))
            state.append(of_joint("v", "{q}/s", j, world.slot("v", j)))
            efforts.append(of_joint("tau", "{tau}", j, means.slot("tau", j)))
            if joint.motor and joint.motor.resistance:
                efforts.append(of_joint("voltage", "V", j, means.slot("voltage", j)))
            if joint.motor and joint.motor.torque_constant:
                efforts.append(of_joint("current", "A", j, means.slot("current", j)))
            if body.free_shaft:
                state.append(of_joint("shaft_q", "{q}", j, body.slot("shaft_q")))
            if joint.motor and joint.motor.thermal_resistance:
                state.append(of_joint("temperature", "degC", j, body.winding.slot("temperature")))
        if load := self.bench.load_motor:
            unit = self.bench._unit("{tau}", load.joint - 1)
            efforts.append((Channel("true_load_tau", unit, "simulated"), means.slot("tau", self.n)))
        state += energies(books, "energy_kinetic", "energy_potential", "energy_residual")
        state += energies(world.energies, "work_actuator", "work_external")
        state += energies(world.energies, "loss_friction", "loss_contact")
        if any(joint.motor and joint.motor.resistance for joint in self.bench.joint):
            state += energies(world.energies, "energy_supplied", "loss_copper")
            state += energies(books, "electrical_residual")
        if any(joint.motor and joint.motor.gear_efficiency < 1 for joint in self.bench.joint):
            state += energies(world.energies, "loss_gear")
        if self.bench.sim.wall:
            state.append((Channel("true_wall_force", "N", "simulated"), world.wall.slot("force")))
        return state, efforts

    def _sensors(self) -> list[Source]:
        wanted, found = self.bench.sim.sensors, list[Source]()
        motors = [(j, joint.motor) for j, joint in enumerate(self.bench.joint) if joint.motor]
        for j, _ in [(j, motor) for j, motor in motors if motor.supply][:1]:
            if "supply" in wanted:
                found.append((Channel("supply", "V"), self.model.joint[j].slot("supply")))
        for j, _ in motors:
            body = self.world.body[j]
            if "temperature" in wanted:
                found.append(
                    (Channel(f"temperature{j + 1}", "degC"), body.winding.slot("temperature"))
                )
            if "load" in wanted:
                found.append(
                    (Channel(f"load{j + 1}", self.bench._unit("{tau}", j)), body.slot("load_cell"))
                )
        if self.bench.load_motor:
            found += [
                (channel, self.physics.sensors.slot(channel.name.removeprefix("load_"), self.n))
                for channel in load_channels(self.bench, True, self.measures_effort)
            ]
        for k, reading in enumerate(readings(self.bench)):
            if reading.source and all(channel.name != reading.source for channel, _ in found):
                unit = reading.unit if reading.sensor.scale == 1 else ""
                slot = self.physics.instruments.instrument[k].slot("raw")
                found.append((Channel(reading.source, unit), slot))
        return found
