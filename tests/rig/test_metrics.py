import math

import control
import numpy as np
import pytest

import rig
from tests.support.rigs import point_pendulum, preset, rods, rotor

W, ZETA = 10.0, 0.3
SECOND_ORDER = {"kind": "feedback-linearising", "kp": W**2, "kd": 2 * ZETA * W}


def stepped(reference, changes=None, duration=3):
    tables = {"controller": SECOND_ORDER, "reference": reference, "loop": {"rate": 10_000}}
    return rig.simulate(point_pendulum(changes, **tables), duration=duration)


@pytest.mark.parametrize(
    ("reference", "changes"),
    [
        ({"position": 0.5}, {}),
        ({"position": -0.2, "park": 1}, {"sim.position": 0.3}),
        ({"kind": "step", "start": 0.1, "position": 0.6, "time": 0.7}, {"sim.position": 0.1}),
    ],
)
def test_step_metrics_are_those_of_the_second_order_system(reference, changes):
    metrics = stepped(reference, changes).metrics
    system = control.tf([W**2], [1, 2 * ZETA * W, W**2])
    expected = control.step_info(system, np.linspace(0, 3, 30_001))
    assert metrics["rise_time1"] == pytest.approx(expected["RiseTime"], rel=0.005)
    assert metrics["settling_time1"] == pytest.approx(expected["SettlingTime"], rel=0.005)
    overshoot = math.exp(-math.pi * ZETA / math.sqrt(1 - ZETA**2))
    assert metrics["overshoot1"] == pytest.approx(overshoot, rel=0.005)
    assert metrics["peak_error1"] == pytest.approx(0.5)
    squared = 0.25 * (1 + 4 * ZETA**2) / (4 * ZETA * W)  # the integral of e²
    assert metrics["rms_error1"] == pytest.approx(math.sqrt(squared / 3), rel=0.005)


def test_a_steady_load_leaves_an_error_that_never_settles():
    run = stepped({"position": 0.5}, {"sim.external_torque": -2}, duration=5)
    assert run.metrics["steady_error1"] == pytest.approx(2 / W**2, rel=1e-3)
    assert run.metrics["settling_time1"] == math.inf
    with pytest.raises(AssertionError, match=r"settling_time1 +measured +never +allowed 2 s"):
        run.require(settling_time=2)
    run.require(settling_time=2, settling_band="5 %")


def test_current_saturation_and_energy_of_a_motor_at_its_current_limit():
    # 2 A make 0.2 N m, and 200 rad/s² for 0.2 s: 0.8 J of motion, and 1.6 J in 2 Ω.
    changes = {"joint.1.motor.max_current": 2, "joint.1.motor.mode": "current"}
    bench = rotor(changes, controller={"kind": "torque", "value": 1})
    metrics = rig.simulate(bench, duration=0.2).metrics
    expected = {"peak_current1": 2, "rms_current1": 2, "peak_torque1": 0.2}
    expected |= {"saturated_time1": 0.2, "energy": 2.4, "energy_injected": 0.8}
    assert {name: metrics[name] for name in expected} == pytest.approx(expected, rel=0.011)


def test_a_damper_injects_no_energy():
    law = {"kind": "pid", "kp": 0, "kd": 1}
    run = rig.simulate(point_pendulum({"sim.position": 1}, controller=law), duration=5)
    assert run.metrics["energy"] < -4
    run.require(energy_injected="1 mJ")


def test_the_summary_and_a_log_read_back_agree_with_the_metrics(tmp_path):
    bench = preset("two-link", {"joint.2.motor.max_current": 0.5})
    run = rig.simulate(bench, duration=2, log=tmp_path / "a.mcap")
    assert run["t"][-1] > 2.5  # it parked, which is left out
    assert run.metrics["saturated_time2"] > 0
    for name in ("rms_error", "peak_error", "saturated_time"):
        assert run.summary[name] == pytest.approx([run.metrics[f"{name}{n}"] for n in (1, 2)])


def test_a_failure_lists_measured_against_allowed():
    requirements = {"overshoot": "10 %", "rms_error": ["30 deg", 1e-3]}
    bench = rods(
        {"reference.position": [0.5, 0]}, controller=SECOND_ORDER, requirements=requirements
    )
    with pytest.raises(AssertionError) as failure:
        rig.simulate(bench, duration=3).require()
    head, *rows = str(failure.value).splitlines()
    assert head == "Not met: overshoot1"  # the elbow has no step, and so no overshoot
    assert [row.split()[:2] for row in rows] == [
        ["FAILED", "overshoot1"],
        ["ok", "rms_error1"],
        ["ok", "rms_error2"],
    ]
    assert "0.37" in rows[0]
    assert "allowed 0.5236 rad" in rows[1]


def test_a_fault_meets_no_requirement():
    run = stepped({"position": 0.5}, {"joint.1.limits.speed": 1})
    with pytest.raises(AssertionError, match=r"fault\. speed"):
        run.require(rms_error=100)


@pytest.mark.parametrize(
    ("most", "words"),
    [
        ({}, "Nothing is required"),
        ({"overshot": 0.1}, "Did you mean 'overshoot'"),
        ({"overshoot": 0.1}, "needs a step"),
        ({"peak_current": 1}, "without a motor and its constants"),
        ({"rms_error": "3 A"}, "wrong unit"),
    ],
)
def test_a_requirement_that_could_never_fail_is_refused(most, words):
    with pytest.raises(rig.RigError, match=words):
        stepped({"position": 0}, duration=0.01).require(**most)
