"""The `[reference]` table."""

from itertools import pairwise
from typing import Literal

from rig._file.section import BadKey, Section, described, key

# For each kind: the keys that it needs, and those that it also takes.
_KEYS = {
    "hold": ((), ("position",)),
    "step": (("position",), ("start", "time")),
    "ramp": (("speed",), ("start", "time", "position")),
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
    """The motion that the controller is asked to follow."""

    kind: Literal["hold", "step", "ramp", "sine", "chirp", "waypoints", "tip-path", "csv"] = (
        described("hold", "The shape of the motion.")
    )
    position: tuple[float, ...] | None = key(
        None,
        "{q}",
        size="joints",
        doc="The target of a `hold` (0 by default) or a `step`, the centre of a `sine` or a "
        "`chirp`, or where a `ramp` stops.",
    )
    start: tuple[float, ...] | None = key(
        None, "{q}", size="joints", doc="Where a `step` or a `ramp` starts. The default is 0."
    )
    time: float | None = key(
        None, "s", least=0, doc="When a `step` or a `ramp` starts. The default is 0."
    )
    speed: tuple[float, ...] | None = key(
        None, "{q}/s", size="joints", doc="The speed of a `ramp`."
    )
    amplitude: tuple[float, ...] | None = key(
        None, "{q}", size="joints", doc="The amplitude of a `sine` or a `chirp`."
    )
    frequency: tuple[float, ...] | None = key(
        None,
        "Hz",
        least=0,
        size="joints",
        doc="The frequency of a `sine`, or that at which a `chirp` starts.",
    )
    end_frequency: tuple[float, ...] | None = key(
        None,
        "Hz",
        least=0,
        size="joints",
        doc="A `chirp` sweeps linearly to this frequency, and then stays at it.",
    )
    phase: tuple[float, ...] | None = key(
        None, "rad", size="joints", doc="The phase at which a `sine` or a `chirp` starts."
    )
    duration: float | None = key(None, "s", above=0, doc="How long a `chirp` takes to sweep.")
    times: tuple[float, ...] | None = key(
        None, "s", least=0, size="any", doc="When each of `positions` or `points` is reached."
    )
    positions: tuple[tuple[float, ...], ...] | None = key(
        None,
        "{q}",
        size="joints",
        rows=True,
        doc="The postures of `waypoints`, with one row for each time.",
    )
    points: tuple[tuple[float, ...], ...] | None = key(
        None,
        "m",
        size="any",
        rows=True,
        doc="The [x, y] points of a `tip-path`, with one row for each time.",
    )
    elbow: Literal["positive", "negative"] | None = described(
        None, "The sign of the second joint's angle along a `tip-path`."
    )
    file: str | None = described(None, "The file of a `csv` reference, relative to the rig file.")
    repeat: bool | None = described(
        None, "Whether `waypoints`, a `tip-path` or a `csv` starts again at its end."
    )
    approach_speed: tuple[float, ...] | None = key(
        None,
        "{q}/s",
        above=0,
        size="joints",
        doc="Glide from where the rig is to the reference's start, at this top speed. The "
        "reference's clock starts on arrival. Without it, the start is a step.",
    )
    park: tuple[float, ...] | None = key(
        None,
        "{q}",
        size="joints",
        doc="After the run's duration, glide here, wait 0.3 s, and then turn the motors off. "
        "Without it, they go off at once.",
    )

    def _check(self) -> None:
        for name in _KEYS[self.kind][0]:
            if getattr(self, name) is None:
                raise BadKey(name, f"is missing, and a {self.kind} reference needs it. Add it.")
        for name, value in self:
            if value is not None and name not in keys_of(self.kind):
                takes = ", ".join(keys_of(self.kind)[1:])
                raise BadKey(name, f"is not for a {self.kind} reference, which takes: {takes}.")
        if self.speed and self.position:
            starts = self.start or (0.0,) * len(self.speed)
            for j, (speed, start, end) in enumerate(
                zip(self.speed, starts, self.position, strict=True)
            ):
                if start != end and (speed == 0 or (speed < 0 and end > start)):
                    problem = f"{speed:g} never takes joint {j + 1} from {start:g} to {end:g}."
                    raise BadKey("speed", f"{problem} Make it more than 0.")
        if self.times is not None:
            name = "positions" if self.kind == "waypoints" else "points"
            count = len(getattr(self, name))
            if count != len(self.times) or count < 2:
                problem = f"has {count} entries for {len(self.times)} times."
                raise BadKey(name, f"{problem} Give one for each time, and at least two.")
            for k, point in enumerate(self.points or (), 1):
                if len(point) != 2:
                    problem = "A tip path lies in the plane of a two-link arm: give [x, y]."
                    raise BadKey(f"points.{k}", f"is a list of {len(point)}. {problem}")
            if any(later <= earlier for earlier, later in pairwise(self.times)):
                raise BadKey("times", "must rise from each entry to the next. Put them in order.")
