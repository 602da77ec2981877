"""The dynamometer's map and ripple tests, on seeded twins with hidden parameters.

    python -m benchmarks.dynamometer [RIGS] [FIRST_SEED]

Each twin runs in lock-step, with encoder counts, delay, and noise in its current and its torque
sensor, whose zero is also off. The true efficiency comes from the plant's own ledger of energy.
"""

import sys

from benchmarks.targets import verdict
from tests.support.hidden_dynamometer import errors, unknown_dynamometer, with_the_truth

GRID = {"measure.map.speeds": 4, "measure.map.torques": 4, "measure.ripple.max_order": 80}
EFFICIENCY, AMPLITUDE = 0.01, 0.10


def main(rigs=10, first=1000):
    worst, amplitudes, orders = [], [], []
    print("seed  motor      rate    points  efficiency  cogging  ripple  orders")
    for seed in range(first, first + rigs):
        bench = unknown_dynamometer(seed, GRID)
        sheet, shares = with_the_truth(bench, "map", "ripple")
        if not len(shares):
            sys.exit(f"Seed {seed} gave no map:\n{sheet.describe()}")
        miss, ripples = errors(bench, sheet, shares)
        (cogging, ripple), exact = zip(*ripples.values(), strict=True)
        worst.append(miss)
        amplitudes += [abs(cogging), abs(ripple)]
        orders += exact
        print(
            f"{seed:<6}{'geared' if seed % 2 == 0 else 'direct':<9}{bench.loop.rate:5g} Hz"
            f"{len(shares):8}{100 * miss:9.2f} pt{cogging:+9.1%}{ripple:+8.1%}"
            f"  {'exact' if all(exact) else 'WRONG'}",
            flush=True,
        )
    print(
        f"Efficiency, above a tenth of the peak power: worst {100 * max(worst):.2f} points (target "
        f"{100 * EFFICIENCY:.0f}): {verdict(max(worst) <= EFFICIENCY)}\n"
        f"Amplitude of cogging and ripple: worst {max(amplitudes):.1%} (target {AMPLITUDE:.0%}): "
        f"{verdict(max(amplitudes) <= AMPLITUDE)}\n"
        f"Orders: {sum(orders)} of {len(orders)} exact: {verdict(all(orders))}"
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
