"""Numbers and units as the window writes them."""

import math

_DEGREE = 180 / math.pi
_IN_DEGREES = {
    "rad": (_DEGREE, "deg"),
    "rad/s": (30 / math.pi, "rpm"),
    "rad/s^2": (_DEGREE, "deg/s^2"),
}
_current: dict[str, tuple[float, str]] = {}


def choose_units(name: str) -> None:
    """ "degrees", or anything else for SI."""
    _current.clear()
    _current.update(_IN_DEGREES if name == "degrees" else {})


def display_unit(unit: str) -> tuple[float, str]:
    """What a value in this SI unit is multiplied by to be shown, and the unit that it then has."""
    return _current.get(unit, (1.0, unit))


def quantity_text(value: float, unit: str) -> str:
    """A value in SI, in the display's unit."""
    factor, shown = display_unit(unit)
    return f"{factor * value:.4g} {unit_text(shown)}".rstrip()


def unit_text(unit: str) -> str:
    return unit.replace("degC", "°C").replace("^2", "²").replace("ohm", "Ω").replace(" ", "·")


def number_text(value: float | None) -> str:
    """At most eight characters or so, which keep their places as the value changes."""
    if value is None or math.isnan(value):
        return "–"
    size = abs(value)
    if math.isinf(value):
        text = "-∞" if value < 0 else "∞"
    elif size >= 1e6 or 1e-12 < size < 1e-3:
        text = f"{value:.1e}".replace("e-0", "e-").replace("e+0", "e")
    else:
        text = f"{value:z.{3 if size < 10 else max(3 - int(math.log10(size)), 0)}f}"
    return text.replace("-", "−")


def time_text(seconds: float) -> str:
    return f"{seconds:.3f} s".replace("-", "−")
