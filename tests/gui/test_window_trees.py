"""The window on longer chains and on an arm in space."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QScrollArea

import rig
from gui._window.camera import Camera
from gui._window.geometry import Geometry
from gui._window.pages import PAGES
from gui._window.stage import TWIN
from rig._presets.project import preset_path
from tests.support.rigs import IDEAL, build, preset
from tests.support.window import (
    LEFT,
    arm,
    choose,
    click,
    connected,
    drawn,
    enter,
    now,
    opened,
    run_for,
    six_joint_arm,
    stop,
    until,
)

POSTURE = [0.3, 0.5, 1.0, 0.0, 0.4, 0.0]


def wrist_and_tip(q):
    """Of the six-joint arm, while its fourth joint is at zero."""
    leans, lengths = np.cumsum([q[1], q[2], q[4]]), np.array([0.35, 0.3, 0.12])
    out, up = np.cumsum(lengths * np.sin(leans)), 0.2 + np.cumsum(lengths * np.cos(leans))
    return np.column_stack([out * np.cos(q[0]), out * np.sin(q[0]), up])[1:]


def test_planar_rigs_open_face_on_and_others_from_above(tmp_path):
    for bench in map(preset, ("three-link", "gearmotor", "cart-pole")):
        shape = Geometry(bench)
        assert Camera.opening(shape).basis(shape.up) == pytest.approx(np.eye(3))
    slide = Geometry(build("slide", [{"mass": 1, "motor": IDEAL}]))
    assert slide.towards([0], np.array([0.05, 0.0]), np.eye(3)) == pytest.approx([0.05], abs=1e-3)
    locked = {"mechanism.locked": ["waist", "twist", "flange"]}  # the rest turn about y
    flat, whole = (Geometry(rig.load(six_joint_arm(tmp_path), each)) for each in (locked, {}))
    assert Camera.opening(flat).basis(flat.up)[1:] == pytest.approx(np.eye(3)[[2, 1]])
    assert 0 < Camera.opening(whole).pitch < 1
    assert whole.points(POSTURE)[[4, whole.tip]] == pytest.approx(wrist_and_tip(POSTURE))


def test_every_page_of_six_joints_fits_and_one_joint_can_be_chosen(window, tmp_path):
    bench = rig.load(six_joint_arm(tmp_path), {"reference.position": POSTURE})
    run = rig.simulate(bench, duration=0.5, log=tmp_path / "six.mcap")
    panels = opened(window, run.path)
    scope, plotted = panels.scope, set()
    for page in PAGES[:-1]:
        scope.show_page(page)
        drawn(window)
        assert not scope.findChild(QScrollArea).verticalScrollBar().maximum(), page
        plotted |= {trace.name for plot in scope.plots for trace in plot.chart.traces}
    assert {f"{name}{n}" for name in ("q", "v", "error", "power") for n in range(1, 7)} <= plotted
    assert window.size().toTuple() == (1366, 768)
    scope.show_page("Overview")
    scope.joints.setCurrentText("5 wrist")
    drawn(window)
    assert [plot.chart.title for plot in scope.plots] == ["Position 5", "Torque 5", "Energy"]
    assert panels.portraits[0].area.point == (run["q5"][-1], run["v5"][-1])


def test_an_arm_in_space_is_turned_dragged_pushed_and_tuned(window, tmp_path):
    start = {"sim.position": POSTURE, "reference.position": POSTURE, "loop.rate": 200}
    arm(connected(window, six_joint_arm(tmp_path), tmp_path, start))
    drawing, (wrist, tip) = window.panels.drawing, wrist_and_tip(POSTURE)
    drawn(window)

    def drag(start, by):
        QTest.mousePress(drawing, LEFT, pos=start)
        QTest.mouseMove(drawing, start + by)
        run_for(window, 0.2)
        QTest.mouseRelease(drawing, LEFT, pos=start + by)

    opening = drawing.camera
    drag(QPoint(70, 5), QPoint(-40, 10))
    assert drawing.camera.yaw < opening.yaw and drawing.camera.pitch > opening.pitch
    drawing.camera = Camera(0.0, 0.0)  # from the front: x is to the right and z is up
    view = drawing.view()
    drag(view.pixel(wrist).toPoint(), QPoint(0, 30))
    goal = view.pixel(tip).toPoint() + QPoint(-10, -15)
    drag(view.pixel(tip).toPoint(), goal - view.pixel(tip).toPoint())
    enter(window, "kp", "150", joint=5)
    run_for(window, 0.1)
    QTest.mouseDClick(drawing, LEFT, pos=QPoint(70, 5))
    assert drawing.camera == opening

    events = {event["kind"]: event for event in reversed(stop(window).events)}
    waist, shoulder, *_, flange = events["push"]["torque"]
    assert shoulder > 0 and (waist, flange) == pytest.approx((0, 0))  # a push straight down
    aimed = drawing.rig.points(events["target"]["position"])[drawing.rig.tip]
    assert (view.pixel(aimed) - QPointF(goal)).manhattanLength() < 1
    assert aimed[1] == pytest.approx(tip[1], abs=1e-3)  # it keeps its depth
    assert events["tune"]["values"] == {"kp": [100.0] * 5 + [150.0]}

    project = window.station.project
    (tmp_path / "elsewhere").mkdir()
    project.save(tmp_path / "elsewhere" / "rig.toml", False)
    assert rig.load(tmp_path / "elsewhere").controller.kp[5] == 150


def test_a_three_link_arm_runs_the_three_laws_over_a_twins_port(window, tmp_path):
    held = {"reference": {"position": [0.5, 0.4, -0.3]}, "loop.rate": 250}
    connected(window, preset_path("three-link"), tmp_path, held, TWIN, ["passivity", "impedance"])
    choose(window, "feedback-linearising")
    arm(window)
    for kind in ("passivity", "impedance", None):
        run_for(window, 0.4)
        until(lambda: max(abs(now(window)[f"v_ref{n}"]) for n in (1, 2, 3)) < 1e-9, 30)
        assert [now(window)[f"q{n}"] for n in (1, 2, 3)] == pytest.approx([0.5, 0.4, -0.3], abs=0.1)
        if kind:
            choose(window, kind)
            click(window.panels.tuning.switch)
            until(lambda: not window.tuner.checking)
    log = stop(window)
    switches = [event["controller"]["kind"] for event in log.events if event["kind"] == "switch"]
    assert log.status == "stopped", log.fault
    assert switches == ["passivity", "impedance"]
