"""Several devices, or one that also has the load motor, as one driver with one tick."""

import contextlib
import math
import re
from collections.abc import Iterator, Sequence
from typing import ClassVar

from rig._device.clock import Clock
from rig._device.driver import Device, Driver, Sample, check_modes, load_channels
from rig._device.link import Link, others_of
from rig._errors import RigError
from rig._file.bench import Bench
from rig._file.devices import Share, is_shared, shares
from rig._file.plugins import create
from rig._file.section import plain
from rig._log.channel import Channel
from rig._safety.faults import Fault

_OF_A_JOINT = re.compile(r"(.*\D)(\d)")
_FEEDS = 4  # in a watchdog's time, for a device that is armed while the next is not yet


def driver_for(bench: Bench) -> Driver:
    """The rig file's driver, not yet connected. The simulated plant stands for all devices."""
    if is_shared(bench) and plain(bench.driver.kind) != "sim":
        return Several(bench)
    return create(bench, "driver", Driver)


class Member:
    """One of the devices."""

    device: Device

    def __init__(self, share: Share) -> None:
        self.share, bench = share, share.bench
        driver = create(bench, "driver", Driver)
        if plain(bench.driver.kind) == "sim":
            raise bench._error("driver.kind", '"sim" stands for the whole rig. Put it in [driver].')
        if not (chosen := driver if share.drives else driver._without_joints()):
            remedy = 'Use "text" or a driver of your own, or give the port of a joint\'s device.'
            problem = f"the {bench.driver.kind} driver cannot serve sensors alone. {remedy}"
            raise bench._error("driver.kind", problem)
        check_modes(bench, chosen)
        self.driver, self.armed = chosen, False
        self.heard, self.silent = 0.0, False  # when it last answered; it did not at the last read
        self.extra: Sequence[float] = ()

    def __str__(self) -> str:
        return f"{self.share.key} ({self.share.bench.driver.kind})"


