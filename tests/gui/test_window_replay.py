"""Recorded runs in the window: replay, cursors, overlay, export, and what it remembers."""

import csv
import json
import os
import subprocess

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, QSettings, Qt
from PySide6.QtGui import QColor, QImage, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

import rig
from gui._window.display import why_no_window
from gui._window.pages import PAGES
from gui._window.recording import Recording
from gui._window.theme import DARK
from tests.support.rigs import IDEAL, build, preset, rotor
from tests.support.runs import RIG
from tests.support.window import LEFT, click, drawn, open_window, opened, plot, readings, until

SPIN = {"controller": {"kind": "voltage", "value": 30}}


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    pole = {"mass": 0.1, "length": 0.3}
    swinging = {"sim.position": [0, 1], "controller.value": [0.05, 0]}
    benches = {
        "arm": preset("two-link"),
        "heavy": preset("two-link", {"sim.joint.2.mass": 0.3}),
        "pushed": preset("two-link", {"sim.external_torque": [0.3, 0]}),
        "fault": preset("two-link", {"joint.1.limits.speed": 0.5}),
        "rotor": rotor(SPIN),
        "pendulum": preset("pendulum", {"guard.budget": 5}),
        "cart-pole": build("cart-pole", [{"mass": 1, "motor": IDEAL}, pole], swinging),
        "furuta": build("furuta", [{"mass": 1, "length": 0.2, "motor": IDEAL}, pole], swinging),
    }
    return {
        name: rig.simulate(bench, duration=2, log=folder / f"{name}.mcap")
        for name, bench in benches.items()
    }


def test_an_analysis_is_a_signal_that_can_be_found_and_plotted(window, logs):
    run, scope = logs["pendulum"], opened(window, logs["pendulum"].path).scope
    QTest.keyClick(window, Qt.Key.Key_5, Qt.KeyboardModifier.ControlModifier)
    QTest.keyClicks(scope.finder.search, "a1_gravity")
    QTest.keyClick(scope.finder.search, Qt.Key.Key_Return)
    drawn(window)
    assert [(p.chart.traces[0].name, p.chart.unit) for p in scope.plots] == [
        ("a1_gravity", "rad/s^2")
    ]
    # The preset's −m g l sin q over its inertia, the rotor's included.
    pull = -0.12 * 9.81 * 0.15 / (0.0004 + 0.12 * 0.15**2 + 3e-5) * np.sin(run["true_q1"])
    whole = Recording.open(run.path, lambda done: None)
    whole.envelope("a1_gravity", 0, 2, 100)
    live = Recording.live(run._header, run.bench)
    for k, rows in enumerate(np.array_split(run._data, 61)):
        live.append(rows)
        if k == 20:  # ticked part of the way through the run
            live.envelope("a1_gravity", 0, 2, 100)
    for recording in (whole, live):
        shown = [recording.at(run["t"][k])["a1_gravity"] for k in (400, 1000, 1900)]
        assert shown == pytest.approx(pull[[400, 1000, 1900]], abs=0.05)


def pixel(plot, t):
    middle = np.mean(plot.box.viewRange()[1])
    return plot.canvas.mapFromScene(plot.box.mapViewToScene(QPointF(t, middle)))


@pytest.mark.parametrize("name", ["arm", "rotor", "pendulum", "cart-pole", "furuta"])
def test_every_page_of_every_mechanism_fits_and_has_units(window, logs, name):
    panels = opened(window, logs[name].path)
    seen = {}
    for page in PAGES[:-1]:
        panels.scope.show_page(page)
        drawn(window)
        assert panels.scope.plots
        seen |= {p.chart.title: p.canvas.getAxis("left").labelText for p in panels.scope.plots}
    assert window.size().toTuple() == (1366, 768)
    assert "no unit" not in seen.values() and seen["Energy"] == "J"
    assert seen.get("Force 1") == ("N" if name == "cart-pole" else None)
    assert seen["Position 1"] == ("m" if name == "cart-pole" else "rad")
    assert ("Passivity guard" in seen) == (name == "pendulum")
    supplied, *spent, unexplained = panels.ledger.values
    assert sum(spent) == pytest.approx(supplied, rel=0.01)
    assert 0 <= unexplained < 0.02 * supplied


def test_a_hand_on_the_rig_is_unexplained_energy_coming_in(window, logs):
    unexplained = opened(window, logs["pushed"].path).ledger.values[-1]
    assert unexplained == pytest.approx(logs["pushed"]["true_work_external"].max(), rel=0.1)


