"""What only the Pico does. It also takes its turn in `test_firmware.py`."""

import copy
import math

import numpy as np
import pytest

import rig
from drivers._wire import messages as wire
from drivers._wire.framing import frame
from drivers._wire.messages import Kind, Option, Spring
from drivers._wire.units import Integers
from rig._safety.faults import Fault
from sim._firmware.twin import FirmwareTwin
from tests.support.native import (
    LINK,
    MOTOR,
    PICO,
    PUSH,
    attach,
    connect,
    drive,
    extra,
    fault_of,
    need_pico,
    pass_time,
    pico,
    running,
    spin,
    wait,
)
from tests.support.rigs import build, preset
from tests.support.runs import in_lockstep

COUNT = math.tau / 4096  # rad
HELD = {"sim.held": [1, 2]}
CURRENT_MODE = {"joint.1.motor.mode": "current", "joint.2.motor.mode": "current"}
SLACK = Spring(0, 0, 0, 0, 0, -math.inf, math.inf)
SECOND_ENCODER = {"name": "other", "kind": "encoder", "channel": "quadrature", "joint": 1}
SECOND_ENCODER |= {"on": "joint", "counts_per_rev": 4096}


def four_joints(changes=None):
    """With a fifth encoder, which takes the second PIO block."""
    need_pico()
    joints = [LINK | {"motor": MOTOR, "encoder": {"counts_per_rev": 4096}}] * 4
    keys = {"driver.board": "pico", "sim.held": [1, 2, 3, 4], "sensor": [SECOND_ENCODER]}
    return FirmwareTwin(build("chain", [*map(copy.deepcopy, joints)], keys | (changes or {})))


def armed_for_springs(twin, back_emf=0.0):
    changes = {f"joint.{j + 1}.motor.back_emf_compensation": back_emf for j in range(twin.plant.n)}
    driver = connect(twin, twin.bench.replace(changes | {"driver.on_board": True}))
    driver.arm(None)
    return driver


def spring(driver, laws, ticks):
    """Answer so many states with these springs, and return their samples."""
    driver.write = lambda _: driver.write_springs(laws)
    try:
        return drive(driver, None, ticks)
    finally:
        del driver.write


def volts(twin):
    return [12 * duty for duty in twin._duties]


def test_four_motors_are_driven_and_each_keeps_its_own_limit():
    twin = four_joints()
    driver = connect(twin)
    driver.arm(None)
    sample = drive(driver, [1.2, -2.4, 4.8, -11.0], 10)[-1]
    assert twin.plant.sense().effort == pytest.approx([0.5, -1, 2, -9 / 2.4], rel=0.01)
    assert sample.limited == (False, False, False, True)


def test_no_count_is_lost_at_200_000_edges_a_second_on_five_encoders():
    twin = four_joints({"joint.4.limits.position": [-6.2, 6.2]})
    driver = connect(twin)
    driver.arm([0.0] * 4)
    spin(twin, 200_000)
    samples = drive(driver, [0.0] * 4, 20)
    counts = twin._counts(twin.plant.sense())
    twin._counts = lambda sample: counts
    last = drive(driver, [0.0] * 4, 3)[-1]
    assert np.diff([sample.t for sample in samples]) == pytest.approx(1e-3)
    assert counts[0] > 3700 and extra(driver, last, "encoder_errors") == 0
    assert np.array([*last.q, extra(driver, last, "quadrature")]) / COUNT == pytest.approx(counts)
    counts[3] -= 300  # past its travel
    fault = fault_of(driver, [0.0] * 4, 3)
    assert (fault.name, fault.joint) == ("travel", 4)


def test_a_host_that_knows_only_two_joints_leaves_the_others_off():
    twin = four_joints()
    driver = connect(twin)
    driver.arm(None)
    drive(driver, [3.0] * 4, 3)
    driver = attach(twin, pico().bench, driver.link)
    driver._choose_units = lambda _, identity: Integers(driver.bench, identity.features)
    driver.connect()
    driver.arm([0.0, 0.0])
    for _ in range(12):
        twin.chip.skip_edge(2)
        drive(driver, PUSH, 1)
    assert volts(twin) == pytest.approx([*PUSH, 0, 0], abs=0.01)