class Several(Driver, contract=True):
    """The first device with a clock of its own keeps the tick, and the rest are read just after.

    There is a sample only when every device with a joint or the load motor has answered. So while
    one is silent, none is commanded, and each one's own watchdog stops it. Sensors hold nothing up.
    """

    default_baud: ClassVar[int | None] = None

    def __init__(self, bench: Bench) -> None:
        self._members = [Member(share) for share in shares(bench)]
        self.wired = [member for member in self._members if member.driver.default_baud]
        self._moving = [member for member in self._members if member.share.drives]
        self._sensing = [member for member in self._members if not member.share.drives]
        self._open = contextlib.ExitStack()
        self._arming, self._feed_at = False, math.inf

    def connect(self) -> Device:
        links = [self.link, *others_of(self.link)] if self.wired else []
        if len(links) != len(self.wired):
            raise RigError(f"The rig has {len(self.wired)} ports, and was given {len(links)}.")
        for member, link in zip(self.wired, links, strict=True):
            member.driver.link = _Feeding(self, link) if self._moving[1:] else link
        with contextlib.ExitStack() as stack:
            for member in self._members:
                driver = member.driver
                driver.bench, driver.clock = member.share.bench, self.clock
                if self._moving[1:]:
                    driver.clock = _FeedingClock(self, self.clock)
                with self._blaming(member):
                    member.device = driver.connect()
                stack.callback(driver.close)
            self._moving.sort(key=lambda member: member.driver._polled)
            for member in self._members:
                member.driver.paces = member is self._moving[0]
                member.extra = [math.nan] * len(member.device.channels)
            device = self._describe()
            self._open = stack.pop_all()
        return device

    def arm(self, zero: Sequence[float] | None) -> None:
        """The one that keeps the tick is last, so that the run starts at its first sample."""
        self._arming, self._feed_at = True, self.clock.now()
        try:
            for member in (*self._sensing, *reversed(self._moving)):
                own = zero and [[*zero, 0.0][j] for j in member.share.drives]
                with self._blaming(member):
                    member.driver.arm(own)
                member.armed = True
        finally:
            self._arming = False
        for member in self._members:
            member.heard, member.silent = self.clock.now(), False

    def read(self) -> Sequence[Sample]:
        member, found = self._moving[0], []
        try:
            for member in self._moving:
                found.append(samples := member.driver.read())
                member.silent = not samples
                if samples:
                    member.heard, member.extra = self.clock.now(), samples[-1].extra
            for member in self._sensing:
                for sample in member.driver.read():
                    pairs = zip(sample.extra, member.extra, strict=True)
                    member.extra = [old if math.isnan(new) else new for new, old in pairs]
        except Fault as fault:
            # A sound device that trips for want of commands is not the one to blame.
            silence = self._silence(0.5) if fault.name == "watchdog" else None
            raise silence or self._blamed(member, fault) from None
        if all(found):
            if len(found) > 1:
                return (self._merged([samples[-1] for samples in found]),)
            return [self._merged([sample]) for sample in found[0]]
        if silence := self._silence(1.0):
            raise silence
        return ()

    def write(self, effort: Sequence[float]) -> None:
        """The load motor's effort comes after the joints'. Left out, it is 0."""
        effort = [*effort, 0.0]
        for member in self._moving:
            try:
                member.driver.write([effort[j] for j in member.share.drives])
            except Fault as fault:
                raise self._blamed(member, fault) from None

    def stop(self) -> None:
        """Those that still answer go first: a silent one takes long to give up on."""
        with contextlib.ExitStack() as each:  # last in, first out, whatever any raises
            for member in (*self._sensing, *sorted(self._moving, key=lambda m: m.heard)):
                member.armed = False
                each.enter_context(contextlib.suppress(Fault))
                each.callback(member.driver.stop)

    def round_trip(self) -> float | None:
        """A sample of the first device is answered only after the others have been polled."""
        first, *others = self._moving
        waited_for = [first, *(member for member in others if member.driver._polled)]
        return sum(member.driver.round_trip() or 0.0 for member in waited_for) or None

    def close(self) -> None:
        self._open.close()

    def feed(self) -> float:
        """While arming, keep the watchdogs of those that are armed quiet. Returns when to again."""
        if self._arming and self.clock.now() >= self._feed_at:
            self._arming = False  # their own waits feed nobody
            for member in (member for member in self._moving if member.armed):
                with self._blaming(member):
                    if member.driver.read():
                        member.driver.write([0.0] * len(member.share.drives))
            watchdog = min(member.share.bench.driver.watchdog for member in self._moving)
            self._arming, self._feed_at = True, self.clock.now() + watchdog / _FEEDS
        return self._feed_at if self._arming else math.inf

    def _describe(self) -> Device:
        n, channels = len(self.bench.joint), list[Channel]()
        # For each joint and then the load motor: which of `_moving` has it, and where.
        places = {
            j: (k, at) for k, m in enumerate(self._moving) for at, j in enumerate(m.share.drives)
        }
        self._joints, self._load = [places[j] for j in range(n)], places.get(n)
        devices = [self._moving[k].device for k, _ in self._joints]
        motors = [x for x, joint in zip(devices, self.bench.joint, strict=True) if joint.motor]
        self._velocity = all(device.measures_velocity for device in devices)
        self._effort = bool(motors) and all(device.measures_effort for device in motors)
        if self._load:
            device = self._moving[self._load[0]].device
            channels += load_channels(self.bench, device.measures_velocity, device.measures_effort)
        watchdogs = [member.device.watchdog for member in self._moving]
        return Device(
            " and ".join(member.device.description for member in self._members),
            simulated=all(member.device.simulated for member in self._members),
            watchdog=max(x or 0.0 for x in watchdogs) if all(watchdogs) else None,
            measures_velocity=self._velocity,
            measures_effort=self._effort,
            channels=tuple(self._named(channels)),
        )

    def _named(self, channels: list[Channel]) -> list[Channel]:
        """Add each device's channels, with the rig's own numbers for their joints.

        One that a sensor reads keeps its name. Any other that is taken gets its device's number.
        """
        n, read = len(self.bench.joint), dict[str, Member]()
        for member in self._members:
            for name in {c.name for c in member.device.channels} & {*member.share.sources}:
                if read.setdefault(name, member) is not member:
                    problem = f"{read[name]} has a channel '{name}' too. Rename one."
                    raise member.share.bench._error("driver", problem)
        for number, member in enumerate(self._members, 1):
            drives = member.share.drives
            for channel in member.device.channels:
                name = channel.name
                if read.get(name) is not member:
                    match = _OF_A_JOINT.fullmatch(name)
                    if match and 0 < int(match[2]) <= len(drives):
                        j = drives[int(match[2]) - 1]
                        name = f"{match[1]}{j + 1}" if j < n else f"load_{match[1]}"
                    elif drives == (n,):
                        name = f"load_{name}"
                    if name in read or any(name == other.name for other in channels):
                        name = f"{name}_{number}"
                channels.append(channel._replace(name=name))
        return channels

    def _merged(self, samples: list[Sample]) -> Sample:
        q, v, effort, limited, extra = [], [], [], [], list[float]()
        for k, at in self._joints:
            sample = samples[k]
            q.append(sample.q[at])
            if self._velocity:
                v.append(sample.v[at])
            if self._effort:
                effort.append(sample.effort[at] if len(sample.effort) else 0.0)
            limited.append(bool(len(sample.limited) and sample.limited[at]))
        if self._load:
            k, at = self._load
            sample, device = samples[k], self._moving[k].device
            extra.append(sample.q[at])
            extra += sample.v[at : at + device.measures_velocity]
            extra += sample.effort[at : at + device.measures_effort]
        self._moving[0].extra = samples[0].extra
        for member in self._members:
            extra.extend(member.extra)
        for member in self._sensing:
            member.extra = [math.nan] * len(member.extra)  # nothing new, until it is read again
        return Sample(samples[0].t, q, v, effort, limited, extra)

    def _silence(self, share: float) -> Fault | None:
        """The fault of an armed device that has been silent for this share of its watchdog."""
        member = min(self._moving, key=lambda member: member.heard)
        silence, watchdog = self.clock.now() - member.heard, member.share.bench.driver.watchdog
        limit = max(member.device.watchdog or 0.0, watchdog, 3 * self.bench.loop.period)
        if not (member.armed and member.silent and silence > share * limit):
            return None
        return self._blamed(member, Fault("link-lost", value=silence, limit=limit, unit="s"))

    @contextlib.contextmanager
    def _blaming(self, member: Member) -> Iterator[None]:
        try:
            yield
        except Fault as fault:
            raise self._blamed(member, fault) from None

    def _blamed(self, member: Member, fault: Fault) -> Fault:
        """The fault with the rig's number for its joint, and with its device's name."""
        if "It is the " in fault.detail:  # of another device, which was being fed
            return fault
        which = f"It is the device of {member}." * bool(self._members[1:])
        if fault.joint and fault.joint <= len(member.share.drives):
            fault.joint = member.share.drives[fault.joint - 1] + 1
            if self.bench.load_motor and fault.joint > len(self.bench.joint):
                fault.joint, which = self.bench.load_motor.joint, "It is the load motor."
        fault.detail = f"{which} {fault.detail}".strip()
        return fault


class _Feeding:
    """A link on which a long wait, as one device arms, does not starve those that are armed."""

    def __init__(self, several: Several, link: Link) -> None:
        self._feed, self._read = several.feed, link.read
        self.write, self.close = link.write, link.close

    def read(self, deadline: float) -> bytes:
        while (again := self._feed()) < deadline:
            if data := self._read(again):
                return data
        return self._read(deadline)


class _FeedingClock:
    """The same, for a driver that sleeps."""

    def __init__(self, several: Several, clock: Clock) -> None:
        self._feed, self._sleep_until = several.feed, clock.sleep_until
        self.virtual, self.now = clock.virtual, clock.now

    def sleep_until(self, deadline: float) -> None:
        while (again := self._feed()) < deadline:
            self._sleep_until(again)
        self._sleep_until(deadline)
