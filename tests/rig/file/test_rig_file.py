"""The rig file: units, overrides, and what is refused."""

import math
import re

import pytest
from pytest import approx

import rig
from rig._file.edit import edited
from rig._file.paths import parse_settings
from rig._file.units import to_si
from rig._presets.project import preset_path
from tests.support.rigs import preset

TEXT = preset_path("two-link").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("text", "unit", "value"),
    [
        ("300 g", "kg", 0.3),
        ("250mm", "m", 0.25),
        ("−90°", "rad", -math.pi / 2),
        ("60 rpm", "rad/s", 2 * math.pi),
        ("1 kHz", "Hz", 1000),
        ("5 Nm", "N m", 5),
        ("10 kgf-cm", "N m", 0.980665),
        ("100 oz-in", "N m", 0.706155),
        ("12 mNm/A", "N m/A", 0.012),
        ("1.2 mV/rpm", "N m/A", 0.0012 * 60 / (2 * math.pi)),
        ("10 gcm2", "kg m^2", 1e-6),
        ("10 g·cm²", "kg m^2", 1e-6),
        ("2.4 Ω", "ohm", 2.4),
        ("70 %", "", 0.7),
        ("212 °F", "degC", 100),
        ("5 °C/W", "K/W", 5),
        ("1 N m/deg", "N m/rad", 180 / math.pi),
        ("0.3", "kg", 0.3),
    ],
)
def test_units_as_datasheets_write_them(text, unit, value):
    assert to_si(text, unit) == approx(value)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("joint.1.mas", 1, r"joint\.1\.mas: unknown key\. Did you mean 'mass'"),
        ("joint.2.motor.resistence", 1, "Did you mean 'resistance'"),
        ("contoller.kp", 1, "Did you mean 'controller'"),
        ("joint.1.mass", "3 m", r"joint\.1\.mass: '3 m' has the wrong unit.*kg"),
        ("joint.1.mass", "0,3 kg", "has a comma"),
        ("joint.1.mass", "3 lumps", "not a known unit"),
        ("joint.1.mass", "1 kg**9**9**9", "not a known unit"),
        ("joint.1.mass", -1, "must be at least 0 kg"),
        ("joint.1.mass", math.nan, "not finite"),
        ("joint.1.mass", 10**400, "not finite"),
        ("joint.1.mass", True, "not a number"),
        ("joint.1.mass", [1, 2], "not a number"),
        ("joint.1.mass", None, r"joint\.1\.mass: is missing"),
        ("joint.3.mass", 1, "a number from 1 to 2"),
        ("joint.1.limits.speed", "5 Hz", "wrong unit"),
        ("joint.1.limits.position", [1, -1], "first below the second"),
        ("joint.1.friction.static", 0.001, "below coulomb"),
        ("joint.1.friction", 3, "must be a table"),
        ("joint.1.encoder.sign", 2, r"encoder\.sign: .*1 or -1"),
        ("joint.1.motor.mode", "volts", "Did you mean 'voltage'"),
        ("joint.1.motor.gear_efficiency", 70, "at most 1"),
        ("mechanism.kind", "twolink", "Did you mean 'two-link'"),
        ("mechanism.kind", "pendulum", "is a list of 2|has 1, but the file has 2"),
        ("mechanism", None, "mechanism: is missing"),
        ("mechanism.damping", [[1, 2], [2, 1]], "not positive semidefinite"),
        ("mechanism.damping", [[1, 0.1], [0, 1]], "not symmetric"),
        ("reference.park", [0, 0, 0], "is a list of 3. Give 2"),
        ("reference.amplitude", 1, "not for a waypoints reference"),
        ("reference.times", [0, 2, 1, 3, 4, 5], "must rise"),
        ("loop.rate", "60 rpm", "wrong unit"),
        ("loop.rate", "1 MHz", "at most 100000 Hz"),
        ("sim.joint.1.mas", 1, r"sim\.joint\.1\.mas: unknown key"),
        ("sim.joint.1.mass", -1, r"sim\.joint\.1\.mass: .*at least 0"),
        ("sim.delay", 5, "at most 1000 ticks"),
        ("format", 2, "newer than this version reads"),
        ("controller.kind", "pasivity", "Did you mean 'passivity'"),
        ("controller.kind", "law.py:Law", "there is no file"),
        ("controller.kq", 1, r"controller\.kq: unknown key"),
        ("controller.kp", [1, 2, 3], r"controller\.kp: is a list of 3"),
        ("controller.kp", "3 N m/rad", "wrong unit"),
        ("controller.kd", None, r"controller\.kd: is missing"),
        ("joint.1.motor.torque_constant", None, "torque_constant: is missing"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_names_the_file_the_key_and_the_remedy(key, value, message):
    with pytest.raises(rig.RigError, match=rf"two-link\.toml: .*({message})"):
        rig.simulate(preset("two-link", {key: value}))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"mass = 300 g", r"not valid TOML.*line 1.*need quotes"),
        ("\r\nmass =\u00a00.3".encode(), r"line 2.*NO-BREAK SPACE"),
        ("mass = “300 g”".encode(), r"line 1.*LEFT DOUBLE QUOTATION MARK"),
        (b"format = 1\rname = 'a'", r"line endings"),
        (TEXT.encode("utf-16"), "Save it as UTF-8"),
        (b"", "mechanism: is missing"),
        (b"a = " + b"[" * 5000, "nested too deeply"),
        (b"#" * (2 << 20), "over 1 MiB"),
    ],
    ids=["syntax", "no-break", "curly", "cr", "utf-16", "empty", "deep", "huge"],
)
def test_files_that_are_not_rig_files(tmp_path, content, message):
    (tmp_path / "r.toml").write_bytes(content)
    with pytest.raises(rig.RigError, match=message):
        rig.load(tmp_path / "r.toml")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TEXT.replace("\n", "\r\n"),
        TEXT.replace("[mechanism]", "[Mechanism]").replace('"two-link"', '"Two Link"'),
        re.sub(r"(?m)^(mass|gear_ratio)", lambda m: m[1].upper().replace("_", "-"), TEXT),
    ],
    ids=["windows", "case", "keys"],
)
def test_a_file_as_people_type_it_reads_the_same(tmp_path, text):
    (tmp_path / "r.toml").write_bytes(text.encode())
    assert rig.load(tmp_path / "r.toml")._resolved() == preset("two-link")._resolved()


