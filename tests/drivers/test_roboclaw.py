"""The RoboClaw driver and twin, each against the maker's own package."""

import contextlib

import pytest
from basicmicro import Basicmicro
from hypothesis import example, given, settings
from hypothesis import strategies as st

import rig
from drivers import _roboclaw as wire
from drivers._roboclaw import Command
from rig._safety.causes import Limit
from sim._twin.serve import twin_for
from tests.support.drives import armed, bench_for, connected, on_a_terminal, run
from tests.support.native import drive, extra

HELD = {"sim.held": [1, 2], "sim.position": [-1.0, 0.5]}
COUNTS = 1024 * 14 / 6.283185307179586  # a radian, on the two-link preset


def make_twin(changes=None):
    return twin_for(bench_for("roboclaw", "two-link", HELD | (changes or {})))


@contextlib.contextmanager
def maker_on(twin):
    with on_a_terminal(twin) as port:
        maker = Basicmicro(port, 115200, timeout=5)
        assert maker.Open()
        yield maker
        maker.close()


def scripted(twin, answers):
    """Replace the twin's answers to some requests."""
    answer = twin.receive
    twin.receive = lambda data: answers.get(data) or answer(data)
    return twin


def test_the_makers_package_drives_the_twin():
    twin = make_twin()
    with maker_on(twin) as maker:
        assert maker.ReadVersion(0x80) == (True, "USB Roboclaw torquebench-twin v4.2.8\n")
        assert maker.SetTimeout(0x80, 0.1) and maker.GetTimeout(0x80) == (True, 0.1)
        assert maker.DutyM1(0x80, -8192) and maker.DutyM2(0x80, 16384)
        for _ in range(10):
            twin.tick()
        assert maker.ReadPWMs(0x80) == (True, -8192, 16384)
        assert maker.ReadCurrents(0x80) == (True, -240, 171)  # 6 V on 2.5 Ω, and 12 V on 7 Ω
        assert maker.GetEncoders(0x80) == (True, 2**32 - round(COUNTS), round(COUNTS / 2))
        assert maker.GetISpeeds(0x80) == (True, 0, 0)
        assert maker.ReadMainBatteryVoltage(0x80) == (True, 240)
        assert maker.ReadError(0x80) == (True, 0)
        for _ in range(102):
            twin.tick()
        assert maker.ReadPWMs(0x80) == (True, 0, 0) and not twin.plant.enabled


def test_our_packets_are_the_makers():
    twin, heard = make_twin(), bytearray()
    answer = twin.receive
    twin.receive = lambda data: (heard.extend(data), answer(data))[1]
    pairs = [(0, 0), (32767, -32767), (-1, 1), (-256, 255)]
    with maker_on(twin) as maker:
        assert maker.SetTimeout(0x80, 0.1) and all(maker.DutyM1M2(0x80, *pair) for pair in pairs)
    timeout = wire.packet(0x80, Command.SET_TIMEOUT, 1)
    assert timeout == bytes.fromhex("80 0E 01 08 74")
    assert heard == timeout + b"".join(wire.packet(0x80, Command.SET_DUTIES, *p) for p in pairs)


def test_recorded_replies_are_read():
    answers = {
        b"\x80\x4e": bytes.fromhex("FF FF FF FB 00 00 03 E8 57 C7"),
        b"\x80\x31": bytes.fromhex("FF 6A 00 14 37 23"),
    }
    twin = scripted(make_twin(), answers)
    (sample,) = connected(twin.bench, twin).driver.read()
    assert sample.q == pytest.approx([-5 / COUNTS, 1000 / COUNTS])
    assert sample.effort == [-1.5, 0.2]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.floats(allow_nan=False), st.floats(1, 80))
@example(24.0, 24.0)
@example(-30.0, 24.0)
def test_duty_never_wraps_and_never_exceeds_the_voltage(volts, supply):
    given_volts = wire.duty(volts, supply) / 32767 * supply
    assert given_volts * volts >= 0 or given_volts == 0
    assert -1e-9 <= min(abs(volts), supply) - abs(given_volts) <= supply / 32767 + 1e-9


def test_counts_and_currents_are_signed_to_their_ends():
    answers = {}
    twin = scripted(make_twin(), answers)

    @settings(max_examples=25, derandomize=True, deadline=None)
    @given(st.integers(-(2**31), 2**31 - 1), st.integers(-(2**15), 2**15 - 1))
    @example(-(2**31), 2**15 - 1)
    @example(2**31 - 1, -(2**15))
    def compare(count, current):
        for request, number, size in ((b"\x80\x4e", count, 4), (b"\x80\x31", current, 2)):
            data = 2 * (number % 256**size).to_bytes(size)
            answers[request] = data + wire.crc(request + data)
        (sample,) = connected(twin.bench, twin).driver.read()
        assert sample.q == pytest.approx([count / COUNTS] * 2)
        assert sample.effort == pytest.approx([current / 100] * 2)

    compare()


