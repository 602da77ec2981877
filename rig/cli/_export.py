from pathlib import Path
from typing import Annotated

import typer

from rig._errors import RigError
from rig.cli._options import Overwrite, Settings, load_rig
from rig.cli._terminal import progress_bar, say

_MODELS = ".xml", ".mjcf", ".urdf"
_RIGS = ".toml", ".urdf"


def command(
    source: Annotated[Path, typer.Argument(metavar="LOG|RIG", help="A run log, or a rig file.")],
    out: Annotated[
        Path,
        typer.Argument(
            metavar="OUT",
            help="For a log, a .csv, .mat, .npz or .mcap file. For a rig, .xml (MJCF) or .urdf.",
        ),
    ],
    settings: Settings = None,
    overwrite: Overwrite = False,
) -> None:
    """Convert a run log to CSV, MATLAB or NumPy, or a rig to MJCF or URDF.

    A cut or damaged log can also be rewritten as a whole one.
    """
    if out.suffix.lower() in _MODELS:
        _export_rig(source, out, settings, overwrite)
    elif source.suffix.lower() in _RIGS or source.is_dir():
        raise RigError(f"Cannot export a rig to {out}: end its name with .xml (MJCF) or .urdf.")
    elif settings:
        raise RigError("--set changes a rig, and a log is exported as it is. Leave it out.")
    else:
        _export_log(source, out, overwrite)


def _export_rig(source: Path, out: Path, settings: list[str] | None, overwrite: bool) -> None:
    from rig._export.export import export_rig
    from rig._file.paths import parse_settings
    from rig._log.reader import read_log

    if source.suffix.lower() == ".mcap":  # the rig that it was recorded on
        bench = read_log(source).bench.replace(parse_settings(settings or ()))
    else:
        bench = load_rig(source, settings)
    for note in export_rig(bench, out, overwrite):
        say(note)
    say(f"Wrote {out}.")


def _export_log(log: Path, out: Path, overwrite: bool) -> None:
    from rig._log.export import check_target, export
    from rig._log.reader import read_log

    check_target(out, overwrite)
    with progress_bar("Exporting", 2) as progress:
        run = read_log(log, progress)
        export(run, out, overwrite, progress=lambda share: progress(1 + share))
    if run.status == "interrupted" and not run.damage:
        end = f"at t = {run['t'][-1]:.10g} s" if len(run) else "before its first tick"
        say(f"{log} was cut off {end}, before its run had ended. Everything before that is intact.")
    say(f"Wrote {len(run)} rows to {out}.")
