"""The driver against each device that speaks our protocol, in virtual time."""

import math
import random

import pytest

from drivers._wire import messages as wire
from drivers._wire.framing import frame
from drivers._wire.messages import Kind
from rig._errors import RigError
from rig._safety.faults import Fault
from sim._twin.native import NativeTwin
from tests.support.native import (
    ALSO_PICO,
    PUSH,
    attach,
    connect,
    drive,
    extra,
    fault_of,
    firmware,
    make_bench,
    pico,
    request,
    running,
    wait,
)


@pytest.fixture(params=["integers", "floats", "firmware", *ALSO_PICO])
def build(request):
    if request.param in ("firmware", "pico"):
        return pico if request.param == "pico" else firmware
    counts = None if request.param == "floats" else 4096
    return lambda changes=None: NativeTwin(make_bench(counts=counts, changes=changes))


def test_nothing_moves_until_armed(build):
    twin = build({"sim.position": [0.3, -0.2]})
    driver = connect(twin)
    assert driver.device.simulated
    assert driver.device.watchdog == pytest.approx(0.05)
    assert drive(driver, PUSH, 20)[-1].q == pytest.approx([0.3, -0.2], abs=2e-3)
    assert not twin.plant.enabled


def test_both_directions_keep_their_sign_and_size(build):
    twin = build({"mechanism.gravity": 0, "sim.held": [1, 2]})
    driver = connect(twin)
    driver.arm(None)
    drive(driver, PUSH, 20)
    assert twin.plant.sense().effort == pytest.approx([3 / 2.4, -2 / 2.4], rel=0.01)


def test_the_positions_are_those_of_the_plant(build):
    twin = build({"mechanism.gravity": 0})
    q = drive(running(twin), PUSH, 100)[-1].q
    assert q[0] > 0.05 and q[1] < -0.05
    assert q == pytest.approx(twin.plant.sense().q, abs=0.015)


def test_the_device_clamps_an_effort_past_its_limit_and_says_so(build):
    twin = build({"sim.held": [1, 2], "sim.joint.1.motor.max_voltage": 12})
    driver = running(twin)
    assert list(drive(driver, [8.9, 0.0], 10)[-1].limited) == [False, False]
    for sign in (1, -1):
        assert list(drive(driver, [sign * 11.0, 0.0], 10)[-1].limited) == [True, False]
        assert twin.plant.sense().effort[0] == pytest.approx(sign * 9 / 2.4, rel=0.005)


def test_stop_turns_the_drive_off_and_later_commands_do_nothing(build):
    twin = build()
    driver = running(twin)
    driver.stop()
    driver.stop()
    drive(driver, PUSH, 5)
    assert not twin.plant.enabled


def test_arming_again_starts_from_zero_effort(build):
    twin = build({"sim.held": [1, 2]})
    driver = running(twin)
    driver.arm(None)
    wait(driver, 10)
    assert twin.plant.enabled
    assert twin.plant.sense().effort == pytest.approx([0, 0], abs=1e-3)


@pytest.mark.parametrize(("silence", "trips"), [(49, False), (52, True)])
def test_the_watchdog_from_both_sides(build, silence, trips):
    twin = build()
    driver = running(twin)
    wait(driver, silence)
    assert twin.plant.enabled != trips
    if trips:
        assert fault_of(driver).name == "watchdog"
    else:
        drive(driver, PUSH, 120)


def test_a_fault_latches_and_clearing_it_does_not_arm(build):
    twin = build()
    driver = running(twin)
    wait(driver, 60)
    for _ in range(3):
        assert fault_of(driver).name == "watchdog"
    driver.link.inject(frame(request(Kind.CLEAR)))
    wait(driver, 5)
    assert not twin.plant.enabled
    driver.arm(None)
    drive(driver, PUSH, 60)
    assert twin.plant.enabled


@pytest.mark.parametrize("spoil", ["repeated", "old", "future", "partial", "long", "damaged"])
def test_only_a_fresh_command_feeds_the_watchdog(build, spoil):
    twin = build()
    driver = running(twin)
    commands = driver.link.sent(Kind.COMMAND)
    message = lambda: driver._units.layout.command.pack(Kind.COMMAND, driver._tick, 1, 1)  # noqa: E731
    driver.link.down = {
        "repeated": lambda data: commands[-1],
        "old": lambda data: commands[0],
        "future": lambda data: driver._units.command(driver._tick + 100, PUSH),
        "partial": lambda data: frame(message()[:-1]),
        "long": lambda data: frame(message() + b"\1"),
        "damaged": lambda data: data[:-2] + bytes([data[-2] % 255 + 1, 0]),
    }[spoil]
    start = driver.clock.now()
    assert fault_of(driver).name == "watchdog"
    assert driver.clock.now() - start < 0.0525


