"""The names of the window's logs. Each holds its run's number, which therefore never changes."""

import re
from pathlib import Path

from rig._file.bench import Bench
from rig._loop.session import new_log_name


def next_log(bench: Bench, folder: Path) -> Path:
    """Most rig files are rig.toml, which says less than their folder's name."""
    path = bench._path.resolve() if bench._path else Path("rig")
    name = (path.parent.name or path.stem) if path.stem == "rig" else path.stem
    number = 1 + max((number_of(log) or 0 for log in folder.glob("*.mcap")), default=0)
    return new_log_name(f"{name}-run{number}", folder)


def number_of(log: Path) -> int | None:
    found = re.search(r"-run(\d+)-\d{8}-\d{6}", log.stem)
    return int(found[1]) if found else None
