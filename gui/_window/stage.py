"""What the window can be connected to, and the stages that it goes through."""

from enum import Enum
from typing import NamedTuple


class Stage(Enum):
    OFFLINE = "Not connected"
    CONNECTING = "Connecting"
    READY = "Motors off"
    ARMING = "Arming"
    ARMED = "Armed"
    STOPPING = "Stopping"
    MEASURING = "Testing"


class Target(NamedTuple):
    kind: str  # "plant", in the loop's process; "twin", behind a serial port; or "port"
    port: str | None = None


PLANT, TWIN = Target("plant"), Target("twin")