def test_a_repeated_arm_does_not_arm(build):
    twin = build()
    driver = running(twin)
    arm = driver.link.sent(Kind.ARM)[-1]
    driver.stop()
    blank = driver._units.arm(0, driver._tick, None)
    for replay in (arm, blank, frame(request(Kind.CLEAR)) + arm):
        driver.link.inject(replay)
        wait(driver, 5)
        assert not twin.plant.enabled


def test_an_arm_that_is_repeated_while_armed_does_not_feed_the_watchdog(build):
    twin = build()
    driver = running(twin)
    wait(driver, 30)
    driver.link.inject(driver.link.sent(Kind.ARM)[-1])
    wait(driver, 22)
    assert not twin.plant.enabled


def test_a_command_from_before_arming_is_not_applied(build):
    twin = build({"sim.held": [1, 2]})
    driver = connect(twin)
    drive(driver, PUSH, 3)
    reply = driver._ask(Kind.CLEAR)
    early = driver._units.command(reply.tick, PUSH)
    wait(driver, 3)
    driver.link.inject(early + driver._units.arm(reply.value, reply.tick, None) + early)
    wait(driver, 10)
    assert twin.plant.enabled
    assert twin.plant.sense().effort == pytest.approx([0, 0], abs=1e-3)


@pytest.mark.parametrize("spoil", ["late", "stopped", "greeted"])
def test_an_arm_that_was_held_up_does_not_arm(build, spoil):
    twin = build()
    driver = connect(twin)
    reply = driver._ask(Kind.CLEAR)
    if spoil == "late":
        wait(driver, 52)
    else:
        driver.link.inject(frame(request(Kind.STOP if spoil == "stopped" else Kind.HELLO)))
    driver.link.inject(driver._units.arm(reply.value, reply.tick, None))
    wait(driver, 5)
    assert not twin.plant.enabled


def test_a_new_connection_disarms(build):
    twin = build()
    driver = running(twin)
    driver.link.inject(frame(request(Kind.HELLO)))
    wait(driver, 1)
    assert not twin.plant.enabled


def test_an_armed_device_keeps_its_settings_and_gives_no_token(build):
    twin = build()
    driver = running(twin)
    settings = wire.TIMING.pack(1_000_000, 9999, False) + wire.SETTINGS.pack(*wire.Settings()) * 2
    for kind, body in ((Kind.CONFIGURE, settings), (Kind.CLEAR, b"")):
        assert driver._requests.ask(kind, body, timeout=0.03)[0] == wire.Answer.ARMED
    wait(driver, 52)
    assert not twin.plant.enabled


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("direction", [1, -1])
def test_the_device_holds_the_travel_limits_about_the_zero(build, sign, direction):
    limits = {"joint.2.limits.position": [-0.1, 0.2], "joint.2.encoder.sign": sign}
    twin = build({"mechanism.gravity": 0, "sim.held": [1], **limits})
    driver = connect(twin)
    driver.arm([0.0, 0.03])
    fault = fault_of(driver, [0.0, direction * 1.0])
    assert (fault.name, fault.joint, twin.plant.enabled) == ("travel", 2, False)
    end = 0.03 + sign * (0.2 if direction > 0 else -0.1)
    assert twin.plant.sense().q[1] == pytest.approx(end, abs=0.008)


def test_an_unhomed_rig_has_no_travel_limits(build):
    twin = build({"mechanism.gravity": 0, "joint.1.limits.position": [-0.01, 0.01]})
    assert drive(running(twin), PUSH, 100)[-1].q[0] > 0.05


@pytest.mark.parametrize("sign", [1, -1])
def test_the_current_limit_from_both_sides(build, sign):
    twin = build({"sim.held": [1, 2], "joint.2.limits.current": 2})
    driver = running(twin)
    drive(driver, [0.0, sign * 1.9 * 2.4], 30)
    fault = fault_of(driver, [0.0, sign * 2.1 * 2.4], 15)
    assert (fault.name, fault.joint, twin.plant.enabled) == ("current", 2, False)


