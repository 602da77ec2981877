"""The tables that set up the loop: its rate, controller, estimator, limits and driver."""

from typing import Literal

import pydantic

from rig._file.section import Section, described, key


class Loop(Section):
    """The control loop."""

    rate: float = key(
        1000.0,
        "Hz",
        least=1,
        most=100e3,
        doc="Ticks a second. A serial link allows far less than the maximum.",
    )

    @property
    def period(self) -> float:
        return 1.0 / self.rate


class Estimator(Section):
    """How speed, and the torque from outside, are estimated from the encoders."""

    kind: Literal["observer", "difference"] | None = described(
        None,
        "The `observer` predicts with the model and learns the acceleration that the model "
        "lacks, so it has little lag. The filtered `difference` uses no model. The default is "
        "the device's own speed if it has one and no counts are stated, and otherwise the "
        "observer.",
    )
    bandwidth: float | None = key(
        None,
        "Hz",
        above=0,
        doc="The default is 30 Hz for the observer, but at most a tenth of the loop's rate. For "
        "`difference` it is 50 Hz, but at most a fifth.",
    )
    external_bandwidth: float | None = key(
        None,
        "Hz",
        above=0,
        doc="The bandwidth of the estimated torque from outside. The default is `bandwidth`, or a "
        "third of it where encoders are counted.",
    )


class Guard(Section):
    """The passivity guard, which limits the energy that any controller can put into the rig."""

    budget: float = key(
        unit="J", least=0, doc="The most net work that the motors may do over any stretch of time."
    )


class Supply(Section):
    """The power supply that the motors share."""

    max_current: float = key(
        unit="A", above=0, doc="The most that all the motors together may draw."
    )


class ControllerTable(Section):
    """The control law. The table's other keys are that law's parameters."""

    model_config = pydantic.ConfigDict(extra="allow")
    kind: str = described(
        ..., 'A built-in law, or your own as `"my_law.py:MyLaw"`, relative to the rig file.'
    )


class DriverTable(Section):
    """The device that drives the motors. The table's other keys are that driver's parameters."""

    model_config = pydantic.ConfigDict(extra="allow")
    kind: str = described(
        "native",
        '`native` for our firmware, the name of a drive, your own as `"my_board.py:Board"`, '
        "or `sim` for the plant in this process.",
    )
    port: str | None = described(
        None, "Such as `COM3`, `/dev/ttyACM0` or `socket://127.0.0.1:PORT`. `--port` overrides it."
    )
    baud: pydantic.PositiveInt | None = described(
        None, "The port's speed. Each driver has its own default."
    )
    watchdog: float = key(
        0.05,
        "s",
        least=0.002,
        most=10,
        doc="The device turns the motors off after this long without a command.",
    )
    on_board: bool = described(
        False, "The device itself closes the law's spring and damper, so link delay matters less."
    )


class OwnDriver(Section):
    """Another device than that of `[driver]`, with the same keys. Tables that name the same port
    share one device."""

    model_config = pydantic.ConfigDict(extra="allow")
    kind: str | None = described(None, "As `driver.kind`, which is the default.")
    port: str | None = described(None, "Its port. A list such as `--port COM3,COM5` overrides it.")
    baud: pydantic.PositiveInt | None = described(None, "As `driver.baud`.")
    watchdog: float | None = key(
        None, "s", least=0.002, most=10, doc="As `driver.watchdog`, which is the default."
    )


class Safety(Section):
    """Settings for the checks that stop a run."""

    as_hardware: bool = described(
        False,
        "Run the plausibility checks in simulations, in sweeps and on a twin, as on hardware. "
        "A twin is also homed.",
    )
    ignore: tuple[Literal["runaway", "stall", "jump"], ...] = described(
        (), 'Plausibility checks to turn off. A rig that presses on something needs `["stall"]`.'
    )
    collision: tuple[float, ...] | None = key(
        None,
        "{tau}",
        above=0,
        size="joints",
        doc="An estimated torque from outside above this trips the fault `collision`.",
    )
    without_watchdog: bool = described(
        False,
        "Accept a device that confirms no watchdog. A crash or a pulled cable then leaves its "
        "motors running.",
    )
    effort_cap: float = key(
        0.3, above=0, most=1, doc="The fraction of full effort that `rig check` and homing may use."
    )
