"""Each metric of a run, from its channels. Tests, sweeps and reports all take them from here."""

import math
from collections.abc import Mapping

import numpy as np

from rig._file.bench import Bench

OF_STEPS = ("rise_time", "settling_time", "overshoot")
_STEADY = 0.1  # the share of the run, at its end, that counts as steady
_LEAST_STEP = 10  # encoder counts


def channels_needed(bench: Bench) -> list[str]:
    """Those that a run lacks only leave their metrics out."""
    each = ("q", "q_ref", "tau", "limit", "current", "current_measured")
    joints = [f"{name}{j + 1}" for j in range(len(bench.joint)) for name in each]
    return ["t", "work_actuator", "energy_supplied", *joints]


def current_channel(names: Mapping[str, object], number: int) -> str:
    """The sensor's reading if there is one, and otherwise the model's estimate."""
    return (
        f"current_measured{number}" if f"current_measured{number}" in names else f"current{number}"
    )


@np.errstate(all="ignore")  # a run that diverged has metrics too
def measure(trace: Mapping[str, np.ndarray], bench: Bench, band: float) -> dict[str, float]:
    """Named like channels: `rms_error1`, `energy`. What does not apply to this run is NaN."""
    t, found = trace["t"], dict[str, float]()
    for j, joint in enumerate(bench.joint):
        n = j + 1
        q, q_ref = trace[f"q{n}"], trace[f"q_ref{n}"]
        error = abs(q_ref - q)
        own = {}
        if bench.reference.kind in ("hold", "step"):
            own = dict(zip(OF_STEPS, _step(bench, j, t, q, q_ref, band), strict=True))
        own["steady_error"] = error[-math.ceil(_STEADY * len(t)) :].mean()
        own["rms_error"], own["peak_error"] = _rms(error), error.max()
        if (name := current_channel(trace, n)) in trace:
            current = abs(trace[name])
            own["rms_current"], own["peak_current"] = _rms(current), current.max()
        if joint.motor:
            own["peak_torque"] = abs(trace[f"tau{n}"]).max()
            limited = np.flatnonzero(trace[f"limit{n}"] != 0)
            own["saturated_time"] = np.where(
                limited, t[limited] - t[limited - 1], bench.loop.period
            ).sum()
        found |= {f"{name}{n}": float(value) for name, value in own.items()}
    work = trace["work_actuator"]
    found["energy"] = float(trace.get("energy_supplied", work)[-1])
    found["energy_injected"] = float((work - np.minimum.accumulate(work)).max())
    return found


def _rms(values: np.ndarray) -> float:
    return math.sqrt((values * values).sum() / len(values))  # BLAS would vary with the machine


def _step(
    bench: Bench, j: int, t: np.ndarray, q: np.ndarray, q_ref: np.ndarray, band: float
) -> tuple[float, float, float]:
    """Rise time, settling time and overshoot. A time that the run did not reach is infinite."""
    reference = bench.reference
    target = reference.position[j] if reference.position else 0.0
    origin, onset = q[0], 0
    if reference.time:
        origin = reference.start[j] if reference.start else 0.0
        onset = int(np.argmax(q_ref == target))
    if abs(target - origin) < max(_LEAST_STEP * bench.resolution(j), 1e-9):
        return math.nan, math.nan, math.nan
    return step_metrics(t[onset:], (q[onset:] - origin) / (target - origin), band)


def step_metrics(t: np.ndarray, done: np.ndarray, band: float) -> tuple[float, float, float]:
    """As `OF_STEPS` names them. `done` is the share of the step made, from its onset."""
    most = done.max()
    rise = t[np.argmax(done >= 0.9)] - t[np.argmax(done >= 0.1)] if most >= 0.9 else math.inf
    inside = abs(done - 1) <= band
    calm = len(t) if inside.all() else int(np.argmin(inside[::-1]))  # ticks, at the end
    return rise, t[-calm] - t[0] if calm else math.inf, max(most - 1, 0.0)
