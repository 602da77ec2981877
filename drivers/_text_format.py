"""The lines that a lab's own firmware sends and takes, as the rig file describes them."""

import math
import re
from collections.abc import Mapping, Sequence

from rig._errors import suggest
from rig._file.bench import Bench
from rig._file.units import number

_NUMBER = rb"([-+]?(?:\d{1,20}(?:\.\d{0,20})?|\.\d{1,20})(?:[eE][-+]?\d{1,2})?)"
_FIELD = rb"(?:[A-Za-z_]\w*\s*[:=]\s*)?" + _NUMBER  # with a label, as for Arduino's plotter
_SLOT = re.compile(r"\{(\w+)(?::(d|\.\df))?\}")
_NAME = re.compile(r"[a-z_][a-z0-9_]*")
_JOINTED = re.compile(r"(q|v|effort|limited|command)(\d+)")
_EFFORT_UNITS = {"voltage": "V", "current": "A", "torque": "{tau}"}
_MOST_FIELDS = 24
SKIP = "_"


class Template:
    """A line to send, with slots such as `{command1:d}`."""

    def __init__(self, text: str, scales: Mapping[str, float], ending: str) -> None:
        self.text = text
        self._scales = scales
        self._ending = ending
        self._parts = _SLOT.split(text)  # text, name, form, text, ...
        self.names = self._parts[1::3]
        self._pattern = re.compile(_NUMBER.join(re.escape(p.encode()) for p in self._parts[::3]))

    def fill(self, values: Mapping[str, float]) -> bytes:
        """Each value is cut towards zero, so that one at its limit stays within it."""
        parts = self._parts
        line = parts[0]
        for name, form, text in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
            decimals = 0 if form == "d" else int(form[1]) if form else 6
            steps = math.trunc(round(values[name] / self._scales[name] * 10**decimals, 6))
            line += f"{steps / 10**decimals:.{decimals}f}{text}"
        return (line + self._ending).encode()

    def read(self, line: bytes) -> dict[str, float] | None:
        """What the firmware makes of a line, in SI."""
        match = self._pattern.fullmatch(line)
        pairs = zip(self.names, match.groups(), strict=True) if match else None
        return None if pairs is None else {k: float(x) * self._scales[k] for k, x in pairs}


