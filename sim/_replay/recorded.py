"""What a log says of its bench: the device, the samples, and the efforts that were applied."""

from collections.abc import Iterator, Sequence

import numpy as np

from rig._device.driver import Device, Sample
from rig._errors import RigError
from rig._file.bench import Bench
from rig._log.channel import Channel
from rig._log.run import Run
from rig._model.motor import delivered
from rig._model.parameters import VOLTAGE, JointParameters, describe
from rig._roles import Tick
from rig._safety.causes import Limit

_BLOCK = 4096  # rows


def device_of(recorded: Run, sensors: Sequence[Channel]) -> Device:
    info, channels = recorded._header.info, recorded.channels
    speeds = [channels[f"v{j + 1}"] for j in range(len(recorded.bench.joint))]
    for sensor in sensors:
        if sensor.name not in recorded:
            raise RigError(
                f"{recorded.path or 'The run'} has no readings of the sensor '{sensor.name}'. "
                "Remove that sensor from the rig file."
            )
    thermometers = [f"temperature{j + 1}" for j in range(len(speeds))]
    reports = thermometers + [f"applied{j + 1}" for j in range(len(speeds))]
    read = [*(sensor.name for sensor in sensors), *(x for x in reports if x in recorded)]
    return Device(
        f"replay of {info.get('device')}",
        simulated=bool(info.get("simulated")),
        measures_velocity=any(speed.source != "estimated" for speed in speeds),
        measures_effort=any(
            name.startswith(("tau_measured", "current_measured")) for name in channels
        ),
        channels=tuple(channels[name] for name in dict.fromkeys(read)),
    )


def samples(recorded: Run, bench: Bench, device: Device) -> Iterator[tuple[Sample, bool]]:
    """Each row as its driver gave it, and whether it was answered."""
    joints, model, period = range(len(bench.joint)), describe(bench), bench.loop.period
    signs = [joint.encoder.sign for joint in bench.joint]
    steps = np.diff(recorded["t"], prepend=recorded["t"][0]).round(9)
    answered = recorded["missed"] == np.maximum(np.rint(steps / period) - 1, 0)
    for first in range(0, len(recorded), _BLOCK):
        block = Run(recorded._header, recorded._data[first : first + _BLOCK], [])
        q, v, limit = (
            np.column_stack([block[f"{name}{j + 1}"] for j in joints])
            for name in ("q", "v", "limit")
        )
        effort = np.column_stack([_effort(block, bench, model.joint[j], j) for j in joints])
        extra = np.reshape([block[each.name] for each in device.channels], (-1, len(block))).T
        columns = block["t"], q * signs, v * signs, effort, limit == Limit.DRIVE, extra
        made = map(Sample, *(column.tolist() for column in columns))
        yield from zip(made, answered[first : first + _BLOCK].tolist(), strict=True)


def _effort(block: Run, bench: Bench, p: JointParameters, j: int) -> np.ndarray:
    """What the drive's sensor read, in its own unit and direction."""
    motor = bench.joint[j].motor
    if motor and (name := f"current_measured{j + 1}") in block:
        return block[name] * motor.sign * (p.gain if motor.mode == "torque" else 1.0)
    if motor and (name := f"tau_measured{j + 1}") in block:
        torque = block[name]
        if p.efficiency < 1:  # undo the gears' loss, which is a factor either way
            way = name if (name := f"gear_direction{j + 1}") in block else f"v{j + 1}"
            pairs = zip(torque.tolist(), block[way].tolist(), strict=True)
            torque = np.array([x and x * x / delivered(p, x, v) for x, v in pairs])
        return (torque - p.torque_offset) * motor.sign
    return np.zeros(len(block))


def commands(recorded: Run, j: int) -> np.ndarray:
    """What a motor was sent, in its drive's unit."""
    motor = recorded.bench.joint[j].motor
    if motor and motor.mode == "voltage":
        return recorded[f"voltage{j + 1}"]
    gain = describe(recorded.bench).joint[j].gain
    return recorded[f"tau_sent{j + 1}"] / (gain if motor and motor.mode == "current" else 1.0)


def efforts(recorded: Run, j: int) -> np.ndarray:
    """The commands that account for a motor's motion, once they are delayed as the run's were.

    With the law on the board, the host's are only its guess, so they come from the device's report.
    """
    motor, info = recorded.bench.joint[j].motor, recorded._header.info
    if not motor or (name := f"applied{j + 1}") not in recorded:
        return commands(recorded, j)
    later = recorded["t"] + recorded.bench.loop.period + float(info.get("delay", 0.0))
    return motor.sign * np.interp(later, recorded["t"], recorded[name])


class Applied:
    """The log's efforts, put in place of the replayed law's between two ticks.

    They are what made the logged motion and current, so the observers, the ledger, the current
    clamp and the plausibility checks must go by them.
    """

    def __init__(self, recorded: Run, s: Tick) -> None:
        command, self._flat, columns = s.command, s.flat, dict[int, np.ndarray]()
        logged = [command.slot("tau_request", j) for j in range(s.model.n)]
        for j, joint in enumerate(s.model.joint):
            if joint.known:
                columns[command.slot("tau", j)] = recorded[f"tau{j + 1}"]
                columns[command.slot("tau_sent", j)] = recorded[f"tau_sent{j + 1}"]
                columns[command.slot("effort", j)] = commands(recorded, j)
                logged.append(command.slot("tau_sent", j))
            if joint.mode == VOLTAGE:
                columns[command.slot("voltage", j)] = commands(recorded, j)
                logged.append(command.slot("voltage", j))
        self._slots, self._logged = np.array(list(columns), int), np.array(logged)
        self._rows = np.reshape(list(columns.values()), (-1, len(recorded))).T
        self._request, self._sent = command.tau_request, command.tau_sent
        self._own = self._flat[self._logged]

    def put_in(self, row: int) -> None:
        self._own, sent = self._flat[self._logged], self._sent.copy()
        self._flat[self._slots] = self._rows[row]
        self._request += self._sent - sent  # the law's shortfall stays its own

    def take_out(self) -> None:
        """After a sample that was not answered, for which the law's last command stands."""
        self._flat[self._logged] = self._own
