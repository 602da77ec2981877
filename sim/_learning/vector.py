"""Many simulated environments behind Gymnasium's vector interface."""

import numbers
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.utils.seeding import np_random
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from rig._errors import RigError
from rig._file.bench import Bench
from rig._safety.faults import Trip
from sim._learning.plants import Plants
from sim._learning.task import Ranges, Reward, Task

Array = np.ndarray
Info = dict[str, Any]

MOST_PLANTS = 16_384  # each takes about 0.3 MB


class VectorEnvironment(VectorEnv[Array, Array, Array]):
    """After `reset(seed=s)`, plant k does just what a single environment does from seed s + k."""

    _task: Task
    _reward: Reward | None
    _plants: Plants
    _randoms: list[np.random.Generator]

    def __init__(
        self,
        bench: Bench,
        count: int,
        reward: Reward | None,
        duration: float,
        hold: int,
        vary: Ranges | None,
    ) -> None:
        if not isinstance(count, numbers.Integral) or not 1 <= count <= MOST_PLANTS:
            raise RigError(f"count: is {count!r}. Give from 1 to {MOST_PLANTS:,} plants.")
        self._task = task = Task(bench, duration, hold, vary)
        self._reward, self._plants = reward, Plants(bench, count, task)
        self.num_envs, self.metadata = count, {"autoreset_mode": AutoresetMode.NEXT_STEP}
        self.single_observation_space, self.single_action_space = task.observations, task.actions
        self.observation_space = batch_space(task.observations, count)
        self.action_space = batch_space(task.actions, count)
        self._randoms = [np_random()[0] for _ in range(count)]
        self._over: Array | None = None  # whose episodes ended at the last step

    def reset(
        self, *, seed: int | Sequence[int] | None = None, options: Info | None = None
    ) -> tuple[Array, Info]:
        """`seed` may also have one number for each plant. Equal seeds give equal plants."""
        count = self.num_envs
        if seed is not None:
            seeds = np.array(seed) if np.ndim(seed) else np.arange(count, dtype=object) + seed
            if seeds.shape != (count,):
                raise ValueError(f"expected one seed, or {count}, not {len(seeds)}")
            super().reset(seed=int(seeds[0]))
            self._randoms = [np_random(int(each))[0] for each in seeds]
        info = self._advance(np.zeros(1), np.ones(count, bool))
        return self._plants.steps.observations.copy(), info

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, Info]:
        if (fresh := self._over) is None:
            raise gymnasium.error.ResetNeeded("No episode is under way. Call reset() first.")
        plants, steps = self._plants, self._plants.steps
        info = self._advance(self._task.shaped(actions, (self.num_envs,)), fresh)
        terminated, rewards = steps.terminated.copy(), steps.rewards.copy()
        for k in terminated.nonzero()[0].tolist():
            self._add_info(info, {"fault": Trip(plants.trips[k]).fault}, k)
        if self._reward:
            for k in np.flatnonzero(~(terminated | fresh)).tolist():
                rewards[k] = float(self._reward(*plants.state(k), steps.torques[k].copy()))
        return steps.observations.copy(), rewards, terminated, steps.truncated.copy(), info

    def close_extras(self, **_: Any) -> None:
        self._over = None
        self._plants.close()

    def _advance(self, actions: Array, fresh: Array) -> Info:
        """The `fresh` plants are drawn anew, and stop at their first tick."""
        plants, steps, info = self._plants, self._plants.steps, Info()
        self._over, drawn = None, fresh.nonzero()[0].tolist()  # after an interruption, reset
        for k in drawn:
            plants.restart(k, changes := self._task.draw(self._randoms[k]))
            self._add_info(info, {"changes": changes}, k)
        steps.actions[:], steps.fresh[:] = actions, fresh
        plants.step()
        for k in drawn:
            if plants.trips[k]:  # it starts beyond a limit, so there is no episode
                raise plants.fault(k)
        self._over = steps.terminated | steps.truncated
        return info
