"""Where a rig's parts are as it is drawn, in metres, with x to the right and y up."""

from collections.abc import Sequence

import numpy as np

from rig._file.bench import Bench
from rig._model.mechanisms import terms, tip
from rig._model.parameters import describe
from rig._model.record import JOINTS

TILT = 0.35  # a Furuta pendulum is seen from this far above, in rad
_TURN = 0.7  # and from this far round, so that its arm is seen at rest
_ROOM = 0.05  # of a joint's travel, kept clear at each end when the target is dragged
_HAND = 40.0  # m/s²: how hard a drag across the rig's whole reach pushes it


class Geometry:
    def __init__(self, bench: Bench) -> None:
        self.bench, self.kind, self.n = bench, bench.mechanism.kind, len(bench.joint)
        self._model = describe(bench)
        lengths = [joint.reach for joint in bench.joint]
        turning = [d for d, slides in zip(lengths, bench.sliding, strict=True) if not slides]
        self.reach = (sum(turning) if self.kind != "rotor" else 0.0) or 0.1
        self.travel = [joint.trips.position or (-np.inf, np.inf) for joint in bench.joint]
        # The point that is dragged to move the target: the last that the motors place.
        self.handle = 2 if self.kind == "two-link" else 0 if self.kind == "cart-pole" else 1

    def points(self, q: Sequence[float] | np.ndarray) -> np.ndarray:
        """The first joint, any second, and the tip."""
        q1, q2 = (*q, 0.0)[:JOINTS]
        l1, l2 = (joint.length for joint in self._model.joint)
        if self.kind == "furuta":
            out = np.array([np.sin(q1 + _TURN), -np.cos(q1 + _TURN) * np.sin(TILT)])
            along = np.array([np.cos(q1 + _TURN), np.sin(q1 + _TURN) * np.sin(TILT)])
            pole = np.sin(q2) * along - np.cos(q2) * np.array([0.0, np.cos(TILT)])
            return np.array([(0.0, 0.0), l1 * out, l1 * out + l2 * pole])
        if self.kind == "cart-pole":
            return np.array([(q1, 0.0), tip(self._model, q1, q2)[:2]])
        first = (l1 if self.n == 2 else self.reach) * np.array([np.sin(q1), -np.cos(q1)])
        return np.array([(0.0, 0.0), first, tip(self._model, q1, q2)[:2]][: self.n + 1])

    def _jacobian(self, q: np.ndarray, point: int) -> np.ndarray:
        step = 1e-6 * np.eye(self.n)
        slopes = [self.points(q + d)[point] - self.points(q - d)[point] for d in step]
        return np.transpose(slopes) / 2e-6

    def towards(self, start: Sequence[float], place: np.ndarray) -> list[float]:
        """The posture near `start` that brings the handle closest to `place`, within travel."""
        q, (low, high) = np.array(start, float), np.transpose(self.travel)
        room = np.where(np.isfinite(high - low), _ROOM * (high - low), 0.0)
        if self.kind == "two-link" and abs(np.sin(q[1])) < 0.01:
            q[1] += 0.02  # a straight arm has no elbow to prefer
        for _ in range(40):
            jacobian, error = self._jacobian(q, self.handle), place - self.points(q)[self.handle]
            # Damped by the distance left, so that a place out of reach gives a steady answer.
            damping = (self.reach * np.hypot(*error) + 1e-4 * self.reach**2) * np.eye(self.n)
            step = np.linalg.solve(jacobian.T @ jacobian + damping, jacobian.T @ error)
            q = np.clip(q + step, low + room, high - room)
            if np.abs(step).max() < 1e-4:
                break
        return q.tolist()

    def hand(self, q: Sequence[float], point: int, pull: np.ndarray) -> tuple[list[float], float]:
        """The joint torques of a hand that has dragged a point by `pull`, and its force in N."""
        inertia = terms(self._model, 0.0, 0.0, 0.0, 0.0)[0]
        mass = inertia if self.bench.sliding[0] else inertia / self.reach**2
        force = mass * _HAND * pull / max(self.reach, np.hypot(*pull))
        return (self._jacobian(np.array(q), point).T @ force).tolist(), float(np.hypot(*force))
