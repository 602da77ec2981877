"""What the window computes: decimation, geometry, the shadow, and its colours."""

import itertools
import tracemalloc

import numpy as np
import pytest
from PySide6.QtWidgets import QLineEdit

import rig
from gui._station.catalogue import choices, defined_in, pack, unpack
from gui._station.model import check_can_take
from gui._station.readings import INTERVAL, Readings
from gui._station.shadow import Shadow
from gui._window.fields import Field
from gui._window.geometry import Geometry
from gui._window.history import History
from gui._window.theme import DARK, LIGHT
from rig._control.law import controller_for
from rig._file.parameters import checked, parameters_of
from rig._log.channel import Channel
from tests.support.drives import KINDS, bench_for, connected
from tests.support.drives import run as run_on
from tests.support.rigs import IDEAL, build, preset, rods
from tests.support.springs import over_the_link, tapped

CHANNELS = Channel("t"), Channel("x")


def test_an_hour_takes_no_more_memory_or_points_and_keeps_a_spike():
    history, spike = History.live(CHANNELS), 1_234_567
    tracemalloc.start()
    for start in range(0, 3_600_000, 20_000):
        k = np.arange(start, start + 20_000)
        history.append(np.column_stack([k / 1000, np.where(k == spike, 9.0, np.sin(k))]))
    grown = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert grown < 1e6
    for start, end in ((0, 3600), (1200, 1300)):
        t, low, high = history.envelope("x", start, end, 600)
        assert len(t) <= 601 and high.max() == 9 and low.min() >= -1
        assert t[high.argmax()] == pytest.approx(spike / 1000, abs=10)
    t, low, _ = history.envelope("x", 3599.9, 3600, 600)
    assert low.tolist() == np.sin(np.rint(t * 1000)).tolist() and t[-1] == 3599.999


@pytest.mark.parametrize("live", [True, False])
def test_columns_hold_the_extremes_of_their_samples(live):
    random = np.random.default_rng(0)
    t = np.cumsum(random.choice([1e-3, 1e-3, 3e-3], 150_000))  # with missed ticks
    x = np.where(random.random(len(t)) < 1e-3, np.nan, random.normal(size=len(t)))
    history = History.live(CHANNELS) if live else History.whole(CHANNELS, np.array([t, x]))
    for block in np.split(np.column_stack([t, x]), np.sort(random.integers(0, len(t), 60))):
        if live:
            history.append(block)
    for span in (0.5, 7, 60, 240):
        for start in (t[-1] - span, random.uniform(0, t[-1] - span)):
            edges, low, high = history.envelope("x", start, start + span, 300)
            places = np.searchsorted(t, edges)
            np.testing.assert_array_equal(low[:-1], np.fmin.reduceat(x, places)[:-1])
            np.testing.assert_array_equal(high[:-1], np.fmax.reduceat(x, places)[:-1])
            assert edges[0] <= start + span / 100 and edges[-1] >= start + span * 0.98 - 0.5
    assert history.at(t[-500] + 1e-4) == {"t": t[-500], "x": x[-500]}


def test_the_target_goes_where_it_is_dragged_and_stays_within_travel():
    arm, q = Geometry(rods({"joint.1.limits.position": [-2, 2]})), [0.0, 0.0]
    for place in ((0, -1.0), (0.5, -0.7), (1.1, 0.2)):
        q = arm.towards(q, np.array(place), np.eye(3))
        x = 0.8 * np.sin(q[0]) + 0.6 * np.sin(sum(q))
        y = -0.8 * np.cos(q[0]) - 0.6 * np.cos(sum(q))
        assert (x, y) == pytest.approx(place, abs=2e-3)
    assert 1.5 < arm.towards(q, np.array([0.1, 5]), np.eye(3))[0] < 2
    cart = build("cart-pole", [{"mass": 1, "motor": IDEAL}, {"mass": 0.1, "length": 0.5}])
    assert Geometry(cart).towards([0, 3], np.array([0.4, 0.0]), np.eye(3)) == pytest.approx(
        [0.4, 3], abs=1e-3
    )


