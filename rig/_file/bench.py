"""A whole rig file, checked and in SI."""

import copy
import os
import re
import tomllib
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pydantic

from rig._errors import RigError
from rig._file.joint import Joint
from rig._file.load_motor import LoadMotor, check_load_motor
from rig._file.loop import ControllerTable, DriverTable, Estimator, Guard, Loop, Safety, Supply
from rig._file.measure import Measure
from rig._file.mechanism import NAMES, URDF, Mechanism, axes_of, build
from rig._file.output import new_file
from rig._file.paths import assign, leaves, spelling, untouched, with_units
from rig._file.plan import Plan
from rig._file.reference import Reference, keys_of
from rig._file.requirements import Requirements
from rig._file.section import BadKey, Section, choose, described, plain, read
from rig._file.sensor import Sensor, check_sensors
from rig._file.sim import LONGEST_DELAY, Sim
from rig._file.tree import ZERO, Axes, Tree
from rig._file.uncertainty import Uncertainty
from rig._file.units import joint_unit
from rig._file.urdf_rig import expand, forget, is_urdf, rig_around

FORMAT = 1
LARGEST_FILE = 1 << 20  # bytes


class Bench(Section):
    """A rig file, checked and in SI. You get one from `rig.load`.

    The file's tables and keys are its read-only attributes, as in `bench.joint[0].mass`.
    """

    format: int = described(FORMAT, "The file's format number. A newer format is refused.")
    name: str | None = described(None, "The rig's name, as the window and the reports show it.")
    mechanism: Mechanism
    joint: tuple[Joint, ...]
    sensor: tuple[Sensor, ...] = ()
    load_motor: LoadMotor | None = None
    supply: Supply | None = None
    controller: ControllerTable | None = None
    guard: Guard | None = None
    safety: Safety = Safety.model_construct()
    reference: Reference = Reference.model_construct()
    plan: Plan | None = None
    estimator: Estimator = Estimator.model_construct()
    loop: Loop = Loop.model_construct()
    driver: DriverTable = DriverTable.model_construct()
    requirements: Requirements = Requirements.model_construct()
    measure: Measure = Measure.model_construct()
    sim: Sim = Sim.model_construct()
    uncertainty: Uncertainty | None = None

    _tree: Tree
    _axes: Axes
    _path: Path | None = None
    _plant: "Bench | None" = None
    # Keys of [controller] and [driver] that were written for another kind.
    _leftovers: frozenset[str] = pydantic.PrivateAttr(frozenset())
    _with_units: frozenset[str] = pydantic.PrivateAttr(frozenset())  # keys typed with a unit
    # For the part of a rig that one device serves: how its keys begin, here and in the file.
    _renamed: tuple[tuple[str, str], ...] = pydantic.PrivateAttr(())

    def replace(self, changes: Mapping[str, Any]) -> "Bench":
        """Return a copy with some keys changed.

        Args:
            changes: Dotted keys and their new values, as `--set` takes them: `{"joint.1.mass": "300
                g"}`.
        """
        bench = self._from_data(self._resolved(), self._path, changes, self._leftovers)
        bench._with_units |= untouched(self._with_units, changes)
        return bench

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a rig file that loads as this rig, in SI. Keys at their default are left out.

        Args:
            path: The file to write.
            overwrite: Whether an existing file may be replaced.
        """
        from rig._file.edit import rig_file_of  # tomlkit is slow to import

        with new_file(path, overwrite) as draft:
            draft.write_text(rig_file_of(self, draft.parent), encoding="utf-8")

    @property
    def plant(self) -> "Bench":
        """The rig as the simulated plant has it, with the differences in `[sim]` applied."""
        return self._plant or self

    @property
    def sliding(self) -> tuple[bool, ...]:
        """For each joint, whether it slides rather than turns."""
        return self._axes

    @property
    def _drives(self) -> dict[str, Joint]:
        """By its key, each joint and then the load motor, as the devices number them."""
        found = {f"joint.{j + 1}": joint for j, joint in enumerate(self.joint)}
        return found | ({"load_motor": self.load_motor.as_joint} if self.load_motor else {})

    def _as_built(self) -> "Bench":
        """The rig without a link that its load motor only emulates."""
        if not (self.load_motor and self.load_motor.emulate):
            return self
        slides, nothing = self.sliding[0], 1e-12  # a joint must have some inertia of its own
        bare = {"mass": nothing * slides, "inertia": nothing, "spring": None}
        changes: dict[str, Any] = {f"joint.1.{name}": value for name, value in bare.items()}
        changes |= {"mechanism": {"kind": "slide" if slides else "rotor"}}
        return self.replace(changes | {"load_motor.emulate": False, "sim.mechanism": None})

    def resolution(self, joint: int) -> float:
        """Return the size of one encoder count at a joint, in rad or m. It is 0 with no encoder.

        Args:
            joint: The joint's index, counted from 0.
        """
        return self.joint[joint].resolution

    def _unit(self, template: str, joint: int) -> str:
        return joint_unit(template, self.sliding[joint])

    def _locate(self, name: str) -> Path:
        """A file that the rig file names, which is relative to it."""
        return (self._path.parent if self._path else Path()) / Path(name).expanduser()

    def _error(self, key: str, problem: str) -> RigError:
        for here, in_file in self._renamed:
            if f"{key}.".startswith(f"{here}."):
                key = in_file + key.removeprefix(here)
                break
        return _refusal(self._path, BadKey(key, problem))

    def _resolved(self, defaults: bool = True) -> dict[str, Any]:
        """Every value in SI, as plain data."""
        return self.model_dump(
            mode="json", exclude_none=True, exclude_defaults=not defaults, fallback=_plain_data
        )

    def _check(self) -> None:
        self._tree = build(self.mechanism, self.joint)
        self._axes = Axes.of(self._tree)
        check_sensors(self.sensor, self.joint, self._tree.space)
        if self.load_motor:
            check_load_motor(self.load_motor, self.joint)
        apart = any(x.driver for x in self.joint) or any(x.driver for x in self.sensor)
        if self.driver.on_board and (apart or self.load_motor):
            raise BadKey(
                "driver.on_board", "needs a rig of one device and no load motor. Remove it."
            )
        for i, sensor in enumerate(self.sensor):
            if sensor.on == "load" and sensor.joint != (self.load_motor and self.load_motor.joint):
                problem = f"joint {sensor.joint} has no load motor. Add one, or remove this key."
                raise BadKey(f"sensor.{i + 1}.on", problem)
        n = len(self.joint)
        named = [("sim.held", j) for j in self.sim.held]
        named += [(f"sim.stop.{i + 1}.joint", s.joint) for i, s in enumerate(self.sim.stop)]
        for key, number in named:
            if not 1 <= number <= n:
                raise BadKey(key, f"there is no joint {number}. Give a number from 1 to {n}.")
        if len({stop.joint for stop in self.sim.stop}) < len(self.sim.stop):
            raise BadKey("sim.stop", "names a joint twice. Give both its ends in one table.")
        if self.sim.delay > (longest := LONGEST_DELAY * self.loop.period):
            raise BadKey("sim.delay", f"must be at most {LONGEST_DELAY} ticks, or {longest:g} s.")
        for i, joint in enumerate(self.joint):
            for name in ("resistance", "torque_constant", "supply") if self.supply else ():
                if joint.motor and not getattr(joint.motor, name):
                    key = f"joint.{i + 1}.motor.{name.replace('supply', 'supply_voltage')}"
                    raise BadKey(key, "is missing, and supply.max_current needs it. Add it.")

    @classmethod
    def _from_data(
        cls,
        data: Mapping[str, Any],
        path: Path | None = None,
        changes: Mapping[str, Any] | None = None,
        leftovers: frozenset[str] = frozenset(),
    ) -> "Bench":
        try:
            tables = _tidy(data)
            folder, changes = path.parent if path else Path(), changes or {}
            # A URDF numbers the joints, so it is read before a change to one of them is made.
            first = {k: v for k, v in changes.items() if plain(k).startswith("mechanism")}
            _change(tables, first)
            if _kind(tables) == URDF:
                expand(tables, folder)
            leftovers |= _change(tables, {k: v for k, v in changes.items() if k not in first})
            bench = cls._read(tables)
            bench._path, bench._leftovers = path, leftovers
            bench._with_units = frozenset(with_units(tables))
            bench._plant = bench._read_plant()
        except BadKey as error:
            raise _refusal(path, error) from None
        return bench

    @classmethod
    def _read(cls, tables: dict[str, Any]) -> "Bench":
        version = tables.get("format", FORMAT)
        if isinstance(version, int) and version > FORMAT:
            raise BadKey("format", f"{version} is newer than this version reads. Upgrade it.")
        if version != FORMAT:
            raise BadKey("format", f"{version!r} is not known. Write format = {FORMAT}.")
        kind, joints = _kind(tables), tables.get("joint")
        if kind == URDF:
            found = expand(tables, Path())
            return read(cls, tables, "", Axes.of(Tree(found.links, ZERO, ZERO, space=3)))
        count = len(joints) if isinstance(joints, list | tuple) else 1
        return read(cls, tables, "", axes_of(kind or "chain", count))  # which names a missing kind

    def _read_plant(self) -> "Bench | None":
        differences = {"mechanism": self.sim.mechanism or {}, "joint": self.sim.joint or {}}
        if self.load_motor:
            differences["load_motor"] = self.sim.load_motor or {}
        changes = dict(leaves(differences))
        if not changes:
            return None
        tables = self._resolved()
        tables["sim"] |= {"mechanism": None, "joint": None, "load_motor": None}
        try:
            _change(tables, changes)
            plant = self._read(tables)
            if plant.mechanism.kind != self.mechanism.kind:
                raise BadKey("mechanism.kind", "cannot differ from the model's. Remove it.")
            for path, ours in self._drives.items():
                theirs = plant._drives[path]
                if (ours.motor and ours.motor.mode) != (theirs.motor and theirs.motor.mode):
                    raise BadKey(f"{path}.motor.mode", "must be the same as the model's.")
        except BadKey as error:
            raise BadKey(f"sim.{error.key}", error.problem) from None
        plant._path = self._path
        return plant


def load(path: str | os.PathLike[str], changes: Mapping[str, Any] | None = None) -> Bench:
    """Read a rig file or a URDF. `changes` maps dotted keys to values, as `--set` does."""
    path = Path(path)
    if path.is_dir():
        path /= "rig.toml"
    if is_urdf(path):
        return Bench._from_data(rig_around(path), path, changes)
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_FILE + 1)
        if len(content) > LARGEST_FILE:
            raise RigError(f"{path}: is over 1 MiB. Is it a rig file? Put long paths in a CSV.")
        data = tomllib.loads(text := content.decode("utf-8-sig"))
    except OSError as error:
        hint = "Check the path, or make one with `rig init`."
        raise RigError(f"{path}: {error.strerror}. {hint}") from None
    except UnicodeDecodeError:
        raise RigError(f"{path}: is not UTF-8 text. Save it as UTF-8.") from None
    except RecursionError:
        raise RigError(f"{path}: is nested too deeply to be a rig file.") from None
    except ValueError as error:
        hint = _syntax_hint(text, str(error))
        raise RigError(f"{path}: is not valid TOML: {error}. {hint}") from None
    return Bench._from_data(data, path, changes)


def _plain_data(array: Any) -> Any:
    return array.tolist()


def _kind(tables: dict[str, Any]) -> str | None:
    mechanism = tables.get("mechanism")
    if not isinstance(mechanism, Mapping) or spelling(mechanism, "kind") not in mechanism:
        return None
    return choose(mechanism[spelling(mechanism, "kind")], NAMES, "mechanism.kind")


def _syntax_hint(text: str, complaint: str) -> str:
    """Word processors and web pages bring characters that look right, or cannot be seen."""
    if place := re.search(r"line (\d+), column (\d+)", complaint):
        line = text.replace("\r\n", "\n").split("\n")[int(place[1]) - 1]
        character = line[int(place[2]) - 1 :][:1]
        if character == "\r":
            return "Save it with LF or CRLF line endings."
        if not character.isascii():
            return f"That is a {unicodedata.name(character, 'strange character')}. Retype it."
    return 'Text and units need quotes, and decimals a point: mass = "0.3 kg".'


def _refusal(path: Path | None, error: BadKey) -> RigError:
    if path and is_urdf(path) and error.key == "mechanism.file":  # it names the URDF already
        return RigError(f"{path}{error.problem.removeprefix(path.name)}")
    return RigError(f"{path}: {error}" if path else str(error))


def _tidy(data: Mapping[str, Any]) -> dict[str, Any]:
    """A copy to change, with the tables under their own names and the joints as a list."""
    try:
        tables = {plain(name): copy.deepcopy(value) for name, value in data.items()}
    except RecursionError:
        raise BadKey("the file", "is nested too deeply to be a rig file.") from None
    if len(tables) < len(data):
        raise BadKey("the file", "has a table twice, in different letter case. Remove one.")
    if isinstance(tables.get("joint"), Mapping):
        tables["joint"] = [tables["joint"]]
    return tables


def _change(tables: dict[str, Any], changes: Mapping[str, Any]) -> frozenset[str]:
    """Apply changes, and return the keys that a change of kind may have left without a use."""
    leftovers: set[str] = set()
    for name in ("controller", "driver", "reference"):
        table, kind = tables.get(name), changes.get(f"{name}.kind")
        if kind is None or not isinstance(table, dict) or kind == table.get("kind"):
            continue
        leftovers |= {f"{name}.{key}" for key in table} - set(changes)
        if name == "reference":
            tables[name] = {k: v for k, v in table.items() if k in keys_of(str(kind))}
    if "mechanism.file" in changes and _kind(tables) == URDF:
        forget(tables)
    for key, value in changes.items():
        assign(tables, key, copy.deepcopy(value))
    return frozenset(leftovers)
