"""What each winding did over the tick that has ended, under the efforts that were in force.

A command takes effect `delay` after the sample that it answers, so a tick may see two or more.
"""

from rig._jit import inlined, jitable
from rig._model.bridge import driven
from rig._model.friction import clip
from rig._model.motor import at_voltage, electrical_energy
from rig._model.parameters import VOLTAGE
from rig._roles import QUEUE, Tick
from rig._tick.travel import measures_rotor_speed

_INSTANT = 2e-9  # s: times closer than this are the same
_PIECE, _MOST_PIECES = 1e-3, 10  # s: a long tick is solved in pieces, as its speed changes much


@inlined
def enqueue(s: Tick) -> None:
    """Note when the last tick's efforts take effect, and drop those that were over by then."""
    ledger, ticks, began = s.ledger, s.time.ticks, s.time.t - s.time.step
    if s.settings.delay == 0:
        ledger.in_force = ticks
        return
    ledger.due[ticks % QUEUE] = began + s.settings.delay
    for j in range(s.model.n):
        ledger.efforts[ticks % QUEUE, j] = s.command.effort[j]
    ledger.in_force = max(ledger.in_force, ticks - QUEUE + 1)
    while ledger.in_force < ticks and ledger.due[(ledger.in_force + 1) % QUEUE] <= began + _INSTANT:
        ledger.in_force += 1


@jitable
def _follow(s: Tick, j: int, v: float, dv: float, extra: float) -> tuple[float, float, float, bool]:
    """Solve the winding from speed `v` to `v + dv`, with `extra` amperes that the model lacks.

    Returns the final current, J supplied, J lost in copper, and whether the tick ended at a known
    voltage. If it did not, a current loop or a diode was setting the current.
    """
    p, w, ledger, motor = s.model.joint[j], s.estimate.winding[j], s.ledger, s.ledger.motor[j]
    k, step, rate = ledger.in_force, s.time.step, s.filters.rate
    i, start, supplied, copper, by_voltage = w.current, 0.0, 0.0, 0.0, False
    motor.current = motor.regulated = 0.0
    steady = k == s.time.ticks and step <= _PIECE  # the usual case
    while start < step:
        change = end = step
        if not steady:
            change = ledger.due[(k + 1) % QUEUE] - s.time.t + step if k < s.time.ticks else step
            end = min(change, start + max(_PIECE, step * (1 / _MOST_PIECES)))
            end = step if end > step - _INSTANT else end
        effort = ledger.efforts[k % QUEUE, j] if s.settings.delay else s.command.effort[j]
        h = end - start
        speed, gained = v + dv * start * rate, dv * h * rate
        flow = driven(p, w, effort, i, speed, h)
        mean, by_voltage = flow.mean - flow.mean_slope * gained + extra, flow.final_slope != 0
        i, last, start = flow.final - flow.final_slope * gained, i, end
        k += change < end + _INSTANT
        motor.current += mean * h * rate
        if not by_voltage:
            motor.regulated += mean * h * rate
            speed = gained = 0.0
        paid, lost = electrical_energy(p, w, flow, last, mean, speed, gained, h)
        supplied, copper = supplied + paid, copper + lost
    return i, supplied, copper, by_voltage


@inlined
def solve_winding(s: Tick, j: int) -> tuple[float, float, float]:
    """Set the mean `current`, and return the final current, J supplied and J lost in copper.

    The supply's work against the back-EMF of `regulated` is left out: it goes by travel.
    A sensor reads only the tick's end. What the model missed there is put down to a voltage that
    it lacks, `voltage_error`, and the tick is solved again with that voltage. With the
    law on the board, the effort changes within a tick, and the sensor gives the tick's mean.
    """
    p, e, motor, step = s.model.joint[j], s.estimate, s.ledger.motor[j], s.time.step
    v, dv = e.rotor.last_v[j], e.rotor.v[j] - e.rotor.last_v[j]
    mobility = step / (p.apart or e.terms.mass[j, j])  # speed gained for each N m
    measured, sensed = e.current_measured[j], s.settings.measures_effort
    averaged = sensed and s.settings.on_board
    sensed = sensed and not averaged
    counted = not measures_rotor_speed(s, j)  # the loop's estimate does not allow for the delay
    if counted:
        v, dv = motor.path_v, motor.path_a * step
    last, per_volt = motor.current, at_voltage(p, e.winding[j], 1.0, 0.0, 0.0, step)
    final, supplied, copper, by_voltage = _follow(s, j, v, dv, 0.0)
    if counted:
        mean = motor.current + (measured - final) * sensed
        faster = p.gain * (mean - last) * mobility
        dv += faster
        if sensed and by_voltage and motor.regulated == 0:  # linear, and solved again below
            final -= per_volt.final_slope * faster
            motor.current -= per_volt.mean_slope * faster
        else:
            final, supplied, copper, by_voltage = _follow(s, j, v, dv, 0.0)
    if averaged and p.mode == VOLTAGE:
        motor.voltage_error = (motor.current - measured) * e.winding[j].resistance
        _, supplied, copper, _ = _follow(s, j, v, dv, measured - motor.current)
    if not sensed:
        return final, supplied, copper
    last_emf, motor.voltage_error, motor.back_emf = motor.back_emf, 0.0, p.gain * (v + dv)
    if by_voltage:
        ohms, per_gain = 1 / per_volt.final, 1 / p.gain
        motor.voltage_error = (final - measured) * ohms
        motor.back_emf += motor.voltage_error
        # The error drifts within the tick as far as the estimate of the speed may have. Any more
        # of its change, such as a wrong resistance gives, came at once with the new command.
        torque = p.gain * (abs(motor.current) + abs(e.winding[j].current))
        most = 4 * p.speed_floor + 2 * torque * mobility
        drift = clip((motor.back_emf - last_emf) * per_gain - dv, -most, most)
        v += (motor.voltage_error - drift * per_volt.final_slope * ohms) * per_gain
        dv += drift
        final, supplied, copper, by_voltage = _follow(s, j, v, dv, 0.0)
    if abs(measured - final) > 1e-9 * abs(measured):
        _, supplied, copper, _ = _follow(s, j, v, dv, measured - final)
    return measured, supplied, copper
