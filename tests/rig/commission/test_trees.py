"""Homing, `rig check` and `rig measure` on longer chains, a slide and an arm in space."""

import math

import pytest

import rig
from rig._commission.check import Check
from rig._commission.dialogue import Dialogue
from rig._commission.link import reconnecting
from rig._commission.ready import make_ready
from rig._file.edit import edited
from rig._procedures.measured_rig import measured_text
from sim._twin.faults import FaultyTwin
from sim._twin.lockstep import LockStep
from sim._twin.serve import twin_for
from tests.support import urdfs
from tests.support.actuators import QUICK, at_twin
from tests.support.hardware import hardware, zero_error
from tests.support.rigs import build, preset

SLOW = {"loop.rate": 200}
MOTOR = {"mode": "voltage", "resistance": 2, "torque_constant": 0.02, "gear_ratio": 20}
MOTOR |= {"rotor_inertia": 1e-6, "supply_voltage": 12, "max_voltage": 12}
TABLE = """
[[joint]]
name = "{name}"
friction = {{ viscous = 0.01, coulomb = 0.005 }}
encoder = {{ counts_per_rev = 8192, home = "{home}" }}
limits = {{ position = [-3, 3], speed = 20 }}
[joint.motor]
mode = "voltage"
resistance = 2
torque_constant = 0.02
gear_ratio = 20
rotor_inertia = 1e-6
supply_voltage = 12
max_voltage = 12
"""


def crane(folder, centre, changes=None):
    """A turret with a boom on it, whose centre of mass is at `centre`. Its tables are swapped."""
    small = (1e-3, 1e-3, 1e-3, 0, 0, 0)
    links = urdfs.link("turret", 0.3, inertia=small), urdfs.link("boom", 0.3, centre, inertia=small)
    joints = (
        urdfs.joint("slew", "base", "turret", axis=(0, 0, 1)),
        urdfs.joint("luff", "turret", "boom", xyz=(0.05, 0, 0)),
    )
    urdfs.written(folder, urdfs.robot(*links, *joints))
    text = '[mechanism]\nkind = "urdf"\nfile = "arm.urdf"\n[loop]\nrate = 200\n'
    text += TABLE.format(name="luff", home="hang") + TABLE.format(name="slew", home="absolute")
    (folder / "rig.toml").write_text(text)
    return rig.load(folder / "rig.toml", changes)


def checked(bench, *faults):
    link = LockStep(FaultyTwin(twin_for(bench), faults))
    with reconnecting(bench, None, link, link) as connect:
        return Check(connect, Dialogue(print, lambda _: False, True), False).run(bench)


def test_three_links_find_their_zeros_by_hanging():
    connection = hardware("three-link", SLOW)
    make_ready(connection, consent=True)
    assert zero_error(connection) == pytest.approx([0, 0, 0], abs=0.03)


def test_links_hang_from_wherever_the_one_before_them_is_held():
    changes = {"joint.1.encoder.home": "absolute", "sim.held": [1], "sim.position": [2, -2, 0]}
    connection = hardware("three-link", SLOW | changes)
    del connection.plant.slipped[0]
    make_ready(connection, consent=True)
    assert zero_error(connection) == pytest.approx([0, 0, 0], abs=0.03)


def test_a_urdf_whose_zero_is_level_must_say_where_it_hangs(tmp_path):
    bench = crane(tmp_path, (0.1, 0, 0), {"sim.position": [0.7, math.pi / 2]})
    connection = hardware(bench)
    with pytest.raises(rig.RigError, match=r'joint.2.encoder.home_position.*Write "90 deg"'):
        make_ready(connection, consent=True)
    assert not connection.plant.inputs.released
    connection = hardware(bench, {"joint.2.encoder.home_position": "90 deg"})
    del connection.plant.slipped[0]
    make_ready(connection, consent=True)
    assert zero_error(connection) == pytest.approx([0, 0], abs=0.01)


