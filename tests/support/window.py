"""Driving the real window as an operator does."""

import time

from PySide6.QtCore import QCoreApplication, QEvent, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from gui._window.app import application
from gui._window.project import Project
from gui._window.stage import PLANT, Stage
from gui._window.window import Window
from rig._log.reader import read_log

LEFT = Qt.MouseButton.LeftButton


def open_window(settings=None, frame=120):
    """`frame` is in ms: few frames a second spare the processor."""
    for old in QApplication.topLevelWidgets():  # or each new window would restyle them all
        if isinstance(old, Window) and old.isHidden():
            old.deleteLater()
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    application()
    window = Window(settings)
    window.clock.setInterval(frame)
    window.resize(1366, 768)
    window.show()
    return window


def connected(window, path, folder, changes=None, target=PLANT, standby=()):
    """Only the laws in `standby` can be switched to, since each is slow to make ready."""
    project = Project(path, {"driver.watchdog": 1.0} | (changes or {}), folder)
    for choice in project.choices[1:]:
        choice.standby = "always" if choice.kind in standby else "never"
    window.use(project, target)
    until(lambda: window.station.stage is not Stage.CONNECTING)
    assert window.station.stage is Stage.READY, window.banner.text.text()
    return window


def until(condition, timeout=240):
    """Long enough for a first compile on a busy machine."""
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, "it did not come about"
        QCoreApplication.processEvents()
        QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        time.sleep(0.002)  # which, unlike Qt's own wait, lets other threads run


def click(widget):
    assert widget.isVisible() and widget.isEnabled()
    QTest.mouseClick(widget, LEFT)


def arm(window):
    click(window.controls.arm)
    until(lambda: window.station.stage is not Stage.ARMING)
    assert window.station.stage is Stage.ARMED, window.banner.text.text()
    run_for(window, 0.05)


def run_for(window, seconds):
    """Of the run's own time."""
    run = window.station.run
    end = run.recording.end + seconds
    until(lambda: run.recording.end >= end or not run.running)


def now(window):
    recording = window.station.run.recording
    return recording.at(recording.end)


def ended(window):
    """Wait for the motors to be off, and return the log."""
    until(lambda: not window.station.live)
    return read_log(window.station.run.recording.path)


def stop(window):
    click(window.controls.stop)
    return ended(window)


def enter(window, name, text, joint=0):
    editor = window.panels.tuning.fields[name].editors[joint]
    editor.setFocus()
    editor.selectAll()
    QTest.keyClicks(editor, text)
    QTest.keyClick(editor, Qt.Key.Key_Return)
    return editor


def choose(window, kind):
    menu = window.panels.tuning.kind
    menu.setCurrentText(kind)
    assert menu.currentText() == kind
    menu.activated.emit(menu.currentIndex())


def opened(window, *paths):
    window.files.open_runs(paths)
    until(lambda: not window.jobs.running)
    drawn(window)
    return window.panels


def drawn(window):
    for _ in range(2):  # the first lays the plots out
        QCoreApplication.processEvents()
        window.panels._unread = float("inf")  # the readouts too, however soon after the last
        window.frame()
    return window.grab().toImage()


def plot(window, title):
    return next(plot for plot in window.panels.scope.plots if plot.chart.title == title)


def readings(plot):
    return {
        trace.label: [float(text.replace("−", "-")) for text in texts]
        for trace, texts in zip(plot.chart.traces, plot.legend.readings, strict=True)
    }


def six_joint_arm(folder):
    """A URDF of rods that stand straight up at zero."""
    joints = {  # each one's axis, and its link's length and mass
        "waist": ("0 0 1", 0.1, 2.0),
        "shoulder": ("0 1 0", 0.35, 1.5),
        "elbow": ("0 1 0", 0.15, 0.6),
        "twist": ("0 0 1", 0.15, 0.5),
        "wrist": ("0 1 0", 0.08, 0.3),
        "flange": ("0 0 1", 0.04, 0.2),
    }
    text, parent, height = '<robot name="Six-joint arm"><link name="base"/>', "base", 0.1
    for name, (axis, length, mass) in joints.items():
        across = mass * (length**2 / 12 + 4e-4)
        text += f"""
        <link name="{name}"><inertial><origin xyz="0 0 {length / 2}"/><mass value="{mass}"/>
          <inertia ixx="{across}" iyy="{across}" izz="{mass * 8e-4}"/></inertial></link>
        <joint name="{name}" type="revolute"><parent link="{parent}"/><child link="{name}"/>
          <origin xyz="0 0 {height}"/><axis xyz="{axis}"/>
          <limit lower="-2.8" upper="2.8" effort="30" velocity="20"/></joint>"""
        parent, height = name, length
    text += f"""<link name="tool"/><joint name="tool" type="fixed"><parent link="{parent}"/>
        <child link="tool"/><origin xyz="0 0 {height}"/></joint></robot>"""
    (folder / "arm.urdf").write_text(text)
    return folder / "arm.urdf"
