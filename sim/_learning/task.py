"""What the single and the vector environment share: their spaces, episodes and usual reward."""

import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from controllers._spaces import Spaces
from rig._control.controller import Reference, State
from rig._errors import RigError
from rig._file.bench import Bench
from rig._jit import inlined
from rig._loop.setup import check_duration
from sim._sweep.axis import Axis
from sim._sweep.plan import Plan

Array = np.ndarray
Reward = Callable[[State, Reference, Array], float]
Ranges = Sequence[str] | Mapping[str, str | Sequence[float]]

_HALF_WAY = 0.5, 0.1  # rad and m: the error at which a joint earns half its reward
_EFFORT = 0.1  # the share of the reward that full torque costs


class Rules(NamedTuple):
    """What compiled code needs of a `Task`. All but `half_way` are as in `Spaces`."""

    free: Array
    half_way: Array  # each joint's error at which it earns half its reward
    motors: Array
    most: Array


class Task(Spaces):
    hold: int
    end: float
    observations: gymnasium.spaces.Box
    actions: gymnasium.spaces.Box
    _axes: Sequence[Axis]
    rules: Rules

    def __init__(self, bench: Bench, duration: float, hold: int, vary: Ranges | None) -> None:
        if not isinstance(hold, numbers.Integral) or hold < 1:
            raise RigError(f"hold: is {hold!r}. Give a whole number of ticks, from 1.")
        super().__init__(bench)
        self.hold = int(hold)
        self.end = check_duration(duration) - bench.loop.period / 2  # s: a later state is the last
        # A plan checks the controller on each plant, and a learner needs none in the rig file.
        lawless = bench.replace({"controller": {"kind": "torque"}})
        self._axes = Plan(lawless, _as_flags(vary), None, 0).axes if vary else []
        half_way = np.where(bench.sliding, _HALF_WAY[1], _HALF_WAY[0])
        self.rules = Rules(self.free, half_way, self.motors, self.most)
        most = float(np.finfo(np.float32).max)
        self.observations = gymnasium.spaces.Box(-most, most, (self.size,), np.float32)
        self.actions = gymnasium.spaces.Box(-1, 1, self.motors.shape, np.float32)

    def draw(self, random: np.random.Generator) -> dict[str, Any]:
        """The changes that make one episode's rig."""
        changes: dict[str, Any] = {"sim.seed": int(random.integers(2**31))}
        for axis in self._axes:
            values = axis.values
            if axis.random:
                drawn = random.uniform(values[0], values[1])
            else:
                drawn = values[random.integers(len(values))]
            axis.assign(changes, float(drawn))
        return changes

    def reward(self, q: Array, q_ref: Array, torque: Array) -> float:
        return float(usual_reward(self.rules, q, q_ref, torque))


@inlined
def usual_reward(rules: Rules, q: Array, q_ref: Array, torque: Array) -> float:
    """From 0 to 1, so that it never pays to end an episode with a fault."""
    free, half_way, motors, most = rules
    closeness = effort = 0.0
    for j in range(len(free)):
        error = q[j] - q_ref[j]
        if free[j]:
            error -= 2 * np.pi * np.rint(error / (2 * np.pi))
        closeness += 1 / (1 + abs(error) / half_way[j])
    for i in range(len(motors)):
        effort += (torque[motors[i]] / most[i]) ** 2
    return closeness / len(free) * (1 - _EFFORT * effort / len(motors))


def _as_flags(vary: Ranges) -> list[str]:
    """As `rig sweep --vary` takes them."""
    if isinstance(vary, Mapping):
        spreads = (x if isinstance(x, str) else "..".join(map(str, x)) for x in vary.values())
        return [f"{key}={spread}" for key, spread in zip(vary, spreads, strict=True)]
    return [vary] if isinstance(vary, str) else list(vary)
