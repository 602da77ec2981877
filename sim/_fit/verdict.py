"""Whether a fit can be trusted: what makes it a failure, and what is only worth a remark."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from rig._file.bench import Bench
from sim._fit.estimates import combinations, unit_of
from sim._fit.recording import effort_name
from sim._fit.score import FITTED, Score
from sim._fit.shooting import Shooting
from sim._fit.unknowns import GIVEN, Setup, Values, value_of

Finding = tuple[bool, str]  # whether it fails the fit, and its text

_LITTLE = 0.6  # of the error with no model: a fit that leaves more explains little
_ODD, _WRONG = 1.5, 3.0  # times a value in the rig file, or a share as small
_ODD_INERTIA, _WRONG_INERTIA = 3.0, 20.0  # a file's inertia is often a guess, with no rotor in it
_OVERDRIVEN = 1.5  # times the supply
_AT_BOUND = 1e-3  # of the bound


def findings(law: Shooting, values: Values, result: Bench) -> Iterator[Finding]:
    setup = law.setup
    yield from _voltages(setup)
    yield from _given_values(law, values)
    yield from _sizes(setup, law.values())
    yield from _bounds(law)
    bench = setup.bench
    if not setup.motion.effort.any() and any(setup.drives):
        yield False, "No effort acts in these runs, so they say nothing of the motors."
    if bench.joint[-1].arm * result.joint[-1].arm < 0:
        key = f"joint.{len(bench.joint)}.com"
        yield False, f"{key} changed its sign. Check that the angle's zero hangs down."
    if bench.plant is not bench:
        yield False, "The differences under [sim] are dropped: the plant is now the fitted model."


def poor_scores(scores: Mapping[str, Score], setup: Setup, unit: str) -> Iterator[str]:
    """A model must beat predictors that have none."""
    for use, score in scores.items():
        if score.rmse < _LITTLE * score.trivial_rmse:
            continue
        signals = _signals(setup, *range(len(setup.drives)))
        cause = f"Check the scale, the sign and the zero of {signals}, and the rig file's values."
        if use != FITTED and FITTED in scores:
            cause = f"They may differ from the fitted runs in their range of motion. {cause}"
        elif setup.motion.steady.all():
            cause = "The speed hardly changes. Record a run that speeds up and slows down."
        elif not setup.motion.effort.any():
            cause = f"If a motor was driving, give its effort with --column. {cause}"
        else:
            cause += " For a fast rig, shorten --window and raise --cutoff."
        yield (
            f"The model explains little of the {use} runs: it errs by {score.rmse:.3g} {unit}, "
            f"against {score.trivial_rmse:.3g} with no model. {cause}"
        )
        return


def _signals(setup: Setup, *joints: int) -> str:
    names = [f"q{j + 1}" for j in joints]
    names += [effort_name(setup.drives[j], j) for j in joints if setup.drives[j]]
    return f"{', '.join(['t', *names[:-1]])} and {names[-1]}"


def _factor(new: float, old: float) -> float:
    return max(new / old, old / new) if new * old > 0 else math.inf


def _voltages(setup: Setup) -> Iterator[Finding]:
    for j, joint in enumerate(setup.bench.joint):
        if setup.drives[j] != "voltage" or not joint.motor or not joint.motor.supply:
            continue
        name, supply = f"voltage{j + 1}", joint.motor.supply
        most = abs(setup.motion.effort[j]).max()
        if most > _OVERDRIVEN * supply:
            text = (
                f"{name} reaches about {most:.3g} V from a supply of {supply:g} V, so its scale is "
                f"likely wrong. Give PWM's, as in --column '{name}=NAME:{supply:g} V / 255'."
            )
            yield True, text
        elif 0 < most < 1.2 < supply / 2 and setup.guesses:
            text = (
                f"{name} stays within about 1 V, and nothing here can check its scale. If it is a "
                f"duty, say so with --column {name}=NAME:duty."
            )
            yield False, text


def _given_values(law: Shooting, values: Values) -> Iterator[Finding]:
    setup, bench = law.setup, law.setup.bench
    for u in law.free:
        constant = u.key.endswith(("torque_constant", "resistance")) and u.key not in setup.guesses
        if not constant and u.term != GIVEN:
            continue
        old, new = value_of(bench, u.key) or u.centre, values[u.key]
        went = f"{u.key} went from {old:.4g} to {new:.4g} {unit_of(bench, u.key)}"
        factor = 1.0 if u.key.endswith("inertia") else _factor(new, old)
        signals = _signals(setup, int(u.key.split(".")[1]) - 1)
        if factor > _ODD:
            text = f"{went}. The data contradict the given value, or a scale is wrong: check"
            yield factor > _WRONG, f"{text} {signals}."
        elif u.term == GIVEN and abs(new - old) > 0.01 * u.size:
            text = f"{went}, since no physical model with the given values predicts as well."
            yield False, f"{text} The data does not fix it alone, so measure it again."


def _sizes(setup: Setup, values: Values) -> Iterator[Finding]:
    """A wrong scale of an effort or an angle changes inertia and weight alike."""
    olds, news = combinations(setup.rig({})), combinations(setup.rig(values))
    for j, ratio in enumerate(setup.inertias(values) / setup.inertias({})):
        key, factor = f"joint.{j + 1}.gravity_torque", _factor(ratio, 1.0)
        shown, weight = f"{ratio:.3g} times the inertia", 1.0
        if olds.get(key) and news.get(key):
            weight = abs(news[key] / olds[key])
            shown += f" and {weight:.3g} times the gravity torque"
        alike = min(factor, _factor(weight, 1.0)) if (weight > 1) == (ratio > 1) else 1.0
        check = f"check the scale of {_signals(setup, j)}, and that file's masses."
        if olds.get(key) and _factor(weight, 1.0) < _ODD:  # only time scales inertia alone
            check = "check the scale of t, and that file's inertias, with the rotor's."
        if factor > _WRONG_INERTIA or alike > _WRONG:
            yield (
                True,
                f"Joint {j + 1} shows {shown} in the rig file. A unit is likely wrong: {check}",
            )
        elif factor > _ODD_INERTIA or _factor(weight, 1.0) > _ODD:
            yield (
                False,
                f"Joint {j + 1} shows {shown} in the rig file. If that is a surprise, {check}",
            )


def _bounds(law: Shooting) -> Iterator[Finding]:
    """No friction, no delay and a point mass are all possible. These ends are not."""
    setup, values = law.setup, law.values()
    for u in law.free:
        if u.absurd is not None and np.isclose(values[u.key], u.absurd, _AT_BOUND, 0):
            signals = _signals(setup, *range(len(setup.drives)))
            text = (
                f"{u.key} ended on its bound of {u.absurd:.3g} {unit_of(setup.bench, u.key)}"
            ).rstrip()
            yield True, f"{text}. Check the scale and sign of {signals}, and that they are in step."