def test_counts_are_followed_past_32_bits():
    driver, twin = armed(make_twin({"sim.position": 0}).bench)
    for counts in (2e9, 4e9, 6e9, 4e9, 2e9, 0, -2e9, -4e9):
        twin.origin = [-counts / COUNTS, 0]
        assert drive(driver, [0, 0], 1)[0].q[0] * COUNTS == pytest.approx(counts, abs=0.01)


@pytest.mark.parametrize(("asked", "got"), [(0.002, 0.1), (0.1, 0.1), (0.25, 0.3), (0.3, 0.3)])
def test_the_watchdog_is_rounded_up_and_never_to_off(asked, got):
    assert connected(make_twin({"driver.watchdog": asked}).bench).device.watchdog == got


def test_a_real_one_is_hardware_and_its_current_has_no_known_sign():
    text = b"USB Roboclaw 2x7a v4.2.8\n\0"
    twin = scripted(make_twin(), {b"\x80\x15": text + wire.crc(b"\x80\x15" + text)})
    connection = connected(twin.bench, twin)
    driver = connection.driver
    driver.device = device = connection.device
    assert (device.description, device.simulated) == ("USB Roboclaw 2x7a v4.2.8", False)
    driver.arm(None)
    sample = drive(driver, [-5, 0], 10)[-1]
    assert not device.measures_effort and extra(driver, sample, "drive_current1") == -2.0
    signed = twin.bench.replace({"driver.signed_current": True})
    assert connected(signed, twin).device.measures_effort


@pytest.mark.parametrize(
    ("bit", "name"),
    [(0x1, "e-stop"), (0x2, "heat"), (0x8, "supply"), (0x2000, "current"), (0x40, "drive-error")],
)
def test_its_errors_are_named(bit, name):
    driver, twin = armed(make_twin().bench)
    twin.status = bit
    with pytest.raises(rig.Fault, match=f"(?s)^{name}:.*status {bit:#x}"):
        drive(driver, [1, 1], 4)
    with pytest.raises(rig.Fault, match=name):
        driver.arm(None)


@pytest.mark.parametrize("limit", [{"most_current": 1.0}, {"ramp": 32767}])
def test_its_current_limit_and_its_ramp_show_as_saturation(limit):
    twin = make_twin({"controller": {"kind": "voltage", "value": [6, 0]}})
    vars(twin).update(limit)
    log = run(connected(twin.bench, twin), 0.03)
    assert (log["limit1"][-1], log["limit2"][-1]) == (Limit.DRIVE, Limit.NONE)
    assert log["voltage1"][-1] == pytest.approx(6) and log["current_measured1"][-1] <= 1


def test_old_firmware_with_a_short_status_is_named():
    twin = scripted(
        make_twin({"loop.rate": 100}), {b"\x80\x5a": bytes(2) + wire.crc(b"\x80\x5a\0\0")}
    )
    with pytest.raises(rig.RigError, match=r"v4\.2\.8.*32-bit status\. Update its firmware"):
        connected(twin.bench, twin)


def test_a_supply_well_above_the_rig_files_is_refused():
    twin = make_twin({"sim.joint.1.motor.supply_voltage": 36})
    with pytest.raises(rig.RigError, match=r"supply_voltage: is 24 V, but .* measures 36"):
        armed(twin.bench, twin)


def test_lost_commands_stop_the_run_although_polls_feed_the_timeout():
    driver, twin = armed(make_twin().bench)
    drive(driver, [3, 3], 3)
    stop = wire.packet(0x80, Command.SET_DUTIES, 0, 0)
    driver.link.down = lambda data: b"" if data[1] == Command.SET_DUTIES and data != stop else data
    with pytest.raises(rig.Fault, match="watchdog"):
        drive(driver, [3, 3], 100)
    assert not twin.plant.enabled


def test_a_timeout_that_does_not_work_is_not_passed_off_as_one_that_does():
    driver, twin = armed(make_twin().bench)
    drive(driver, [3, 3], 3)
    twin.receive(wire.packet(0x80, Command.SET_TIMEOUT, 0))
    driver.clock.sleep_until(driver.clock.now() + 0.2)
    with pytest.raises(rig.Fault, match="did not stop"):
        driver.read()
    assert not twin.plant.enabled


def test_a_restart_between_runs_is_noticed():
    driver, twin = armed(make_twin().bench)
    driver.stop()
    twin.reboot()
    with pytest.raises(rig.Fault, match="device-reset"):
        driver.arm(None)