@pytest.mark.parametrize("extension", [(3, 0), (2, 8), (2, Option.SENSORS)])
def test_more_joints_or_options_than_it_has_are_refused(extension):
    driver = connect(pico())
    body = wire.TIMING.pack(1_000_000, 50, False) + wire.EXTENSION.pack(*extension)
    body += wire.SETTINGS.pack(*wire.Settings()) * 2
    answer = driver._requests.ask(Kind.CONFIGURE_EXTENDED, body, timeout=0.01)
    assert answer[0] == wire.Answer.UNABLE


def test_each_current_is_read_at_the_middle_of_a_20_khz_pulse():
    twin = pico(HELD)
    driver = running(twin)
    for effort in ([0.6, -8.5], [-8.5, 3.0]):
        for _ in range(5):
            drive(driver, effort, 1)
            for pwm, analog in (("GP2", "GP26"), ("GP7", "GP27")):
                period, late = twin.chip.timing(pwm, analog)
                assert period == pytest.approx(50e-6) and abs(late) < 1e-6


def test_the_back_emf_is_fed_forward():
    """Without it, a PI loop lags a ramp of back-EMF by its slope over the integral gain."""
    light = {"joint.1.mass": 0.02, "joint.1.inertia": 1e-4, "mechanism.gravity": 0, "sim.held": [2]}
    light |= {"joint.2.mass": 0.002, "joint.2.inertia": 1e-6}
    shortfalls = []
    for share in (0, 1):
        twin = pico(CURRENT_MODE | light | {"joint.1.motor.back_emf_compensation": share})
        driver = connect(twin)
        driver.arm(None)
        drive(driver, [0.8, 0.0], 10)
        before = twin.plant.sense().v[0]
        currents = []
        for _ in range(200):
            twin.tick()
            currents.append(twin.plant.sense().effort[0])
        slope = 0.4 * (twin.plant.sense().v[0] - before) / 0.02  # V/s
        shortfalls.append(0.8 - np.mean(currents))
    lag = slope / (2.4 * 0.3 / 200e-6)
    assert lag > 0.015 and shortfalls == pytest.approx([lag, 0], abs=0.25 * lag)


def test_a_broken_e_stop_wire_stops_the_motors():
    twin = pico()
    driver = running(twin)
    twin.chip.set("GP22", None)
    assert fault_of(driver, ticks=2).name == "e-stop"


def test_a_pico_that_falls_behind_is_restarted():
    twin = pico(HELD)
    driver = running(twin)
    twin.chip.slow(30)
    wait(driver, 17)
    assert not twin.plant.enabled


def test_the_spring_is_closed_five_times_between_commands():
    twin = pico(HELD)
    driver = armed_for_springs(twin)
    spring(driver, [SLACK._replace(target=0.1, stiffness=20, feed_forward=1), SLACK], 3)
    spin(twin, 10_000)
    seen = []
    for _ in range(20):
        pass_time(twin, 200e-6)
        seen.append(volts(twin)[0] - 1 - 20 * (0.1 - twin._counts(twin.plant.sense())[0] * COUNT))
    assert seen == pytest.approx([0] * 20, abs=20 * 2.2 * COUNT)  # it is at most a step behind
    assert np.ptp(seen) < 20 * 1.2 * COUNT


