"""`rig check`: a new rig's link, watchdog, signs and encoder scale, found on any driver."""

import math
from collections.abc import Callable

import numpy as np

from rig._commission.acceptance import acceptance
from rig._commission.dialogue import Dialogue, angle, stationary
from rig._commission.findings import Finding, Report
from rig._commission.link import CURE, Quality, highest_rate, measure_link, too_slow
from rig._commission.load_motor import check_load_motor
from rig._commission.moves import Mover, Push, Steps
from rig._commission.scale import Scale, measure_scales
from rig._errors import RigError
from rig._file.bench import Bench
from rig._loop.connection import Connection
from rig._safety.faults import Fault

_BY_HAND = 0.2  # the share by which a hand may miss its mark
_VELOCITY = 0.1  # the share by which a drive's speed may differ from its positions'


class Check:
    """`connect` makes a new connection on one open link.

    Without `attended`, nobody watches the rig. Without `hands`, nobody can touch it.
    """

    def __init__(
        self,
        connect: Callable[[Bench], Connection],
        dialogue: Dialogue,
        attended: bool,
        found: Callable[[Finding], None] = lambda _: None,
        report: Report | None = None,
        hands: bool = True,
    ) -> None:
        self._connect, self._dialogue, self._attended = connect, dialogue, attended
        self._found, self._hands = found, attended and hands
        self.report = report or Report()
        self._pushes: dict[int, Push] = {}

    def run(self, bench: Bench, accept: bool = False) -> Report:
        try:
            if usable := self._link(bench):
                with self._connect(usable) as connection:
                    self._identify(connection)
                    connection.delay = self.report.round_trip or 0.0
                    self._rest(connection)
                if accept:
                    self._accept(usable)
        except Fault as fault:
            self._note("device", False, str(fault))
        return self.report

    def _note(self, name: str, passed: bool | None, detail: str) -> bool:
        self.report.findings.append(Finding(name, passed, detail))
        self._found(self.report.findings[-1])
        return passed is not False

    def _accept(self, bench: Bench) -> None:
        if not self.report.passed:
            self._note("acceptance", None, "fix what failed above, and try again")
            return
        person = self._dialogue, self._attended
        for finding in acceptance(self._connect, bench, self._pushes, *person, self.report.timing):
            self._note(*finding)

    def _identify(self, connection: Connection) -> None:
        device = connection.device
        self.report.device, self.report.simulated = device.description, device.simulated

    def _link(self, bench: Bench) -> Bench | None:
        """The rig at a rate that the link holds, if there is one."""
        quality: Quality | RigError
        try:
            connection = self._connect(bench)
        except RigError as error:
            if "loop.rate:" not in str(error):  # the device itself may refuse the rate
                raise
            quality = error
        else:
            self._identify(connection)
            with connection:
                if connection.link is None:
                    self._note("link", None, "this driver has no link")
                    return bench
                quality = measure_link(connection)
        holds = isinstance(quality, Quality) and quality.holds
        best = self.report.highest_rate = highest_rate(self._connect, bench, holds)
        most = f"The highest rate that held is {best:g} Hz." if best else "No rate held."
        if isinstance(quality, RigError):
            self._note("link", False, f"{quality} {most}")
        else:
            trip = self.report.round_trip = quality.round_trip
            delay = f", with a round trip of {1e3 * trip:.2f} ms" if trip else ""
            good = f"it holds {bench.loop.rate:g} Hz{delay}. {most}"
            bad = f"{too_slow(quality, bench.loop.rate)} {most} {CURE}"
            self._note("link", holds, good if holds else bad)
        if best and not holds:
            self.report.changes["loop.rate"] = best
        return bench if holds else bench.replace(self.report.changes) if best else None

    def _rest(self, connection: Connection) -> None:
        bench = connection.bench
        mover = Mover(connection, self._dialogue.cancelled)
        if mover.driven or bench.load_motor:
            self._dialogue.consent(
                "Each motor will push and shake its joint a few degrees each way, at up to "
                f"{bench.safety.effort_cap:.0%} of full effort."
            )
            if not self._watchdog(connection):
                return  # nothing moves under a watchdog that failed
        by_hand = set[int]()
        for j in range(len(bench.joint)):
            pushed = self._pulses(mover, j) if j in mover.driven else 0
            if connection.fault:
                return
            if counted := self._by_hand(connection, j):
                by_hand.add(j)
            self._signs(connection, j, pushed, counted)
        for j in self._pushes:
            if not (connection.fault or self._signs_are_wrong() or j in by_hand):
                self._scales(mover, j, by_hand)
        if bench.load_motor and (connection.fault or self._signs_are_wrong()):
            self._note("load motor", None, "mend what failed above, and try again")
        elif bench.load_motor:
            finding, changes = check_load_motor(mover)
            self.report.changes |= changes
            self._note(*finding)

    def _signs_are_wrong(self) -> bool:
        return any("sign" in key for key in self.report.changes)

    def _watchdog(self, connection: Connection) -> bool:
        """At zero effort: it must stay quiet while it is fed, and trip when it is not."""
        watchdog, clock = connection.device.watchdog, connection.clock
        if watchdog is None:
            return self._note("watchdog", None, "the device has none")
        period, span = connection.bench.loop.period, f"{1e3 * watchdog:g} ms"
        starved = False
        try:
            with connection.armed(commissioning=True):
                _feed(connection, 2 * watchdog)
                clock.sleep_until(clock.now() + 1.2 * watchdog + 2 * period)
                starved = True
                _feed(connection, watchdog + 0.2)
        except Fault as fault:
            if fault.name != "watchdog":
                raise
            connection.clear()
            if starved:
                return self._note(
                    "watchdog", True, f"it tripped when commands stopped, and is set to {span}"
                )
            early = (
                f"it tripped although commands were arriving. Raise driver.watchdog above {span}."
            )
            return self._note("watchdog", False, early)
        return self._note("watchdog", False, f"it did not trip after {span} of silence")

    def _pulses(self, mover: Mover, j: int) -> int:
        """Which way the encoder counts when the motor pushes forwards, or 0 if that is unclear."""
        name, speeds = f"joint {j + 1} motor", list[tuple[float, float, float]]()
        mover.strayed = "ran on after a small push. Let it rest where it is stable"
        measured, efforts = mover.loop.ticker.records.measurement, [0.0]

        def note() -> None:
            efforts.append(abs(mover.effort[j]))
            speeds.append((mover.t, measured.q[j], measured.v[j]))

        try:
            forwards, backwards = mover.perform(mover.watching(_both_ways(mover, j), note))
            if not (forwards or backwards):
                raise mover.immovable(j)
            if forwards == backwards:
                raise RigError("it went the same way for both pushes. Check the direction wire.")
        except RigError as error:
            self._note(name, False, str(error))
            return 0
        self._note(name, True, "it moves, and its encoder counts")
        if mover.connection.device.measures_velocity:
            self._velocity(mover.connection, j, *np.transpose(speeds))
        self._pushes[j] = Push(forwards or -backwards, max(efforts))
        return self._pushes[j].way

    def _scales(self, mover: Mover, j: int, by_hand: set[int]) -> None:
        """Where no hand has shown the counts a turn, the model stands in."""
        unsure = "shaking it could not confirm the encoder's scale. Check its counts by hand."
        try:
            scales = measure_scales(mover, j, self._pushes[j])
        except RigError as error:
            self._note(
                f"joint {j + 1} scale", False if mover.connection.fault else None, str(error)
            )
            return
        for k in sorted({j, *scales} - by_hand):
            scale = scales.get(k, Scale({}))
            self._note(
                f"joint {k + 1} scale", scale.verdict, str(scale) if scale.ratios else unsure
            )
            self.report.counts_confirmed += [k + 1] if scale.verdict else []
            counts = mover.bench.joint[k].encoder.counts_per_rev
            if counts and (factor := scale.miscount):
                self.report.changes[f"joint.{k + 1}.encoder.counts_per_rev"] = counts * factor

    def _velocity(
        self, connection: Connection, j: int, t: np.ndarray, q: np.ndarray, v: np.ndarray
    ) -> None:
        travel = np.concatenate(([0.0], np.cumsum(np.diff(t) * (v[1:] + v[:-1]) / 2)))
        # The line in time takes up an offset in the speed.
        ratio = np.linalg.lstsq(np.column_stack((q, t, np.ones(len(t)))), travel)[0][0]
        detail = f"the device's speed is {ratio:.2f} times what its positions give"
        if not (agrees := bool(abs(ratio - 1) <= _VELOCITY)):
            ranged = hasattr(connection.driver, "velocity_range")
            detail += f". Check {'driver.velocity_range' if ranged else 'its scaling'}."
        self._note(f"joint {j + 1} speed", agrees, detail)

    def _signs(self, connection: Connection, j: int, pushed: int, counted: int) -> None:
        """Pulses show whether the motor and encoder agree. Only a person knows which is right."""
        bench, ask = connection.bench, self._dialogue.ask
        joint, path = bench.joint[j], f"joint.{j + 1}"
        forwards = _forwards(bench, j)
        if not counted and pushed and self._attended:
            view = ", as you face the rig" * (bench._tree.space == 2)
            first = ask(f"Was joint {j + 1}'s first move {forwards}{view}?")
            counted = pushed if first else -pushed
        flips = {"encoder": (joint.encoder.sign, counted < 0)}
        if joint.motor and pushed:
            flips["motor"] = joint.motor.sign, pushed != (counted or 1)
        wrong = {f"{path}.{part}.sign": -sign for part, (sign, flip) in flips.items() if flip}
        self.report.changes |= wrong
        unconfirmed = "" if counted else f" Nobody confirmed that forwards is {forwards}."
        name = f"joint {j + 1} signs"
        if wrong:
            needs = " and ".join(f"{key} = {sign}" for key, sign in wrong.items())
            self._note(name, False, f"it needs {needs}.{unconfirmed}")
        elif counted or pushed:
            self._note(name, True, "they are right" if counted else f"they agree.{unconfirmed}")
        else:
            self._note(name, None, unconfirmed.strip())

    def _by_hand(self, connection: Connection, j: int) -> int:
        """Check the counts a turn. Returns which way the encoder counted, or 0 if not asked."""
        bench, ask, name = connection.bench, self._dialogue.ask, f"joint {j + 1} counts"
        mark, counts = (
            0.1 if bench.sliding[j] else math.pi / 2,
            bench.joint[j].encoder.counts_per_rev,
        )
        task = f"joint {j + 1} by hand, {angle(bench, j, mark)} {_forwards(bench, j)}"
        offer = f"The motors are off. Answer before you touch it: will you move {task}?"
        if not (self._hands and ask(offer)):
            self._note(name, None, "this needs a move by hand")
            return 0
        start = stationary(connection, j)
        if not ask(f"Now move {task}, and hold it. Is it there?"):
            self._note(name, None, "this needs a move by hand")
            return 0
        ratio = (stationary(connection, j) - start) / mark
        detail = f"{angle(bench, j, mark)} by hand read as {angle(bench, j, abs(ratio) * mark)}"
        if abs(abs(ratio) - 1) > _BY_HAND:
            likely = [k for k in (0.25, 0.5, 2, 4) if abs(abs(ratio) / k - 1) <= _BY_HAND]
            if likely and counts:  # lines taken for edges, or the like
                self.report.changes[f"joint.{j + 1}.encoder.counts_per_rev"] = counts * likely[0]
            detail += ". Check counts_per_rev (all four edges), encoder.on and gear_ratio."
        if self._note(name, abs(abs(ratio) - 1) <= _BY_HAND, detail):
            self.report.counts_confirmed.append(j + 1)
        return int(np.sign(ratio))


def _forwards(bench: Bench, j: int) -> str:
    if bench._tree.space == 3:
        way = "along" if bench.sliding[j] else "counter-clockwise, seen from the tip of"
        return f"{way} its axis in the URDF"
    return "to the right" if bench.sliding[j] else "counter-clockwise"


def _feed(connection: Connection, seconds: float) -> None:
    driver, now = connection.driver, connection.clock.now
    end, zeros = now() + seconds, [0.0] * len(connection.bench.joint)
    while now() < end:
        if driver.read():
            driver.write(zeros)


def _both_ways(mover: Mover, j: int) -> Steps[list[int]]:
    went = []
    mover.keep_within(j, 0.0, math.inf)
    for way in (1, -1):
        yield from mover.settle(0.03, only=[j])
        mover.polarity[j] = 0  # so that each push is judged afresh
        mover.keep_within(j, mover.q[j], 0.6 * mover.scale[j] + mover.play[j])
        went.append((yield from mover.pulse(j, way)))
        mover.effort[j] = 0.0
    yield from mover.settle(0.03, only=[j])
    mover.keep_within(j, 0.0, math.inf)
    return went
