"""A plain Python class as the controller."""

import dataclasses
import math
import subprocess
import sys

import numpy as np
import pytest
from pytest import approx

import rig
from tests.support.rigs import preset, rods
from tests.support.runs import rig_command

LAW = """\
import rig

class MyLaw(rig.Controller):
    stiffness: float = 2.0
    damping: float = 0.2

    def step(self, state, reference, model):
        spring = self.stiffness * (reference.q - state.q)
        if state.t > 5:
            1 / 0
        return model.gravity(state.q) + spring - self.damping * state.v
"""
HOLD = {"reference": {"position": [0.5, 0.2]}}


def in_file(tmp_path, name="my_law.py", source=LAW, **parameters):
    (tmp_path / name).write_text(source)
    return rods(controller={"kind": f"{tmp_path / name}:MyLaw", **parameters}, **HOLD)


@pytest.mark.parametrize("name", ["my_law.py", "sim.py", "controllers.py"])
def test_it_matches_the_built_in_law(tmp_path, name):
    gains = {"stiffness": [9, 3], "damping": 0.5}
    mine = rig.simulate(in_file(tmp_path, name, **gains), duration=0.5)
    theirs = rig.simulate(rods(controller={"kind": "impedance", **gains}, **HOLD), duration=0.5)
    assert mine["q2"] == approx(theirs["q2"], abs=1e-12)
    assert mine.bench.controller.stiffness == [9, 3]


def test_its_traceback_points_at_the_users_line(tmp_path):
    run = rig.simulate(in_file(tmp_path), duration=6)
    assert (run.status, run.fault.name) == ("fault", "controller-error")
    assert run.fault.detail.startswith(f'  File "{tmp_path / "my_law.py"}", line 10, in step')
    assert "ZeroDivisionError" in run.fault.detail
    assert run["t"][-1] == 5.001 and run["tau1"][-2] != 0 and run["tau1"][-1] == 0


@pytest.mark.parametrize(
    ("source", "parameters", "message"),
    [
        (LAW, {"stifness": 1}, "Did you mean 'stiffness'"),
        (LAW.replace("MyLaw", "MyLow"), {}, "has no controller 'MyLaw'. Did you mean 'MyLow'"),
        (LAW.replace("(rig.Controller)", ""), {}, "Derive it from rig.Controller"),
        (LAW.replace(": float", ""), {"damping": 1}, "until its class annotates it"),
        (LAW + "def (", {}, r"(?s)failed to load.*line 12.*SyntaxError"),
    ],
    ids=["key", "class", "base", "annotation", "syntax"],
)
def test_mistakes_in_it_are_named(tmp_path, source, parameters, message):
    with pytest.raises(rig.RigError, match=message):
        rig.simulate(in_file(tmp_path, source=source, **parameters))


class Returns(rig.Controller):
    def __init__(self, value):
        self.value = value

    def step(self, state, reference, model):
        return self.value


@pytest.mark.parametrize("value", [None, 1.0, [1, 2, 3], ["a", "b"], [1j, 0]])
def test_a_wrong_return_is_a_fault_that_says_so(value):
    assert "must return 2 torque(s)" in rig.simulate(rods(), Returns(value)).fault.detail


@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_a_non_finite_torque_on_one_joint_turns_both_off(bad):
    run = rig.simulate(preset("two-link"), Returns([0.5, bad]))
    assert (run.fault.name, run.fault.joint, len(run)) == ("non-finite", 2, 1)
    assert run["voltage1"][0] == run["voltage2"][0] == run["true_tau1"][0] == 0


class Greedy(rig.Controller):
    gain: float = rig.parameter(1.0, unit="N m", min=0, max=1e9)
    headroom = rig.signal("N m", per_joint=True)

    def start(self, state, reference, model):
        self.seen = []

    def step(self, state, reference, model):
        self.seen.append(state.q)
        self.headroom = state.torque_max.copy()
        state.torque_max[:] = 1e9
        return np.full(2, self.gain)


def test_it_can_log_and_keep_what_it_is_given_but_not_move_the_limits():
    law = Greedy(gain="1 kN m")
    run = rig.simulate(
        rods({"joint.1.motor.max_torque": 2, "joint.2.motor.max_torque": 1}), law, duration=0.1
    )
    assert (run["tau_request1"] == 1000).all() and (run["tau1"] == 2).all()
    assert (run["headroom2"] == 1).all() and run.channels["headroom2"].unit == "N m"
    assert np.array(law.seen)[:, 0].tolist() == run["q1"].tolist()


def test_keyword_arguments_are_checked():
    with pytest.raises(rig.RigError, match="Did you mean 'gain'"):
        Greedy(gane=1)
    with pytest.raises(rig.RigError, match="at least 0"):
        rig.simulate(rods(), Greedy(gain=-1))


def test_it_may_be_a_dataclass():
    @dataclasses.dataclass
    class Constant(rig.Controller):
        torque: float = 1.0

        def step(self, state, reference, model):
            return [self.torque, 0]

    assert rig.simulate(rods(), Constant(torque=3), duration=0.01)["tau1"] == approx(3)


def test_a_users_own_sim_py_breaks_no_command_and_is_named_in_a_script(tmp_path):
    assert rig_command("init", "pendulum", tmp_path).returncode == 0
    for name in ("sim", "controllers", "drivers", "gui"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('the wrong file ran')")
    assert rig_command("sim", "rig.toml", "--duration", 1, cwd=tmp_path).returncode == 0
    script = [sys.executable, "-c", "import rig; rig.simulate(rig.load('rig.toml'))"]
    said = subprocess.run(script, cwd=tmp_path, capture_output=True, text=True).stderr
    assert "sim.py hides torquebench's own 'sim' package" in said
