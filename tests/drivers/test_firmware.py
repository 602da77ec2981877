"""What is particular to the compiled firmware. `test_native.py` runs against it too."""

import math

import numpy as np
import pytest

import rig
from drivers._sketch import boards
from drivers._wire import messages as wire
from drivers._wire.framing import Deframer, frame
from drivers._wire.messages import Kind
from rig._errors import RigError
from rig._safety.faults import Fault
from sim._firmware.chip import FREQUENCY, RESET_PIN
from sim._firmware.twin import FirmwareTwin
from tests.support.native import (
    ALSO_PICO,
    PICO,
    PUSH,
    SENSORS,
    connect,
    drive,
    extra,
    fault_of,
    firmware,
    flash_image,
    make_bench,
    need_emulator,
    pass_time,
    request,
    running,
    spin,
    wait,
)
from tests.support.rigs import preset
from tests.support.runs import in_lockstep

INDEXED = {
    "joint.1.encoder.home": "index",
    "joint.2.encoder.home": "index",
    "joint.1.encoder.home_position": 0.05,
    "joint.2.encoder.home_position": -0.05,
}
VNH5019 = {"driver.board": "mega", "driver.bridge": "vnh5019", "driver.current_sensor": None}
# Each wiring is one build, so these few serve every test.
BOARDS = {
    "uno": {},
    "mega": VNH5019 | INDEXED,
    "leonardo": {"driver.board": "leonardo"} | INDEXED,
    "generic": {"driver.board": "generic", "loop.rate": 500} | INDEXED,
    "pico": PICO,
}
PICO_VNH5019 = PICO | VNH5019 | INDEXED | {"driver.board": "pico"}
FREE = {"mechanism.gravity": 0}
HELD = {"sim.held": [1, 2]}
CURRENT_MODE = {"joint.1.motor.mode": "current", "joint.2.motor.mode": "current"}
each_board = pytest.mark.parametrize("board", BOARDS)
each_avr = pytest.mark.parametrize("board", ["uno", "mega", "leonardo"])
each_core = pytest.mark.parametrize("board", ["uno", *ALSO_PICO])  # for the code that all share
each_counter = pytest.mark.parametrize("board", ["uno", "pico"])
each_vnh5019 = pytest.mark.parametrize(
    "parts", [BOARDS["mega"], PICO_VNH5019], ids=["mega", "pico"]
)


def step_of(twin):
    """s between the firmware's checks, at 1 kHz."""
    return {"pico": 200e-6, "generic": 1e-3}.get(twin.wiring.name, 500e-6)


@each_board
def test_the_motors_and_analog_inputs_are_on_the_documented_pins(board):
    twin = firmware(BOARDS[board] | HELD)
    driver = running(twin)
    twin.plant.set_supply(0.9)
    sample = drive(driver, [-4.8, 2.4], 30)[-1]
    assert twin.plant.sense().effort == pytest.approx([-1.8, 0.9], rel=0.02)
    assert extra(driver, sample, "supply") == pytest.approx(10.8, abs=0.05)
    if board == "mega":
        sizes = [extra(driver, sample, f"current_size{n}") for n in (1, 2)]
        assert (sizes, sample.effort) == (pytest.approx([1.8, 0.9], abs=0.07), ())
    else:
        assert sample.effort == pytest.approx([-1.8, 0.9], abs=0.05)


@pytest.mark.parametrize("board", ["mega", "leonardo", "generic", "pico"])
def test_the_encoders_and_their_indexes_are_on_the_documented_pins(board):
    driver = running(firmware((PICO_VNH5019 if board == "pico" else BOARDS[board]) | FREE))
    sample = drive(driver, PUSH, 100)[-1]
    latches = [extra(driver, sample, name) for name in ("index1", "index2")]
    assert latches == pytest.approx([0.05, -0.05], abs=1e-3)


