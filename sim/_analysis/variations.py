"""Simulating again with something changed: what if, and sensitivity."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from rig._analysis.result import Result, against_time, bars, figures, listed
from rig._analysis.state import Array, Mechanism, require
from rig._control.law import controller_for, kind_of
from rig._errors import RigError, suggest
from rig._file.bench import Bench
from rig._file.parameters import values_of
from rig._file.paths import leaves, spelling
from rig._log.metrics import planned_end
from rig._log.run import Run
from rig._loop.setup import check_duration
from rig._metrics.measure import channels_needed, measure
from sim._replay.commands import refuse_stepped, rig_of
from sim._simulate import MOST_TICKS_IN_MEMORY
from sim._stability import with_perfect_sensors
from sim._trial import Trial

# Keys for which 0 means "none", so that each part of a sum can be run alone.
_INPUTS = (
    "controller.value",
    "sim.external_torque",
    "sim.position",
    "sim.velocity",
    "reference.position",
    "reference.amplitude",
)
_PHYSICAL = (
    *("mass", "length", "com", "inertia", "spring.stiffness"),
    *("friction.viscous", "friction.quadratic", "friction.coulomb"),
    *("motor.resistance", "motor.torque_constant", "motor.rotor_inertia"),
)
_USUAL_DURATION = 10.0  # s
_STEP = 0.02  # of a parameter, and then half of it
_AGREE = 0.05  # between the two steps' slopes
_NEGLIGIBLE = 1e-3  # % for each %


def _scenario(subject: Bench | Run, duration: float | None) -> tuple[Bench, float]:
    """A run becomes its rig, started where the run was. The gains are then in SI."""
    require(subject, Bench, Run)
    bench = subject
    if isinstance(subject, Run):
        if len(subject) < 2 or "tau_sent1" not in subject:
            raise RigError("The run has no controller's ticks to simulate again.")
        bench = rig_of(subject).replace(subject.bench._resolved())
        refuse_stepped(subject, bench)
        if "true_q1" not in subject:
            numbers = range(1, len(bench.joint) + 1)
            start = [[subject[f"{x}{n}"][0] for n in numbers] for x in "qv"]
            bench = bench.replace({"sim.position": start[0], "sim.velocity": start[1]})
        planned = planned_end(subject)
        duration = duration or planned or float(subject["t"][-1])
    assert isinstance(bench, Bench)
    duration = check_duration(_USUAL_DURATION if duration is None else duration)
    if duration * bench.loop.rate > MOST_TICKS_IN_MEMORY:
        raise RigError(f"duration: is over {MOST_TICKS_IN_MEMORY:,} ticks. Shorten it.")
    return bench, duration


def _in_si(bench: Bench) -> dict[str, Any]:
    data = bench._resolved()
    if bench.controller:
        controller = controller_for(bench)
        data["controller"] = {"kind": kind_of(controller), **values_of(controller)}
    plant = bench.plant._resolved()
    data["sim"] |= {"joint": plant["joint"], "mechanism": plant["mechanism"]}
    return data


def _value(data: Any, key: str) -> Array | None:
    """A dotted key's number or numbers, if it has any."""
    try:
        for part in key.split("."):
            data = data[int(part) - 1] if isinstance(data, list) else data[spelling(data, part)]
        found = np.asarray(data)
    except (LookupError, ValueError, TypeError):
        return None
    return found.astype(float) if found.dtype.kind == "f" else None


def _parts(bench: Bench, changes: Mapping[str, Any]) -> tuple[list[tuple[int, Bench]], str]:
    """The runs to add to the first, each with its weight, and that sum in words."""
    if len(changes) > 1:
        alone = [(1, bench.replace({key: value})) for key, value in changes.items()]
        return [*alone, (-len(alone), bench)], "adding the responses to each change alone"
    (key,) = changes
    old, new = (_value(_in_si(each), key) for each in (bench, bench.replace(changes)))
    if new is None or (old is None and key not in _INPUTS):
        return [], ""
    old = 0 * new if old is None else old
    if key in _INPUTS and old.any() and new.any():
        extra, none = (bench.replace({key: x.tolist()}) for x in (new - old, 0 * new))
        return [(1, extra), (-1, none)], "adding the response to the extra input alone"
    half = bench.replace({key: ((old + new) / 2).tolist()})
    return [(2, half), (-2, bench)], "adding the response to half the change twice"


