"""The window on a serial port, with a twin that it must treat as hardware."""

import subprocess
import sys

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from gui._window.project import Project
from gui._window.stage import Stage, Target
from rig._log.reader import read_log
from rig._presets.project import preset_path
from sim._twin.process import running_twin
from tests.support.rigs import preset
from tests.support.window import (
    arm,
    choose,
    click,
    connected,
    ended,
    enter,
    run_for,
    until,
)

CHANGES = {
    "safety.as_hardware": True,
    "joint.1.encoder.home": "manual",
    "loop.rate": 100,  # slow enough for a busy machine to pass the check of the link
    "controller": {"kind": "passivity", "kp": 0.5, "kd": 0.05},
    "reference": {"position": [0.2], "approach_speed": 1},
}


def says(banner, words):
    return banner.isVisible() and words in banner.title.text() + banner.text.text()


def test_homing_rehearsal_and_closing(window, tmp_path):
    station, banner = window.station, window.banner
    with running_twin(preset("pendulum", CHANGES), log=tmp_path / "twin.mcap") as port:
        connected(window, preset_path("pendulum"), tmp_path, CHANGES, Target("port", port))
        click(window.controls.arm)
        until(banner.isVisible)
        assert station.stage is Stage.ARMING, banner.text.text()
        assert says(banner, "Is it there?") and says(banner, "never passed `rig check`")
        QTest.keyClick(window, Qt.Key.Key_Escape)
        until(lambda: station.stage is Stage.READY)
        assert station.run is None and not banner.isVisible()

        enter(window, "kp", "400")
        click(window.controls.arm)
        until(banner.isVisible)
        click(banner.buttons[0])  # it is at home
        until(lambda: station.stage is not Stage.ARMING)
        assert says(banner, "Not armed. In rehearsal") and station.run is None

        click(window.panels.tuning.revert)
        arm(window)
        enter(window, "kp", "400")
        until(lambda: not window.tuner.checking)
        assert says(banner, "Not applied. In rehearsal")
        enter(window, "kp", "0.6")
        until(lambda: not window.tuner.checking)
        run_for(window, 0.1)
        window.close()
        log = ended(window)
    assert log.status == "stopped"
    assert [event["values"] for event in log.events if event["kind"] == "tune"] == [{"kp": [0.6]}]
    enabled = read_log(tmp_path / "twin.mcap")["enabled"]
    assert enabled.any() and not enabled[-1]


KILLED = """
import sys
from pathlib import Path
from tests.support.window import *
window = connected(open_window(), Path(sys.argv[1]), Path(sys.argv[2]))
arm(window)
print(window.station.run.recording.path, flush=True)
until(lambda: False)
"""


def test_a_killed_window_turns_the_motors_off(tmp_path, pytestconfig):
    command = [sys.executable, "-c", KILLED, preset_path("gearmotor"), tmp_path]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, cwd=pytestconfig.rootpath) as process:
        path = process.stdout.readline().decode().strip()
        process.kill()
        said = process.stderr.read()  # which ends with the last of its helper processes
    assert read_log(path).fault.name == "operator-lost"
    assert b"Traceback" not in said


def test_a_missing_port(window, tmp_path):
    station, port = window.station, str(tmp_path / "no-such-port")
    window.use(Project(preset_path("gearmotor"), None, tmp_path), Target("port", port))
    until(lambda: station.stage is Stage.OFFLINE)
    assert says(window.banner, "no-such-port") and window.controls.link.isEnabled()
    choose(window, "torque")
    assert station.project.active.kind == "torque"
