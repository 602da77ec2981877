"""Which signals each page plots, for the channels that a run has."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gui._station.shadow import HORIZON
from gui._window.joints import joint_name
from gui._window.recording import Recording
from gui._window.theme import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, RED, SKY
from rig._log.account import NAMES, is_checked
from rig._log.places import Place, places
from rig._loop.sensors import readings

PAGES = ("Overview", "Torque", "Energy", "Motion", "Signals")
_COLOURS = (BLUE, ORANGE, GREEN, PURPLE, RED, SKY, INK, GREY)
_TORQUES = {"requested": (ORANGE, "thin", False), "": (GREEN, "thin", False)}
_MOST_APART = 3  # joints that have charts of their own; more share them
_FOR_OVERLAYS = (PURPLE, INK, RED, SKY, GREEN, ORANGE, BLUE, GREY)


class Trace(NamedTuple):
    name: str
    label: str  # "" for where the channel's values come from: measured, estimated or simulated
    colour: int
    style: str = "bold"  # or "thin" or "dashed", for a trace that another often lies on
    compared: bool = False  # overlaid runs show it too
    run: int = 0


class Chart(NamedTuple):
    title: str
    unit: str
    traces: tuple[Trace, ...]
    joint: int = 0  # from 1, on a torque chart: whose feasible band and saturation to show
    place: Place | None = None  # and where in its drive train
    shared: tuple[int, ...] = ()  # on a torque chart of many joints: whose saturation to show


def run_colour(index: int) -> int:
    """An overlaid run's colour, wherever it has one trace."""
    return _FOR_OVERLAYS[(index - 1) % len(_FOR_OVERLAYS)] if index else BLUE


def charts(page: str, runs: Sequence[Recording], picked: Sequence[str], joint: int) -> list[Chart]:
    """The first run decides the charts, and the others are laid over it. Joint 0 is all of them."""
    joints = [joint] if joint else list(range(1, len(runs[0].bench.joint) + 1))
    makers = {"Overview": _overview, "Torque": _torques, "Energy": _energy, "Motion": _motion}
    if not runs[0].is_run:
        makers = dict.fromkeys(makers, _readings)
    wanted = makers[page](runs[0], joints) if page in makers else _picked(runs[0], picked)
    return [chart for each in wanted if (chart := _settle(each, runs)).traces]


def _settle(chart: Chart, runs: Sequence[Recording]) -> Chart:
    own = [trace for trace in chart.traces if trace.name in runs[0].channels]
    if not own:
        return chart._replace(traces=())
    unit = runs[0].channels[own[0].name].unit
    used = {trace.colour for trace in own}
    spare = [colour for colour in _FOR_OVERLAYS if colour not in used] or [INK]
    laid = [
        trace._replace(run=k)
        for k, run in enumerate(runs[1:], 1)
        for trace in own
        if trace.compared and trace.name in run.channels and run.channels[trace.name].unit == unit
    ]
    if sum(trace.compared for trace in own) > len(spare):  # each keeps its joint's colour
        laid = [trace._replace(style="dashed") for trace in laid]
    else:
        laid = [trace._replace(colour=spare[k % len(spare)]) for k, trace in enumerate(laid)]

    def labelled(trace: Trace) -> Trace:
        text = trace.label or runs[trace.run].channels[trace.name].source
        return trace._replace(label=f"#{runs[trace.run].number} {text}" if trace.run else text)

    limited = f"limit{chart.joint}" in runs[0].channels  # a twin's own log knows of no limits
    traces = tuple(map(labelled, own + laid))
    shared = tuple(n for n in chart.shared if f"limit{n}" in runs[0].channels)
    return chart._replace(unit=unit, traces=traces, joint=chart.joint * limited, shared=shared)


def _chart(title: str, *traces: Trace) -> Chart:
    return Chart(title, "", traces)


def _driven(run: Recording, joints: list[int]) -> list[int]:
    return [n for n in joints if run.bench.joint[n - 1].motor]


def _each(run: Recording, joints: list[int], title: str, name: str) -> Iterator[Chart]:
    """One signal of every joint: on one chart, unless their units differ."""
    by_unit: dict[str, list[Trace]] = {}
    for n in joints:
        if channel := run.channels.get(f"{name}{n}"):
            guessed = name in _SENSED and channel.source == "estimated"
            text = joint_name(run.bench, n) + ", est." * guessed
            trace = Trace(channel.name, text, _COLOURS[n - 1], compared=True)
            by_unit.setdefault(channel.unit, []).append(trace)
    for traces in by_unit.values():
        yield _chart(title, *traces)


# These could pass for measured.
_SENSED = ("v", "voltage", "current", "temperature_estimate", "tau", "tau_spring")


def _position(n: int) -> Chart:
    return _chart(
        f"Position {n}",
        Trace(f"q_ref{n}", "reference", GREY, "dashed"),
        Trace(f"q_shadow{n}", "shadow", ORANGE, "thin"),
        Trace(f"q{n}", "", BLUE, compared=True),
    )


def _torque(run: Recording, n: int) -> Iterator[Chart]:
    """At the joint, and then at the request if that is another place."""
    for place in places(run.bench, run.channels, n - 1):
        traces = [
            Trace(name, words, *_TORQUES.get(words, (BLUE, "bold", True)))
            for name, words in place.traces.items()
        ]
        if not any(trace.compared for trace in traces):
            traces[0] = traces[0]._replace(colour=BLUE, style="bold", compared=True)
        traces.sort(key=lambda trace: trace.compared)  # drawn last, and so on top
        yield Chart(f"{place.subject} {n}", "", tuple(traces), n, place)


