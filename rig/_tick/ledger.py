"""The loop's energy ledger, from what it measured, the efforts in force and its model.

    E(t) − E(0) = actuator work + measured outside work − friction loss + energy_residual
    supplied = copper loss + change in ½ L i² + gear loss + actuator work + electrical_residual

Each term is integrated by itself, and a residual is never booked as a loss.
"""

from rig._jit import inlined, jitable
from rig._model.bridge import at_joint, driven
from rig._model.contact import stored as spring_energy
from rig._model.dynamics import expected_acceleration
from rig._model.friction import sliding_friction
from rig._model.mechanism import kinetic
from rig._model.motor import delivered, set_temperature, warmed
from rig._model.parameters import PASSIVE, TORQUE, VOLTAGE, drives
from rig._roles import Tick
from rig._safety.clamp import trim_clamp
from rig._tick.sensors import measured_work
from rig._tick.travel import measures_rotor_speed, track_gears, track_noise, travelled
from rig._tick.winding import enqueue, solve_winding


@jitable
def expect(s: Tick) -> None:
    """What the command should give over a tick, and the most and least that any could."""
    e, command, limits = s.estimate, s.command, s.limits
    for j in range(drives(s.model)):
        p, w, v, way = s.model.joint[j], e.winding[j], e.rotor.v[j], e.gear_direction[j]
        command.voltage[j] = command.effort[j]
        if p.mode == PASSIVE or not p.known:
            continue
        flow = driven(p, w, command.effort[j], w.current, v, s.settings.period)
        if p.mode != VOLTAGE:
            command.voltage[j] = flow.volts
        command.current[j] = flow.mean
        command.tau[j] = delivered(p, p.gain * flow.mean + p.torque_offset, way)
        # A trimmed clamp stands for the same current as before, in a motor that needs less voltage.
        scale, droop = 1 / (1 - limits.trim[j]), limits.droop[j]
        limits.joint_low[j] = at_joint(p, w.resistance, (limits.low[j] - droop) * scale, v, way)
        limits.joint_high[j] = at_joint(p, w.resistance, (limits.high[j] - droop) * scale, v, way)


@inlined
def _read_motor(s: Tick, j: int) -> None:
    """What the new sample says of a motor and its gears."""
    p, e = s.model.joint[j], s.estimate
    track_noise(s, j)
    if s.time.ticks == 0:
        s.ledger.motor[j].back_emf = p.gain * e.rotor.v[j]
    if p.efficiency < 1:
        track_gears(s, j)
    if s.settings.measures_effort:
        effort = p.motor_sign * s.measurement.effort[j]
        e.current_measured[j] = effort / p.gain if p.mode == TORQUE else effort
        torque = p.gain * e.current_measured[j] + p.torque_offset
        e.tau_measured[j] = delivered(p, torque, e.gear_direction[j])


@inlined
def _book_winding(s: Tick, j: int) -> None:
    p, w, motor = s.model.joint[j], s.estimate.winding[j], s.ledger.motor[j]
    final, supplied, copper = solve_winding(s, j)
    if s.settings.measures_effort and p.mode == VOLTAGE:
        trim_clamp(s, j)
    magnetic = 0.5 * p.inductance * (final * final - w.current * w.current)
    w.current = final
    if p.heat_capacity > 0:
        set_temperature(p, w, warmed(p, w.temperature, copper, s.time.step))
    v = s.estimate.rotor.v[j] if measures_rotor_speed(s, j) else motor.path_v
    motor.tau = delivered(p, p.gain * motor.current + p.torque_offset, v)
    motor.loss_copper += copper
    motor.electrical_residual += supplied - copper - magnetic
    s.ledger.energy_supplied += supplied
    s.ledger.loss_copper += copper


@inlined
def _book_work(s: Tick, j: int, moved: float) -> float:
    """Returns the motor's work at the joint: its mean torque times the travel."""
    p, motor = s.model.joint[j], s.ledger.motor[j]
    torque = p.gain * motor.current + p.torque_offset
    supplied = (p.gain * motor.regulated + p.torque_offset) * moved
    # While the gears stick, the travel is noise and has no direction.
    work = delivered(p, torque, moved * abs(s.estimate.gear_direction[j])) * moved
    motor.electrical_residual += supplied - torque * moved
    s.ledger.energy_supplied += supplied
    s.ledger.loss_gear += torque * moved - work
    return work


@jitable
def _book_spring(s: Tick, j: int) -> None:
    """What an elastic drive's rotor and spring hold, and what its damping loses."""
    p, e, ledger = s.model.joint[j], s.estimate, s.ledger
    ledger.energy_kinetic += 0.5 * p.apart * e.rotor.v[j] ** 2
    ledger.energy_potential += spring_energy(p.gear_stiffness, abs(e.rotor.q[j] - e.q[j]) - p.gap)
    ledger.loss_friction += e.spring_loss[j] * s.time.step


@jitable
def account(s: Tick) -> None:
    """Close the books on the tick that has ended."""
    m, e, ledger = s.model, s.estimate, s.ledger
    ledger.energy_kinetic, ledger.energy_potential = kinetic(m, e.terms, e.v), e.terms.potential
    for j in range(m.n):
        if m.joint[j].mode != PASSIVE:
            _read_motor(s, j)
        if m.joint[j].apart:
            _book_spring(s, j)
    if s.sensors.force >= 0:
        ledger.work_external += measured_work(s)
    stored = ledger.energy_kinetic + ledger.energy_potential
    if s.time.ticks == 0:
        ledger.energy_start = stored
        return
    enqueue(s)
    for j in range(m.n):
        if m.joint[j].mode != PASSIVE and m.joint[j].known:
            _book_winding(s, j)
        if not m.joint[j].apart:
            e.link_tau[j] = ledger.motor[j].tau
        e.work[j] = e.link_tau[j] + e.other_tau[j]
    expected_acceleration(m, e.terms, e.v, e.work, e.work)
    work = electrical = 0.0
    for j in range(m.n):
        if m.joint[j].mode != PASSIVE and m.joint[j].known:
            apart = m.joint[j].apart
            acceleration = (ledger.motor[j].tau - e.link_tau[j]) / apart if apart else e.work[j]
            work += _book_work(s, j, travelled(s, j, acceleration))
            electrical += ledger.motor[j].electrical_residual
        e.work[j] = 0.5 * (e.v[j] + e.last_v[j])
    for j in range(m.n):
        friction = sliding_friction(m, e.work, j) + e.terms.viscous[j] * e.work[j]
        ledger.loss_friction += friction * e.work[j] * s.time.step
    ledger.work_actuator += work
    ledger.guard_balance = min(ledger.guard_balance - work, s.settings.budget)
    gained = ledger.work_actuator + ledger.work_external - ledger.loss_friction
    ledger.energy_residual = stored - ledger.energy_start - gained
    ledger.electrical_residual = electrical if s.settings.measures_effort else 0.0  # unchecked
    # Their sizes are added, so that neither hides the other.
    unexplained = abs(ledger.energy_residual) + abs(ledger.electrical_residual)
    ledger.energy_unexplained = max(ledger.energy_unexplained, unexplained)
