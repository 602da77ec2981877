"""Every view of a run gives the same energies by the same names, and torque at a stated place."""

import json

import numpy as np
import pytest
from matplotlib.figure import Figure
from pytest import approx

import rig
from gui._report.changes import changes_in, mark
from gui._report.page import Table
from gui._report.run import run_sections
from gui._window.portraits import torque_band
from rig import analysis
from rig._log.dashboard import Dashboard
from rig._log.run import Run
from rig._loop.summary import describe
from rig._model import parameters
from sim._simulate import simulated
from tests.support.rigs import preset
from tests.support.window import drawn, opened

TERMS = {
    "energy_supplied": "supplied",
    "loss_copper": "lost in copper",
    "loss_gear": "lost in gears",
    "work_actuator": "work at the joints",
    "loss_friction": "lost to friction",
    "energy_unexplained": "unexplained",
}
STALLED = {
    "sim.stop": [{"position": [-1, 0.6]}],
    "sim.delay": 0.012,
    "sim.joint.1.motor.resistance": 2.8,
    "reference.park": None,
}
NOT_CHECKED = "estimated, not checked"


def section(run, title):
    return next(each for each in run_sections(run) if each.title == title)


def terminal(run):
    dashboard = Dashboard(run._header)
    dashboard.update(run._data, [])
    return dashboard.frame(100).plain


def test_every_view_gives_the_same_number_for_each_term(window, tmp_path):
    bench = preset("gearmotor", STALLED)
    run = rig.simulate(bench, duration=4, log=tmp_path / "a.mcap")
    printed = json.loads(json.dumps(simulated(bench, None, 4, keep=False).summary))  # as `rig sim`
    panels, work, shown = opened(window, run.path), analysis.work(run), terminal(run)
    table = {row[0]: row[1:] for row in section(run, "Energy").parts[0].rows}
    bars = dict(
        zip((each.label for each in panels.ledger._entries), panels.ledger.values, strict=True)
    )
    bars["work at the joints"] = panels.runs.shown[0].at(run["t"][-1])["work_actuator"]
    for name, words in TERMS.items():
        joules = run[name][-1]
        views = run.summary[name], printed[name], work[name], table[words][0], bars[words]
        assert views == approx([joules] * 5, rel=1e-12), name
        assert f"{joules:.4g} J {words}" in describe(printed, bench)
        assert f"{words}{joules:+8.3f} J" in shown
        assert table[words][1] == work[f"true_{name}"]
    assert table["supplied"][1] == run["true_energy_supplied"][-1]
    assert run.metrics["energy"] == run["energy_supplied"][-1]
    assert work["unexplained"] == run["energy_unexplained"][-1] > run["electrical_residual"][-1] > 1
    assert NOT_CHECKED not in work.text + shown + describe(printed, bench) + panels.caveat.text()


@pytest.mark.parametrize(
    "changes",
    [{"sim.sensors": []}, {"joint.1.motor.mode": "current"}],
    ids=["no sensor", "no volts"],
)
def test_every_view_says_when_the_electrical_side_is_not_checked(window, tmp_path, changes):
    run = rig.simulate(preset("gearmotor", STALLED | changes), duration=2, log=tmp_path / "a.mcap")
    panels, work = opened(window, run.path), analysis.work(run)
    with pytest.raises(AssertionError) as unmet:
        run.require(energy=0.1)
    report = str(section(run, "Energy").parts[0].rows)
    views = describe(run.summary, run.bench), terminal(run), work.text, panels.caveat.text()
    assert all(NOT_CHECKED in text for text in (*views, report, str(unmet.value)))
    assert run.summary["electrical_residual"] is None and work["electrical_residual"] is None
    panels.scope.show_page("Energy")
    drawn(window)
    traces = [trace.name for plot in panels.scope.plots for trace in plot.chart.traces]
    assert "energy_residual" in traces and "electrical_residual" not in traces


def test_a_geared_joint_has_a_chart_for_each_place(window, tmp_path):
    run = rig.simulate(preset("gearmotor", STALLED), duration=3, log=tmp_path / "a.mcap")
    scope = opened(window, run.path).scope
    scope.show_page("Torque")
    drawn(window)
    joint, request = scope.plots[:2]
    assert {trace.name for trace in joint.chart.traces} == {"tau1", "tau_measured1"}
    assert {trace.name for trace in request.chart.traces} == {"tau_request1", "tau_sent1"}
    assert (joint.area.band[2][-1], request.area.band[2][-1]) == approx((1.155, 1.65), rel=0.01)
    assert joint.legend.stuck and not request.legend.stuck
    _, figure, note = section(run, "Torque").parts
    titles = [axes.get_title("left") for axes in figure.axes]
    assert titles == ["Torque at the joint", "Request before losses"] and "gears stick" in note


def test_the_envelope_is_what_the_joint_gets():
    low, high = torque_band(parameters.describe(preset("gearmotor")), 0, np.array([0.0, 1.0]))
    assert [*low, *high] == approx([-1.155, -1.65 / 0.7, 1.155, 1.155])


def test_a_report_lists_and_marks_each_live_change():
    plain = rig.simulate(preset("gearmotor"), duration=3)
    events = [
        {"t": 0.5, "kind": "tune", "values": {"kp": [90.0]}},
        *({"t": 1 + k / 50, "kind": "target", "position": [k / 10]} for k in range(6)),
        {"t": 2.0, "kind": "switch", "to": 1, "controller": {"kind": "passivity", "kp": [3.0]}},
        {"t": 2.5, "kind": "tune", "values": {"kp": [5.0]}},
    ]
    run = Run(plain._header, plain._data, [plain.events[0], *events, plain.events[-1]])
    sections = run_sections(run)
    assert isinstance(table := sections[1].parts[0], Table)
    assert table.rows == [
        (1, "0.500", "kp changed from 4 to 90"),
        (2, "1.000 to 1.100", "target moved to 0.5"),
        (3, "2.000", "controller changed to passivity: kp = 3"),
        (4, "2.500", "kp changed from 3 to 5"),
    ]
    mark(sections, changes_in(run))
    figures = [part for each in sections for part in each.parts if isinstance(part, Figure)]
    plots = [axes for figure in figures for axes in figure.axes]
    assert len(plots) == 7
    for axes in plots:
        marks = [(text.get_text(), text.get_position()[0]) for text in axes.texts]
        assert marks == [("1", 0.5), ("2", 1), ("3", 2), ("4", 2.5)]
