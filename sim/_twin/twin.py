"""What every twin is: the simulated plant behind one device's bytes."""

from rig._file.bench import Bench
from sim._plant.plant import Plant


class Twin:
    """It has no clock and no port: its host calls `tick` once a `period`."""

    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.plant = Plant(bench)
        self.period = bench.loop.period  # s

    def receive(self, data: bytes) -> bytes:
        """Take bytes from the host, and return any immediate reply."""
        raise NotImplementedError

    def tick(self) -> bytes:
        """Advance the plant and the device by one period, and return what it sends."""
        raise NotImplementedError

    def reboot(self) -> None:
        """Behave as the device does when its power dips."""
        raise NotImplementedError

    def close(self) -> None:
        """Let go of whatever the twin holds."""
