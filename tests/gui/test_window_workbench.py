"""The window before and between runs: starting, the rig with its motors off, and a lost link."""

import math
import sys

import pytest
from PySide6.QtCore import QPoint, QSettings
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QComboBox, QLineEdit, QWidget

import rig
from gui._window.stage import Stage, Target
from rig._presets.project import preset_names, preset_path
from sim._sweep.workers import cores
from sim._twin.process import running_twin
from tests.support.rigs import preset
from tests.support.window import (
    LEFT,
    arm,
    click,
    connected,
    drawn,
    ended,
    enter,
    open_window,
    opened,
    plot,
    readings,
    run_for,
    stop,
    until,
)

HELD = {"reference": {"position": [1.0], "approach_speed": 5}, "loop.rate": 250}
HELD |= {"controller": {"kind": "passivity", "kp": 1, "kd": 0.1}}


def test_an_empty_window_offers_presets_and_then_recent_rigs(qtbot, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = QSettings(str(tmp_path / "window.ini"), QSettings.Format.IniFormat)
    window = open_window(settings)
    window.show_start()
    window.files.open_rig(tmp_path / "missing.toml")
    until(lambda: not window.jobs.running)
    assert window.banner.isVisible() and "missing.toml" in window.banner.text.text()
    tiles = window.start.presets
    assert not any(tiles.item(k).icon().isNull() for k in range(len(preset_names())))
    place = tiles.visualItemRect(tiles.item(preset_names().index("pendulum"))).center()
    QTest.mouseClick(tiles.viewport(), LEFT, pos=place)
    until(lambda: window.station.project)
    assert window.station.project.path == preset_path("pendulum") and window.panels.isVisible()
    window.files._save_rig(tmp_path / "mine.toml", False)
    window.close()

    window = open_window(settings)
    window.show_start()
    (recent,) = window.start.recent_buttons
    until(recent.isVisible)
    click(recent)
    until(lambda: not window.jobs.running)
    assert window.station.project.path.name == "mine.toml"
    window.close()


def places(window):
    drawn(window)
    panels = window.panels
    fixed = [panels.drawing, panels.scope.tabs, panels.runs.all, window.controls.stop]
    for part in (panels.tuning, panels.transport, panels.generator):
        for kind in (QLineEdit, QAbstractButton, QComboBox):
            fixed += filter(QWidget.isVisible, part.findChildren(kind))
    return [each.mapTo(window, QPoint()) for each in fixed]


def test_no_field_moves_and_the_rig_is_seen_to_fall_once_stopped(window, tmp_path):
    connected(window, preset_path("pendulum"), tmp_path, HELD)
    panels, before = window.panels, places(window)
    window.set_units("si")  # which draws every chart afresh
    until(lambda: panels.caption.text() == "live", 10)
    link = panels.drawing.view().pixel((0, -0.1, 0)).toPoint()
    QTest.mousePress(panels.drawing, LEFT, pos=link)
    QTest.mouseMove(panels.drawing, link + QPoint(40, 0))
    until(lambda: panels.drawing.posture("q")[0] > 0.2)  # by hand, with the motors off
    QTest.mouseRelease(panels.drawing, LEFT, pos=link)
    assert plot(window, "Position 1") and not list(tmp_path.iterdir())

    free = cores()
    arm(window)
    assert places(window) == before
    assert cores() == (max(free - 1, 1) if sys.platform == "linux" else free)  # one for the port
    window.banner.complain("A long message.\n" * 8)
    enter(window, "kp", "-1")  # and its complaint
    assert panels.tuning.message.isVisible() and places(window) == before
    run_for(window, 1.0)
    held = stop(window)["q1"][-1]
    assert cores() == free
    until(lambda: panels.drawing.posture("q")[0] < 0.3)
    assert held > 0.8 and panels.caption.text() == "live"
    drawn(window)
    assert readings(plot(window, "Position 1"))["simulated"] == [round(held, 3)]  # the run stays
    click(panels.transport.follow)
    drawn(window)
    assert "Motors off" in panels.scope.notice.text() and not panels.shown[0].is_run
    click(panels.transport.follow)
    panels.timeline.seek(0.0)
    drawn(window)
    assert panels.drawing.posture("q") == [0.0] and panels.shown[0].is_run


def test_a_lost_link_leaves_no_old_numbers_and_offers_to_reconnect(window, tmp_path):
    with running_twin(preset("pendulum", HELD | {"driver.watchdog": 1.0})) as port:
        connected(window, preset_path("pendulum"), tmp_path, HELD, Target("port", port))
        window.station.rehearse = False
        until(lambda: len(window.station.idle.recording) > 3)
        arm(window)
    assert ended(window).fault.name == "link-lost"
    window.health.refresh()
    drawn(window)
    assert window.health.link.text() == "Link: lost" and window.panels.drawing.stale
    assert {text for (text,) in plot(window, "Position 1").legend.readings} == {"–"}
    assert window.alarm.buttons[0].text() == "Reconnect"
    click(window.alarm.buttons[0])
    assert window.station.stage is Stage.CONNECTING and not window.controls.arm.isEnabled()


def test_degrees_and_rpm(window, tmp_path):
    run = rig.simulate(preset("pendulum", HELD), duration=0.3, log=tmp_path / "run.mcap")
    opened(window, run.path).scope.show_page("Motion")
    window.set_units("degrees")
    drawn(window)
    degrees, rpm = math.degrees(run["q1"][-1]), run["v1"][-1] / (2 * math.pi) * 60
    position, velocity = plot(window, "Position 1"), plot(window, "Velocity")
    assert readings(position)["simulated"] == pytest.approx([degrees], rel=1e-3)
    assert position.area.lines[-1].y[-1] == pytest.approx(degrees)
    assert velocity.canvas.getAxis("left").labelText == "rpm"
    assert window.panels.portraits[0].area.point == pytest.approx((degrees, rpm))
