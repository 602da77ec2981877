"""A run's closing summary, from the totals that its ticks kept."""

import math
from typing import Any

import numpy as np

from rig._log.account import TOTALS, is_checked
from rig._loop.ticker import Ticker
from rig._model.parameters import motors_known
from rig._safety.faults import Fault

_DISAGREES = 0.85  # a motor that shows less than this share of its resistance is reported


def summarise(
    ticker: Ticker, fault: Fault | None, stopped: bool = False, row: np.ndarray | None = None
) -> dict[str, Any]:
    """`row` is the last that was logged, if the records have since begun another tick."""
    s, bench = ticker.records, ticker.bench
    totals, ticks, known = s.totals, s.time.ticks, motors_known(bench)
    row = s.flat[ticker.columns] if row is None else row
    last = {channel.name: float(value) for channel, value in zip(ticker.channels, row, strict=True)}
    names = set(last) if known else set()
    checked = known and is_checked({channel.name: channel for channel in ticker.channels})
    mean_square = totals.squared_error / (totals.scored_ticks or ticks or 1)
    warnings = [text for j in range(ticker.n) if (text := _disagreement(ticker, j))]
    return {
        "status": "fault" if fault else "stopped" if stopped else "completed",
        "fault": fault and fault.name,
        "ticks": ticks,
        "missed_ticks": int(totals.missed_ticks),
        "duration": last["t"] + bench.loop.period if ticks else 0.0,
        "rms_error": [_finite(x**0.5) for x in mean_square.tolist()],
        "peak_error": [_finite(x) for x in totals.worst_error.tolist()],
        "saturated_time": totals.saturated_time.tolist(),
        "drive_limited_time": totals.drive_limited_time.tolist(),
        **{name: _finite(last[name]) for name in TOTALS if name in names},
        "energy_residual": _finite(totals.worst_residual) if known else None,
        "electrical_residual": _finite(totals.worst_electrical) if checked else None,
        "warnings": warnings + (ticker.load.warnings() if ticker.load else []),
    }


def _disagreement(ticker: Ticker, j: int) -> str | None:
    """What to say of a motor whose clamp had to be held by the measured current."""
    totals, account = ticker.records.totals, ticker.records.ledger.motor[j]
    motor = ticker.bench.joint[j].motor
    if not (motor and motor.resistance and totals.trimmed_time[j] and account.loss_copper):
        return None
    ratio = 1 + account.electrical_residual / account.loss_copper
    if not ratio < _DISAGREES:
        return None
    acts = f"like {ratio * motor.resistance:.2g} ohm" if ratio > 0 else "otherwise"
    return (
        f"Motor {j + 1} drew more current than its constants allow, up to "
        f"{totals.peak_current[j]:.3g} A, so its clamp was held by the sensor for "
        f"{totals.trimmed_time[j]:.3g} s. joint.{j + 1}.motor.resistance is "
        f"{motor.resistance:g} ohm, but the motor acts {acts}. Check that key, "
        "torque_constant and supply_voltage, or run `rig measure`."
    )


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None  # JSON has no NaN
