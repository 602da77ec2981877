from pathlib import Path
from typing import Annotated

import typer

from rig._errors import RigError
from rig.cli._options import FromFit, Json, Overwrite, Rig, Settings, load_rig
from rig.cli._terminal import print_json, say

_GAIN = "A gain to search, as in `controller.kp=10..1000`. `kp.2` is joint 2's. Repeatable."
_VARY = "A key of the plant to vary, as for `rig sweep`: `joint.1.mass=0.8..1.2`. Repeatable."


def command(
    rig: Rig,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The tuned rig file to write.")],
    gain: Annotated[list[str] | None, typer.Option(metavar="KEY=RANGE", help=_GAIN)] = None,
    vary: Annotated[list[str] | None, typer.Option(metavar="KEY=RANGE", help=_VARY)] = None,
    from_fit: FromFit = False,
    seed: Annotated[int, typer.Option(metavar="S", help="The same seed gives the same gains.")] = 0,
    duration: Annotated[
        float, typer.Option(metavar="SECONDS", help="The length of each run.")
    ] = 10.0,
    workers: Annotated[
        int | None, typer.Option(metavar="N", help="Processes to use. By default, one per core.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The HTML page. By default, beside --out.")
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
    settings: Settings = None,
) -> None:
    """Search for gains that meet the rig file's requirements, in simulation.

    The winner is checked on plants that the search did not see. The exit status is 1 unless it
    passes on 95 % of them.
    """
    bench = load_rig(rig, settings)

    from rig._file.edit import edited, relocated
    from rig._file.output import new_file, refuse_existing
    from rig._file.paths import parse_settings
    from rig._file.urdf_rig import is_urdf
    from sim._tune.gains import Gains
    from sim._tune.tune import tune
    from sim._tune.wording import describe

    gains, out = Gains(bench, gain or ()), refuse_existing(out, overwrite)
    if is_urdf(out):
        raise RigError(f"--out {out}: a URDF has no place for gains. Give a .toml name.")
    report = refuse_existing(report or out.with_suffix(".html"), overwrite)
    if report.resolve() in (out.resolve(), rig.resolve()):
        raise RigError(f"{report} cannot be both a rig file and the report. Choose another name.")
    tuning = tune(
        bench,
        gains,
        vary or (),
        from_fit=from_fit,
        seed=seed,
        duration=duration,
        workers=workers,
        progress=say,
    )
    if tuning.met:
        changes = parse_settings(settings or ()) | tuning.changes | relocated(bench, out.parent)
        text = edited(bench._path or rig, changes)
        with new_file(out, overwrite) as draft:
            draft.write_text(text, encoding="utf-8")

    from gui._report.page import write_page
    from gui._report.tune import tune_sections

    sections = tune_sections(bench, tuning, duration)
    write_page(report, f"Tuning of {bench.name or rig}", sections, overwrite)
    summary = tuning.summary() | {"out": str(out) if tuning.met else None, "report": str(report)}
    if as_json:
        print_json(summary)
    else:
        print(describe(summary))
    say(f"Wrote {out} and {report}." if tuning.met else f"Wrote {report}, and no rig file.")
    raise typer.Exit(int(not tuning.met))
