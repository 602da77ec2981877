"""The loop's energy ledger, from what it measured, what it sent and its model.

    E(t) − E(0) = actuator work − friction loss + residual

Each term is integrated by itself, and the residual is never booked as a loss.
"""

from rig._jit import jitable
from rig._model.friction import sliding_friction
from rig._model.mechanisms import kinetic, terms
from rig._model.motor import delivered, drive, electrical_energy, resistance_at, warmed
from rig._model.parameters import PASSIVE, TORQUE
from rig._model.record import Rec


@jitable
def _motion(joint: Rec) -> float:
    """The joint's speed, or 0 where it is too slow to tell."""
    return joint.v if abs(joint.v) > joint.v_floor else 0.0


@jitable
def expect(s: Rec, m: Rec) -> None:
    """The voltage, current and torque that the command should give over the coming tick."""
    for j in range(int(m.n)):
        p, joint = m.joint[j], s.joint[j]
        if p.mode == PASSIVE or not p.known:
            joint.voltage = joint.effort
            continue
        resistance = resistance_at(p, joint.temperature)
        flow = drive(p, resistance, joint.effort, joint.winding, joint.v, s.period, False)
        joint.voltage, joint.current = flow[0], flow[1]
        joint.tau = delivered(p, p.gain * joint.current + p.torque_offset, _motion(joint))


@jitable
def _motor_work(s: Rec, p: Rec, joint: Rec) -> float:
    """Book one motor's share of the tick that has just ended, and return its work."""
    h, moved, dv = s.step, joint.moved, joint.v - joint.last_v
    resistance = resistance_at(p, joint.temperature)
    flow = drive(p, resistance, joint.effort, joint.winding, joint.last_v, h, False)
    mean, final = flow[1] - flow[2] * dv, flow[3] - flow[4] * dv
    if s.measures_effort:
        # The sensor reads the tick's end. What the model missed there, it missed throughout.
        mean, final = mean + joint.current_measured - final, joint.current_measured
    supplied, copper = electrical_energy(
        p, resistance, flow, joint.winding, mean, joint.last_v, dv, h
    )
    joint.winding = final
    joint.temperature = warmed(p, joint.temperature, copper, h)
    torque = p.gain * mean + p.torque_offset
    work = delivered(p, torque, moved) * moved  # mean torque times travel
    s.energy_supplied += supplied
    s.loss_copper += copper
    s.loss_gear += torque * moved - work
    return work


@jitable
def account(s: Rec, m: Rec) -> None:
    """Evaluate the model at the new state, and close the books on the tick that has ended."""
    a, b = s.joint[0], s.joint[1]
    s.m11, s.m12, s.m22, a.coriolis, b.coriolis, a.load, b.load, s.energy_potential = terms(
        m, a.q, b.q, a.v, b.v
    )
    s.energy_kinetic = kinetic(s.m11, s.m12, s.m22, a.v, b.v)
    work = 0.0
    for j in range(int(m.n)):
        p, joint = m.joint[j], s.joint[j]
        if p.mode == PASSIVE:
            continue
        if s.measures_effort:
            scale = p.gain if p.mode == TORQUE else 1.0
            joint.current_measured = p.motor_sign * joint.raw_effort / scale
            torque = p.gain * joint.current_measured + p.torque_offset
            joint.tau_measured = delivered(p, torque, _motion(joint))
        if p.known and s.ticks > 0:
            work += _motor_work(s, p, joint)
    stored = s.energy_kinetic + s.energy_potential
    if s.ticks == 0:
        s.energy_start = stored
        return
    v1, v2 = 0.5 * (a.v + a.last_v), 0.5 * (b.v + b.last_v)
    f1, f2 = sliding_friction(m, v1, v2)
    s.loss_friction += (f1 * v1 + f2 * v2) * s.step
    s.work_actuator += work
    s.guard_balance = min(s.guard_balance - work, s.budget)
    s.energy_residual = stored - s.energy_start - s.work_actuator + s.loss_friction
