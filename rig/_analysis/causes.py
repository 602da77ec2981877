"""What moved each joint, what each joint carried, and what the rig touched."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rig._analysis.links import link_signals
from rig._analysis.motion import Motion, Reader, Signals, at_state, opened, rms
from rig._analysis.result import Result, against_time, bars, figures, listed
from rig._analysis.state import Mechanism, Values, require
from rig._errors import RigError
from rig._file.bench import Bench
from rig._file.tree import MOST_JOINTS
from rig._log.run import Run
from rig._model.rigid_body import solve

PART_WORDS = {f"motor{j + 1}": f"motor {j + 1}" for j in range(MOST_JOINTS)}
PART_WORDS["velocity"] = "velocity products"
_POWERS = {
    "power_force": "in by force",
    "power_moment": "in by moment",
    "power_onward": "passed on",
    "energy_rate": "stored",
    "residual": "unexplained",
}
_MUCH = 0.1  # of the largest part: an unexplained rest above it deserves a remedy


def acceleration_signals(rig: Mechanism, motion: Motion) -> Signals:
    parts = {
        name: solve(motion.mass, torque, rig.m.every) for name, torque in motion.torques.items()
    }
    found: Signals = {}
    for j in rig.joints:
        found[f"a{j + 1}"] = motion.a[j]
        found |= {f"a{j + 1}_{name}": part[j] for name, part in parts.items()}
    return found


def contact_signals(reader: Reader, motion: Motion) -> Signals:
    edges = reader.boundaries
    found = {f"stop_force{j + 1}": motion.stops[j] for j in edges.joints}
    if edges.wall:
        found |= {"wall_force": motion.wall, "wall_power": motion.wall * edges.wall.speed}
    return found


def _over_run(
    run: Run, derive: Callable[[Mechanism, Motion], Signals], *state: Values
) -> tuple[Reader, Signals]:
    if any(value is not None for value in state):
        raise RigError("A run has its own states. Leave out q, v and torque, or pass run.bench.")
    reader, column = opened(run)
    return reader, reader.along(column, lambda rows: derive(reader.rig, reader.motion(rows)))


def accelerations(
    subject: Bench | Run, q: Values = None, v: Values = None, torque: Values = None
) -> Result:
    """Split each joint's acceleration by its cause, over a run or for a rig at one state.

    The parts add up at each instant. Whole trajectories do not add up: see `what_if`.

    Args:
        subject: A run, or a rig with the state below.
        q: The posture, in rad, with one value for each joint. The default is where the reference
            ends.
        v: The joints' speeds, in rad/s. The default is rest.
        torque: The motors' torques at the joints, in N m. The default is 0.
    """
    require(subject, Bench, Run)
    if isinstance(subject, Bench):
        return _split_at(Mechanism(subject), q, v, torque)
    reader, signals = _over_run(subject, acceleration_signals, q, v, torque)
    rig, sentences, plots = reader.rig, [], []
    parts = [name[3:] for name in signals if name.startswith("a1_")]
    sizes = {part: [rms(signals[f"a{j + 1}_{part}"]) for j in rig.joints] for part in parts}
    for j in rig.joints:
        unit = rig.unit("{q}/s²", j)
        ranked = sorted(parts[:-1], key=lambda part: -sizes[part][j])[:3]
        named = [f"{PART_WORDS.get(p, p)} ({figures(sizes[p][j])})" for p in ranked if sizes[p][j]]
        sentences.append(
            f"Joint {j + 1} is moved most by {listed(named or ['nothing known'])}, in {unit} RMS, "
            f"and {figures(sizes['unexplained'][j])} is unexplained."
        )
        labels = {f"a{j + 1}_{part}": PART_WORDS.get(part, part) for part in parts}
        plots.append(
            against_time(signals, f"joint {j + 1} ({unit})", labels | {f"a{j + 1}": "total"})
        )
    shares = np.array(sizes["unexplained"]) / (np.max(list(sizes.values()), axis=0) + 1e-300)
    worst = int(np.argmax(shares))
    when = float(signals["t"][np.argmax(abs(signals[f"a{worst + 1}_unexplained"]))])
    if reader.unknown and not any(sizes[f"motor{j + 1}"][j] for j in reader.unknown):
        sentences.append("The rest holds the motors, whose constants `rig measure` would find.")
    elif shares[worst] > _MUCH:
        sentences.append(
            f"That rest peaks at {when:.3f} s: look for a push there, or mend the model with "
            "`rig fit`."
        )
    total = [rms(signals[f"a{j + 1}"]) for j in rig.joints]
    numbers = {"rms": sizes | {"total": total}, "unexplained_peak_time": when}
    return Result("Accelerations", " ".join(sentences), reader.basis, numbers, plots, signals)


def _split_at(rig: Mechanism, q: Values, v: Values, torque: Values) -> Result:
    motion = at_state(rig, q, v, torque)
    signals = acceleration_signals(rig, motion)
    parts = {
        name: np.array([signals[f"a{j + 1}_{name}"][0] for j in rig.joints])
        for name in motion.torques
    }
    total, unit = motion.a[:, 0], "{q}/s²"
    causes = [f"{PART_WORDS.get(n, n)} {rig.words(a, unit)}" for n, a in parts.items() if a.any()]
    text = f"At {rig.words(motion.q[:, 0])} the acceleration is {rig.words(total, unit)}"
    text += f", from {listed(causes)}." if causes else ": nothing acts."
    parts["total"] = total
    plots = [
        bars({PART_WORDS.get(n, n): a[j] for n, a in parts.items()}, f"joint {j + 1} ({shown})")
        for j in rig.joints
        for shown in [rig.unit(unit, j)]
    ]
    return Result("Accelerations", text, "exact", parts, plots)


def reactions(
    subject: Bench | Run, q: Values = None, v: Values = None, torque: Values = None
) -> Result:
    """Find the force through each joint, and the power that each link gets by force and by moment.

    Args:
        subject: A run, or a rig with the state below.
        q: The posture, in rad, with one value for each joint. The default is where the reference
            ends.
        v: The joints' speeds, in rad/s. The default is rest.
        torque: The motors' torques at the joints, in N m. The default is 0.
    """
    require(subject, Bench, Run)
    if isinstance(subject, Bench):
        return _reactions_at(Mechanism(subject), q, v, torque)
    reader, signals = _over_run(subject, link_signals, q, v, torque)
    t, sentences, plots = signals["t"], [], []
    step, rows = np.gradient(t), list[dict[str, float]]()
    for n in range(1, reader.rig.n + 1):
        axes = {name: name[-1] for name in signals if name.startswith(f"reaction{n}")}
        size = np.sqrt(sum(signals[name] ** 2 for name in axes))
        peak = int(np.argmax(size))
        work = {name: float(signals[f"link{n}_{name}"] @ step) for name in _POWERS}
        rows.append(
            {
                "peak_force": size[peak],
                "peak_time": t[peak],
                "work_force": work["power_force"],
                "work_moment": work["power_moment"],
                "work_onward": work["power_onward"],
                "energy_gain": work["energy_rate"],
                "residual": work["residual"],
            }
        )
        said = {name: f"{figures(round(joules, 9))} J" for name, joules in work.items()}
        sentences.append(
            f"Joint {n} carries at most {figures(size[peak])} N, at {t[peak]:.3f} s. Link {n} gets "
            f"{said['power_force']} by force and {said['power_moment']} by moment, passes on "
            f"{said['power_onward']} and stores {said['energy_rate']}, which leaves "
            f"{said['residual']} unexplained."
        )
        powers = {f"link{n}_{name}": words for name, words in _POWERS.items()}
        plots.append(against_time(signals, f"joint {n} force (N)", axes))
        plots.append(against_time(signals, f"link {n} power (W)", powers))
    numbers = {name: [row[name] for row in rows] for name in rows[0]}
    return Result("Reactions", " ".join(sentences), reader.basis, numbers, plots, signals)


def _reactions_at(rig: Mechanism, q: Values, v: Values, torque: Values) -> Result:
    values = {k: float(x[0]) for k, x in link_signals(rig, at_state(rig, q, v, torque)).items()}
    links = range(1, rig.n + 1)
    numbers = {
        "force": np.array([[x for k, x in values.items() if f"reaction{n}" in k] for n in links]),
        "moment": np.array([values[f"moment{n}"] for n in links]),
    } | {name: np.array([values[f"link{n}_{name}"] for n in links]) for name in _POWERS}
    text = " ".join(
        f"Joint {j + 1} pushes link {j + 1} with "
        f"({', '.join(figures(round(x, 12)) for x in numbers['force'][j])}) N, which delivers "
        f"{figures(numbers['power_force'][j])} W, and its moment "
        f"{figures(numbers['power_moment'][j])} W."
        for j in rig.joints
    )
    plots = [
        bars({words: numbers[name][j] for name, words in _POWERS.items()}, f"link {j + 1} (W)")
        for j in rig.joints
    ]
    return Result("Reactions", text, "exact", numbers, plots)


def contact(run: Run) -> Result:
    """Find the forces of the stops, clamps and wall in `[sim]`, and the work of a wall that moves.

    Args:
        run: A run. For one from a bench, describe the stops and the wall in `[sim]` too.
    """
    reader, column = opened(run)
    if not reader.boundaries:
        raise RigError("The rig describes nothing to touch. Give it a sim.stop or a sim.wall.")
    signals = reader.along(column, lambda rows: contact_signals(reader, reader.motion(rows)))
    t, step, rig = signals["t"], reader.steps(column), reader.rig
    bodies = {
        f"stop_force{j + 1}": (
            f"Joint {j + 1}'s {'clamp' if j in reader.boundaries.held else 'stop'}",
            rig.unit("{tau}", j),
        )
        for j in reader.boundaries.joints
    } | ({"wall_force": ("The wall", "N")} if reader.boundaries.wall else {})
    numbers: dict[str, Any] = {}
    sentences, plots = [], []
    for name, (body, unit) in bodies.items():
        force = abs(signals[name])
        touching, peak = force > 0, int(np.argmax(force))
        first = float(t[np.argmax(touching)]) if touching.any() else None
        found = numbers[name.replace("_force", "")] = {
            "first_touch": first,
            "time_touching": float(step @ touching),
            "peak_force": float(force[peak]),
            "peak_time": float(t[peak]),
            "impulse": float(force @ step),
        }
        sentences.append(
            f"{body} is never touched."
            if first is None
            else f"{body} is first touched at {first:.3f} s, and for {found['time_touching']:.3f} "
            f"s in all. It pushes hardest at {t[peak]:.3f} s, with {figures(force[peak])} {unit}."
        )
        plots.append(against_time(signals, f"{body.lower()} ({unit})", {name: ""}))
    numbers["boundary_work"] = work = float(signals.get("wall_power", 0 * t) @ step)
    sentences.append(
        f"By moving, the wall does {figures(work)} J of work." if work else "No boundary does work."
    )
    if not reader.true:
        sentences.append("These forces are inferred from the motion, which flattens an impact.")
    return Result("Contact", " ".join(sentences), reader.basis, numbers, plots, signals)
