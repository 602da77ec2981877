"""The tick as plain Python, on namespaces: a test sets any state, and compiles nothing."""

from types import SimpleNamespace

import numpy as np

from rig._device.driver import Device
from rig._loop.ticker import Ticker
from rig._safety.faults import Trip
from rig._tick.steps import after, before


def namespace(record):
    def convert(row):
        fields = {name: row[name] for name in row.dtype.names}
        if "joint" in fields:
            fields["joint"] = [convert(joint) for joint in fields["joint"]]
        return SimpleNamespace(**fields)

    return convert(record.array.copy()[0])


class Tick:
    def __init__(self, bench, controller=None, homed=True, measures_effort=False):
        device = Device("test", measures_velocity=True, measures_effort=measures_effort)
        ticker = Ticker(bench, device, [controller])
        ticker.start(None, [0.0, 0.0] if homed else None)
        self.s, self.m = namespace(ticker.tick), namespace(ticker.model._record)
        self.joint, self._table = self.s.joint[0], ticker.table

    def sample(self, q=0.0, v=0.0, effort=0.0, limited=False):
        """Each is one value for all joints, or a pair."""
        for j, joint in enumerate(self.s.joint[: int(self.m.n)]):
            values = (np.broadcast_to(np.float64(x), 2)[j] for x in (q, v, effort, limited))
            joint.raw_q, joint.raw_v, joint.raw_effort, joint.raw_limited = values
        before(self.s, self.m, self._table, self.s.ticks * self.s.period)
        return self

    def request(self, *requests):
        for joint, request in zip(self.s.joint, requests, strict=False):
            joint.request = np.float64(request)
        with np.errstate(all="ignore"):
            after(self.s, self.m, True)
        return self

    @property
    def fault(self):
        return Trip(int(self.s.trip)).fault if self.s.trip else None

    @property
    def commands(self):
        return [joint.command for joint in self.s.joint[: int(self.m.n)]]
