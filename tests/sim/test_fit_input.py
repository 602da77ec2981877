import numpy as np
import pytest
from pytest import approx

import rig
from sim._fit.columns import Layout
from sim._fit.fit import fit
from sim._fit.recording import read_recording
from tests.support.recordings import INERTIA, T, arm, rough_arm, rough_pendulum, saved, swing
from tests.support.rigs import rotor


def fitted(tmp_path, data, **options):
    return fit(rough_pendulum(), saved(tmp_path / "a.csv", data), **options)


def inertia(result):
    return result.parameters["joint.1.total_inertia"].value


def test_a_file_as_a_lab_saves_it_reads_as_a_clean_one(tmp_path):
    data = swing()
    rows = zip(1000 * data["t"], np.degrees(data["q1"]), -data["tau1"], strict=True)
    body = "\r\n\r\n".join(";".join(repr(float(x)) for x in row).replace(".", ",") for row in rows)
    path = tmp_path / "lab.csv"
    path.write_text(f"Versuch 3\r\nZeit [ms];Winkel;Moment\r\n{body}", "utf-8-sig")
    columns = {"t": "zeit", "q1": "Winkel:deg", "tau1": "-Moment"}
    read = read_recording(path, rough_pendulum(), Layout(columns), "")
    assert np.c_[read.t, read.q, read.effort] == approx(np.column_stack(list(data.values())))


def test_counts_are_read_through_the_encoder(tmp_path):
    path = saved(tmp_path / "a.csv", {"t": [0, 1], "q1": [0, 100], "tau1": [0, 0]})
    bench = rough_pendulum({"joint.1.encoder.counts_per_rev": 400})
    assert read_recording(path, bench, Layout({"q1": "q1:counts"}), "").q[1, 0] == approx(np.pi / 2)


def test_uneven_steps_with_a_gap_and_a_repeated_row(tmp_path):
    t = np.cumsum(np.random.default_rng(0).uniform(0.001, 0.004, 2400))
    rows = np.r_[:1000, 1200:1500, 1499:2400]
    result = fitted(tmp_path, {name: column[rows] for name, column in swing(t).items()})
    assert "line 1002: a gap of" in result.notes[0]
    assert "line 1302: the time repeats" in result.notes[1]
    assert inertia(result) == approx(INERTIA, rel=0.01)


def test_a_wrapped_angle_is_named_and_unwrapped(tmp_path):
    data = swing(parts=((3.5, 1.5), (0.3, 7.1)))
    line = np.argmax(data["q1"] > np.pi) + 2
    result = fitted(tmp_path, data | {"q1": (data["q1"] + np.pi) % (2 * np.pi) - np.pi})
    assert f"line {line}: q1 is wrapped" in result.notes[0]
    assert inertia(result) == approx(INERTIA, rel=0.01)


def test_a_torque_in_the_wrong_unit_is_named(tmp_path):
    data = swing()
    result = fitted(tmp_path, data | {"tau1": 1000 * data["tau1"]})
    assert any("unit is likely wrong" in note for note in result.notes)


@pytest.mark.parametrize(
    ("column", "spoil", "message"),
    [
        ("t", lambda t: np.r_[t[:700], t[:-700]], "line 702: time runs backwards"),
        ("t", lambda t: 1000 * t, "unit of time is likely wrong"),
        ("t", lambda t: t.round(1), "time stands still"),
        ("t", lambda t: t / 10, "no unbroken stretch over 1.1 s.*scale of t"),
        ("tau1", lambda tau: -tau, "sign of tau1 is likely wrong.*tau1=-NAME"),
        ("q1", np.degrees, "unit of q1 is likely wrong.*q1=NAME:deg"),
        ("q1", lambda q: 30 * q, "roughly 32 times the angle"),
        ("q1", lambda q: np.degrees(q) % 360, "line \\d+: q1 is wrapped at 360"),
        ("q1", lambda q: 0 * q, "no excitation"),
        ("q1", lambda q: np.random.default_rng(0).normal(0, 1e-3, len(q)), "no excitation"),
    ],
)
def test_spoilt_data_is_refused_by_name(tmp_path, column, spoil, message):
    data = swing()
    with pytest.raises(rig.RigError, match=f"a.csv.*{message}"):
        fitted(tmp_path, data | {column: spoil(data[column])})


@pytest.mark.parametrize("names", [["tau2"], ["q1"], ["q2", "tau2"]])
def test_a_wrong_sign_is_traced_to_its_joint(tmp_path, names):
    data = arm(T[:1500])
    path = saved(tmp_path / "a.csv", data | {name: -data[name] for name in names})
    with pytest.raises(rig.RigError, match=f"sign of {' and '.join(names)} is likely wrong"):
        fit(rough_arm(), path)


def test_a_wrong_sign_in_a_validation_run_is_named(tmp_path):
    other = saved(tmp_path / "b.csv", swing() | {"tau1": -swing()["tau1"]})
    with pytest.raises(rig.RigError, match=r"b\.csv: the sign of tau1"):
        fitted(tmp_path, swing(), validate=other)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": {"q2": "q1"}}, "no such signal"),
        ({"columns": {"q1": "angel"}}, "no column 'angel'"),
        ({"columns": {"q1": "q1:kg"}}, "'kg' is not a unit of q1"),
        ({"columns": {"q1": "q1:counts"}}, "counts_per_rev: is missing"),
        ({"keep": ["joint.1.cm"]}, "Did you mean 'joint.1.com'"),
        ({"window": float("nan")}, "--window is nan"),
    ],
)
def test_bad_options(tmp_path, options, message):
    with pytest.raises(rig.RigError, match=message):
        fitted(tmp_path, swing(), **options)


def test_hours_of_data_are_refused(tmp_path):
    with pytest.raises(rig.RigError, match="4050 s, over the limit of 4000 s"):
        fitted(tmp_path, swing(np.arange(45_001) * 0.09))


def test_a_missing_column_lists_those_that_there_are(tmp_path):
    with pytest.raises(rig.RigError, match=r"--column tau1=NAME.*t, q1, u"):
        fitted(tmp_path, {"t": T, "q1": T, "u": T})


def test_logs_of_another_mechanism_or_a_held_shaft_are_refused():
    run = rig.simulate(rotor({"sim.held": [1]}), duration=2)
    with pytest.raises(rig.RigError, match="is a run of a rotor"):
        fit(rough_pendulum(), run)
    with pytest.raises(rig.RigError, match="shaft held"):
        fit(rotor(), run)


def test_slow_runs_are_scored_with_a_lower_speed_and_reuse_is_named(tmp_path):
    data = swing(parts=((0.1, 2.3), (0.02, 7.1)))
    result = fitted(tmp_path, data, validate=tmp_path / "a.csv")
    assert result.summary["scoring"]["min_speed"] < 0.1
    assert "not held out" in result.notes[0]
