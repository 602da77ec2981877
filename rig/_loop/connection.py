"""An open driver, on which any number of runs can be made."""

import contextlib
import math
from collections.abc import Iterator
from typing import Self

from rig._device.clock import Clock, RealClock
from rig._device.driver import Driver, Sample, check_modes
from rig._device.link import Link, Links
from rig._device.serial_link import open_link
from rig._device.several import Several, driver_for
from rig._errors import RigError
from rig._file.bench import Bench
from rig._loop import sensors
from rig._loop.on_board import spring_bounds
from rig._loop.setup import as_hardware
from rig._safety.faults import Fault
from rig._safety.stages import Interlock

_TARE_TIME = 0.4  # s, of which the first quarter is dropped, as it may be a backlog
_SIMULATED_STEP = 1.0  # s that a law may take, on a simulated plant with no watchdog


def open_port(bench: Bench, port: str | None, driver: Driver) -> Link | None:
    """The given port or else the rig file's, if the driver needs one. A rig of several devices
    is given its ports in one text, with commas between."""
    if not isinstance(driver, Several):
        return _open(bench, port, driver) if driver.default_baud else None
    given, wired = [name.strip() for name in (port or "").split(",")], driver.wired
    if any(given[len(wired) :]):
        keys = ", ".join(member.share.key for member in wired)
        raise RigError(f"port {port}: the rig has {len(wired)} to give, for {keys}. Name no more.")
    with contextlib.ExitStack() as stack:
        links = []
        for member, name in zip(wired, given + [""] * len(wired), strict=False):
            links.append(link := _open(member.share.bench, name, member.driver, len(wired)))
            stack.callback(link.close)
        stack.pop_all()
    return Links(*links) if links else None


def _open(bench: Bench, port: str | None, driver: Driver, ports: int = 1) -> Link:
    if not (port := port or bench.driver.port):
        each = f" with all {ports} ports, as in --port COM3,COM5" * (ports > 1)
        raise bench._error("driver.port", f"is missing. Add it, or pass --port{each}.")
    return open_link(port, bench.driver.baud or driver.default_baud or 0)


class Connection(Interlock):
    """Opens the port, unless it is lent a link, and greets the device. Nothing moves."""

    def __init__(
        self,
        bench: Bench,
        port: str | None = None,
        *,
        link: Link | None = None,
        clock: Clock | None = None,
        driver: Driver | None = None,
    ) -> None:
        super().__init__()
        self.bench = bench
        self.clock = clock or RealClock()
        self.driver = driver = driver or driver_for(bench)
        check_modes(bench, driver)
        if bench.driver.on_board:
            spring_bounds(bench)
        with contextlib.ExitStack() as stack:
            if link is None and (link := open_port(bench, port, driver)):
                stack.callback(link.close)
            if link is not None:
                driver.link = link
            self.link = link
            driver.bench, driver.clock = bench, self.clock
            try:
                self.device = driver.connect()
            except Fault as fault:
                port = port or bench.driver.port
                raise RigError(f"port {port}: {fault}" if port else str(fault)) from None
            stack.callback(driver.close)
            stack.callback(self._stop)
            self.real = as_hardware(bench, self.device)
            if self.real:
                self._check_hardware()
            self._open = stack.pop_all()
        watchdog = self.device.watchdog
        # s: how long the device may be silent, and how long a law may take over a step.
        self.longest_silence = max(bench.driver.watchdog, watchdog or 0, 3 * bench.loop.period)
        unhurried = _SIMULATED_STEP if self.device.simulated else 0.0
        self.longest_step = watchdog or max(self.longest_silence, unhurried)
        self.link_checked = link is None
        self.delay = 0.0  # s from a sample to its command, once the link has been checked
        # Each winding's estimated temperature as the last run ended, and when that was.
        self.heat: tuple[list[float], float] = [], -math.inf
        if not self.real:
            self.zero = [0.0] * len(bench.joint)

    @contextlib.contextmanager
    def armed(self, commissioning: bool = False) -> Iterator[None]:
        """The only way to enable the motors. However it is left, they go off; a fault latches."""
        self.permit(commissioning)
        self._armed = True
        try:
            self.driver.arm(None if commissioning else self.zero)
            yield
        except Fault as fault:
            self.fault = fault
            raise
        finally:
            self._stop()

    def tares(self) -> dict[int, float]:
        """What to take off each reading that is tared. Call it while stopped, and homed."""
        chosen = sensors.to_tare(self.bench, wired=self.link is not None)
        if not chosen:
            return {}
        samples, end = list[Sample](), self.clock.now() + _TARE_TIME
        while self.clock.now() < end:
            samples += self.driver.read()
        zero = self.zero or [0.0] * len(self.bench.joint)
        return sensors.tares(self.bench, self.device, samples[len(samples) // 4 :], chosen, zero)

    def close(self) -> None:
        self._open.close()
        self._closed = True

    def _stop(self) -> None:
        if self._armed:
            self._armed = False
            with contextlib.suppress(Fault):  # with no link, the watchdog stops it
                self.driver.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _check_hardware(self) -> None:
        """A real rig takes no ideal defaults."""
        unguarded = self.link and self.device.watchdog is None
        if unguarded and not self.bench.safety.without_watchdog:
            raise self.bench._error(
                "safety.without_watchdog",
                "the device confirms no watchdog, so a crash or a pulled cable would leave its "
                "motors running. To accept that, fit an emergency stop and set this to true.",
            )
        if load := self.bench.load_motor:
            if not (load.limits.speed or self.bench.joint[load.joint - 1].trips.speed):
                problem = "is missing, and a real load motor can run away. Add it."
                raise self.bench._error("load_motor.limits.speed", problem)
            if not load.motor.supply_voltage:
                problem = "is missing, and real hardware needs it. Add it."
                raise self.bench._error("load_motor.motor.supply_voltage", problem)
        for j, joint in enumerate(self.bench.joint):
            if joint.limits not in (None, "none") and not any(dict(joint.trips).values()):
                remedy = 'Give position, speed or current, or write limits = "none".'
                problem = f"is empty, and real hardware needs a limit. {remedy}"
                raise self.bench._error(f"joint.{j + 1}.limits", problem)
            needs: dict[str, object] = {"encoder.home": joint.encoder.home, "limits": joint.limits}
            if joint.motor:
                needs["motor.supply_voltage"] = joint.motor.supply_voltage
            for key, value in needs.items():
                if value is None:
                    hint = ', or write limits = "none"' if key == "limits" else ""
                    problem = f"is missing, and real hardware needs it. Add it{hint}."
                    raise self.bench._error(f"joint.{j + 1}.{key}", problem)