def what_if(
    subject: Bench | Run, changes: Mapping[str, Any], *, duration: float | None = None
) -> Result:
    """Simulate with and without some changes, and compare the motions.

    The result's `defect` is how far the changed motion is from the sum of the separate responses.
    It is 0 for a linear system.

    Args:
        subject: A rig, or a run to simulate again.
        changes: Dotted keys and their new values, as for `Bench.replace`.
        duration: How long each simulation runs, in s.
    """
    bench, duration = _scenario(subject, duration)
    if not isinstance(changes, Mapping) or not changes:
        raise RigError('changes: give at least one, such as {"controller.kp": 200}.')
    rig, changed = Mechanism(bench), bench.replace(changes)
    if changed.mechanism.kind != bench.mechanism.kind:
        raise RigError("mechanism.kind: the two motions could not be compared. Leave it as it is.")
    names, faults = [f"true_q{j + 1}" for j in rig.joints], list[Any]()
    t = np.arange(round(duration * bench.loop.rate) + 1) * bench.loop.period

    def motion(each: Bench) -> Array:
        trace, fault = Trial(each, None, duration + each.loop.period, ["t", *names]).run(each)
        faults.append(fault and (fault.name, float(trace["t"][-1])))
        end = np.nan if fault else None
        return np.array([np.interp(t - 1e-12, trace["t"], trace[n], right=end) for n in names])

    before, after = motion(bench), motion(changed)
    parts, how = _parts(bench, changes)
    added = before + sum(weight * (before if b is bench else motion(b)) for weight, b in parts)
    motions = {"before": before, "after": after, "difference": after - before}
    motions |= {"added": added, "defect": after - added} if parts else {}
    signals = {"t": t} | {f"{k}{j + 1}": x[j] for k, x in motions.items() for j in rig.joints}
    most = {name: np.nanmax(abs(x), axis=1) for name, x in motions.items()}
    said = listed(f"{key} = {value}" for key, value in changes.items())
    text = f"With {said}, the motion differs by up to {rig.words(most['difference'])}."
    if parts:
        share = float(np.max(most["defect"] / np.maximum(most["difference"], 1e-12)))
        text += f" That is up to {rig.words(most['defect'])} from {how}"
        text += ", so they do add." if share < 0.05 else ", so they do not add: simulate each case."
    for which, fault in zip(("Before the change", "After it"), faults, strict=False):
        text += f" {which}, a {fault[0]} fault ends the run at {fault[1]:.3f} s." if fault else ""
    numbers = {"difference": most["difference"], "defect": most.get("defect")}
    numbers |= {
        "fault_before": faults[0] and faults[0][0],
        "fault_after": faults[1] and faults[1][0],
    }
    if isinstance(subject, Run):
        logged = [
            np.interp(t, subject["t"], subject[f"q{j + 1}"], right=np.nan) for j in rig.joints
        ]
        numbers["baseline_error"] = gap = np.nanmax(abs(before - logged), axis=1)
        text += f" Unchanged, the simulation is within {rig.words(gap)} of the log."
    labels = {"before": "before", "after": "after"} | ({"added": "if they added"} if parts else {})
    plots = [
        against_time(
            signals,
            f"q{j + 1} ({rig.unit('{q}', j)})",
            {f"{name}{j + 1}": words for name, words in labels.items()},
        )
        for j in rig.joints
    ]
    return Result("What if", text, "sampled", numbers, plots, signals)


