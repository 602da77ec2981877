"""What every twin is: the simulated plant behind one device's bytes."""

import math
from collections.abc import Sequence

from rig._device.driver import Sample
from rig._file.bench import Bench
from sim._plant.plant import Plant


class WiredPlant(Plant):
    """The plant, with encoders that can fail. Its samples have the load motor after the joints."""

    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        self._read = self.drives.sensors
        self.stalled: dict[int, float] = {}  # by joint, the reading that it is stuck at
        self.slipped: dict[int, float] = {}  # by joint, how far its reading is out

    @property
    def driven(self) -> bool:
        return self.enabled and any(body.command for body in self.drives.world.body)

    def sense(self) -> Sample:
        sample = super().sense()
        if not (self.stalled or self.slipped):
            return sample
        inner = self.physics.inner  # the device's own loop has the same encoders
        inner.stalled[:] = [self.stalled.get(j, math.nan) for j in range(self.n)]
        inner.slipped[:] = [self.slipped.get(j, 0.0) for j in range(self.n)]
        q = [self.stalled.get(j, q) + self.slipped.get(j, 0.0) for j, q in enumerate(sample.q)]
        v = [0.0 if j in self.stalled else v for j, v in enumerate(sample.v)]
        return sample._replace(q=q, v=v)


class Twin:
    """A device's side of its protocol, in front of the simulated plant. Derive from it.

    It has no clock and no port. Its host calls `tick` once in each `period`.

    Attributes:
        bench: The rig.
        plant: The simulated plant. It has `enable()`, `disable()`, `enabled`, `command(effort)`,
            `advance(dt)`, `sense()` and `time`.
        period: The time between ticks, in s.
        plugged: Once this is false, the host takes the port away, but goes on calling `tick`.
    """

    plugged = True
    _others: Sequence["Cable"] = ()  # the rig's further devices, which `tick` runs too
    plant: WiredPlant

    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        if "plant" not in vars(self):  # one of several is given its share beforehand
            self.plant = WiredPlant(bench)
        self.period = bench.loop.period  # s

    def receive(self, data: bytes) -> bytes:
        """Take bytes from the computer, and return any immediate reply.

        Args:
            data: The bytes that have arrived, which need not be a whole message.
        """
        raise NotImplementedError

    def tick(self) -> bytes:
        """Advance the plant and the device by one period, and return what it sends."""
        raise NotImplementedError

    def reboot(self) -> None:
        """Behave as the device does when its power dips."""
        raise NotImplementedError

    def close(self) -> None:
        """Let go of whatever the twin holds."""

    def _has_command(self) -> bool:
        """Whether the host has answered its newest state, so that `tick` need not wait."""
        return False


class Cable:
    """A twin, and what it has sent that its host has not yet taken."""

    def __init__(self, twin: Twin) -> None:
        self.twin, self.sent = twin, b""

    def take(self) -> bytes:
        sent, self.sent = self.sent, b""
        return sent
