"""The `[load_motor]` table: a second motor on a joint's shaft."""

from collections.abc import Sequence
from typing import Literal

from rig._file.joint import Encoder, Joint, Limits, Motor
from rig._file.loop import OwnDriver
from rig._file.section import BadKey, Section, described, key
from rig._file.tree import MOST_JOINTS


class LoadMotor(Section):
    """A second motor on a joint's shaft. It holds a speed or a torque, or emulates the link."""

    joint: int = described(1, "The number of the joint whose shaft it is on.")
    motor: Motor
    inertia: float = key(
        0.0, "{tau} s^2/{q}", least=0, doc="Of its coupling and any flywheel, without its rotor."
    )
    encoder: Literal["none"] | Encoder = Encoder.model_construct()
    limits: Limits = Limits.model_construct()
    speed: float | None = key(None, "{q}/s", doc="A speed to hold, reached in the first second.")
    torque: float | None = key(None, "{tau}", doc="A torque to put on the joint, reached likewise.")
    emulate: bool = described(
        False, "The joint's link and spring are not built, and it makes the shaft feel them."
    )
    driver: OwnDriver | None = None

    @property
    def shaft_inertia(self) -> float:
        """What it adds to the joint's inertia."""
        return self.inertia + self.motor.gear_ratio**2 * self.motor.rotor_inertia

    @property
    def as_joint(self) -> Joint:
        """As its drive sees it: one more axis, with no link and no travel limit."""
        encoder = self.encoder if isinstance(self.encoder, Encoder) else Encoder.model_construct()
        return Joint.model_construct(motor=self.motor, encoder=encoder, limits=self.limits)

    def _check(self) -> None:
        motor = self.motor
        if not motor.known:
            name = "resistance" if motor.torque_constant else "torque_constant"
            raise BadKey(f"motor.{name}", "is missing, and a load motor needs it. Add it.")
        if not (motor.max_torque or motor.max_current):
            raise BadKey("motor.max_torque", "is missing. Add it, or max_current.")
        if motor.yields:
            name = "backlash" if motor.backlash else "gear_stiffness"
            raise BadKey(f"motor.{name}", "a load motor is taken to be rigid. Remove it.")
        if self.limits.position:
            raise BadKey("limits.position", "is the joint's to give. Move it there.")
        if isinstance(self.encoder, Encoder) and self.encoder.home:
            raise BadKey("encoder.home", "a load motor needs no zero of its own. Remove it.")
        tasks = [name for name in ("speed", "torque") if getattr(self, name) is not None]
        if len(tasks := tasks + ["emulate"] * self.emulate) > 1:
            raise BadKey(tasks[1], f"cannot go with {tasks[0]}. Remove one.")


def check_load_motor(load: LoadMotor, joints: Sequence[Joint]) -> None:
    if not 1 <= load.joint <= len(joints):
        problem = f"there is no joint {load.joint}. Give a number from 1 to {len(joints)}."
        raise BadKey("load_motor.joint", problem)
    if len(joints) == MOST_JOINTS:
        problem = f"counts as a joint, and a rig has at most {MOST_JOINTS}. Remove one."
        raise BadKey("load_motor", problem)
    joint = joints[load.joint - 1]
    for path, limits in (("load_motor", load.limits), (f"joint.{load.joint}", joint.trips)):
        if load.speed and limits.speed and abs(load.speed) >= limits.speed:
            raise BadKey("load_motor.speed", f"would trip {path}.limits.speed. Lower it.")
    if not load.emulate:
        return
    if len(joints) > 1:
        raise BadKey("load_motor.emulate", "is only for a rig of one joint. Remove it.")
    if not load.shaft_inertia:
        problem = "is missing, and emulation must know what really turns. Add it."
        raise BadKey("load_motor.motor.rotor_inertia", problem)
    if joint.encoder.home == "hang":
        problem = 'is "hang", but an emulated link does not hang. Use "manual" or "absolute".'
        raise BadKey("joint.1.encoder.home", problem)