def test_a_restart_is_noticed_and_stays_noticed(build):
    twin = build()
    driver = running(twin)
    twin.reboot()
    assert fault_of(driver).name == "device-reset"
    with pytest.raises(Fault, match="device-reset"):
        driver.arm(None)
    assert not twin.plant.enabled
    driver.connect()
    driver.arm(None)
    drive(driver, PUSH, 5)


def test_a_lost_cut_or_repeated_state_gives_no_sample(build):
    driver = connect(build({"sim.position": [1.0, 0.0]}))
    first = drive(driver, PUSH, 3)[-1]
    seen = []
    driver.link.up = lambda data: seen.append(data) or data
    drive(driver, PUSH, 2)
    for spoil in (lambda d: b"", lambda d: d and d[:9] + b"\0", lambda d: d and b"".join(seen)):
        driver.link.up = spoil
        assert [driver.read() for _ in range(3)] == [[]] * 3
    driver.link.up = lambda data: data
    last = drive(driver, PUSH, 1)[-1]
    assert last.q[0] == pytest.approx(1.0, abs=2e-3)
    assert last.t - first.t == pytest.approx(0.016, abs=0.0015)


def test_states_that_waited_in_the_port_are_not_taken_for_the_present(build):
    driver = connect(build())
    before = drive(driver, PUSH, 1)[-1].t
    wait(driver, 150)
    assert drive(driver, PUSH, 1)[0].t - before > 0.15


def test_connecting_outlasts_a_bootloader_and_its_junk(build):
    twin = build({"loop.rate": 100})
    driver = attach(twin)
    link, junk = driver.link, [random.Random(3).randbytes(500) + b"Hello from setup()\r\n"]
    link.down = lambda data: data if link.now() > 2 else b""
    link.up = lambda data: b"" if link.now() < 2 else (junk.pop() if junk else b"") + data
    driver.connect()
    assert not link.sent(Kind.COMMAND) and not link.sent(Kind.ARM) and not twin.plant.enabled
    driver.arm(None)
    drive(driver, PUSH, 3)


def test_random_bytes_move_nothing_and_the_next_frame_is_understood(build):
    twin = build()
    driver, rng = connect(twin), random.Random(4)
    for _ in range(25):
        driver.link.inject(rng.randbytes(rng.randrange(300)))
        wait(driver, 7)
        asked = len(driver.link.written)
        driver._ask(Kind.STOP)
        assert len(driver.link.written) == asked + 1
        assert not twin.plant.enabled


def test_arming_outlasts_lost_frames(build):
    driver, rng = connect(build()), random.Random(5)
    for _ in range(5):
        driver.link.down = lambda data: data if rng.random() > 0.3 else b""
        driver.arm(None)
        driver.link.down = lambda data: data
        drive(driver, PUSH, 3)


def test_the_link_delay_is_measured_even_while_disarmed(build):
    driver = connect(build())
    direct = extra(driver, drive(driver, PUSH, 9)[-1], "link_delay")
    assert 0.9e-3 < direct < 2.1e-3
    queue = [b""] * 3
    driver.link.down = lambda data: queue.append(data) or queue.pop(0)
    held = extra(driver, drive(driver, PUSH, 9)[-1], "link_delay")
    assert held - direct == pytest.approx(3e-3, abs=1e-4)


@pytest.mark.parametrize("direction", [1, -1])
def test_an_index_pulse_is_latched_where_it_passed(build, direction):
    home = {"joint.1.encoder.home": "index", "joint.1.encoder.home_position": direction * 0.1}
    driver = running(build({"mechanism.gravity": 0, **home}))
    samples = drive(driver, [direction * 6.0, 0.0], 120)
    assert math.isnan(extra(driver, samples[0], "index1"))
    assert abs(samples[-1].q[0]) > 0.15
    assert extra(driver, samples[-1], "index1") == pytest.approx(direction * 0.1, abs=2.5e-3)


def test_either_joint_may_be_passive(build):
    for passive in (1, 2):
        twin = build({f"joint.{passive}.motor": None, "sim.held": [1, 2]})
        drive(running(twin), [2.4, 2.4], 20)
        assert twin.plant.sense().effort == pytest.approx([passive - 1, 2 - passive], abs=0.01)


def test_a_mode_that_the_device_lacks_is_refused(build):
    twin = build()
    changes = {"joint.2.motor.mode": "torque", "joint.2.motor.max_torque": 1}
    with pytest.raises(RigError, match=r"joint\.2\.motor\.mode"):
        connect(twin, twin.bench.replace(changes))
