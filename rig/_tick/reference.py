"""The reference at each tick: a glide, and then the program.

Every program is a table of knots joined by quintics, plus a swept sine. Between two knots at
rest, the quintic is the minimum-jerk path.
"""

import numpy as np

from rig._jit import jitable
from rig._model.record import JOINTS, Rec

# The table's columns: time, then each of these for both joints.
Q, V, A, TAU, WIDTH = 1, 3, 5, 7, 9
_PEAK = 1.875  # a minimum-jerk path's top speed, over its mean
_SHORTEST_GLIDE = 0.3  # s, when it must also change speed
_CHASE_LAG = 0.06  # s, with which the speed follows a dragged target
_SETTLE = 0.3  # s at the park position, before the motors go off


@jitable
def quintic(
    q0: float, v0: float, a0: float, q1: float, v1: float, a1: float, span: float, t: float
) -> tuple[float, float, float]:
    """Position, velocity and acceleration at `t`, on the way from one state to another."""
    rate = 1 / span
    x = t * rate
    c1, c2 = v0 * span, 0.5 * a0 * span * span
    # What the last three terms must make up at the far end.
    dq, dv, da = q1 - q0 - c1 - c2, v1 * span - c1 - 2 * c2, a1 * span * span - 2 * c2
    c3, c4, c5 = 10 * dq - 4 * dv + 0.5 * da, -15 * dq + 7 * dv - da, 6 * dq - 3 * dv + 0.5 * da
    return (
        q0 + x * (c1 + x * (c2 + x * (c3 + x * (c4 + x * c5)))),
        (c1 + x * (2 * c2 + x * (3 * c3 + x * (4 * c4 + x * 5 * c5)))) * rate,
        (2 * c2 + x * (6 * c3 + x * (12 * c4 + x * 20 * c5))) * rate * rate,
    )


@jitable
def _add_wave(joint: Rec, sweep_time: float, t: float) -> None:
    """A sine whose frequency moves steadily to its end value, and stays there."""
    swept = min(t, sweep_time)
    slope = (joint.end_frequency - joint.frequency) / sweep_time if sweep_time > 0 else 0.0
    speed = 2 * np.pi * (joint.frequency + slope * swept)
    angle = joint.phase + speed * t - np.pi * slope * swept * swept
    sin, cos = joint.amplitude * np.sin(angle), joint.amplitude * np.cos(angle)
    joint.q_ref += sin
    joint.v_ref += speed * cos
    joint.a_ref += (2 * np.pi * slope if t < sweep_time else 0.0) * cos - speed * speed * sin


@jitable
def program(s: Rec, table: np.ndarray, t: float) -> None:
    """Set the reference to the program's value, `t` after its start."""
    last = len(table) - 1
    at = t % table[last, 0] if s.repeats else t
    k = int(s.cursor) if table[int(s.cursor), 0] <= at else 0
    while k < last and table[k + 1, 0] <= at + 1e-12:
        k += 1
    s.cursor = k
    here, ahead = table[k], table[min(k + 1, last)]
    span, into = ahead[0] - here[0], at - here[0]
    for j in range(JOINTS):
        joint = s.joint[j]
        if span == 0 or into < -1e-12:
            joint.q_ref, joint.v_ref, joint.a_ref, joint.tau_ref = here[Q + j], 0.0, 0.0, 0.0
        else:
            q0, v0, a0 = here[Q + j], here[V + j], here[A + j]
            joint.q_ref, joint.v_ref, joint.a_ref = quintic(
                q0, v0, a0, ahead[Q + j], ahead[V + j], ahead[A + j], span, into
            )
            joint.tau_ref = here[TAU + j] + (ahead[TAU + j] - here[TAU + j]) * into / span
        if joint.amplitude != 0:
            _add_wave(joint, s.sweep_time, t)


@jitable
def _plan_glide(s: Rec) -> None:
    s.glide_start, s.glide_time = s.t, 0.0
    for j in range(JOINTS):
        joint = s.joint[j]
        s.glide_time = max(s.glide_time, _PEAK * abs(joint.to_q - joint.from_q) / joint.glide_speed)
        if joint.from_v != 0 or joint.to_v != 0:
            s.glide_time = max(s.glide_time, _SHORTEST_GLIDE)


@jitable
def glide_to(s: Rec, q1: float, q2: float) -> None:
    """Leave the program: go smoothly from the present reference to a posture, and hold it."""
    for j in range(JOINTS):
        joint = s.joint[j]
        joint.from_q, joint.from_v, joint.from_a = joint.q_ref, joint.v_ref, joint.a_ref
        joint.to_q, joint.to_v, joint.to_a = q1 if j == 0 else q2, 0.0, 0.0
    s.follows = s.chases = False
    _plan_glide(s)


@jitable
def chase(s: Rec, q1: float, q2: float) -> None:
    """Leave the program for a target that is being dragged."""
    s.joint[0].to_q, s.joint[1].to_q = q1, q2
    s.follows, s.chases = False, True


@jitable
def _close_in(s: Rec) -> None:
    """Critically damped, within the glide's speed. A quintic planned anew in mid-move is not."""
    lag = max(_CHASE_LAG, 2 * s.period)
    h = min(s.step, lag / 2)
    for j in range(JOINTS):
        g = s.joint[j]
        wanted = min(max((g.to_q - g.q_ref) / (4 * lag), -g.glide_speed), g.glide_speed)
        g.a_ref, g.tau_ref = (wanted - g.v_ref) / lag, 0.0
        g.v_ref += g.a_ref * h
        g.q_ref += g.v_ref * h


@jitable
def follow(s: Rec, table: np.ndarray) -> None:
    if s.chases:
        _close_in(s)
        return
    if s.ticks == 0 and s.approaches:
        program(s, table, 0.0)
        for j in range(JOINTS):
            joint = s.joint[j]
            joint.from_q = joint.q
            joint.to_q, joint.to_v, joint.to_a = joint.q_ref, joint.v_ref, joint.a_ref
        _plan_glide(s)
    into = s.t - s.glide_start
    s.program_time = into - s.glide_time
    if s.follows and s.program_time >= 0:
        program(s, table, s.program_time)
        return
    for j in range(JOINTS):
        g = s.joint[j]
        g.q_ref, g.v_ref, g.a_ref, g.tau_ref = g.to_q, 0.0, 0.0, 0.0
        if s.program_time < 0:
            g.q_ref, g.v_ref, g.a_ref = quintic(
                g.from_q, g.from_v, g.from_a, g.to_q, g.to_v, g.to_a, s.glide_time, into
            )


@jitable
def wind_down(s: Rec) -> None:
    """At the end of the run's time, park if asked to, and then be done."""
    if s.t + 1.5 * s.period <= s.end:
        return
    if s.parks:
        s.parks, s.parking = False, True
        glide_to(s, s.joint[0].park, s.joint[1].park)
        s.end = s.t + s.glide_time + _SETTLE
    else:
        s.done = True