class Format:
    """`scales` holds the SI value of 1 on the wire, for every field and slot."""

    def __init__(
        self,
        bench: Bench,
        fields: Sequence[str] | None,
        scales: Mapping[str, float | str],
        wraps: Mapping[str, float],
        ending: str,
    ) -> None:
        self._bench, self._ending = bench, ending
        self._numbers = numbers = range(1, len(bench.joint) + 1)
        self.commands = [f"command{k}" for k in numbers if bench.joint[k - 1].motor]
        usual = ["t", *(f"{name}{k}" for name in ("q", "effort") for k in numbers)]
        self.fields = usual if fields is None else [name.strip().lower() for name in fields]
        self._check_fields()
        known = [*(f for f in self.fields if f != SKIP), *self.commands, "watchdog"]
        self.scales = {name: self._usual_scale(name) for name in known}
        for name, given in scales.items():
            self.scales[name] = self._scale(name, given)
        counters = [name for name in self.fields if name == "t" or re.fullmatch(r"q\d", name)]
        self.wraps = dict.fromkeys(counters, 2.0**32) | dict(wraps)  # on the wire
        for name, span in self.wraps.items():
            if name not in counters or not 0 < span < math.inf:
                problem = f"must be the size of a counter, such as 65536, for one of {counters}."
                raise bench._error(f"driver.wraps.{name}", problem)
        fields_pattern = rb"[\s,;]+".join([_FIELD] * len(self.fields))
        self._line = re.compile(rb"\s*" + fields_pattern + rb"[\s,;]*")
        self.extras = [f for f in self.fields if f not in ("t", "fault", "watchdog", SKIP)]
        self.extras = [f for f in self.extras if not _JOINTED.fullmatch(f)]

    def parse(self, line: bytes) -> dict[str, float] | None:
        """A state line's numbers as they stand on the wire, or None for any other line."""
        match = self._line.fullmatch(line)
        return match and dict(zip(self.fields, map(float, match.groups()), strict=True))

    def template(self, key: str, text: str) -> Template:
        template = Template(text, self.scales, self._ending)
        known = [*self.commands, "watchdog"]
        for name in template.names:
            if name not in known:
                problem = f"has the slot {{{name}}}, which is not known. {suggest(name, known)}"
                raise self._bench._error(f"driver.{key}", problem)
        if re.search("[{}]", _SLOT.sub("", text)):
            problem = "has a stray brace. Write {command1}, {command1:d} or {command1:.3f}."
            raise self._bench._error(f"driver.{key}", problem)
        for name in self.commands if key == "command" else ():
            if name not in template.names:
                raise self._bench._error("driver.command", f"has no {{{name}}}. Add it.")
        return template

    def has(self, name: str) -> bool:
        """Whether a field of each joint is sent, such as `v`."""
        return any(f"{name}{k}" in self.fields for k in self._numbers)

    def unit(self, name: str) -> str:
        if match := _JOINTED.fullmatch(name):
            j = int(match[2]) - 1
            motor = self._bench.joint[j].motor
            mode = motor.mode if motor else "current"
            effort = "{tau}" if mode == "torque" else "A"
            units = {"q": "{q}", "v": "{q}/s", "effort": effort, "command": _EFFORT_UNITS[mode]}
            return self._bench._unit(units.get(match[1], ""), j)
        if re.fullmatch(r"temperature\d?", name):
            return "degC"
        if re.fullmatch(r"load\d?", name):
            return self._bench._unit("{tau}", 0)
        return {"t": "s", "watchdog": "s", "supply": "V"}.get(name, "")

    def _usual_scale(self, name: str) -> float:
        """Positions are counts where the rig file has an encoder. All else is SI."""
        match = re.fullmatch(r"q(\d)", name)
        return (match and self._bench.resolution(int(match[1]) - 1)) or 1.0

    def _scale(self, name: str, given: float | str) -> float:
        key = f"driver.scales.{name}"
        if name not in self.scales:
            raise self._bench._error(key, f"is not sent. {suggest(name, self.scales)}")
        # "12 V / 255": a full scale, and the number that stands for it.
        share = (
            re.fullmatch(r"(.+?)\s*/\s*([1-9]\d{0,11})\s*", given) if type(given) is str else None
        )
        try:
            scale = number(share[1] if share else given, self.unit(name))
        except ValueError as error:
            raise self._bench._error(key, str(error)) from None
        scale /= int(share[2]) if share else 1
        if not 1e-12 <= scale <= 1e12:
            raise self._bench._error(key, "must be more than 0. To reverse a joint, use `sign`.")
        return scale

    def _check_fields(self) -> None:
        def refuse(problem: str) -> Exception:
            return self._bench._error("driver.fields", problem)

        if len(self.fields) > _MOST_FIELDS:
            raise refuse(f"has more than {_MOST_FIELDS} names. Send fewer.")
        for name in self.fields:
            match = _JOINTED.fullmatch(name)
            if not _NAME.fullmatch(name):
                raise refuse(f"{name!r} is not a name. Use letters, digits and _.")
            if match and (match[1] == "command" or match[2] not in map(str, self._numbers)):
                raise refuse(f"'{name}' is not a reading of this rig. Write \"_\" to skip it.")
            if name != SKIP and self.fields.count(name) > 1:
                raise refuse(f"has '{name}' twice. Write \"_\" to skip one.")
        motors = [name.removeprefix("command") for name in self.commands]
        for kind, wanted in (("q", self._numbers), ("v", self._numbers), ("effort", motors)):
            for k in wanted if kind == "q" or self.has(kind) else ():
                if f"{kind}{k}" not in self.fields:
                    raise refuse(f"has no '{kind}{k}'. Add it, in its place in the line.")
