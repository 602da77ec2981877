"""The contract between the loop and whatever moves the motors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from rig._device.clock import Clock
from rig._device.link import Link
from rig._file.bench import Bench
from rig._file.parameters import Configurable
from rig._log.channel import Channel


class Sample(NamedTuple):
    """One reading of every joint, in SI at the joint.

    Directions and zero are the device's own: the loop applies `encoder.sign`, `motor.sign`
    and the homed zero.
    """

    t: float  # s, on the clock that paces the loop; any origin
    q: Sequence[float]
    v: Sequence[float] = ()  # if `Device.measures_velocity`
    effort: Sequence[float] = ()  # A, or N m in torque mode; if `Device.measures_effort`
    limited: Sequence[bool] = ()  # the drive itself is holding this joint's effort back
    extra: Sequence[float] = ()  # one value for each of `Device.channels`


@dataclass(frozen=True)
class Device:
    """What a driver found on connecting."""

    description: str
    simulated: bool = False
    watchdog: float | None = None  # s, as the device confirmed it; None if it has none
    measures_velocity: bool = False
    measures_effort: bool = False  # with its sign
    channels: tuple[Channel, ...] = ()  # such as supply, temperature1 or load1


class Driver(Configurable, contract=True):
    """One kind of device. Its annotated attributes are its keys in `[driver]`.

    The order of calls is `connect`; then any number of runs, each `arm`, `read` and `write`
    by turns, and `stop`; then `close`. `read` works while stopped too. Before arming, a
    problem is a `RigError`; once armed, a `Fault`.
    """

    default_baud: ClassVar[int | None] = 115200  # None: the driver needs no port
    modes: ClassVar[tuple[str, ...]] = ("voltage", "current", "torque")

    # These are set before `connect`.
    bench: Bench
    link: Link
    clock: Clock

    def connect(self) -> Device:
        """Greet and configure the device, and leave its motors off."""
        raise NotImplementedError

    def arm(self, zero: Sequence[float] | None) -> None:
        """Clear old faults, start the device's watchdog and enable the motors at zero effort.

        `zero` is the `Sample.q` at which each joint's angle is 0, for a device that enforces
        travel limits itself. It is None while the rig is not yet homed.
        """
        raise NotImplementedError

    def read(self) -> Sequence[Sample]:
        """Wait for the next tick, and return the new samples, oldest first.

        A reply that is lost, late or damaged gives no sample, never a made-up one. Return
        empty-handed rather than block: the loop decides when the link is lost.
        """
        raise NotImplementedError

    def write(self, effort: Sequence[float]) -> None:
        """Apply one finite, limited effort a joint: V, A or N m, as `motor.mode` says."""
        raise NotImplementedError

    def stop(self) -> None:
        """Send zero and turn every motor off. It may be called at any time, and twice."""
        raise NotImplementedError

    def round_trip(self) -> float | None:
        """While stopped, time one exchange that changes nothing: s, or infinite with no answer.

        It is optional. Without it, the link's delay goes unmeasured.
        """
        return None

    def close(self) -> None:
        """Let go of anything but the link, which the loop closes."""
