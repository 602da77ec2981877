"""Each procedure on a twin whose parameters the host is not told."""

import math

import pytest

import rig
from rig._procedures.findings import from_logs
from sim._twin.serve import twin_for
from tests.support.actuators import (
    QUICK,
    at_twin,
    gearmotor,
    prediction_error,
    truth,
    unknown_actuator,
)
from tests.support.drives import KINDS
from tests.support.rigs import build

MOTOR = "sim.joint.1.motor"
THERMAL = {f"{MOTOR}.thermal_resistance": 8, f"{MOTOR}.thermal_time_constant": 10}
THERMAL |= {"measure.heat.duration": 30, "loop.rate": 100}
# The gearmotor's figures at its joint.
GAIN, EFFICIENCY, OHMS, INERTIA = 50 * 0.011, 0.7, 2.4, 0.0081


def values(sheet):
    assert not sheet.fault and {f.status for f in sheet.findings} <= {"done", "skipped"}
    return {name: result.value for name, result in sheet.results.items()}


@pytest.fixture(scope="module")
def geared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    return at_twin(gearmotor(), folder=folder), folder


@pytest.mark.parametrize(
    ("name", "expected", "share"),
    [
        ("resistance", OHMS, 0.01),
        ("dead_band", 0.2, 0.05),
        ("back_emf_constant", 0.011, 0.01),
        ("torque_constant", 0.011, 0.01),
        ("gear_efficiency", EFFICIENCY, 0.01),
        ("torque_per_ampere", GAIN * EFFICIENCY, 0.01),
        ("torque_per_volt", GAIN * EFFICIENCY / OHMS, 0.01),
        ("inertia", INERTIA, 0.03),
        ("coulomb_friction", 0.04, 0.03),
        ("viscous_friction", 0.003, 0.1),
        ("breakaway_torque", 0.055, 0.1),
        ("starting_effort", 0.2 + 0.055 * OHMS / (GAIN * EFFICIENCY), 0.1),
        ("backlash", math.radians(1), 0.1),
        ("delay", 0.005, 0.2),
        ("stall_torque", 8.8 * GAIN * EFFICIENCY / OHMS - 0.04, 0.05),
        ("no_load_speed", (8.8 - 0.04 * OHMS / 0.385) / (GAIN + 0.003 * OHMS / 0.385), 0.05),
    ],
)
def test_an_unknown_gearmotor(geared, name, expected, share):
    assert values(geared[0])[name] == pytest.approx(expected, rel=share)


def test_an_inductance_that_settles_within_a_tick_is_not_guessed(geared):
    sheet, _ = geared
    assert "inductance" not in sheet.results
    assert "200 Hz cannot resolve the inductance" in sheet.describe()


def test_the_measured_rig_predicts_the_bench(geared):
    error, motion = prediction_error(gearmotor(), geared[0])
    assert motion > 0.2 and error < 0.01


def test_the_logs_alone_give_the_same_datasheet(geared):
    sheet, folder = geared
    again = from_logs([rig.read_log(log) for log in folder.iterdir()])
    assert values(again) == pytest.approx(values(sheet))
    alone = from_logs([rig.read_log(folder / "speed.mcap")])
    assert values(alone)["back_emf_constant"] == pytest.approx(0.011, rel=0.01)


def test_a_direct_drive_that_swings():
    friction = {"coulomb": 0.002, "static": 0.003, "stribeck_speed": 0.5, "viscous": 3e-4}
    motor = {"resistance": 4, "inductance": 0.02, "torque_constant": 0.05}
    changes = {"joint.1.mass": 0.05, "joint.1.motor.gear_ratio": 1, "joint.1.motor.max_voltage": 12}
    changes |= {"joint.1.encoder": {"counts_per_rev": 8192}, "sim.noise": {"current": 0.002}}
    changes |= {"sim.joint.1": {"inertia": 2e-4, "friction": friction, "motor": motor}}
    found = values(at_twin(gearmotor(QUICK | changes), "speed", "swing", "resistance"))
    inertia, stiffness = 2e-4 + 0.05 * 0.15**2, 0.05 * 9.81 * 0.15
    viscous = 3e-4 + 0.05**2 / 4  # the shorted winding brakes
    ratio = viscous / (2 * math.sqrt(stiffness * inertia))
    assert found["inductance"] == pytest.approx(0.02, rel=0.05)
    assert found["stribeck_rise"] == pytest.approx(0.001, rel=0.15)
    assert found["stribeck_speed"] == pytest.approx(0.5, rel=0.15)
    assert found["swing_frequency"] == pytest.approx(
        math.sqrt(stiffness / inertia) / math.tau, rel=0.02
    )
    assert found["damping_ratio"] == pytest.approx(ratio, rel=0.2)
    assert found["quality_factor"] == pytest.approx(0.5 / ratio, rel=0.2)
    assert found["swing_dry_friction"] == pytest.approx(0.002, rel=0.25)


