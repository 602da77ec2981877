import textwrap
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rig._errors import RigError, suggest
from rig._file.output import refuse_existing
from rig.cli._options import Json, Overwrite, Settings, load_rig
from rig.cli._terminal import print_json, progress_bar

if TYPE_CHECKING:
    from rig._log.run import Run
    from sim._analysis.survey import Survey

ALIASES = ("analyze",)


def _option(metavar: str, text: str, panel: str | None = None) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel=panel, show_default=False)


_RIG, _LOG = partial(_option, panel="For a rig file"), partial(_option, panel="For a log")
Text = str | None


def command(
    file: Annotated[Path, typer.Argument(metavar="LOG|RIG", help="A run log, or a rig file.")],
    only: Annotated[
        list[str] | None, _option("NAME", "Run only this analysis, such as `work`. Repeatable.")
    ] = None,
    what_if: Annotated[
        list[str] | None, _option("KEY=VALUE", "Simulate again with this change. Repeatable.")
    ] = None,
    sensitivity: Annotated[
        Text, _option("METRIC", "Show how a metric, such as `rms_error1`, depends on each key.")
    ] = None,
    duration: Annotated[float | None, _option("SECONDS", "How long each simulation runs.")] = None,
    at: Annotated[
        Text, _RIG("Q1,Q2...", "The posture to analyse. By default, where the reference ends.")
    ] = None,
    velocity: Annotated[Text, _RIG("V1,V2...", "The joints' speeds at that posture.")] = None,
    torque: Annotated[Text, _RIG("T1,T2...", "The motors' torques at that posture.")] = None,
    zeros_of: Annotated[
        Text,
        _RIG("OUTPUT", "Find the zero dynamics of this output, such as `q2` or `tip_x,tip_y`."),
    ] = None,
    lock: Annotated[int | None, _RIG("JOINT", "Find the reaction with this joint locked.")] = None,
    surface: Annotated[
        Text, _RIG("X,Y[,Z]", "Find the reaction with the tip on a surface that has this normal.")
    ] = None,
    start: Annotated[
        float | None, _LOG("SECONDS", "Leave out what comes before this time.")
    ] = None,
    end: Annotated[float | None, _LOG("SECONDS", "Leave out what comes after this time.")] = None,
    passivity: Annotated[
        Text,
        _LOG(
            "PORT", "Check passivity at this port: outside, motors, motor1, supply or controller."
        ),
    ] = None,
    ring_down: Annotated[
        Text, _LOG("CHANNEL", "Measure the decay of this channel, instead of the position's.")
    ] = None,
    report: Annotated[
        Path | None, _option("FILE", "Also write the plots to this HTML page.")
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
    settings: Settings = None,
) -> None:
    """Explain a run, or what a rig can do: saturation, energy, stability and reach."""
    report = report and refuse_existing(report, overwrite)
    from rig import analysis
    from rig._file.paths import parse_settings
    from rig._loop.setup import check_duration
    from sim._analysis.survey import of_rig, of_run

    check_duration(duration)
    of_logs = {"start": start, "end": end, "passivity": passivity, "ring-down": ring_down}
    of_rigs = {"at": at, "velocity": velocity, "torque": torque, "zeros-of": zeros_of}
    of_rigs |= {"lock": lock, "surface": surface}  # type: ignore[dict-item]
    is_log = _is_log(file)
    for name, value in (of_rigs if is_log else of_logs).items():
        if value is not None:
            raise RigError(f"--{name} is for a {'rig file' if is_log else 'log'}. Leave it out.")
    subject: Any
    asked: Survey = {}
    if is_log:
        subject = _read(file, parse_settings(settings or ()))
        survey = of_run(_excerpt(subject, start, end), passivity, ring_down)
        named = {"passivity": passivity, "ring_down": ring_down}
    else:
        subject = load_rig(file, settings)
        state = _values(at), _values(velocity), _values(torque)
        for name, values in zip(("--at", "--velocity", "--torque"), state, strict=True):
            if values and len(values) not in (1, joints := len(subject.joint)):
                raise RigError(
                    f"{name} has {len(values)} values. Give {joints}, one for each joint."
                )
        survey = of_rig(subject, *state, _values(zeros_of), duration)
        named = {"zero_dynamics": zeros_of}
        if lock is not None or surface:
            asked["constrained"] = partial(
                analysis.constrained, subject, *state, lock=lock, surface=_values(surface)
            )
    if what_if:
        changes = parse_settings(what_if, "--what-if")
        asked["what_if"] = partial(analysis.what_if, subject, changes, duration=duration)
    if sensitivity:
        asked["sensitivity"] = partial(
            analysis.sensitivity, subject, sensitivity, duration=duration
        )
    for name in [*(key for key, given in named.items() if given), *(only or ())]:
        if (name := name.replace("-", "_")) not in survey | asked:
            raise RigError(f"--only: there is no '{name}' for this file. {suggest(name, survey)}")
        asked[name] = (survey | asked)[name]
    _present(asked or survey, bool(asked), file, report, overwrite, as_json)


def _values(text: str | None) -> Any:
    return None if text is None else [part.strip() for part in text.strip("[]() ").split(",")]


def _is_log(file: Path) -> bool:
    if file.suffix.lower() == ".mcap" or not file.is_file():
        return file.suffix.lower() == ".mcap"
    try:
        with file.open("rb") as opened:
            return opened.read(5) == b"\x89MCAP"
    except OSError:  # which reading it as a rig file will report
        return False


def _read(file: Path, changes: dict[str, Any]) -> "Run":
    from rig._log.reader import read_log
    from sim._replay.commands import rig_of

    with progress_bar("Reading") as progress:
        run = read_log(file, progress)
    run.bench = rig_of(run, changes)
    return run


def _excerpt(run: "Run", start: float | None, end: float | None) -> "Run":
    from rig._analysis.motion import opened
    from rig._log.run import Run

    first = None if start is None else run["t"].searchsorted(start)
    last = None if end is None else run["t"].searchsorted(end, "right")
    part = Run(run._header, run._data[first:last], run.events, run.path)
    part.bench = run.bench
    opened(part)  # too few ticks are an error, and no refusal
    return part


def _present(
    survey: "Survey", asked: bool, file: Path, report: Path | None, overwrite: bool, as_json: bool
) -> None:
    """What was `asked` for by name is an error if it is refused."""
    if report:
        from gui._report.analysis import section
        from gui._report.page import Section, write_page
    results, refused, sections = {}, {}, []
    with progress_bar("Analysing", len(survey)) as progress:
        for done, (name, analyse) in enumerate(survey.items()):
            progress(done)
            try:
                result = analyse()
            except RigError as error:
                if asked:
                    raise
                refused[name] = str(error)
                continue
            results[name] = result.to_dict()
            sections += [section(result)] if report else []
    reasons = [f"{name}: {why}" for name, why in refused.items()]
    if report:
        sections += [Section("Does not apply", reasons)] if reasons else []
        write_page(report, f"Analysis of {file.name}", sections, overwrite)
    if as_json:
        print_json({"results": results, "refused": refused, "report": report and str(report)})
        return
    blocks = [(f"{each['title']} ({each['basis']})", [each["text"]]) for each in results.values()]
    blocks += [("Does not apply", reasons)] if reasons else []
    blocks += [("Report", [str(report)])] if report else []
    wrap = partial(textwrap.fill, width=96, initial_indent="  ", subsequent_indent="  ")
    print("\n\n".join("\n".join([title, *map(wrap, texts)]) for title, texts in blocks))