def test_the_envelope_is_the_motors_whatever_the_compensation(window, logs):
    run = logs["arm"]
    motor, portrait = run.bench.joint[0].motor, opened(window, run.path).portraits[1]
    assert motor.back_emf_compensation < 1
    speeds, _, high = portrait.area.band
    at_the_limit = motor.gear_ratio * motor.torque_constant * motor.max_current
    slow = np.abs(speeds) < 10  # the gears pass 95 % of the power, whichever way it flows
    assert high[slow] == pytest.approx(at_the_limit * np.where(speeds[slow] < 0, 1 / 0.95, 0.95))


def test_a_trigger_holds_the_view_round_a_crossing(window, logs):
    run, panels = logs["arm"], window.panels
    panels.runs.begin(live := Recording.live(run._header, run.bench))
    live.append(run._data[:1200])
    panels.timeline.span = 0.4
    panels.timeline.follow()
    drawn(window)
    position = plot(window, "Position 1")
    QTest.mouseClick(position.canvas.viewport(), Qt.MouseButton.RightButton, pos=pixel(position, 1))
    drawn(window)
    assert position.area.level == pytest.approx(np.mean(position.box.viewRange()[1]), abs=0.02)
    panels.timeline.trigger.level = 1.0
    for start in range(1200, 2000, 100):
        live.append(run._data[start : start + 100])
        panels.frame(0.2)
    crossed = run["t"][np.argmax(run["q1"] >= 1.0)]
    assert not panels.timeline.following and panels.timeline.now == crossed
    assert panels.timeline.start == pytest.approx(crossed - 0.2)
    assert panels.scope.notice.text() == "Caught q1 through 1.000"


def test_replay_moves_the_drawing_and_the_readings(window, logs):
    run, panels = logs["arm"], opened(window, logs["arm"].path)
    assert window.controls.badge.text() == "SIMULATION" and not window.controls.arm.isVisible()
    position = plot(window, "Position 1")
    QTest.mouseClick(position.canvas.viewport(), LEFT, pos=pixel(position, 1.0))
    assert panels.timeline.now == pytest.approx(1.0, abs=0.01)
    panels.timeline.seek(1.0)
    drawn(window)
    assert readings(position)["simulated"] == [round(run["q1"][1000], 3)]
    click(panels.transport.play)
    panels.frame(0.5)
    assert panels.drawing.posture("q") == [run["q1"][1500], run["q2"][1500]]
    panels.frame(60)
    assert panels.timeline.now == run["t"][-1] and not panels.timeline.playing


def test_time_axes_are_linked_and_cursors_give_differences(window, logs, tmp_path):
    run, panels = logs["arm"], opened(window, logs["arm"].path)
    energy = plot(window, "Energy")
    at, none = QPointF(pixel(energy, 1.0)), Qt.KeyboardModifier.NoModifier
    turn = QPoint(), QPoint(0, 360), Qt.MouseButton.NoButton, none, Qt.ScrollPhase.NoScrollPhase
    view = energy.canvas.viewport()
    QApplication.sendEvent(view, QWheelEvent(at, view.mapToGlobal(at), *turn, False))
    drawn(window)
    ((start, end),) = {tuple(each.box.viewRange()[0]) for each in panels.scope.plots}
    assert 0.3 < start < 1 < end < run["t"][-1] - 0.3

    click(panels.transport.cursors)
    drawn(window)
    for cursor, t in zip(energy.cursors, (0.75, 1.25), strict=True):
        cursor.setValue(t)
        cursor.sigDragged.emit(cursor)
    drawn(window)
    a, b = run["energy_potential"][[750, 1250]]
    assert readings(energy)["potential"] == pytest.approx([a, b, b - a], abs=5e-4)
    assert "0.500 s (2 Hz)" in panels.scope.notice.text()

    window.files.exports.data(tmp_path / "cut.csv")
    until(lambda: not window.jobs.running)
    with (tmp_path / "cut.csv").open() as file:
        assert [float(row["q2"]) for row in csv.DictReader(file)] == run["q2"][750:1251].tolist()
    window.files.exports.data(tmp_path / "cut.csv")
    until(lambda: not window.jobs.running)
    assert "already exists" in window.banner.text.text()
    for name in ("view.png", "view.svg"):
        window.files.exports.figure(tmp_path / name)
        until(lambda: not window.jobs.running)
    assert QImage(str(tmp_path / "view.png")).width() == 1600
    drawing = (tmp_path / "view.svg").read_text()
    assert "Torque 2 at the joint" in drawing and "potential" in drawing and "<image" not in drawing