def test_the_damper_uses_the_boards_own_speed():
    twin = pico(HELD)
    driver = armed_for_springs(twin)
    spin(twin, 20_000)
    damper = SLACK._replace(speed=10, damping=0.1)
    spring(driver, [damper, damper], 8)
    speed = 20_000 * COUNT
    assert volts(twin) == pytest.approx([0.1 * (10 - speed), 0.1 * (10 + speed)], abs=0.4)
    means = np.mean([sample.extra[-2:] for sample in spring(driver, [damper, damper], 20)], axis=0)
    assert means == pytest.approx([0.1 * (10 - speed), 0.1 * (10 + speed)], abs=0.03)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_spring_keeps_its_bounds_and_the_boards_own(sign):
    twin = pico(HELD | {"joint.2.motor.mode": "current", "joint.2.motor.max_current": 1.5})
    driver = armed_for_springs(twin)
    stiff = SLACK._replace(target=sign * 1.0, stiffness=1e4)
    bounded = stiff._replace(low=-1.2, high=1.2)
    for law, applied, limited in ((bounded, [1.2, 1.2], False), (stiff, [9, 1.5], True)):
        sample = spring(driver, [law, law], 10)[-1]
        currents = sign * np.array([applied[0] / 2.4, applied[1]])
        assert twin.plant.sense().effort == pytest.approx(currents, abs=0.01)
        assert sample.effort == pytest.approx(currents, abs=0.01)
        assert sample.extra[-2:] == pytest.approx(sign * np.array(applied), abs=2e-3)
        assert sample.limited == (limited, limited)


def test_a_voltage_drive_adds_the_back_emf_outside_the_bounds():
    twin = pico(HELD | {"joint.2.motor.mode": "current"})
    driver = armed_for_springs(twin, back_emf=0.5)
    spin(twin, 10_000)
    bounded = SLACK._replace(feed_forward=5, high=1)
    applied = spring(driver, [bounded, bounded], 10)[-1].extra[-2:]
    assert applied == pytest.approx([1 + 0.5 * 0.4 * 10_000 * COUNT, 1], abs=0.01)


def test_a_law_on_the_board_moves_as_in_simulation():
    law = {"kind": "impedance", "stiffness": [30, 6], "damping": [0.8, 0.1]}
    reference = {"kind": "hold", "position": [0.3, -0.3], "approach_speed": 2.5}
    changes = {"controller": law, "reference": reference, "driver.on_board": True}
    need_pico()
    bench = preset("two-link", PICO | changes)
    run = in_lockstep(bench, duration=0.3, twin=FirmwareTwin(bench))
    ideal = rig.simulate(bench, duration=0.3)
    assert run.fault is None and run["q1"][-1] > 0.2
    for name, most in (("q1", 0.003), ("q2", 0.003), ("applied1", 1.0), ("applied2", 1.0)):
        gap = run[name] - np.interp(run["t"], ideal["t"], ideal[name])
        assert np.sqrt(np.mean(gap**2)) < most, name


def test_a_plain_command_a_stop_or_silence_ends_the_spring():
    twin = pico(HELD)
    driver, pull = armed_for_springs(twin), [SLACK._replace(feed_forward=5)] * 2
    spring(driver, pull, 3)
    drive(driver, PUSH, 3)
    assert volts(twin) == pytest.approx(PUSH, abs=0.01)
    spring(driver, pull, 3)
    driver.stop()
    assert spring(driver, pull, 3)[-1].extra[-2:] == [0, 0] and not twin.plant.enabled
    driver.arm(None)
    wait(driver, 2)
    assert twin.plant.enabled and volts(twin) == [0, 0]
    spring(driver, pull, 3)
    stale = driver.link.written[-1]
    cut_short = lambda: frame(b"S" + (driver._tick & 0xFFFF).to_bytes(2, "little"))  # noqa: E731
    driver.link.down = lambda data: stale + cut_short()
    assert fault_of(driver, ticks=53).name == "watchdog" and not twin.plant.enabled


def test_a_spring_that_is_not_finite_trips():
    twin = pico(HELD)
    driver = armed_for_springs(twin)
    bad = [{"speed": math.nan}, {"damping": math.inf}, {"feed_forward": -math.inf}]
    bad += [{"low": 1, "high": -1}, {"high": math.nan}, {"low": math.inf}, {"high": -math.inf}]
    for change in bad:
        with pytest.raises(Fault, match=r"non-finite.*joint 2"):
            spring(driver, [SLACK, SLACK._replace(**change)], 4)
        assert not twin.plant.enabled
        driver.arm(None)