@each_board
def test_the_e_stop_turns_the_drive_off_and_keeps_it_off(board):
    twin = firmware(BOARDS[board])
    driver = running(twin)
    twin.chip.set(twin.wiring.board.e_stop, True)
    pass_time(twin, 1.5 * step_of(twin))
    assert not twin.plant.enabled
    assert fault_of(driver).name == "e-stop"
    driven = []
    twin.plant.enable = lambda: driven.append(True)
    with pytest.raises(Fault, match="e-stop"):
        driver.arm(None)
    twin.chip.set(twin.wiring.board.e_stop, False)
    wait(driver, 5)
    assert not driven
    driver.arm(None)
    assert driven


@pytest.mark.parametrize("board", ["leonardo", *ALSO_PICO])
@pytest.mark.parametrize("offset", range(4))
def test_a_command_in_the_same_packet_as_the_arm_is_not_applied(board, offset):
    twin = firmware(BOARDS[board] | HELD)
    driver = connect(twin)
    reply = driver._ask(Kind.CLEAR)
    pass_time(twin, offset * 250e-6)
    # Empty frames put it later, so that in some case none of the board's steps parts the two.
    early = bytes(10 * offset) + driver._units.command(reply.tick, PUSH)
    twin.receive(early + driver._units.arm(reply.value, reply.tick, None))
    wait(driver, 5)
    assert twin.plant.enabled
    assert twin.plant.sense().effort == [0, 0]


@each_core
def test_an_e_stop_that_was_released_before_arming_is_no_fault(board):
    twin = firmware(BOARDS[board])
    driver = connect(twin)
    twin.chip.set(twin.wiring.board.e_stop, True)
    drive(driver, PUSH, 5)
    assert driver._status == 0


@pytest.mark.parametrize("board", ["uno", "mega", "leonardo", "pico"])
def test_the_hardware_watchdog_stops_a_program_that_hangs(board):
    twin = firmware(BOARDS[board])
    driver = running(twin)
    twin.chip.hang()
    wait(driver, 13)
    assert twin.plant.enabled
    wait(driver, 4)
    assert not twin.plant.enabled
    if board != "mega":  # which then waits in its bootloader
        fault = fault_of(driver)
        cause = "cannot say why" if board == "uno" else "cause as: hardware watchdog"
        assert fault.name == "device-reset" and cause in fault.detail


@pytest.mark.parametrize(
    "board", [name for name in boards.BOARDS if name not in ("generic", "pico")]
)
def test_each_board_connects_from_the_reset_that_opening_its_port_gives(board):
    twin = firmware(BOARDS.get(board, {"driver.board": board}) | HELD)
    twin.chip.reset(RESET_PIN)
    assert twin.chip.in_bootloader == (board not in ("leonardo", "micro"))
    driver = running(twin)
    assert twin.plant.sense().effort[0] > 0.5 and driver.clock.now() < 2


def test_one_early_byte_would_keep_a_mega_in_its_bootloader():
    twin = firmware(BOARDS["mega"])
    twin.chip.reset(RESET_PIN)
    pass_time(twin, 0.05)
    twin.receive(b"\0")
    twin.chip.run(2 * FREQUENCY, 0, 0)
    assert twin.chip.in_bootloader


@pytest.mark.parametrize(
    ("board", "mishap", "stays"),
    [
        ("mega", "dip", True),
        ("mega", "hang", True),
        ("nano-old", "dip", False),
        ("nano-old", "hang", True),
    ],
)
def test_a_restart_that_lingers_in_the_bootloader_drives_nothing(board, mishap, stays):
    twin = firmware(BOARDS.get(board, {"driver.board": board}))
    driver = running(twin)
    twin.reboot() if mishap == "dip" else twin.chip.hang()
    wait(driver, 20)
    driver.read()
    assert not any(driver.read() or twin.plant.enabled for _ in range(100))
    twin.receive(b"\0")
    twin.chip.run(2 * FREQUENCY, *twin._counts(twin.plant.sense()))
    assert twin.chip.in_bootloader == stays


