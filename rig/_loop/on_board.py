"""What `driver.on_board` asks of a device, and the tick's settings that follow from it."""

from rig._device.driver import Device, Driver
from rig._device.springs import ON_THE_HOST
from rig._file.bench import Bench
from rig._file.plugins import find
from rig._roles import Settings
from rig._tick.on_board import BOUNDS


def spring_bounds(bench: Bench) -> str:
    """Those of the rig file's driver, so that a simulation is held to what its device can do."""
    if not (bounds := find(bench, "driver", Driver, bench.driver.kind).spring_bounds):
        raise bench._error(
            "driver.on_board",
            f"the {bench.driver.kind} driver cannot close a spring's loop on its device. Use a "
            f"Pico with our firmware, a moteus or a CubeMars, {ON_THE_HOST}",
        )
    return bounds


def set_up(bench: Bench, device: Device, settings: Settings) -> None:
    settings.on_board, settings.spring_bounds[:] = True, BOUNDS.index(spring_bounds(bench))
    places = {channel.name: k for k, channel in enumerate(device.channels)}
    for j in (j for j, joint in enumerate(bench.joint) if joint.motor):
        if (name := f"applied{j + 1}") not in places:
            problem = f"the device ({device.description}) does not report the effort it applies."
            raise bench._error("driver.on_board", f"{problem} Log it as {name}, {ON_THE_HOST}")
        settings.applied[j] = places[name]
