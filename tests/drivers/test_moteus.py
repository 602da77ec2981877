"""The moteus driver and twin, each against the maker's own package."""

import asyncio
import math
import struct

import moteus
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from moteus import multiplex
from moteus.fdcanusb_device import _append_checksum

import rig
from drivers import _moteus as wire
from rig._safety.causes import Limit
from sim._twin.serve import twin_for
from tests.support.drives import armed, bench_for, connected, on_a_terminal, run
from tests.support.native import drive

HELD = {"sim.held": [1], "sim.position": -1.0}
PURE = {"position": math.nan, "kp_scale": 0, "kd_scale": 0, "ilimit_scale": 0}
checked = settings(max_examples=60, derandomize=True, deadline=None)


@checked
@given(st.floats(-1e6, 1e6), st.floats(0.002, 10))
def test_a_torque_frame_is_the_makers(torque, timeout):
    maker = moteus.Controller(transport=object())
    command = maker.make_position(feedforward_torque=torque, watchdog_timeout=timeout, **PURE)
    assert wire.torque_frame(torque, timeout) == command.data
    assert maker.make_stop().data == wire.STOP


@checked
@given(st.binary(max_size=60))
def test_the_checksum_is_the_makers(line):
    assert wire.sealed(line) == _append_checksum(line)
    assert wire.unsealed(_append_checksum(line)) == line
    assert wire.unsealed(b"x" + _append_checksum(line)[1:]) is None or line[:1] == b"x"


def test_our_query_reads_the_registers_that_we_take_it_to():
    r = moteus.Register
    asked = {s.register: s.resolution for s in multiplex.parse_frame(wire.QUERY)}
    assert asked == {
        r.MODE: multiplex.INT8,
        **dict.fromkeys((r.POSITION, r.VELOCITY, r.TORQUE), multiplex.F32),
        **dict.fromkeys((r.VOLTAGE, r.TEMPERATURE, r.FAULT), multiplex.INT16),
        r.MILLISECOND_COUNTER: multiplex.INT32,
    }


def test_a_recorded_reply_is_read():
    entries = wire.subframes(bytes.fromhex("2404000a005000000170ff230d181400"))
    assert {r: x for _, _, r, x in entries} == {
        0: 10,
        1: 80,
        2: 256,
        3: -144,
        13: 24,
        14: 20,
        15: 0,
    }


def test_readings_are_scaled_as_the_makers_parser_scales_them():
    driver = connected(bench_for("moteus")).driver
    single, short = st.floats(width=32, allow_infinity=False), st.integers(-32767, 32767)

    @checked
    @given(st.floats(-16000, 16000, width=32) | st.just(math.nan), single, single, short, short)
    def compare(turns, speed, torque, volts, degrees):
        values = b"\x21\0\0\x2f\x01", turns, speed, torque, b"\x27\x0d", volts, degrees, 0
        data = struct.pack("<5s3f2s3h", *values)
        driver.link.twin.receive = lambda _: b"OK\r\nrcv 100 %s\r\n" % data.hex().encode()
        (sample,), maker = driver.read(), moteus.Controller(transport=object()).make_query()
        read = maker.parse(moteus.Frame(arbitration_id=0x100, data=data)).values
        ours = sample.q[0] / math.tau, sample.v[0] / math.tau, *sample.effort, *sample.extra[1:]
        assert ours == pytest.approx([read[r] for r in (1, 2, 3, 13, 14)], nan_ok=True)

    compare()


def test_the_makers_package_drives_the_twin():
    twin = twin_for(bench_for("moteus", changes=HELD))

    async def use(port):
        transport = moteus.Fdcanusb(port, command_timeout=5, response_timeout=5)
        servo, r = moteus.Controller(id=1, transport=transport), moteus.Register
        await servo.set_stop()
        await servo.set_position(feedforward_torque=-0.25, watchdog_timeout=0.01, **PURE)
        twin.tick()
        values = (await servo.query()).values
        assert (values[r.MODE], values[r.FAULT], values[r.VOLTAGE]) == (10, 0, 24)
        assert values[r.POSITION] == pytest.approx(-1 / math.tau, abs=2e-4)
        assert values[r.TORQUE] == pytest.approx(-0.25) == twin.plant.world.body[0].command
        for _ in range(11):
            twin.tick()
        await servo.set_position(feedforward_torque=0.25, **PURE)
        assert (await servo.query()).values[r.MODE] == moteus.Mode.TIMEOUT
        await servo.set_stop()
        assert (await servo.query()).values[r.MODE] == moteus.Mode.STOPPED
        transport.close()

    with on_a_terminal(twin) as port:
        asyncio.run(use(port))


