"""The CubeMars driver and twin, against python-can and frames from DFKI's codec."""

import can
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import rig
from drivers import _cubemars as wire
from rig._safety.causes import Limit
from sim._twin.faults import FaultyTwin
from sim._twin.serve import twin_for
from tests.support.drives import armed, bench_for, connected, on_a_terminal, run
from tests.support.native import drive

AK80_9 = wire.Ranges(12.5, 25.64, 18.0)
HELD = {"sim.held": [1], "joint.1.motor": {"mode": "torque", "supply_voltage": 24}}
RANGES = {"driver.velocity_range": 50, "driver.torque_range": "18 N m"}


def make_twin(changes=None):
    return twin_for(bench_for("cubemars", changes=HELD | (changes or {})))


def as_hardware(twin, change=lambda reply: reply):
    answer = twin.receive
    twin.receive = lambda data: change(answer(data.replace(b"N\r", b"")))
    return twin


def test_recorded_frames():
    assert wire.line(1, wire.torque_frame(0, 18)) == b"t00187FFF7FF0000007FF\r"
    assert wire.line(1, wire.torque_frame(1, 18)) == b"t00187FFF7FF000000871\r"
    reading = wire.state(bytes.fromhex("018A3C8108AA"), AK80_9)
    assert reading == pytest.approx((0.9997, 0.2066, 1.4989), abs=1e-4)
    assert wire.state(b"\1" + bytes(5), AK80_9) == (-12.5, -25.64, -18)
    assert wire.state(b"\1" + b"\xff" * 5, AK80_9) == AK80_9


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.floats(allow_nan=False), st.sampled_from([12, 18, 65]))
@example(18.0, 18)
@example(-18.0, 18)
def test_a_torque_keeps_its_sign_and_never_spills_into_the_gains(torque, limit):
    frame, step = wire.torque_frame(torque, limit), 2 * limit / 4095
    assert frame.hex()[:13] == "7fff7ff000000"
    sent = int(frame.hex()[13:], 16) * step - limit
    assert (sent > 0) == (torque > 0)
    assert abs(sent - max(-limit, min(limit, torque))) <= step * 1.001
    assert abs(sent) <= max(abs(torque), step / 2) + 1e-9


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(0, 0xFFFF), st.integers(0, 0xFFF), st.integers(0, 0xFFF))
def test_each_field_of_a_reply_spans_its_own_range(position, velocity, torque):
    reply = bytes.fromhex(f"01{position:04x}{velocity:03x}{torque:03x}")
    expected = (
        position * 25 / 65535 - 12.5,
        velocity * 51.28 / 4095 - 25.64,
        torque * 36 / 4095 - 18,
    )
    assert wire.state(reply, AK80_9) == pytest.approx(expected, abs=1e-9)


def test_python_can_drives_the_twin_with_our_very_bytes():
    twin, heard = make_twin({"sim.position": -1.0}), bytearray()
    twin.always_answers, answer = True, twin.receive
    twin.receive = lambda data: (heard.extend(data), answer(data))[1]
    frames = [wire.ENABLE, bytes.fromhex("7FFF7FF000000871"), bytes(8), wire.DISABLE]
    torques = []
    with (
        on_a_terminal(twin) as port,
        can.Bus(port, "slcan", ignore_config=True, bitrate=10**6, sleep_after_open=0) as bus,
    ):
        for frame in frames:
            bus.send(can.Message(arbitration_id=1, data=frame, is_extended_id=False))
            reply = bus.recv(5)
            assert (reply.arbitration_id, reply.dlc, reply.data[0]) == (0, 6, 1)
            assert int.from_bytes(reply.data[1:3]) / 65535 * 25 - 12.5 == pytest.approx(-1, 1e-3)
            twin.tick()
            torques.append(twin.plant.world.body[0].command)
    assert torques == pytest.approx([0, 1, -18, 0], abs=0.005)
    assert b"".join(wire.line(1, frame) for frame in frames) in heard


def test_a_remembered_command_never_acts():
    twin, torques = make_twin(), []
    twin.actuators[0].command = wire.torque_frame(5, 18)
    driver = connected(twin.bench, twin).driver
    twin.actuators[0].command = wire.torque_frame(5, 18)
    driver.link.up = lambda data: (torques.extend(twin.regulate()), data)[1]
    driver.arm(None)
    assert max(abs(torque or 0) for torque in torques) == pytest.approx(18 / 4095)
    drive(driver, [5], 2)
    driver.link.written.clear()
    driver.stop()
    assert driver.link.written[0] == b"t00187FFF7FF0000007FF\rt0018FFFFFFFFFFFFFFFD\r"


@pytest.mark.parametrize("always_answers", [False, True])
def test_a_stopped_motor_is_read_by_the_manuals_request_and_left_off(always_answers):
    twin = make_twin({"sim.position": 1.0})
    twin.always_answers = always_answers
    twin.actuators[0].command = wire.torque_frame(5, 18)
    driver = connected(twin.bench, twin).driver
    assert twin.actuators[0].command == bytes.fromhex("7FFF7FF0000007FF")
    assert driver.read()[0].q == pytest.approx([1.0], abs=1e-3)
    assert driver.link.written[-1] == b"t0018FFFFFFFFFFFFFFFC\rt0018FFFFFFFFFFFFFFFD\r"
    assert not twin.actuators[0].enabled
    driver.arm(None)
    assert drive(driver, [1], 3)[-1].effort == pytest.approx([1], abs=0.01)


