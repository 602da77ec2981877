"""The Dynamixel driver and twin, each against the maker's own package."""

import contextlib

import dynamixel_sdk as sdk
import pytest

import rig
from drivers._dynamixel import packets, table
from sim._twin.dynamixel import XL330, XL430, XM430, DynamixelTwin
from tests.support.drives import armed, bench_for, connected, on_a_terminal
from tests.support.native import drive, extra, fault_of
from tests.support.rigs import preset

HELD = {"sim.held": [1, 2], "sim.position": [-1.0, 0.5], "loop.rate": 200}
CURRENT = {"joint.1.motor.mode": "current", "joint.2.motor.mode": "current"}
OK = (sdk.COMM_SUCCESS, 0)


def make_twin(changes=None, model=XM430):
    return DynamixelTwin(bench_for("dynamixel", "two-link", HELD | (changes or {})), model)


def commands(twin):
    return [body.command for body in twin.plant.world.body]


@contextlib.contextmanager
def maker_on(twin):
    with on_a_terminal(twin) as name:
        port = sdk.PortHandler(name)
        assert port.openPort()
        port.setPacketTimeout = lambda _: port.setPacketTimeoutMillis(5000)  # for a busy machine
        yield port, sdk.PacketHandler(2.0)
        port.closePort()


def test_the_makers_package_drives_the_twin():
    twin = make_twin()
    with maker_on(twin) as (port, bus):
        assert bus.ping(port, 2) == (1020, *OK)
        for servo in (1, 2):
            assert bus.write1ByteTxRx(port, servo, 11, 16) == OK
            assert bus.read2ByteTxRx(port, servo, 100) == (885, *OK)  # the mode has reset it
            assert bus.write2ByteTxRx(port, servo, 100, 0) == OK
            assert bus.write1ByteTxRx(port, servo, 98, 5) == OK
            assert bus.write1ByteTxRx(port, servo, 64, 1) == OK
        assert bus.write1ByteTxRx(port, 1, 11, 0)[1] == sdk.ERRNUM_ACCESS
        assert bus.write2ByteTxRx(port, 1, 100, 886)[1] == sdk.ERRNUM_DATA_LIMIT
        goals, states = sdk.GroupSyncWrite(port, bus, 100, 2), sdk.GroupSyncRead(port, bus, 126, 10)
        for servo, goal in ((1, -177), (2, 59)):
            goals.addParam(servo, list(goal.to_bytes(2, "little", signed=True)))
            states.addParam(servo)
        assert goals.txPacket() == sdk.COMM_SUCCESS and bus.ping(port, 1)[1:] == OK
        for _ in range(4):
            twin.tick()
        assert commands(twin) == pytest.approx([-4.8, 1.6])
        assert states.txRxPacket() == sdk.COMM_SUCCESS
        assert [states.getData(i, 132, 4) for i in (1, 2)] == [2**32 - 652, 326]
        amperes = (states.getData(1, 126, 2) - 2**16) * 2.69e-3
        assert amperes == pytest.approx(-4.8 / twin.bench.joint[0].motor.resistance, rel=0.01)
        for _ in range(22):  # 110 ms
            twin.tick()
        assert not twin.plant.driven and bus.read1ByteTxRx(port, 1, 98) == (255, *OK)
        assert bus.write2ByteTxRx(port, 1, 100, 1)[1] == sdk.ERRNUM_DATA_RANGE
        assert bus.reboot(port, 1) == OK
        assert bus.read4ByteTxRx(port, 1, 132) == (4096 - 652, *OK)


class Wire:
    """A port for the maker's package, which keeps what is written."""

    is_using = False

    def writePort(self, data):
        self.written = bytes(data)
        return len(data)

    def __getattr__(self, name):
        return lambda *_: None


def test_our_packets_are_the_makers():
    port, bus = Wire(), sdk.PacketHandler(2.0)
    bus.syncWriteTxOnly(port, 102, 2, [7, 0xFF, 0xFF, 252, 0x9C, 0xFF], 6)
    assert packets.sync_write(table.GOAL_CURRENT, {7: -1, 252: -100}) == port.written
    sdk.PacketHandler(2.0).syncReadTx(port := Wire(), 126, 21, [1, 2], 2, False)
    assert packets.sync_read(table.STATE, [1, 2]) == port.written


def test_a_reading_that_looks_like_a_header_is_read_whole():
    counts = -2 * 65536 - 1  # FF FF FD FF
    twin = make_twin({"sim.position": [counts * 6.283185307179586 / 4096, 0]})
    assert connected(twin.bench, twin).driver.read()[0].q[0] == pytest.approx(-201.0635, abs=1e-3)
    with maker_on(twin) as (port, bus):
        assert bus.read4ByteTxRx(port, 1, 132) == (0xFFFDFFFF, *OK)


