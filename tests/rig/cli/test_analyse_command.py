import json
import math

import pytest
from pytest import approx

import rig
from rig._errors import RigError
from rig.cli._main import application

RIG = """\
[mechanism]
kind = "pendulum"

[[joint]]
mass = 1
com = 0.5
friction = { viscous = 0.05 }
motor = { mode = "torque", max_torque = 3 }

[controller]
kind = "torque"
value = 0

[sim]
position = 0.05
"""
OMEGA = math.sqrt(9.81 / 0.5)
ZETA = 0.05 / (2 * 0.25 * OMEGA)


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rig.toml").write_text(RIG)
    rig.simulate(rig.load("rig.toml"), duration=8, log="swing.mcap")

    def command(*words):
        assert not application()(list(words), standalone_mode=False)
        printed = capsys.readouterr().out
        return json.loads(printed) if "--json" in words else printed

    return command


def test_a_log_gets_every_analysis_that_applies_and_a_reason_for_the_rest(command, tmp_path):
    found = command("analyze", "swing.mcap", "--json", "--report", "page.html")
    assert found["results"]["ring_down"]["numbers"]["damping_ratio"] == approx(ZETA, rel=0.01)
    assert {"saturation", "work", "accelerations", "reactions", "passivity"} < {*found["results"]}
    assert "nothing to touch" in found["refused"]["contact"]
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "nothing to touch" in page and "Ring-down" in page


def test_a_stretch_of_a_log(command):
    found = command("analyse", "swing.mcap", "--only", "work", "--start=2", "--end=4", "--json")
    (work,) = found["results"].values()
    energy = [0.5 * 4.905 * 0.05**2 * math.exp(-2 * ZETA * OMEGA * t) for t in (2, 4)]
    assert work["numbers"]["loss_friction"] == approx(energy[0] - energy[1], rel=0.1)


def test_a_rig_at_a_posture_with_its_unit(command):
    found = command("analyse", "rig.toml", "--only", "open-loop", "--at", "180 deg", "--json")
    numbers = found["results"]["open_loop"]["numbers"]
    assert numbers["verdict"] == "unstable"
    assert numbers["A"] == [approx([0, 1]), approx([OMEGA**2, -0.2])]


def test_what_if_is_made_alone_and_reads_as_a_sentence(command):
    printed = command("analyse", "swing.mcap", "--what-if", "controller.value=0.1")
    assert printed.startswith("What if (sampled)\n") and "\n\n" not in printed


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("swing.mcap --only wrok", "no 'wrok' for this file. Did you mean 'work'"),
        ("swing.mcap --at 1", "--at is for a rig file"),
        ("rig.toml --start 1", "--start is for a log"),
        ("rig.toml --at 1,2", "--at has 2 values. Give 1"),
        ("swing.mcap --only contact", "nothing to touch"),
        ("swing.mcap --start 9", "tick"),
        ("swing.mcap --passivity motros", "Did you mean 'motors'"),
        ("swing.mcap --report rig.toml", "already exists"),
        ("missing.mcap", "missing.mcap"),
    ],
)
def test_bad_input_is_named(command, words, message):
    with pytest.raises(RigError, match=message):
        command("analyse", *words.split())
