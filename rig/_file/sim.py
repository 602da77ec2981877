"""The `[sim]` table: what only the simulated plant has."""

from typing import Any, Literal

from rig._file.joint import check_range
from rig._file.section import BadKey, Section, described, key

MOST_PUSHES = 32
LONGEST_DELAY = 1000  # ticks


class Noise(Section):
    """The standard deviations of the noise on what the simulated device measures."""

    position: tuple[float, ...] | None = key(
        None, "{q}", least=0, size="joints", doc="Noise on the position."
    )
    velocity: tuple[float, ...] | None = key(
        None, "{q}/s", least=0, size="joints", doc="Noise on the speed."
    )
    current: tuple[float, ...] | None = key(
        None, "A", least=0, size="joints", doc="Noise on the current."
    )
    torque: tuple[float, ...] | None = key(
        None, "{tau}", least=0, size="joints", doc="Noise on the torque."
    )


class Stop(Section):
    """The hard stops at the two ends of one joint's travel."""

    joint: int = described(1, "The number of the joint.")
    position: tuple[float, float] = key(
        unit="{q}", size=2, doc="Where the stops are, as [lowest, highest]."
    )
    stiffness: float | None = key(
        None, "{tau}/{q}", above=0, doc="By default, the joint rings on the stop at 800 rad/s."
    )
    damping: float | None = key(
        None, "{tau} s/{q}", least=0, doc="The default gives a damping ratio of 0.5."
    )

    def _check(self) -> None:
        check_range("position", self.position)


class Wall(Section):
    """A flat wall for the tip to touch. It has no friction."""

    point: tuple[float, ...] = key(unit="m", size="space", doc="Any point on the wall.")
    normal: tuple[float, ...] = key(
        size="space", doc="The direction out of the wall, towards the free side."
    )
    stiffness: float = key(1e4, "N/m", above=0, doc="The wall's stiffness.")
    damping: float = key(10.0, "N s/m", least=0, doc="The wall's damping.")
    speed: float = key(0.0, "m/s", doc="How fast the wall moves along its normal.")

    def _check(self) -> None:
        if not any(self.normal):
            raise BadKey("normal", "has no direction. Point it out of the wall, like [-1, 0].")


class Push(Section):
    """One table for each push from outside, up to 32."""

    time: float = key(unit="s", least=0, doc="When it starts, counted from the first arming.")
    duration: float = key(unit="s", above=0, doc="How long it lasts.")
    torque: tuple[float, ...] | None = key(
        None, "{tau}", size="joints", doc="A torque at the joints."
    )
    force: tuple[float, ...] | None = key(None, "N", size="space", doc="A force on the tip.")

    def _check(self) -> None:
        if self.torque is None and self.force is None:
            raise BadKey("torque", "is missing. Give a torque at the joints or a force on the tip.")


class Sim(Section):
    """Settings that affect only the simulated plant and the twin."""

    position: tuple[float, ...] | None = key(
        None,
        "{q}",
        size="joints",
        doc="Where the plant starts. The default is 0. A twin stays there until it is armed.",
    )
    velocity: tuple[float, ...] | None = key(
        None, "{q}/s", size="joints", doc="The speed at which the plant starts. The default is 0."
    )
    external_torque: tuple[float, ...] | None = key(
        None, "{tau}", size="joints", doc="A steady load on the joints."
    )
    held: tuple[int, ...] = described((), "The numbers of the joints whose shafts are clamped.")
    delay: float = key(
        0.0, "s", least=0, doc="The time from a command to its effect, up to 1,000 ticks."
    )
    sensors: tuple[Literal["effort", "supply", "temperature", "load"], ...] = described(
        ("effort",),
        "What the simulated device measures besides position. `effort` is the current or the "
        "torque, and `load` is a load cell on a clamp or a stop.",
    )
    noise: Noise = Noise.model_construct()
    seed: int = described(0, "The seed of the noise.")
    stop: tuple[Stop, ...] = ()
    wall: Wall | None = None
    push: tuple[Push, ...] = ()
    mechanism: dict[str, Any] | None = described(
        None, "Keys of `[mechanism]` in which the plant differs from the model."
    )
    joint: dict[str, dict[str, Any]] | None = described(
        None,
        "Keys in which the plant's joints differ from the model's, by number: `joint.1.mass = "
        '"330 g"`.',
    )
    load_motor: dict[str, Any] | None = described(
        None, "Keys of `[load_motor]` in which the plant differs from the model."
    )

    def _check(self) -> None:
        if len(self.push) > MOST_PUSHES:
            raise BadKey("push", f"has {len(self.push)} entries. Give at most {MOST_PUSHES}.")
