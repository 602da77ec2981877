"""An open driver, on which any number of runs can be made."""

import contextlib
import math
from collections.abc import Iterator
from typing import Self

from rig._device.clock import Clock, RealClock
from rig._device.driver import Driver, Sample
from rig._device.link import Link
from rig._device.serial_link import open_link
from rig._errors import RigError
from rig._file.bench import Bench
from rig._file.plugins import create
from rig._loop import sensors
from rig._loop.on_board import spring_bounds
from rig._loop.setup import as_hardware
from rig._safety.faults import Fault
from rig._safety.stages import Interlock

_TARE_TIME = 0.4  # s, of which the first quarter is dropped, as it may be a backlog
_SIMULATED_STEP = 1.0  # s that a law may take, on a simulated plant with no watchdog


def open_port(bench: Bench, port: str | None, driver: Driver) -> Link | None:
    """The given port or else the rig file's, if the driver needs one."""
    if driver.default_baud is None:
        return None
    if not (port := port or bench.driver.port):
        raise bench._error("driver.port", "is missing. Add it, or pass --port.")
    return open_link(port, bench.driver.baud or driver.default_baud)


def check_modes(bench: Bench, driver: Driver) -> None:
    for j, joint in enumerate(bench.joint):
        if joint.motor and joint.motor.mode not in driver.modes:
            modes = " or ".join(f'"{mode}"' for mode in driver.modes)
            remedy = f'Write mode = "{driver.modes[0]}" for each motor.'
            problem = f"the {bench.driver.kind} driver takes {modes}. {remedy}"
            raise bench._error(f"joint.{j + 1}.motor.mode", problem)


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
        self.driver = driver = driver or create(bench, "driver", Driver)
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
