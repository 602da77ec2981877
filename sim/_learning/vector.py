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
from rig._roles import Q_REF, V_REF, Q, V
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
        self._reward, self._plants = reward, Plants(bench, count, task.end)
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
        self._over = np.zeros(count, bool)
        info = self._advance(np.zeros((count, len(self._task.free))), ~self._over)
        return self._observations(), info

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, Info]:
        if (fresh := self._over) is None:
            raise gymnasium.error.ResetNeeded("No episode is under way. Call reset() first.")
        task, plants = self._task, self._plants
        torques = task.torque(actions, (self.num_envs,))
        info = self._advance(torques, fresh)
        terminated = plants.trips != 0
        truncated = (plants.times > task.end) & ~(terminated | fresh)
        self._over = terminated | truncated
        for k in np.flatnonzero(terminated).tolist():
            self._add_info(info, {"fault": Trip(plants.trips[k]).fault}, k)
        rewards = self._rewards(torques, ~(terminated | fresh))
        return self._observations(), rewards, terminated, truncated, info

    def close_extras(self, **_: Any) -> None:
        self._over = None
        self._plants.close()

    def _advance(self, torques: Array, fresh: Array) -> Info:
        """The `fresh` plants are drawn anew, and stop at their first tick."""
        info: Info = {}
        drawn = np.flatnonzero(fresh).tolist()
        for k in drawn:
            self._plants.restart(k, changes := self._task.draw(self._randoms[k]))
            self._add_info(info, {"changes": changes}, k)
        self._plants.step(torques, np.where(fresh, 1, self._task.hold))
        for k in drawn:
            if self._plants.trips[k]:  # it starts beyond a limit, so there is no episode
                self._over = None
                raise self._plants.fault(k)
        return info

    def _observations(self) -> Array:
        given = self._plants.given
        return self._task.observation(*(given[:, row] for row in (Q, V, Q_REF, V_REF)))

    def _rewards(self, torques: Array, earned: Array) -> Array:
        if self._reward is None:
            given = self._plants.given
            return np.where(earned, self._task.reward(given[:, Q], given[:, Q_REF], torques), 0.0)
        rewards = np.zeros(self.num_envs)
        for k in np.flatnonzero(earned).tolist():
            rewards[k] = float(self._reward(*self._plants.state(k), torques[k]))
        return rewards
