"""The tick as plain Python, on its own records: a test sets any state, and compiles no tick."""

import numpy as np

from rig._control.law import Stepped
from rig._device.driver import Device, Sample, load_channels
from rig._loop.ticker import Ticker
from rig._safety.faults import Trip
from rig._tick.tick import tick


class Tick:
    """The test makes the requests. `output` says whether they are torques, voltages or currents."""

    def __init__(self, bench, output="torque", homed=True, measures_effort=False, channels=()):
        if bench.load_motor:
            channels = (*channels, *load_channels(bench, True, False))
        device = Device(
            "test", measures_velocity=True, measures_effort=measures_effort, channels=channels
        )
        law = Stepped()
        law._output = output
        self._ticker = ticker = Ticker(bench, device, [law])
        ticker.start(None, [0.0] * ticker.n if homed else None)
        self.s = s = ticker.records
        self.m, self.limits, self.command = s.model, s.limits, s.command
        self.drives = ticker.drives  # with the load motor, for a test that calls one step itself
        self.check_plausibility(())

    def check_plausibility(self, kinds):
        """None is checked unless named here, since most tests leap from one state to another."""
        for kind in ("jump", "stall", "runaway"):
            setattr(self.s.settings, f"checks_{kind}", kind in kinds)

    def sample(self, q=0.0, v=0.0, effort=0.0, limited=False, extra=()):
        """Each is one value for all joints, or one for each."""
        t = self.s.time.ticks * self.s.settings.period
        values = (np.broadcast_to(np.float64(x), self.m.n) for x in (q, v, effort, limited))
        self._ticker.sense(Sample(t, *values, extra), t)
        return self._tick(waiting=False)

    def request(self, *requests):
        self.s.interface.request[: len(requests)] = requests
        return self._tick(waiting=True)

    def _tick(self, waiting):
        self.s.time.waiting = waiting
        with np.errstate(all="ignore"):
            tick.function([self.s], self._ticker.knots)
        return self

    @property
    def fault(self):
        return Trip(self.s.latch.trip).fault if self.s.latch.trip else None

    @property
    def commands(self):
        return self.command.output.tolist()

    def interval(self, joint=0):
        return self.limits.low[joint], self.limits.high[joint]

    def sent(self, joint=0):
        """The torque, and the limit that bit."""
        return self.command.tau_sent[joint], self.command.limit[joint]
