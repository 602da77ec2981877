"""A loop of the user's own, through `rig.connect`."""

import math

import pytest
from pytest import approx

import rig
from rig._loop.connection import Connection
from sim._twin.lockstep import LockStep
from sim._twin.serve import twin_for
from tests.support.hardware import connect
from tests.support.rigs import chain, preset, rotor

TROUBLED = {
    "sim.noise": {"position": 1e-4, "current": 0.01},
    "sim.delay": 0.0015,
    "sim.push": [{"time": 0.1, "duration": 0.05, "torque": 0.1}],
    "guard.budget": 5,
    "reference.park": None,
}


class Law(rig.Controller):
    def step(self, state, reference, model):
        wanted = reference.a + 30 * (reference.v - state.v) + 225 * (reference.q - state.q)
        return model.mass(state.q) @ wanted + model.gravity(state.q)


@pytest.mark.parametrize("name", ["pendulum", "two-link", "three-link"])
def test_a_step_loop_gives_the_controllers_log_bit_for_bit(name, tmp_path):
    bench = preset(name, TROUBLED)
    expected = rig.simulate(bench, Law(), duration=0.5)
    with rig.connect(bench) as session:
        state = session.arm(log=tmp_path / "stepped.mcap")
        for _ in range(len(expected)):
            state = session.step(Law().step(state, session.reference, session.model))
        session.stop()
    run = rig.read_log(tmp_path / "stepped.mcap")
    assert run.channels == expected.channels and len(run) == len(expected)
    for channel in run.channels:
        assert run[channel].tobytes() == expected[channel].tobytes(), channel


def test_the_limits_apply():
    with rig.connect(rotor({"joint.1.motor.max_current": 2})) as session:
        session.arm()
        state = session.step(100)
        assert state.torque_max == approx([0.2]) and session.stop()["current1"] == approx([2])


def test_a_fault_ends_the_run_and_latches_until_it_is_cleared():
    with rig.connect(
        rotor({"joint.1.limits.speed": 5, "joint.1.friction.viscous": 0.01})
    ) as session:
        session.arm()
        with pytest.raises(rig.Fault, match="speed"):
            for _ in range(1000):
                session.step(0.5)
        run = session.stop()
        assert run.fault.name == "speed" and run["voltage1"][-1] == 0
        with pytest.raises(rig.RigError, match="not armed"):
            session.step(0)
        with pytest.raises((rig.RigError, rig.Fault), match="speed"):
            session.arm()
        with pytest.raises((rig.RigError, rig.Fault), match="speed"):
            session.run(duration=1)


def test_there_is_nothing_to_stop_before_arming():
    with rig.connect(rotor()) as session, pytest.raises(rig.RigError, match="no run to stop"):
        session.stop()


def test_a_late_caller_trips_the_watchdog_and_its_torque_is_not_sent():
    bench = preset("gearmotor")
    link = LockStep(twin := twin_for(bench))
    with rig.Session(Connection(bench, link=link, clock=link)) as session:
        session.arm()
        session.step(0)
        link.sleep_until(link.now() + 2)
        with pytest.raises(rig.Fault, match="step was called too late") as raised:
            session.step(0.1)
        assert raised.value.name == "watchdog" and not twin.plant.enabled
        assert not session.stop()["tau_sent1"].any()


def test_a_law_that_fails_its_rehearsal_is_not_armed():
    bench = rotor({"joint.1.limits.speed": 5, "controller.value": 0.5})
    with rig.connect(bench) as session:
        with pytest.raises(rig.RigError, match="Not armed"):
            session.run(duration=1, rehearse=True)
        assert session.arm().v == [0]


@pytest.mark.parametrize(
    ("torque", "fault"),
    [([0, math.nan, 0], "non-finite"), ([0, 0], "controller-error"), (None, "controller-error")],
)
def test_a_bad_torque_is_a_fault(torque, fault):
    with rig.connect(chain(3)) as session:
        session.arm()
        with pytest.raises(rig.Fault) as raised:
            session.step(torque)
        assert raised.value.name == session.stop().fault.name == fault


def test_leaving_the_block_by_an_exception_keeps_the_log(tmp_path):
    with pytest.raises(ZeroDivisionError), rig.connect(rotor()) as session:
        session.arm(log=tmp_path / "run.mcap")
        for k in range(5, -1, -1):
            session.step(0.1 / k)
    run = rig.read_log(tmp_path / "run.mcap")
    assert (run.status, len(run)) == ("stopped", 5)


def test_runs_follow_one_another_on_one_plant():
    bench = rotor({"joint.1.motor": {"mode": "torque"}, "controller.value": 0.01})
    with rig.connect(bench) as session:
        first = session.run(duration=0.5)
        state = session.arm()
        assert (state.t, state.v[0]) == approx((0, 5))
        session.step(-1)
        session.stop()
        third = session.run(duration=0.5)
    assert (first["v1"][0], third["v1"][0], third["t"][0]) == approx((0, 4, 0))


def test_a_simulation_may_have_the_benchs_checks():
    checked = {"safety.as_hardware": True}
    assert rig.simulate(preset("pendulum", checked), duration=1).status == "completed"
    reversed_motor = preset("pendulum", checked | {"sim.joint.1.motor.sign": -1})
    assert rig.simulate(reversed_motor, duration=3).fault.name == "runaway"


def test_an_armed_session_refuses_a_second_run_at_once_and_goes_on(tmp_path):
    with rig.connect(rotor()) as session:
        session.arm(log=(log := tmp_path / "run.mcap"))
        for second in (session.arm, session.run):
            with pytest.raises(rig.RigError, match="already running"):
                second(log=log)
        assert session.step(0.1).t > 0


def test_only_an_armed_rig_with_a_load_motor_has_a_load_to_set():
    with rig.connect(rotor()) as session:
        with pytest.raises(rig.RigError, match="not armed"):
            session.set_load(speed=1)
        session.arm()
        with pytest.raises(rig.RigError, match="load_motor: is missing"):
            session.set_load(speed=1)


@pytest.mark.parametrize("when", ["between steps", "in a step", "parking"])
def test_an_interrupt_turns_the_motors_off_and_is_passed_on(when):
    connection = connect(preset("pendulum"))
    session, plant = rig.Session(connection), connection.plant
    session._can_park, advance = True, plant.advance

    def interrupted(dt):
        plant.advance = advance
        session._interrupt()  # as a signal's handler does
        advance(dt)

    with session:
        session.arm()
        session.step(0.01)
        with pytest.raises(KeyboardInterrupt):
            if when == "between steps":
                session._interrupt()
            elif when == "in a step":
                plant.advance = interrupted
                session.step(0.01)
            else:
                plant.advance = lambda dt: (interrupted if plant.time > late else advance)(dt)
                late = plant.time + 0.1
                session._park()
        assert not plant.enabled and session.stop().status == "stopped"
