"""The loop's own checks and the stages of a connection, in lock-step with a twin."""

import dataclasses
import math
import signal
import time

import numpy as np
import pytest

import rig
from drivers._native import Native
from rig._control.watch import StepWatch
from rig._device.clock import Pacer, VirtualClock
from rig._log.feed import Feed
from rig._loop.connection import Connection
from rig._loop.loop import Loop
from rig._loop.session import Unrecorded, perform
from rig._loop.summary import describe
from rig._safety.causes import Limit
from rig._safety.stages import Stage
from sim._plant.driver import SimulatedDriver
from sim._twin.lockstep import LockStep
from sim._twin.serve import twin_for
from tests.support.hardware import connect, hardware
from tests.support.rigs import preset, rotor


class Calls(rig.Controller):
    """A small torque, and `action` once, at 0.1 s."""

    def __init__(self, action):
        self._action = action

    def step(self, state, reference, model):
        if state.t >= 0.1 and self._action:
            action, self._action = self._action, None
            action()
        return np.full(len(state.q), 0.02)


def run(connection, controller=None, duration=0.5, **options):
    return perform(Loop(connection, [controller]), duration, **options)


def altered(changes=None, **methods):
    """The gearmotor's twin, behind our driver with some of its methods replaced."""
    bench = preset("gearmotor", changes)
    link = LockStep(twin_for(bench))
    driver = type("Altered", (Native,), methods)()
    return Connection(bench, link=link, clock=link, driver=driver)


def test_it_starts_and_ends_stopped():
    connection = hardware("gearmotor")
    seen = [connection.state]
    connection.zero = list(connection.plant.sense().q)
    seen.append(connection.state)
    run(connection, Calls(lambda: seen.append(connection.state)))
    seen.append(connection.state)
    assert not connection.plant.enabled
    connection.close()
    assert seen == [Stage.UNHOMED, Stage.READY, Stage.ARMED, Stage.READY]
    assert connection.state is Stage.CLOSED
    with pytest.raises(rig.RigError, match="closed"):
        run(connection)


def test_an_unhomed_rig_does_not_arm_and_leaves_no_log(tmp_path):
    connection = hardware("gearmotor")
    with pytest.raises(rig.RigError, match="not homed"):
        run(connection, log=tmp_path / "run.mcap")
    with pytest.raises(rig.RigError, match="not homed"), connection.armed():
        pass
    assert not connection.plant.inputs.released and not any(tmp_path.iterdir())


def test_it_cannot_be_armed_twice_and_closing_stops_it():
    connection = hardware("gearmotor", homed=True)
    with connection.armed():
        with pytest.raises(rig.RigError, match="already running"), connection.armed():
            pass
        assert connection.plant.enabled
        connection.close()
        assert not connection.plant.enabled


def test_a_second_run_is_refused_without_disturbing_the_first():
    def again():
        with pytest.raises(rig.RigError, match="already running"):
            loop.run(Feed.create(loop.ticker.header()), Unrecorded(), 9)

    loop = Loop(connect(preset("gearmotor", {"reference.park": None})), [Calls(again)])
    summary = perform(loop, 0.2).summary
    assert (summary["status"], summary["ticks"]) == ("completed", 40)


def test_a_fault_latches_and_clearing_it_does_not_arm():
    connection = hardware("gearmotor", homed=True)
    assert run(connection, Calls(lambda: 1 / 0)).fault.name == "controller-error"
    assert connection.state is Stage.FAULT
    with pytest.raises(rig.RigError, match=r"latched.*controller-error"):
        run(connection)
    connection.clear()
    connection.clear()  # with nothing to clear
    connection.clock.sleep_until(connection.clock.now() + 0.1)
    assert connection.state is Stage.READY and not connection.plant.enabled
    assert run(connection, duration=0.1).fault is None


