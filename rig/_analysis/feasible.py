"""What the motors' limits allow: at a state, over the travel, and along the reference."""

from itertools import product
from typing import Any

import numpy as np

from rig._analysis.causes import PART_WORDS
from rig._analysis.drives import elastic_joints
from rig._analysis.result import TIME, Curve, Plot, Result, bars, figures, listed
from rig._analysis.saturation import REMEDIES, request_for
from rig._analysis.state import Array, Mechanism, Values, needed
from rig._control.law import Stepped
from rig._device.driver import Device, Sample
from rig._file.bench import Bench
from rig._loop.setup import check_duration
from rig._loop.ticker import Ticker
from rig._model.motor import delivered, set_temperature, warmed
from rig._roles import Estimate, Limits
from rig._safety.causes import Limit
from rig._safety.limits import feasible, feasible_share
from rig._tick.reference import Q

_RAYS = 180  # round a set that a shared supply has rounded
_SAMPLES = 6000  # along a reference
_PASSIVE_SLACK = 0.05  # of a passive joint's largest term: a plan is only so exact


def _cold(rig: Mechanism) -> Estimate:
    """What the limits go by: here at rest, with the windings at ambient."""
    estimate = Estimate(rig.n)
    for j in rig.motors:
        if not (joint := rig.m.joint[j]).known:
            problem = "has no constants, so its torque is unknown. `rig measure` finds them."
            raise rig.bench._error(f"joint.{j + 1}.motor", problem)
        set_temperature(joint, estimate.winding[j], joint.ambient)
    return estimate


def _limits_at(rig: Mechanism, v: Array) -> Limits:
    estimate, limits = _cold(rig), Limits(rig.n)
    estimate.rotor.v[:] = v
    feasible(rig.m, estimate, limits)
    return limits


def _at_joint(rig: Mechanism, limits: Limits, v: Array, request: Array) -> Array:
    each = zip(rig.m.joint, request - limits.droop, v, strict=True)
    return np.array([delivered(p, torque + p.torque_offset, speed) for p, torque, speed in each])


