"""A rig whose law is on the board, as the linear analyses take it."""

import math

from drivers._wire.messages import SPEED_BANDWIDTH, steps_in
from rig._control.controller import Controller
from rig._control.law import controller_for
from rig._file.bench import Bench

ON_THE_BOARD = (
    "That is the loop on the board. The link's delay is left out, since it holds back only the "
    "rest of the law, such as gravity's torque and an integral. A simulation includes it."
)


def as_the_device_runs(bench: Bench, controller: Controller | None = None) -> Bench:
    """The whole law at the device's own rate and with its speed filter, and so with no link."""
    if not bench.driver.on_board:
        return bench
    if controller or bench.controller:
        controller_for(bench, controller)  # which refuses a law that the device cannot take
    changes = {"driver.on_board": None, "sim.delay": None}
    filtered = {"estimator.kind": "difference", "estimator.bandwidth": SPEED_BANDWIDTH / math.tau}
    rate = {"loop.rate": bench.loop.rate * steps_in(bench.loop.period)}
    return bench.replace(changes | filtered | rate)
