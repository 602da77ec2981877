"""A whole day's work, from an empty window, with only the mouse and the keyboard."""

import json
from pathlib import Path

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

import rig
from gui._window.run_table import RunTable
from gui._window.stage import Stage
from rig._presets.project import preset_path
from tests.support.window import LEFT, arm, stop, until
from tests.support.workbench import (
    attend,
    fill,
    name_file,
    pick,
    press,
    reopened,
    select,
    set_keys,
    tick,
    turn_to,
)


def comments(path):
    return [line.partition("#")[2] for line in path.read_text("utf-8").splitlines() if "#" in line]


def make_the_rig(window):
    """The twin has a reversed encoder, and a motor of 3.3 ohm where the file will say 3."""
    window.show_start()
    pick(window.start.presets, "gearmotor")
    editor = turn_to(window, "Edit")
    set_keys(editor, "Motor 1", joint__1__motor__resistance="3 ohm")
    pick(editor.pages, "Joint 1")
    select(editor.form.rows["joint.1.encoder.home"].field, "manual")  # the quickest way
    set_keys(editor, "Driver and loop", loop__rate="100 Hz", driver__watchdog="400 ms")
    pick(editor.pages, "Simulation")
    for difference in ("1.encoder.sign = -1", "1.motor.resistance = 3.3 ohm"):
        fill(editor.form.new_keys["sim.joint"], difference)
    pick(editor.pages, "Measure")
    fill(editor.form.new_keys["measure.limits"], "resistance = 2.8 ohm, 3.6 ohm")
    press(editor.save)
    reopened(window, lambda: name_file(window, "arm.toml"))
    assert rig.load("arm.toml").joint[0].motor.resistance == 3


def bring_it_up(window):
    page = turn_to(window, "Bring up")
    steps = page.steps
    press(page.bar.start)
    asked = attend(page)
    assert "Stand clear" in asked[0] and "counter-clockwise" in asked[1]
    states = [step.state for step in steps.values()]
    assert states == ["pass", "pass", "pass", "fail", "", ""], [s.text for s in steps.values()]
    assert "joint.1.encoder.sign = -1" in steps["signs"].text

    reopened(window, lambda: press(steps["signs"].mends["Write that, and check again"]))
    attend(page)
    assert {step.state for step in steps.values()} == {"pass"}, [s.text for s in steps.values()]
    joint = rig.load("arm.toml").joint[0]
    assert (joint.encoder.sign, joint.motor.sign) == (-1, 1)
    (log,) = Path("runs").glob("first-move-*.mcap")
    move = rig.read_log(log)
    assert move["q1"].max() - move["q1"][0] == pytest.approx(0.175, abs=0.06)
    assert abs(move["voltage1"]).max() <= 0.3 * 12
    press(steps["move"].mends["Connect, and go to Run"])


def run_a_step(window):
    until(lambda: window.station.stage is Stage.READY)
    generator, response = window.panels.generator, window.panels.scope.response
    before = response.response
    select(generator.shape, "step")
    fill(generator.fields["duration"], "1", enter=False)
    fill(generator.fields["amplitude"], "20 deg", enter=False)
    arm(window)  # only now: while this test types, the window sends no heartbeat
    press(generator.send)
    until(lambda: response.response is not before or not window.station.live)
    assert response.response.done[-1] == pytest.approx(1, abs=0.25)
    return stop(window)


def tune(window):
    page = turn_to(window, "Tune")
    fill(page.form.requirements["requirements.rms_error"], "1 deg")
    fill(page.form.duration, "2")
    for plant in page.form.plants.values():  # one plant is quicker
        tick(plant.ticked, False)
    tick(page.form.gains["controller.kd"].ticked, False)
    press(page.bar.start)
    attend(page)
    assert page.verdict.text() == "MET", page.output.toPlainText()
    reopened(window, lambda: press(page.use))
    tuned = rig.load("arm.toml")
    assert tuned.controller.kp != 4 and tuned.requirements.rms_error == pytest.approx(
        [0.01745], 1e-3
    )
    turn_to(window, "Run")


def measure(window):
    page = turn_to(window, "Measure")
    fill(page.setup.ports.lineEdit(), "Simulated plant")
    for name, box in page.setup.tests.items():
        tick(box, name == "resistance")
    fill(page.setup.serial, "A-17")
    press(page.bar.start)
    attend(page)
    assert page.verdict.text() == "PASS", page.words.text()
    (record,) = Path("runs").glob("*/datasheet.json")
    sheet = json.loads(record.read_text())
    assert sheet["serial"] == "A-17" and record.with_suffix(".html").exists()
    assert sheet["results"]["resistance"]["value"] == pytest.approx(3.3, rel=0.03)
    assert page.results.rows[0][0] == "Resistance" and page.curves.curves


def compare_and_report(window):
    turn_to(window, "Run")
    press(window.panels.runs.all)
    listed = window.findChild(RunTable)
    table = listed.table
    until(lambda: table.rowCount() == 3)  # the first move, and the two steps
    for k, key in enumerate((Qt.KeyboardModifier.NoModifier, Qt.KeyboardModifier.ShiftModifier)):
        place = table.visualItemRect(table.item(k, 3)).center()
        QTest.mouseClick(table.viewport(), LEFT, key, place)
    assert "controller.kp: 4 → " in listed.comparison.text()
    press(listed.open)
    until(lambda: len(window.panels.runs.shown) == 2)
    press(listed.report)
    name_file(window, "day.html")
    until(lambda: not window.jobs.running)


def test_from_a_preset_to_a_report(window, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_the_rig(window)
    bring_it_up(window)
    first = run_a_step(window)
    tune(window)
    second = run_a_step(window)
    measure(window)
    compare_and_report(window)
    report = Path("day.html").read_text("utf-8")
    assert all(Path(run.path).stem in report for run in (first, second))
    assert comments(Path("arm.toml")) == comments(preset_path("gearmotor"))
