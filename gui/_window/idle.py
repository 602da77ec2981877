"""The readings that come while the motors are off."""

import time
from typing import Any

import numpy as np

from gui._window.recording import Recording
from rig._child import Message
from rig._file.bench import Bench
from rig._log.channel import Channel
from rig._log.run import Header

_STALE = 0.5  # s without a reading


class IdleReadings:
    def __init__(self, device: Message, bench: Bench) -> None:
        """`device` is what the loop's process says on connecting."""
        channels = tuple(Channel(*each) for each in device["channels"])
        info: dict[str, Any] = {"simulated": device["simulated"]}
        self.recording = Recording.idle(Header(channels, bench._resolved(), info), bench)
        self.homed = False
        self._origin: float | None = None
        self._heard = time.monotonic()

    @property
    def silence(self) -> float:
        """s since the last reading, once that is long enough to matter; otherwise 0."""
        waited = time.monotonic() - self._heard
        return waited if waited > _STALE else 0.0

    def resume(self) -> None:
        """After a run, during which none came."""
        self._heard = time.monotonic()

    def add(self, reading: Message) -> None:
        row = np.array([reading["row"]], float)
        if self._origin is None:
            self._origin = row[0, 0]
        row[0, 0] -= self._origin
        self.recording.append(row)
        self.homed, self._heard = reading["homed"], time.monotonic()
