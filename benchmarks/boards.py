"""The RealAIGym leaderboards' plants, tests and scores, around our own tick.

The plants are written out from the boards' figures, and share nothing with our model: they have
negative friction, and inertias that no rigid body has, which a rig file cannot say.
"""

from functools import cached_property
from typing import NamedTuple

import numba
import numpy as np

from rig._device.driver import Device, Sample
from rig._jit import call
from rig._loop.ticker import Ticker
from rig._tick.tick import tick

DURATION = 10.0
G = 9.81
LEVELS = 21  # in each sweep
REPEATS = 10  # at each level of noise


class Plant(NamedTuple):
    """Inertias are about the joints. A pendulum has no second link."""

    m1: float
    l1: float
    r1: float
    i1: float
    b1: float = 0.0
    cf1: float = 0.0
    m2: float = 0.0
    l2: float = 0.0
    r2: float = 0.0
    i2: float = 0.0
    b2: float = 0.0
    cf2: float = 0.0
    ir: float = 0.0


PENDULUM = Plant(m1=0.57288, l1=0.5, r1=0.5, i1=0.57288 * 0.5**2, b1=0.1, cf1=0.093)
TWO_LINK = Plant(m1=0.5234602302, l1=0.2, r1=0.2, i1=0.0318871996)._replace(
    m2=0.6255677234, l2=0.3, r2=0.2556930544, i2=0.0508698481
)


@numba.njit
def _rates(p, x, u):
    q1, q2, v1, v2 = x
    f1 = u[0] - p.b1 * v1 - G * (p.m1 * p.r1 + p.m2 * p.l1) * np.sin(q1)
    if not p.m2:
        return v1, 0.0, (f1 - p.cf1 * np.sign(v1)) / p.i1, 0.0
    along, across = p.m2 * p.l1 * p.r2 * np.cos(q2), p.m2 * p.l1 * p.r2 * np.sin(q2)
    outer = G * p.m2 * p.r2 * np.sin(q1 + q2)
    f1 += across * v2 * (2 * v1 + v2) - outer - p.cf1 * np.arctan(100 * v1)
    f2 = u[1] - p.b2 * v2 - across * v1**2 - outer - p.cf2 * np.arctan(100 * v2)
    m11 = p.i1 + p.i2 + p.m2 * p.l1**2 + 2 * along + 37 * p.ir
    m12, m22 = p.i2 + along - 6 * p.ir, p.i2 + 36 * p.ir
    determinant = m11 * m22 - m12**2
    return v1, v2, (m22 * f1 - m12 * f2) / determinant, (m11 * f2 - m12 * f1) / determinant


@numba.njit
def _moved(x, rate, h):
    return x[0] + h * rate[0], x[1] + h * rate[1], x[2] + h * rate[2], x[3] + h * rate[3]


@numba.njit
def _trial(code, records, knots, plant, motor, h, most, upsets, response, delay, x, u):
    """Fills `x` from its first row on, and `u`. Returns False if our supervisor trips."""
    s, last = records[0], 0.0
    for k in range(len(u)):
        s.measurement.t = k * h
        for j in range(s.model.n):
            s.measurement.q[j] = x[max(k - delay, 0), j]
            s.measurement.v[j] = x[max(k - delay, 0), 2 + j] + upsets[k, j]
        call(code, (records, knots))
        if s.latch.trip:
            return False
        u[k] = s.command.output[motor]
        last = min(max(last + response * (u[k] - last) + upsets[k, 2], -most), most)
        torque = (last + upsets[k, 3], 0.0) if motor == 0 else (0.0, last + upsets[k, 3])
        now = x[k, 0], x[k, 1], x[k, 2], x[k, 3]
        k1 = _rates(plant, now, torque)
        k2 = _rates(plant, _moved(now, k1, h / 2), torque)
        k3 = _rates(plant, _moved(now, k2, h / 2), torque)
        k4 = _rates(plant, _moved(now, k3, h), torque)
        x[k + 1] = _moved(_moved(_moved(_moved(now, k1, h / 6), k2, h / 3), k3, h / 3), k4, h / 6)
    return True


