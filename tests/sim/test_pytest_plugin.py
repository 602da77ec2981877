"""Each test runs a user's suite in a pytest session of its own."""

import subprocess
import sys

import numpy as np
import pytest

import rig
from rig._presets.project import preset_names, write_project
from sim._twin.process import running_twin
from tests.support.native import need_emulator

EXAMPLE = """
def test_the_step(run_rig):
    step = {"kind": "step", "position": 0.5, "time": 0.1}
    run = run_rig(duration=1.2, changes={"reference": step})
    run.require(rise_time=0.2, overshoot="40 %", steady_error="2 deg", peak_current=3.5)
"""
ON_THE_BENCH = """
import pytest

def test_one(run_rig):
    run = run_rig(duration=0.5, changes={"reference": {"position": 0.3, "approach_speed": 2}})
    assert run["q_ref1"].max() == pytest.approx(0.3)

def test_the_next_finds_it_parked(run_rig):
    assert abs(run_rig(duration=0.05)["q1"][0]) < 0.1

def test_a_push(run_rig):
    run_rig(changes={"sim.push": [{"time": 0, "duration": 1, "torque": 1}]})

def test_hidden_state(run_rig):
    run_rig(duration=0.05)["true_q1"]

@pytest.mark.rig_simulation
def test_marked(run_rig):
    assert False

def test_unstable(run_rig):
    run_rig(changes={"controller.kp": 300})

def test_a_fault(run_rig):
    import rig

    class Picky(rig.Controller):
        def step(self, state, reference, model):
            assert self is not mine  # so its rehearsal goes well
            return 0

    run_rig(controller=(mine := Picky()), duration=1)

def test_after_it(run_rig):
    assert False
"""


class Outcomes(dict):
    """A plugin that notes how each test ended, and its report."""

    __hash__ = object.__hash__

    def pytest_runtest_logreport(self, report):
        if report.when == "call" or not report.passed:
            self[report.head_line] = report


def suite(folder, *options):
    outcomes, path, modules = Outcomes(), list(sys.path), set(sys.modules)
    quiet = ["-p", "no:cacheprovider", "-p", "no:pytest-qt", "-p", "no:hypothesispytest", "-qq"]
    try:
        outcomes.status = pytest.main(
            [str(folder), f"--rootdir={folder}", *quiet, *options], [outcomes]
        )
    finally:
        sys.path[:] = path
        for name in {"my_law", "test_my_law", "test_example"} - modules:
            sys.modules.pop(name, None)
    return outcomes


def example(folder, text=EXAMPLE):
    write_project("gearmotor", folder)
    (folder / "test_my_law.py").unlink()
    (folder / "test_example.py").write_text(text)


@pytest.mark.parametrize("where", [(), ("--rig-twin",), ("--rig-firmware",)], ids=str)
def test_one_file_passes_everywhere_and_fails_when_detuned(tmp_path, where):
    if "--rig-firmware" in where:
        need_emulator()
    example(tmp_path)
    assert suite(tmp_path, *where)["test_the_step"].passed
    assert not (tmp_path / "runs").exists()

    file = tmp_path / "rig.toml"
    file.write_text(file.read_text().replace("kp = 4 ", "kp = 0.4 "))
    report = suite(tmp_path, *where)["test_the_step"]
    assert report.failed
    assert "FAILED overshoot1       measured" in report.longreprtext
    assert "allowed 0.4" in report.longreprtext
    kept = rig.read_log(dict(report.sections)["Run log"])
    assert kept.bench.controller.kp == [0.4]
    assert ("true_q1" in kept) == (not where)


@pytest.mark.parametrize("name", preset_names())
def test_the_test_that_init_writes_passes(tmp_path, name):
    write_project(name, tmp_path)
    outcomes = suite(tmp_path)
    assert len(outcomes) >= 2
    assert [report.longreprtext for report in outcomes.values() if not report.passed] == []


def test_on_the_bench(tmp_path):
    example(tmp_path, ON_THE_BENCH)
    file = tmp_path / "rig.toml"
    text = file.read_text().replace('kind = "native"', 'kind = "native"\nwatchdog = 1')
    file.write_text(text.replace("200 Hz", "100 Hz"))
    with running_twin(rig.load(file), tmp_path / "twin.mcap") as port:
        outcomes = suite(tmp_path, f"--rig-port={port}")
    ended = [report.outcome for report in outcomes.values()]
    assert ended == ["passed"] * 2 + ["skipped"] * 3 + ["failed"] * 2, outcomes
    assert "oscillates" in outcomes["test_unstable"].longreprtext
    assert "controller-error" in outcomes["test_a_fault"].longreprtext
    assert len(list((tmp_path / "runs").iterdir())) == 4
    assert np.abs(rig.read_log(tmp_path / "twin.mcap")["true_q1"]).max() < 0.7


def test_the_rig_files_port_is_not_opened_without_the_flag(tmp_path):
    text = "def test_it(run_rig):\n    run_rig(duration=0.1, changes={'driver.port': './none'})"
    example(tmp_path, text)
    assert suite(tmp_path)["test_it"].passed
    assert suite(tmp_path, "--rig-twin")["test_it"].passed
    assert "./none" in suite(tmp_path, "--rig-port=./none")["test_it"].longreprtext
    assert suite(tmp_path, "--rig-port=./none", "--rig-twin").status == pytest.ExitCode.USAGE_ERROR


def test_an_unrelated_suite_loads_nothing_of_ours_and_keeps_its_own_modules(tmp_path):
    (tmp_path / "sim.py").write_text("MINE = True")
    (tmp_path / "test_other.py").write_text(
        "import sys, sim\n"
        "def test_alone():\n"
        "    assert sim.MINE and not {'rig', 'numpy', 'numba'} & set(sys.modules)\n"
        "def test_ours(run_rig):\n"
        "    pass\n"
    )
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:pytest-qt"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert "1 passed, 1 error" in done.stdout
    assert "hides torquebench's own 'sim' package" in done.stdout
