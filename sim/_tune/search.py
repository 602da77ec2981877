"""Differential evolution against the hardest of a pool of plants.

Candidates run on a few plants only. Each leader then runs on the whole pool, and the plants on
which it does worst join those few. Fewer failures always win, so that one plant on which no
gains can succeed does not spoil the others.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import differential_evolution
from scipy.stats import qmc

from sim._tune.gains import Gains
from sim._tune.scoring import FAULTED, Changes, Scorer

Array = np.ndarray

ROUNDS = 8
_GENERATIONS = 5  # in a round
_ROOM = 0.9  # of each bound: with this much to spare on the whole pool, the search ends
_JOINING = 2  # plants, after a round
_STALLED = 0.98  # a round that leaves this share of the cost has made no headway


class Found(NamedTuple):
    values: list[float]
    worst: float  # its largest ratio of a metric to its bound, on the pool
    cost: float  # on the pool


def _cost(worst: Array) -> Array:
    """From each plant's worst ratio, on the last axis: the largest of them, if all the plants pass.

    Otherwise it is the count of those that fail, and a fraction for how badly the worst one does.
    """
    largest = worst.max(axis=-1)
    fraction = np.log(np.maximum(largest, 1)) / np.log(2 * FAULTED)
    return np.where(largest <= 1, largest, (worst > 1).sum(axis=-1) + fraction)


class Search:
    def __init__(self, gains: Gains, scorer: Scorer, pool: list[Changes], seed: int) -> None:
        self._gains, self._scorer, self._pool = gains, scorer, pool
        self._random = np.random.default_rng(seed)
        self._hard = list(range(min(_JOINING, len(pool))))  # places in the pool
        self._known: dict[tuple[float, ...], dict[int, Array]] = {}  # ratios, by gains and plant

    def best(self, wanted: Array, enough: float, say: Callable[[int, float], None]) -> Found:
        """The gains whose cost is least, among the bounds that are `wanted`."""
        size = len(self._gains.axes)
        points = qmc.LatinHypercube(size, seed=self._random).random(8 + 4 * size)
        points[0] = self._gains.nearest_to_present()
        best, stalls = Found([], np.inf, np.inf), 0
        for round_ in range(ROUNDS):
            result = differential_evolution(
                lambda columns: self._costs(columns.T, wanted),
                [(0, 1)] * size,
                maxiter=_GENERATIONS,
                init=points,
                seed=self._random,
                callback=lambda intermediate_result: intermediate_result.fun < _ROOM * enough,
                polish=False,
                updating="deferred",
                vectorized=True,
            )
            points, values = result.population, self._gains.values(result.x)
            worst = self._ratios([values], range(len(self._pool)))[0][:, wanted].max(axis=1)
            bar = min(worst[self._hard].max(), 1.0)
            harder = [k for k in np.argsort(-worst) if worst[k] > bar and k not in self._hard]
            self._hard += harder[:_JOINING]
            leader = Found(values, float(worst.max()), float(_cost(worst)))
            stalls = stalls + 1 if leader.cost > _STALLED * best.cost else 0
            best = min(best, leader, key=lambda found: found.cost)
            say(round_ + 1, best.worst)
            if best.worst <= enough or stalls >= (1 if best.worst <= 1 else 3):
                break
        return best

    def meet_all(self, say: Callable[[int, float], None]) -> Found:
        return self.best(np.ones(len(self._scorer.bounds), bool), _ROOM, say)

    def conflict(self, names: Sequence[str], say: Callable[[str], None]) -> list[str]:
        """Requirements that it cannot meet together, but can once any one of them is dropped.

        `names` has each bound's requirement.
        """
        kept = list(dict.fromkeys(names))
        for name in reversed(kept.copy()):
            if others := [other for other in kept if other != name]:
                say(name)
                wanted = np.isin(names, others)
                if not self._was_met(wanted) and self.best(wanted, 1.0, lambda *_: None).worst > 1:
                    kept = others
        return kept

    def _was_met(self, wanted: Array) -> bool:
        whole = (runs for runs in self._known.values() if len(runs) == len(self._pool))
        return any(np.array(list(runs.values()))[:, wanted].max() <= 1 for runs in whole)

    def _costs(self, points: Array, wanted: Array) -> Array:
        ratios = self._ratios([self._gains.values(point) for point in points], self._hard)
        ties = np.log1p(ratios[:, :, wanted].max(axis=1)).mean(axis=1)
        return _cost(ratios[:, :, wanted].max(axis=2)) + 1e-3 * ties

    def _ratios(self, candidates: list[list[float]], plants: Sequence[int]) -> Array:
        """By candidate, plant and bound. No run is made twice."""
        waiting: dict[tuple[int, ...], list[tuple[float, ...]]] = {}
        for key in dict.fromkeys(map(tuple, candidates)):
            known = self._known.setdefault(key, {})
            if lacking := tuple(k for k in plants if k not in known):
                waiting.setdefault(lacking, []).append(key)
        for lacking, keys in waiting.items():
            changes = [self._gains.changes(key) for key in keys]
            results = self._scorer.runs(changes, [self._pool[k] for k in lacking])
            for key, runs in zip(keys, results, strict=True):
                self._known[key] |= zip(lacking, self._scorer.ratios(runs), strict=True)
        return np.array([[self._known[tuple(each)][k] for k in plants] for each in candidates])
