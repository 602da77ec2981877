"""Changing values in a user's rig file while keeping its comments and layout."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit

from rig._file.bench import Bench
from rig._file.paths import assign


def edited(path: Path, changes: Mapping[str, Any]) -> str:
    """The file's text with dotted keys changed (None removes one), checked to be a valid rig."""
    document = tomlkit.parse(path.read_text(encoding="utf-8-sig"))
    for key, value in changes.items():
        assign(document, key, value.tolist() if hasattr(value, "tolist") else value)
    text = tomlkit.dumps(document)
    Bench._from_data(tomlkit.parse(text).unwrap(), path)
    return text