_LOAD_MOTOR = _chart(
    "Load motor",
    Trace("load_tau_request", "requested", ORANGE, "thin"),
    Trace("load_tau", "on the joint", BLUE, compared=True),
)
_STORED = _chart(
    "Energy",
    Trace("energy_kinetic", "kinetic", ORANGE),
    Trace("energy_potential", "potential", GREEN),
    Trace("energy_total", "total", BLUE, compared=True),
)


def _positions(run: Recording, joints: list[int]) -> Iterator[Chart]:
    if len(joints) <= _MOST_APART:
        return map(_position, joints)
    return _each(run, joints, "Position", "q")


def _shared_torque(run: Recording, joints: list[int]) -> Iterator[Chart]:
    measured = all(f"tau_measured{n}" in run.channels for n in joints)
    for slides, title in ((False, "Torque at the joint"), (True, "Force at the joint")):
        some = [n for n in joints if run.bench.sliding[n - 1] == slides]
        for chart in _each(run, some, title, "tau_measured" if measured else "tau"):
            yield chart._replace(shared=tuple(some))


def _overview(run: Recording, joints: list[int]) -> Iterator[Chart]:
    yield from _positions(run, joints)
    driven = _driven(run, joints)
    if len(joints) <= _MOST_APART:
        yield from (next(_torque(run, n)) for n in driven)
    else:
        yield from _each(run, driven, "Tracking error", "error")
        yield from _shared_torque(run, driven)
    yield _LOAD_MOTOR
    yield _STORED
    yield from _sensors(run, [each.name for each in readings(run.bench)])


def _torques(run: Recording, joints: list[int]) -> Iterator[Chart]:
    if len(joints) <= _MOST_APART:
        yield from (chart for n in _driven(run, joints) for chart in _torque(run, n))
    else:
        yield from _shared_torque(run, _driven(run, joints))
    yield _LOAD_MOTOR
    yield from _each(run, joints, "Spring torque", "tau_spring")
    yield from _each(run, joints, "Voltage", "voltage")
    measured = any(name.startswith("current_measured") for name in run.channels)
    yield from _each(run, joints, "Current", "current_measured" if measured else "current")
    yield from _each(run, joints, "Winding", "temperature_estimate")


def ledger(run: Recording) -> list[Trace]:
    """What came in, where it went, and what is unexplained. An ideal drive puts in only work."""
    pushes = {"work_external": SKY}  # as a force sensor measures it
    colours = {"energy_supplied": BLUE, **pushes, "loss_copper": RED, "loss_gear": GREY}
    if "energy_supplied" not in run.channels:
        colours = {"work_actuator": BLUE, **pushes}
    colours |= {"loss_friction": ORANGE, "energy_stored": GREEN, "energy_unexplained": PURPLE}
    return [
        Trace(name, NAMES[name], colour, compared=colour == BLUE)
        for name, colour in colours.items()
        if name in run.channels
    ]


def _energy(run: Recording, joints: list[int]) -> Iterator[Chart]:
    yield _STORED
    yield _chart("Ledger", *ledger(run))
    electrical = [Trace("electrical_residual", "electrical", RED)] * is_checked(run.channels)
    yield _chart(
        "Residuals",
        Trace("energy_unexplained", NAMES["energy_unexplained"], PURPLE, "thin"),
        *electrical,
        Trace("energy_residual", "mechanical", BLUE, compared=True),
    )
    yield from _each(run, _driven(run, joints), "Power", "power")
    yield _chart("Passivity guard", Trace("guard_balance", "balance", GREEN, compared=True))


def _motion(run: Recording, joints: list[int]) -> Iterator[Chart]:
    yield from _positions(run, joints)
    yield from _each(run, _driven(run, joints), "Tracking error", "error")
    yield from _each(run, joints, "Velocity", "v")
    yield from _each(run, joints, f"Off the {HORIZON * 1e3:g} ms shadow", "shadow_error")


def _sensors(run: Recording, names: list[str]) -> Iterator[Chart]:
    return (chart._replace(title="Sensors") for chart in _picked(run, names))


def _readings(run: Recording, joints: list[int]) -> Iterator[Chart]:
    """All that a rig tells while its motors are off."""
    yield from _positions(run, joints)
    yield from _each(run, joints, "Current", "current_measured")
    yield from _each(run, joints, "Torque", "tau_measured")
    others = [name for name in run.channels if not re.fullmatch(r"t|(q|\w+_measured)\d", name)]
    declared = {reading.name for reading in readings(run.bench)}
    # Counts and times are the link's own, and wait on the Signals page.
    yield from _sensors(
        run, [k for k in others if k in declared or run.channels[k].unit not in ("", "s")]
    )


def _picked(run: Recording, picked: Sequence[str]) -> Iterator[Chart]:
    """A chart for each unit, with as many signals as there are colours to tell apart."""
    by_unit: dict[str, list[str]] = {}
    for name in picked:
        if name in run.channels:
            by_unit.setdefault(run.channels[name].unit, []).append(name)
    most = 4
    for names in by_unit.values():
        for start in range(0, len(names), most):
            some = zip(names[start : start + most], _COLOURS, strict=False)
            yield _chart("Signals", *(Trace(name, name, c, compared=True) for name, c in some))
