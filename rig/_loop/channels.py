"""Which fields of the tick a run logs, under which names and units."""

from collections.abc import Sequence

from rig._device.driver import Device
from rig._errors import RigError
from rig._file.bench import Bench
from rig._log.channel import Channel, Source
from rig._loop.sensors import readings
from rig._model.parameters import motors_known
from rig._roles import MOST_EXTRAS, MOST_SIGNALS, Tick

Column = tuple[Channel, int]  # a channel, and its slot in the tick


def columns(
    bench: Bench,
    device: Device,
    s: Tick,
    signals: Sequence[Sequence[Channel]],
    timed: bool,
    of_load_motor: Sequence[Column] = (),
) -> list[Column]:
    """The tick's own channels, then the driver's, and then the `signals` of each law."""
    sensed: Source = "simulated" if device.simulated else "measured"
    found = [
        (Channel("t", "s", sensed), s.time.slot("t")),
        (Channel("missed"), s.time.slot("missed")),
    ]
    for j in range(len(bench.joint)):
        found += _of_joint(bench, device, s, j, sensed)
    found += [*_of_ledger(bench, device, s), *of_load_motor]
    for k, reading in enumerate(readings(bench)):
        if any(channel.name == reading.name for channel, _ in found):
            problem = f"the log has '{reading.name}' already. Rename it."
            raise bench._error(f"{reading.key}.name", problem)
        found.append((Channel(reading.name, reading.unit, sensed), s.sensors.slot("value", k)))
    replaced = {reading.name for reading in readings(bench)}  # a sensor takes its channel's place
    if timed:
        found += [(Channel(name, "s"), s.time.slot(name)) for name in ("interval", "latency")]

    declared = [(k, channel) for k, channels in enumerate(signals) for channel in channels]
    if len(declared) > MOST_SIGNALS or len(device.channels) > MOST_EXTRAS:
        raise RigError(f"Too many signals to log. Declare at most {MOST_SIGNALS}.")
    extras, names = [(0, channel) for channel in device.channels], {c.name for c, _ in found}
    blocks = (s.measurement.slot("extra"), extras), (s.interface.slot("signals"), declared)
    for first, listed in blocks:
        for slot, (law, channel) in enumerate(listed, first):
            if listed is extras and channel.name in replaced:
                continue
            if channel.name in names and law:
                channel = channel._replace(name=f"{channel.name}_{law + 1}")
            if channel.name in names:
                raise RigError(f"The log already has '{channel.name}'. Rename that signal.")
            if channel.source == "measured":
                channel = channel._replace(source=sensed)
            names.add(channel.name)
            found.append((channel, slot))
    return found


def _of_joint(bench: Bench, device: Device, s: Tick, j: int, sensed: Source) -> list[Column]:
    found: list[Column] = []
    motor = bench.joint[j].motor
    estimate, command, limits = s.estimate, s.command, s.limits

    def add(name: str, unit: str, source: Source, slot: int, from_constants: bool = False) -> None:
        unknown = from_constants and motor is not None and not motor.known
        channel = Channel(f"{name}{j + 1}", bench._unit(unit, j), source)
        found.append((channel, s.settings.slot("unknown") if unknown else slot))

    add("q", "{q}", sensed, estimate.slot("encoder_q", j))
    add(
        "v",
        "{q}/s",
        sensed if s.settings.measures_velocity[j] else "estimated",
        estimate.slot("encoder_v", j),
    )
    add("q_ref", "{q}", "commanded", s.reference.slot("q", j))
    add("v_ref", "{q}/s", "commanded", s.reference.slot("v", j))
    add("tau_request", "{tau}", "commanded", command.slot("tau_request", j), True)
    add("tau_sent", "{tau}", "commanded", command.slot("tau_sent", j), True)
    add("tau", "{tau}", "estimated", command.slot("tau", j), True)
    add("tau_min", "{tau}", "estimated", limits.slot("low", j), True)
    add("tau_max", "{tau}", "estimated", limits.slot("high", j), True)
    add("limit", "", "commanded", command.slot("limit", j))
    add("tau_external", "{tau}", "estimated", estimate.slot("external", j), True)
    if motor is None:
        return found
    if s.model.joint[j].apart:
        add("tau_spring", "{tau}", "estimated", estimate.slot("spring", j))
    add("tau_joint_min", "{tau}", "estimated", limits.slot("joint_low", j), True)
    add("tau_joint_max", "{tau}", "estimated", limits.slot("joint_high", j), True)
    if motor.gear_efficiency < 1:
        add("gear_direction", "", "estimated", estimate.slot("gear_direction", j))
    if device.measures_effort and (motor.mode == "torque" or motor.torque_constant):
        add("tau_measured", "{tau}", sensed, estimate.slot("tau_measured", j))
    if motor.mode == "voltage" or motor.resistance:
        source: Source = "commanded" if motor.mode == "voltage" else "estimated"
        add("voltage", "V", source, command.slot("voltage", j))
    if motor.mode != "torque" or motor.torque_constant:
        add("current", "A", "estimated", command.slot("current", j), True)
        if device.measures_effort:
            add("current_measured", "A", sensed, estimate.slot("current_measured", j))
    if motor.thermal_resistance:
        add("temperature_estimate", "degC", "estimated", estimate.winding[j].slot("temperature"))
    return found


def _of_ledger(bench: Bench, device: Device, s: Tick) -> list[Column]:
    motors = [joint.motor for joint in bench.joint if joint.motor]
    names = ["work_actuator", "energy_residual", "energy_unexplained"]
    if any(motor.resistance or motor.mode == "voltage" for motor in motors):
        names += ["energy_supplied", "loss_copper"]
        if device.measures_effort:
            names += ["electrical_residual"]
    if any(motor.gear_efficiency < 1 for motor in motors):
        names += ["loss_gear"]
    if s.sensors.force >= 0 or (bench.load_motor and not bench.load_motor.emulate):
        names += ["work_external"]
    if bench.guard:
        names += ["guard_balance"]
    unknown = () if motors_known(bench) else names
    return [
        (
            Channel(name, "J", "estimated"),
            s.settings.slot("unknown") if name in unknown else s.ledger.slot(name),
        )
        for name in ("energy_kinetic", "energy_potential", "loss_friction", *names)
    ]
