from pathlib import Path
from typing import Annotated

import typer

from rig._errors import RigError
from rig._file.output import refuse_existing
from rig.cli._options import Overwrite, load_rig
from rig.cli._terminal import progress_bar


def command(
    logs: Annotated[
        list[Path], typer.Argument(metavar="LOG...", help="Run logs, or folders of `rig measure`.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(
            "--out", metavar="FILE", help="The HTML page. By default, beside the first log."
        ),
    ] = None,
    rig: Annotated[
        Path | None,
        typer.Option("--rig", metavar="RIG", help="Also show how well this model predicts them."),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write one self-contained HTML page of tracking, torque, saturation, energy and timing.

    The logs of one `rig measure` give its datasheet. Those of many units, or their folders, give
    the report of the batch, with a CSV table beside it.
    """
    from gui._report.batch import write_batch
    from gui._report.logs import write_report
    from rig._log.reader import read_log
    from rig._log.run import Run
    from rig._procedures.gather import gather

    found = gather(logs)
    if not isinstance(found, list):
        if rig:
            raise RigError("--rig is for the logs of runs. Leave it out for a batch.")
        whole = len(logs) == 1 and logs[0].is_dir()
        page = (out or (logs[0] if whole else Path()) / "batch.html").with_suffix(".html")
        table = write_batch(page, found, overwrite)
        print(f"{found.describe()}\n{page}\n{table}")
        return
    logs = found
    with progress_bar("Writing the report", len(logs) + 1) as progress:
        runs: list[Run] = []
        for log in logs:
            runs.append(read_log(log, lambda share: progress(len(runs) + share)))
        out = refuse_existing(out or logs[0].with_suffix(".html"), overwrite)
        write_report(out, runs, overwrite, load_rig(rig, None) if rig else None)
    print(out)
