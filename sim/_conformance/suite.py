"""The conformance suite: pytest classes that hold a driver to its contract, in virtual time."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from rig._device.clock import VirtualClock
from rig._device.driver import Sample
from rig._errors import RigError
from rig._file.bench import Bench
from rig._loop.connection import Connection
from rig._loop.loop import Loop
from rig._loop.session import perform
from rig._safety.faults import Fault
from sim._conformance.fault_run import Follower, fault_run, for_following
from sim._plant.driver import SimulatedDriver
from sim._plant.plant import Plant
from sim._twin.faults import FaultyTwin
from sim._twin.lockstep import LockStep
from sim._twin.serve import twin_for
from sim._twin.twin import Twin

_POSTURE = (-0.7, 0.4, -0.2, 0.6, -0.5, 0.3, -0.1, 0.8)  # rad


class _Connected:
    """A connected driver, and the plant behind it."""

    def __init__(self, connection: Connection, plant: Plant, twin: Any = None) -> None:
        self.connection, self.plant, self.twin = connection, plant, twin
        self.bench, self.driver, self.device = (
            connection.bench,
            connection.driver,
            connection.device,
        )
        self.period = self.bench.loop.period
        # An effort for each joint that is well within its limits, and the current that it gives.
        self.effort, self.flow = [], []
        for joint, way in zip(self.bench.joint, itertools.cycle((1, -1)), strict=False):
            effort, resistance = 0.0, 1.0
            if (motor := joint.motor) and motor.mode == "voltage":
                resistance = motor.resistance or 1.0
                effort = min(motor.max_voltage or 12, (motor.max_current or 100) * resistance)
            elif motor:
                effort = (motor.max_current if motor.mode == "current" else motor.max_torque) or 1
            self.effort.append(way * 0.3 * effort)
            self.flow.append(way * 0.3 * effort / resistance)

    def ticks(self, seconds: float, effort: Sequence[float] | None = None) -> list[Sample]:
        """Read for so long, and for at least five periods, answering with `effort` if given."""
        samples, now = list[Sample](), self.connection.clock.now
        end = now() + max(seconds, 5 * self.period)
        for _ in range(round(100 * (end - now()) / self.period)):
            if new := self.driver.read():
                samples += new
                if effort is not None:
                    self.driver.write(effort)
            if now() >= end:
                return samples
        pytest.fail("read() returns at once. It must wait for the next tick.")

    def drive(self) -> None:
        self.driver.arm(None)
        self.ticks(0.05, self.effort)
        assert self.driven, "the plant got no effort after arm() and write()"

    def wait(self, seconds: float) -> None:
        self.connection.clock.sleep_until(self.connection.clock.now() + seconds)

    @property
    def driven(self) -> bool:
        return self.plant.enabled and any(body.command for body in self.plant.world.body)

    def is_true(self, q: Sequence[float], slack: float = 0.0) -> bool:
        steps = [2e-3 + slack + self.bench.resolution(j) for j in range(self.plant.n)]
        return len(q) == self.plant.n and all(abs(np.subtract(q, self.plant.sense().q)) <= steps)


class ContractTests:
    """What needs no link. On its own, it tests the simulated driver."""

    def bench(self) -> Bench:
        """A rig file that names the driver, with its motors' constants."""
        raise NotImplementedError("Define bench(self), and return rig.load(...) from it.")

    @contextlib.contextmanager
    def _connect(self, bench: Bench) -> Iterator[_Connected]:
        driver = SimulatedDriver()
        with Connection(bench, clock=VirtualClock(), driver=driver) as connection:
            yield _Connected(connection, driver.plant)

    @pytest.fixture
    def held(self) -> Iterator[_Connected]:
        """With every shaft clamped, away from zero."""
        bench = for_following(self.bench())
        n = len(bench.joint)
        changes = {"sim.held": list(range(1, n + 1)), "sim.position": _POSTURE[:n]}
        with self._connect(bench.replace(changes)) as connected:
            yield connected

    @pytest.fixture
    def free(self) -> Iterator[_Connected]:
        with self._connect(for_following(self.bench())) as connected:
            yield connected

    def test_it_reads_while_stopped_and_drives_nothing(self, held: _Connected) -> None:
        samples = held.ticks(0.1)
        assert samples and not held.driven
        assert all(held.is_true(sample.q) for sample in samples)

    def test_samples_hold_what_the_device_declares(self, held: _Connected) -> None:
        held.drive()
        sample, device, n = held.ticks(0, held.effort)[-1], held.device, held.plant.n
        assert len(sample.v) == n or not device.measures_velocity
        assert len(sample.effort) == n or not device.measures_effort
        assert len(sample.limited) in (0, n) and not any(sample.limited)
        assert len(sample.extra) == len(device.channels)

    def test_one_sample_comes_each_period(self, held: _Connected) -> None:
        held.drive()
        times = [sample.t for sample in held.ticks(30 * held.period, held.effort)]
        assert len(times) >= 28
        assert np.diff(times) == pytest.approx(held.period, rel=0.25)

    @pytest.mark.parametrize("way", [1, -1])
    def test_efforts_keep_their_sign_and_size(self, held: _Connected, way: int) -> None:
        held.driver.arm(None)
        sample = held.ticks(0.1, [way * effort for effort in held.effort])[-1]
        expected = pytest.approx([way * flow for flow in held.flow], rel=0.05, abs=0.02)
        assert list(held.plant.sense().effort) == expected
        assert not held.device.measures_effort or list(sample.effort) == expected

    def test_it_closes_a_loop_and_ends_stopped(self, free: _Connected) -> None:
        run = perform(Loop(free.connection, [Follower()]), 0.8).read()
        assert run.status == "completed", run.fault
        free.wait(2 * free.period)
        assert not free.driven
        for j in (j + 1 for j, joint in enumerate(free.bench.joint) if joint.motor):
            assert np.abs(run[f"q{j}"] - run[f"q_ref{j}"]).max() < 0.2
            assert run[f"q{j}"][-1] == pytest.approx(free.plant.world.q[j - 1], abs=0.05)
            travel = np.trapezoid(run[f"v{j}"], run["t"])
            assert travel == pytest.approx(run[f"q{j}"][-1], rel=0.1)

    def test_stop_works_at_any_time_and_twice(self, held: _Connected) -> None:
        held.driver.stop()
        held.drive()
        held.driver.stop()
        held.wait(2 * held.period)
        assert not held.driven
        held.driver.stop()
        assert held.ticks(0.05) and not held.driven

    def test_arming_again_starts_from_zero_effort(self, held: _Connected) -> None:
        held.drive()
        held.driver.stop()
        held.ticks(0.05)
        held.driver.arm(None)
        held.wait(min(0.02, held.bench.driver.watchdog / 2))
        assert list(held.plant.sense().effort) == pytest.approx([0] * held.plant.n, abs=0.02)


