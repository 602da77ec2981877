"""The emulated Pico: the conformance suite, three laws, its encoders and its load.

    python -m benchmarks.pico [conformance] [laws] [edges]

It needs what `.ci/run` installs for the Pico. Every figure is in emulated time.
"""

import math
import sys

import numpy as np
import pytest

import rig
from benchmarks.targets import verdict
from drivers._sketch.boards import BOARDS
from sim._conformance import suite
from sim._firmware.twin import FirmwareTwin
from tests.drivers.test_board_sensors import AS5600, HEAT
from tests.drivers.test_firmware import FAMILIES, SPRINGS
from tests.drivers.test_pico import SECOND_ENCODER, SLACK, armed_for_springs, four_joints, spring
from tests.support.native import PICO, connect, drive, extra, make_bench, pico, spin
from tests.support.rigs import preset
from tests.support.runs import in_lockstep

EDGE_RATE = BOARDS["pico"].edge_rate


class TestPico(suite.DriverTests):
    def bench(self):
        return make_bench(changes=PICO)

    def twin(self, bench):
        return FirmwareTwin(bench)


def conformance():
    print(f"the conformance suite: {verdict(pytest.main([f'{__file__}::TestPico', '-q']) == 0)}")


def laws():
    """Along the preset's own waypoints."""
    for family, names in FAMILIES.items():
        gains = ([400, 900], [40, 60]) if family == "feedback-linearising" else SPRINGS["two-link"]
        law = {"kind": family, **dict(zip(names, gains, strict=True))}
        bench = preset("two-link", PICO | {"controller": law})
        run = in_lockstep(bench, duration=4, twin=FirmwareTwin(bench))
        ideal = rig.simulate(bench, duration=4)
        gaps = [run[q] - np.interp(run["t"], ideal["t"], ideal[q]) for q in ("q1", "q2")]
        worst = max(np.sqrt(np.mean(gap**2)) for gap in gaps)
        met = verdict(run.fault is None and worst < 0.02)
        print(f"{family}: {worst:.5f} rad RMS from the simulation (target 0.02) {met}", flush=True)


def counts_exactly(rate, seconds):
    twin = four_joints()
    driver = connect(twin)
    driver.arm(None)
    spin(twin, rate)
    samples = drive(driver, [1.0] * 4, round(1000 * seconds))
    counts = twin._counts(twin.plant.sense())
    twin._counts = lambda sample: counts
    last = drive(driver, [1.0] * 4, 3)[-1]
    counted = np.array([*last.q, extra(driver, last, "quadrature")]) * 4096 / math.tau
    steady = np.allclose(np.diff([sample.t for sample in samples]), 1e-3)
    return steady and np.allclose(counted, counts, rtol=0, atol=1e-3)


def load(twin, springs):
    driver = armed_for_springs(twin) if springs else connect(twin)
    driver.arm(None)
    spin(twin, 50_000)
    n, law = twin.wiring.joints, SLACK._replace(stiffness=0.1, damping=0.001, low=-1, high=1)
    awake, start = twin.chip.awake, twin.plant.time
    spring(driver, [law] * n, 50) if springs else drive(driver, [1.0] * n, 50)
    return (twin.chip.awake - awake) / (twin.plant.time - start)


def edges():
    met = verdict(counts_exactly(EDGE_RATE, 1))
    print(f"{EDGE_RATE} edges/s on each of five encoders for 1 s, with no count lost: {met}")
    print(f"and at ten times that, for 20 ms: {counts_exactly(10 * EDGE_RATE, 0.02)}")
    loops = {f"joint.{j}.motor.mode": "current" for j in (1, 2)} | {"sim.held": [1, 2]}
    cell = {"name": "cell", "kind": "torque", "joint": 1, "channel": "hx711"}
    for words, twin, springs in (
        ("two joints in voltage mode", pico({"sim.held": [1, 2]}), False),
        ("two springs on current loops", pico(loops), True),
        ("four springs and an HX711", four_joints({"sensor": [cell]}), True),
        (
            "four springs and three sensors",
            four_joints({"sensor": [AS5600, HEAT, SECOND_ENCODER]}),
            True,
        ),
    ):
        print(f"awake with {words}: {load(twin, springs):.0%}")


def main(*names):
    for part in (conformance, laws, edges):
        if not names or part.__name__ in names:
            part()


if __name__ == "__main__":
    main(*sys.argv[1:])