def _turned(angle):
    return abs((angle + np.pi) % (2 * np.pi) - np.pi)


class Board:
    """A rig file's controller, on a board's plant."""

    plant: Plant
    period: float
    most: float  # N m

    def __init__(self, bench, seed=0, duration=DURATION):
        self.bench, self.random = bench, np.random.default_rng(seed)
        self.ticker = Ticker(bench, Device("board", simulated=True, measures_velocity=True))
        self.t = np.arange(round(duration / self.period)) * self.period

    def run(self, plant=None, start=0.0, noise=(0, 0), added=0.0, push=0.0, response=1.0, delay=0):
        """The states, and the controller's torques. After a trip, the states are NaN.

        `noise` is on the speeds and on the torque. `added` comes before the clip, `push` after it.
        """
        upsets = np.zeros((len(self.t), 4))
        upsets[:, 2], upsets[:, 3] = added, push
        for column, size in enumerate((noise[0], *noise)):
            if size:
                upsets[:, column] += self.random.normal(0, size, len(self.t))
        x, u, ticker = np.zeros((len(self.t) + 1, 4)), np.zeros(len(self.t)), self.ticker
        x[0] = start
        ticker.start(None, np.zeros(ticker.n))
        # The law starts in Python, in the middle of the first tick. The trial then finishes it.
        ticker.sense(Sample(0.0, x[0, :2], x[0, 2:] + upsets[0, :2]), 0.0)
        ticker.tick()
        ticker.law.step()
        given = ticker.records.array, ticker.knots
        given = tick.address(*given), *given, plant or self.plant
        given += int(not self.bench.joint[0].motor), self.period, float(self.most), upsets
        if not _trial(*given, float(response), int(delay), x, u):
            x[:] = np.nan
        return x, u

    def performance(self):
        """The score, and its criteria. A failure scores 0."""
        x, u = self.run()
        up, moves = self.up(x), np.diff(x[:, int(not self.bench.joint[0].motor)])
        if not up[-1]:
            return 0.0, {}
        criteria = {
            "t": (np.flatnonzero(~up)[-1] + 1) * self.period,
            "peak": abs(u).max(),
            "energy": abs(u * moves).sum(),
            "impulse": abs(u).sum() * self.period,
            "cost": (u**2).sum() * self.period,
            "roughness": np.diff(u).std(),
            "speed": (x[:-1, 2:] ** 2).sum() * self.period,
        }
        return self.score(**criteria), criteria


class Pendulum(Board):
    plant, period, most = PENDULUM, 0.01, 2.0

    @staticmethod
    def up(x, angle=0.02, speed=0.2):
        return (_turned(x[:, 0] - np.pi) < angle) & (abs(x[:, 2]) < speed)

    @staticmethod
    def score(t, peak, energy, impulse, cost, roughness, speed):
        shares = np.divide(
            (t, peak, energy, impulse, cost, roughness, speed), (10, 2, 100, 20, 40, 4, 100)
        )
        return 1 - shares @ (0.2, 0.1, 0.1, 0.1, 0.1, 0.2, 0.2)

    def passes(self, **upset):
        return self.up(self.run(**upset)[0], 0.1, 0.1).any()

    def _model(self):
        uniform, p = self.random.uniform, self.plant
        values = np.array([p.m1, p.r1, p.b1, p.cf1, p.i1])
        m, r, b, cf, inertia = (values + uniform(0, 0.1, 5)) * uniform(0.5, 1.5, 5)
        return p._replace(m1=m, r1=r, b1=b, cf1=cf, i1=inertia)

    def _pushes(self):
        added = np.zeros(len(self.t))
        for first in (0, 267, 533, 800):
            added[first : first + 100] = self.random.uniform(-2, 2)
        return added

    def _least_torque(self):
        least = 10
        for most in (10, 5, 2.5, 2, 1.5, 1, 0.5, 0.25, 0.1):
            board = Pendulum(self.bench.replace({"joint.1.motor.max_torque": most}), duration=100)
            board.most = most
            if not board.passes():
                break
            least = most
        return least

    def robustness(self, seed):
        """The score is the mean of these."""
        self.random = np.random.default_rng(seed)
        starts = self.random.uniform(-np.pi, np.pi, (100, 4)) * (1, 0, 3, 0)
        return {
            "start": np.mean([self.passes(start=start) for start in starts]),
            "pushes": np.mean([self.passes(added=self._pushes()) for _ in range(100)]),
            "model": np.mean([self.passes(plant=self._model()) for _ in range(100)]),
            "weak motor": 1 - self._least_torque() / 10,
        }


