"""What a column of the run log is."""

from typing import Literal, NamedTuple

Source = Literal["measured", "estimated", "simulated", "commanded"]


class Channel(NamedTuple):
    """One signal of a log. A driver makes its own, for `Device.channels`.

    Attributes:
        name: Its name in the log.
        unit: Its SI unit, or "" for a plain number.
        source: "measured", "estimated", "simulated" or "commanded".
    """

    name: str
    unit: str = ""
    source: Source = "measured"
