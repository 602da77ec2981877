"""The tick. Real time, simulation, sweeps, replay, analysis and `Session.step` all call it."""

import numpy as np

from rig._jit import kernel
from rig._roles import Tick
from rig._safety.limits import feasible, limit
from rig._safety.plausibility import check_plausible
from rig._safety.supervisor import check_command, check_sample, cut
from rig._tick.estimator import estimate
from rig._tick.guard import guard
from rig._tick.interface import call_compiled_law, offer, take_request
from rig._tick.ledger import account, expect
from rig._tick.load_motor import drive_load, sense_load
from rig._tick.on_board import hand_over, take_applied
from rig._tick.reference import follow, wind_down
from rig._tick.sensors import observe_momentum, read_sensors
from rig._tick.totals import add_up, keep_time


@kernel
def tick(records: np.ndarray, knots: np.ndarray) -> None:
    """From the `measurement` to the `command`.

    For a law in Python, it returns with `time.waiting` set. Call it again once the request is made.
    """
    s: Tick = records[0]
    if not s.time.waiting:
        keep_time(s)
        read_sensors(s)
        if s.settings.on_board:
            take_applied(s)
        if s.model.loaded:
            sense_load(s)
        estimate(s)
        account(s)
        observe_momentum(s)
        follow(s, knots)
        feasible(s.model, s.estimate, s.limits)
        check_plausible(s)
        check_sample(s)
    if s.measurement.newest and not s.latch.trip:  # otherwise, the last command stands
        if not s.time.waiting:
            offer(s)
        if not call_compiled_law(s) and not s.time.waiting:
            s.time.waiting = True
            return
        take_request(s)
        guard(s)
        if s.model.loaded:
            drive_load(s)
        limit(s)
        if s.settings.on_board:
            hand_over(s)
        check_command(s)
    s.time.waiting = False
    expect(s)
    if s.latch.trip:
        cut(s)
    add_up(s)
    wind_down(s)
