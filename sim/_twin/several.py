"""The twins of all of a rig's devices, on one plant."""

import re
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

from rig._device.driver import Sample
from rig._device.several import Several
from rig._file.bench import Bench
from rig._file.devices import Share, shares
from sim._plant.inner import InnerLoop
from sim._twin.twin import Cable, Twin, WiredPlant


class Twins(Twin):
    """By itself it is the first device. The rest are its `_others`.

    Each twin's `tick` commands, advances and then senses. The plant may move only once all have
    commanded, so where one advances, the next one's tick is run, and the last moves the plant.
    """

    def __init__(self, bench: Bench, twin_class: Callable[[Bench], type[Twin]]) -> None:
        super().__init__(bench)
        Several(bench)  # refuse what the drivers would
        self.plant.warm()
        self.plant.measures_effort = True  # each device decides whether it does
        self.sample, self.efforts = self.plant.sense(), [0.0] * len(bench._drives)
        self._cables = []
        for share in shares(bench):
            twin = object.__new__(kind := twin_class(share.bench))
            twin.plant = _SharedPlant(self, share)
            kind.__init__(twin, share.bench)
            self._cables.append(Cable(twin))
        self._first, *self._others = self._cables
        self._waiting = iter(self._cables)

    def receive(self, data: bytes) -> bytes:
        return self._first.twin.receive(data)

    def tick(self) -> bytes:
        periods = [_innermost(cable.twin).period for cable in self._cables]
        if changed := [period for period in periods if period != self.period]:
            self.period = changed[0]  # its host has set another rate
            for cable in self._cables:
                _innermost(cable.twin).period = self.period
        self._waiting = iter(self._cables)
        self.tick_next()
        return self._first.take()

    def tick_next(self) -> None:
        if cable := next(self._waiting, None):
            sent = cable.twin.tick()
            cable.sent += sent
            return
        if self.plant.enabled:
            self.plant.command(self.efforts)
        self.plant.advance(self.period)
        self.sample = self.plant.sense()

    def reboot(self) -> None:
        self._first.twin.reboot()

    def close(self) -> None:
        for cable in self._cables:
            cable.twin.close()


def _innermost(twin: Twin) -> Twin:
    return getattr(twin, "twin", twin)  # inside any faults


class _SharedPlant(WiredPlant):
    """The motors and sensors of one device, numbered as that device has them."""

    def __init__(self, twins: Twins, share: Share) -> None:
        self._twins, self._whole, self._own = twins, twins.plant, share.drives
        self.bench, self.n, self._on = share.bench.plant, len(share.drives), False
        self.measures_effort = "effort" in self.bench.sim.sensors
        drives = self._whole.drives
        self.physics = _having(inner=InnerLoop(self.n))  # which such a rig never closes
        self.model = _having(joint=[drives.model.joint[j] for j in self._own])
        self.world = _having(body=[drives.world.body[j] for j in self._own])
        self._places, channels = [], []
        for k, channel in enumerate(self._whole.channels):
            if name := self._name(channel.name, share):
                self._places.append(k)
                channels.append(channel._replace(name=name))
        self.channels = tuple(channels)
        self.disable()

    def _name(self, name: str, share: Share) -> str | None:
        """This device's name for one of the plant's channels, if it has that."""
        if name in share.sources or (name == "supply" and self._own):
            return name
        match = re.fullmatch(r"(temperature|load)(\d)", name)
        if match and (j := int(match[2]) - 1) in self._own:
            return f"{match[1]}{self._own.index(j) + 1}"
        return None

    @property
    def time(self) -> float:  # type: ignore[override]
        return self._whole.time

    @property
    def enabled(self) -> bool:
        return self._on if self._own else self._whole.enabled

    @property
    def driven(self) -> bool:
        return self._on and any(body.command for body in self.world.body)

    def enable(self) -> None:
        self._whole.enable()
        self._on = True
        for body in self.world.body:
            body.off = False

    def disable(self) -> None:
        self._on, whole = False, self._whole
        for j, body in zip(self._own, self.world.body, strict=True):
            body.off, body.command, self._twins.efforts[j] = True, 0.0, 0.0
            whole.drives.inputs.efforts[:, j] = 0.0  # those still on their way
        if all(body.off for body in whole.drives.world.body):
            whole.disable()

    def command(self, effort: Sequence[float]) -> None:
        for j, value in zip(self._own, effort, strict=False):
            self._twins.efforts[j] = value

    def advance(self, dt: float) -> None:
        self._twins.tick_next()

    def sense(self) -> Sample:
        t, q, v, effort, _, extra = self._twins.sample
        q, v, effort = ([values[j] for j in self._own] for values in (q, v, effort))
        readings = [extra[k] for k in self._places]
        return Sample(t, q, v, effort if self.measures_effort else (), (), readings)

    def set_supply(self, share: float, only: Sequence[int] | None = None) -> None:
        self._whole.set_supply(share, self._own)

    def warm(self) -> None:
        pass


def _having(**fields: Any) -> Any:
    """What twins read of a record."""
    return SimpleNamespace(**fields)