def _usual_keys(data: dict[str, Any]) -> list[str]:
    keys = [f"sim.joint.{j + 1}.{name}" for j in range(len(data["joint"])) for name in _PHYSICAL]
    keys += ["sim.delay", *(key for key, _ in leaves(data.get("controller", {}), "controller."))]
    keys = [key for key in keys if key != "controller.friction_compensation"]  # often at its bound
    return [key for key in keys if (value := _value(data, key)) is not None and value.any()]


def sensitivity(
    subject: Bench | Run,
    of: str | Callable[[Bench], float] = "rms_error1",
    *,
    keys: Iterable[str] | None = None,
    duration: float | None = None,
) -> Result:
    """Find by how many percent a result changes for 1 % of each parameter, with the others fixed.

    Args:
        subject: A rig, or a run to simulate again.
        of: One of a run's metrics, or a function of a rig that returns a number.
        keys: The dotted keys to vary. The default is the plant's parameters and the gains, or for a
            function, the model's parameters.
        duration: How long each simulation runs, in s.
    """
    bench, duration = _scenario(subject, duration)
    name, fixed = "the result", "All other keys are held fixed."
    if isinstance(of, str):
        bench, name = with_perfect_sensors(bench), of
        fixed = "The other keys and the controller's model are held fixed, and sensors are perfect."

    def result(each: Bench) -> float:
        if callable(of):
            return float(of(each))
        trace, fault = Trial(each, None, duration, channels_needed(each)).run(each)
        metrics = measure(trace, each, each.requirements.settling_band)
        if of not in metrics:
            raise RigError(f"There is no metric '{of}'. {suggest(of, metrics)}")
        return np.nan if fault else metrics[of]

    baseline, data = result(bench), _in_si(bench)
    if not np.isfinite(baseline):
        raise RigError(f"There is no baseline: the run faults, or {name} does not apply to it.")
    if abs(baseline) < 1e-12:
        raise RigError(f"The baseline of {name} is 0, so a change in % is undefined.")
    if keys is None:
        keys = [
            k.removeprefix("sim.") if callable(of) and "joint" in k else k
            for k in _usual_keys(data)
        ]
    found: dict[str, dict[str, Any]] = {}
    for key in [keys] if isinstance(keys, str) else keys:
        if (value := _value(data, key)) is None or not value.any():
            raise RigError(f"{key}: is 0 or no number here, so a change in % is undefined.")
        coarse, fine = (_slope(result, bench, key, value, h) / baseline for h in (_STEP, _STEP / 2))
        converged = bool(abs(coarse - fine) <= _AGREE * abs(fine) + _NEGLIGIBLE)
        relative = (4 * fine - coarse) / 3 if converged else fine  # Richardson's extrapolation
        found[key] = {"value": value, "relative": relative, "converged": converged}
        found[key]["slope"] = relative * baseline / value.item() if value.size == 1 else None
    sound = {key: each["relative"] for key, each in found.items() if each["converged"]}
    ranked = sorted(filter(sound.get, sound), key=lambda key: -abs(sound[key]))
    text = f"{name[0].upper() + name[1:] if callable(of) else name} is {figures(baseline)}. "
    if ranked:
        effects = listed(f"{sound[key]:+.3g} % for {key}" for key in ranked[:3])
        text += f"For 1 % more of a key, it changes most by {effects}. "
    if unsure := [key for key in found if key not in sound]:
        text += f"The differences did not converge for {listed(unsure)}. "
    plot = bars({key: sound[key] for key in ranked[:12]}, f"% of {name} for 1 % of the key")
    text += f"{fixed} These are slopes, and no confidence interval."
    return Result("Sensitivity", text, "estimated", {"baseline": baseline, "keys": found}, [plot])


def _slope(
    result: Callable[[Bench], float], bench: Bench, key: str, value: Array, h: float
) -> float:
    """For a relative change. It is NaN where a step leaves the key's range."""
    try:
        up, down = (bench.replace({key: (value * (1 + way * h)).tolist()}) for way in (1, -1))
        return (result(up) - result(down)) / (2 * h)
    except RigError:
        return np.nan