@pytest.mark.parametrize("how", ["uart", "sealed before"])
def test_checksums_are_taken_up_where_the_other_end_uses_them(how):
    twin = twin_for(bench_for("moteus", changes=HELD))
    twin.uart = how == "uart"
    twin.receive(b"" if twin.uart else b"can send 0001 010000 BF *FE\n")
    driver, _ = armed(twin.bench, twin)
    drive(driver, [0.1], 3)
    assert twin.plant.world.body[0].command == pytest.approx(0.1)
    assert wire.unsealed(driver.link.written[-1].strip())
    driver.link.up = lambda data: data.replace(b"rcv 100 21000A2F01", b"rcv 100 21000A2F011")
    assert driver.read() == ()


def test_a_servo_with_another_serial_number_is_hardware():
    twin = twin_for(bench_for("moteus"))
    real = struct.pack("<3i", 3407926, 1397772307, 540160823).hex().upper().encode()
    ours, answer = b"torquebench-".hex().upper().encode(), twin.receive
    twin.receive = lambda data: answer(data).replace(ours, real)
    device = connected(twin.bench, twin).device
    assert (device.simulated, device.watchdog) == (False, 0.05)
    assert device.description == "moteus, firmware 1.1.0"


@pytest.mark.parametrize(
    ("code", "words"),
    [
        (34, "supply.*too high"),
        (38, "heat"),
        (35, "encoder"),
        (36, "calibrate"),
        (77, "fault 77"),
        (37, "cycle overran"),
        (45, "stop position"),
        (46, "timing"),
        (47, "bemf_feedforward"),
        (49, "fault_position_error"),
        (50, "fault_velocity_error"),
    ],
)
def test_its_faults_are_put_in_words(code, words):
    driver, twin = armed(bench_for("moteus", "two-link"))
    twin.servos[1].mode, twin.servos[1].code = wire.FAULTED, code
    with pytest.raises(rig.Fault, match=f"(?s){words}") as caught:
        driver.read()
    assert caught.value.joint == 2 and not twin.plant.enabled


def test_the_factorys_position_bounds_are_named():
    twin = twin_for(bench_for("moteus", changes=HELD))
    twin.bounds = (-0.01, 0.01)
    with pytest.raises(rig.Fault, match=r"(?s)travel.*servopos\.position_min"):
        armed(twin.bench, twin)


def test_its_own_limit_shows_as_saturation():
    open_loop = {"controller": {"kind": "torque", "value": 0.3}}
    twin = twin_for(bench_for("moteus", changes=HELD | open_loop))
    twin.most_torque = 0.1
    log = run(connected(twin.bench, twin), 0.02)
    assert (log.status, log["limit1"][-1]) == ("completed", Limit.DRIVE)
    assert (log["tau_sent1"][-1], log["tau_measured1"][-1]) == pytest.approx((0.3, 0.1))


def test_position_is_followed_past_32768_turns():
    driver, twin = armed(bench_for("moteus", changes={"sim.held": [1]}))
    for turns in (20000, 40000, 60000, 30000, 0, -30000, -50000):
        twin.origin = [-turns * math.tau]
        assert drive(driver, [0], 1)[0].q[0] == pytest.approx(turns * math.tau)


@checked
@given(st.lists(st.floats(0.01, 1e3), min_size=6, max_size=6))
def test_a_spring_frame_is_the_makers(values):
    target, speed, stiffness, damping, torque, most = values
    given = {"position": target, "velocity": speed, "feedforward_torque": torque}
    given |= {"kp_scale": stiffness / 4, "kd_scale": damping / 0.05, "maximum_torque": most}
    given |= {"velocity_limit": -1, "accel_limit": -1, "ilimit_scale": 0, "watchdog_timeout": 0.05}
    ours = wire.spring_frame(wire.Spring(*values[:5], -most, most), 4, 0.05, 0.05)
    assert ours == moteus.Controller(transport=object()).make_position(**given).data


def test_the_servos_own_gains_are_read_as_the_makers_package_asks_for_them():
    bench = bench_for("moteus", changes=HELD | {"driver.on_board": True})
    twin, maker = twin_for(bench), moteus.Controller(transport=object())
    twin.kp, twin.kd = 50.0, 1.25
    driver, _ = armed(bench, twin)
    asking = maker.make_diagnostic_write(b"conf get servo.pid_position.kp\n")
    for command in (asking, maker.make_diagnostic_read()):
        assert any(wire.padded(command.data) in line for line in driver.link.written)
    drive(driver, [0.0], 2)
    driver.write_springs([(driver.read()[0].q[0] + 0.1, 2, 1, 0.05, 0.03, -1, 1)])
    assert driver.read()[0].effort[0] == pytest.approx(0.1 * 1 + 2 * 0.05 + 0.03, rel=0.02)
    twin.kd = 0.0
    with pytest.raises(rig.RigError, match=r"gives '0\.000000' for servo\.pid_position\.kd"):
        connected(bench, twin)
