"""The dynamometer's tests, against closed forms and the plant's own ledger."""

import csv
import math

import numpy as np
import pytest

import rig
from rig._procedures.catalogue import choose_tests
from rig._procedures.findings import from_logs
from rig._procedures.job import Job
from rig._procedures.measured_rig import measured_keys
from rig._procedures.sequence import Operator, measure
from sim._twin.serve import twin_for
from tests.support.actuators import at_twin, gearmotor
from tests.support.hidden_dynamometer import errors, unknown_dynamometer, with_the_truth
from tests.support.rigs import preset

BRIEF = {
    "loop.rate": 250,
    "measure.map": {"speeds": 2, "torques": 2},
    "measure.ripple": {"max_order": 40},
    "measure.backdrive": {"lowest": 1.0, "frequencies": 6},
    "measure.torque-response": {"periods": 4, "steps": 4},
}
# The preset's motor, at the joint.
GAIN, OHMS, GEARS, DRY, VISCOUS = 0.36, 1.6, 0.88, 0.012, 0.0004


def simulated(changes, *names, folder=None):
    bench = preset("dynamometer", BRIEF | changes)
    return measure(bench, *choose_tests(bench, names), folder=folder)


def values(sheet):
    assert {finding.status for finding in sheet.findings} == {"done"}, sheet.describe()
    return {name: result.value for name, result in sheet.results.items()}


def efficiency(speed, torque):
    geared = torque + np.sign(speed) * DRY + VISCOUS * speed
    current = geared / GAIN * np.where(geared * speed > 0, 1 / GEARS, GEARS)
    ratio = speed * torque / ((OHMS * current + GAIN * speed) * current)
    return np.where(speed * torque > 0, ratio, 1 / ratio)


def test_the_map_and_the_ripple_of_an_unknown_motor():
    bench = unknown_dynamometer(4, BRIEF | {"measure.map": {"speeds": 2, "torques": 3}})
    worst, ripples = errors(bench, *with_the_truth(bench, "map", "ripple"))
    assert worst < 0.01
    assert all(abs(error) < 0.1 and exact for error, exact in ripples.values())


def test_without_a_sensor_the_map_is_estimated_and_its_file_says_so(tmp_path):
    job = Job(preset("dynamometer", BRIEF | {"sensor": []}), lambda *_: None, ["map"])
    sheet = job.measure(Operator(), tmp_path, "=1+1")
    with (tmp_path / "map.csv").open() as file:
        rows = list(csv.DictReader(file))
    speed, torque, found = (
        np.array([float(row[name]) for row in rows]) for name in ("speed", "torque", "efficiency")
    )
    assert len(set(zip(speed > 0, torque > 0, strict=True))) == 4
    assert found == pytest.approx(efficiency(speed, torque), abs=0.01)
    assert {(row["estimated"], row["serial"]) for row in rows} == {("True", "'=1+1")}
    assert sheet.results and all(result.estimated for result in sheet.results.values())
    again = from_logs([rig.read_log(log) for log in tmp_path.glob("*.mcap")])
    assert again.results == sheet.results


def test_the_map_rests_to_stay_within_the_heat_limit(tmp_path):
    hot = {"thermal_resistance": 30, "thermal_time_constant": 10, "max_temperature": 75}
    changes = {f"joint.1.motor.{key}": value for key, value in hot.items()}
    sheet = simulated(changes | {"loop.rate": 125}, "map", folder=tmp_path)
    run = rig.read_log(tmp_path / "map.mcap")
    assert values(sheet) and 65 < run["true_temperature1"].max() <= 75.5
    assert np.mean(run["load_tau_sent"] == 0) > 0.05


def test_the_curve_is_the_motors_line_whatever_its_inertia():
    heavy = {"sim.joint.1.inertia": 0.004, "measure.curve": {"voltage": 6, "duration": 2}}
    sheet = simulated(heavy, "curve")
    found, slope = values(sheet), GEARS * GAIN**2 / OHMS + VISCOUS
    stall = GEARS * GAIN * 6 / OHMS - DRY
    assert found["stall_torque"] == pytest.approx(stall, rel=0.02)
    assert found["no_load_speed"] == pytest.approx(stall / slope, rel=0.01)
    assert found["stall_current"] == pytest.approx(6 / OHMS, rel=0.02)
    table = sheet.findings[0].table
    assert table["torque"] == pytest.approx(stall - slope * np.array(table["speed"]), abs=0.01)


def test_back_driving_with_no_effort_and_under_a_law():
    law = {"controller": {"kind": "impedance", "stiffness": 1.0, "damping": 0.02}}
    found = values(simulated(law | {"joint.1.motor.gear_efficiency": 1}, "backdrive"))
    assert found["backdrive_torque"] == pytest.approx(DRY, rel=0.1)
    assert found["backdrive_damping"] == pytest.approx(GAIN**2 / OHMS + VISCOUS, rel=0.03)
    assert found["law_stiffness"] == pytest.approx(1.0, rel=0.1)


@pytest.mark.parametrize("against", ["clamp", "load-motor"])
def test_the_torques_response_is_the_windings(against):
    slow = {"joint.1.motor.inductance": "16 mH", "measure.torque-response.against": against}
    sheet = simulated(slow | {"loop.rate": 500}, "torque-response")
    found, lag, loosely = values(sheet), 0.016 / OHMS, 1 if against == "clamp" else 3
    assert found["torque_bandwidth"] == pytest.approx(1 / (math.tau * lag), rel=0.04 * loosely)
    assert found["torque_rise_time"] == pytest.approx(math.log(9) * lag, rel=0.06 * loosely)
    assert sheet.results["torque_bandwidth"].estimated is (against != "clamp")


def test_weights_find_the_sensors_scale_and_nothing_is_armed():
    table = {"arm": "200 mm", "weights": ["200 g", "500 g", "-500 g"]}
    smooth = {"joint.1.friction": {}, "joint.1.motor.gear_efficiency": 1, "sim": {"held": [1]}}
    bench = preset("dynamometer", BRIEF | smooth | {"measure.calibrate": table})
    twin, masses = twin_for(bench.replace({"sensor.1.scale": -1.25})), iter((0, 0.2, 0.5, -0.5, 0))
    twin.plant.inputs.released = True

    def hang(_):
        assert not twin.plant.enabled
        twin.plant.push([next(masses) * 9.80665 * 0.2])
        return True

    sheet = at_twin(bench, "calibrate", twin=twin, ask=hang)
    assert values(sheet)["sensor_nonlinearity"] < 0.1
    assert measured_keys(sheet)["sensor.1.scale"] == pytest.approx(-1.25, rel=0.002)


def test_a_reversed_sensor_is_named_before_it_steers():
    bench = preset("dynamometer", BRIEF)
    sheet = at_twin(bench, "map", twin=twin_for(bench.replace({"sensor.1.scale": -1})))
    assert "sign of its scale" in sheet.findings[0].reason and not sheet.fault


def test_a_rig_with_no_load_motor_is_told_what_it_lacks():
    sheet = at_twin(gearmotor(), "map", "torque-response")
    assert all("[load_motor]" in finding.reason for finding in sheet.findings)
