"""An open driver, on which any number of runs can be made."""

import contextlib
from collections.abc import Sequence
from typing import Self

from rig._device.clock import Clock, RealClock
from rig._device.driver import Driver
from rig._device.link import Link
from rig._device.serial_link import open_link
from rig._errors import RigError
from rig._file.bench import Bench
from rig._file.plugins import create
from rig._safety.faults import Fault


class Connection:
    """Opens the port, unless it is handed a link, and greets the device. Nothing moves."""

    def __init__(
        self,
        bench: Bench,
        port: str | None = None,
        *,
        link: Link | None = None,
        clock: Clock | None = None,
        driver: Driver | None = None,
    ) -> None:
        self.bench = bench
        self.clock = clock or RealClock()
        self.driver = driver = driver or create(bench, "driver", Driver)
        self._check_modes()
        with contextlib.ExitStack() as stack:
            if link is None and driver.default_baud is not None:
                port = port or bench.driver.port
                if not port:
                    raise bench._error("driver.port", "is missing. Add it, or pass --port.")
                link = open_link(port, bench.driver.baud or driver.default_baud)
            if link is not None:
                stack.callback(link.close)
                driver.link = link
            driver.bench, driver.clock = bench, self.clock
            try:
                self.device = driver.connect()
            except Fault as fault:
                raise RigError(f"port {port}: {fault}") from None
            stack.callback(driver.close)
            if not self.device.simulated:
                self._check_hardware()
            self._open = stack.pop_all()
        # The `Sample.q` at which each joint's angle is 0. None until the rig is homed.
        self.zero: Sequence[float] | None = None
        if self.device.simulated:
            self.zero = [0.0] * len(bench.joint)

    def close(self) -> None:
        self._open.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _check_modes(self) -> None:
        for j, joint in enumerate(self.bench.joint):
            if joint.motor and joint.motor.mode not in self.driver.modes:
                modes = " or ".join(f'"{mode}"' for mode in self.driver.modes)
                problem = f"the {self.bench.driver.kind} driver takes {modes}. Change it."
                raise self.bench._error(f"joint.{j + 1}.motor.mode", problem)

    def _check_hardware(self) -> None:
        """A real rig takes no ideal defaults."""
        for j, joint in enumerate(self.bench.joint):
            needs: dict[str, object] = {"encoder.home": joint.encoder.home, "limits": joint.limits}
            if joint.motor:
                needs["motor.supply_voltage"] = joint.motor.supply_voltage
            for key, value in needs.items():
                if value is None:
                    hint = ', or write limits = "none"' if key == "limits" else ""
                    problem = f"is missing, and real hardware needs it. Add it{hint}."
                    raise self.bench._error(f"joint.{j + 1}.{key}", problem)
