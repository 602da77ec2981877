"""`driver.on_board`: the device closes the law's spring and damper."""

import numpy as np
import pytest

import rig
from rig._loop.connection import Connection
from sim._rehearsal import rehearse
from sim._replay.motion import predicted
from sim._twin.lockstep import LockStep
from sim._twin.serve import twin_for
from tests.support.drives import bench_for
from tests.support.native import firmware
from tests.support.rigs import preset
from tests.support.springs import DAMPING, decays, over_the_link, simulated, tapped

ON = {"driver.on_board": True}
STIFF = {"controller": {"kind": "impedance", "stiffness": 20, "damping": 0.05}} | ON
SHOVE = {"reference": {"position": 0}, "sim.push": [{"time": 0.1, "duration": 0.03, "torque": 0.6}]}
DEVICES = ("native", "moteus", "cubemars")


def on_device(kind, changes, name="pendulum"):
    if kind == "native":
        return preset(name, changes)
    return bench_for(kind, name, {"loop.rate": 500, "joint.1.motor.inductance": 0} | changes)


def run_on(kind, changes, duration, name="pendulum", faults=()):
    delay = 0.004 if kind == "native" else 0  # a polled drive must answer within its tick
    return over_the_link(on_device(kind, changes, name), duration, delay, faults=faults)


@pytest.mark.parametrize("run", [simulated, over_the_link])
@pytest.mark.parametrize(("on_board", "lag"), [(False, 0.004 + 0.0005), (True, 0.0001)])
def test_the_stiffest_spring_is_the_damping_over_the_lag(run, on_board, lag):
    # A spring that acts `lag` late takes K lag from the damping. Half of each hold is lag, and so
    # is the winding's L/R. The bearing and the back-EMF that is not made up add a little damping.
    limit = (DAMPING + 0.0004 + 0.1 * 0.09**2 / 2.2) / (lag + 1.2e-3 / 2.2)
    assert decays(run(tapped(0.8 * limit, on_board), 0.8))
    assert not decays(run(tapped(1.2 * limit, on_board), 0.8))


def test_rehearsal_and_analysis_judge_the_loop_where_it_is_closed():
    def verdicts(stiffness, on_board):
        bench = tapped(stiffness, on_board, {"sim.delay": 0.004, "sim.push": None})
        found = rig.analysis.stability(bench, closed=True)["verdict"]
        return found, rehearse(bench, None, [0]).refusal is None

    assert verdicts(15, False) == ("unstable", False)
    assert verdicts(15, True) == ("stable", True)
    assert verdicts(60, True) == ("unstable", False)


@pytest.mark.parametrize("kind", DEVICES)
@pytest.mark.parametrize("sign", [1, -1])
def test_a_steady_push_bends_the_spring_by_its_stiffness(kind, sign):
    changes = STIFF | {"reference": {"position": 0.5}, "sim.position": 0.5}
    changes |= {"sim.external_torque": -0.2, "controller.stiffness": 5, "controller.damping": 0.15}
    changes |= {"joint.1.encoder.sign": sign, "joint.1.motor.sign": 1 if kind == "native" else sign}
    run = run_on(kind, changes, 0.5)
    assert run.fault is None
    assert run["q1"][-100:].mean() == pytest.approx(0.5 - 0.2 / 5, abs=0.003)


@pytest.mark.parametrize("kind", DEVICES)
def test_a_device_follows_a_moving_target_as_the_simulation_does(kind):
    changes = STIFF | {"reference.frequency": 1, "sim.position": "45 deg"}
    ours = simulated(on_device(kind, changes), 1.0, 0.004 * (kind == "native"))
    theirs = run_on(kind, changes, 1.0)
    assert theirs.fault is None
    rows = min(len(ours), len(theirs))
    assert abs(ours["q1"][:rows] - theirs["q1"][:rows]).max() < 0.005


def test_the_target_is_sent_ahead_by_the_delay():
    changes = STIFF | {"reference": {"kind": "sine", "amplitude": 1, "frequency": 0.3}}
    run = simulated(preset("pendulum", changes), 1.0, delay=0.01)
    late = run["t"] > 0.7  # sent as it is, it would trail by speed × delay, or about 0.003 rad
    assert abs((run["q_ref1"] - run["true_q1"])[late].mean()) < 0.001
    early = (run["t"] > 0.3) & (run["t"] < 0.5)  # and here by 0.014
    assert abs((run["q_ref1"] - run["true_q1"])[early].mean()) < 0.002


@pytest.mark.parametrize(
    ("kind", "excess"), [("native", 1.05), ("moteus", 1.001), ("cubemars", 1.5)]
)
def test_the_torque_limit_holds_between_commands(kind, excess):
    bench = on_device(kind, STIFF | SHOVE | {"joint.1.motor.max_torque": 0.2})
    run = simulated(bench, 0.4, 0.004 * (kind == "native"))
    assert 20 * abs(run["q1"]).max() > 1  # N m, that the spring would have pulled
    assert 0.19 < abs(run["true_tau1"]).max() < 0.2 * excess


