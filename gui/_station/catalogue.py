"""The controllers that a rig can be switched between, with gains to start from."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from controllers._admittance import Admittance
from controllers._built_in import BuiltIn
from controllers._regulator import Regulator
from rig._control.controller import Controller
from rig._control.law import controller_for
from rig._errors import RigError
from rig._file.bench import Bench
from rig._file.parameters import Parameter, checked, parameters_of, values_of
from rig._file.plugins import entry_points, find, load_file
from rig._model import along
from rig._model.parameters import describe

Table = dict[str, Any]  # a `[controller]` table, in SI
_BANDWIDTH = 15.0  # rad/s, of the suggested gains


@dataclass
class Choice:
    kind: str
    law: type[Controller]
    values: dict[str, Any]  # as they are now
    baseline: dict[str, Any]  # as the rig file has them, or as they were suggested
    # When it is made ready at arming, so that the run can switch to it.
    standby: Literal["always", "if compiled", "never"] = "always"

    @property
    def table(self) -> Table:
        return {"kind": self.kind, **self.values}

    def settled(self, changes: Mapping[str, Any], bench: Bench) -> dict[str, Any]:
        """Every value once these are changed, in SI and as plain data. Raises `BadKey`."""
        values = checked(self.law, {**self.values, **changes}, "controller", bench.sliding)
        return {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in values.items()}


def pack(bench: Bench) -> dict[str, Any]:
    """A rig as plain data, for another process."""
    path = bench._path and str(bench._path)
    return {"data": bench._resolved(), "path": path, "with_units": sorted(bench._with_units)}


def unpack(packed: Mapping[str, Any], table: Table | None = None) -> Bench:
    data = packed["data"] | ({"controller": table} if table else {})
    bench = Bench._from_data(data, packed["path"] and Path(packed["path"]))
    bench._with_units = frozenset(packed["with_units"])
    return bench


def choices(bench: Bench) -> list[Choice]:
    """The rig file's controller, and then each built-in law that suits the rig."""
    found = [_choice(bench)] if bench.controller else []
    for kind in entry_points("controllers"):
        with suppress(RigError):
            law = find(bench, "controller", Controller, kind)
            if issubclass(law, BuiltIn) and all(law is not other.law for other in found):
                found.append(suggested(bench, kind))
                # These are slow to design and to compile, so each waits until it is wanted.
                slow = issubclass(law, Regulator | Admittance)
                found[-1].standby = "never" if slow else "if compiled"
    if not found:
        controller_for(bench)  # says what is missing
    return found


def defined_in(bench: Bench, path: Path) -> list[Choice]:
    """The controllers in a user's file."""
    try:
        module = load_file(path)
    except OSError as error:
        raise RigError(f"{path}: {error.strerror}. Check the path.") from None
    name = path = path.resolve()
    if path.is_relative_to(home := bench._locate("").resolve()):
        name = path.relative_to(home)
    found = [
        suggested(bench, f"{name.as_posix()}:{label}")
        for label, law in vars(module).items()
        if isinstance(law, type) and issubclass(law, Controller)
        if law.__module__ == module.__name__
    ]
    if not found:
        raise RigError(f"{path} has no controller. Derive a class from rig.Controller.")
    return found


def suggested(bench: Bench, kind: str) -> Choice:
    """A controller with its defaults, and gentle gains where it has none."""
    declared = parameters_of(find(bench, "controller", Controller, kind))
    gains = {name: _gain(bench, p) for name, p in declared.items() if _wants_gain(p)}
    table = {"kind": kind} | {name: gain for name, gain in gains.items() if gain is not None}
    if "saturation" in declared and not declared["saturation"].users:
        table["saturation"] = "keep-damping"
    return _choice(unpack(pack(bench), table))


def _choice(bench: Bench) -> Choice:
    assert bench.controller
    controller = controller_for(bench)
    values = values_of(controller)
    return Choice(bench.controller.kind, type(controller), values, dict(values))


def _wants_gain(parameter: Parameter) -> bool:
    undamped = parameter.unit == "{tau} s/{q}" and not np.any(parameter.default)
    return parameter.default is ... or undamped


def _gain(bench: Bench, parameter: Parameter) -> Any:
    """A gain's unit says what it is. These damp the rig's lightest posture critically."""
    w = min(_BANDWIDTH, bench.loop.rate / 20)
    postures = along.postures(m := describe(bench))
    # Not by the plant's kernel for this, which would have the window load a compiler.
    inertia = 1 / np.linalg.pinv(along.terms(m, postures).mass).diagonal(0, 1, 2).max(axis=0)
    # As the tip feels the last joint that moves it.
    levers = np.linalg.norm(along.tip(m, postures)[1], axis=1).max(axis=0)
    mass = next((inertia[j] / levers[j] ** 2 for j in np.flatnonzero(levers > 1e-6)[::-1]), np.nan)
    by_unit = {
        "1/s^2": w * w,
        "1/s": 2 * w,
        "{tau}/{q}": inertia * w * w,
        "{tau} s/{q}": inertia * 2 * w,
        "N/m": mass * w * w,
        "N s/m": mass * 2 * w,
    }
    gain = np.atleast_1d(by_unit.get(parameter.unit, np.nan))
    if not np.isfinite(gain).all():
        return None
    rounded = [float(f"{x:.2g}") for x in gain]
    return rounded if len(rounded) > 1 else rounded[0]