def test_a_bare_shaft_has_the_bandwidth_of_its_mechanical_time_constant():
    joint = {"inertia": 1e-3, "encoder": {"counts_per_rev": 8192}}
    joint["motor"] = {"mode": "voltage", "max_voltage": 12}
    hidden = {"inertia": 4e-4, "motor": {"resistance": 2, "torque_constant": 0.1}}
    bench = build("rotor", [joint], QUICK | {"sim.joint.1": hidden}, loop={"rate": 200})
    sheet = at_twin(bench, "response", "torque", "swing")
    assert values(sheet)["bandwidth"] == pytest.approx(0.1**2 / (2 * 4e-4) / math.tau, rel=0.05)
    assert values(sheet)["inertia"] == pytest.approx(4e-4, rel=0.03)
    reasons = {finding.test: finding.reason for finding in sheet.findings}
    assert "no known load" in reasons["torque"] and "neither gravity" in reasons["swing"]


def test_a_load_cell_shows_the_stiffness_that_is_really_rendered():
    """The rig file believes in a stronger motor than there is."""
    believed = {"joint.1.motor.resistance": 2, "joint.1.motor.torque_constant": 0.011}
    changes = {"sim.sensors": ["effort", "load"], f"{MOTOR}.dead_band": 0}
    found = values(at_twin(gearmotor(QUICK | believed | changes), "torque", "backlash"))
    assert found["torque_per_ampere"] == pytest.approx(GAIN * EFFICIENCY, rel=0.01)
    assert found["torque_nonlinearity"] < 1
    share = found["rendered_stiffness"] / found["asked_stiffness"]
    assert share == pytest.approx(EFFICIENCY * 2 / OHMS, rel=0.03)


@pytest.mark.parametrize("thermometer", [True, False])
def test_a_heat_run(thermometer):
    changes = {"sim.sensors": ["effort", "temperature"][: 1 + thermometer]}
    changes |= {f"{MOTOR}.temperature_coefficient": 0.00393, "sim.noise.current": 0.002}
    sheet = at_twin(gearmotor(QUICK | THERMAL | changes), "resistance", "heat")
    found = values(sheet)
    assert found["thermal_resistance"] == pytest.approx(8, rel=0.05)
    assert found["thermal_time_constant"] == pytest.approx(10, rel=0.05)
    steady = math.sqrt(55 / (8 * OHMS * (1 + 0.00393 * 55)))  # 80 °C, in a room at 25
    assert found["continuous_current"] == pytest.approx(steady, rel=0.05)
    assert sheet.results["thermal_resistance"].estimated is not thermometer


def test_endurance_sees_friction_grow():
    bench = gearmotor({"measure.endurance.cycles": 8, "loop.rate": 100})
    drifts = []
    for growth in (0.0, 0.002):  # N m a second
        twin = twin_for(bench)

        def wear(live, model=twin.plant.model, growth=growth):
            model.joint[0].coulomb, model.joint[0].static = 0.04 + growth * live.t, 0.08

        drifts.append(values(at_twin(bench, "endurance", twin=twin, live=wear)))
    assert abs(drifts[0]["friction_drift"]) < 2 and drifts[1]["friction_drift"] > 10


def test_what_the_sensors_cannot_support_is_skipped_with_the_reason():
    bench = gearmotor({"sim.sensors": [], "joint.1.encoder": {"counts_per_rev": 4096}})
    twin = twin_for(bench)
    sheet = at_twin(bench, "resistance", "backlash", "heat", twin=twin)
    assert [f.status for f in sheet.findings] == ["skipped"] * 3 and not sheet.results
    needs = ("measures no current", "an encoder on the motor", "a thermometer")
    assert all(need in f.reason for need, f in zip(needs, sheet.findings, strict=True))
    assert not twin.plant.inputs.released  # it was never armed


def test_without_a_current_sensor_the_constants_are_called_estimates():
    known = {"joint.1.motor.dead_band": 0.2, "joint.1.friction.viscous": 0.003}
    sheet = at_twin(gearmotor(QUICK | known | {"sim.sensors": []}), "speed", "torque")
    assert values(sheet)["resistance"] == pytest.approx(OHMS, rel=0.05)
    assert sheet.results["resistance"].estimated and "viscous_friction" not in sheet.results


@pytest.mark.parametrize("kind", KINDS)
def test_on_each_drive(kind):
    changes = QUICK | {"driver.kind": kind, "loop.rate": 100}
    if kind not in ("text", "roboclaw", "dynamixel"):
        motor = {"mode": "torque", "max_torque": 1}
        changes |= {"joint.1.motor": motor, "joint.1.encoder": {"counts_per_rev": 16384}}
        changes |= {MOTOR: {"rotor_inertia": 0.003}}
    bench = gearmotor(changes)
    found, hidden = values(at_twin(bench, "speed", "response")), truth(bench)
    for name in ("inertia", "coulomb_friction"):
        assert found[name] == pytest.approx(hidden[name], rel=0.1)


def test_blows_across_a_wide_backlash_are_not_taken_for_lossy_gears():
    bench = unknown_actuator(502, True)
    sheet = at_twin(bench, "speed", "torque", "response", "breakaway")
    for name in ("gear_efficiency", "torque_constant"):
        assert sheet.results[name].value == pytest.approx(truth(bench)[name], rel=0.02)