class DriverTests(ContractTests):
    """The conformance suite for drivers. Later releases may add tests to it.

    Derive a class whose name starts with Test, and write `bench` and `twin`.

    Attributes:
        checksummed: Set it to False if a damaged byte on your link can pass as a wrong number.
    """

    checksummed = True

    def twin(self, bench: Bench) -> Twin:
        """Return the device's `Twin`. A driver whose twin is installed need not define this.

        Args:
            bench: The rig that the twin simulates.
        """
        return twin_for(bench)

    @contextlib.contextmanager
    def _connect(self, bench: Bench, faults: Sequence[str] = ()) -> Iterator[_Connected]:
        twin = FaultyTwin(self.twin(bench), faults)
        link = LockStep(twin)
        with contextlib.closing(twin), Connection(bench, link=link, clock=link) as connection:
            yield _Connected(connection, twin.plant, twin)

    def test_a_silent_port_is_refused(self) -> None:
        with pytest.raises(RigError), self._connect(self.bench(), ["drop=1"]):
            pass

    def test_the_watchdog_from_both_sides(self, held: _Connected) -> None:
        if (watchdog := held.device.watchdog) is None:
            held.drive()  # it has none, and says so: on hardware, the rig file must consent
            return
        held.drive()
        held.wait(watchdog - 3 * held.period)
        assert held.driven, "the watchdog tripped early"
        held.ticks(2 * watchdog, held.effort)
        held.wait(watchdog + 2 * held.period)
        assert not held.driven, "the watchdog did not turn the motors off"
        with pytest.raises(Fault, match="watchdog"):
            held.ticks(0.2, held.effort)
        held.wait(2 * held.period)
        assert not held.driven, "commands that resumed restarted the motors"
        held.driver.stop()
        held.drive()

    def test_an_unplugged_link_is_named_and_stop_survives_it(self, held: _Connected) -> None:
        held.drive()
        held.twin.inject("unplug@0")
        with pytest.raises(Fault, match="link-lost"):
            held.ticks(0.05, held.effort)
        with contextlib.suppress(Fault):
            held.driver.stop()

    def test_silence_gives_no_samples_and_never_blocks(self, held: _Connected) -> None:
        held.drive()
        held.twin.inject("drop=1")
        now, samples = held.connection.clock.now, list[Sample]()
        with contextlib.suppress(Fault):
            for _ in range(20):
                began = now()
                samples += held.driver.read()
                assert now() - began <= 2.01 * held.period
        assert len(samples) <= 1  # one may have been on its way

    def test_damaged_bytes_give_no_wrong_or_repeated_sample(self, held: _Connected) -> None:
        held.drive()
        for fault in ("drop", "corrupt", "repeat") if self.checksummed else ("repeat",):
            held.twin.inject(f"{fault}={0.05 if fault == 'repeat' else 0.001}")
        samples = held.ticks(300 * held.period, held.effort)
        assert len(samples) > 100
        assert all(held.is_true(sample.q) for sample in samples)
        assert all(a.t < b.t for a, b in itertools.pairwise(samples))

    def test_a_reboot_stops_the_run_and_the_motors_stay_off(self, free: _Connected) -> None:
        free.twin.inject("reboot@0.2")
        outcome = perform(Loop(free.connection, [Follower()]), 1.5)
        free.wait(2 * free.period)
        assert outcome.fault and not free.driven

    @pytest.mark.parametrize("seed", range(12))
    def test_a_random_fault_ends_safely(self, seed: int, tmp_path: Path) -> None:
        twin = self.twin(for_following(self.bench()))
        verdict = fault_run(twin, seed, tmp_path / "run.mcap", self.checksummed, seed % 2 == 1)
        assert not verdict.problems, verdict
