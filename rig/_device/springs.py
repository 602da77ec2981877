"""What the drivers of devices that close a spring's loop have in common."""

from rig._file.bench import Bench
from rig._log.channel import Channel

ON_THE_HOST = "or run the law on the host with on_board = false."
_UNITS = {"voltage": "V", "current": "A", "torque": "{tau}"}


def applied_channels(bench: Bench) -> tuple[Channel, ...]:
    """In which a device reports each drive's mean effort over the tick that has ended."""
    units = [_UNITS[joint.motor.mode if joint.motor else "torque"] for joint in bench.joint]
    return tuple(Channel(f"applied{j + 1}", bench._unit(unit, j)) for j, unit in enumerate(units))
