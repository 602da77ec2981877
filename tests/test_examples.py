"""Each example runs from another folder, draws its picture, and shows what it says that it does."""

import json
import runpy
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest

import rig

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture(autouse=True)
def no_display():
    matplotlib.use("agg")
    yield
    plt.close("all")


@pytest.fixture
def shown(request, tmp_path, monkeypatch):
    """The variables of the example that the test is named after."""
    name = request.node.name.removeprefix("test_")
    monkeypatch.chdir(tmp_path)
    names = runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    assert plt.imread(f"{name}.png").std() > 0
    return names


def test_every_example_is_tested_and_listed():
    listing = (EXAMPLES / "README.md").read_text(encoding="utf-8")
    for path in EXAMPLES.glob("*.py"):
        assert f"test_{path.stem}" in globals()
        assert f"({path.name})" in listing


def test_saturation(shown):
    linearising, clipped, damped = shown["metrics"].values()
    assert linearising["peak_error2"] < 0.1 * clipped["peak_error2"]
    assert damped["overshoot1"] < 0.02 < 0.15 < clipped["overshoot1"]


def test_disturbance_observer(shown):
    plain, observed = (
        np.interp(1.45, r["t"], r["q1"]) for r in (shown["plain"], shown["observed"])
    )
    assert plain == pytest.approx(np.pi / 4 - 0.1 / 0.8, abs=0.006)  # the load over the stiffness
    assert observed == pytest.approx(np.pi / 4, abs=0.004)


def test_learning_control(shown):
    assert shown["errors"][-1] < shown["errors"][0] / 20


def test_step_loop(shown):
    run = shown["run"]
    assert run.status == "completed" and abs(run["q1"]).max() > np.radians(60)


def test_admittance(shown):
    moved = shown["deflection"]
    assert abs(moved["impedance"]) < 0.002
    assert moved["admittance"] == pytest.approx(0.2 * np.cos(0.196), abs=0.005)  # F l cos q / K


def test_elastic_joint(shown):
    assert shown["peak"]["joint-torque"] < 1.25 < 1.7 < shown["peak"]["torque"]


def test_urdf_arm(shown):
    reach = 0.25 * np.cos(0.3) + 0.2 * np.cos(-0.3)
    height = 0.1 + 0.25 * np.sin(0.3) + 0.2 * np.sin(-0.3)
    assert shown["tip"][-1] == pytest.approx([reach, 0, height], abs=1e-3)


def test_control_design(shown):
    assert shown["run"]["q1"] == pytest.approx(np.pi + shown["designed"], abs=0.02)


def test_fit_capture(shown):
    for key, value in shown["truth"].items():
        assert shown["fit"].parameters[key].value == pytest.approx(value, rel=0.03)


def test_dynamometer(shown):
    speed, current = np.c_[shown["speeds"]], np.array(shown["requests"]) / 0.36
    torque = 0.88 * 0.36 * current - 0.012 - 0.0004 * speed
    supplied = (1.6 * current + 0.36 * speed) * current
    assert shown["efficiency"] == pytest.approx(torque * speed / supplied, abs=0.01)


def test_tuning(shown):
    shown["run"].require(overshoot="10 %", settling_time=0.8)


def test_train_policy(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["train_policy.py", "--quick"])
    runpy.run_path(str(EXAMPLES / "train_policy.py"), run_name="__main__")
    assert plt.imread("trained/policy.png").std() > 0
    assert abs(rig.simulate(rig.load("trained"), duration=0.5)["tau_sent1"]).max() > 0


def test_the_notebook(monkeypatch):
    monkeypatch.chdir(EXAMPLES)
    names = {}
    for cell in json.loads(Path("notebook.ipynb").read_text(encoding="utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    assert set(names["verdicts"]) == {"stable", "unstable"}
    assert [error > 1 for error in names["errors"]] == [v == "unstable" for v in names["verdicts"]]
