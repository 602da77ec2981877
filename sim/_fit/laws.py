"""Choosing the friction law: a term is added only if data held out from the fit gains by it."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from rig._errors import RigError
from sim._fit import unknowns
from sim._fit.replay import replay
from sim._fit.shooting import Shooting
from sim._fit.unknowns import BASE, GIVEN, Setup, Values
from sim._fit.windows import Windows, rms

# In the order tried, with the share of the error that each must remove. What the user has
# measured is doubted only on strong evidence.
_TERMS = (
    (GIVEN, 0.1),
    (unknowns.OFFSET, 0.01),
    (unknowns.LOAD, 0.01),
    (unknowns.STRIBECK, 0.01),
    (unknowns.DEAD_BAND, 0.01),
    (unknowns.QUADRATIC, 0.03),
    (GIVEN, 0.1),  # again, since a missing term may have hidden the gain
)


class Trial(NamedTuple):
    term: str
    held_out_error: float | None  # None if the simulation diverged
    kept: bool


def choose_law(
    setup: Setup,
    windows: Windows,
    start: Values,
    validation: Windows | None,
    progress: Callable[[float, str], None],
) -> tuple[Shooting, list[Trial]]:
    """Without `validation`, each stretch of `windows` is held out in turn."""
    everything, n = setup.unknowns(start), len(setup.drives)

    def attempt(terms: Sequence[str], before: Shooting | None) -> tuple[Shooting, float]:
        free = [unknown for unknown in everything if unknown.term in terms]
        values, states = (before.values(), before.best.states) if before else (start, None)
        shooting = Shooting(setup, windows, free, values, states)
        if shooting.diverged and not before:  # regression can miss an inertia altogether
            shooting = Shooting(setup, windows, free, {})
        if shooting.diverged:
            return shooting, math.inf
        shooting.solve()
        tests = [(shooting.values(), validation)] if validation else shooting.left_out()
        errors = [rms(replay(setup.rig(v), w, hasty=True)[..., :n] - w.q) for v, w in tests]
        # A geometric mean, so that a stretch which no law can predict does not decide alone.
        typical = np.exp(np.log(np.add(errors, 1e-9)).mean())
        return shooting, float(typical) if np.isfinite(typical) else math.inf

    if not any(unknown.term == BASE for unknown in everything):
        raise RigError("--keep leaves nothing to fit. Keep fewer keys.")
    kept = [BASE]
    progress(0.0, f"Fitting {BASE}")
    best, least = attempt(kept, None)
    if best.diverged:
        raise RigError(
            "The model cannot be simulated under these efforts: it is too stiff, or it runs "
            "away. Check the units of the data, and the rig file's inertias."
        )
    trials = [_trial(BASE, least, True)]
    for k, (term, margin) in enumerate(_TERMS):
        retried = any(trial.term == term for trial in trials)
        if term in kept or (retried and len(kept) == 1) or all(u.term != term for u in everything):
            continue
        progress((k + 1) / (len(_TERMS) + 1), f"Trying {term}")
        shooting, error = attempt([*kept, term], best)
        trials.append(_trial(term, error, error < (1 - margin) * least))
        if trials[-1].kept:
            best, least, kept = shooting, error, [*kept, term]
    return best, trials


def _trial(term: str, error: float, kept: bool) -> Trial:
    return Trial(term, error if math.isfinite(error) else None, kept)
