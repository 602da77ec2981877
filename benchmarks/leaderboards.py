"""The RealAIGym leaderboards' scores, for the shipped presets. docs/swing-up.md has the method.

Performance takes seconds, real time a minute, and robustness about three.
"""

import argparse
import tempfile
import time
from functools import cache

import numba
import numpy as np

import rig
from rig._device.driver import Device
from rig._loop.ticker import Ticker
from rig._model.dynamics import acceleration, moved
from rig._model.parameters import MODEL, describe
from rig._model.record import Record
from rig._presets.project import preset_names, preset_path
from rig._tick.steps import after, after_kernel, before
from sim._twin.process import running_twin

DURATION = 10.0
BEST = {"pendulum": 0.701, "pendubot": 0.682, "acrobot": 0.655}
ROBUSTNESS = {"pendubot": (0.767, 0.913), "acrobot": (0.607, 0.751)}  # their TVLQR, and their best
LEVELS = 21  # in each sweep
REPEATS = 10  # at each level of noise


def board(name, changes=None):
    return rig.load(preset_path(f"leaderboard-{name}"), changes)


def pendulum_score(t, peak, energy, impulse, cost, roughness, speed):
    shares = t / 10, peak / 2, energy / 100, impulse / 20, cost / 40, roughness / 4, speed / 100
    return 1 - np.dot((0.2, 0.1, 0.1, 0.1, 0.1, 0.2, 0.2), shares)


def two_link_score(t, energy, cost, roughness, speed):
    shares = np.array((t / 20, energy / 60, cost / 20, roughness / 0.1, speed / 400))
    return 1 - np.tanh(np.pi * shares).mean()


def performance(bench):
    """The score of one ordinary simulation, and its criteria. A failure scores 0."""
    run, dt = rig.simulate(bench, duration=DURATION), bench.loop.period
    joints = range(1, len(bench.joint) + 1)
    q, v, u = (
        np.column_stack([run[f"{name}{j}"] for j in joints])
        for name in ("true_q", "true_v", "tau_request")
    )
    if len(joints) == 1:
        up = (abs(q[:, 0] % (2 * np.pi) - np.pi) < 0.02) & (abs(v[:, 0]) < 0.2)
    else:
        l1, l2 = (joint.length for joint in bench.joint)
        up = -l1 * np.cos(q[:, 0]) - l2 * np.cos(q.sum(axis=1)) > 0.9 * (l1 + l2)
    if run.fault or not up[-1]:
        return 0.0, {}
    criteria = {
        "t": run["t"][np.flatnonzero(~up)[-1] + 1],
        "peak": abs(u).max(),
        "energy": abs(u[:-1] * np.diff(q, axis=0)).sum(),
        "impulse": abs(u).sum() * dt,
        "cost": (u**2).sum() * dt,
        "roughness": np.diff(u, axis=0).std(axis=0).sum(),
        "speed": (v**2).sum() * dt,
    }
    if len(joints) == 1:
        return pendulum_score(**criteria), criteria
    del criteria["peak"], criteria["impulse"]
    return two_link_score(**criteria), criteria


@numba.njit
def _rates(plant, x, u):
    a, b = plant.joint[0], plant.joint[1]
    f1 = a.viscous * x[2] + a.coulomb * np.arctan(100 * x[2])
    f2 = b.viscous * x[3] + b.coulomb * np.arctan(100 * x[3])
    return (x[2], x[3], *acceleration(plant, x, u[0] - f1, u[1] - f2))