@pytest.mark.parametrize(
    ("injected", "fault", "afterwards"),
    [
        ("reverse-motor", "runaway", Stage.READY),
        ("reverse-encoder", "runaway", Stage.READY),
        ("stall-encoder@0.1", "stall", Stage.UNHOMED),
        ("jump-encoder@0.1", "jump", Stage.UNHOMED),
        ("reboot@0.1", "device-reset", None),
        ("unplug@0.1", "link-lost", None),
    ],
)
def test_each_fault_is_named_logged_and_cleared_as_it_should_be(injected, fault, afterwards):
    connection = hardware("gearmotor", faults=[injected], homed=True)
    log = run(connection, duration=1).read()
    assert log.fault.name == fault
    if afterwards is None:
        with pytest.raises(rig.RigError, match="Connect again"):
            connection.clear()
        return
    assert not connection.plant.enabled and log["voltage1"][-1] == 0
    assert log.fault.joint == 1
    connection.clear()
    assert connection.state is afterwards


def test_plausibility_is_off_on_a_twin_and_can_be_waived_on_hardware():
    class Presses(rig.Controller):
        def step(self, state, reference, model):
            return [2.0]

    class PressesOnPurpose(Presses):
        _ignores = ("stall",)

    held = {"sim.held": [1]}
    assert run(hardware("gearmotor", held, homed=True), Presses()).fault.name == "stall"
    assert not run(connect(preset("gearmotor", held)), Presses(), 0.2).fault
    assert not run(hardware("gearmotor", held, homed=True), PressesOnPurpose(), 0.2).fault
    loop = Loop(hardware("gearmotor", held, homed=True), [PressesOnPurpose(), Presses()])
    switched = perform(loop, 0.5, attend=lambda feed: feed.request({"kind": "switch", "to": 1}))
    assert switched.fault.name == "stall"
    waived = held | {"safety.ignore": ["stall"]}
    assert not run(hardware("gearmotor", waived, homed=True), Presses(), 0.2).fault


@pytest.mark.parametrize("name", ["gearmotor", "pendulum", "two-link"])
def test_a_poor_model_and_a_knock_are_not_implausible(name):
    joint = preset(name).joint[0]
    changes = {"sim.joint.1.mass": 1.6 * joint.mass, "loop.rate": 250}
    changes |= {"sim.joint.1.motor.resistance": 1.35 * joint.motor.resistance}
    changes |= {"sim.push": [{"time": 1, "duration": 0.02, "torque": -0.3}]}
    assert run(hardware(name, changes, homed=True), duration=4).fault is None


@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize("name", ["gearmotor", "pendulum"])
def test_full_torque_towards_a_travel_limit_arrives_at_a_crawl(name, way):
    flat_out = {"controller": {"kind": "torque", "value": way * 100}}
    log = rig.simulate(preset(name, flat_out | {"joint.1.limits.position": [-2, 2]}), duration=2)
    assert log.fault.name == "travel" and Limit.TRAVEL in log["limit1"]
    assert np.abs(log["true_v1"]).max() > 9 and abs(log["true_v1"][-1]) < 0.8
    assert np.abs(log["true_q1"]).max() < 2.01


def test_a_travel_limit_far_past_the_target_does_not_slow_a_step():
    step = {"joint.1.motor.max_current": 2.2, "reference": {"kind": "step", "position": "170 deg"}}
    limited, free = (
        rig.simulate(preset("pendulum", step | more), duration=2).metrics["rise_time1"]
        for more in ({}, {"joint.1.limits": "none"})
    )
    assert limited < 1.05 * free


@pytest.mark.parametrize(("pause", "fault"), [(0.035, None), (0.055, "controller-hung")])
def test_a_slow_controller_from_both_sides(pause, fault):
    connection = connect(preset("gearmotor"))
    clock = connection.clock
    outcome = run(connection, Calls(lambda: clock.sleep_until(clock.now() + pause)))
    assert (outcome.fault and outcome.fault.name) == fault
    assert fault or outcome.summary["missed_ticks"] == 6


