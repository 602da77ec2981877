"""A twin and the loop taking turns in virtual time, over real bytes."""

from rig._safety.faults import Fault
from sim._twin.twin import Cable, Twin


class LockStep:
    """Both the clock and the link: waiting on either runs the twin."""

    virtual = True

    def __init__(self, twin: Twin) -> None:
        self.twin = twin
        self._time = 0.0
        self._ticked = 0.0  # when the twin last ran
        self._inbox = bytearray()
        self.others = [_OtherLink(self, cable) for cable in twin._others]

    def now(self) -> float:
        return self._time

    def sleep_until(self, deadline: float) -> None:
        while self._step(deadline):
            pass

    def read(self, deadline: float) -> bytes:
        while self.twin.plugged and not self._inbox and self._step(deadline):
            pass
        _check_cable(self.twin)
        data = bytes(self._inbox)
        self._inbox.clear()
        return data

    def write(self, data: bytes) -> None:
        _check_cable(self.twin)
        self._inbox += self.twin.receive(data)

    def close(self) -> None:
        """The twin outlives the link, as a device does."""

    def _step(self, deadline: float) -> bool:
        """Run the twin's next tick if it is due by `deadline`; otherwise go to `deadline`."""
        due = self._ticked + self.twin.period
        if due > deadline + 1e-3 * self.twin.period:  # the slack absorbs rounding
            self._time = max(self._time, deadline)
            return False
        self._ticked = due
        self._time = max(self._time, due)
        self._inbox += self.twin.tick()
        return True


class _OtherLink:
    """To a further device of the same rig, on the same clock."""

    def __init__(self, clock: LockStep, cable: Cable) -> None:
        self._step, self._cable = clock._step, cable

    def read(self, deadline: float) -> bytes:
        cable = self._cable
        while cable.twin.plugged and not cable.sent and self._step(deadline):
            pass
        _check_cable(cable.twin)
        return cable.take()

    def write(self, data: bytes) -> None:
        _check_cable(self._cable.twin)
        self._cable.sent += self._cable.twin.receive(data)

    def close(self) -> None:
        pass


def _check_cable(twin: Twin) -> None:
    if not twin.plugged:
        raise Fault("link-lost", "The port was closed.")
