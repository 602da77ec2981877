"""What the twins of other makers' drives share."""

import math
from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

from drivers._polled import Polled
from rig._device.driver import check_modes
from rig._file.bench import Bench
from rig._file.plugins import create
from sim._twin.twin import Twin

D = TypeVar("D", bound=Polled)

TWIN = b"torquebench-twin"  # given where a real drive gives its own name
_RESTART = 0.02  # s of silence; a real drive takes longer
_LONGEST_LINE = 1024  # bytes


class Spring(NamedTuple):
    """A drive's own loop, as `Plant.command_springs` takes it: in rad, s and N m."""

    target: float
    speed: float
    stiffness: float
    damping: float
    feed_forward: float
    low: float
    high: float


class DriveTwin(Twin, Generic[D]):
    """`keys` is the rig file's driver, unconnected: the drive is set up as the file says."""

    driver: type[D]
    counts_from_start = True  # a restart loses the position

    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        self.keys = create(bench, "driver", self.driver)
        self.keys.bench = bench
        check_modes(bench, self.keys)
        self.joints = range(len(bench.joint))
        self.plant.measures_effort = True
        self.plant.warm()
        self.state = self.plant.sense()
        self.origin = [0.0 for _ in self.joints]  # the `state.q` that reads as 0
        self._started = -1.0  # s on the plant's clock
        self._partial = b""
        self._commanded = -math.inf
        self.boot()

    def boot(self) -> None:
        """Take the state that the drive has when its power comes on."""
        raise NotImplementedError

    def hear(self, data: bytes) -> bytes:
        raise NotImplementedError

    def regulate(self) -> Sequence[float | Spring | None]:
        """Each joint's effort or spring over the coming period, or None where its motor is off."""
        raise NotImplementedError

    @property
    def uptime(self) -> float:
        return self.plant.time - self._started

    @property
    def supply(self) -> float:
        volts = (joint.supply for joint in self.plant.model.joint)
        return next((v for v in volts if 0 < v < math.inf), 24.0)

    def position(self, j: int) -> float:
        return self.state.q[j] - self.origin[j]

    def expired(self, since: float, timeout: float) -> bool:
        return self.plant.time - since > timeout * (1 - 1e-9)

    def receive(self, data: bytes) -> bytes:
        if self.uptime < 0 or not data:
            return b""
        reply = self.hear(data)
        self._apply()
        return reply

    def tick(self) -> bytes:
        self._apply()
        efforts = [effort for effort in self._efforts if not isinstance(effort, Spring)]
        if len(efforts) < len(self._efforts):
            self.plant.command_springs([_as_spring(effort) for effort in self._efforts])
        elif self.plant.enabled:
            self.plant.command([effort or 0.0 for effort in efforts])
        self.plant.advance(self.period)
        self.state = self.plant.sense()
        return b""

    def reboot(self) -> None:
        self._started, self._partial = self.plant.time + _RESTART, b""
        if self.counts_from_start:
            self.origin = list(self.state.q)
        self.boot()
        self._apply()

    def lines(self, data: bytes) -> list[bytes]:
        """The lines that these bytes complete."""
        *lines, partial = (self._partial + data).replace(b"\r", b"\n").split(b"\n")
        self._partial = partial[-_LONGEST_LINE:]
        return [line for line in lines if line]

    def note_command(self) -> None:
        """With no enable to mark a run's start, the plant is let go once commands keep coming."""
        if 0 < self.plant.time - self._commanded < 2.5 * self.period:
            self.plant.enable()
        self._commanded = self.plant.time

    def assumed_watchdog(self) -> tuple[float, bytes]:
        """For a drive whose watchdog cannot be asked about: the twin's, and its name with it.

        Where the rig file consents to having none, the twin shows what that means.
        """
        if self.bench.safety.without_watchdog:
            return math.inf, TWIN
        return self.bench.driver.watchdog, b"%s watchdog=%.6f" % (TWIN, self.bench.driver.watchdog)

    def _apply(self) -> None:
        self._efforts = self.regulate()
        driven = any(effort is not None for effort in self._efforts)
        if driven != self.plant.enabled:
            (self.plant.enable if driven else self.plant.disable)()


def _as_spring(effort: float | Spring | None) -> Spring:
    if isinstance(effort, Spring):
        return effort
    return Spring(0.0, 0.0, 0.0, 0.0, effort or 0.0, -math.inf, math.inf)
