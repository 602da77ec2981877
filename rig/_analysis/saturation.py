"""When a run met a limit, which one, and what was asking for the torque."""

from typing import Any

import numpy as np

from rig._analysis.causes import PART_WORDS
from rig._analysis.motion import Column, Reader, opened
from rig._analysis.result import TIME, Curve, Plot, Result, figures, listed
from rig._analysis.state import Array, needed, stack
from rig._errors import RigError
from rig._log.run import Run
from rig._model.parameters import JointParameters, describe
from rig._safety.causes import Limit

REMEDIES = {
    "voltage": "raise the voltage",
    "current": "raise max_current",
    "heat": "cool the motor",
    "supply": "raise supply.max_current",
    "torque": "raise max_torque",
    "travel": "keep further from limits.position",
    "drive": "check the drive's own limits",
}
_EASINGS = {"gravity": "Lighten the load", "friction": "Slow the reference or cut the friction"}


def request_for(joint: JointParameters, torque: Array, v: Array) -> Array:
    """What a motor must be asked for, so that `torque` is left after its gears."""
    geared = np.where(torque * v >= 0, torque / joint.efficiency, torque * joint.efficiency)
    return geared - joint.torque_offset


def _demand(reader: Reader, column: Column, rows: Array, j: int) -> dict[str, Array]:
    """What following the reference takes of motor `j` at these rows."""
    t, m = column("t"), describe(reader.rig.bench)  # with its rotors
    before, after = np.maximum(rows - 1, 0), np.minimum(rows + 1, len(t) - 1)

    def at(name: str, where: Array) -> Array:
        return reader.joints(lambda full: column(full)[where], name)

    v = at("v_ref", rows)
    # The lesser of the two slopes, so that a jump in speed is not taken for an acceleration.
    slopes = stack(v - at("v_ref", before), at("v_ref", after) - v)
    slopes /= np.maximum(stack(t[rows] - t[before], t[after] - t[rows]), 1e-9)[:, None]
    a = np.where(abs(slopes[0]) < abs(slopes[1]), slopes[0], slopes[1])
    parts = {name: part[j] for name, part in needed(m, at("q_ref", rows), v, a)[1].items()}
    total = np.sum(list(parts.values()), axis=0)
    parts["friction"] = parts["friction"] + request_for(m.joint[j], total, v[j]) - total
    return parts


def saturation(run: Run) -> Result:
    """Find when each motor was limited, by what, and whether the reference was to blame.

    Args:
        run: A run, from a simulation or a log.
    """
    reader, column = opened(run)
    if "limit1" not in run:
        raise RigError("The run has no controller's limits. Give one from `rig run` or `rig sim`.")
    t, rig = column("t"), reader.rig
    step = np.append(reader.steps(column), rig.bench.loop.period)
    sentences, plots, joints = [], [], list[dict[str, Any]]()
    for j in rig.motors:
        n, unit = j + 1, rig.unit("{tau}", j)
        cause, sent = column(f"limit{n}"), column(f"tau_sent{n}")
        low, high = column(f"tau_min{n}"), column(f"tau_max{n}")
        rows = np.flatnonzero(cause)
        found: dict[str, Any] = {"joint": n, "time": float(step[rows].sum())}
        joints.append(found)
        if len(rows):
            times = {c.name.lower(): float(step[rows] @ (cause[rows] == c)) for c in Limit if c}
            found["limits"] = times = {name: each for name, each in times.items() if each}
            found["first"] = float(t[rows[0]])
            spells = listed(f"its {name} limit for {each:.3f} s" for name, each in times.items())
            sentences.append(f"Motor {n} is held by {spells}, first at {t[rows[0]]:.3f} s.")
            if j not in reader.unknown:
                sentences.append(_blame(reader, column, rows, j, found))
        else:
            with np.errstate(all="ignore"):
                used = np.nan_to_num(abs(2 * sent - low - high) / (high - low)).max()
            found["peak_share"] = float(used) if j not in reader.unknown else None
            spare = f": it uses at most {100 * used:.0f} % of what it can give" if used else ""
            sentences.append(f"Motor {n} never saturates{spare}.")
        if j not in reader.unknown:
            shown = np.union1d(
                rows[:: len(rows) // 2000 + 1], np.arange(0, len(t), len(t) // 2000 + 1)
            )
            need = np.sum(list(_demand(reader, column, shown, j).values()), axis=0)
            curves = [
                Curve("sent", t, sent),
                Curve("the reference needs", t[shown], need, "dashed"),
            ]
            if np.isfinite(high[0]):
                curves += [Curve("limits", t, high, "faint"), Curve("", t, low, "faint")]
            plots.append(Plot(TIME, f"motor {n} ({unit})", curves, "Before the gears' loss"))
    text = " ".join(sentences) or "The rig has no motor."
    return Result("Saturation", text, "estimated", {"motors": joints}, plots)


def _blame(reader: Reader, column: Column, rows: Array, j: int, found: dict[str, Any]) -> str:
    """Adds to `found` what asked for the torque, and returns that in words."""
    rig, n, unit = reader.rig, j + 1, reader.rig.unit("{tau}", j)
    demand = _demand(reader, column, rows, j)
    need = np.sum(list(demand.values()), axis=0)
    low, high = column(f"tau_min{n}")[rows], column(f"tau_max{n}")[rows]
    cause = column(f"limit{n}")[rows]
    # These two limits cut a torque that lies inside the interval.
    cut = np.isin(cause, (Limit.SUPPLY, Limit.DRIVE))
    given = np.where(cut, column(f"tau_sent{n}")[rows], np.clip(need, low, high))
    short = np.where(cut, (need - given) * np.sign(given), abs(need - given))
    k = int(np.argmax(short)) if short.max() > 0 else 0
    when, limit = float(column("t")[rows[k]]), Limit(int(cause[k])).name.lower()
    found |= {"cause": "reference" if short[k] > 0 else "feedback", "at": when}
    found["demand"] = parts = {name: float(part[k]) for name, part in demand.items()}
    if short[k] > 0:
        ranked = sorted(parts, key=lambda name: -parts[name] * np.sign(need[k]))
        uses = listed(f"{PART_WORDS.get(p, p)} {figures(parts[p])}" for p in ranked if parts[p])
        place = (
            ", both before the gears' loss" if describe(rig.bench).joint[j].efficiency < 1 else ""
        )
        speed = f"{figures(column(f'v{n}')[rows[k]])} {rig.unit('{q}/s', j)}"
        return (
            f"The reference asks too much: at {when:.3f} s it needs {figures(need[k])} {unit} "
            f"({uses or 'none'}), and at {speed} the motor has {figures(given[k])}{place}. "
            f"{_EASINGS.get(ranked[0], 'Slow the reference')}, or {REMEDIES[limit]}."
        )
    errors = reader.joints(lambda name: column(name)[rows[:1]], "q_ref")
    errors = errors - reader.joints(lambda name: column(name)[rows[:1]], "q")
    return (
        f"The reference itself needs only {figures(need[k])} {unit} then, so feedback asks for "
        f"the rest, on an error of {rig.words(errors[:, 0])}. Glide instead of stepping, check "
        f"the model, lower the gains, or {REMEDIES[limit]}."
    )