@pytest.mark.parametrize(("model", "steps"), [(XM430, -185), (XL330, -500)])
def test_the_unit_of_current_comes_from_the_model(model, steps, caplog):
    driver, twin = armed((twin := make_twin(CURRENT, model)).bench, twin)
    drive(driver, [-0.5, 0.2], 3)
    assert twin.servos[0][102] == steps
    assert ("regulates the current of its supply" in caplog.text) == (model == XL330)


def test_only_a_motors_own_current_is_taken_for_its_torque():
    devices = [connected((t := make_twin(model=m)).bench, t).device for m in (XM430, XL330, XL430)]
    assert [device.measures_effort for device in devices] == [True, False, False]
    logged = [any(c.name == "drive_current1" for c in device.channels) for device in devices]
    assert logged == [True, True, False]
    with pytest.raises(rig.RigError, match=r"motor\.mode: an XL430-W250 has no current sensor"):
        connected((twin := make_twin(CURRENT, XL430)).bench, twin)


def test_the_eeprom_is_written_once_and_the_goal_that_it_resets_is_never_applied():
    twin, largest = make_twin(), []
    hear = twin.receive
    twin.receive = lambda data: (hear(data), largest.extend(commands(twin)))[0]
    for _ in range(3):
        driver, _ = armed(twin.bench, twin)
        drive(driver, [0, 0], 3)
        driver.stop()
    assert [servo.eeprom_writes for servo in twin.servos] == [1, 1] and not any(largest)


def test_a_goal_beyond_the_servos_own_limit_is_clamped_and_marked():
    twin = make_twin()
    twin.servos[0][36] = 295  # a third
    sample = drive(armed(twin.bench, twin)[0], [-12, 12], 3)[-1]
    assert commands(twin) == pytest.approx([-8, 12], abs=0.03) and sample.limited == [True, False]


def test_reads_alone_do_not_keep_a_command_alive():
    driver, twin = armed((twin := make_twin()).bench, twin)
    drive(driver, [3, 3], 3)
    driver.link.up, end = lambda data: b"", driver.clock.now() + 0.06 + 0.011
    while driver.clock.now() < end:
        driver.read()
    assert not twin.plant.enabled


def test_commands_that_are_lost_while_reads_pass_end_the_run():
    driver, twin = armed((twin := make_twin()).bench, twin)
    drive(driver, [3, 3], 3)
    began = driver.clock.now()
    stale = packets.sync_write(table.GOAL_PWM, {1: 36, 2: 36})
    driver.link.down = lambda data: data.replace(stale, b"")
    assert fault_of(driver, [1, 1]).name == "watchdog"
    assert driver.clock.now() - began < 0.09 and not twin.plant.enabled


@pytest.mark.parametrize(("bits", "name"), [(0x04, "heat"), (0x20, "current"), (0x01, "supply")])
def test_a_shutdown_is_named_stops_every_servo_and_bars_arming(bits, name):
    driver, twin = armed((twin := make_twin()).bench, twin)
    twin.servos[1][70] = bits
    fault = fault_of(driver)
    assert (fault.name, fault.joint) == (name, 2) and not twin.plant.enabled
    with pytest.raises(rig.Fault, match=name):
        driver.arm(None)


@pytest.mark.parametrize(
    ("address", "value", "message"),
    [(0, 0, "is model 768"), (6, 37, "has no watchdog"), (60, 1, "Startup Configuration")],
)
def test_a_servo_that_does_not_suit_is_refused(address, value, message):
    twin = make_twin()
    twin.servos[1][address] = value
    with pytest.raises(rig.RigError, match=f"Dynamixel 2.*{message}"):
        connected(twin.bench, twin)
    assert not twin.servos[1].eeprom_writes


def test_a_missing_servo_is_named():
    with pytest.raises(rig.RigError, match="Dynamixel 5 does not answer"):
        connected(make_twin({"driver.ids": [1, 5]}).bench, make_twin())


def test_an_absolute_angle_does_not_depend_on_the_turn_that_a_servo_starts_in():
    twin = make_twin({"joint.1.encoder.home": "absolute"})
    twin.reboot()  # -1 rad now reads as 5.28
    driver = (connection := connected(twin.bench, twin)).driver
    driver.device, sample = connection.device, driver.read()[0]
    assert sample.q[0] == pytest.approx(-1, abs=2e-3) and extra(driver, sample, "supply") == 24


@pytest.mark.parametrize(("volts", "rpm"), [(3.7, 76), (5, 103), (6, 123)])
def test_the_xl330_preset_runs_free_as_fast_as_the_maker_says(volts, rpm):
    changes = {"controller": {"kind": "voltage", "value": volts}}
    changes |= {"joint.1.motor.supply_voltage": volts, "joint.1.motor.max_current": None}
    bench = preset("xl330", changes | {"joint.1.mass": 1e-6, "joint.1.limits": "none"})
    assert rig.simulate(bench, duration=1)["true_v1"][-1] == pytest.approx(rpm / 9.549, rel=0.03)
