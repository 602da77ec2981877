"""Which unit was measured, by whom, when and under what conditions. Every file carries them."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import PureWindowsPath

import numpy as np

from rig._errors import RigError
from rig._file.bench import Bench
from rig._log.run import Run

LONGEST_LABEL = 200  # characters
_AT_FIRST = 0.5  # s of the first run, before the motor has warmed


def label(text: str, what: str) -> str:
    """A serial number or a name, fit to go into any file."""
    text = _on_one_line(text)
    if len(text) > LONGEST_LABEL:
        raise RigError(f"The {what} has {len(text)} characters. Give at most {LONGEST_LABEL}.")
    return text


def _on_one_line(text: str) -> str:
    """Barcodes may hold control characters."""
    return "".join(c if c.isprintable() else " " for c in text).strip()


@dataclass(frozen=True)
class Conditions:
    """A supply or a temperature that no sensor read is the rig file's."""

    serial: str
    operator: str
    date: str  # ISO 8601, with the offset from UTC
    rig_file: str
    supply_voltage: float | None
    supply_measured: bool
    temperature: float | None  # °C, as the tests began
    temperature_measured: bool

    def facts(self) -> dict[str, str]:
        """In words, for those that are known."""

        def reading(value: float | None, unit: str, measured: bool) -> str:
            source = "measured" if measured else "not measured"
            return "" if value is None else f"{value:.3g} {unit}, {source}"

        facts = {
            "Serial number": self.serial,
            "Operator": self.operator,
            "Date": self.date.replace("T", " ").replace("+00:00", " UTC"),
            "Supply": reading(self.supply_voltage, "V", self.supply_measured),
            "Temperature": reading(self.temperature, "°C", self.temperature_measured),
            "Rig file": PureWindowsPath(self.rig_file).name,  # which splits at either slash
        }
        return {name: text for name, text in facts.items() if text}


def conditions_of(bench: Bench, first: Run | None, serial: str, operator: str) -> Conditions:
    """As the `first` run began, or now if nothing ran."""
    n, motor = bench.measure.joint, bench.joint[bench.measure.joint - 1].motor
    supplies = [s.name for s in bench.sensor if s.kind == "voltage" and s.joint is None]
    thermometers = [
        s.name for s in bench.sensor if s.kind == "temperature" and s.joint in (None, n)
    ]
    supply = _reading(first, [*supplies, "supply"])
    temperature = _reading(first, [*thermometers, f"temperature{n}"])
    began = first._header.started / 1e9 if first else time.time()
    path = first._header.info.get("rig_path") if first else bench._path and bench._path.resolve()
    return Conditions(
        serial,
        operator,
        datetime.fromtimestamp(began, UTC).astimezone().isoformat(timespec="seconds"),
        _on_one_line(str(path or "")),
        (motor.supply if motor else None) if supply is None else supply,
        supply is not None,
        (motor.ambient_temperature if motor else None) if temperature is None else temperature,
        temperature is not None,
    )


def _reading(run: Run | None, channels: Sequence[str]) -> float | None:
    for name in channels:
        if run and name in run:
            values = run[name][run["t"] <= _AT_FIRST]
            if len(values := values[np.isfinite(values) & (values != 0)]):  # 0: not yet read
                return round(float(np.median(values)), 3)
    return None
