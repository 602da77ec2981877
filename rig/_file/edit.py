"""Changing values in a user's rig file while keeping its comments and layout."""

import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

import tomlkit

from rig._file.bench import FORMAT, Bench, load
from rig._file.output import new_file, refuse_existing
from rig._file.paths import assign, leaves, spelling
from rig._file.plugins import unused_keys
from rig._file.section import plain
from rig._file.urdf import BadUrdf, essentials
from rig._file.urdf_rig import given_by_urdf, is_urdf
from rig._file.warnings import with_units_kept

_FILES = {"measure.tests", "controller.kind", "driver.kind"}
_FILES |= {"controller.file", "reference.file", "mechanism.file"}


def edited(path: Path, changes: Mapping[str, Any]) -> str:
    """The file's text with dotted keys changed (None removes one), checked to be a valid rig."""
    document, names = opened(text_of(path), path)
    for key, value in changes.items():
        change(document, names, key, value)
    text = tomlkit.dumps(document)
    Bench._from_data(tomlkit.parse(text).unwrap(), path)
    return text


def text_of(path: Path) -> str:
    return rig_file_of(load(path), path.parent) if is_urdf(path) else path.read_text("utf-8-sig")


def opened(text: str, path: Path) -> tuple[tomlkit.TOMLDocument, list[str | None]]:
    """A rig file to `change`, and the names of its joints if a URDF gives them."""
    document, names = tomlkit.parse(text), list[str | None]()
    if (
        "urdf" in text.lower()
        and (bench := Bench._from_data(document.unwrap(), path)).mechanism.urdf
    ):
        names = [joint.name for joint in bench.joint]
    return document, names


def change(document: tomlkit.TOMLDocument, names: list[str | None], key: str, value: Any) -> None:
    table, _, rest = key.partition(".1.")
    if table in ("joint", "sensor") and isinstance(document.get(spelling(document, table)), dict):
        key = f"{table}.{rest}"  # the only one, written with single brackets
    else:
        key = _by_table(document, names, key)
    assign(document, key, value.tolist() if hasattr(value, "tolist") else value)


def write_edited(source: Path, text: str, path: Path, overwrite: bool) -> None:
    """With the line endings of `source`, and the permissions of any file that it replaces."""
    with new_file(path.resolve(), overwrite) as draft:
        ending = "\r\n" if b"\r\n" in source.read_bytes() else "\n"
        draft.write_text(text, encoding="utf-8", newline=ending)
        if path.exists():
            shutil.copymode(path, draft)


def _by_table(document: Any, names: list[str | None], key: str) -> str:
    """With a URDF, a joint's table may stand anywhere in the file, or have to be added."""
    match = re.fullmatch(r"joint\.(\d+)\.(.+)", key)
    if not (match and 0 < int(match[1]) <= len(names)):
        return key
    name, spelt = names[int(match[1]) - 1], {plain(k): k for k in document}.get("joint", "joint")
    tables = document.setdefault(spelt, tomlkit.aot())
    given = [{plain(k): v for k, v in table.items()}.get("name") for table in tables]
    if name not in given:
        if len(given) == len(names):  # unnamed, they are in the URDF's order
            return key
        document[spelt].append({"name": name, "motor": {"mode": "torque"}})
    return f"joint.{[*given, name].index(name) + 1}.{match[2]}"


def rig_file_of(bench: Bench, folder: Path) -> str:
    """The text of a rig file in `folder` that loads as `bench`."""
    tables: dict[str, Any] = {"format": FORMAT} | bench._resolved(defaults=False)
    changes = relocated(bench, folder) | dict.fromkeys(unused_keys(bench))
    for number, joint in enumerate(bench.joint, 1):
        changes[f"joint.{number}.mass"] = joint.mass
        for name in ("viscous", "coulomb") if bench.mechanism.urdf else ():  # 0 is no default here
            changes[f"joint.{number}.friction.{name}"] = getattr(joint.friction, name)
    changes |= with_units_kept(bench)
    # What the URDF gives is left to it.
    given = [key for key in given_by_urdf(bench._resolved()) if key.startswith("joint.")]
    changes |= {key: None for key in given if not key.endswith((".name", ".mode"))}
    if bench.mechanism.file and _urdf_is_on_disk(bench):
        changes["mechanism.urdf"] = None
    for key, value in changes.items():
        if not key.startswith("joint.") or value is not None or _holds(tables, key):
            assign(tables, key, value)
    for table in cast(list[Any], tables["joint"]) if given else ():
        for name in [name for name in ("friction", "limits") if table.get(name) == {}]:
            del table[name]
    return tomlkit.dumps(tables)


def _holds(tables: dict[str, Any], key: str) -> bool:
    """Removing a key that is not there would make the tables on the way to it."""
    _, number, rest = key.split(".", 2)
    return rest in dict(leaves(tables["joint"][int(number) - 1]))


def _urdf_is_on_disk(bench: Bench) -> bool:
    """If its file has since gone or changed, a saved rig must hold the text."""
    try:
        return essentials(bench._locate(bench.mechanism.file or "")) == bench.mechanism.urdf
    except BadUrdf:
        return False


def own_rig_file(path: Path) -> Path:
    """Where changes to the rig at `path` are kept. A URDF is never written to."""
    return refuse_existing(path.with_suffix(".toml")) if is_urdf(path) else path


def relocated(bench: Bench, folder: Path) -> dict[str, Any]:
    """The changes that let a copy of the rig file in `folder` find the files that it names."""

    def moved(name: str) -> str:
        file, colon, rest = name.rpartition(":") if ".py:" in name else (name, "", "")
        path = bench._locate(file)
        same = path.parent.resolve() == (folder / file).parent.resolve()
        return name if same or not path.is_file() else f"{path.resolve().as_posix()}{colon}{rest}"

    named = {key: name for key, name in leaves(bench._resolved()) if key in _FILES}
    new = {k: moved(v) if isinstance(v, str) else [*map(moved, v)] for k, v in named.items()}
    return {key: name for key, name in new.items() if name != named[key]}