@each_avr
def test_each_current_is_read_at_the_middle_of_its_pulse(board):
    twin = firmware(BOARDS[board] | HELD)
    driver, period = running(twin), 128e-6 if board == "mega" else 50e-6
    for volts in ([0.6, -8.5], [-8.5, 3.0], [5.0, 1.0]):
        drive(driver, volts, 3)
        for _ in range(20):
            drive(driver, volts, 1)
            held = [period * twin.chip.held_at(pin) for pin in ("A0", "A1")]
            assert held == pytest.approx(period * np.abs(volts) / 12 / 2, abs=1e-6)


@each_avr
def test_1_khz_is_kept_with_25_000_edges_a_second_on_each_encoder(board):
    modes = {} if board == "mega" else CURRENT_MODE
    twin = firmware(BOARDS[board] | HELD | modes)
    driver = running(twin)
    spin(twin, 25_000)
    samples = drive(driver, [1.0, -1.0], 300)
    assert np.diff([sample.t for sample in samples]) == pytest.approx(1e-3)
    counts = twin._counts(twin.plant.sense())
    twin._counts = lambda sample: counts
    last = drive(driver, [1.0, -1.0], 3)[-1]
    assert counts[0] > 7400
    assert np.array(last.q) * 4096 / math.tau == pytest.approx(counts, abs=1e-6)
    assert extra(driver, last, "encoder_errors") == 0


@pytest.mark.parametrize("rate", [*range(50_000, 120_000, 10_000), 300_000])
def test_a_chip_that_cannot_keep_up_is_still_off_in_time(rate):
    twin = firmware(HELD)
    driver = running(twin)
    spin(twin, rate, ramp=0.01)  # or it would trip on a burst
    wait(driver, 52)
    assert not twin.plant.enabled


@each_counter
@pytest.mark.parametrize("slot", [0, 1])
def test_lost_encoder_edges_are_counted_and_the_eighth_since_arming_trips(board, slot):
    twin = firmware(BOARDS[board] | HELD)
    driver = connect(twin)
    counts = [0, 0]
    twin._counts = lambda sample: counts

    def skip(times):
        for _ in range(times):
            twin.chip.skip_edge(slot)
            counts[slot] += 2
            drive(driver, PUSH, 2)

    skip(5)
    driver.arm(None)
    skip(7)
    assert extra(driver, drive(driver, PUSH, 1)[-1], "encoder_errors") == 12
    with pytest.raises(Fault, match=f"encoder.*joint {slot + 1}"):
        skip(1)
    assert not twin.plant.enabled


@each_avr
def test_a_burst_of_edges_trips_even_if_none_seems_lost(board):
    twin = firmware(BOARDS[board] | HELD)
    driver = connect(twin)
    counts = [0, 0]
    twin._counts = lambda sample: counts
    for edges in range(60, 300, 15):  # up to a million a second, which alias
        driver.arm(None)
        before = drive(driver, PUSH, 3)[-1].q[0]
        counts[0] += edges
        try:
            counted = (drive(driver, PUSH, 3)[-1].q[0] - before) / twin._resolution[0]
        except Fault as fault:
            assert fault.name == "encoder"
            wait(driver, 3)
        else:
            assert abs(counted) <= 26  # the count stayed put, as it should under noise
            driver.stop()


@each_vnh5019
def test_a_fault_that_a_vnh5019_signals_stops_both_motors(parts):
    twin = firmware(parts)
    driver = running(twin)
    twin.chip.set(twin.wiring.diagnostic[1], False)
    fault = fault_of(driver, ticks=4)
    assert (fault.name, fault.joint, twin.plant.enabled) == ("drive-error", 2, False)


