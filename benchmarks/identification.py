"""`rig measure`, and then `rig fit` on its logs, on seeded twins with hidden parameters.

    python -m benchmarks.identification [RIGS] [FIRST_SEED]

Half are hobby gearmotors. The host is told the weighed mass, its arm and the wiring. Each twin runs
in lock-step, with encoder counts, noise and delay, and is clamped when the operator is asked to.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import rig
from benchmarks.targets import verdict
from rig._procedures.measured_rig import measured_keys
from tests.support.actuators import at_twin, prediction_error, truth, unknown_actuator

TESTS = ("speed", "torque", "response", "breakaway", "resistance", "backlash")
TARGETS = dict.fromkeys(("resistance", "torque_constant", "inertia", "coulomb_friction"), 0.03)
TARGETS |= dict.fromkeys(("viscous_friction", "backlash"), 0.10)
COVERAGE = 0.90, 0.99  # where a true 95 % leaves a hundred intervals, 19 times in 20
WIDEST = 3  # times the RMS error, for the median half-width
FITTED = {
    "resistance": "motor.resistance",
    "torque_constant": "motor.torque_constant",
    "inertia": "total_inertia",
    "coulomb_friction": "friction.coulomb",
    "viscous_friction": "friction.viscous",
}


def refitted(sheet, folder, hidden):
    """For each of FITTED, the error and the interval, as shares of the truth."""
    measured, logs = sheet.bench.replace(measured_keys(sheet)), sorted(folder.glob("*.mcap"))
    found = rig.fit(measured, logs, keep=["joint.1.com"])  # the arm is given
    for name, key in FITTED.items():
        value, interval, _ = found.parameters[f"joint.1.{key}"]
        yield abs(value / hidden[name] - 1), np.inf if interval is None else interval / hidden[name]


def show_fits(label, rows):
    errors, widths = np.transpose(rows)
    ratios = np.median(widths, axis=1) / np.sqrt(np.square(errors).mean(axis=1))
    for name, worst, ratio in zip(FITTED, errors.max(axis=1), ratios, strict=True):
        print(
            f"fit, {label}: {name} worst {worst:.2%} (target {TARGETS[name]:.0%}): "
            f"{verdict(worst <= TARGETS[name])}. The median half-width is {ratio:.1f} times the "
            f"RMS error (target {WIDEST}): {verdict(ratio <= WIDEST)}"
        )
    held = errors <= widths
    met = verdict(held.mean() >= COVERAGE[0])
    print(f"fit, {label}: {held.sum():.0f} of {held.size} intervals hold the truth: {met}")


def main(rigs=20, first=800):
    errors, held = ({name: [] for name in TARGETS} for _ in range(2))
    predictions, fits = [], {}
    print(f"{'error in %':<16}{''.join(f'{name[:15]:>17}' for name in TARGETS)}  prediction")
    for seed in range(first, first + rigs):
        geared = seed % 2 == 0
        bench = unknown_actuator(seed, geared)
        with tempfile.TemporaryDirectory() as folder:
            sheet, hidden = at_twin(bench, *TESTS, folder=Path(folder)), truth(bench)
            row = list(refitted(sheet, Path(folder), hidden))
        fits.setdefault("gearmotors" if geared else "direct drives", []).append(row)
        line = f"{seed:<5}{'gearmotor' if geared else 'direct':<11}"
        for name in TARGETS:
            if not hidden[name]:  # a direct drive has no backlash to be wrong about by a share
                line += f"{'':>17}"
                continue
            result = sheet.results.get(name)
            miss = result.value - hidden[name] if result else np.inf
            errors[name].append(abs(miss) / hidden[name])
            held[name].append(bool(result) and abs(miss) <= result.interval)
            line += f"{100 * miss / hidden[name]:>+16.2f}{' ' if held[name][-1] else '*'}"
        predictions.append(prediction_error(bench, sheet))
        print(f"{line}  {predictions[-1][0]:.4f} rad")
        shown = (f"{100 * miss:.2f} ± {100 * width:.2f}" for miss, width in row)
        print(f"{'':5}{'then fitted':<11}{''.join(f'{text:>17}' for text in shown)}", flush=True)
    print("* the stated 95 % interval does not hold the truth\n")

    for name, target in TARGETS.items():
        worst = max(errors[name], default=0)
        print(
            f"{name:<18}worst {worst:.2%} (target {target:.0%}): {verdict(worst <= target)}. "
            f"{sum(held[name])} of {len(held[name])} intervals hold the truth"
        )
    every, (least, most) = np.concatenate(list(held.values())), COVERAGE
    print(
        f"{every.sum():.0f} of {len(every)} intervals hold the truth, {every.mean():.1%} "
        f"(target {least:.0%} to {most:.0%}): {verdict(least <= every.mean() <= most)}"
    )
    miss, size = np.array(predictions).T
    print(
        f"Over 6 s of new voltages, open loop, the measured rig strays from its twin by a median "
        f"{np.median(miss):.4f} rad RMS, and {miss.max():.4f} at worst, in motions of "
        f"{np.median(size):.2f} rad RMS"
    )
    fits["all"] = [row for group in fits.values() for row in group]
    for label, rows in fits.items():
        show_fits(label, rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
