"""The first moves of an unknown motor, which show enough of it to steer it."""

import math

from rig._procedures.motion import Motion
from rig._procedures.procedure import Procedure
from rig._procedures.shaft import Shaft

_FIRST = 0.01  # of the cap
_GROWTH = 1.35
_NUDGE = 0.25  # rad
_ASTRAY = 0.8  # rad: further than friction holds an arm from hanging


class Nudges(Procedure):
    moves = "The shaft is nudged both ways, a little harder each time, until it moves."

    def drive(self, shaft: Shaft) -> Motion:
        low, high = shaft.travel
        if shaft._rest and shaft._hangs and abs(shaft.q - shaft._rest) > _ASTRAY:
            self.skip(
                f"the joint is at {shaft.q:.2f}, and by the rig file hangs at {shaft._rest:.2f}. "
                "Check its zero, or for a twin, set sim.position."
            )
        far = min(max(_NUDGE, 40 * shaft._count), (high - low) / 8)
        beat = max(0.1, 16 * shaft._dt)
        effort, way, done, reach = _FIRST * shaft.max_effort, 1.0, 0, 0.0
        while done < 4:
            start, reach, drawn = shaft.q, 0.0, 0.0
            way = -way if shaft._endless else math.copysign(1.0, shaft._middle - start)
            # There and back, so that even a shaft with no friction ends near rest.
            for level, beats in ((way, 1), (-way, 2), (way, 1), (0.0, 1)):
                for _ in shaft.apply(0.0, beats * beat):
                    reach = max(reach, abs(shaft.q - start))
                    drawn = max(drawn, abs(self._evidence.current(shaft)))
                    fleeing = level * shaft.v > 0 and (
                        level * (shaft.q - start) > far or abs(shaft.v) > shaft._most_speed / 2
                    )
                    yield 0.0 if fleeing else level * effort
            strained = effort >= shaft.max_effort or drawn * _GROWTH > shaft._most_current
            if reach > far * 0.7 or strained:
                done += 1
            else:
                effort = min(effort * _GROWTH, shaft.max_effort)
        if reach < far / 3:
            self.skip("the shaft hardly moves. Is it clamped, or the motor or encoder unplugged?")


class Limbering(Procedure):
    moves = "The shaft moves to and fro under feedback."

    def drive(self, shaft: Shaft) -> Motion:
        middle = shaft._middle
        low, high = shaft.travel
        for share in (0.3, 0.6):
            speed = share * shaft._top_speed
            for end, way in ((high, 1), (low, -1)):
                if shaft._endless:
                    yield from shaft.turn(way * speed, 0.6)
                else:
                    yield from shaft.move(middle + share * (end - middle), speed)
        yield from shaft._settle()
