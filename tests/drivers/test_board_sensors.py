"""The sensors that the firmware reads, with models of the parts on the emulated pins."""

import math

import numpy as np
import pytest

from drivers._board_sensors import Thermistor
from drivers._sketch.wiring import wiring_of
from rig._errors import RigError
from sim._firmware.twin import FirmwareTwin
from tests.support.native import (
    PICO,
    connect,
    drive,
    extra,
    firmware,
    make_bench,
    need_emulator,
    need_pico,
    spin,
)
from tests.support.runs import in_lockstep


def encoder(part, counts, on="joint"):
    table = {"name": f"by_{part}", "kind": "encoder", "channel": part, "joint": 1}
    return table | {"on": on, "counts_per_rev": counts}


CELL = {"name": "shaft", "kind": "torque", "joint": 1, "channel": "hx711", "scale": 0.5}
HEAT = {"name": "case", "kind": "temperature", "channel": "thermistor", "timeout": 0.05}
AS5047, AS5600 = encoder("as5047", 16384, "motor"), encoder("as5600", 4096)
QUADRATURE = encoder("quadrature", 2000)
PARTS = {
    "pico": (PICO, [CELL, HEAT, AS5047, AS5600, QUADRATURE]),
    "mega": (
        {"driver.board": "mega", "driver.current_sensor": 0.4},
        [CELL, HEAT, AS5047, QUADRATURE],
    ),
}
each_board = pytest.mark.parametrize("board", PARTS)


def bench_with(board, changes=None):
    keys, sensors = PARTS[board]
    own = {"sensor": sensors, "joint.1.motor.ambient_temperature": 60, "mechanism.gravity": 0}
    return make_bench("pendulum", changes=keys | own | (changes or {}))


def twin_with(board, changes=None):
    need_pico() if board == "pico" else need_emulator()
    return FirmwareTwin(bench_with(board, changes))


def readings(driver, samples, part):
    values = np.array([extra(driver, sample, part) for sample in samples])
    return values[np.isfinite(values)]


@each_board
def test_each_part_gives_what_the_plant_does(board):
    twin = twin_with(board)
    driver = connect(twin)
    driver.arm(None)
    drive(driver, [-6.0], 120)
    driver.stop()
    twin.plant.world.v[0], twin.plant.world.body[0].held = 0.0, True
    samples, q = drive(driver, [0.0], 40), twin.plant.sense().q[0]
    assert q * 20 < -math.tau  # so the AS5047, on the motor, has gone round
    for sensor in PARTS[board][1][2:]:
        assert readings(driver, samples, sensor["channel"])[-1] == pytest.approx(q, abs=4e-3)
    assert len(readings(driver, samples, "as5047")) == 40
    assert readings(driver, samples, "thermistor")[-1] == pytest.approx(60, abs=0.2)


@each_board
def test_an_hx711s_bits_are_a_signed_share_of_its_excitation(board):
    twin = twin_with(board)
    driver = connect(twin)
    twin.parts.show = lambda sample: None
    # The datasheet's ends, at 5 V and a gain of 128, are ±19.5 mV.
    for bits, millivolts in ((0x7FFFFF, 19.53125), (0x800000, -19.53125), (0xFFFFFF, -2.328e-6)):
        drive(driver, [0.0], 5)
        twin.chip.load("hx711", bits)
        found = readings(driver, drive(driver, [0.0], 6), "hx711")
        assert found * 5 == pytest.approx([millivolts], rel=1e-3)


def test_a_thermistor_follows_the_usual_table():
    # Of a 10 kΩ part with B = 3950 K, which a single constant follows to about a degree.
    for celsius, ohms in ((0, 32_650), (25, 10_000), (50, 3_588), (80, 1_255)):
        number = round(65536 * ohms / (ohms + 4700))
        assert Thermistor(10e3, 3950, 4700).temperature(number) == pytest.approx(celsius, abs=1)
    assert all(math.isnan(Thermistor(10e3, 3950, 10e3).temperature(n)) for n in (0, 65535))


@each_board
def test_reading_them_delays_no_tick(board):
    twin = twin_with(board, {"sim.held": [1], "joint.1.motor.mode": "current"})
    driver = connect(twin)
    driver.arm(None)
    spin(twin, 20_000)
    times, sent = [], []
    for _ in range(100):
        drive(driver, [1.0], 1)
        times.append(driver.clock.now())
        sent.append(getattr(twin.chip, "sent_at", 0))
    assert np.diff(times) == pytest.approx(1e-3, abs=1.1 * twin.period)
    assert times[-1] - times[0] == pytest.approx(0.099, abs=1.1 * twin.period)
    assert board != "pico" or np.diff(sent) == pytest.approx(1e-3, abs=10e-6)


def test_a_part_that_is_lost_or_wrong_gives_no_reading_and_holds_nothing_up():
    twin = twin_with("pico")
    driver = connect(twin)

    def silent():
        drive(driver, [0.0], 3)
        samples = drive(driver, [0.0], 15)
        return {part for part in twin.wiring.parts if not len(readings(driver, samples, part))}

    assert silent() == set()
    twin.parts.magnet, load = False, twin.chip.load
    twin.chip.load = lambda part, bits: load(part, bits ^ (part == "as5047"))  # bad parity
    assert silent() == {"as5600", "as5047"}
    twin.parts.magnet, twin.chip.load = True, load
    assert silent() == set()
    for part in ("hx711", "as5600", "as5047"):
        twin.chip.unplug(part)
    assert silent() == {"hx711", "as5600", "as5047"}
    twin.chip.set(twin.wiring.parts["hx711"][1], False)  # shorted
    twin.chip.wire_part("as5600", *twin.wiring.parts["as5600"])
    assert silent() == {"hx711", "as5047"}


def test_they_feed_the_rigs_sensors_in_a_run():
    law = {"controller": {"kind": "torque", "value": 0.1}, "joint.1.encoder.home": "absolute"}
    twin = twin_with("pico", law | {"sim.held": [1], "sim.position": [0.1]})
    run = in_lockstep(twin.bench, duration=0.1, twin=twin)
    assert run.fault is None
    assert run["shaft"][-1] == pytest.approx(0.1, rel=0.01)
    assert run["case"][-1] == pytest.approx(60, abs=0.2)
    for name in ("by_as5047", "by_as5600", "by_quadrature"):
        assert run[name][-1] == pytest.approx(0.1, abs=3e-3)


@pytest.mark.parametrize(
    ("board", "changes", "words"),
    [
        ("mega", {"sensor": [AS5600]}, r"sensor\.1\.channel.*cannot read an AS5600"),
        ("mega", {"driver.board": "uno", "driver.supply_divider": 5}, "no pins left"),
        ("pico", {"sensor": [AS5600 | {"counts_per_rev": 1024}]}, "must be 4096"),
        ("pico", {"sensor": [HEAT | {"channel": "hx711"}]}, r'sensor\.1\.kind.*"force"'),
    ],
)
def test_a_part_that_does_not_fit_is_refused(board, changes, words):
    with pytest.raises(RigError, match=words):
        wiring_of(bench_with(board, changes), emulated=True)


def test_a_board_that_was_built_without_a_part_says_so():
    with pytest.raises(RigError, match=r"sensor\.1\.channel.*without 'hx711'.*rig firmware"):
        connect(firmware(), make_bench(changes={"sensor": [CELL]}))


@each_board
def test_no_pin_has_two_uses(board):
    changes = {"driver.bridge": "vnh5019", "joint.1.encoder.home": "index"}
    pins = [pin for pin, _ in wiring_of(bench_with(board, changes)).connections()]
    assert len(set(pins)) == len(pins) > 16
