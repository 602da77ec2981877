"""The real window against a real loop process, on the simulated plant."""

import csv
import os
import signal
import time
import tomllib

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLabel, QMenu

from gui._window.dialogs import LOGS, ask_path
from gui._window.notes import Note
from gui._window.stage import Stage
from tests.support.systems import posix_only
from tests.support.window import (
    LEFT,
    arm,
    choose,
    click,
    connected,
    drawn,
    ended,
    enter,
    now,
    open_window,
    opened,
    run_for,
    stop,
    until,
)

ONCE = Qt.ConnectionType.SingleShotConnection
RIG = """\
[mechanism]
kind = "pendulum"

[[joint]]
mass = 0.2
length = 0.25
limits = { position = [-2, 2] }
motor = { mode = "torque", max_torque = 2 }

[controller]   # my own
kind = "law.py:Spring"
stiffness = 4.0   # found by hand
damping = "400 mN m s/rad"

[reference]
position = [0.5]
approach_speed = 2
park = [0]
"""
LAW = """\
from typing import Literal

import rig


class Spring(rig.Controller):
    stiffness: float = rig.parameter(1.0, unit="N m/rad", min=0, max=50)
    damping: float = rig.parameter(0.1, unit="N m s/rad", min=0)
    mischief: Literal["none", "raise"] = "none"
    pull = rig.signal("N m")

    def start(self, state, reference, model):
        print("what a user prints must not upset the window")

    def step(self, state, reference, model):
        if self.mischief == "raise":
            raise ValueError("<b>on purpose</b>")
        self.pull = self.stiffness * (reference.q - state.q)[0]
        return model.gravity(state.q) + self.pull + self.damping * (reference.v - state.v)
"""


@pytest.fixture(scope="module")
def shared(qapp, tmp_path_factory):
    folder = tmp_path_factory.mktemp("live")
    (folder / "rig.toml").write_text(RIG)
    (folder / "law.py").write_text(LAW)
    window = connected(open_window(), folder / "rig.toml", folder / "runs", standby=["pid"])
    yield window
    window.close()


@pytest.fixture
def window(shared, qtbot):
    yield shared
    shared.station.stop()
    until(lambda: not shared.station.live)
    shared.station.clear_fault()
    own = shared.station.project.choices[0]
    shared.tuner.apply(own, dict(own.baseline))


def events(log, kind):
    return [event for event in log.events if event["kind"] == kind]


def test_nothing_runs_until_armed_and_stop_while_arming_never_arms(window):
    assert window.controls.badge.text() == "SIMULATION"
    before = window.station.run
    logs = set(window.station.project.folder.glob("*"))
    click(window.controls.arm)
    QTest.keyClick(window, Qt.Key.Key_Space)
    until(lambda: not window.station.live)
    assert window.station.run is before
    click(window.controls.arm)  # and again, while the new charts are being laid out
    window.station.began.connect(lambda: QTimer.singleShot(0, window.station.stop), ONCE)
    until(lambda: not window.station.live)
    assert window.station.summary is None and not window.panels.runs.shown
    assert set(window.station.project.folder.glob("*")) == logs


def test_tuning_is_checked_applied_at_one_tick_logged_and_reverted(window):
    tuning = window.panels.tuning
    arm(window)
    editor = enter(window, "stiffness", "51")
    assert "stiffness" in tuning.message.text() and "50" in tuning.message.text()
    assert editor.property("mark") == "bad"
    enter(window, "stiffness", "8000mN*m/rad")
    assert editor.text() == "8" and not tuning.message.isVisible()
    run_for(window, 0.1)
    click(tuning.revert)
    run_for(window, 0.1)
    log = stop(window)
    first, second = events(log, "tune")
    assert (first["values"], second["values"]) == ({"stiffness": 8.0}, {"stiffness": 4.0})
    stiffness = np.where((log["t"] > first["t"]) & (log["t"] <= second["t"]), 8.0, 4.0)
    assert log["pull"] == pytest.approx(stiffness * (log["q_ref1"] - log["q1"]))
    assert len(window.station.run.recording) == len(log)


