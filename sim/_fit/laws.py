"""Choosing the friction law: a term is added only if data held out from the fit gains by it."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from rig._errors import RigError
from sim._fit.replay import replay
from sim._fit.shooting import Shooting
from sim._fit.unknowns import (
    BASE,
    DEAD_BAND,
    GIVEN,
    LOAD,
    OFFSET,
    QUADRATIC,
    STRIBECK,
    Setup,
    Values,
)
from sim._fit.windows import Windows, rms

# In the order tried, with the share of the error that each of their unknowns must remove.
_TRIALS = (
    ((GIVEN,), 0.01),
    ((OFFSET,), 0.01),
    ((LOAD,), 0.01),
    ((OFFSET, LOAD), 0.01),  # either alone may bend to stand for the other, and so gain nothing
    ((STRIBECK,), 0.01),
    ((DEAD_BAND,), 0.01),
    ((QUADRATIC,), 0.03),  # it does the most harm beyond the speeds recorded
    ((GIVEN,), 0.01),  # again, since a missing term may have hidden the gain
)
_STRONG = 0.1  # the share for doubting what sets the scale, where no torque is recorded
_PROMISING = 1.5  # times the better start's error: a start within this is followed too
_EXACT = 1e-5  # rad or m: below this, an error is the integrator's own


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
    """Without `validation`, each run or stretch of `windows` is held out in turn."""
    everything, n = setup.unknowns(start), len(setup.drives)

    def attempt(terms: Sequence[str], before: Shooting | None) -> tuple[Shooting, float]:
        free = [unknown for unknown in everything if unknown.term in terms]
        if before:
            tries = [Shooting(setup, windows, free, before.values(), before.best.states)]
        else:  # regression can miss an inertia, and behind backlash a measured file starts better
            tries = [Shooting(setup, windows, free, values) for values in (start, {})]
        nearest = min(each.misfit for each in tries)
        if nearest == math.inf:
            return tries[0], math.inf
        tries = [each for each in tries if each.misfit <= _PROMISING * nearest]
        for each in tries:
            each.solve()
        shooting = min(tries, key=lambda each: each.misfit)
        tests = [(shooting.values(), validation)] if validation else shooting.left_out()
        errors = [rms(replay(setup.rig(v), w, hasty=True)[..., :n] - w.q) for v, w in tests]
        # A geometric mean, so that a stretch which no law can predict does not decide alone.
        typical = np.exp(np.log(np.add(errors, _EXACT)).mean())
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
    offered, tried = {unknown.term for unknown in everything}, []
    for k, (terms, share) in enumerate(_TRIALS):
        new = [term for term in terms if term in offered and term not in kept]
        if not new or {*kept, *new} in tried:
            continue
        margin = share * sum(unknown.term in new for unknown in everything)
        if GIVEN in new and {*setup.drives} - {"torque", None}:
            margin = _STRONG
        tried.append({*kept, *new})
        progress((k + 1) / (len(_TRIALS) + 1), f"Trying {' and '.join(new)}")
        shooting, error = attempt(kept + new, best)
        trials.append(_trial(" and ".join(new), error, error < (1 - margin) * least))
        if trials[-1].kept:
            best, least, kept = shooting, error, kept + new
    return best, trials


def _trial(term: str, error: float, kept: bool) -> Trial:
    return Trial(term, error if math.isfinite(error) else None, kept)
