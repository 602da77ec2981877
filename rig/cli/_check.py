from pathlib import Path
from typing import Annotated

import typer

from rig._errors import RigError
from rig.cli._options import Json, Port, Rig, Settings, load_rig
from rig.cli._terminal import confirm, print_json, say, warn

_MARKS = {True: "ok", False: "FAILED", None: "skipped"}


def command(
    rig: Rig,
    port: Port = None,
    yes: Annotated[
        bool,
        typer.Option("--yes", "-y", help="Move without asking, and skip the steps that need you."),
    ] = False,
    write: Annotated[
        bool, typer.Option("--write", help="Write the corrections to the rig file without asking.")
    ] = False,
    accept: Annotated[
        bool,
        typer.Option(
            "--accept",
            help="Also try the stop, the watchdog, the e-stop and the rate with a motor driven, "
            "and write one file to send with a bug report.",
        ),
    ] = False,
    out: Annotated[
        Path | None,
        typer.Option("--out", metavar="FILE", help="Where --accept writes its ZIP file."),
    ] = None,
    as_json: Json = False,
    settings: Settings = None,
) -> None:
    """Check a new rig: the link's delay and rate, the watchdog, the signs and the encoders' scale.

    Each joint moves a few degrees, with limited effort. The motors' constants need not be known.
    """
    if out and not accept:
        raise RigError("--out names the file of --accept. Pass both.")
    bench = load_rig(rig, settings)

    from drivers._lines.proposal import proposing
    from rig._commission.check import Check
    from rig._commission.dialogue import Dialogue
    from rig._commission.evidence import Traffic, write_evidence
    from rig._commission.findings import Finding, Report
    from rig._commission.link import reconnecting
    from rig._commission.record import remember
    from rig._device.clock import RealClock
    from rig._file.edit import edited, own_rig_file, write_edited
    from rig._file.output import refuse_existing
    from rig._loop.session import new_log_name
    from rig._platform import on_ending_signals

    def show(finding: Finding) -> None:
        line = f"{_MARKS[finding.passed]:<8}{finding.name}: {finding.detail}"
        say(line) if as_json else print(line, flush=True)

    report, traffic = Report(), Traffic(RealClock()) if accept else None
    if accept:
        out = refuse_existing(out or new_log_name("acceptance", Path(), ".zip"))
    try:
        with (
            on_ending_signals(_interrupt),
            proposing(bench, port, say),
            reconnecting(bench, port, traffic=traffic) as connect,
        ):
            Check(connect, Dialogue(say, confirm, yes), not yes, show, report).run(bench, accept)
    except BaseException as error:
        report.error = str(error) or type(error).__name__
        raise
    finally:  # a check that went wrong is the one most worth sending
        if out and traffic:
            write_evidence(out, bench, report.as_data(), traffic)
            say(f"Wrote {out}. Send it with any bug report.")
    try:
        remember(bench, report)
    except RigError as error:
        warn(f"The result was not kept, so arming will call this rig unchecked. {error}")
    written, path = False, bench._path
    if report.changes and (source := path):
        say("\n".join(["Corrections:", *(f"  {k} = {v:g}" for k, v in report.changes.items())]))
        path = own_rig_file(source)
        if written := write or (not yes and confirm(f"Write them to {path}?", "Pass --write.")):
            write_edited(source, edited(source, report.changes), path, overwrite=True)
        say(f"Wrote {path}. Check again." if written else "Pass --write to keep them.")
    if as_json:
        print_json(report.as_data() | {"written": written, "file": out and str(out)})
    if not report.passed:
        raise typer.Exit(1)


def _interrupt() -> None:
    raise KeyboardInterrupt