def test_a_shared_supply_is_not_overdrawn():
    changes = {"controller": {"kind": "passivity", "kp": 40, "kd": 0.3}, "supply.max_current": 0.3}
    changes |= ON | SHOVE | {"sim.push": [{"time": 0.1, "duration": 0.2, "torque": [2, 1]}]}
    bench = preset("two-link", changes)
    run = simulated(bench, 0.3, 0.002)
    draws = [run[f"true_voltage{n}"] * run[f"true_current{n}"] for n in (1, 2)]
    supplies = [joint.motor.supply for joint in bench.joint]
    assert (np.clip(draws, 0, None).T / supplies).sum(axis=1).max() == pytest.approx(0.3, rel=0.1)


def test_it_brakes_before_the_end_of_travel():
    changes = STIFF | {"reference": {"position": 3}, "joint.1.limits.position": [-1, 1]}
    run = simulated(preset("pendulum", changes), 2.0)
    assert run.fault.name == "travel"
    assert run["true_v1"].max() > 4
    assert abs(run["true_v1"][-1]) < 1


def test_the_guard_starves_a_spring_that_is_unstable_on_the_board():
    free = simulated(tapped(80, True), 1.0)
    guarded = simulated(tapped(80, True, {"guard.budget": 2e-4}), 1.0)
    assert free["true_work_actuator"][-1] > 2e-3
    assert guarded["true_work_actuator"].max() < 4e-4


@pytest.mark.parametrize("mode", ["voltage", "current", "torque"])
def test_the_ledger_goes_by_what_was_applied(mode):
    # The swing is a few of the preset's counts, which would blur the travel by some percent.
    changes = {"joint.1.motor.mode": mode, "joint.1.encoder.counts_per_rev": 2**20}
    run = simulated(preset("pendulum", STIFF | SHOVE | changes), 0.6)
    for name in ("work_actuator", "energy_supplied"):
        truth = run[f"true_{name}"]
        assert abs(run[name] - truth).max() < 0.01 * abs(truth).max(), name


def test_a_log_replays_to_the_same_commands_and_motion():
    run = simulated(preset("pendulum", STIFF), 0.5)
    assert np.array_equal(rig.replay(run)["tau_sent1"], run["tau_sent1"])
    assert abs(predicted(run, run.bench)["q1"] - run["q1"]).max() < 0.004


@pytest.mark.parametrize("kind", DEVICES)
def test_a_spring_ends_with_the_watchdog(kind):
    bench = on_device(kind, STIFF | {"sim.held": [1]})
    link = LockStep(twin_for(bench))
    driver = Connection(bench, link=link, clock=link).driver
    driver.arm(None)
    driver.read()
    driver.write_springs([(0.1, 0, 1, 0.01, 0, -2, 2)])
    link.sleep_until(link.now() + 0.9 * bench.driver.watchdog)
    assert link.twin.plant.world.body[0].command == pytest.approx(0.1, abs=0.01)
    link.sleep_until(link.now() + 0.2 * bench.driver.watchdog)
    assert not link.twin.plant.driven


@pytest.mark.parametrize(
    ("fault", "name"), [("stall-encoder", "stall"), ("reverse-motor", "runaway")]
)
def test_a_broken_loop_on_the_board_trips(fault, name):
    changes = STIFF | {"safety.as_hardware": True, "joint.1.encoder.home": "absolute"}
    assert run_on("native", changes, 2.0, faults=[f"{fault}@0.3"]).fault.name == name


class Mine(rig.Controller):
    k: float = 15.0
    d: float = DAMPING

    spring_gains = "k", "d"

    def step(self, state, reference, model):
        return self.k * (reference.q - state.q) + self.d * (reference.v - state.v)


def test_a_users_law_names_its_gains():
    bench = tapped(1, True, {"sim.delay": 0.004})
    assert decays(rig.simulate(bench, Mine(), duration=0.6))
    misspelt = type("Misspelt", (Mine,), {"spring_gains": ("kp", "d")})
    with pytest.raises(rig.RigError, match=r"Misspelt\.spring_gains is"):
        rig.simulate(bench, misspelt(), duration=0.1)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        (ON, "driver.on_board: the feedback-linearising law has no spring"),
        (STIFF | {"controller.inertia": 0.01}, "controller.inertia: takes more than a spring"),
        (STIFF | {"driver.kind": "roboclaw"}, "driver.on_board: the roboclaw driver cannot"),
        (STIFF | {"sim.delay": 0.5}, "sim.delay: must be at most 0.29 s"),
    ],
)
def test_what_cannot_be_done_is_refused_offline_too(changes, words):
    with pytest.raises(rig.RigError, match=words):
        rig.simulate(preset("pendulum", changes), duration=0.1)


def test_an_eight_bit_board_refuses():
    link = LockStep(firmware())
    with pytest.raises(rig.RigError, match="cannot close a spring's loop"):
        Connection(link.twin.bench.replace(ON), link=link, clock=link)
