"""Friction compensation, which the model-based laws share."""

from typing import Any

from rig._file.parameters import parameter
from rig._jit import jitable
from rig._model.friction import clip, drag, dry_level, sign
from rig._model.record import Rec


def compensation_share(default: float) -> Any:
    doc = "The share of the model's friction and gear loss that is cancelled"
    return parameter(default, min=0, max=1, doc=doc)


@jitable
def _direction(joint: Rec, push: float) -> float:
    """Which way the joint is going, or about to go: from −1 to 1, and less when unsure."""
    if joint.v_floor == 0:
        return sign(joint.v) if joint.v != 0 else sign(push)
    # A count's flicker must not switch the friction torque, so near rest trust the reference.
    sure = clip(abs(joint.v) / joint.v_floor - 1, 0.0, 1.0)
    return sure * sign(joint.v) + (1 - sure) * clip(joint.v_ref / joint.v_floor, -1.0, 1.0)


@jitable
def compensate(s: Rec, m: Rec, j: int, torque: float, push: float, share: float) -> float:
    """What to ask of a motor so that `torque` is left after friction. `push` is its moving part."""
    if share == 0:
        return torque
    p, joint = m.joint[j], s.joint[j]
    way = _direction(joint, push)
    d1, d2 = drag(m, s.joint[0].v, s.joint[1].v)
    torque += share * ((d1 if j == 0 else d2) + way * dry_level(p, joint.v))
    through_gears = torque / p.efficiency if torque * way > 0 else torque * p.efficiency
    return torque + share * (abs(way) * (through_gears - torque) - p.torque_offset)
