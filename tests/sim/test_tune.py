import json
import tomllib

import control
import pytest

import rig
from rig.cli._main import application

MASS = """# A carriage.
[mechanism]
kind = "slide"

[[joint]]
mass = 1
motor = { mode = "torque" }

[controller]
kind = "pid"
kp = 2  # far too soft
kd = 0.5

[reference]
position = 1

[loop]
rate = 200

[requirements]
settling_time = 1
overshoot = 0.05
peak_torque = 100
"""
GAINS = "--gain=controller.kp=1..1000", "--gain=controller.kd=0.1..100"
GRID = "--gain=controller.kp=1,3,60", "--gain=controller.kd=1,4,15"
PLANTS = "--vary=joint.1.mass=0.8..1.2"


@pytest.fixture
def tune(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rig.toml").write_text(MASS)

    def run(*arguments, out="tuned.toml"):
        usual = ["tune", "rig.toml", "--out", out, "--duration=2", "--workers=1"]
        with pytest.raises(SystemExit) as ending:
            application()([*usual, *arguments], prog_name="rig")
        printed = capsys.readouterr().out
        return ending.value.code, json.loads(printed) if "--json" in arguments else printed

    return run


def test_the_gains_meet_the_requirements_by_python_controls_step_response(tune, tmp_path):
    status, found = tune(*GAINS, PLANTS, "--json")
    assert (status, found["before"]["passed"], found["after"]["passed"]) == (0, 0, 200)
    text = (tmp_path / "tuned.toml").read_text()
    assert "# A carriage." in text and "# far too soft" in text
    gains = tomllib.loads(text)["controller"]
    assert gains["kp"] <= 100  # the first push
    for mass in (0.8, 1.2):
        step = control.step_info(control.tf(gains["kp"], [mass, gains["kd"], gains["kp"]]))
        assert step["SettlingTime"] < 1 and step["Overshoot"] < 5
    assert "200 of 200 runs passed" in (tmp_path / "tuned.html").read_text(encoding="utf-8")


def test_it_names_just_the_requirements_that_conflict(tune, tmp_path):
    # Even bang-bang needs 4 N to move 1 kg by 1 m in 1 s.
    status, printed = tune(*GRID, "--set=requirements.peak_torque=3")
    assert status == 1
    assert ": settling_time and peak_torque conflict." in printed
    assert not (tmp_path / "tuned.toml").exists()
    assert (tmp_path / "tuned.html").exists()


def test_it_names_one_that_is_out_of_reach_alone(tune):
    status, found = tune("--gain=controller.kp=1,3", GRID[1], "--json")
    assert (status, found["conflict"]) == (1, ["settling_time"])


def test_a_few_hopeless_plants_do_not_spoil_the_search(tune):
    # Against 500 N, no torque within the bound can hold the carriage.
    hopeless = "--vary=sim.external_torque=" + "0," * 24 + "500"
    status, found = tune("--gain=controller.kp=3,60,900", GRID[1], hopeless, "--json")
    assert (status, found["after"]["passed"]) == (0, 24)
    assert [gain["after"] for gain in found["gains"]] == [60, 15]


def test_gains_that_always_fault_are_not_blamed_on_a_requirement(tune):
    status, printed = tune(GRID[0], "--set=joint.1.limits.position=[-1, 0.1]")
    assert status == 1
    assert "the best still end in a fault" in printed


def test_a_users_law_is_tuned_and_found_again_from_another_folder(tune, tmp_path):
    (tmp_path / "law.py").write_text(
        "import rig\n"
        "class Law(rig.Controller):\n"
        "    speed: float = 1.0\n"
        "    def step(self, state, reference, model):\n"
        "        return self.speed**2 * (reference.q - state.q) - 2 * self.speed * state.v\n"
    )
    (tmp_path / "other").mkdir()
    law = '--set=controller={kind="law.py:Law"}'
    assert tune(law, "--gain=controller.speed=2,4,8,16", out="other/tuned.toml")[0] == 0
    run = rig.simulate(rig.load("other/tuned.toml"), duration=2)
    assert run["tau1"][0] == 64  # critical damping settles in 5.8 / speed, and 16² is over 100


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "Say what to search"),
        (("--gain=controller.pk=1..2",), "--gain controller.pk=1..2: .*kp"),
        (("--gain=controller.kp=9..2",), "--gain .* reversed"),
        (("--gain=joint.1.mass=1..2",), "is part of the plant"),
        (("--gain=joint.1.motor.max_torque=1..2",), "is no gain"),
        ((*GAINS, GAINS[0]), "--gain controller.kp: .* already"),
        ((*GAINS, "--vary=controller.kd=1..2"), "--vary has controller.kd too"),
        ((*GAINS, "--set=requirements={}"), "nothing to tune for"),
        ((*GAINS, "--from-fit"), "uncertainty: is missing"),
        ((*GAINS, "--out=arm.urdf"), "no place for gains"),
        ((*GAINS, "--out=rig.toml"), "already exists"),
        ((*GAINS, "--report=rig.toml", "--overwrite"), "both a rig file and the report"),
    ],
)
def test_a_bad_request_says_why_and_writes_nothing(tune, tmp_path, arguments, message):
    with pytest.raises(rig.RigError, match=message):
        tune(*arguments)
    assert [path.read_text() for path in tmp_path.iterdir()] == [MASS]
