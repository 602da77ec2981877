"""The pages that move motors: their ways out, their mends, and a batch."""

import time

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from gui._window.project import Project
from rig._log.reader import read_log
from rig._presets.project import preset_path
from sim._twin.process import running_twin
from tests.support.rigs import preset
from tests.support.window import until
from tests.support.workbench import attend, fill, press, tick, turn_to

SLOW = {"loop.rate": 100, "driver.watchdog": 0.3}  # for a busy machine


def test_bringing_up_ends_with_the_motors_off_however_it_is_left(window, tmp_path):
    window.use(Project(preset_path("gearmotor"), SLOW, tmp_path), None)
    page = turn_to(window, "Bring up")
    fill(page.ports.lineEdit(), str(tmp_path / "no-such-port"))
    press(page.bar.start)
    assert not attend(page) and page.steps["port"].state == "fail"
    assert "no-such-port" in page.steps["port"].text and "Try again" in page.steps["port"].mends

    def start_pushing():
        press(page.bar.start)
        until(lambda: page.bar.asking or not page.task.running)
        press(page.bar.yes)
        assert window.station.live and not window.controls.arm.isEnabled()
        until(lambda: np.ptp(page.chart.series["joint 1"][1]) > 0.01 or not page.task.running)

    with running_twin(preset("gearmotor", SLOW), log=tmp_path / "twin.mcap") as port:
        fill(page.ports.lineEdit(), port)
        start_pushing()
        QTest.keyClick(page, Qt.Key.Key_Space)
        assert not attend(page) and not window.station.live
        assert [step.state for step in page.steps.values()] == [*["pass"] * 3, "open", "", ""]

        start_pushing()
        page.task._process.process.wait(60)  # the window is frozen meanwhile
        attend(page)
        assert "the window stopped answering" in page.steps["signs"].text

        start_pushing()
        process = page.task._process.process
        window.close()
        assert process.poll() == 0
        time.sleep(0.05)
    enabled = read_log(tmp_path / "twin.mcap")["enabled"]
    assert enabled.any() and not enabled[-1]


def test_a_batch_fails_a_unit_out_of_its_limits_and_is_stopped_with_its_report(window, tmp_path):
    changes = {"driver.port": str(tmp_path / "stays-shut"), "measure.limits.resistance": [1, 2]}
    window.use(Project(preset_path("gearmotor"), changes, tmp_path), None)
    page = turn_to(window, "Measure")
    for name, box in page.setup.tests.items():
        tick(box, name == "resistance")
    tick(page.setup.batch)
    fill(page.setup.batch_name, "lot")
    press(page.bar.start)
    fill(page.scan, "<b>=1+1")
    assert page.verdict.text() == "TESTING" and not page.scan.isEnabled()
    until(lambda: page.scan.isEnabled() or not page.task.running)
    assert page.verdict.text() == "FAIL", page.words.text()
    assert "must be 1 to 2 ohm" in page.words.text() and "simulation" in page.words.text()
    assert page.units.rows[0][:2] == ["<b>=1+1", "failed"] and "0 of 1" in page.headline.text()
    assert page.curves.live[2].series["effort"][1].max() > 0.5  # V, seen as it ran
    press(window.controls.stop)
    attend(page)
    assert page.verdict.text() == "FAIL" and not window.station.live
    assert len(list(tmp_path.glob("lot/batch-*.html"))) == 1
