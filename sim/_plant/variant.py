"""Another plant for the same rig, quickly, from values that have been checked already."""

from typing import Any

from rig._file.bench import Bench
from rig._file.mechanism import build


def only_of_plant(changes: dict[str, Any]) -> bool:
    return all(key.startswith("sim.") for key in changes)


def with_plant(bench: Bench, changes: dict[str, Any]) -> Bench:
    """As `Bench.replace`, but unchecked and 50 times as fast. Only its plant is changed."""
    plant = bench.plant
    for key, value in changes.items():
        path = key.split(".")
        plant = _with(plant, path[1:] if path[1] in ("joint", "mechanism") else path, value)
    plant = plant.model_copy()
    plant._tree = build(plant.mechanism, plant.joint)
    varied = bench.model_copy()
    varied._plant = plant
    return varied


def _with(node: Any, path: list[str], value: Any) -> Any:
    if not path:
        if isinstance(node, tuple):
            return tuple(value) if isinstance(value, list) else (value,) * len(node)
        return value
    if isinstance(node, tuple):
        k = int(path[0]) - 1
        return (*node[:k], _with(node[k], path[1:], value), *node[k + 1 :])
    return node.model_copy(update={path[0]: _with(getattr(node, path[0]), path[1:], value)})
