"""Changing values in a user's rig file while keeping its comments and layout."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit

from rig._file.bench import Bench
from rig._file.paths import assign, leaves

_FILES = ("measure.tests", "controller.kind", "driver.kind", "reference.file")


def edited(path: Path, changes: Mapping[str, Any]) -> str:
    """The file's text with dotted keys changed (None removes one), checked to be a valid rig."""
    document = tomlkit.parse(path.read_text(encoding="utf-8-sig"))
    for key, value in changes.items():
        assign(document, key, value.tolist() if hasattr(value, "tolist") else value)
    text = tomlkit.dumps(document)
    Bench._from_data(tomlkit.parse(text).unwrap(), path)
    return text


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