def test_a_joint_about_the_vertical_cannot_hang(tmp_path):
    connection = hardware(crane(tmp_path, (0, 0, -0.1), {"joint.1.encoder.home": "hang"}))
    with pytest.raises(rig.RigError, match=r"joint.1.encoder.home.*nothing pulls"):
        make_ready(connection, consent=True)


def test_check_finds_a_reversed_motor_on_the_third_joint():
    report = checked(preset("three-link", SLOW), "reverse-motor=3")
    assert report.changes == {"joint.3.motor.sign": -1}


def test_a_correction_goes_to_the_table_that_names_its_joint(tmp_path):
    bench = crane(tmp_path, (0, 0, -0.1))
    changes = checked(bench, "reverse-motor=2").changes
    bench._path.write_text(edited(bench._path, changes))
    joints = rig.load(bench._path).joint
    assert [(joint.name, joint.motor.sign) for joint in joints] == [("slew", 1), ("luff", -1)]


def test_a_correction_adds_the_table_that_a_joint_lacks(tmp_path):
    urdfs.written(tmp_path, urdfs.arm())
    (path := tmp_path / "rig.toml").write_text('[mechanism]\nkind = "urdf"\nfile = "arm.urdf"\n')
    path.write_text(edited(path, {"joint.3.motor.sign": -1, "joint.2.encoder.sign": -1}))
    found = [(j.motor.sign, j.encoder.sign, j.motor.max_torque) for j in rig.load(path).joint]
    assert found == [(1, 1, None), (1, -1, 30), (-1, 1, 50)]


def measured(bench, j):
    hidden = {f"sim.joint.{j}.motor.resistance": 2.6, "sim.sensors": ["effort"]}
    bench = bench.replace(QUICK | hidden | {"measure.joint": j})
    return at_twin(bench, "speed", "response")


def test_the_middle_joint_of_three_is_measured_while_the_others_are_held():
    results = measured(preset("three-link", SLOW), 2).results
    assert results["back_emf_constant"].value == pytest.approx(0.028, rel=0.02)
    assert results["coulomb_friction"].value == pytest.approx(0.006, rel=0.1)
    links = 0.00054 + 0.2 * 0.09**2 + 0.00012 + 0.1 * 0.24**2
    assert results["inertia"].value == pytest.approx(links + 24**2 * 12e-7, rel=0.05)


def test_a_urdfs_joint_is_measured_and_its_rig_file_written(tmp_path):
    sheet = measured(crane(tmp_path, (0, 0, -0.1), {"sim.joint.2.motor.rotor_inertia": 4e-6}), 2)
    (path := tmp_path / "measured.toml").write_text(measured_text(sheet, {}, tmp_path))
    slew, luff = rig.load(path).joint
    assert luff.motor.rotor_inertia == pytest.approx(4e-6, rel=0.1)
    assert slew.motor.rotor_inertia == 1e-6


def test_a_slide_is_measured():
    joint = {"mass": 2, "motor": MOTOR | {"gear_ratio": 100}, "limits": {"position": [-0.4, 0.4]}}
    joint |= {"encoder": {"counts_per_rev": 4096, "on": "motor"}, "friction": {"coulomb": 0.8}}
    results = measured(build("slide", [joint], SLOW), 1).results
    assert results["inertia"].value == pytest.approx(2.01, rel=0.03)
    assert results["coulomb_friction"].value == pytest.approx(0.8, rel=0.05)


def test_an_arm_is_measured_about_where_it_hangs_if_its_zero_is_level(tmp_path):
    place = {"joint.2.encoder.home_position": math.pi / 2, "sim.position": [0, math.pi / 2]}
    results = measured(crane(tmp_path, (0.1, 0, 0), place), 2).results
    assert results["inertia"].value == pytest.approx(1e-3 + 0.3 * 0.1**2 + 4e-4, rel=0.03)


def test_an_arm_that_would_fall_onto_its_stop_is_not_measured(tmp_path):
    with pytest.raises(rig.RigError, match=r"joint.2: would fall to the end of its travel"):
        at_twin(crane(tmp_path, (0, 0, 0.1), {"joint.2.limits.position": [-2, 2]}), "speed")
