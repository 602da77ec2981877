"""What a bench test is."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from rig._file.parameters import Configurable
from rig._procedures.motion import Motion, Skip

if TYPE_CHECKING:
    from rig._log.run import Run
    from rig._procedures.evidence import Evidence
    from rig._procedures.shaft import Shaft


class Plot(NamedTuple):
    title: str
    x: str
    y: str
    series: dict[str, tuple[np.ndarray, np.ndarray]]
    log: bool = False  # of the x axis
    points: tuple[str, ...] = ()  # the series that are drawn as dots
    bars: bool = False
    shades: tuple[str, np.ndarray] | None = None  # a label, and a value at each point, for a map
    rank: int = 0  # the highest few go on the datasheet's first page


class Procedure(Configurable, contract=True):
    """A test for `rig measure`. Derive from it, and write `drive` and `analyse`.

    Its annotated attributes are set from its table under `[measure]`.

    Attributes:
        moves: A sentence that tells the operator what will move, before arming.
        held: Whether the test runs with the output clamped.
        gives: The name and SI unit of each result.
    """

    moves: ClassVar[str] = "The shaft will move."
    held: bool = False
    gives: ClassVar[Mapping[str, str]] = {}

    _long: ClassVar[bool] = False  # it runs only when it is named
    _loaded: ClassVar[bool] = False  # it is one of the dynamometer's
    _uses_law: ClassVar[bool] = False  # for some of its run, the rig file's law is in charge
    _estimates: frozenset[str] = frozenset()  # results that lean on a model or an extrapolation

    def drive(self, shaft: "Shaft") -> Motion:
        """Move the shaft. This is a generator, which is resumed once in each tick.

        Args:
            shaft: The joint under test.

        Yields:
            The effort for this tick, in V, A or N m as `motor.mode` says. It is clamped to
            `shaft.max_effort`.
        """
        raise NotImplementedError(f"{type(self).__name__} has no drive(shaft).")

    def analyse(self, run: "Run") -> Mapping[str, Any]:
        """Work out the results.

        Args:
            run: The log of what `drive` did. It has the channel `phase`.

        Returns:
            Each result by name, in SI: a number, or a pair of it and half its 95 % interval.
        """
        raise NotImplementedError(f"{type(self).__name__} has no analyse(run).")

    def skip(self, reason: str) -> NoReturn:
        """End the test with no results.

        Args:
            reason: Why, for the datasheet.
        """
        raise Skip(reason)

    def note(self, text: str) -> None:
        """Add a remark to the datasheet.

        Args:
            text: The remark.
        """
        self._notes.append(text)

    def plot(self, title: str, x: str, y: str, **series: tuple[ArrayLike, ArrayLike]) -> None:
        """Add a figure to the datasheet.

        Args:
            title: The figure's title.
            x: The label of the horizontal axis.
            y: The label of the vertical axis.
            **series: Each curve by name, as a pair of arrays of equal length.
        """
        self._draw(title, x, y, series)

    def _draw(self, title: str, x: str, y: str, series: Mapping[str, Any], **style: Any) -> None:
        pairs = {k: (np.asarray(a, float), np.asarray(b, float)) for k, (a, b) in series.items()}
        self._plots.append(Plot(title, x, y, pairs, **style))

    def _bode(
        self,
        title: str,
        unit: str,
        measured: Mapping[str, tuple[np.ndarray, np.ndarray]],
        fitted: Mapping[str, tuple[np.ndarray, np.ndarray]],
        rank: int = 0,
    ) -> None:
        """Draw gain and phase. Each series is frequencies in Hz, and a complex gain at each."""
        both = {**measured, **fitted}
        gains = {k: (hertz, 20 * np.log10(np.abs(z))) for k, (hertz, z) in both.items()}
        phases = {k: (hertz, np.degrees(np.unwrap(np.angle(z)))) for k, (hertz, z) in both.items()}
        style = {"log": True, "points": tuple(measured)}
        gain = f"gain (dB of {unit})" if unit else "gain (dB)"
        self._draw(title, "frequency (Hz)", gain, gains, rank=rank, **style)
        self._draw("", "frequency (Hz)", "phase (deg)", phases, **style)

    def _join(self, evidence: "Evidence") -> None:
        self._evidence = evidence
        self._notes: list[str] = []
        self._plots: list[Plot] = []
        self._table: dict[str, list[Any]] = {}  # the columns of its CSV file

    def _check(self) -> None:
        """Before arming: skip if the rig does not suit, and settle whether it is `held`."""
        if self._evidence.motor is None:
            self.skip("this joint has no motor.")
