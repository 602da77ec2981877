"""The stages of a connection. It starts and ends stopped, and only arming drives a motor.

UNHOMED --home--> READY --arm--> ARMED --stop--> READY
   |                               |
   +--arm, for a bounded move------+--fault--> FAULT --clear--> READY or UNHOMED
"""

from collections.abc import Sequence
from enum import Enum

from rig._errors import RigError
from rig._safety.faults import Fault

_LOSES_ZERO = ("encoder", "jump", "stall", "coupling")
_LOSES_DEVICE = ("link-lost", "device-reset")  # it may have restarted, and lost its settings too


class Stage(Enum):
    UNHOMED = "unhomed"
    READY = "ready"
    ARMED = "armed"
    FAULT = "fault"
    CLOSED = "closed"


class Interlock:
    """What must hold before the motors may be enabled."""

    def __init__(self) -> None:
        # The `Sample.q` at which each joint's angle is 0. None until the rig is homed.
        self.zero: Sequence[float] | None = None
        self.fault: Fault | None = None  # the first since the last `clear`
        self._armed = self._closed = False

    @property
    def state(self) -> Stage:
        if self._closed:
            return Stage.CLOSED
        if self._armed:
            return Stage.ARMED
        if self.fault:
            return Stage.FAULT
        return Stage.UNHOMED if self.zero is None else Stage.READY

    def clear(self) -> None:
        """Acknowledge the fault. It never arms."""
        if self.fault and self.fault.name in _LOSES_DEVICE:
            raise RigError(f"The {self.fault.name} fault cannot be cleared. Connect again.")
        if self.fault and self.fault.name in _LOSES_ZERO:
            self.zero = None
        self.fault = None

    def permit(self, commissioning: bool = False) -> None:
        """Refuse unless the motors may be enabled now: unhomed, only for `commissioning`."""
        match self.state:
            case Stage.CLOSED:
                raise RigError("The connection is closed. Connect again.")
            case Stage.ARMED:
                raise RigError("The rig is already running. Stop it first.")
            case Stage.FAULT:
                raise RigError(f"A fault is latched, so clear it first. {self.fault}")
            case Stage.UNHOMED if not commissioning:
                raise RigError("The rig is not homed, so it will not arm. Home it first.")
