"""The stiffest spring on which a tap decays, with the law on the host and on the board.

The rig is the pendulum preset without dry friction, behind a round trip of 4 ms. It runs in
virtual time, so the machine need not be quiet. `--firmware` adds the Pico's own machine code in
the emulator, which takes some minutes.
"""

import sys
from functools import partial

from benchmarks.targets import verdict
from sim._firmware.twin import FirmwareTwin
from tests.support.native import PICO
from tests.support.springs import DAMPING, decays, over_the_link, simulated, tapped

SOFT, STIFF = 1.0, 100.0  # N m/rad
SECONDS = 2.0


def stiffest(run, on_board, changes=None, low=SOFT, high=STIFF):
    while high > 1.025 * low:
        middle = (low * high) ** 0.5
        holds = decays(run(tapped(middle, on_board, changes), SECONDS))
        low, high = (middle, high) if holds else (low, middle)
    return (low * high) ** 0.5


def compare(label, run, predicted, changes=None):
    """It looks within a factor of 2 of each prediction, so a result at that edge is a miss."""
    host, board = (stiffest(run, bool(k), changes, x / 2, 2 * x) for k, x in enumerate(predicted))
    errors = [
        100 * (ours / found - 1) for ours, found in zip(predicted, (host, board), strict=True)
    ]
    print(
        f"{label}: {host:.3g} N m/rad on the host and {board:.3g} on the board, "
        f"{board / host:.1f} times (at least 5: {verdict(board >= 5 * host)}). The simulation is "
        f"off by {errors[0]:+.1f} % and {errors[1]:+.1f} % "
        f"(within 20: {verdict(max(map(abs, errors)) <= 20)})"
    )


def main():
    predicted = [stiffest(simulated, on_board) for on_board in (False, True)]
    print(f"Simulated, at {DAMPING} N m s/rad: {predicted[0]:.3g} and {predicted[1]:.3g} N m/rad")
    compare("Twin", over_the_link, predicted)
    if "--firmware" in sys.argv:
        # Its own serial port makes up the rest of the 4 ms.
        emulated = partial(over_the_link, delay=0.0038, twin=FirmwareTwin)
        compare("Pico", emulated, predicted, PICO | {"joint.1.encoder.home": "manual"})


if __name__ == "__main__":
    main()
