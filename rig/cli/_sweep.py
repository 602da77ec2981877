from pathlib import Path
from typing import Annotated

import typer

from rig.cli._options import FromFit, Json, Overwrite, Rig, Settings, load_rig
from rig.cli._terminal import print_json, progress_bar

_VARY = (
    "A key to vary. `joint.1.mass=0.8..1.2` draws at random; `controller.kp=50..200:4` and "
    "`controller.kp=50,100,200` are grids. Repeatable."
)


def command(
    rig: Rig,
    vary: Annotated[list[str] | None, typer.Option(metavar="KEY=RANGE", help=_VARY)] = None,
    from_fit: FromFit = False,
    runs: Annotated[
        int | None,
        typer.Option(metavar="N", help="How many runs. By default 200, or a whole grid."),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="S", help="The same seed gives the same runs.")] = 0,
    duration: Annotated[
        float, typer.Option(metavar="SECONDS", help="The length of each run.")
    ] = 10.0,
    workers: Annotated[
        int | None, typer.Option(metavar="N", help="Processes to use. By default, one per core.")
    ] = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
    ] = None,
    no_margins: Annotated[
        bool, typer.Option("--no-margins", help="Skip the search for delay and gain margins.")
    ] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The CSV file. By default, in `runs`.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The HTML page. By default, beside the CSV.")
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
    settings: Settings = None,
) -> None:
    """Simulate many variants of the plant or the gains, against the rig file's requirements.

    The controller keeps its nominal model. The exit status is 1 unless every run passes.
    """
    bench = load_rig(rig, settings)

    from sim._sweep.plan import Plan
    from sim._sweep.sweep import outputs, sweep
    from sim._sweep.wording import describe

    plan = Plan(bench, vary or (), runs, seed, from_fit)
    out, report = outputs(bench, out, report, overwrite)
    with progress_bar("Sweeping") as progress:
        findings = sweep(
            bench,
            plan,
            duration,
            out,
            workers=workers,
            cluster=cluster,
            margins=not no_margins,
            progress=progress,
        )

    from gui._report.page import write_page
    from gui._report.sweep import sweep_sections

    given = [str(rig), *(word for setting in settings or () for word in ("--set", setting))]
    summary = findings.summary(given) | {"csv": str(out), "report": str(report)}
    write_page(
        report, f"Sweep of {bench.name or rig}", sweep_sections(findings, summary), overwrite
    )
    if as_json:
        print_json(summary)
    else:
        print(describe(summary, bool(findings.bounds)))
    raise typer.Exit(int(findings.interrupted or not findings.passed.all()))
