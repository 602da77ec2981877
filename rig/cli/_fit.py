from pathlib import Path
from typing import Annotated, Any

import typer

from rig._errors import RigError
from rig._file.output import refuse_existing
from rig.cli._options import Command, Json, Overwrite, Rig, Settings, load_rig
from rig.cli._terminal import print_json, say


class PARSER(Command):
    """Gives `--validate` and `--test` every file up to the next option, and not only one."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spelt: list[str] = []
        option = ""
        for word in args:
            if word.startswith("-"):
                option = word.partition("=")[0]
            elif option in ("--validate", "--test") and spelt[-1] != option:
                spelt.append(option)
            spelt.append(word)
        return super().parse_args(ctx, spelt)


def _option(name: str, metavar: str, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text)


def command(
    rig: Rig,
    data: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[DATA]...", help="Run logs, or CSV, MAT or NPZ files, to fit."),
    ] = None,
    validate: Annotated[
        list[Path] | None,
        _option("--validate", "DATA...", "Other runs, used to choose the model's terms."),
    ] = None,
    test: Annotated[
        list[Path] | None,
        _option("--test", "DATA...", "Runs that are only scored. With no DATA, nothing is fitted."),
    ] = None,
    out: Annotated[Path | None, _option("--out", "FILE", "Write the fitted rig file.")] = None,
    columns: Annotated[
        list[str] | None,
        _option(
            "--column",
            "SIGNAL=NAME",
            "The column that holds t, q1, v1, tau1, voltage1, current1 or enabled. A unit or scale "
            "may follow, as in `q1=angle:deg` or `'voltage1=pwm:12 V / 255'`, and `-angle` "
            "reverses it. Repeatable.",
        ),
    ] = None,
    rate: Annotated[
        float | None, _option("--rate", "HZ", "The sample rate of a file that has no time column.")
    ] = None,
    keep: Annotated[
        list[str] | None, _option("--keep", "KEY", "Leave this key as it is. Repeatable.")
    ] = None,
    report: Annotated[
        Path | None, _option("--report", "FILE", "Write an HTML page of the fit.")
    ] = None,
    window: Annotated[
        float, _option("--window", "SECONDS", "How far ahead the score predicts.")
    ] = 0.5,
    cutoff: Annotated[
        float,
        _option("--cutoff", "HZ", "The cutoff of the filter for each prediction's starting state."),
    ] = 5.0,
    as_json: Json = False,
    overwrite: Overwrite = False,
    settings: Settings = None,
) -> None:
    """Fit the rig's model to recorded runs, so that its simulation predicts the bench.

    The exit status is 1 if the fit is not to be trusted.
    """
    bench, named = load_rig(rig, settings), _named(columns or [])
    outputs = [refuse_existing(path, overwrite).resolve() for path in (out, report) if path]
    inputs = [path.resolve() for path in (*(data or ()), *(validate or ()), *(test or ()))]
    if out and not data:
        raise RigError("--out writes a fitted rig, and there is no data to fit. Give some.")
    if len({*outputs} - {*inputs}) < len(outputs) or (report and outputs[-1] == rig.resolve()):
        raise RigError("--out and --report each need a file of their own. Choose another name.")

    from sim._fit.fit import fit

    result = fit(
        bench,
        data or (),
        validate=validate or (),
        test=test or (),
        columns=named,
        rate=rate,
        keep=keep or (),
        window=window,
        cutoff=cutoff,
        progress=lambda share, stage: say(f"{share:4.0%} {stage}"),
    )
    for note in result.notes:
        if as_json or note not in result.failures:
            say(f"{'FAILED' if note in result.failures else 'Note'}: {note}")
    saved = "Nothing was saved: add --out FILE for the fitted rig."
    if out and result.failures and out.exists():
        out, saved = None, f"{out} is left as it was, since the fit failed."
    elif out:
        result.save(out, overwrite=overwrite)
        saved = f"Wrote {out}{', although the fit failed' if result.failures else ''}."
    if report:
        from gui._report.fit import write_fit_report

        write_fit_report(report, result, overwrite)
    if as_json:
        print_json(result.summary | {"out": out and str(out)})
    else:
        print(result)
    if data and not as_json:
        say(saved)
    raise typer.Exit(int(bool(result.failures)))


def _named(columns: list[str]) -> dict[str, str]:
    named: dict[str, str] = {}
    for column in columns:
        signal, _, name = (part.strip() for part in column.partition("="))
        if not signal or not name or signal.lower() in named:
            raise RigError(
                f"--column {column}: write SIGNAL=NAME once for each signal, as in q1=angle."
            )
        named[signal.lower()] = name
    return named
