from pathlib import Path
from typing import Annotated

import typer

from rig.cli._options import Json, Overwrite, Settings, load_rig
from rig.cli._terminal import print_json, progress_bar, say


def command(
    log: Annotated[Path, typer.Argument(metavar="LOG", help="A run log.")],
    rig: Annotated[
        Path | None,
        typer.Option(
            "--rig", metavar="RIG", help="Use this rig file instead of the one in the log."
        ),
    ] = None,
    model: Annotated[
        bool,
        typer.Option(
            "--model", help="Feed the logged commands to the model, and compare the motion."
        ),
    ] = False,
    tolerance: Annotated[
        float | None,
        typer.Option(metavar="SIZE", help="The largest difference that still matches, in SI."),
    ] = None,
    write_test: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write a regression test for the log's fault."),
    ] = None,
    report: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write an HTML page that plots one over the other."),
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
    settings: Settings = None,
) -> None:
    """Feed a log's measurements to a controller, and compare the commands. Nothing moves.

    The exit status is 1 if they differ.
    """
    from rig._file.output import refuse_existing
    from rig._file.paths import parse_settings
    from rig._log.reader import read_log
    from sim._replay import regression
    from sim._replay.commands import rig_of
    from sim._replay.comparison import compare, describe

    write_test, report = (
        path and refuse_existing(path, overwrite) for path in (write_test, report)
    )
    recorded = read_log(log)
    bench = load_rig(rig, settings) if rig else rig_of(recorded, parse_settings(settings or ()))
    if write_test:
        fails = regression.write_test(recorded, bench, write_test, overwrite)
        if not fails:
            say(
                "Warning: the test passes already, so the model does not explain this fault. Add "
                "what the bench had to its CHANGES, such as sim.delay or sim.push."
            )
        say(f"Wrote {write_test}. Run it with: pytest {write_test}")
    with progress_bar("Replaying", len(recorded)) as progress:
        comparison = compare(recorded, bench, model, tolerance, progress)
    summary = comparison.summary()
    if report:
        from gui._report.page import write_page
        from gui._report.replay import replay_sections

        sections = replay_sections(comparison, describe(summary, model))
        write_page(report, f"Replay of {log.name}", sections, overwrite)
    if as_json:
        print_json(summary)
    else:
        print(describe(summary, model), flush=True)
    if comparison.fault:
        say(f"The replay ends in a fault. {comparison.fault}")
    raise typer.Exit(int(summary["matches"] is False))
