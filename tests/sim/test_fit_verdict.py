"""Files as people have them, mistakes in them, and what each score means."""

import shlex

import numpy as np
import pytest
from pytest import approx

import rig
from rig._procedures.statistics import half_widths, mean
from sim._fit.columns import Layout
from sim._fit.recording import read_recording
from sim._sweep.plan import Plan
from tests.support.recordings import (
    COULOMB,
    INERTIA,
    VISCOUS,
    T,
    arm,
    rough_arm,
    rough_pendulum,
    saved,
    sines,
    sketch,
    sketch_rig,
    swing,
)
from tests.support.rigs import IDEAL, build

SKETCH = sketch()
COLUMNS = {"t": "ms:ms", "voltage1": "pwm:12 V / 255", "q1": "count:counts"}
SHORT = T[:1500]


@pytest.fixture
def save(tmp_path):
    return lambda data, name="a.csv": saved(tmp_path / name, data)


def value(result, key):
    return result.parameters[f"joint.1.{key}"].value


@pytest.mark.parametrize(
    ("signal", "source", "expected"),
    [
        ("voltage1", "x:12 V / 255", 12 * 51 / 255),
        ("voltage1", "-x:%", -0.51 * 12),
        ("voltage1", "x:duty", 51 * 12),
        ("voltage1", "x:10 mV", 0.51),
        ("voltage1", "2:0.1", 5.1),
        ("q1", "x:360 deg / 4096", 51 / 4096 * 2 * np.pi),
        ("q1", "x-21:deg", np.pi / 6),
        ("q1", "x+39:deg", np.pi / 2),
        ("q1", "x-t", 50),
        ("v1", "x:rpm", 51 * np.pi / 30),
        ("v1", "x:counts/ms", 51_000 / 4096 * 2 * np.pi),
    ],
)
def test_scales(save, signal, source, expected):
    path = save({"t": [0, 1], "x": [51, 51], "q1": [0, 0], "voltage1": [0, 0]})
    read = read_recording(path, sketch_rig(), Layout({signal: source}), "")
    assert (read.effort if signal == "voltage1" else read.q)[1, 0] == approx(expected)


def test_a_counter_of_16_bits_runs_on(save):
    path = save({"t": [0, 1, 2], "q1": [32700, 32760, -32716], "tau1": [0, 0, 0]})
    assert list(read_recording(path, rough_pendulum(), Layout(), "").q.flat) == [
        32700,
        32760,
        32820,
    ]


def test_the_proposed_command_reads_the_file(save):
    with pytest.raises(rig.RigError, match="pwm: from -84 to 94") as refusal:
        rig.fit(sketch_rig(), save(SKETCH))
    flags = shlex.split(str(refusal.value).splitlines()[-1])[5::2]
    assert dict(flag.split("=") for flag in flags) == COLUMNS


def test_a_file_with_no_names_no_time_and_a_speed_for_its_angle(tmp_path):
    np.savetxt(path := tmp_path / "a.txt", np.c_[SKETCH["pwm"], SKETCH["rpm"]])
    columns = {"voltage1": "1:12 V / 255", "v1": "column2:rpm"}
    with pytest.raises(rig.RigError, match="--rate HZ"):
        rig.fit(sketch_rig(), path, columns=columns)
    result = rig.fit(sketch_rig(), path, columns=columns, rate=100)
    assert value(result, "total_inertia") == approx(0.003, rel=0.02)
    assert not result.failures


def test_rows_from_before_a_restart_are_skipped(save):
    data = {name: np.r_[column[-5:], column] for name, column in SKETCH.items()}
    assert (
        "line 7: time starts again"
        in rig.fit(sketch_rig(), test=save(data), columns=COLUMNS).notes[0]
    )


def test_a_free_swing_needs_no_effort(save):
    free = build(
        "pendulum", [{"mass": 0.12, "length": 0.15, "inertia": 0.001}], {"sim.position": 1}
    )
    run = rig.simulate(free, duration=3)
    result = rig.fit(sketch_rig(), save({"t": run["t"], "q1": run["q1"] + 2}))
    assert value(result, "inertia") == approx(0.001, rel=0.01)
    assert value(result, "angle_zero") == approx(2, abs=0.002)
    assert "free swing" in result.notes[0]


@pytest.mark.parametrize("zero", [0.04, -1.2, np.pi, 15.0])
def test_the_zero_is_found_and_no_offset_is_invented(save, zero):
    data = swing(SHORT)
    result = rig.fit(rough_pendulum(), save(data | {"q1": data["q1"] + zero}))
    assert np.angle(np.exp(1j * (value(result, "angle_zero") - zero))) == approx(0, abs=0.002)
    assert result.bench.joint[0].motor.torque_offset == 0
    assert result.bench.joint[0].com == approx(0.3, rel=0.02)
    assert result.prediction_rmse < 0.005


def test_runs_that_were_each_zeroed_as_they_hung_give_the_true_friction(save):
    fast, slow = swing(SHORT), swing(SHORT, parts=((0.5, 1.7), (0.1, 5.3)))
    runs = [save(fast | {"q1": fast["q1"] + 0.03}), save(slow | {"q1": slow["q1"] - 0.02}, "b.csv")]
    result = rig.fit(rough_pendulum(), runs)
    assert value(result, "friction.coulomb") == approx(COULOMB, rel=0.03)
    assert value(result, "friction.viscous") == approx(VISCOUS, rel=0.05)
    assert result.bench.joint[0].motor.torque_offset == 0
    assert "b.csv by -0.02" in result.notes[-1]