def test_saving_keeps_comments_and_what_was_not_changed(window):
    path = window.station.project.path
    enter(window, "stiffness", "5")
    click(window.panels.tuning.save)
    assert path.read_text() == RIG.replace("4.0 ", "5.0 ")
    enter(window, "stiffness", "4")
    choose(window, "pid")
    click(window.panels.tuning.save)
    table = tomllib.loads(path.read_text())["controller"]
    assert table["kind"] == "pid" and set(table) == {"kind", "kp", "kd"}
    assert "# my own" in path.read_text()
    choose(window, "law.py:Spring")
    click(window.panels.tuning.save)


def test_drag_push_and_switch(window):
    drawing = window.panels.drawing
    arm(window)
    until(lambda: now(window)["q_ref1"] == 0.5)
    drawn(window)

    def pixel(q, share=1.0):
        return drawing.view().pixel(0.25 * share * np.array([np.sin(q), -np.cos(q), 0])).toPoint()

    QTest.mousePress(drawing, LEFT, pos=pixel(0.5))
    for q in np.linspace(0.5, -1.0, 5):
        QTest.mouseMove(drawing, pixel(q))
        window.frame()
        time.sleep(0.03)
    QTest.mouseRelease(drawing, LEFT, pos=pixel(-1.0))
    until(lambda: abs(now(window)["q1"] + 1.0) < 0.02 and abs(now(window)["v_ref1"]) < 0.01)
    drawn(window)

    start = pixel(-1.0, 0.5)
    QTest.mousePress(drawing, LEFT, pos=start)
    QTest.mouseMove(drawing, start + QPoint(0, 60))
    run_for(window, 0.9)
    pushed = now(window)
    QTest.mouseRelease(drawing, LEFT, pos=start)

    choose(window, "pid")
    assert window.station.project.active.kind == "law.py:Spring"  # it waits to be looked over
    run_for(window, 0.5)
    enter(window, "ki", "3")
    click(window.panels.tuning.switch)
    run_for(window, 0.1)
    click(window.controls.park)
    log = ended(window)

    assert np.abs(log["v_ref1"]).max() <= 2 * 1.02  # approach_speed
    push, release = events(log, "push")
    assert push["torque"][0] > 0.1 and release["torque"] == []  # down, on a link out to the left
    assert pushed["q1"] - pushed["q_ref1"] == pytest.approx(push["torque"][0] / 4.0, rel=0.02)
    (switch,) = events(log, "switch")
    assert switch["controller"]["kind"] == "pid" and switch["controller"]["ki"] == [3.0]
    k = np.searchsorted(log["t"], switch["t"])
    assert abs(log["tau_request1"][k + 1] - log["tau_request1"][k]) > 0.3  # PID lacks gravity
    assert np.abs(np.diff(log["tau_sent1"][k - 5 : k + 5])).max() < 0.01
    assert log.status == "completed" and log["q_ref1"][-1] == 0

    # The model knows nothing of the hand: ½ (τ/J) h², with the spring's answer played to it.
    shadow = window.station.run.recording
    until(lambda: "shadow_error1" in shadow.at(pushed["t"]))
    expected = 0.5 * push["torque"][0] / (0.2 * 0.25**2) * 0.05**2
    assert shadow.at(pushed["t"])["shadow_error1"] == pytest.approx(expected, rel=0.05)
    assert abs(shadow.at(push["t"] - 0.01)["shadow_error1"]) < 1e-9


def test_runs_keep_their_numbers_and_are_named_compared_and_reported(window, tmp_path):
    runs, exports = window.panels.runs, window.files.exports
    arm(window)
    first = stop(window)
    click(runs.keep)
    number = runs.shown[0].number
    arm(window)
    enter(window, "stiffness", "6")
    run_for(window, 0.1)
    second = stop(window)
    assert [run.number for run in runs.shown[:2]] == [number + 1, number]
    rig_name = window.station.project.path.parent.name
    assert second.path.name.startswith(f"{rig_name}-run{number + 1}-")

    listing = window.files.list_runs()
    until(lambda: not window.jobs.running)
    cell = listing.table.item
    assert cell(0, 7).text() == "controller.stiffness: 4 → 6"
    error = np.sqrt(np.mean((second["q_ref1"] - second["q1"]) ** 2))
    assert float(cell(0, 5).text().removesuffix(" rad").replace("−", "-")) == pytest.approx(
        error, rel=0.05, abs=5e-4
    )
    cell(1, 0).setText("<b>soft</b>")
    cell(1, 1).setText("rings")
    assert Note.of(first.path) == ("<b>soft</b>", "rings")
    assert any(f"#{number} <b>soft</b>" in each.text() for each in runs.findChildren(QLabel))
    listing.close()

    window.set_units("degrees")
    exports.data(tmp_path / "run.csv", with_units=True)
    exports.report([first.path, second.path], tmp_path / "both.html")
    until(lambda: not window.jobs.running)
    window.set_units("si")
    table = list(csv.DictReader((tmp_path / "run.csv").read_text().splitlines()))
    assert [float(row["q1 [deg]"]) for row in table] == pytest.approx(np.degrees(second["q1"]))
    exported = {name.split()[0] for name in table[0]}
    assert "pull" in exported and set(second.channels) - exported == {"integral1"}
    assert "stiffness changed from 4 to 6" in (tmp_path / "both.html").read_text("utf-8")
    runs.remove(runs.shown[1])
    assert opened(window, first.path).runs.shown[1].number == number
    runs.remove(runs.shown[1])