def test_set_changes_model_and_plant_or_the_plant_alone():
    settings = parse_settings(["joint.1.mass=2", "sim.joint.2.mass=330 g", "controller.kp=[1, 2]"])
    bench = preset("two-link", settings)
    assert [joint.mass for joint in bench.joint] == approx([2, 0.2])
    assert [joint.mass for joint in bench.plant.joint] == approx([2, 0.33])
    assert bench.controller.kp == [1, 2]
    assert bench.replace({"joint.1.mass": 3}).plant.joint[1].mass == approx(0.33)


def test_changing_a_kind_drops_only_the_keys_left_without_a_use():
    changes = {"reference.kind": "hold", "controller.kind": "impedance"}
    changes |= {"controller.stiffness": 2, "controller.damping": 0.1}
    assert rig.simulate(preset("two-link", changes), duration=0.1).status == "completed"
    with pytest.raises(rig.RigError, match=r"controller\.kp: unknown key"):
        rig.simulate(preset("two-link", changes | {"controller.kp": 1}))


def test_a_sliding_joint_takes_metres():
    changes = {"mechanism.kind": "cart-pole", "joint.1.limits.position": ["-20 cm", "20 cm"]}
    assert preset("two-link", changes).joint[0].limits.position == approx((-0.2, 0.2))
    with pytest.raises(rig.RigError, match="converts to m"):
        preset("two-link", {"mechanism.kind": "cart-pole"})


def test_an_edit_keeps_comments_and_is_checked():
    text = edited(preset_path("two-link"), {"controller.kp": [1.0, 2.0], "guard.budget": 3})
    assert re.search(r"kp = \[1.0, 2.0\] +# 1/s²", text)
    assert text.count("#") == TEXT.count("#")
    with pytest.raises(rig.RigError, match="at least 0"):
        edited(preset_path("two-link"), {"joint.1.mass": -1})
