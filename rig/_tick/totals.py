"""A run's time, its running totals and its log's rows."""

import numpy as np

from rig._jit import inlined, kernel, write_fence
from rig._model.parameters import PASSIVE
from rig._roles import Tick

Array = np.ndarray


@inlined
def _nanoseconds(t: float) -> float:
    """Rounded, so that equal intervals are equal floats, whatever the clock's origin."""
    return np.rint(t * 1e9) / 1e9


@inlined
def keep_time(s: Tick) -> None:
    time, t, period = s.time, _nanoseconds(s.measurement.t), s.settings.period
    step, dt = t - time.t, t - time.controlled
    if time.ticks == 0:
        time.step = time.dt = period
    elif abs(step - time.step) > 1e-10 or abs(dt - time.dt) > 1e-10:
        time.step, time.dt = _nanoseconds(step), _nanoseconds(dt)
    late = np.rint(time.step / period) - 1 if time.step >= 1.5 * period else 0.0
    time.t, time.missed = t, late + (not s.measurement.newest)


@inlined
def add_up(s: Tick) -> None:
    totals = s.totals
    s.time.ticks += 1
    totals.missed_ticks += s.time.missed
    totals.worst_residual = max(totals.worst_residual, abs(s.ledger.energy_residual))
    totals.worst_electrical = max(totals.worst_electrical, abs(s.ledger.electrical_residual))
    if s.model.loaded and s.command.limit[s.model.n] != 0:
        totals.saturated_time[s.model.n] += s.time.step
    if s.time.parking:  # which is not what the controller is judged on
        return
    totals.scored_ticks += 1
    for j in range(s.model.n):
        error = abs(s.reference.q[j] - s.estimate.encoder_q[j])
        totals.squared_error[j] += error * error
        totals.worst_error[j] = max(totals.worst_error[j], error)
        if s.command.limit[j] != 0 and s.model.joint[j].mode != PASSIVE:
            totals.saturated_time[j] += s.time.step


@inlined
def record(flat: Array, columns: Array, rows: Array, count: Array) -> None:
    """Copy the logged fields of the tick into the next row of a ring."""
    row = rows[count[0] % len(rows)]
    for k in range(len(columns)):
        row[k] = flat[columns[k]]
    write_fence()  # another process reads the count, and then the rows
    count[0] += 1
    write_fence()


record_kernel = kernel(record)