def test_a_controller_that_never_returns_is_broken_out_of(monkeypatch):
    monkeypatch.setattr("rig._loop.connection._SIMULATED_STEP", 0.0)
    connection = Connection(preset("gearmotor", {"driver.kind": "sim", "driver.watchdog": 1}))
    slept = []
    loop = Loop(connection, [Calls(lambda: slept.append(time.sleep(5)))])
    fault, _ = loop.run(Feed.create(loop.ticker.header()), Unrecorded(), 1)
    assert fault.name == "controller-hung" and not slept
    assert not connection.driver.plant.enabled


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("during", ["step", "write"])
def test_a_signal_stops_the_run_at_once_and_cuts_no_exchange(number, during):
    written = []

    def write(self, effort):
        if during == "write" and len(written) == 20:
            signal.raise_signal(number)
        Native.write(self, effort)
        written.append(effort)

    def stuck():
        signal.raise_signal(number)
        written.append("went on")

    connection = altered(write=write)
    outcome = run(connection, Calls(stuck if during == "step" else None))
    assert (outcome.summary["status"], outcome.interrupted) == ("stopped", True)
    assert len(written) == (20 if during == "step" else 21)
    assert not connection.link.twin.plant.enabled


def test_silence_from_the_device_from_both_sides():
    def deaf(seconds):
        def read(self):
            samples = Native.read(self)
            if 0.2 < self.clock.now() < 0.2 + seconds:
                self.write([0.0])
                return []
            return samples

        return run(altered(read=read), Calls(None))

    assert deaf(0.04).fault is None
    assert deaf(0.065).fault.name == "link-lost"


def test_old_samples_are_never_taken_for_fresh_ones():
    seen = []

    def repeating(self):
        seen.extend(Native.read(self))
        return seen[-3:]

    log = run(altered(read=repeating), Calls(None)).read()
    assert np.diff(log["t"]) == pytest.approx(0.005)

    def frozen(self):
        samples = Native.read(self)
        self.write([0.0])
        seen.extend(samples if len(seen) < 10 else ())
        return seen[-1:]

    seen.clear()
    outcome = run(altered(read=frozen), Calls(None))
    assert (outcome.fault.name, outcome.summary["ticks"]) == ("link-lost", 10)


def test_a_bug_in_a_driver_ends_in_a_fault_with_the_motors_off():
    def write(self, effort):
        Native.write(self, effort if self.clock.now() < 0.2 else None)

    connection = altered(write=write)
    assert run(connection).fault.name == "drive-error"
    assert not connection.link.twin.plant.enabled


