"""True stiction: which joints at rest stay at rest, from the force balance of all of them."""

from rig._jit import inlined, jitable
from rig._model.friction import dry_level, sign
from rig._model.mechanisms import solve
from rig._model.motor import gear_drag
from rig._model.record import Rec


@inlined
def accelerations(
    m11: float, m12: float, m22: float, f1: float, f2: float, way1: float, way2: float
) -> tuple[float, float]:
    """M⁻¹ f, where a joint whose way is 0 is stuck."""
    if way1 == 0:
        return 0.0, f2 / m22 if way2 != 0 else 0.0
    if way2 == 0:
        return f1 / m11, 0.0
    return solve(m11, m12, m22, f1, f2)


@jitable
def grip(p: Rec, body: Rec, way: float) -> float:
    """The most dry friction that the link can meet, going this way at its present speed."""
    level = 0.0
    if p.bristle_stiffness == 0:
        level = p.static if body.v == 0 else dry_level(p, body.v)
    return level if body.gap > 0 else level + gear_drag(p, body.torque, way)


@jitable
def undecided(body: Rec) -> bool:
    return body.v == 0 and body.sticks != 0 and body.held == 0


@jitable
def _way(body: Rec, choice: int) -> float:
    if undecided(body):
        return (0.0, 1.0, -1.0)[choice]
    return 0.0 if body.held else sign(body.v) if body.sticks else 1.0


@jitable
def _consistent(p: Rec, body: Rec, way: float, acceleration: float, unbalanced: float) -> bool:
    if not undecided(body):
        return True
    if way == 0:
        return abs(unbalanced) <= grip(p, body, unbalanced)
    return acceleration * way > 0


@jitable
def choose_ways(
    m: Rec, world: Rec, m11: float, m12: float, m22: float, f1: float, f2: float
) -> None:
    """Set each link's direction, given all forces but dry friction. Just one choice fits."""
    p1, p2, b1, b2 = m.joint[0], m.joint[1], world.joint[0], world.joint[1]
    b1.direction, b2.direction = _way(b1, 0), _way(b2, 0)
    if not (undecided(b1) or undecided(b2)):
        return
    for first in range(3 if undecided(b1) else 1):
        for second in range(3 if undecided(b2) else 1):
            way1, way2 = _way(b1, first), _way(b2, second)
            net1, net2 = f1 - way1 * grip(p1, b1, way1), f2 - way2 * grip(p2, b2, way2)
            a1, a2 = accelerations(m11, m12, m22, net1, net2, way1, way2)
            if _consistent(p1, b1, way1, a1, f1 - m12 * a2) and _consistent(
                p2, b2, way2, a2, f2 - m12 * a1
            ):
                b1.direction, b2.direction = way1, way2
                return


@jitable
def shaft_way(p: Rec, body: Rec, force: float) -> float:
    """The direction of a motor shaft inside its backlash, where only the gears rub."""
    if body.shaft_sticks == 0:
        return 1.0
    if body.shaft_v != 0:
        return sign(body.shaft_v)
    return sign(force) if abs(force) > gear_drag(p, body.torque, force) else 0.0
