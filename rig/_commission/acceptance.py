"""`rig check --accept`: the rate, the stop, the watchdog and the e-stop, tried on a driven motor.

A device's word that its motor is off is not taken. Each joint is given a small steady push, and
where it ends up shows whether the push was cut short.
"""

import contextlib
import math
from collections.abc import Callable, Iterator
from typing import Any, Literal

import numpy as np

from rig._commission.dialogue import Dialogue, angle, listen
from rig._commission.findings import Finding
from rig._commission.link import CURE, share_needed
from rig._commission.moves import Mover, Push, Steps, effort_cap
from rig._errors import RigError
from rig._file.bench import Bench
from rig._loop.connection import Connection
from rig._safety.faults import Fault

_SOAK = 5.0  # s
_WATCH = 0.4  # s for which a push goes on, after the moment at which it should end
_FENCE = 0.4  # rad from the start, at which a push is ended
_FED = 2  # ticks of a push before the PC falls silent
_TRIES = 6
_SLOW_WATCHDOG = 1.0  # s
_TO_PRESS = 15.0  # s
_TIMING = ("duration", "ticks", "missed_ticks", "period_error_p99_us", "real_time_priority")

Ending = Literal["never", "stop", "silence"]


def acceptance(
    connect: Callable[[Bench], Connection],
    bench: Bench,
    pushes: dict[int, Push],
    dialogue: Dialogue,
    attended: bool,
    timing: dict[str, Any],
) -> Iterator[Finding]:
    """For a rig that has passed the ordinary check, which gave the `pushes`.

    The loop's own figures are put in `timing`.
    """
    if pushes:
        dialogue.consent("To try the stops, each motor will push its joint by up to 25 deg.")
    try:
        slow = connect(
            bench.replace({"driver.watchdog": max(_SLOW_WATCHDOG, bench.driver.watchdog)})
        )
    except RigError:  # the device's watchdog is not ours to set
        slow = connect(bench)
    with slow:  # so that the watchdog cannot cover for a stop that does nothing
        for j, push in pushes.items():
            yield (stop := _tried(f"joint {j + 1} stop", _Trial(slow, dialogue, j, push).stop))
            if stop.passed is False:
                return
    with connect(bench) as connection:
        trials = {j: _Trial(connection, dialogue, j, push) for j, push in pushes.items()}
        steps = {"rate": lambda: _rate(Mover(connection, dialogue.cancelled), timing)}
        steps |= {f"joint {j + 1} watchdog": trial.watchdog for j, trial in trials.items()}
        for name, step in steps.items():
            yield _tried(name, step)
            if connection.fault:
                return
        if bench.load_motor:
            yield Finding("load motor stop", None, "only the joints' motors are tried")
        if attended and pushes:
            yield _tried("e-stop", lambda: _e_stop(connection, dialogue, list(pushes)))
        else:
            yield Finding("e-stop", None, "this needs a person to press it")


def _tried(name: str, step: Callable[[], tuple[bool | None, str]]) -> Finding:
    try:
        return Finding(name, *step())
    except (RigError, Fault) as error:
        return Finding(name, False, str(error))


def _rate(mover: Mover, timing: dict[str, Any]) -> tuple[bool | None, str]:
    """The whole loop, armed at zero effort."""

    def idle() -> Steps[None]:
        while mover.t < _SOAK:
            yield

    mover.perform(idle())
    summary, loop = mover.summary, mover.bench.loop
    timing |= {key: summary[key] for key in _TIMING if key in summary}
    missed, ticks = summary["missed_ticks"], round(summary["duration"] * loop.rate)
    detail = f"{missed} of {ticks} ticks were missed at {loop.rate:g} Hz"
    if "period_error_p99_us" in summary:
        priority = "real-time" if summary["real_time_priority"] else "ordinary"
        error = summary["period_error_p99_us"]
        detail += f", at {priority} priority. The period error was {error:.0f} us (p99)"
    holds = 1 - missed / ticks >= share_needed(mover.connection)
    return holds, detail if holds else f"{detail}. {CURE}"


