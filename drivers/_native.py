"""Our own firmware, or its twin. The device keeps the clock, and the host answers its newest."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar, Literal

from drivers import _board_sensors
from drivers._boot import wait_for_sketch
from drivers._wire import handshake
from drivers._wire import messages as wire
from drivers._wire.messages import Answer, Feature, Kind, Option, Reply
from drivers._wire.requests import RETRY, Requests
from drivers._wire.units import Floats, Integers, Units
from rig._device.driver import FOLLOWERS_WAIT, Device, Driver, Sample
from rig._device.springs import ON_THE_HOST
from rig._file.parameters import parameter
from rig._safety.faults import Fault

_STATE = int(Kind.STATE)
_HALF = wire.TICKS // 2
WAIT = 1.5  # periods that `read` waits
_IDLE = 0.1  # s without a read, after which the port's buffer may hold only old states
_TRIES = 5


class Native(Driver):
    """Speaks the protocol of docs/protocol.md. Its keys say what firmware to build."""

    default_baud: ClassVar[int | None] = 500_000
    spring_bounds = "each"

    board: (
        Literal["uno", "nano", "nano-old", "mega", "leonardo", "micro", "pico", "generic"] | None
    ) = parameter(None, doc="The board that `rig firmware` builds for")
    bridge: Literal["pwm-dir", "vnh5019"] | None = parameter(
        None, doc="The kind of H-bridge that is wired to it"
    )
    current_sensor: float | None = parameter(
        None,
        unit="V/A",
        min=0.01,
        max=10,
        doc="The gain of a signed current sensor in each motor lead. Current mode needs it",
    )
    supply_divider: float | None = parameter(
        None, min=1, max=100, doc="The supply volts for each volt at the pin that measures it"
    )
    thermistor_resistance: float = parameter(
        10e3, unit="ohm", min=100, max=1e6, doc="The resistance of the thermistor at 25 °C."
    )
    thermistor_beta: float = parameter(
        3950.0, unit="K", min=1000, max=10_000, doc="The thermistor's B constant."
    )
    thermistor_pull_up: float = parameter(
        10e3, unit="ohm", min=100, max=1e6, doc="The fixed resistor above the thermistor."
    )

    _requests: Requests | None = None

    def connect(self) -> Device:
        self._armed = False
        requests = Requests(self.link, self.clock)
        requests.heard = len(wait_for_sketch(self.link, self.clock))
        identity = handshake.greet(requests, self.bench)
        self._requests = requests
        self._units = self._choose_units(requests, identity)
        # `_tick` is that of the newest state, unwrapped.
        self._period, watchdog, self._tick = handshake.configure(
            requests, self.bench, self._units.layout, self._units.index
        )
        self._deframer = requests.deframer
        self._unread = b""  # taken from the link by the compiled exchange, which passed them on
        self._status = 0
        self._held: list[Sample] = []  # read while arming, and not yet handed on
        self._read_at = self.clock.now()
        self._sent: list[float | None] = [None] * 256  # when each recent tick was answered
        self._delay = 0.0
        return Device(
            description=wire.text(identity.name),
            simulated=bool(identity.features & Feature.SIMULATED),
            watchdog=watchdog,
            measures_velocity=self._units.measures_velocity,
            measures_effort=self._units.measures_effort,
            channels=self._units.channels,
        )

    def arm(self, zero: Sequence[float] | None) -> None:
        self.stop()
        for _ in range(_TRIES):
            reply = self._ask(Kind.CLEAR)
            if reply.result != Answer.DONE:  # an earlier try did arm it, unseen
                self.stop()
                continue
            self._status, self._sent = 0, [None] * 256
            self.link.write(self._units.arm(reply.value, reply.tick, zero))
            end = self.clock.now() + 2 * (RETRY + self._period)
            while self.clock.now() < end:
                self._held = self._receive(end, armed_only=True)
                if self._status & wire.FAULT_BITS:
                    raise self._fault()
                if self._status & wire.ARMED:
                    self._armed = True
                    return
        self.stop()
        slow = "It would not arm. Is the link's delay longer than driver.watchdog?"
        raise Fault("link-lost", slow)

    def read(self) -> Sequence[Sample]:
        if self._held:
            samples, self._held = self._held, []
            return samples
        now = self.clock.now()
        if not self._armed and now - self._read_at > _IDLE + 2 * self._period:
            self._ask(Kind.STOP)  # whatever follows its answer is new
            now = self.clock.now()
        deadline = now + (WAIT if self.paces else FOLLOWERS_WAIT) * self._period
        samples = self._receive(deadline)
        while not samples and self._read_at < deadline:
            samples = self._receive(deadline)
        if self._armed and not self._status & wire.ARMED:
            raise self._fault()
        return samples

    def write(self, effort: Sequence[float]) -> None:
        self._answer(self._units.command(self._tick, effort))

    def write_springs(self, springs: Sequence[Sequence[float]]) -> None:
        self._answer(self._units.springs(self._tick, springs))

    def _answer(self, command: bytes) -> None:
        self.link.write(command)
        if self._sent[self._tick & 0xFF] is None:
            self._sent[self._tick & 0xFF] = self.clock.now()

    def stop(self) -> None:
        self._armed, self._held = False, []
        if self._requests is not None:
            try:
                self._requests.ask(Kind.STOP, timeout=_TRIES * RETRY)
            except Fault:
                return  # with the link gone, the device's watchdog stops it

    def round_trip(self) -> float | None:
        assert self._requests is not None
        start = self.clock.now()
        answer = self._requests.ask(Kind.STOP, timeout=_TRIES * RETRY)
        return math.inf if answer is None else self.clock.now() - start

    def _choose_units(self, requests: Requests, identity: wire.Identity) -> Units:
        bench, features, wanted = self.bench, identity.features, Option.SENSORS
        if any(joint.motor and joint.motor.mode == "current" for joint in bench.joint):
            wanted |= Option.BACK_EMF
        if bench.driver.on_board:
            wanted |= Option.BACK_EMF | Option.SPRING
        options = wanted & handshake.offered(requests, identity)
        if bench.driver.on_board and not options & Option.SPRING:
            raise bench._error(
                "driver.on_board",
                f"the device, '{wire.text(identity.name)}', cannot close a spring's loop. Of our "
                f"boards only the Pico can. Use one, {ON_THE_HOST}",
            )
        if features & Feature.FLOATS:
            return Floats(bench, features, handshake.describe(requests, identity), options)
        described = handshake.describe(requests, identity) if options & Option.SENSORS else ()
        thermistor = _board_sensors.Thermistor(
            self.thermistor_resistance, self.thermistor_beta, self.thermistor_pull_up
        )
        channels, readers = _board_sensors.in_si(bench, described, thermistor)
        return Integers(bench, features, channels, options, readers)

    def _without_joints(self) -> None:
        return None

    def _ask(self, kind: Kind) -> Reply:
        assert self._requests is not None
        fields = self._requests.ask(kind, timeout=handshake.TIMEOUT)
        self._check_restart()
        if fields is None:
            raise Fault("link-lost")
        return Reply(*fields)

    def _receive(self, deadline: float, armed_only: bool = False) -> list[Sample]:
        """Read the link once, and return a sample for each state newer than the last."""
        data, self._unread = self._unread or self.link.read(deadline), b""
        now = self._read_at = self.clock.now()
        units, samples = self._units, []
        layout = units.layout.state
        for message in self._deframer.feed(data):
            if message[0] != _STATE or len(message) != layout.size:
                assert self._requests is not None
                self._requests.overhear(message)
                continue
            state = layout.unpack(message)
            ahead = (state[1] - self._tick) % wire.TICKS
            if not 0 < ahead < _HALF:
                continue
            self._heard(tick := self._tick + ahead, state[2], now)
            self._status = state[3]
            if state[3] & wire.ARMED or not armed_only:
                samples.append(units.sample(tick * self._period, state, self._delay))
        if not samples:
            self._check_restart()
        return samples

    def _heard(self, tick: int, answered: int, now: float) -> None:
        """Note a state, and time the link by the command that it names."""
        self._tick, sent = tick, self._sent
        if (asked := sent[answered]) is not None:
            self._delay, sent[answered] = now - asked, None
        sent[tick & 0xFF] = None

    def _exchange(self, *run: Any) -> Any:
        from drivers._native_exchange import exchange_for  # the window reads our keys without numba

        return exchange_for(*run)

    def _check_restart(self) -> None:
        if self._requests is None or not (cause := self._requests.restart):
            return
        if cause != wire.RESET_CAUSES[0]:
            raise Fault("device-reset", f"It gives the cause as: {cause}.")
        raise Fault(
            "device-reset",
            "It cannot say why, since most bootloaders erase the cause. If its supply is sound, "
            "its hardware watchdog may have acted, as it does when an encoder turns too fast.",
        )

    def _fault(self) -> Fault:
        code = self._status & wire.FAULT_BITS
        name = wire.FAULTS[code] if code < len(wire.FAULTS) else None
        if name is None:
            return Fault("drive-error", f"It turned its motors off, with fault code {code}.")
        if name == "watchdog":
            return Fault(name, limit=self.bench.driver.watchdog, unit="s")
        if name == "e-stop":
            return Fault(name, "The board's E-STOP pin must be closed to ground to arm.")
        return Fault(name, joint=self._units.layout.faulty_joint(self._status) + 1)