@numba.njit
def _trial(law, arguments, table, plants, motor, upsets, response, delay, states):
    """Our tick around the board's plant. `upsets` has each tick's noises and push."""
    tick, model, gains, memory, signals = arguments
    s, m, plant = tick[0], model[0], plants[0]
    x, last, h, most = (0.0, 0.0, 0.0, 0.0), 0.0, s.period, m.joint[motor].max_torque
    for k in range(len(upsets)):
        states[k] = x
        for j in range(2):
            s.joint[j].raw_q = states[max(k - delay, 0), j]
            s.joint[j].raw_v = states[max(k - delay, 0), 2 + j] + upsets[k, j]
        before(s, m, table, k * h)
        law(tick, model, gains, memory, signals)
        after(s, m, True)
        if s.trip:
            return False
        last += response * (s.joint[motor].command - last) + upsets[k, 2]
        last = min(max(last, -most), most)
        torque = last + upsets[k, 3]
        u = (torque, 0.0) if motor == 0 else (0.0, torque)
        k1 = _rates(plant, x, u)
        k2 = _rates(plant, moved(x, k1, h / 2), u)
        k3 = _rates(plant, moved(x, k2, h / 2), u)
        k4 = _rates(plant, moved(x, k3, h), u)
        x = moved(moved(moved(moved(x, k1, h / 6), k2, h / 3), k3, h / 3), k4, h / 6)
    turned = max(abs(x[0] % (2 * np.pi) - np.pi), abs((x[1] + np.pi) % (2 * np.pi) - np.pi))
    return turned < 0.35 and max(abs(x[2]), abs(x[3])) < 1


@cache
def _compiled(*types):
    """One compiled trial for every law."""
    return _trial.compile((numba.types.FunctionType(numba.void(*types[0])), *types))


class Robustness:
    """The two-link boards' six tests. They have negative friction, which no rig file can."""

    def __init__(self, bench, seed=0):
        self.bench, self.random = bench, np.random.default_rng(seed)
        self.ticker = Ticker(bench, Device("board", simulated=True, measures_velocity=True))
        self.motor = 0 if bench.joint[0].motor else 1
        self.t = np.arange(round(DURATION * bench.loop.rate)) * bench.loop.period
        self.states = np.zeros((len(self.t), 4))

    def passes(self, added=(), speed_noise=0.0, torque_noise=0.0, push=0.0, response=1.0, delay=0):
        plant = Record(MODEL, describe(self.bench))
        for field, amount in dict(added).items():
            plant[field] += amount
        upsets = np.zeros((len(self.t), 4))
        for column, size in enumerate((speed_noise, speed_noise, torque_noise)):
            if size:
                upsets[:, column] = self.random.normal(0, size, len(self.t))
        upsets[:, 3] = push
        ticker = self.ticker
        ticker.start(None, (0.0, 0.0))
        given = ticker.law.arguments, ticker.table, plant.array, self.motor, upsets
        given += float(response), int(delay), self.states
        return _compiled(*map(numba.typeof, given))(type(ticker.law.controller)._law, *given)

    def _models(self):
        nominal = self.ticker.model._record
        for ir in np.linspace(0, 1e-4, LEVELS):  # M11, M12 and M22 gain 37, −6 and 36 of it
            yield {("inertia", 1): -6 * ir, ("rotor", 0): 43 * ir, ("rotor", 1): 42 * ir}
        for x in np.linspace(-1, 1, LEVELS):
            yield {("mass", 1): 0.25 * x * nominal["mass", 1]}
            for j in range(2):
                yield from ({(k, j): 0.25 * x * nominal[k, j]} for k in ("moment", "inertia"))
                yield from ({("viscous", j): 0.1 * x}, {("coulomb", j): 0.2 * x})

    def _mostly(self, **noise):
        """Whether over half of the repeats pass. It stops once that is settled."""
        results = []
        while results.count(True) <= REPEATS / 2 and results.count(False) < REPEATS / 2:
            results.append(self.passes(**noise))
        return results[-1]

    def _pulses(self):
        """Three of six: the board's plant drops those on the passive joint."""
        uniform = self.random.uniform
        times = self.random.permutation(np.cumsum(uniform(1, 1.5, 6)))[:3]
        heights = uniform(0.5, 5, 3) * self.random.choice((-1, 1), 3)
        return np.exp(-0.5 * ((self.t[:, None] - times) / uniform(0.05, 0.1, 3)) ** 2) @ heights

    def rates(self):
        def sweep(low, high):
            return np.linspace(low, high, LEVELS)

        delays = np.rint(sweep(0, 0.04) * self.bench.loop.rate)
        results = {
            "model": [self.passes(added) for added in self._models()],
            "velocity noise": [self._mostly(speed_noise=x) for x in sweep(0, 0.5)],
            "torque noise": [self._mostly(torque_noise=x) for x in sweep(0, 1.1)],
            "response": [self.passes(response=x) for x in sweep(0.1, 2)],
            "delay": [self.passes(delay=x) for x in delays],
            "pushes": [self.passes(push=self._pulses()) for _ in range(50)],
        }
        return {name: float(np.mean(passed)) for name, passed in results.items()}


