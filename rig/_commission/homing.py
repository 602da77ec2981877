"""Finding each joint's zero, as its `encoder.home` says."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.optimize  # noqa: F401  (`rest` names it lazily, and it must not load while armed)

from rig._commission.dialogue import Dialogue, angle, listen, stationary
from rig._commission.hanging import HangingProof
from rig._commission.moves import Mover, Steps
from rig._commission.rest import check_hangs, hanging_angles
from rig._errors import RigError
from rig._file.bench import Bench
from rig._loop.connection import Connection

_REACH = 0.3  # rad: how far a hanging link is pushed at first, and further at each try
_TRIES = 3
_OVERSHOOT = 0.45  # rad beyond the push, at which it must be falling
_INDEX_REACH = 0.6  # rad each way
_INSIDE = 0.08  # rad: how far within its travel a joint is left, after its stop

Offsets = dict[int, float]  # by joint: its angle, less its encoder's


def home(connection: Connection, dialogue: Dialogue) -> None:
    """Set the connection's zero. It asks before anything moves."""
    bench = connection.bench
    kinds = [joint.encoder.home for joint in bench.joint]
    _check_suits(connection)
    found: Offsets = {}
    for j, kind in enumerate(kinds):
        position = bench.joint[j].encoder.home_position
        if kind == "absolute":
            found[j] = position
        elif kind == "manual":
            _have_placed(bench, j, dialogue, "Hold")
            found[j] = position - stationary(connection, j)
        elif kind == "index":
            found |= _index_by_hand(connection, j, dialogue)
    if rest := [j for j in range(len(kinds)) if j not in found]:
        if hanging := [j for j in rest if kinds[j] == "hang"]:
            check_hangs(bench, hanging)
        mover = Mover(connection, dialogue.cancelled)
        plans = "; ".join(f"joint {j + 1} {_plan(bench, j)}" for j in rest)
        cap = f"{bench.safety.effort_cap:.0%}"
        proof = HangingProof(mover, hanging)
        plans += "".join(
            f"; joint {k + 1} may rock to set joint {j + 1} swinging"
            for j, k in proof.pushers.items()
        )
        dialogue.consent(f"Homing, slowly and at up to {cap} of full effort: {plans}.")
        middle = mover.perform(mover.watching(_move(mover, found, dialogue, proof), proof.watch))
        proof.ask_about_the_rest(dialogue)
        if hanging:  # this takes too long to be worked out while armed
            q = middle + [found[j] for j in range(len(kinds))]
            angles = hanging_angles(bench, hanging, q)
            found |= {j: angles[j] - middle[j] for j in hanging}
    connection.zero = [-joint.encoder.sign * found[j] for j, joint in enumerate(bench.joint)]


def _check_suits(connection: Connection) -> None:
    bench, names = connection.bench, [channel.name for channel in connection.device.channels]
    for j, joint in enumerate(bench.joint):
        key, kind = f"joint.{j + 1}.encoder.home", joint.encoder.home
        if kind == "stop" and not joint.motor:
            raise bench._error(key, 'is "stop", but no motor can take it there. Use "manual".')
        if kind == "stop" and not joint.trips.position:
            problem = 'is missing, and home = "stop" needs it to bound the search. Add it.'
            raise bench._error(f"joint.{j + 1}.limits.position", problem)
        if kind == "index" and f"index{j + 1}" not in names:
            raise bench._error(key, 'is "index", but the device reports no index. Choose another.')
        if kind == "hang" and joint.motor and _room(bench, j) < 0.1:
            raise bench._error(key, 'is "hang", but limits.position leaves no room on one side.')


def _plan(bench: Bench, j: int) -> str:
    joint = bench.joint[j]
    return {
        "hang": "must hang freely" + (", and will rock each way" if joint.motor else ""),
        "stop": f"will go to its stop at {angle(bench, j, joint.encoder.home_position)}",
        "index": "will look both ways for its index",
    }[str(joint.encoder.home)]


def _have_placed(bench: Bench, j: int, dialogue: Dialogue, verb: str, within: str = "") -> None:
    place = angle(bench, j, bench.joint[j].encoder.home_position)
    if not dialogue.ask(f"{verb} joint {j + 1} {within or 'at'} {place}. Is it there?"):
        raise RigError(f"Joint {j + 1} needs a person to put it at its home, so nothing is armed.")


def _move(
    mover: Mover, found: Offsets, dialogue: Dialogue, proof: HangingProof
) -> Steps[np.ndarray]:
    """Add to `found`, and return the readings about which the rig hangs."""
    bench = mover.bench
    middle = yield from mover.settle(
        0.05, lambda: dialogue.tell("The rig is swinging. Waiting for it.")
    )
    for j, joint in enumerate(bench.joint):
        if j not in found and joint.encoder.home != "hang":
            found[j] = yield from (_stop if joint.encoder.home == "stop" else _index)(mover, j)
    if hanging := [j for j in range(len(bench.joint)) if j not in found]:
        middle = yield from _hang(mover, hanging)
        found |= {j: bench.joint[j].encoder.home_position - middle[j] for j in hanging}
        yield from proof.nudge(middle, found)
    return middle


def _room(bench: Bench, j: int) -> float:
    """From a joint's home to its nearer limit."""
    low, high = bench.joint[j].trips.position or (-math.inf, math.inf)
    position = bench.joint[j].encoder.home_position
    return min(position - low, high - position)