def _outline(rig: Mechanism, limits: Limits, v: Array, shared: bool) -> Array:
    """Requests on the edge of what is feasible. For two joints, they go round it in order."""
    low, high = limits.low, limits.high
    if rig.n <= 2:
        ends = np.array([(0, 0), (1, 0), (1, 1), (0, 1)], float)[:, : rig.n]
    else:
        ends = np.array(list(product(*((0.0, 1.0)[: 1 + (j in rig.motors)] for j in rig.joints))))
    if not shared:
        return np.where(ends, high, low)
    if rig.n == 2:
        steps = np.linspace(0, 1, _RAYS // 4, endpoint=False)[:, None]
        ends = np.vstack(
            [a + steps * (b - a) for a, b in zip(ends, np.roll(ends, -1, 0), strict=True)]
        )
    else:
        ways = np.random.default_rng(0).normal(size=(rig.n * _RAYS, rig.n))
        ways = np.vstack([ways, np.eye(rig.n), -np.eye(rig.n)])
        ends = np.vstack([ends, 0.5 + 0.5 * ways / abs(ways).max(axis=1)[:, None]])
    idle = np.clip(limits.droop, low, high)
    rays = low + ends * (high - low) - idle
    return np.array([idle + feasible_share(rig.m, limits, v, idle, ray) * ray for ray in rays])


def feasible_accelerations(bench: Bench, q: Values = None, v: Values = None) -> Result:
    """Find the accelerations that the motors can give at a state, and the postures they can hold.

    Args:
        bench: The rig.
        q: The posture, in rad, with one value for each joint. The default is where the reference
            ends.
        v: The joints' speeds, in rad/s. The default is rest.
    """
    rig = Mechanism(bench)
    rig.require_rigid("the feasible accelerations")
    place, speed = rig.state(q, v)
    limits = _limits_at(rig, speed)
    if unlimited := [j for j in rig.motors if np.isinf(limits.high[j])]:
        problem = "has no limit, so any acceleration is feasible. Give max_torque."
        raise bench._error(f"joint.{unlimited[0] + 1}.motor", problem)
    shared = bench.supply is not None and len(rig.motors) > 1
    outline = _outline(rig, limits, speed, shared)
    torques = np.array([_at_joint(rig, limits, speed, request) for request in outline])
    inverse, bias = np.linalg.inv(rig.mass(place)), rig.bias(place, speed)
    drift, vertices = -inverse @ bias, (torques - bias) @ inverse
    lowest, highest = vertices.min(axis=0), vertices.max(axis=0)

    still = _limits_at(rig, 0 * speed)
    strength = _at_joint(rig, still, 0 * speed, still.high)
    holding = abs(rig.gravity(rig.postures(73))).max(axis=0)
    holding[holding <= 1e-12 * holding.max()] = 0.0
    share = [holding[j] / strength[j] if j in rig.motors else None for j in rig.joints]
    spans = listed(
        f"joint {j + 1} from {figures(lowest[j])} to {figures(highest[j])} {rig.unit('{q}/s²', j)}"
        for j in rig.joints
    )
    text = f"At {rig.words(place)} and {rig.words(speed, '{q}/s')}, it can accelerate {spans}"
    text += (
        "."
        if rig.n == 1
        else f", but only in {'the combinations plotted' if rig.n == 2 else 'some combinations'}."
    )
    if loaded := {j: holding[j] / strength[j] for j in rig.motors if holding[j]}:
        uses = listed(f"{100 * used:.0f} % of motor {j + 1}" for j, used in loaded.items())
        text += f" Holding the worst posture takes {uses}"
        text += ", so it cannot hold its whole travel." if max(loaded.values()) > 1 else "."
    names = [f"a{j + 1} ({rig.unit('{q}/s²', j)})" for j in rig.joints]
    if rig.n == 2:
        x, y = np.vstack([vertices, vertices[:1]]).T
        curves = [Curve("feasible", x, y, "area"), Curve("no torque", drift[:1], drift[1:], "dots")]
        plots = [Plot(names[0], names[1], curves)]
    elif rig.n > 2:
        ranges = zip(lowest, drift, highest, names, strict=True)
        plots = [
            bars({"lowest": a, "no torque": b, "highest": c}, name) for a, b, c, name in ranges
        ]
    else:
        line = np.linspace(*rig.span(0), 101)
        change = (rig.gravity(place) - rig.gravity(line[:, None]))[:, 0] * inverse[0, 0]
        band = np.r_[lowest + change, (highest + change)[::-1]]
        here = Curve("here", [place[0]] * 2, [lowest[0], highest[0]], "dots")
        curves = [Curve("feasible", np.r_[line, line[::-1]], band, "area"), here]
        plots = [Plot(f"q1 ({rig.unit('{q}', 0)})", names[0], curves)]
    numbers = {
        "drift": drift,
        "lowest": lowest,
        "highest": highest,
        "vertices": vertices,
        "torque_min": torques.min(axis=0),
        "torque_max": torques.max(axis=0),
        "holding_share": share,
    }
    return Result("Feasible accelerations", text, "sampled" if shared else "exact", numbers, plots)


def _reference(rig: Mechanism, duration: float | None) -> tuple[Array, Array, Array, Array, Any]:
    """t, q, v and a as the loop would make them, and the time of any jump."""
    bench, given = rig.bench, rig.bench.reference
    bare = bench.replace({"sensor": None, "driver.on_board": None})
    ticker = Ticker(bare, Device("none", simulated=True), [Stepped()])
    ticker.start(None, None)
    made, start = ticker.records.reference, rig.read(bench.sim.position, "sim.position", "{q}")
    sample = Sample(0.0, [start[j] * bench.joint[j].encoder.sign for j in rig.joints])

    def at(now: float) -> Array:
        ticker.answer(sample, now, newest=False)  # so that no law is asked
        return np.array([made.q, made.v, made.a])

    first, approach = at(0.0), made.glide.duration
    if duration is None:
        cycles = [2 / each for each in given.frequency or () if each and not given.duration]
        duration = approach + max(ticker.knots[-1, 0, 0], given.duration or 0, *cycles, 0.1)
    t = np.linspace(
        0, duration, min(round(check_duration(duration) * bench.loop.rate), _SAMPLES) + 2
    )
    q, v, a = np.moveaxis(np.array([first, *map(at, t[1:].tolist())]), 0, -1)
    jump = None
    if abs(q[:, 0] - start).max() > 1e-3:
        jump = 0.0
    elif given.kind == "step" and np.ptp(ticker.knots[:, Q], axis=0).any():
        jump = approach + (given.time or 0.0)
    return t, q, v, a, jump if jump is None or jump <= duration else None


def _first_limit(rig: Mechanism, t: Array, v: Array, request: Array) -> tuple[list[Any], Array]:
    """The first motor limit to fail as (row, joint, limit), and each motor's bounds throughout."""
    estimate, limits, failures = _cold(rig), Limits(rig.n), list[Any]()
    bounds, nothing = np.zeros((2, rig.n, len(t))), np.zeros(rig.n)
    for k in range(len(t)):
        estimate.rotor.v[:], asked = v[:, k], nothing.copy()
        feasible(rig.m, estimate, limits)
        bounds[:, :, k] = limits.low - limits.droop, limits.high - limits.droop
        for j in rig.motors:
            p, winding, (low, high) = rig.m.joint[j], estimate.winding[j], bounds[:, j, k]
            asked[j] = request[j, k] + limits.droop[j]
            if not failures and not low <= request[j, k] <= high:
                cause = limits.high_cause if request[j, k] > high else limits.low_cause
                failures.append((k, j, Limit(int(cause[j])).name.lower()))
            copper = winding.resistance * (min(max(request[j, k], low), high) / p.gain) ** 2 * t[1]
            set_temperature(p, winding, warmed(p, winding.temperature, copper, t[1]))
        fed = not rig.bench.supply or failures
        if not fed and feasible_share(rig.m, limits, estimate.v, nothing, asked) < 1:
            failures.append((k, int(np.argmax(np.abs(asked))), "supply"))
    return failures, bounds


def feasible_reference(bench: Bench, *, duration: float | None = None) -> Result:
    """Check whether the motors can follow `[reference]`, and if not, when and at which limit.

    The windings start cold, and warm as they go.

    Args:
        bench: The rig.
        duration: How much of the reference to check, in s. The default is the approach and one
            pass.
    """
    rig = Mechanism(bench)
    _cold(rig)  # refuses unknown motors first
    t, q, v, a, jump = _reference(rig, duration)
    parts = needed(rig.m, q, v, a)[1]
    need = np.sum(list(parts.values()), axis=0)
    request = np.array([request_for(p, need[j], v[j]) for j, p in enumerate(rig.m.joint)])
    failures, bounds = _first_limit(rig, t, v, request)
    for j, p in enumerate(rig.m.joint):
        broken = {
            "travel": (q[j] < p.lowest) | (q[j] > p.highest),
            "speed": abs(v[j]) > p.trip_speed,
        }
        if j not in rig.motors:
            slack = _PASSIVE_SLACK * max(abs(part[j]).max() for part in parts.values())
            broken["passive"] = abs(need[j]) > slack + p.static + 1e-9
        failures += [(int(np.argmax(rows)), j, name) for name, rows in broken.items() if rows.any()]
    with np.errstate(all="ignore"):
        low, high = bounds
        used = np.nan_to_num(np.where(request > 0, request / high, request / low))
    peaks = [float(used[j].max()) if j in rig.motors else None for j in rig.joints]
    numbers: dict[str, Any] = {"feasible": not failures and jump is None, "jump_time": jump}
    numbers |= {"time": None, "joint": None, "limit": None, "peak_share": peaks}
    text = ""
    if jump is not None:
        text = (
            f"The reference jumps at {jump:.3f} s, which no motor can follow: feedback must "
            "close that gap, and may saturate. "
        )
    if failures:
        k, j, limit = min(failures)
        numbers |= {"time": float(t[k]), "joint": j + 1, "limit": limit, "needed": request[j, k]}
        unit = rig.unit("{tau}", j)
        uses = listed(
            f"{PART_WORDS.get(n, n)} {figures(x[j, k])}" for n, x in parts.items() if x[j, k]
        )
        text += f"The reference cannot be followed from {t[k]:.3f} s: joint {j + 1} " + {
            "travel": "leaves limits.position. Keep the path inside.",
            "speed": "passes limits.speed. Slow the reference.",
            "passive": f"has no motor, but needs {figures(need[j, k])} {unit}. Try `rig plan`.",
        }.get(
            limit,
            f"needs {figures(request[j, k])} {unit} ({uses}), and meets its {limit} limit. "
            f"Ease the reference, or {REMEDIES.get(limit)}.",
        )
    else:
        shares = [f"{100 * x:.0f} % of motor {j + 1}" for j, x in enumerate(peaks) if x]
        text += f"The {'rest of it' if text else 'reference'} can be followed for {t[-1]:.3g} s"
        text += f", with at most {listed(shares)}." if shares else "."
        if jump is not None:
            numbers |= {"time": jump, "limit": "jump"}
    if elastic_joints(bench):
        text += " That takes the elastic drives as rigid, which holds well below their resonance."
    plots = []
    for j in rig.joints:
        curves = [Curve("needed", t, request[j])]
        if np.isfinite(high[j, 0]):
            curves += [Curve("limits", t, high[j], "faint"), Curve("", t, low[j], "faint")]
        plots.append(Plot(TIME, f"joint {j + 1} ({rig.unit('{tau}', j)})", curves))
    signals = {"t": t} | {f"needed{j + 1}": request[j] for j in rig.joints}
    return Result("Feasible reference", text, "sampled", numbers, plots, signals)
