"""What every analysis returns."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from rig._errors import suggest

Basis = Literal["exact", "sampled", "estimated"]
Style = Literal["line", "dashed", "faint", "dots", "crosses", "area", "bars"]
TIME = "time (s)"


class Curve(NamedTuple):
    """NaN breaks a line. Bars have names for `x`, and a curve on a cylinder has a `z`."""

    label: str
    x: Any
    y: Any
    style: Style = "line"
    z: Any = None


class Plot(NamedTuple):
    """The data of one pair of axes."""

    x_label: str
    y_label: str
    curves: Sequence[Curve]
    title: str = ""
    log_x: bool = False
    log_y: bool = False


@dataclass(frozen=True, repr=False)
class Result:
    """What an analysis found. `print(result)` gives it in words.

    `result["name"]` reads one of its numbers or signals.

    Attributes:
        title: The name of the analysis.
        text: The finding, in a few sentences.
        basis: "exact" if it holds for the model to rounding, "sampled" if only some states or ticks
            were tried, and "estimated" if it rests on sensors, a fit or a search.
        numbers: The figures by name, in SI.
        plots: The data of its plots.
        signals: Arrays by name, in SI, each with one value for each time in `signals["t"]`.
    """

    title: str
    text: str
    basis: Basis
    numbers: dict[str, Any]
    plots: Sequence[Plot] = ()
    signals: dict[str, np.ndarray] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Any:
        known = self.signals | self.numbers
        if name not in known:
            raise KeyError(f"The result has no {name!r}. {suggest(str(name), known)}")
        return known[name]

    def __repr__(self) -> str:
        return f"{self.title} ({self.basis}): {self.text}"

    @property
    def matrices(self) -> tuple[np.ndarray, ...]:
        """A, B, C and D of a linear model, for `scipy.signal.StateSpace` or `control.ss`."""
        return tuple(self[name] for name in "ABCD")

    def to_dict(self) -> dict[str, Any]:
        """For JSON, without the signals. What is not finite is None; a complex value is a pair."""
        words = {"title": self.title, "text": self.text, "basis": self.basis}
        return words | {"numbers": _plain(self.numbers)}


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {name: _plain(each) for name, each in value.items()}
    if isinstance(value, complex):
        value = value.real, value.imag
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def listed(items: Iterable[object]) -> str:
    """As in "a, b and c"."""
    *first, last = map(str, items)
    return f"{', '.join(first)} and {last}" if first else last


def figures(value: float) -> str:
    """Three significant figures, without an exponent for everyday sizes."""
    return f"{value:.0f}" if 999.5 <= abs(value) < 1e6 else f"{value + 0.0:.3g}"


def against_time(signals: dict[str, np.ndarray], y_label: str, labels: dict[str, str]) -> Plot:
    """A plot of the signals that `labels` names."""
    curves = [Curve(label, signals["t"], signals[name]) for name, label in labels.items()]
    return Plot(TIME, y_label, curves)


def bars(values: dict[str, float], label: str, title: str = "") -> Plot:
    return Plot(label, "", [Curve("", list(values), list(values.values()), "bars")], title)
