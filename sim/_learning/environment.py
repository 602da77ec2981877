"""A `Session` behind Gymnasium's interface."""

from typing import Any

import gymnasium
import numpy as np

from rig._errors import RigError
from rig._file.bench import Bench
from rig._safety.faults import Fault
from sim._learning.task import Ranges, Reward, Task
from sim._session import Session, connect
from sim._simulate import check_fits_in_memory

Array = np.ndarray

_STILL = 0.02, 0.002  # rad and m: a rig is at rest once each joint has stayed within this
_STILL_FOR, _LONGEST_WAIT = 0.5, 120.0  # s


class Environment(gymnasium.Env[Array, Array]):
    """A fault terminates an episode, and its duration truncates it. Either turns the motors off."""

    session: Session  # on a port there is one; in simulation, one for each episode
    _bench: Bench
    _task: Task
    _reward: Reward
    _simulated: bool
    _begun: bool  # an episode is under way
    _armed: bool

    def __init__(
        self,
        bench: Bench,
        port: str | None,
        reward: Reward | None,
        duration: float,
        hold: int,
        vary: Ranges | None,
    ) -> None:
        if vary and port is not None:
            raise RigError("vary: is for the simulated plant, and a port has its own. Remove one.")
        check_fits_in_memory(bench, duration)
        self._bench, self._simulated = bench, port is None
        self._task = task = Task(bench, duration, hold, vary)
        self._reward = reward or (lambda s, r, torque: task.reward(s.q, r.q, torque))
        self.observation_space, self.action_space = task.observations, task.actions
        self._begun = self._armed = False
        self.session = connect(bench, port=port)
        self.session._can_park = not self._simulated

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self._finish(park=True)
        changes = self._task.draw(self.np_random) if self._simulated else {}
        if self._simulated:
            self.session.close()
            self.session = connect(self._bench.replace(changes))
            self._arm()
        else:  # the first step arms it again, so that a learner may pause until then
            self._wait_for_rest()
        self._begun = True
        return self._observation(), {"changes": changes}

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        if not self._begun:
            raise gymnasium.error.ResetNeeded("No episode is under way. Call reset() first.")
        try:
            torque = self._task.torque(action)
            if not self._armed:
                self._arm()
            for _ in range(self._task.hold):
                self._state, self._reference = self.session.step(torque), self.session.reference
                if truncated := self._state.t > self._task.end:
                    break
            reward = float(self._reward(self._state, self._reference, torque))
            if truncated:
                self._finish(park=True)
        except Fault as fault:
            self._finish()
            return self._observation(), 0.0, True, False, {"fault": fault.name}
        except BaseException:
            self._finish()
            raise
        return self._observation(), reward, False, truncated, {}

    def close(self) -> None:
        """The motors go off at once, without parking."""
        self._begun = self._armed = False
        self.session.close()

    def _observation(self) -> Array:
        state, reference = self._state, self._reference
        return self._task.observation(state.q, state.v, reference.q, reference.v)

    def _arm(self) -> None:
        self._state, self._reference, self._armed = self.session.arm(), self.session.reference, True

    def _finish(self, park: bool = False) -> None:
        armed, self._begun, self._armed = self._armed, False, False
        try:
            if armed and park:
                self.session._park()
        finally:
            self.session._disarm()

    def _wait_for_rest(self) -> None:
        """At no torque. The reference stays as it was at the start, as the episode's will be."""
        bench, session = self._bench, self.session
        counts = [2 * bench.resolution(j) for j in range(len(bench.joint))]
        band = np.maximum(np.where(bench.sliding, _STILL[1], _STILL[0]), counts)
        try:
            self._arm()
            state = since = self._state
            while state.t - since.t < _STILL_FOR:
                state = session.step(np.zeros(len(band)))
                if (abs(state.q - since.q) > band).any():
                    since = state
                if state.t > _LONGEST_WAIT:
                    raise RigError(f"The rig still moves after {_LONGEST_WAIT:g} s. Steady it.")
        finally:
            self._finish()
        self._state = state
        if bench.reference.approach_speed:  # its glide starts from wherever the rig is
            self._reference = self._reference._replace(q=state.q)