@pytest.mark.parametrize(("readings", "trips"), [(2, False), (3, True)])
@each_core
def test_it_takes_three_high_current_readings_in_a_row_to_trip(board, readings, trips):
    twin = firmware(BOARDS[board] | HELD | {"joint.1.limits.current": 2})
    running(twin)
    twin._set_sensors = lambda sample: None
    for _ in range(3):
        for share, count in ((0.8, readings), (0.5, 2)):
            twin.chip.set_volts(twin.wiring.current[0], share * twin.wiring.board.volts)
            pass_time(twin, count * step_of(twin))
    assert twin.plant.enabled != trips


@each_core
def test_a_current_limit_beyond_the_sensor_trips_at_the_end_of_its_range(board):
    twin = firmware(
        BOARDS[board] | HELD | {"joint.1.limits.current": 20, "joint.1.motor.resistance": 1}
    )
    driver = running(twin)
    drive(driver, [5.5, 0.0], 20)  # the sensor reads to 6.25 A
    assert fault_of(driver, [7.0, 0.0], 20).name == "current"


@pytest.mark.parametrize("board", ["uno", "mega", *ALSO_PICO])
@pytest.mark.parametrize("off", ["brake", "coast"])
def test_a_motor_that_is_off_brakes_or_coasts_as_told(board, off):
    # The plant is told the opposite, so that only the pins can give the right answer.
    other = "coast" if off == "brake" else "brake"
    changes = {"joint.1.motor.off": off, "sim.joint.1.motor.off": other, "mechanism.gravity": 0}
    twin = firmware(BOARDS[board] | changes)
    driver = running(twin)
    drive(driver, [6.0, 0.0], 50)
    driver.stop()
    assert not twin.plant.enabled
    wait(driver, 5)
    sample = twin.plant.sense()
    shorted = -0.02 * 20 * sample.v[0] / 2.4  # A: the back-EMF over the resistance
    assert shorted < -0.1
    assert sample.effort[0] == pytest.approx(shorted if off == "brake" else 0, rel=0.05)


@pytest.mark.parametrize("inductance", [0, 1e-3, 20e-3])
@each_counter
def test_the_current_loop_settles_quickly_with_little_overshoot(board, inductance):
    twin = firmware(BOARDS[board] | HELD | CURRENT_MODE | {"joint.1.motor.inductance": inductance})
    driver = connect(twin)
    driver.arm(None)
    currents = []
    for _ in range(20):
        drive(driver, [0.5, -1.0], 1)
        currents.append(twin.plant.sense().effort)
    assert np.array(currents[10:]) == pytest.approx(np.tile([0.5, -1.0], (10, 1)), abs=0.03)
    assert np.all(np.abs(currents) < [0.58, 1.16])


@pytest.mark.parametrize("sign", [1, -1])
@each_core
def test_the_current_loop_holds_both_limits_and_does_not_wind_up(board, sign):
    twin = firmware(BOARDS[board] | HELD | CURRENT_MODE | {"joint.1.motor.max_current": 1})
    driver = connect(twin)
    driver.arm(None)
    assert list(drive(driver, [sign * 5.0, sign * 5.0], 100)[-1].limited) == [True, True]
    assert twin.plant.sense().effort == pytest.approx([sign, sign * 9 / 2.4], abs=0.03)
    drive(driver, [0.0, 0.0], 12)
    assert twin.plant.sense().effort == pytest.approx([0, 0], abs=0.05)


@each_core
def test_the_current_loop_starts_afresh_at_each_arming(board):
    twin = firmware(BOARDS[board] | HELD | CURRENT_MODE)
    driver = running(twin)
    drive(driver, [3.0, 3.0], 20)
    driver.stop()
    wait(driver, 5)
    driver.arm(None)
    assert twin.plant.sense().effort == pytest.approx([0, 0], abs=0.05)


@each_core
def test_the_current_loop_asks_no_more_than_its_sensor_can_see(board):
    twin = firmware(BOARDS[board] | HELD | CURRENT_MODE | {"joint.1.motor.resistance": 0.5})
    drive(running(twin), [10.0, 0.0], 40)
    assert 5 < twin.plant.sense().effort[0] < 6.25


