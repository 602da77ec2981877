from pathlib import Path
from typing import Annotated

import typer

from rig.cli._options import Json, Overwrite, Rig, Settings, load_rig
from rig.cli._terminal import print_json, progress_bar, say


def command(
    rig: Rig,
    out: Annotated[
        Path | None,
        typer.Option(
            "--out",
            metavar="FILE",
            help="The CSV file to write. By default, the rig file's reference.",
        ),
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
    settings: Settings = None,
) -> None:
    """Optimise the move in the rig file's `plan` within its limits, and save it as a reference."""
    bench = load_rig(rig, settings)

    from rig._file.output import refuse_existing
    from rig._plan.planner import describe_plan, optimise, request, summary, write

    attempts, own = request(bench).attempts, bench._locate(bench.reference.file or "plan.csv")
    out = refuse_existing(out or own, overwrite)
    with progress_bar("Planning", attempts) as progress:
        trajectory = optimise(bench, progress)
    write(trajectory, out, overwrite)
    if as_json:
        print_json(summary(trajectory) | {"file": str(out)})
    else:
        print(describe_plan(trajectory, bench))
    say(f"Wrote {out}.")
    if out != own or not bench.reference.file:
        say('To follow it, name it in [reference] with kind = "csv", and use the "tvlqr" law.')
