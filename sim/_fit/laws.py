"""Choosing the friction law: a term is added only if data held out from the fit gains by it."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from rig._errors import RigError
from sim._fit.shooting import Shooting, whole_runs
from sim._fit.unknowns import (
    BASE,
    DEAD_BAND,
    GIVEN,
    LOAD,
    OFFSET,
    OWN_ZERO,
    QUADRATIC,
    STRIBECK,
    ZERO,
    Setup,
    Values,
)
from sim._fit.windows import Windows, rms

# The share of the error that a term must remove: on other runs, and within one run. What fits a
# single run's own zero, warmth or speeds gains much there, and loses on the next run.
_MARGINS = {
    GIVEN: (0.1, 0.1),
    LOAD: (-0.1, -0.1),  # all gears have it, so it stays if it is seen and does no clear harm
    ZERO: (0.15, 0.5),
    OFFSET: (0.2, 0.55),  # the less likely of two causes that look alike
    OWN_ZERO: (0.1, 0.1),
    DEAD_BAND: (0.02, 0.1),
    STRIBECK: (0.15, 0.4),
    QUADRATIC: (0.5, 0.5),  # it does the most harm beyond the speeds recorded
}
# The rounds. In each, the rivals are fitted and the best may stay.
_ROUNDS: tuple[list[tuple[str, ...]], ...] = (
    # Together too, since either alone may bend to stand for the other.
    [(LOAD,), (ZERO,), (OFFSET,), (ZERO, LOAD), (OFFSET, LOAD)],
    [(GIVEN,)],
    [(DEAD_BAND,)],
    [(STRIBECK,), (QUADRATIC,)],
    # Again, since a missing term may have hidden the gain.
    [(GIVEN,), (ZERO,), (OFFSET,), (LOAD,), (STRIBECK,), (QUADRATIC,)],
    # Last, so that it hides no zero or offset which the runs share.
    [(OWN_ZERO,), (OWN_ZERO, LOAD)],
)
_PROMISING = 1.5  # times the better start's error: a start within this is followed too
_SEEN = 0.02  # of the power
_MOVED = 0.01  # of a given value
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
        errors = [rms(setup.replay(v, w)[..., :n] - w.q) for v, w in tests]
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
    within = validation is None and len(whole_runs(windows)) < 2
    for k, rivals in enumerate(_ROUNDS):
        contest, winner, to_beat = [], None, least
        if len(setup.zeroed) == 1 and (setup.moved or ZERO in kept):  # that is the run's own
            offered.discard(OWN_ZERO)
        for terms in rivals:
            new = [term for term in terms if term in offered and term not in kept]
            if not new or {*kept, *new} in tried:
                continue
            tried.append({*kept, *new})
            progress((k + 1) / (len(_ROUNDS) + 1), f"Trying {' and '.join(new)}")
            shooting, error = attempt(kept + new, best)
            contest.append((new, error))
            charged = error / math.prod(1 - _MARGINS[term][within] for term in new)
            seen = LOAD not in new or _loses(shooting, error, least)
            if charged < to_beat and seen and (GIVEN not in new or _contradicts(shooting)):
                winner, to_beat = (shooting, error, kept + new), charged
        won = winner[2][len(kept) :] if winner else []
        trials += [_trial(" and ".join(new), error, new == won) for new, error in contest]
        best, least, kept = winner or (best, least, kept)
    return best, trials


def _loses(shooting: Shooting, error: float, before: float) -> bool:
    """Whether the gears are seen to lose power."""
    values = shooting.values()
    least = min(values[u.key] for u in shooting.free if u.term == LOAD)
    return least < 1 - _SEEN or (least < 1 - _SEEN / 10 and error < 0.5 * before)


def _contradicts(shooting: Shooting) -> bool:
    """Whether a given value moves by more than the method's own error would move it."""
    values, given = shooting.values(), [u for u in shooting.free if u.term == GIVEN]
    return any(abs(values[u.key] - u.centre) > _MOVED * u.size for u in given)


def _trial(term: str, error: float, kept: bool) -> Trial:
    return Trial(term, error if math.isfinite(error) else None, kept)