@pytest.mark.parametrize("mode", ["voltage", "current", "torque"])
def test_the_shadow_agrees_with_a_right_model_and_not_with_a_wrong_one(mode):
    def worst(changes):
        exact = {f"joint.{n}.encoder": None for n in (1, 2)}
        drive = {"joint.1.motor.mode": mode, "joint.1.motor.sign": -1}
        bench = preset("two-link", exact | drive | changes)
        run, shadow = rig.simulate(bench, duration=1.5), Shadow(bench)
        shadow.start(run._header)
        found = np.concatenate([shadow.follow(part) for part in np.array_split(run._data, 70)])
        assert np.diff(found[:, 0]) == pytest.approx(0.01)
        return np.abs(found[:, 3:]).max()

    assert worst({}) < 1e-4
    assert worst({"sim.joint.2.mass": 0.26}) > 5e-3


def test_the_shadow_follows_what_a_law_on_the_board_applied():
    bench = tapped(3.0, True, {"joint.1.encoder.counts_per_rev": 2**20})
    run, shadow = over_the_link(bench, 0.4), Shadow(bench)
    shadow.start(run._header)
    t, _, error = shadow.follow(run._data).T
    assert np.abs(error[t > 0.21]).max() < 1e-4  # once the speed estimate is over the tap


@pytest.mark.parametrize("kind", ["native", *KINDS])
def test_each_drive_is_read_with_its_motors_off_and_arms_afterwards(kind):
    bench = bench_for(kind, changes={"loop.rate": 200, "joint.1.encoder.sign": -1})
    connection = connected(bench)
    plant, readings = connection.link.twin.plant, Readings(connection)
    plant.inputs.released = True
    plant.push([0.05])  # a hand
    seen = []
    for _ in range(12):
        connection.clock.sleep_until(connection.clock.now() + INTERVAL)
        seen.append((readings.read()[1], plant.world.q[0]))
        assert not plant.enabled
    shown, true = np.transpose(seen)
    assert true.max() > 0.2 and shown == pytest.approx(true, abs=0.02)
    plant.push()
    assert run_on(connection, 0.1).fault is None


@pytest.mark.parametrize("name", ["two-link", "pendulum", "gearmotor"])
def test_suggested_gains_hold_the_rig_without_a_fault(name):
    bench = preset(name)
    offered = [
        choice for choice in choices(bench) if choice.standby != "never" and choice.law._tracks
    ]
    assert len(offered) >= 5
    for choice in offered:
        if choice.kind != "task-impedance" or name != "gearmotor":
            run = rig.simulate(unpack(pack(bench), choice.table), duration=2)
            assert run.status == "completed", choice.kind
            assert max(run.summary["rms_error"]) < 0.7, choice.kind


def test_a_slow_design_is_kept_out_of_the_loop():
    bench = preset("two-link", {"controller": {"kind": "tvlqr"}, "driver.watchdog": 0.002})
    with pytest.raises(rig.RigError, match="a running loop cannot spare"):
        check_can_take(bench, controller_for(bench))


def test_controllers_are_found_in_a_users_file(tmp_path):
    (tmp_path / "laws.py").write_text(
        "from rig import Controller\nclass Mine(Controller):\n    gain: float = 3\n"
    )
    bench = unpack(pack(rods()) | {"path": str(tmp_path / "rig.toml")})
    (found,) = defined_in(bench, tmp_path / "laws.py")
    assert found.table == {"kind": "laws.py:Mine", "gain": 3.0}


# Machado, Oliveira and Fernandes (2009), on linear RGB: protanopia and deuteranopia.
DICHROMATS = (
    [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
)


@pytest.mark.parametrize("theme", [LIGHT, DARK])
def test_the_commonest_colours_stay_apart_for_dichromats(theme):
    linear = [(np.array(list(bytes.fromhex(text[1:]))) / 255) ** 2.2 for text in theme.traces[:3]]
    for eye in (np.eye(3), *DICHROMATS):
        seen = [np.clip(eye @ colour, 0, 1) ** (1 / 2.2) for colour in linear]
        assert min(np.linalg.norm(a - b) for a, b in itertools.combinations(seen, 2)) > 0.25


def test_a_matrix_gain_is_edited_a_row_at_a_time(qtbot):
    class Feedback(rig.Controller):
        K: np.ndarray = rig.parameter(np.zeros((2, 4)))

    gain = [[4.0, 1.0, 0.5, 0.0], [0.0, 2.0, 0.0, 0.25]]
    qtbot.addWidget(field := Field(parameters_of(Feedback)["K"], gain))
    field.show_value(gain, gain)
    field.findChildren(QLineEdit)[1].setText("[1, 2, 3, 4]")
    typed = checked(Feedback, {"K": field.value()}, "controller", [False, False])
    assert typed["K"].tolist() == [gain[0], [1, 2, 3, 4]]