def test_overlay_survives_bad_files_and_other_mechanisms(window, logs, tmp_path):
    (tmp_path / "junk.mcap").write_text("t,q\n")
    paths = logs["arm"].path, tmp_path / "junk.mcap", logs["heavy"].path, logs["cart-pole"].path
    panels = opened(window, *paths)
    assert "not a run log" in window.banner.text.text()
    panels.timeline.seek(1.5)
    drawn(window)
    values = readings(plot(window, "Torque 1"))
    assert values["#2 expected"] == [round(logs["heavy"]["tau1"][1500], 3)] != values["expected"]
    assert "#3 expected" not in values  # which is in N
    panels.runs.lead_with(panels.runs.shown[2])
    drawn(window)
    assert plot(window, "Force 1")
    for run in list(panels.runs.shown):
        panels.runs.remove(run)
    drawn(window)
    assert not panels.scope.plots


def test_saturation_is_marked_with_its_cause(window, logs):
    opened(window, logs["rotor"].path)
    torque = plot(window, "Torque 1")
    assert {cause for _, _, cause in torque.area.saturated} == {"voltage"}
    assert torque.legend.cause == "voltage"
    speeds, low, high = window.panels.portraits[1].area.band
    assert high == pytest.approx(0.1 * (24 - 0.1 * speeds) / 2)  # k (V − k v) / R
    assert low == pytest.approx(0.1 * (-24 - 0.1 * speeds) / 2)


def test_a_fault_shows_cause_value_limit_and_remedy(window, logs):
    opened(window, logs["fault"].path)
    fault = logs["fault"].fault
    assert "too fast" in window.banner.title.text()
    assert window.banner.text.text() == (
        f"Joint 1, value {fault.value:.4g} rad/s, limit 0.5 rad/s. {fault.remedy}"
    )


def test_signals_are_found_by_name_and_the_layout_is_remembered(qtbot, logs, tmp_path):
    def settings():
        return QSettings(str(tmp_path / "window.ini"), QSettings.Format.IniFormat)

    first = open_window(settings())
    scope = opened(first, logs["arm"].path).scope
    scope.find_signal()
    QTest.keyClicks(scope.finder.search, "TRUE curr 2")
    QTest.keyClick(scope.finder.search, Qt.Key.Key_Return)
    first.set_theme("dark")
    first.panels.right.hide()
    first.close()

    second = open_window(settings())
    (only,) = opened(second, logs["arm"].path).scope.plots
    assert [trace.name for trace in only.chart.traces] == ["true_current2"]
    assert only.chart.unit == "A" and second.panels.right.isHidden()
    assert drawn(second).pixelColor(3, 400) == QColor(DARK.window)
    second.set_theme("light")
    second.close()


def command(*arguments, **environment):
    hidden = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    environment |= {key: value for key, value in os.environ.items() if key not in hidden}
    return subprocess.run(
        [RIG, *map(str, arguments)], env=environment, capture_output=True, text=True
    )


def test_a_screenshot_needs_no_display_but_the_window_does(logs, tmp_path):
    picture = tmp_path / "window.png"
    assert command("gui", logs["arm"].path, "--screenshot", picture).returncode == 0
    assert QImage(str(picture)).width() >= 1366
    for arguments, words in (
        (["--screenshot", picture], "already exists"),
        (["--port", "COM3"], "need a rig file"),
        ([], "there is no display"),
    ):
        refused = command("gui", logs["arm"].path, *arguments)
        assert refused.returncode == 2 and words in refused.stderr


def test_a_missing_system_library_is_named(tmp_path, monkeypatch):
    (tmp_path / "libEGL.so.1").touch()
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    assert "lacks a system library" in (reason := why_no_window()) and "libEGL" in reason


def test_the_demo_arms_itself_in_the_window_and_reports(tmp_path):
    places = {"XDG_CONFIG_HOME": str(tmp_path), "TMPDIR": str(tmp_path)}
    done = command("demo", "--duration", 0.2, "--json", QT_QPA_PLATFORM="offscreen", **places)
    assert json.loads(done.stdout)["status"] == "completed", done.stderr
    assert "terminal view" not in done.stderr and "Traceback" not in done.stderr
