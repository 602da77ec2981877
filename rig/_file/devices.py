"""Which device serves each joint, the load motor and each sensor, and the rig as it sees it."""

from typing import Any, NamedTuple

from rig._file.bench import Bench
from rig._file.joint import Joint
from rig._file.loop import DriverTable, OwnDriver
from rig._file.sensor import source_names
from rig._file.tree import Axes


class Share(NamedTuple):
    """One device's part of a rig."""

    key: str  # of its table in the rig file
    drives: tuple[int, ...]  # its joints, from 0. The load motor comes after the rig's last
    bench: Bench  # a rig of only those, as joints, and of its own sensors

    @property
    def sources(self) -> list[str]:
        """The channels that its sensors read."""
        space = self.bench._tree.space
        return [name for each in self.bench.sensor for name in source_names(each, space) if name]


def _owners(bench: Bench) -> dict[str, OwnDriver | None]:
    found = {f"joint.{j + 1}": joint.driver for j, joint in enumerate(bench.joint)}
    found |= {"load_motor": bench.load_motor.driver} if bench.load_motor else {}
    return found | {f"sensor.{i + 1}": sensor.driver for i, sensor in enumerate(bench.sensor)}


def is_shared(bench: Bench) -> bool:
    """Whether the rig is more than one device with an axis for each joint."""
    return bool(bench.load_motor) or any(_owners(bench).values())


def shares(bench: Bench) -> list[Share]:
    """That of `[driver]` first, and the others in the order of joints, load motor and sensors."""
    usual = {"kind": bench.driver.kind, "watchdog": bench.driver.watchdog}
    tables: dict[str, dict[str, Any]] = {"driver": bench.driver.model_dump(exclude_none=True)}
    served: dict[str, list[str]] = {"driver": []}
    for path, own in _owners(bench).items():
        key, given = "driver", own.model_dump(exclude_none=True) if own else {}
        if own:
            same = (k for k, table in tables.items() if own.port and table.get("port") == own.port)
            key = next(same, f"{path}.driver")
        table = tables.setdefault(key, usual | given)
        for name in (name for name, value in given.items() if table.get(name) != value):
            problem = f"differs from {key}.{name}, which is for the same port. Give it only there."
            raise bench._error(f"{path}.driver.{name}", problem)
        served.setdefault(key, []).append(path)
    return [_share(bench, key, tables[key], paths) for key, paths in served.items() if paths]


def _share(bench: Bench, key: str, table: dict[str, Any], paths: list[str]) -> Share:
    drives = tuple(j for j, path in enumerate(bench._drives) if path in paths)
    part = _part(bench, key, table, paths, drives)
    part._plant = bench._plant and _part(bench._plant, key, table, paths, drives)
    return Share(key, drives, part)


def _part(
    bench: Bench, key: str, table: dict[str, Any], paths: list[str], drives: tuple[int, ...]
) -> Bench:
    joints: list[Joint] = list(bench._drives.values())
    sliding = list(bench.sliding)
    if load := bench.load_motor:
        sliding.append(sliding[load.joint - 1])
        if load.encoder == "none":  # a driver that counts must still be given a scale
            encoder = joints[-1].encoder.model_copy(update={"counts_per_rev": 1.0})
            joints[-1] = joints[-1].model_copy(update={"encoder": encoder})
    numbers = {j + 1: k + 1 for k, j in enumerate(drives)}
    own = [(f"sensor.{i + 1}", sensor) for i, sensor in enumerate(bench.sensor)]
    own = [(path, sensor) for path, sensor in own if path in paths]
    tables = {
        "joint": tuple(joints[j].model_copy(update={"driver": None}) for j in drives),
        "sensor": tuple(
            sensor.model_copy(update={"driver": None, "joint": numbers.get(sensor.joint or 0)})
            for _, sensor in own
        ),
        "load_motor": None,
        "driver": DriverTable.model_construct(**table),
    }
    part = bench.model_copy(update=tables)
    part._axes = Axes([sliding[j] for j in drives] or [False])
    part._axes.space = bench._axes.space
    part._leftovers = bench._leftovers if key == "driver" else frozenset()
    part._renamed = (
        ("driver", key),
        *((f"joint.{k + 1}", list(bench._drives)[j]) for k, j in enumerate(drives)),
        *((f"sensor.{k + 1}", path) for k, (path, _) in enumerate(own)),
    )
    return part
