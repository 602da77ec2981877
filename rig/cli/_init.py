from pathlib import Path
from typing import Annotated

import typer

from rig._presets.project import preset_names, write_project
from rig.cli._terminal import say


def command(
    preset: Annotated[
        str, typer.Argument(metavar="PRESET", help=f"One of: {', '.join(preset_names())}.")
    ],
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write the files.")],
) -> None:
    """Start a project: a commented rig file, a controller to edit, and a test."""
    written = write_project(preset, folder)
    say(f"Wrote {', '.join(path.name for path in written)} in {folder}.")
    say(f"Next: rig sim {folder / 'rig.toml'}")
