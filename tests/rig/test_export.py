"""Exported rigs, as MuJoCo simulates them."""

import re
import xml.etree.ElementTree as xml

import mujoco
import numpy as np
import pytest
from pytest import approx

import rig
from rig._export.export import export_rig
from rig._presets.project import preset_names, preset_path
from sim._plant.plant import Plant
from tests.support.rigs import DC_MOTOR, IDEAL, build, chain, preset, rods, rotor, spatial_arm
from tests.support.runs import rig_command

formats = pytest.mark.parametrize("suffix", [".xml", ".urdf"])


def left_out(notes):
    return re.findall(r"(?:joint\.\d|mechanism)(?:\.\w+)+|load_motor", notes[0])


def farthest_apart(bench, path):
    """Over 1 s, under the same efforts, with the keys that the export names taken out of ours."""
    n, as_urdf = len(bench.joint), path.suffix == ".urdf"
    lost = left_out(export_rig(bench, path))
    start = [0.1 if slides else 0.5 - 0.2 * j for j, slides in enumerate(bench.sliding)]
    changes = {key: "torque" if key.endswith("mode") else None for key in lost}
    bench = bench.replace(changes | {"sim": {"position": start}, "supply": None, "sensor": None})
    model = mujoco.MjModel.from_xml_path(str(path))
    model.jnt_limited[:] = False
    data, plant = mujoco.MjData(model), Plant(bench)
    elastic = [j for j, joint in enumerate(bench.joint) if joint.motor and joint.motor.yields]
    data.qpos[:] = [*start, *(start[j] for j in elastic)]
    driven = np.array([bool(joint.motor) for joint in bench.joint])
    volts = np.array([bool(j.motor and j.motor.mode == "voltage") for j in bench.joint])
    sizes = np.where(volts, 2.0, 5 * rig.Model(bench).mass(start).diagonal()) * driven
    plant.enable()
    positions = []
    for k in range(100):
        effort = sizes * np.cos(0.06 * k + np.arange(n))
        most = [(joint.motor and joint.motor.max_torque) or np.inf for joint in bench.joint]
        if as_urdf:
            data.qfrc_applied[:] = np.clip(effort, np.negative(most), most)
        else:
            data.ctrl[:] = effort[driven]
        plant.command(effort * [j.motor.sign if j.motor else 1 for j in bench.joint])
        plant.advance(0.01)
        mujoco.mj_step(model, data, round(0.01 / model.opt.timestep))
        positions.append((plant.world.q.copy(), data.qpos[:n].copy()))
    ours, theirs = np.swapaxes(positions, 0, 1)
    assert np.ptp(ours, axis=0).max() > 0.05
    return abs(ours - theirs).max()


def no_dry_friction(bench):
    """A URDF cannot say how firm it is, and MuJoCo's own creeps."""
    keys = ("coulomb", 0), ("static", None), ("bristle_stiffness", None)
    joints = range(1, len(bench.joint) + 1)
    return bench.replace({f"joint.{j}.friction.{k}": v for j in joints for k, v in keys})


@formats
@pytest.mark.parametrize("name", preset_names())
def test_mujoco_follows_every_preset(tmp_path, name, suffix):
    bench = preset(name) if suffix == ".xml" else no_dry_friction(preset(name))
    assert farthest_apart(bench, tmp_path / f"a{suffix}") < 1e-3


GEARED = {"gear_ratio": 10, "rotor_inertia": 1e-5}
OTHERS = {
    "slide": lambda _: build("slide", [{"mass": 2, "motor": IDEAL | GEARED}]),
    "rotor": lambda _: rotor({"joint.1.mass": 0.1, "joint.1.com": 0.1}),
    "level": lambda _: chain(4, {"mechanism.gravity": 0}),
    "coupled": lambda _: rods({"mechanism.damping": [[0.2, 0.05], [0.05, 0.1]]}),
    "sprung": lambda _: rods({"joint.2.spring": {"stiffness": 2, "rest": 0.3}}),
    "current": lambda _: rods(
        {"joint.2.motor": {"mode": "current", "torque_constant": 0.05, "torque_offset": 0.1}}
    ),
    "elastic": lambda _: rods(
        {"joint.1.motor": DC_MOTOR | GEARED | {"gear_stiffness": 30, "gear_damping": 0.05}}
    ),
    "spatial": lambda folder: spatial_arm(folder, {"joint.2.motor.rotor_inertia": 0.005}),
}


@formats
@pytest.mark.parametrize("name", OTHERS)
def test_mujoco_follows_other_rigs(tmp_path, name, suffix):
    assert farthest_apart(OTHERS[name](tmp_path), tmp_path / f"a{suffix}") < 1e-4


def test_what_is_left_out_is_named_in_the_file_too(tmp_path):
    motor = DC_MOTOR | GEARED | {"backlash": 0.01, "inductance": 1e-3}
    bench = rods({"joint.2.motor": motor, "joint.1.friction": {"coulomb": 0.1, "static": 0.2}})
    both = {"joint.1.friction.static", "joint.2.motor.backlash", "joint.2.motor.inductance"}
    assert set(left_out(export_rig(bench, tmp_path / "a.xml"))) == both
    more = {f"joint.2.motor.{key}" for key in (*DC_MOTOR, "rotor_inertia")}
    assert set(left_out(export_rig(bench, tmp_path / "a.urdf"))) == both | more
    assert "joint.2.motor.backlash" in (tmp_path / "a.urdf").read_text()
    limit = xml.parse(tmp_path / "a.urdf").find("joint[@name='joint2']/limit")
    assert float(limit.get("effort")) == approx(24 / 2 * 0.1 * 10)


def test_an_exported_urdf_loads_as_the_same_rig(tmp_path):
    bench = preset("furuta", {"joint.1.name": 'a <b> & "c"\0'})
    export_rig(bench, tmp_path / "a.urdf")
    ours, back, q = rig.Model(bench), rig.Model(rig.load(tmp_path / "a.urdf")), [0.3, 1.1]
    assert back.mass(q) == approx(ours.mass(q), rel=1e-5)
    assert back.gravity(q) == approx(ours.gravity(q), abs=1e-9)


def test_the_command(tmp_path):
    source = preset_path("gearmotor")
    done = rig_command("export", source, "a.xml", "--set", "joint.1.mass=0.3", cwd=tmp_path)
    assert "joint.1.motor.backlash" in done.stdout + done.stderr
    assert mujoco.MjModel.from_xml_path(str(tmp_path / "a.xml")).body_mass[1] == 0.3
    refused = rig_command("export", source, "a.csv", cwd=tmp_path)
    assert refused.returncode == 2
    assert ".urdf" in refused.stderr