def test_kept_motor_constants_set_the_scale_and_so_give_the_arm(save):
    keep = ["joint.1.motor.resistance", "joint.1.motor.torque_constant"]
    true_arm = sketch_rig().joint[0].arm
    bench = sketch_rig({"joint.1.com": 0.8 * true_arm})
    result = rig.fit(bench, save(SKETCH), columns=COLUMNS, keep=keep)
    assert value(result, "com") == approx(true_arm, rel=0.02)


def test_absolute_angles_are_taken_as_such(save):
    data = arm(SHORT[:1000])
    result = rig.fit(rough_arm(), save(data | {"q2": data["q1"] + data["q2"]}))
    assert "absolute" in result.notes[0]
    assert result.bench.joint[1].com == approx(0.14, rel=0.03)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"voltage1": "pwm"}, "voltage1 reaches .*12 V / 255"),
        ({"voltage1": "pwm:1 V / 255"}, "scale"),
        ({"q1": "count:1 turn / 1024"}, "scale"),
        ({"q1": "count"}, "q1=NAME:counts"),
        ({"q1": "-count-2000:counts"}, "sign"),
    ],
)
def test_a_wrong_scale_or_sign_fails_by_name(save, change, message):
    with pytest.raises(rig.RigError, match=message):
        result = rig.fit(sketch_rig(), save(SKETCH), columns=COLUMNS | change)
        raise rig.RigError(*result.failures)


def test_an_effort_that_has_nothing_to_do_with_the_motion_fails(save):
    data = {"t": SHORT, "q1": sines(SHORT, (2, 5))[0], "tau1": sines(SHORT, (1, 13))[0]}
    result = rig.fit(build("rotor", [{"inertia": 0.02, "motor": IDEAL}]), save(data))
    assert "explains little" in result.failures[-1]


def test_test_runs_change_nothing_in_the_fit(save):
    data, other = save(swing(SHORT)), save(swing(SHORT, offset=0.05), "b.csv")
    alone, tested = rig.fit(rough_pendulum(), data), rig.fit(rough_pendulum(), data, test=other)
    assert (tested.parameters, tested.prediction_rmse) == (alone.parameters, alone.prediction_rmse)
    assert alone.test_rmse is None
    assert tested.test_rmse > 5 * alone.prediction_rmse
    assert rig.fit(alone.bench, test=other).test_rmse == tested.test_rmse


def test_the_true_model_scores_well_on_slow_rows(save):
    truth = {"joint.1.inertia": 3e-4, "joint.1.friction": {"viscous": 4e-4, "coulomb": 1e-3}}
    result = rig.fit(sketch_rig(truth), test=save(SKETCH), columns=COLUMNS)
    assert result.test_rmse < 0.003 < 0.3 < result.summary["scores"]["test"]["trivial_rmse"]


@pytest.mark.parametrize(
    ("rate", "effort", "delay"), [(40, "held", 0), (500, "interpolated", 0.0125)]
)
def test_sparse_rows_are_held_only_if_each_is_a_tick(save, rate, effort, delay):
    data = save(swing(np.arange(200) / 40))
    result = rig.fit(rough_pendulum({"loop.rate": rate}), data)
    assert f"effort is {effort}" in str(result)
    assert result.bench.sim.delay == approx(delay, abs=0.002)
    assert value(result, "total_inertia") == approx(INERTIA, rel=0.02)


def test_intervals_allow_for_correlated_errors():
    samples = np.array([1.0, 2, 4, 5])  # Student's t for 3 degrees of freedom is 3.182
    assert mean(samples).error == approx(3.182 * samples.std(ddof=1) / 2, rel=1e-3)
    noise, x, held = np.random.default_rng(0), np.linspace(0, 1, 120), 0
    matrix, groups = np.c_[x, x * 0 + 1], np.arange(120) // 10
    for _ in range(400):
        y = noise.normal(size=12)[groups] + 0.3 * noise.normal(size=120)
        found = np.linalg.lstsq(matrix, y)[0]
        held += abs(found[0]) < half_widths(matrix, y - matrix @ found, groups)[0]
    assert 0.92 < held / 400 < 0.99


def test_a_sweep_draws_plants_that_scatter_as_the_fit_says(save, tmp_path):
    result = rig.fit(rough_pendulum(), save(swing(delay=0.004)))
    result.save(tmp_path / "fitted.toml")
    bench = rig.load(tmp_path / "fitted.toml")
    plan = Plan(bench, [], 4000, 0, from_fit=True)
    drawn = dict(zip((axis.name for axis in plan.axes), plan.values.T, strict=True))
    # Only with the right correlation do these two give the interval of their sum.
    total = drawn["joint.1.inertia"] + 0.5 * drawn["joint.1.com"] ** 2
    assert 1.96 * total.std() == approx(
        result.parameters["joint.1.total_inertia"].interval, rel=0.3
    )
    means = [drawn[f"joint.1.friction.{name}"].mean() for name in ("viscous", "coulomb")]
    assert [total.mean(), *means] == approx([INERTIA, VISCOUS, COULOMB], rel=0.03)
    varied = bench.replace(plan.changes(7))
    assert varied.joint == bench.joint != varied.plant.joint
    with pytest.raises(rig.RigError, match="varied already"):
        Plan(bench, ["joint.1.com=0.2..0.3"], 10, 0, from_fit=True)
    with pytest.raises(rig.RigError, match="uncertainty: is missing"):
        Plan(rough_pendulum(), [], 10, 0, from_fit=True)
