"""What a column of the run log is."""

from typing import Literal, NamedTuple

Source = Literal["measured", "estimated", "simulated", "commanded"]


class Channel(NamedTuple):
    """A logged signal: its name, its SI unit, and where its values come from."""

    name: str
    unit: str = ""
    source: Source = "measured"
