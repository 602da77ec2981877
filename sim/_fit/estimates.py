"""Each fitted value with its interval, and the combinations that the motion really shows."""

from typing import Any, NamedTuple

import numpy as np

from rig._file.bench import Bench
from rig._model import along
from rig._model.parameters import VOLTAGE, describe
from rig._procedures.statistics import Value
from sim._fit.motion import gravity_torque
from sim._fit.shooting import Shooting
from sim._fit.unknowns import GIVEN, OWN_ZERO, Values, is_zero, value_of, zero_key

_VAGUE = 0.5  # an interval past this share of a value, or of a size that matters, settles nothing
_NUDGE = 1e-5
# Shares of a value for the method's own error, which no scatter shows: of an electrical constant,
# and of an inertia or a friction. Long steps cause it, and far more so the blows across a backlash.
_METHOD, _BLOWS = (5e-4, 1e-3), (2e-3, 0.012)
_REPEATING = 1.3  # some errors repeat from stretch to stretch, so the scatter understates them
_UNITS = {
    "angle_zero": "rad",
    "gravity_torque": "N m",
    "total_inertia": "kg m^2",
    "total_mass": "kg",
    "torque_per_volt": "{tau}/V",
    "total_damping": "{tau} s/{q}",
}


class Estimate(NamedTuple):
    value: float
    interval: float | None  # half the width of the 95 % interval; None if undetermined
    unit: str


def estimates(
    law: Shooting, zeros: np.ndarray
) -> tuple[dict[str, Estimate], dict[str, Any] | None]:
    """By dotted key, and as an `[uncertainty]` table. `zeros` were taken off the recordings.

    Intervals take the masses and the other given keys as exact.
    """
    setup, values = law.setup, law.values()
    free = [unknown for unknown in law.free if unknown.term != GIVEN]
    if len(free) < len(law.free):
        law = Shooting(setup, law.windows, free, values, law.best.states)
    loose = any(joint.motor and joint.motor.backlash for joint in setup.bench.joint)
    deviations = law.deviations() * _REPEATING

    def quantities(trial: Values) -> Values:
        keys = setup.in_file(trial)
        keys |= {zero_key(j): float(zero) for j, zero in enumerate(zeros + setup.zeros(trial))}
        return {u.key: keys[u.key] for u in free if u.term != OWN_ZERO} | combinations(
            setup.rig(trial)
        )

    centre, slopes = quantities(values), []
    for unknown in free:
        nudge = _NUDGE * unknown.size
        nudge *= -1 if values[unknown.key] + nudge > unknown.high else 1
        nudged = quantities(values | {unknown.key: values[unknown.key] + nudge})
        slopes.append([(nudged[name] - value) / nudge for name, value in centre.items()])
    spreads = dict(zip(centre, (deviations @ np.array(slopes)).T, strict=True))

    shares = {
        name: (_BLOWS if loose else _METHOD)[".friction." in name or name.endswith("inertia")]
        for name in centre
    }
    sizes, found = {u.key: u.size for u in free}, {}
    sizes = {name: max(abs(value), sizes.get(name, 0.0)) for name, value in centre.items()}
    unseen = [".total_".join(key.rsplit(".", 1)) for key in setup.unseen]
    for name, value in centre.items():
        if not spreads[name].any() and name not in unseen:
            continue  # a combination of given keys alone
        interval = Value(value, float(np.linalg.norm(spreads[name]))).widened(shares[name]).error
        vague = not interval < _VAGUE * sizes[name] or name in unseen or name in setup.confounded
        found[name] = Estimate(value, None if vague else interval, unit_of(setup.bench, name))
    for key in setup.unseen:
        found[key] = Estimate(value_of(setup.bench, key), None, unit_of(setup.bench, key))
    keys = {u.key: spreads[u.key] for u in free if not is_zero(u.key)}
    ordered = dict(sorted(found.items(), key=lambda item: item[0].split(".")[:2]))
    return ordered, _uncertainty(keys, {key: shares[key] * centre[key] for key in keys}, sizes)


def _uncertainty(
    spreads: dict[str, np.ndarray], allowances: Values, sizes: Values
) -> dict[str, Any] | None:
    """A key too vague for a straight line to describe is held, and the rest vary around that."""
    while spreads:
        vaguest = max(spreads, key=lambda key: np.linalg.norm(spreads[key]) / sizes[key])
        if np.linalg.norm(spreads[vaguest]) < _VAGUE * sizes[vaguest]:
            break
        held = spreads.pop(vaguest)
        spreads = {key: d - held * (d @ held) / (held @ held) for key, d in spreads.items()}
    if not (spreads := {key: d for key, d in spreads.items() if d.any()}):
        return None
    rows = np.array(list(spreads.values()))
    square = rows @ rows.T + np.diag([allowances[key] for key in spreads]) ** 2
    intervals = np.sqrt(square.diagonal())
    return {
        "keys": list(spreads),
        "intervals": [float(f"{interval:.4g}") for interval in intervals],
        "correlation": (square / np.outer(intervals, intervals)).round(5).tolist(),
    }


def unit_of(bench: Bench, name: str) -> str:
    path, _, last = name.rpartition(".")
    if last in _UNITS:
        unit = _UNITS[last]
    else:
        unit = type(value_of(bench, path)).model_fields[last].json_schema_extra["unit"]
    return bench._unit(unit, int(path.split(".")[1]) - 1 if path.startswith("joint") else 0)


def combinations(rig: Bench) -> Values:
    m, found = describe(rig), Values()
    at_zero = along.terms(m, 0.0).mass
    for j, p in enumerate(m.joint):
        path = f"joint.{j + 1}"
        found[f"{path}.total_{'mass' if rig.sliding[j] else 'inertia'}"] = at_zero[j, j]
        if torque := gravity_torque(rig._tree, j):
            found[f"{path}.gravity_torque"] = torque
        if p.mode == VOLTAGE:
            per_volt = p.efficiency * p.gain / p.resistance
            found[f"{path}.torque_per_volt"] = per_volt
            found[f"{path}.total_damping"] = p.viscous + per_volt * p.gain
    return {name: float(value) for name, value in found.items()}