class _Trial:
    """Steady pushes on one joint, each from rest at the same place."""

    def __init__(self, connection: Connection, dialogue: Dialogue, j: int, push: Push) -> None:
        self._connection, self._dialogue, self._j = connection, dialogue, j
        self._mover = mover = Mover(connection, dialogue.cancelled)
        self._share, self._origin = push.effort, math.nan
        self._fence = _FENCE * mover.scale[j]
        self._clear = 2 * mover.play[j] + 0.03 * mover.scale[j]  # a difference that is no chance

    def stop(self) -> tuple[bool | None, str]:
        lead = max(0.02, 3 * self._connection.bench.loop.period)
        if (full := self._calibrate(lead)) is None:
            return None, "no small push moved it by a distance that could be judged"
        cut = self._push(lead, "stop")
        detail = f"a push moved it {self._show(full)}, and {self._show(cut)} when stopped at once"
        if abs(cut) < full / 2:
            covered = (self._connection.device.watchdog or math.inf) < _WATCH
            return True, detail + ", though its watchdog may have done that" * covered
        return False, f"{detail}. THE STOP DOES NOT TURN THIS MOTOR OFF. Check its enable wire."

    def watchdog(self) -> tuple[bool | None, str]:
        """Nobody watches the silent push, so it is the one that was just seen to be harmless."""
        if (watchdog := self._connection.device.watchdog) is None:
            return None, "the device has none"
        lead = watchdog + _FED * self._connection.bench.loop.period
        full = self._calibrate(lead)
        if full is None or full - (stopped := self._push(lead, "stop")) < self._clear:
            return None, "its motion does not show when a push ends. Shorten driver.watchdog."
        silent = self._push(lead, "silence")
        detail = (
            f"a push moved it {self._show(full)}, {self._show(stopped)} when stopped after "
            f"{1e3 * lead:g} ms, and {self._show(silent)} when the PC fell silent"
        )
        if silent < (full + stopped) / 2:
            return True, detail
        return False, f"{detail}. THE WATCHDOG DOES NOT TURN THIS MOTOR OFF. Check its enable wire."

    def _show(self, distance: float) -> str:
        if math.isinf(distance):
            return f"over {self._show(self._fence)}"
        return angle(self._mover.bench, self._j, distance, digits=2)

    def _calibrate(self, lead: float) -> float | None:
        """Find an effort that moves the joint well, but within the fence. Returns how far."""
        weak, strong = 0.0, math.inf
        for _ in range(_TRIES):
            gone = self._push(lead, "never")
            if 2 * self._clear < gone < math.inf:
                return gone
            weak, strong = (weak, self._share) if math.isinf(gone) else (self._share, strong)
            if weak >= 1:
                break
            self._share = min(1.5 * weak if math.isinf(strong) else (weak + strong) / 2, 1.0)
        return None

    def _push(self, lead: float, ending: Ending) -> float:
        """How far it has gone `_WATCH` after `lead`. Infinite if it reached the fence."""
        connection, bench, j = self._connection, self._mover.bench, self._j
        driver, clock, joint = connection.driver, connection.clock, bench.joint[j]
        assert joint.motor
        self._mover.perform(self._return())
        zeros = [0.0] * len(bench.joint)
        effort = zeros.copy()
        effort[j] = joint.motor.sign * self._share * effort_cap(bench, j, joint.motor)
        origin = listen(connection)[-1].q[j]
        gone = 0.0

        def follow(until: float, drive: bool) -> bool:
            nonlocal gone
            while clock.now() < until:
                if samples := driver.read():
                    gone = joint.encoder.sign * (samples[-1].q[j] - origin)
                    if not abs(gone) < self._fence:
                        return False
                    if drive:
                        driver.write(effort)
            return True

        with connection.armed(commissioning=True):
            end = clock.now() + lead + _WATCH
            if ending == "silence":
                follow(clock.now() + _FED * bench.loop.period, drive=True)
                clock.sleep_until(end)
            else:
                within = follow(end if ending == "never" else end - _WATCH, drive=True)
                if ending == "never" or not within:
                    driver.write(zeros)
                    return gone if within else math.inf
        within = follow(max(end, clock.now() + 3 * bench.loop.period), drive=False)
        # In case the push was never ended. A device that is still armed may refuse.
        with contextlib.suppress(Fault), connection.armed(commissioning=True):
            driver.write(zeros)
        return gone if within else math.inf

    def _return(self) -> Steps[None]:
        mover, j = self._mover, self._j
        mover.polarity[j] = 1  # the check has proven its signs
        rest = (yield from mover.settle(0.01, only=[j]))[j]
        self._origin = rest if math.isnan(self._origin) else self._origin
        if abs(rest - self._origin) > mover.play[j]:
            way = int(np.sign(self._origin - rest))
            yield from mover.creep(j, way, mover.past(j, way, self._origin))
            mover.effort[j] = 0.0
            yield from mover.settle(0.01, only=[j])


def _e_stop(
    connection: Connection, dialogue: Dialogue, joints: list[int]
) -> tuple[bool | None, str]:
    """A switch may be wired to the device, which then reports it, or may cut the supply."""
    offer = (
        f"Joint {joints[0] + 1} will rock for up to {_TO_PRESS:g} s. Press the emergency stop "
        "while it moves, and leave it pressed. Do you have one to try?"
    )
    if not dialogue.ask(offer):
        return None, "nobody tried it"
    mover, alive = Mover(connection, dialogue.cancelled), joints
    try:
        alive = mover.perform(_rock_until_dead(mover, joints))
    except RigError:
        if not connection.fault:
            raise
    if connection.fault and connection.fault.name == "e-stop":
        with contextlib.suppress(RigError):
            connection.clear()
            mover.perform(_rock_until_dead(mover, joints[:1], 0.0))
            return False, "the device reported it, but armed again. Was it still pressed?"
        return True, "the device reported it, and would not arm again. Release it now."
    if not dialogue.ask("The motors are off. Did you press it while the joint was rocking?"):
        if connection.fault:
            raise connection.fault
        return None, "nobody pressed it in time"
    if connection.fault:
        return True, f"it ended the move with the fault '{connection.fault.name}'. Release it now."
    if alive:
        return False, f"JOINT {alive[0] + 1} STILL MOVED. Wire it to cut every motor's supply."
    return True, "it cut the motors' power, though the device does not report it. Release it now."


def _rock_until_dead(mover: Mover, joints: list[int], limit: float = _TO_PRESS) -> Steps[list[int]]:
    """Rock the first joint until it no longer answers. Returns the joints that still do."""

    def answers(j: int) -> Steps[bool]:
        """Whether it can be driven to both sides of where it is."""
        origin, reach = mover.q[j], 0.07 * mover.scale[j] + mover.play[j]
        mover.polarity[j] = 1
        mover.keep_within(j, origin, _FENCE * mover.scale[j] + mover.play[j])
        for way, mark in ((1, reach), (-1, -reach), (1, 0.0)):
            past = mover.past(j, way, origin + mark)
            moved = yield from mover.creep(j, way, past)
            mover.effort[j] = 0.0
            if not moved:
                return False
        return True

    while (yield from answers(joints[0])):
        if mover.t > limit:
            return joints
    alive = []
    for j in joints[1:]:
        if (yield from answers(j)):
            alive.append(j)
    return alive
