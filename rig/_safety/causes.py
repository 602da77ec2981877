"""Why a joint got less effort than its controller asked for."""

from enum import IntEnum


class Limit(IntEnum):
    """The values of the `limitn` channels."""

    NONE = 0
    VOLTAGE = 1
    CURRENT = 2
    HEAT = 3
    SUPPLY = 4
    TORQUE = 5
    TRAVEL = 6
    DRIVE = 7
