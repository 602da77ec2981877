"""The USB bridge between a board and the host, which holds the board's bytes back in batches."""

import math
from typing import NamedTuple

from rig._errors import RigError, suggest
from sim._twin.twin import Twin

_FINEST = 1e-3  # s: one USB frame


class Profile(NamedTuple):
    interval: float  # s between the times that it sends whatever it holds
    full: int  # bytes at which it sends without waiting
    packets: bool  # it then sends only that many, and starts its interval afresh


PROFILES = {
    "16u2": Profile(4.096e-3, 97, packets=False),  # a genuine Uno or Mega
    "ftdi": Profile(16e-3, 62, packets=True),  # with the latency timer as it comes
    "ftdi-1ms": Profile(1e-3, 62, packets=True),
    "native": Profile(1e-3, 64, packets=False),
}


class UsbBridge(Twin):
    """Any twin, behind a bridge. Bytes from the host pass at once."""

    def __init__(self, twin: Twin, profile: str) -> None:
        if profile.lower() not in PROFILES:
            raise RigError(f"'{profile}' is not a known USB bridge. {suggest(profile, PROFILES)}")
        self.twin, self.bench, self.plant = twin, twin.bench, twin.plant
        self._others = twin._others
        self._profile = PROFILES[profile.lower()]
        self._held = b""
        self._waited = 0.0  # s since it last sent
        self._begin_period()

    def receive(self, data: bytes) -> bytes:
        self._held += self.twin.receive(data)
        return b""

    def tick(self) -> bytes:
        interval, full, packets = self._profile
        sent = b""
        self._waited += self.period
        if self._waited >= interval - 1e-9:
            sent, self._held = self._held, b""
            self._waited -= interval
        self._parts -= 1
        if not self._parts:
            self._held += self.twin.tick()
            self._begin_period()
        if len(self._held) >= full:
            size = len(self._held) // full * full if packets else len(self._held)
            sent, self._held = sent + self._held[:size], self._held[size:]
            self._waited *= not packets
        return sent

    def reboot(self) -> None:
        self.twin.reboot()

    def close(self) -> None:
        self.twin.close()

    def _begin_period(self) -> None:
        """Cut the twin's period into parts, so that a slow twin's bytes still leave on time."""
        self._parts = math.ceil(self.twin.period / _FINEST - 1e-6)
        self.period = self.twin.period / self._parts
