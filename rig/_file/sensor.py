"""The `[[sensor]]` tables: what the loop reads besides each joint's own encoder and current."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, Literal

import pydantic

from rig._file.joint import Joint
from rig._file.loop import OwnDriver
from rig._file.section import BadKey, Section, described, key, plain

MOST_READINGS = 32  # a force counts once for each of its axes
UNITS = {
    "force": "N",
    "torque": "{tau}",
    "encoder": "{q}",
    "temperature": "degC",
    "voltage": "V",
    "current": "A",
}
_AT_A_JOINT = ("torque", "encoder")


class Sensor(Section):
    """One table for each sensor besides the joints' own encoders and the motors' currents.

    The reading is the driver's channel × `scale` − `offset`. `offset`, `limit` and `noise` are in
    the reading's unit.
    """

    name: str = described(..., "Its name in `state.sensors` and in the log.")
    kind: Literal["force", "torque", "encoder", "temperature", "voltage", "current"] = described(
        ..., "What it measures."
    )
    joint: int | None = described(
        None, "The number of its joint. A torque sensor and an encoder need it."
    )
    channel: str | tuple[str, ...] | None = described(
        None,
        "The driver's channel that feeds it. The default is `name`. A force takes one for "
        'each axis, with `""` for an axis that it lacks.',
    )
    scale: float = key(1.0, doc="The factor from the channel's numbers to SI.")
    offset: float = key(0.0, doc="Subtracted after scaling.")
    tare: bool | None = described(
        None,
        "Also subtract its mean over the 0.3 s before each arming. A second encoder on a "
        "bench is matched to the joint's own in this way, unless this is false.",
    )
    limit: float | None = key(
        None, above=0, doc="A reading of greater size trips the fault `sensor`."
    )
    timeout: float = key(
        0.5, "s", above=0, doc="This long with no new reading trips the fault `sensor-lost`."
    )
    on: Literal["joint", "motor", "load"] | None = described(
        None,
        "For an encoder, what it is fixed to. For a torque sensor, `load` puts it in the coupling "
        "to the load motor, in place of between the joint's drive and its link.",
    )
    counts_per_rev: float | None = key(None, above=0, doc="For an encoder, its counts in one turn.")
    driver: OwnDriver | None = None
    noise: float = key(0.0, least=0, doc="In simulation, the standard deviation of its noise.")
    rate: float | None = key(None, "Hz", above=0, doc="In simulation, its readings a second.")
    bandwidth: float | None = key(
        None, "Hz", above=0, doc="In simulation, the bandwidth of its first-order filter."
    )

    @classmethod
    def _for(cls, table: Mapping[str, Any]) -> type[Section]:
        kind = next((value for name, value in table.items() if plain(name) == "kind"), "")
        return _in_unit(UNITS.get(plain(str(kind)), ""))

    def _check(self) -> None:
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,39}", self.name):
            raise BadKey("name", "names a channel of the log. Use letters, digits and _ only.")
        if self.scale == 0:
            raise BadKey("scale", "is 0, so the sensor would read nothing. Remove it, or give it.")
        needed = ("joint",) * (self.kind in _AT_A_JOINT)
        for name in (*needed, *("on", "counts_per_rev") * (self.kind == "encoder")):
            if getattr(self, name) is None:
                raise BadKey(name, f'is missing, and kind = "{self.kind}" needs it. Add it.')
        if self.on == "load" and self.kind != "torque":
            raise BadKey("on", '"load" is only for kind = "torque". Change it.')
        for name in ("on", "counts_per_rev") if self.kind != "encoder" else ():
            if getattr(self, name) not in (None, "load"):
                raise BadKey(name, 'is only for kind = "encoder". Remove it.')
        if self.tare and self.kind in ("temperature", "voltage"):
            raise BadKey("tare", f"would hide the {self.kind}. Remove it, or give an offset.")
        if self.rate and self.rate * self.timeout < 1:
            raise BadKey("timeout", f"is shorter than one reading at {self.rate:g} Hz. Raise it.")


@cache
def _in_unit(unit: str) -> type[Section]:
    """Its reading's unit depends on its kind. Noise in a temperature is a difference."""
    fields: dict[str, Any] = {
        "offset": (float, key(0.0, unit.replace("degC", "K"))),
        "limit": (float | None, key(None, unit, above=0)),
        "noise": (float, key(0.0, unit.replace("degC", "K"), least=0)),
    }
    return pydantic.create_model("Sensor", __base__=Sensor, **fields)


def reading_names(sensor: Sensor, space: int) -> list[str]:
    """Its channels in the log."""
    if sensor.kind != "force":
        return [sensor.name]
    return [f"{sensor.name}_{axis}" for axis in "xyz"[:space]]


def source_names(sensor: Sensor, space: int) -> list[str]:
    """The driver's channels that feed it. A force may name "" for an axis that it lacks."""
    if sensor.channel is None:
        return reading_names(sensor, space)
    return [sensor.channel] if isinstance(sensor.channel, str) else list(sensor.channel)


def check_sensors(sensors: Sequence[Sensor], joints: Sequence[Joint], space: int) -> None:
    names: list[str] = []
    for i, sensor in enumerate(sensors):
        path, own = f"sensor.{i + 1}", reading_names(sensor, space)
        if sensor.joint is not None and not 1 <= sensor.joint <= len(joints):
            problem = f"there is no joint {sensor.joint}. Give a number from 1 to {len(joints)}."
            raise BadKey(f"{path}.joint", problem)
        wants_motor = (sensor.on or sensor.kind) in ("torque", "motor")
        if wants_motor and sensor.joint and joints[sensor.joint - 1].motor is None:
            raise BadKey(f"{path}.joint", f"joint {sensor.joint} has no motor. Name one that has.")
        if len(source_names(sensor, space)) != len(own):
            each = ', one for each axis, with "" for an axis that it lacks' * (len(own) > 1)
            raise BadKey(f"{path}.channel", f"must name {len(own)} of the driver's channels{each}.")
        if {sensor.name, *own} & set(names):
            raise BadKey(f"{path}.name", f"'{sensor.name}' is used twice. Rename one.")
        names += {sensor.name, *own}
    if sum(len(reading_names(sensor, space)) for sensor in sensors) > MOST_READINGS:
        raise BadKey("sensor", f"there are over {MOST_READINGS} readings. Remove some.")
