"""The contract between the loop and whatever moves the motors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

from rig._device.clock import Clock
from rig._device.link import Link
from rig._file.bench import Bench
from rig._file.parameters import Configurable
from rig._log.channel import Channel

# Periods for which a streaming device waits for a sample, where another keeps the tick.
FOLLOWERS_WAIT = 0.5


class Sample(NamedTuple):
    """One reading of every joint, in SI at the joint.

    Directions and zero are the device's own. The loop applies `encoder.sign`, `motor.sign` and the
    homed zero.

    Attributes:
        t: The time in s, on the clock that paces the loop. It may have any origin.
        q: The position of each joint, in rad.
        v: The speed of each joint in rad/s, if `Device.measures_velocity`.
        effort: The current of each motor in A, or its torque in N m in torque mode, if
            `Device.measures_effort`.
        limited: For each joint, whether the drive itself is holding its effort back.
        extra: One value for each of `Device.channels`.
    """

    t: float
    q: Sequence[float]
    v: Sequence[float] = ()
    effort: Sequence[float] = ()
    limited: Sequence[bool] = ()
    extra: Sequence[float] = ()


@dataclass(frozen=True)
class Device:
    """What a driver found on connecting.

    Attributes:
        description: A few words that name the device.
        simulated: Whether the other end says that it is a twin. This turns homing off.
        watchdog: The watchdog time in s, as the device confirmed it, or None if it has none.
        measures_velocity: Whether its samples have `v`.
        measures_effort: Whether its samples have `effort`, with its sign.
        channels: The other signals that it reports, such as `supply`, `temperature1` or `load1`.
    """

    description: str
    simulated: bool = False
    watchdog: float | None = None
    measures_velocity: bool = False
    measures_effort: bool = False
    channels: tuple[Channel, ...] = ()


def load_channels(bench: Bench, velocity: bool, effort: bool) -> list[Channel]:
    """What the load motor's drive reads, in its own directions. The loop is given it as extras."""
    load = bench.load_motor
    assert load
    units = {"q": "{q}", "v": "{q}/s" * velocity}
    units["effort"] = ("{tau}" if load.motor.mode == "torque" else "A") * effort
    return [Channel(f"load_{k}", bench._unit(u, load.joint - 1)) for k, u in units.items() if u]


class Driver(Configurable, contract=True):
    """One kind of device. Derive from it. Its annotated attributes are its keys in `[driver]`.

    The loop calls `connect`, then makes any number of runs, and then calls `close`. A run is `arm`,
    then `read` and `write` in turn, and then `stop`. `read` must work while stopped too. Raise
    `RigError` for a problem before arming, and `Fault` for one after.

    Attributes:
        default_baud: For you to set: the port's usual speed, or None if the driver needs no port.
        modes: For you to set: the values of `motor.mode` that the device takes.
        spring_bounds: For you to set if you write `write_springs`: "each" if the device keeps the
            low and the high bound separately, "symmetric" if it keeps only an equal and opposite
            pair, or "none".
        bench: The rig. Like `link` and `clock`, it is set before `connect`.
        link: The bytes to and from the device. `link.write(data)` sends, and `link.read(deadline)`
            returns what has arrived, waiting until the deadline for a first byte.
        clock: The time in s, through `clock.now()` and `clock.sleep_until(deadline)`.
        paces: False once connected, if another device of the rig keeps the tick. `read` must then
            give the present state, and not wait for a tick of its own.
    """

    default_baud: ClassVar[int | None] = 115200
    modes: ClassVar[tuple[str, ...]] = ("voltage", "current", "torque")
    spring_bounds: ClassVar[Literal["each", "symmetric", "none"] | None] = None

    bench: Bench
    link: Link
    clock: Clock
    paces: bool = True

    _polled = False  # it has no clock of its own

    def connect(self) -> Device:
        """Greet and configure the device, leave its motors off, and return a `Device`."""
        raise NotImplementedError

    def arm(self, zero: Sequence[float] | None) -> None:
        """Clear old faults, start the device's watchdog and enable the motors at zero effort.

        Args:
            zero: The `Sample.q` at which each joint's angle is 0, for a device that enforces travel
                limits itself. It is None while the rig is not yet homed.
        """
        raise NotImplementedError

    def read(self) -> Sequence[Sample]:
        """Wait for the next tick, and return the new samples, oldest first.

        A reply that is lost, late or damaged gives no sample, never a made-up one. Return
        empty-handed rather than block: the loop decides when the link is lost.
        """
        raise NotImplementedError

    def write(self, effort: Sequence[float]) -> None:
        """Send this tick's command.

        Args:
            effort: One value for each joint, in V, A or N m as `motor.mode` says. Each is finite,
                and within the limits.
        """
        raise NotImplementedError

    def write_springs(self, springs: Sequence[Sequence[float]]) -> None:
        """With `driver.on_board`, this is called in place of `write`. It is optional.

        Until the next command, the device applies
        clip(feed_forward + stiffness (target − q) + damping (speed − v), low, high), to which a
        voltage drive adds `motor.back_emf_compensation` of the back-EMF. Its mean effort over
        each tick goes in the channels `applied1`, `applied2` and so on.

        Args:
            springs: For each joint, (target, speed, stiffness, damping, feed_forward, low, high).
                Positions and speeds are as in `Sample`, and efforts as in `write`.
        """
        raise NotImplementedError

    def stop(self) -> None:
        """Send zero and turn every motor off. It may be called at any time, and twice."""
        raise NotImplementedError

    def round_trip(self) -> float | None:
        """While stopped, time one exchange that changes nothing: s, or infinite with no answer.

        It is optional. Without it, the link's delay goes unmeasured.
        """
        return None

    def _without_joints(self) -> "Driver | None":
        """The driver for such a device that has only sensors, if there can be one."""
        return self

    def close(self) -> None:
        """Let go of anything but the link, which the loop closes."""


def check_modes(bench: Bench, driver: Driver) -> None:
    for j, joint in enumerate(bench.joint):
        if joint.motor and joint.motor.mode not in driver.modes:
            modes = " or ".join(f'"{mode}"' for mode in driver.modes)
            remedy = f'Write mode = "{driver.modes[0]}" for each motor.'
            problem = f"the {bench.driver.kind} driver takes {modes}. {remedy}"
            raise bench._error(f"joint.{j + 1}.motor.mode", problem)
