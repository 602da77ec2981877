"""Runaway, stall and jump: what trips each, and what must not.

The rotor has 0.001 kg m² and 4096 counts, and its motor gives at most 0.2 N m.
"""

from types import SimpleNamespace

import numpy as np
import pytest

from rig._safety.plausibility import check_plausible
from tests.support.dynamometer import loaded_rotor
from tests.support.interpreted import Tick
from tests.support.rigs import rotor

COUNT = 2 * np.pi / 4096


def watch(motion, torque, seconds=0.3, changes=None, current=None, ignored=None, only=None):
    """The first fault, when the joint moves as `motion(t)` whatever its torque."""
    keys = {"joint.1.motor.max_torque": 0.2, "loop.rate": 200} | (changes or {})
    bench = rotor(keys)
    motor = bench.joint[0].motor
    output = "voltage" if motor and not motor.known else "torque"
    tick = Tick(bench, output, measures_effort=current is not None)
    tick.m.joint[0].resolution = COUNT
    tick.check_plausibility([only] if only else {"jump", "stall", "runaway"} - {ignored})
    for t in np.arange(0, seconds, 0.005):
        speed = (motion(t + 1e-6) - motion(t - 1e-6)) / 2e-6
        if fault := tick.sample(motion(t), speed, current or 0.0).fault:
            return SimpleNamespace(name=fault, t=t)
        tick.request(torque(t) if callable(torque) else torque)
    return None


def still(t):
    return 0.0


@pytest.mark.parametrize("way", [1, -1])
def test_a_joint_that_speeds_up_against_its_torque_runs_away(way):
    def backwards(t):
        return -way * 50 * t * t

    found = watch(backwards, way * 0.1)
    assert found.name == "runaway" and 0.06 < found.t < 0.08
    assert not watch(backwards, way * 0.1, ignored="runaway")
    assert not watch(backwards, -way * 0.1)
    assert not watch(backwards, way * 0.05)  # too little effort to tell


def test_a_slow_drive_runs_away_once_it_saturates():
    found = watch(lambda t: -0.6 * t, 0.2)
    assert found.name == "runaway" and 0.6 * found.t > 0.1


def test_a_hand_may_push_a_joint_back_steadily():
    assert not watch(lambda t: -3 * t, 0.15)


def test_a_joint_that_is_being_braked_does_not_run_away():
    heavy = {"joint.1.inertia": 0.1}
    assert not watch(lambda t: -10 * t + t * t, 0.2, changes=heavy)
    assert not watch(lambda t: -10 * t + 15 * t * t, 0.2)  # far slower than the model says


def test_a_joint_may_fall_against_a_motor_that_the_model_knows_to_be_too_weak():
    spring = {"joint.1.spring": {"stiffness": 0.1, "rest": -9}}
    assert not watch(lambda t: -50 * t * t, 0.2, 0.2, spring)


def test_a_joint_that_is_helped_along_does_not_run_away():
    spring = {"joint.1.spring": {"stiffness": 0.1, "rest": 9}}
    assert not watch(lambda t: -50 * t * t, -0.2, 0.2, spring)


@pytest.mark.parametrize("way", [1, -1])
def test_a_still_encoder_under_a_rising_effort_has_stalled(way):
    found = watch(still, way * 0.11)
    assert found.name == "stall" and 0.1 <= found.t < 0.12
    assert not watch(still, way * 0.11, ignored="stall")
    assert not watch(still, way * 0.09)
    assert watch(lambda t: COUNT * (round(t * 200) % 2), way * 0.11).name == "stall"
    assert not watch(lambda t: way * 0.1 * t, way * 0.11)


def test_a_steady_effort_may_hold_a_load_unless_it_saturates():
    def arrives(t):
        return min(t, 0.05)

    assert not watch(arrives, 0.15)
    assert watch(arrives, 0.2).name == "stall"


def test_a_stall_needs_torque_to_spare_and_time_to_show():
    assert not watch(still, 0.2, changes={"joint.1.friction.coulomb": 0.11})
    assert not watch(still, 0.2, changes={"joint.1.spring": {"stiffness": 0.2, "rest": -1}})
    assert not watch(still, 0.2, changes={"joint.1.inertia": 0.1})
    assert not watch(still, lambda t: 0.2 * (t % 0.1 < 0.07), 0.5)


def test_back_emf_betrays_a_dead_encoder_at_low_effort():
    weak = {"joint.1.motor.max_torque": 1}  # 0.2 N m takes 4 V, and 2 A at rest
    assert watch(still, 0.2, changes=weak, current=1.0).name == "stall"
    assert not watch(still, 0.2, changes=weak, current=1.5)
    assert not watch(still, 0.2, changes=weak)
    assert not watch(still, 0.05, changes=weak, current=0.0)  # within a bridge's dead band
    assert not watch(still, 0.2, changes=weak | {"joint.1.motor.mode": "current"}, current=1.0)


@pytest.mark.parametrize("way", [1, -1])
def test_a_jump_from_both_sides(way):
    def leap(size):
        return lambda t: 2.0 + way * size * (t > 0.0525)

    assert watch(leap(0.075), 0.0, 0.1).name == "jump"
    assert not watch(leap(0.075), 0.0, 0.1, ignored="jump")
    assert not watch(leap(0.065), 0.0, 0.1)


def test_each_check_works_without_the_others():
    assert watch(lambda t: 0.5 * (t > 0.0525), 0.0, 0.1, only="jump").name == "jump"
    assert watch(still, 0.11, only="stall").name == "stall"
    assert watch(lambda t: -50 * t * t, 0.1, only="runaway").name == "runaway"


def test_fast_motion_and_a_collision_are_no_jump():
    assert not watch(lambda t: 200 * min(t, 0.0501), 0.0, 0.1)
    light = {"joint.1.inertia": 1e-5}
    assert not watch(lambda t: 1e4 * max(t - 0.02, 0) ** 2, 0.2, 0.06, light)


def test_a_passive_joint_can_only_jump_and_an_unknown_motor_is_not_judged():
    passive = {"joint.1.motor": None}
    assert watch(lambda t: 0.5 * (t > 0.0525), 0.0, 0.1, passive).name == "jump"
    unknown = {"joint.1.motor": {"mode": "voltage", "max_voltage": 3}}
    assert not watch(lambda t: 0.5 * (t > 0.0525), 3.0, 0.1, unknown)


@pytest.mark.parametrize(("checks", "fault"), [(["stall"], "stall"), (["jump"], None)])
def test_a_load_motor_that_strains_and_turns_nothing_has_stalled(checks, fault, monkeypatch):
    # Python's view of the mechanism has no place for a load motor, and a stall needs none.
    monkeypatch.setattr("rig._safety.plausibility.expected_acceleration", lambda *_: None)
    tick = Tick(loaded_rotor({"loop.rate": 100}, encoder="none"))
    tick.check_plausibility(checks)
    s = tick.drives
    s.time.step, s.estimate.terms.mass[:] = 0.01, 2e-3 * np.eye(2)
    s.command.tau[1] = s.command.tau_sent[1] = s.limits.high[1] = 5
    for k in range(50):
        assert k > 9 or not tick.fault  # not at once
        check_plausible(s)
    assert tick.fault == fault and tick.s.latch.joint == bool(fault)
