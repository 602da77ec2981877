"""The `[reference]` table."""

from itertools import pairwise
from typing import Literal

from rig._file.section import BadKey, Section, key

# For each kind: the keys that it needs, and those that it also takes.
_KEYS = {
    "hold": ((), ("position",)),
    "step": (("position",), ("start", "time")),
    "sine": (("amplitude", "frequency"), ("position", "phase")),
    "chirp": (("amplitude", "frequency", "end_frequency", "duration"), ("position", "phase")),
    "waypoints": (("times", "positions"), ("repeat",)),
    "tip-path": (("times", "points"), ("repeat", "elbow")),
    "csv": (("file",), ("repeat",)),
}
_COMMON = ("kind", "approach_speed", "park")


def keys_of(kind: str) -> tuple[str, ...]:
    needed, optional = _KEYS.get(kind, ((), ()))
    return _COMMON + needed + optional


class Reference(Section):
    kind: Literal["hold", "step", "sine", "chirp", "waypoints", "tip-path", "csv"] = "hold"
    position: tuple[float, ...] | None = key(None, "{q}", size="joints")
    start: tuple[float, ...] | None = key(None, "{q}", size="joints")
    time: float | None = key(None, "s", least=0)
    amplitude: tuple[float, ...] | None = key(None, "{q}", size="joints")
    frequency: tuple[float, ...] | None = key(None, "Hz", least=0, size="joints")
    end_frequency: tuple[float, ...] | None = key(None, "Hz", least=0, size="joints")
    phase: tuple[float, ...] | None = key(None, "rad", size="joints")
    duration: float | None = key(None, "s", above=0)
    times: tuple[float, ...] | None = key(None, "s", least=0, size="any")
    positions: tuple[tuple[float, ...], ...] | None = key(None, "{q}", size="joints", rows=True)
    points: tuple[tuple[float, float], ...] | None = key(None, "m", size=2, rows=True)
    elbow: Literal["positive", "negative"] | None = None
    file: str | None = None
    repeat: bool | None = None
    approach_speed: tuple[float, ...] | None = key(None, "{q}/s", above=0, size="joints")
    park: tuple[float, ...] | None = key(None, "{q}", size="joints")

    def _check(self) -> None:
        for name in _KEYS[self.kind][0]:
            if getattr(self, name) is None:
                raise BadKey(name, f"is missing, and a {self.kind} reference needs it. Add it.")
        for name, value in self:
            if value is not None and name not in keys_of(self.kind):
                takes = ", ".join(keys_of(self.kind)[1:])
                raise BadKey(name, f"is not for a {self.kind} reference, which takes: {takes}.")
        if self.times is not None:
            name = "positions" if self.kind == "waypoints" else "points"
            count = len(getattr(self, name))
            if count != len(self.times) or count < 2:
                problem = f"has {count} entries for {len(self.times)} times."
                raise BadKey(name, f"{problem} Give one for each time, and at least two.")
            if any(later <= earlier for earlier, later in pairwise(self.times)):
                raise BadKey("times", "must rise from each entry to the next. Put them in order.")
