"""`rig check` of a load motor: its signs and its scale, against the joint that it turns."""

import math
from typing import Any

from rig._commission.findings import Finding
from rig._commission.moves import Mover, Steps
from rig._errors import RigError

_FAINTEST = 0.004  # of the cap
_GROWTH = 4.0  # 1/s, of the torque on a shaft that does not move
_BLOCKED = 0.4  # s at the cap
_TURN = 0.2  # rad
_AGREES = 0.2  # the share by which the two encoders may differ


def check_load_motor(mover: Mover) -> tuple[Finding, dict[str, Any]]:
    """What was found, and the corrections. The joint's own signs must be right already."""
    load = mover.bench.load_motor
    assert load
    motor, j = load.motor, load.joint - 1
    gain = motor.gear_ratio * (motor.torque_constant or math.inf)
    most = min(motor.max_torque or math.inf, gain * (motor.max_current or math.inf))
    cap = mover.bench.safety.effort_cap
    try:
        went, ratio = mover.perform(_turn(mover, j, cap * most))
    except RigError as error:
        return Finding("load motor", False, str(error)), {}
    if not went:
        remedy = "Check its power and the coupling, or raise safety.effort_cap."
        return Finding("load motor", False, f"{cap:.0%} of its torque turned nothing. {remedy}"), {}
    changes = {"load_motor.motor.sign": -motor.sign} if went < 0 else {}
    if load.encoder != "none":
        if abs(abs(ratio) - 1) > _AGREES:
            detail = (
                f"its encoder went {abs(ratio):.2f} times as far as joint {j + 1}'s. Check the "
                'coupling and load_motor.encoder, or write encoder = "none" if it has none.'
            )
            return Finding("load motor", False, detail), changes
        changes |= {"load_motor.encoder.sign": -load.encoder.sign} if ratio < 0 else {}
    if changes:
        needs = " and ".join(f"{key} = {sign}" for key, sign in changes.items())
        return Finding("load motor", False, f"it needs {needs}."), changes
    return Finding("load motor", True, f"it turns joint {j + 1}, and its signs agree"), {}


def _turn(mover: Mover, j: int, cap: float) -> Steps[tuple[int, float]]:
    """Push forwards, ever harder. Returns which way the joint went, and the load motor's travel
    for each unit of the joint's."""
    ticker = mover.loop.ticker
    load, angles = ticker.load, ticker.drives.estimate.q
    assert load
    far = _TURN * mover.scale[j] + 2 * mover.play[j]
    yield from mover.settle(0.03, only=[j])
    mover.strayed = "ran on when the load motor pushed it"
    mover.keep_within(j, mover.q[j], 4 * far)
    start, t, origin = angles.copy(), mover.t, mover.q[j]
    torque, longest = _FAINTEST * cap, math.log(1 / _FAINTEST) / _GROWTH + _BLOCKED
    while abs(mover.q[j] - origin) < far:
        if mover.t > t + longest + 2 * (abs(mover.q[j] - origin) > mover.play[j]):
            return 0, math.nan
        if abs(mover.v[j]) < mover.scale[j]:
            torque = min(torque * math.exp(_GROWTH * mover.bench.loop.period), cap)
        load.hold_torque(torque)
        yield
    moved = angles - start
    went, t = int(math.copysign(1, moved[j])), mover.t
    while went * mover.v[j] > 0 and mover.t < t + longest:  # a free shaft would coast on
        load.hold_torque(-torque)
        yield
    mover.keep_within(j, 0.0, math.inf)
    return went, moved[-1] / moved[j]
