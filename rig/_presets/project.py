"""Finding a preset, and writing it out as a user's project."""

import tomllib
from pathlib import Path

from rig._errors import RigError, suggest
from rig._file.output import cannot_write, new_file, refuse_existing

_RIGS = Path(__file__).parent / "rigs"
_STARTER = Path(__file__).parent / "starter"


def _presets() -> dict[str, Path]:
    """NAME.toml, or NAME/rig.toml for a rig that names files beside it."""
    alone = {path.stem: path for path in _RIGS.glob("*.toml")}
    return alone | {path.parent.name: path for path in _RIGS.glob("*/rig.toml")}


def preset_names() -> list[str]:
    return sorted(_presets())


def preset_path(name: str) -> Path:
    if name.lower() not in preset_names():
        raise RigError(f"There is no preset '{name}'. {suggest(name, preset_names())}")
    return _presets()[name.lower()]


def write_project(preset: str, folder: Path) -> list[Path]:
    """Write every file or, if one exists already, none."""
    rig = preset_path(preset)
    sources = {"rig.toml": rig}
    sources |= {path.stem: path for path in sorted(_STARTER.glob("*.template"))}
    if "plan" in tomllib.loads(rig.read_text("utf-8")):  # it swings up, so its law must balance
        sources |= {path.stem: path for path in sorted(_STARTER.glob("balance/*.template"))}
    # A preset's own folder may replace the starter's files, and hold those that its rig names.
    for path in sorted((_RIGS / preset.lower()).glob("*")):
        sources[path.name.removesuffix(".template")] = path
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise cannot_write(folder, error) from None
    targets = [refuse_existing(folder / name) for name in sources]
    for target, source in zip(targets, sources.values(), strict=True):
        with new_file(target) as draft:
            draft.write_bytes(source.read_bytes())
    return targets
