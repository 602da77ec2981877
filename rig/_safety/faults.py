"""Every named fault, with its cause and its remedy."""

from enum import IntEnum
from typing import Any

CATALOGUE = {
    "non-finite": (
        "a command or a measurement was NaN or infinite",
        "Look for a division by zero or an unstable gain in the controller.",
    ),
    "simulation": (
        "the simulated plant's integrator could not follow this rig",
        "This says nothing about the controller.",
    ),
    "controller-error": ("the controller raised an exception", "Fix the line that is shown."),
    "controller-hung": (
        "the controller did not return in time",
        "Move waiting and slow work out of its step, or raise driver.watchdog.",
    ),
    "singular": (
        "at this posture, the motor cannot accelerate the controlled joint",
        "Keep clear of this posture, or control the motor's own joint.",
    ),
    "travel": (
        "a joint left its allowed travel",
        "Move it back, then check the reference and limits.position.",
    ),
    "speed": ("a joint went too fast", "Lower the gains or slow the reference."),
    "current": ("a motor drew too much current", "Look for a jam or a short circuit."),
    "heat": ("a motor or its drive is too hot", "Let it cool, and lower the load."),
    "supply": ("the supply voltage is out of range", "Check the supply and its leads."),
    "encoder": ("the drive reports an encoder error", "Check the encoder and its cable."),
    "runaway": (
        "a joint kept moving against its motor's torque",
        "Run `rig check`: motor.sign or encoder.sign may be wrong, or the load too heavy.",
    ),
    "stall": (
        "a joint was driven hard, and its encoder did not move",
        "Check the encoder and the motor's leads, and look for a jam. If it is meant to be "
        'blocked, set safety.ignore = ["stall"].',
    ),
    "jump": (
        "an encoder jumped further than its joint can move in a tick",
        "Keep the encoder's cable away from the motor's, and check its plug.",
    ),
    "coupling": (
        "the load motor's encoder and its joint's came apart",
        "Tighten the coupling, and check both encoders. Run `rig check`: a sign may be wrong.",
    ),
    "collision": (
        "the estimated torque from outside passed safety.collision",
        "Clear the way. If nothing touched the rig, fit its model or raise that limit.",
    ),
    "sensor": ("a sensor read more than its limit", "Find the cause, or raise that limit."),
    "sensor-lost": ("a sensor gave no reading within its timeout", "Check it and its cable."),
    "link-lost": ("the device stopped answering", "Check the cable and the power, and reconnect."),
    "watchdog": (
        "the device had no fresh command in time, and turned the motors off",
        "Close other programs, make the controller faster, or raise driver.watchdog.",
    ),
    "clock": (
        "the device's samples do not keep time with this computer",
        "Check the unit of its time, and that the baud rate can carry all that it prints.",
    ),
    "device-reset": (
        "the device restarted, so its zero is lost",
        "Look for a dip in its supply, and reconnect.",
    ),
    "e-stop": ("the emergency stop is open", "Release it, then arm again."),
    "drive-error": ("the drive reports an error", "See the drive's manual."),
    "recorder": ("the run could not be recorded", "Free some disk space, or log elsewhere."),
    "operator-lost": ("the window stopped answering", "Open it again, then arm."),
}


class Trip(IntEnum):
    """The faults that the compiled tick raises, as it stores them."""

    NONE = 0
    NON_FINITE = 1
    TRAVEL = 2
    SPEED = 3
    CURRENT = 4
    CONTROLLER_ERROR = 5
    HEAT = 6
    SINGULAR = 7
    JUMP = 8
    STALL = 9
    RUNAWAY = 10
    COLLISION = 11
    SENSOR = 12
    SENSOR_LOST = 13
    COUPLING = 14

    @property
    def fault(self) -> str:
        return self.name.lower().replace("_", "-")


class Fault(Exception):
    """What stopped a run. A driver raises it, and the loop then turns the motors off.

    To a caller it is a result, in `Run.fault`. Only `Session.arm` and `Session.step` raise it.

    Attributes:
        name: The kind of fault, such as "travel" or "watchdog".
        detail: Anything more that is known, such as the line at which a controller failed.
        joint: The number of the joint, counted from 1, or None.
        value: What was measured, or None.
        limit: The limit that it passed, or None.
        unit: The SI unit of `value` and `limit`.
        cause: What this kind of fault means.
        remedy: What to do about it.
    """

    def __init__(
        self,
        name: str,
        detail: str = "",
        *,
        joint: int | None = None,
        value: float | None = None,
        limit: float | None = None,
        unit: str = "",
    ) -> None:
        super().__init__(name)
        self.name = name
        self.detail = detail
        self.joint = joint  # from 1
        self.value = value
        self.limit = limit
        self.unit = unit
        self.cause, self.remedy = CATALOGUE.get(name, CATALOGUE["drive-error"])

    def _fields(self) -> dict[str, Any]:
        """The arguments that make this fault again, for the log."""
        return {k: getattr(self, k) for k in ("name", "detail", "joint", "value", "limit", "unit")}

    def __str__(self) -> str:
        facts = [] if self.joint is None else [f"joint {self.joint}"]
        for label, number in (("", self.value), ("limit ", self.limit)):
            if number is not None:
                facts.append(f"{label}{number:.4g} {self.unit}".rstrip())
        where = f" ({', '.join(facts)})" if facts else ""
        detail = f"\n{self.detail}" if self.detail else ""
        return f"{self.name}: {self.cause}{where}. {self.remedy}{detail}"