def _hang(mover: Mover, joints: list[int]) -> Steps[np.ndarray]:
    """Friction holds a link equally far off vertical on either side, so take the middle."""
    start = rest = yield from mover.settle(0.15)
    mover.strayed = "fell when pushed, so it was not hanging. Let it hang, and try again"
    pushed = [j for j in reversed(joints) if j in mover.driven]
    for j in joints:
        mover.keep_within(j, start[j], _REACH + _OVERSHOOT)
    rests, tries = [], dict.fromkeys(pushed, 1)
    for way in (1, -1):
        for j in pushed:
            while True:
                reach = min(tries[j] * _REACH * mover.scale[j], 0.7 * _room(mover.bench, j))
                mover.keep_within(j, start[j], reach + _OVERSHOOT)
                arrived = yield from mover.go(j, way, mover.past(j, way, start[j] + way * reach))
                if not mover.polarity[j]:
                    raise mover.immovable(j)
                peak = mover.q[j]
                yield from mover.release()
                rest = yield from mover.settle(0.15)
                if way * (peak - rest[j]) > mover.play[j]:
                    break
                tries[j] += 1
                if tries[j] > _TRIES or not arrived:
                    raise RigError(
                        f"Joint {j + 1} stays where it is pushed: it is stuck upright, or friction "
                        'outweighs it. Let it hang, or use home = "manual" or "stop".'
                    )
        rests.append(rest)
    return (rests[0] + rests[1]) / 2


def _stop(mover: Mover, j: int) -> Steps[float]:
    """The stop is at `home_position`, towards the nearer end of the travel."""
    joint = mover.bench.joint[j]
    position, (low, high) = joint.encoder.home_position, joint.trips.position or (0.0, 0.0)
    way, inside = 1 if 2 * position >= low + high else -1, _INSIDE * mover.scale[j]
    mover.strayed = "found no stop within its travel. Check encoder.home_position"
    mover.keep_within(j, mover.q[j], max(high, position) - min(low, position) + 3 * inside)
    yield from mover.go(j, way, lambda: abs(mover.effort[j]) > 0.7)
    straining = mover.q[j]
    yield from mover.creep(j, way, lambda: False)
    stop = mover.q[j]
    if abs(stop - straining) > 3 * mover.play[j]:
        raise RigError(
            f"Joint {j + 1} ran out of effort, and met no firm stop. Raise safety.effort_cap."
        )
    back = max(way * (position - (high if way > 0 else low)), 0.0) + inside
    if not (yield from mover.go(j, -way, mover.past(j, -way, stop - way * back))):
        raise mover.immovable(j)
    yield from mover.release()
    mover.keep_within(j, 0.0, math.inf)
    return position - stop


def _spacing(bench: Bench, j: int) -> float:
    """How far the joint goes between index pulses."""
    return bench.resolution(j) * (bench.joint[j].encoder.counts_per_rev or 0) or 2 * math.pi


def _repeats(bench: Bench, j: int) -> bool:
    return bench.sliding[j] or not math.isclose(_spacing(bench, j), 2 * math.pi)


def _from_index(bench: Bench, j: int, pulse: float, start: float) -> float:
    """Of all the pulses, home is the one that puts `start` nearest to where it should be."""
    joint, spacing = bench.joint[j], _spacing(bench, j)
    expected = joint.encoder.home_position
    offset = expected - joint.encoder.sign * pulse
    if joint.trips.position and not _repeats(bench, j):
        expected = sum(joint.trips.position) / 2
    return offset + spacing * round((expected - start - offset) / spacing)


def _index_by_hand(connection: Connection, j: int, dialogue: Dialogue) -> Offsets:
    """The device latches the index while stopped too, so it may need no move."""
    bench = connection.bench
    place = [channel.name for channel in connection.device.channels].index(f"index{j + 1}")
    if math.isnan(listen(connection)[-1].extra[place]) and not bench.joint[j].motor:
        dialogue.ask(f"Turn joint {j + 1} by hand past its index. Is that done?")
    if _repeats(bench, j):
        _have_placed(
            bench, j, dialogue, "Put", f"within {angle(bench, j, _spacing(bench, j) / 2)} of"
        )
    sample = listen(connection)[-1]
    if not math.isnan(pulse := sample.extra[place]):
        return {j: _from_index(bench, j, pulse, bench.joint[j].encoder.sign * sample.q[j])}
    if not bench.joint[j].motor:
        raise RigError(f"Joint {j + 1} has not passed its index. Turn it by hand, and try again.")
    return {}


def _index(mover: Mover, j: int) -> Steps[float]:
    bench, start, name = mover.bench, mover.q[j], f"index{j + 1}"
    reach = min(_INDEX_REACH * mover.scale[j], 0.6 * _spacing(bench, j))
    mover.strayed = "ran on while looking for its index. Start it nearer to its home"
    mover.keep_within(j, start, reach + _OVERSHOOT * mover.scale[j])

    def found_or(far: Callable[[], bool]) -> bool:
        return far() or not math.isnan(mover.channel(name))

    for way in (1, -1):
        far = mover.past(j, way, start + way * reach)
        yield from mover.go(j, way, partial(found_or, far))
        if not math.isnan(pulse := mover.channel(name)):
            yield from mover.release()
            mover.keep_within(j, 0.0, math.inf)
            return _from_index(bench, j, pulse, start)
    yield from mover.release()
    if not mover.polarity[j]:
        raise mover.immovable(j)
    raise RigError(
        f"Joint {j + 1} has no index within {angle(bench, j, reach)} of where it started. "
        "Start it nearer to encoder.home_position, or check the index wire."
    )