@each_vnh5019
def test_current_mode_is_refused_without_a_signed_sensor(parts):
    twin = firmware(parts)
    with pytest.raises(RigError, match=r"joint\.1\.motor\.mode.*signed sensor"):
        connect(twin, twin.bench.replace(CURRENT_MODE))


@each_core
def test_a_motor_that_the_firmware_was_not_built_for_is_refused(board):
    with pytest.raises(RigError, match=r"joint\.2\.motor\.mode.*rig firmware"):
        connect(firmware(BOARDS[board] | {"joint.2.motor": None}), make_bench())


def test_homing_to_an_index_is_refused_if_the_board_reads_none():
    twin = firmware()
    with pytest.raises(RigError, match=r"joint\.1\.encoder\.home.*rig firmware"):
        connect(twin, twin.bench.replace(INDEXED))


@pytest.mark.parametrize(("board", "fastest"), [("uno", 1000), ("pico", 2000)])
def test_a_rate_that_the_board_cannot_keep_is_refused_with_the_nearest(board, fastest):
    with pytest.raises(RigError, match=rf"loop\.rate.*2500 Hz.*{fastest} Hz"):
        connect(firmware(BOARDS[board] | {"loop.rate": 2500}))


@pytest.mark.parametrize("rate", [30, 300, 777])
@each_core
def test_the_time_on_a_sample_is_the_time_that_really_passed(board, rate):
    driver = connect(firmware(BOARDS[board] | {"loop.rate": rate, "driver.watchdog": 0.1}))
    first, start = drive(driver, PUSH, 2)[-1], driver.clock.now()
    last = drive(driver, PUSH, rate // 3)[-1]
    assert last.t - first.t == pytest.approx(driver.clock.now() - start, abs=3e-4)
    assert last.t - first.t == pytest.approx(rate // 3 / rate, rel=0.01)


@each_core
def test_a_board_takes_no_settings_before_a_hello_and_gives_no_token_before_settings(board):
    twin = firmware(BOARDS[board])
    settings = wire.TIMING.pack(1_000_000, 50, False) + wire.SETTINGS.pack(*wire.Settings()) * 2
    twin.receive(frame(request(Kind.CONFIGURE, settings)) + frame(request(Kind.CLEAR)))
    heard = Deframer().feed(pass_time(twin, 0.05))
    assert {message[0] for message in heard} == {Kind.IDENTITY}


def test_the_image_that_a_board_gets_does_not_claim_to_be_simulated():
    image = flash_image(firmware().wiring)
    assert b"emulated?n" in image and b"emulated?y" not in image


SPRINGS = {"pendulum": (2.0, 0.1), "two-link": ([10.0, 2.0], [0.8, 0.1])}
FAMILIES = {
    "feedback-linearising": ("kp", "kd"),
    "passivity": ("kp", "kd"),
    "impedance": ("stiffness", "damping"),
}


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("name", ["pendulum", "two-link"])
def test_each_family_of_controllers_closes_the_loop(name, family):
    need_emulator()
    target = [0.8, -0.5][: 1 if name == "pendulum" else 2]
    gains = (400, 40) if family == "feedback-linearising" else SPRINGS[name]
    changes = {
        "controller": {"kind": family, **dict(zip(FAMILIES[family], gains, strict=True))},
        "reference": {"kind": "hold", "position": target, "approach_speed": 2.5},
    }
    bench = preset(name, SENSORS | changes)
    run = in_lockstep(bench, duration=1.2, twin=FirmwareTwin(bench))
    ideal = rig.simulate(bench, duration=1.2)
    assert run.fault is None
    for n, position in enumerate(target, 1):
        q = f"q{n}"
        assert run[q][-1] == pytest.approx(position, abs=0.03)
        assert np.sqrt(np.mean((run[q] - np.interp(run["t"], ideal["t"], ideal[q])) ** 2)) < 0.02