def solve_times(bench):
    """s for each tick's solve, along a swing-up."""
    run = rig.simulate(bench, duration=DURATION)
    ticker = Ticker(bench, Device("replay", simulated=True, measures_velocity=True))
    ticker.warm()
    ticker.start(None, (0.0, 0.0))
    q, v = (np.column_stack([run[f"{name}1"], run[f"{name}2"]]) for name in "qv")
    times = []
    for k, t in enumerate(run["t"]):
        ticker.observe(rig.Sample(t, q[k], v[k], (), (), ()), t)
        began = time.perf_counter()
        ticker.law.step()
        times.append(time.perf_counter() - began)
        after_kernel(ticker.tick.array, ticker.model._array, True)
    return np.array(times)[run["returning"] == 0]


def in_real_time(name, changes=None):
    """Whether a preset swings up on its twin, with counts and 2 ms of delay, and its summary."""
    bench = rig.load(
        preset_path(name), {"sim.delay": 0.002, "driver.watchdog": 1} | (changes or {})
    )
    joints = range(1, len(bench.joint) + 1)
    if not bench.resolution(0):
        bench = bench.replace({f"joint.{j}.encoder.counts_per_rev": 16384 for j in joints})
    with tempfile.TemporaryDirectory() as folder, running_twin(bench) as port:
        run = rig.run(bench, port=port, duration=6, log=f"{folder}/run.mcap")
        last = np.column_stack([run[f"q{j}"] for j in joints])[run["t"] > 5]
    return not run.fault and np.cos(last - bench.plan.goal).min() > np.cos(0.1), run.summary


def verdict(met):
    return "met" if met else "MISSED"


def listed(figures):
    return ", ".join(f"{name} {value:.3g}" for name, value in figures.items())


def show_performance():
    for name, best in BEST.items():
        for kind in ("tvlqr", "mpc"):
            score, criteria = performance(board(name, {"controller.kind": kind}))
            print(f"{name} performance, {kind}: {score:.3f} (best published {best})", end=" ")
            print(f"{verdict(score > best)}\n    {listed(criteria)}", flush=True)


def show_real_time():
    mpc = {"controller.kind": "mpc", "loop.rate": 200}
    times = solve_times(rig.load(preset_path("acrobot"), mpc))
    p50, p99 = 1e6 * np.percentile(times, (50, 99))
    print(f"MPC solve, of {len(times)}: median {p50:.0f} µs, 99th percentile {p99:.0f} µs", end=" ")
    print(f"(200 Hz allows 5000) {verdict(p99 < 5000)}", flush=True)
    runs = [(name, None) for name in preset_names() if rig.load(preset_path(name)).plan]
    for name, changes in [*runs, ("acrobot", mpc)]:
        up, summary = in_real_time(name, changes)
        missed, ticks = summary["missed_ticks"], summary["ticks"]
        held = not changes or missed <= 0.01 * ticks
        print(f"{name} on its twin{', MPC at 200 Hz' if changes else ''}:", end=" ")
        print(f"{'up' if up else 'not up'}, {missed} of {ticks} ticks missed", end=" ")
        print(verdict(up and held), flush=True)


def show_robustness():
    for kind in ("tvlqr", "mpc"):
        for name, (target, best) in ROBUSTNESS.items():
            rates = Robustness(board(name, {"controller.kind": kind})).rates()
            score = np.mean(list(rates.values()))
            print(f"{name} robustness, {kind}: {score:.3f} (their TVLQR {target},", end=" ")
            print(f"best {best}) {verdict(score >= target)}\n    {listed(rates)}", flush=True)


PARTS = {
    "performance": show_performance,
    "real-time": show_real_time,
    "robustness": show_robustness,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS)
    only = parser.parse_args().only
    for name in [only] if only else PARTS:
        PARTS[name]()


if __name__ == "__main__":
    main()