class TwoLink(Board):
    """Version 2 of the pendubot's and the acrobot's."""

    plant, period, most = TWO_LINK, 0.002, 6.0

    def up(self, x):
        l1, l2 = self.plant.l1, self.plant.l2
        return -l1 * np.cos(x[:, 0]) - l2 * np.cos(x[:, 0] + x[:, 1]) > 0.9 * (l1 + l2)

    @staticmethod
    def score(t, energy, cost, roughness, speed, **unscored):
        shares = np.divide((t, energy, cost, roughness, speed), (20, 60, 20, 0.1, 400))
        return 1 - np.tanh(np.pi * shares).mean()

    def passes(self, **upset):
        q1, q2, v1, v2 = self.run(**upset)[0][-1]
        return max(_turned(q1 - np.pi), _turned(q2)) < 0.35 and max(abs(v1), abs(v2)) < 1

    def _models(self):
        """m1 r1 and m2 r2 are varied through r, so a change of m2 moves m2 r2 too."""
        p = self.plant
        sweeps = {"ir": (0, 1e-4), "b1": (-0.1, 0.1), "b2": (-0.1, 0.1)}
        sweeps |= {"cf1": (-0.2, 0.2), "cf2": (-0.2, 0.2)}
        for name in ("r1", "i1", "r2", "m2", "i2"):
            sweeps[name] = 0.75 * getattr(p, name), 1.25 * getattr(p, name)
        return [p._replace(**{name: x}) for name, ends in sweeps.items() for x in _sweep(*ends)]

    def _mostly(self, noise):
        """Whether over half of the repeats pass. It stops once that is settled."""
        results = []
        while results.count(True) <= REPEATS / 2 and results.count(False) < REPEATS / 2:
            results.append(self.passes(noise=noise))
        return results[-1]

    def _pulses(self):
        """Three of six: the board's plant drops those on the passive joint."""
        uniform = self.random.uniform
        times = self.random.permutation(np.cumsum(uniform(1, 1.5, 6)))[:3]
        heights = uniform(0.5, 5, 3) * self.random.choice((-1, 1), 3)
        return np.exp(-0.5 * ((self.t[:, None] - times) / uniform(0.05, 0.1, 3)) ** 2) @ heights

    @cached_property
    def _without_chance(self):
        return {
            "model": [self.passes(plant=plant) for plant in self._models()],
            "response": [self.passes(response=x) for x in _sweep(0.1, 2)],
            "delay": [self.passes(delay=round(x / self.period)) for x in _sweep(0, 0.04)],
        }

    def robustness(self, seed):
        """The score is the mean of these."""
        self.random = np.random.default_rng(seed)
        results = self._without_chance | {
            "velocity noise": [self._mostly((x, 0)) for x in _sweep(0, 0.5)],
            "torque noise": [self._mostly((0, x)) for x in _sweep(0, 1.1)],
            "pushes": [self.passes(push=self._pulses()) for _ in range(50)],
        }
        return {name: np.mean(passed) for name, passed in results.items()}

    def with_all_wrong(self, share, count=100):
        """The pass rate with five parameters wrong at once, each by up to `share`. No board's."""
        p, names = self.plant, ("r1", "i1", "r2", "m2", "i2")
        values = [getattr(p, name) for name in names]
        rows = values * self.random.uniform(1 - share, 1 + share, (count, len(names)))
        plants = (p._replace(**dict(zip(names, row, strict=True))) for row in rows.tolist())
        return np.mean([self.passes(plant=plant) for plant in plants])


def _sweep(low, high):
    return np.linspace(low, high, LEVELS).tolist()