def test_an_error_before_the_first_tick_is_raised_as_it_is_with_the_motors_off():
    connection = altered(read=lambda self: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run(connection)
    assert connection.state is Stage.READY and not connection.link.twin.plant.enabled


def test_oversleeping_does_not_add_up_and_a_stall_is_not_made_up():
    class Drowsy(VirtualClock):
        def sleep_until(self, deadline):
            self.time = max(self.time, deadline) + 20e-6

    pacer = Pacer(clock := Drowsy(), 1e-3)
    assert [pacer.wait() for _ in range(10_001)][-1] == 10_000
    assert clock.now() == pytest.approx(10, abs=1e-4)
    clock.time += 0.05
    assert [pacer.wait(), pacer.wait()] == [10_050, 10_051]
    assert clock.now() == pytest.approx(10.051, abs=1e-4)


def test_no_command_follows_a_trip():
    written = []
    connection = altered(write=lambda self, e: (written.append(e), Native.write(self, e)))
    controller = Calls(None)
    controller.step = lambda state, *_: [math.nan if state.t >= 0.1 else 0.02]
    assert run(connection, controller).fault.name == "non-finite"
    assert len(written) == 20


def test_a_recorder_that_fails_stops_the_run():
    class Full:
        def problem(self):
            return "No space left on device." if loop.ticker.records.time.t > 0.15 else None

    connection = connect(preset("gearmotor"))
    loop = Loop(connection)
    fault, summary = loop.run(Feed.create(loop.ticker.header()), Full(), 1)
    assert fault.name == "recorder" and "No space" in str(fault)
    assert summary["duration"] < 0.3 and not connection.plant.enabled


def test_the_run_lasts_only_while_its_operator_answers():
    feeds = []

    def beat(t):
        feeds[0].operator_beat[0] += t < 1

    connection = connect(preset("gearmotor"))
    outcome = run(connection, duration=3, attend=feeds.append, progress=beat)
    assert outcome.fault.name == "operator-lost"
    assert 1.7 < outcome.summary["duration"] <= 2 and not connection.plant.enabled


def hot_motor(changes):
    keys = {"thermal_resistance": 10, "thermal_time_constant": 2, "max_temperature": 60}
    heat = {f"joint.1.motor.{key}": value for key, value in keys.items()}
    bench = rotor(heat | {"sim.held": [1], "controller.value": 1, "loop.rate": 200} | changes)
    return Connection(bench, clock=VirtualClock(), driver=SimulatedDriver())


def test_derating_holds_a_motor_at_its_limit_and_a_short_circuit_trips_it():
    assert run(hot_motor({}), duration=1).fault is None
    assert run(hot_motor({"sim.joint.1.motor.resistance": 0.8}), duration=1).fault.name == "heat"


def test_a_thermometer_trips_what_the_estimate_misses():
    lagged = {"sim.joint.1.motor.thermal_resistance": 20, "sim.sensors": ["temperature"]}
    fault = run(hot_motor(lagged), duration=1).fault
    assert fault.name == "heat" and fault.value > 60


def test_a_motor_is_still_warm_when_it_is_armed_again():
    connection = hot_motor({})
    hot = run(connection, duration=1).read()["temperature_estimate1"][-1]
    connection.clock.sleep_until(connection.clock.now() + 2)
    warm = run(connection, duration=0.1).read()["temperature_estimate1"][0]
    assert warm == pytest.approx(25 + (hot - 25) / math.e, abs=0.1)


def test_the_summary_says_when_the_drive_limited_the_torque():
    def read(self):
        return [s._replace(limited=[0.2 <= self.clock.now() < 0.3]) for s in Native.read(self)]

    connection = altered(read=read)
    summary = run(connection, Calls(None)).summary
    assert summary["drive_limited_time"] == pytest.approx([0.1], abs=0.006)
    assert "the drive itself limited" in describe(summary, connection.bench)


def test_a_device_with_no_watchdog_needs_consent():
    def connect(self):
        return dataclasses.replace(Native.connect(self), watchdog=None, simulated=False)

    with pytest.raises(rig.RigError, match=r"safety\.without_watchdog"):
        altered(connect=connect)
    assert altered({"safety.without_watchdog": True}, connect=connect).state is Stage.UNHOMED


@pytest.mark.parametrize("key", ["encoder.home", "limits", "motor.supply_voltage"])
def test_hardware_takes_no_ideal_defaults(key):
    with pytest.raises(rig.RigError, match=rf"joint\.1\.{key}: is missing"):
        hardware("gearmotor", {f"joint.1.{key}": None})


def test_a_mode_that_the_driver_lacks_and_a_missing_port_are_refused():
    with pytest.raises(rig.RigError, match=r'motor\.mode.*"torque"'):
        altered(modes=("torque",))
    with pytest.raises(rig.RigError, match=r"driver\.port"):
        Connection(preset("gearmotor"))


def test_a_device_that_refuses_to_arm_ends_the_run_in_its_fault(tmp_path):
    (tmp_path / "open.py").write_text(
        "import rig\n"
        "class Open(rig.Driver):\n"
        "    default_baud = None\n"
        "    def connect(self): return rig.Device('open', simulated=True)\n"
        "    def arm(self, zero): raise rig.Fault('e-stop')\n"
        "    def stop(self): pass\n"
    )
    bench = preset("pendulum", {"driver": {"kind": f"{tmp_path / 'open.py'}:Open"}})
    refused = rig.run(bench, duration=1, log=tmp_path / "run.mcap")
    assert (refused.status, refused.fault.name, len(refused)) == ("fault", "e-stop", 0)
    with rig.connect(bench, port="none") as session, pytest.raises(rig.Fault, match="e-stop"):
        session.arm(log=tmp_path / "stepped.mcap")


def test_the_motors_are_off_before_a_lost_controller_ends_the_program(monkeypatch):
    connection, seen = connect(preset("gearmotor")), []
    monkeypatch.setattr("rig._loop.loop.exit_now", lambda *_: seen.append(connection.plant.enabled))
    loop = Loop(connection, [Calls(lambda: loop._give_up(StepWatch()))])
    loop.run(Feed.create(loop.ticker.header(), capacity=512), Unrecorded(), 0.15)
    assert seen == [False]