def test_a_motor_that_restarts_and_falls_silent_is_not_enabled_again():
    twin = FaultyTwin(make_twin({"controller": {"kind": "torque", "value": 1}}), ["reboot@0.05"])
    assert run(connected(twin.bench, twin), 0.3).summary["fault"] == "link-lost"
    assert not twin.plant.enabled


def test_a_motor_that_ignores_zero_is_not_armed():
    twin = make_twin()
    driver = connected(twin.bench, twin).driver
    zero, five = (wire.line(1, wire.torque_frame(torque, 18)) for torque in (0, 5))
    driver.link.down = lambda data: data.replace(zero, five)
    with pytest.raises(rig.Fault, match="gives 5 N m when it is told to give none"):
        driver.arm(None)
    assert not twin.plant.enabled


def test_hardware_needs_its_ranges_and_consent():
    twin = as_hardware(make_twin())
    with pytest.raises(
        rig.RigError, match=r"driver\.velocity_range: is missing.*torque_range = 18"
    ):
        connected(twin.bench, twin)
    with pytest.raises(rig.RigError, match="without_watchdog"):
        connected(twin.bench.replace(RANGES), twin)
    device = connected(twin.bench.replace(RANGES | {"safety.without_watchdog": True}), twin).device
    assert (device.simulated, device.watchdog) == (False, None)


def test_with_consent_the_twin_shows_a_motor_that_stays_driven():
    driver, twin = armed(make_twin({"safety.without_watchdog": True}).bench)
    drive(driver, [1], 2)
    driver.clock.sleep_until(driver.clock.now() + 0.3)
    assert twin.plant.world.body[0].command == pytest.approx(1, abs=0.01)
    with pytest.raises(rig.Fault, match="watchdog"):
        driver.read()
    assert not twin.plant.enabled


@pytest.mark.parametrize(
    "change",
    [
        lambda reply: b"\r\az\r" + reply,  # an adapter that acknowledges
        lambda reply: reply.replace(b"t0006", b"t0016"),  # on the motor's own id
        lambda reply: reply.replace(b"\r", b"12AB\r"),  # with a time
        lambda reply: reply + b"t1236010000000000\r",  # among other traffic
    ],
)
def test_other_adapters_and_firmwares(change):
    twin = make_twin(RANGES | {"sim.position": 1.0, "safety.without_watchdog": True})
    driver, _ = armed(twin.bench, as_hardware(twin, change))
    assert drive(driver, [1], 3)[-1].q == pytest.approx([1.0], abs=1e-3)


def test_position_is_followed_past_its_range():
    driver, twin = armed(make_twin().bench)
    for angle in (10, 20, 30, 40, 30, 20, 10, 0, -12, -13, -24, -26):
        twin.origin = [-angle]
        assert drive(driver, [0], 1)[0].q == pytest.approx([angle], abs=1e-3)


@pytest.mark.parametrize(("code", "name"), [(1, "heat"), (4, "supply"), (9, "drive-error")])
def test_its_errors_are_named(code, name):
    driver, twin = armed(make_twin().bench)
    twin.actuators[0].error = code
    with pytest.raises(rig.Fault, match=f"(?s)^{name}.*error {code}"):
        driver.read()


@pytest.mark.parametrize("limit", [{"sim.joint.1.motor.max_torque": 2}, {"driver.torque_range": 2}])
def test_a_torque_that_falls_short_shows_as_saturation(limit):
    log = run(
        connected(make_twin(limit | {"controller": {"kind": "torque", "value": 3}}).bench), 0.02
    )
    assert log["limit1"][-1] == Limit.DRIVE
    assert (log["tau_sent1"][-1], log["tau_measured1"][-1]) == pytest.approx((3, 2), abs=0.01)


def test_a_spring_fills_the_fields_as_the_manual_orders_them():
    # Position 16 bits, speed 12, kp 12, kd 12 and torque 12, at 3/5, 2/3, 1/5, 1/3 and 4/5.
    spring = wire.Spring(2.5, 25.64 / 3, 100, 5 / 3, 10.8, -99, 99)
    assert wire.spring_frame(spring, AK80_9, 0, 0).hex() == "9999aaa333555ccc"


def test_what_a_field_cannot_hold_of_a_spring_is_made_up_in_the_torque():
    driver, twin = armed(make_twin({"driver.on_board": True, "sim.position": 0}).bench)
    drive(driver, [0.0], 2)
    driver.write_springs([(0.002, 0.1, 900, 8, 0.5, -99, 99)])
    assert driver.read()[0].effort[0] == pytest.approx(900 * 0.002 + 8 * 0.1 + 0.5, abs=0.15)
    assert twin.plant.physics.inner.spring[0, 2:4].tolist() == [500, 5]


def test_a_motor_whose_reading_has_wrapped_is_not_given_a_spring():
    with pytest.raises(rig.Fault, match=r"within 12\.5 rad of its own zero"):
        armed(make_twin({"driver.on_board": True, "sim.position": 14}).bench)
