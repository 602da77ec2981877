"""What `rig measure` may do to the rig, and how it ends."""

import signal

import numpy as np
import pytest

import rig
from rig._procedures.catalogue import choose_tests
from rig._procedures.findings import from_logs
from rig._procedures.sequence import measure
from sim._twin.serve import twin_for
from tests.support.actuators import QUICK, at_twin, gearmotor
from tests.support.rigs import preset

HARDWARE = {"safety.as_hardware": True, "joint.1.encoder.home": "absolute"}
SLOW = QUICK | {"loop.rate": 100}


def statuses(sheet):
    return {finding.test: finding.status for finding in sheet.findings}


def on_the_plant(bench, folder, *names):
    """The sheet, and a function that gives a channel from all its logs."""
    sheet = measure(bench, *choose_tests(bench, names), folder=folder)
    runs = [rig.read_log(log) for log in folder.iterdir()]
    return sheet, lambda name: np.concatenate([run[name] for run in runs])


def test_an_unknown_motor_keeps_to_its_travel_and_its_cap(tmp_path):
    limits = {"joint.1.limits.position": [-0.5, 1.2], "joint.1.motor.max_voltage": None}
    sheet, logged = on_the_plant(gearmotor(QUICK | limits), tmp_path)
    assert not sheet.fault and statuses(sheet)["speed"] == "done"
    assert -0.4 < logged("true_q1").min() < -0.3 and 0.9 < logged("true_q1").max() < 1.1
    assert np.abs(logged("voltage1")).max() == 6  # half the supply


def test_the_second_joint_is_tested_while_the_first_is_kept_still(tmp_path):
    bench = preset("two-link", QUICK | {"measure.joint": 2, "loop.rate": 250})
    sheet, logged = on_the_plant(bench, tmp_path, "speed")
    expected = bench.plant.joint[1].motor.torque_constant
    assert sheet.results["back_emf_constant"].value == pytest.approx(expected, rel=0.03)
    assert np.ptp(logged("true_q1")) < 0.3 < np.ptp(logged("true_q2"))


def test_ctrl_c_leaves_the_motors_off_and_the_data_saved(tmp_path):
    bench, driven = gearmotor(SLOW), []
    twin = twin_for(bench)

    def interrupt(live):
        if live.t > 2 and (tmp_path / "response.mcap").exists():
            driven.append(twin.plant.driven)
            signal.raise_signal(signal.SIGINT)

    names = ("speed", "response", "resistance")
    sheet = at_twin(bench, *names, folder=tmp_path, twin=twin, live=interrupt)
    assert driven == [True] and not twin.plant.enabled
    assert statuses(sheet) == {"speed": "done", "response": "stopped", "resistance": "skipped"}
    assert rig.read_log(tmp_path / "response.mcap")["t"][-1] > 2
    assert from_logs([rig.read_log(log) for log in tmp_path.iterdir()]).stopped


def test_a_fault_ends_the_sequence_and_is_named():
    bench = gearmotor(SLOW)
    twin = twin_for(bench)

    def shove(live):
        twin.plant.push([20.0 * (live.t > 1)])

    sheet = at_twin(bench, "speed", "resistance", twin=twin, live=shove)
    assert sheet.fault in ("speed", "travel") and sheet.exit_status == 3
    assert not twin.plant.enabled and not sheet.results


def test_it_says_what_will_move_and_stays_still_without_a_yes():
    bench, said = gearmotor(), []
    twin = twin_for(bench)
    with pytest.raises(rig.RigError, match="Nothing has moved"):
        at_twin(bench, "envelope", twin=twin, tell=said.append, consent=False, ask=lambda _: False)
    assert "must be FREE" in said[0] and "launched at full effort" in said[-1]
    assert not twin.plant.inputs.released


@pytest.mark.parametrize("answer", [True, False])
def test_hardware_waits_for_the_clamp_even_with_consent(answer):
    bench, asked = gearmotor(SLOW | HARDWARE), []
    twin = twin_for(bench)

    def ask(question):
        asked.append((question, twin.plant.enabled))
        return answer

    sheet = at_twin(bench, "breakaway", "resistance", twin=twin, ask=ask)
    ((question, enabled),) = asked
    assert "Is the clamp on" in question and not enabled
    assert statuses(sheet) == {"breakaway": "done", "resistance": "done" if answer else "skipped"}


def test_a_forgotten_clamp_stops_the_test_before_the_shaft_goes_far():
    bench = gearmotor(SLOW)
    twin = twin_for(bench)
    sheet = at_twin(bench, "resistance", twin=twin, clamp=False)
    assert "the shaft turned" in sheet.findings[0].reason and not sheet.results
    assert abs(twin.plant.world.q[0]) < 0.3


def test_a_clamp_that_was_left_on_is_named():
    sheet = at_twin(gearmotor(SLOW | {"sim.held": [1]}), "speed")
    assert "Is it clamped" in sheet.findings[0].reason


def test_a_reversed_motor_is_named_before_any_feedback_is_closed():
    changes = {"sim.joint.1.motor.sign": -1}
    with pytest.raises(rig.RigError, match=r"flip joint\.1\.motor\.sign"):
        at_twin(gearmotor(SLOW | changes), "speed")


@pytest.mark.parametrize(
    ("changes", "names", "words"),
    [
        ({}, ["sped"], "no test 'sped'.*speed"),
        ({"measure.heat.durations": 5}, [], "measure.heat.durations.*duration"),
        ({"measure.limits.resistence": [1, 2]}, [], "no test gives this.*resistance"),
        ({"measure.limits.resistance": ["1 V", 2]}, [], "measure.limits.resistance"),
        ({"measure.limits.resistance": [2, 1]}, [], "Swap them"),
        ({"measure.limits.resistance": 2}, [], "lowest, highest"),
        ({"measure.joint": 2}, [], "measure.joint.*from 1 to 1"),
        ({"measure.travel": [-3, 3]}, [], "measure.travel.*inside"),
        ({"joint.1.motor": {"mode": "voltage"}}, [], "max_voltage.*missing"),
    ],
)
def test_bad_input_names_its_key(changes, names, words):
    with pytest.raises(rig.RigError, match=words):
        at_twin(gearmotor(changes), *names)