def _field(window):
    return window.panels.tuning.fields["stiffness"].editors[0]


def _menu(window):
    menu = window.menuBar().findChild(QMenu)
    menu.popup(QPoint(0, 0))
    return menu


def _dialog(window):
    dialog = ask_path(window, "Open", LOGS, print)
    assert QApplication.activeModalWidget() is None
    return dialog.focusWidget() or dialog


@pytest.mark.parametrize(
    ("key", "place"),
    [(Qt.Key.Key_Space, _field), (Qt.Key.Key_Escape, _menu), (Qt.Key.Key_Space, _dialog)],
)
def test_space_and_escape_stop_from_anywhere(window, key, place):
    arm(window)
    widget = place(window)
    QTest.keyClick(widget, key)
    assert window.station.stage is Stage.STOPPING
    if widget.window() is not window:
        widget.window().close()
    assert ended(window).status == "stopped"
    assert _field(window).text() == "4"
    QTest.keyClick(window, Qt.Key.Key_Space)
    assert window.station.stage is Stage.READY


def test_a_fault_is_shown_as_text_and_latches(window):
    arm(window)
    menu = window.panels.tuning.fields["mischief"].editors[0]
    QTest.keyClick(menu, Qt.Key.Key_Down)
    assert ended(window).fault.name == "controller-error"
    assert "controller-error" in window.alarm.title.text()
    assert "<b>on purpose</b>" in window.alarm.text.text()
    assert window.alarm.text.textFormat() == Qt.TextFormat.PlainText
    window.banner.complain("something else")
    assert window.alarm.isVisible() and not window.controls.arm.isEnabled()
    click(window.alarm.buttons[0])
    assert window.controls.arm.isEnabled() and window.station.stage is Stage.READY


def test_a_frozen_window_turns_the_motors_off(window):
    arm(window)
    began = time.monotonic()
    while not window.station.run.finished:  # and no event is handled meanwhile
        assert time.monotonic() - began < 60
        time.sleep(0.05)
    seen = window.station.run.recording.end
    log = ended(window)
    assert log.fault.name == "operator-lost" and log["t"][-1] - seen <= 1.0
    assert window.alarm.text.text().startswith("Clear the fault and arm again.")


def test_a_bad_file_is_a_message_and_the_rig_stays(window, tmp_path):
    project = window.station.project
    (tmp_path / "bad.toml").write_text(RIG.replace("mass", "mas"))
    window.files.open_rig(tmp_path / "bad.toml")
    until(lambda: not window.jobs.running)
    assert "mas" in window.banner.text.text() and window.banner.isVisible()
    assert window.station.project is project and window.controls.arm.isEnabled()


@posix_only
def test_silence_looks_stale_and_a_loop_that_will_not_stop_is_ended(window, monkeypatch):
    monkeypatch.setattr("gui._window.station._KILL", 0.6)
    arm(window)
    os.kill(window.station._host.process.pid, signal.SIGSTOP)
    until(lambda: "No data" in window.panels.scope.notice.text())
    assert window.panels.drawing.stale and window.panels.caption.text() == "stale"
    click(window.controls.stop)
    until(lambda: window.station.stage is Stage.OFFLINE)
    assert "ended unexpectedly" in window.banner.text.text()
    click(window.controls.link)
    until(lambda: window.station.stage is Stage.READY)
