import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rig._errors import RigError
from rig._file.output import refuse_existing
from rig.cli._options import Json, Overwrite, Port, Rig, Settings, Yes, load_rig
from rig.cli._terminal import confirm, print_json, say

if TYPE_CHECKING:
    from rig._procedures.job import Job
    from rig._procedures.sequence import Live, Operator

_TESTS = (
    "The tests to run. By default: speed, torque, response, breakaway, envelope, swing, resistance "
    "and backlash, or with a load motor map, curve, ripple, backdrive and torque-response. You may "
    "also name heat, endurance, calibrate, all, or FILE.py:Class."
)


def command(
    rig: Rig,
    tests: Annotated[
        list[str] | None, typer.Argument(metavar="[TEST]...", help=_TESTS, show_default=False)
    ] = None,
    port: Port = None,
    logs: Annotated[
        Path | None,
        typer.Option(
            "--logs", metavar="DIR", help="A new folder for the logs. By default, in `runs`."
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            "--out", metavar="FILE", help="The measured rig file. By default, with the logs."
        ),
    ] = None,
    report: Annotated[
        Path | None,
        typer.Option("--report", metavar="FILE", help="The datasheet. By default, with the logs."),
    ] = None,
    junit: Annotated[
        Path | None, typer.Option("--junit", metavar="FILE", help="Write JUnit XML too.")
    ] = None,
    serial: Annotated[
        str, typer.Option("--serial", metavar="TEXT", help="The unit's serial number.")
    ] = "",
    operator: Annotated[
        str,
        typer.Option(
            "--operator", metavar="TEXT", help="The name of the person who runs the test."
        ),
    ] = "",
    batch: Annotated[
        Path | None,
        typer.Option(
            "--batch", metavar="DIR", help="Ask for serial numbers, and test each into this folder."
        ),
    ] = None,
    yes: Yes = False,
    overwrite: Overwrite = False,
    as_json: Json = False,
    settings: Settings = None,
) -> None:
    """Test the actuator, and write its datasheet and a rig file with what was measured.

    With no port, the simulated plant is tested. The exit status is 1 if a limit is not met.
    """
    bench = load_rig(rig, settings)
    single = {
        "--serial": serial,
        "--logs": logs,
        "--out": out,
        "--report": report,
        "--junit": junit,
    }
    for flag in [flag for flag, value in single.items() if value and batch]:
        raise RigError(f"{flag} is for one unit. Leave it out with --batch.")
    for path in filter(None, (out, report, junit)):
        refuse_existing(path, overwrite)

    from gui._report.datasheet import write_datasheet
    from rig._file.paths import parse_settings
    from rig._loop.session import new_log_name
    from rig._procedures.job import Job, Outputs
    from rig._procedures.sequence import Operator

    job = Job(bench, write_datasheet, tests or (), port, parse_settings(settings or ()))
    person = Operator(say, confirm, yes, operator, _show_time if sys.stderr.isatty() else None)
    if batch:
        raise typer.Exit(_measure_batch(job, person, batch, as_json))
    folder = logs or new_log_name(bench, suffix="")
    sheet = job.measure(person, folder, serial, Outputs(report, out, junit, overwrite))
    if as_json:
        print_json(sheet.summary())
    else:
        print(f"{sheet.describe()}\n\nDatasheet  {sheet.report}")
        print(f"Rig file   {sheet.rig}\nLogs       {folder}")
    raise typer.Exit(sheet.exit_status)


def _measure_batch(job: "Job", operator: "Operator", folder: Path, as_json: bool) -> int:
    """Returns the highest exit status of any unit's latest test."""
    from gui._report.batch import write_batch
    from rig._loop.session import new_log_name
    from rig._procedures.batch import read_batch

    statuses: dict[str, int] = {}
    for sheet in job.batch(operator, folder, _next_serial):
        statuses[sheet.conditions.serial] = sheet.exit_status
        if as_json:
            print_json(sheet.summary())
        else:
            print(f"{sheet.describe()}\n{sheet.conditions.serial} is in {sheet.folder}\n")
    if not statuses:
        raise RigError("No unit was tested.")
    batch, page = read_batch([folder]), new_log_name("batch", folder, ".html")
    table = write_batch(page, batch)
    (say if as_json else print)(f"{batch.describe()}\n\nReport  {page}\nTable   {table}")
    return max(statuses.values())


def _next_serial() -> str | None:
    """A second scan of the last unit must not arm the motors while the next is being fitted."""
    from rig._platform import discard_typed_ahead

    sys.stdout.flush()
    discard_typed_ahead()
    question = "Fit the next unit, stand clear, and give its serial number (or `done`): "
    print(question, end="", file=sys.stderr, flush=True)
    line = sys.stdin.readline() if sys.stdin else ""
    if not (line and sys.stdin.isatty()):
        say("")
    return line if line and line.strip().lower() != "done" else None


def _show_time(live: "Live") -> None:
    if live.t % 1 < 0.11:
        print(f"  {live.t:.0f} s", end="\r", file=sys.stderr, flush=True)
