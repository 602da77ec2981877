"""A `[driver]` table for a sketch that nobody has described yet, from listening alone."""

import contextlib
import itertools
import json
import re
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from drivers._boot import UnknownSketch
from drivers._lines import timing
from drivers._lines.format import SKIP
from drivers._lines.line import Kind, meaning, readings, shown
from drivers._lines.stream import Stream
from drivers._lines.survey import SET_UP, Heard
from rig._device.clock import Clock, RealClock
from rig._device.link import Link
from rig._device.serial_link import open_link
from rig._file.bench import Bench
from rig._file.devices import is_shared

BAUDS = (115200, 9600, 57600, 250000, 500000, 1000000, 230400, 38400, 19200)
_LISTEN = 3.0  # s from the first byte; only the later half counts, after any banner
_UNITS = {
    "q": {"deg": "1 deg", "degrees": "1 deg", "°": "1 deg", "rad": "1 rad", "mm": "1 mm"},
    "v": {"rpm": "1 rpm", "deg": "1 deg/s", "rad": "1 rad/s", "mm": "1 mm/s"},
    "effort": {"ma": "1 mA", "a": "1 A", "amps": "1 A"},
    "supply": {"mv": "1 mV", "v": "1 V"},
}
_FULL_EFFORT = {"voltage": "V", "current": "A", "torque": "N m"}


class Column(NamedTuple):
    label: str
    words: list[str]  # in which its unit may stand
    values: list[tuple[float, float]]  # each with the time at which it came


@contextlib.contextmanager
def proposing(bench: Bench, port: str | None, tell: Callable[[str], None]) -> Iterator[None]:
    """If the device turns out to be an unknown sketch, refuse it with a table that fits."""
    try:
        yield
    except UnknownSketch:
        if is_shared(bench):
            raise  # the sketch has only a part of the rig
        name = port or bench.driver.port or ""
        for baud in dict.fromkeys([bench.driver.baud or BAUDS[0], *BAUDS]):
            tell(f"Listening to the sketch at {baud} baud.")
            with contextlib.closing(open_link(name, baud)) as link:
                heard = listen(link, RealClock())
            if heard is None:
                break
            if table := propose(bench, heard, baud):
                problem = f"does not describe what the device prints.\n\n{table}"
                raise bench._error("driver", problem) from None
        raise


def listen(link: Link, clock: Clock) -> Heard | None:
    """The lines that come unasked, or None if not a byte does. Nothing is sent."""
    stream, deadline = Stream(link, clock), clock.now() + SET_UP
    while not link.read(deadline):
        if clock.now() >= deadline:
            return None
    heard, end = Heard(), clock.now() + _LISTEN
    while clock.now() < end:
        lines = stream.lines(end)
        heard += [(stream.read_at, line) for line in lines if stream.read_at > end - _LISTEN / 2]
    return heard


def propose(bench: Bench, heard: Heard, baud: int) -> str | None:
    """What was heard, and the table that reads it. None if it is not text with numbers in it."""
    kinds = _kinds(heard)
    if not kinds:
        return None
    columns = [column for kind, lines in kinds.items() for column in _columns(kind, lines)]
    fields, scales, notes = _fields(bench, columns)
    rate = timing.rate_of([at for at, _ in columns[0].values])
    driven = [(j + 1, joint.motor) for j, joint in enumerate(bench.joint) if joint.motor]
    for k, motor in driven:
        full = motor.supply if motor.mode == "voltage" else None
        scales[f"command{k}"] = f"{full:g} V / 255" if full else f"1 {_FULL_EFFORT[motor.mode]}"
    labels: dict[str, str] = {}
    if len(kinds) > 1:
        fields, labels = _labelled(list(kinds), fields)
    table = ["[driver]", 'kind = "text"', f"baud = {baud}", f"fields = {json.dumps(fields)}"]
    if labels:
        table.append(f"labels = {_inline(labels)}")
    table.append(f"scales = {_inline(scales)}")
    if "t" not in fields and rate > timing.FASTER * bench.loop.rate:
        table.append(f'print_rate = "{rate:.0f} Hz"')
    if rate < 0.9 * bench.loop.rate:
        notes.append(f"It prints too seldom for loop.rate. Lower that to {rate:.0f} Hz or less.")
    if driven:
        slots = ",".join(f"{{command{k}:d}}" for k, _ in driven)
        table.append(f'# command = "M{slots}"')
        notes.append(
            "Listening cannot show what the sketch takes. Write `command` and its scale from the "
            'sketch\'s source. For F120 and B120, it is "{direction1:F/B}{command1:d}".'
        )
    examples = [f"    {shown(lines[-1][1])}" for lines in kinds.values()]
    opening = f"At {baud} baud, the sketch prints this {rate:.0f} times a second:"
    advice = "Compare this table with the sketch, put it in the rig file, and check again."
    comments = [f"# {line}" for note in notes for line in textwrap.wrap(note, 78)]
    return "\n".join([opening, *examples, advice, "", *table, *comments])


def _reading(line: bytes) -> tuple[Kind, list[str]] | None:
    """The likeliest reading, unless letters and numbers run together, as in "A12 B5"."""
    found = list(readings(line))
    glued = re.search(rb"[A-Za-z]\d+(?:\.|[A-Za-z]|[ ,;\t]+[A-Za-z]|$)", line)
    return next((reading for reading in found[2 if glued else 0 :] if reading[1]), None)


def _kinds(heard: Heard) -> dict[Kind, Heard]:
    """The kinds of line that keep coming, in the order of their printing as far as it shows."""
    kinds: dict[Kind, Heard] = {}
    for at, line in heard:
        legible = line.decode("utf-8", "replace").replace("\t", " ")
        if legible.isprintable() and "\ufffd" not in legible and (reading := _reading(line)):
            kinds.setdefault(reading[0], []).append((at, line))
    most = max(map(len, kinds.values()), default=0)
    common = {kind: lines for kind, lines in kinds.items() if len(lines) > max(1, 0.6 * most)}
    if sum(map(len, kinds.values())) < len(heard) / 4:  # bytes at the wrong baud rate
        return {}
    # A state's lines come close together, so its first follows the longest pause.
    order = [(at, kind) for at, line in heard if (r := _reading(line)) and (kind := r[0]) in common]
    firsts = Counter[Kind]()
    for (before, _), (at, kind) in itertools.pairwise(order):
        firsts[kind] += round(1e6 * (at - before))
    cycle = list(common)
    start = cycle.index(firsts.most_common(1)[0][0]) if firsts else 0
    return {kind: common[kind] for kind in cycle[start:] + cycle[:start]}


def _columns(kind: Kind, lines: Heard) -> Iterator[Column]:
    rows = [(at, reading[1]) for at, line in lines if (reading := _reading(line))]
    for i, label in enumerate(kind.labels):
        after = kind.words[i + 1].removesuffix("".join(kind.labels[i + 1 : i + 2]))
        words = [*label.split(), *after.split()[:1]]
        yield Column(label, words, [(at, float(numbers[i])) for at, numbers in rows])


def _fields(bench: Bench, columns: list[Column]) -> tuple[list[str], dict[str, str], list[str]]:
    """A name for each column, the scales that show, and what the user must still check."""
    fields, scales, notes = [SKIP] * len(columns), dict[str, str](), list[str]()
    joints = range(1, len(bench.joint) + 1)
    motors = [k for k in joints if bench.joint[k - 1].motor]
    meanings = [meaning(column.label) for column in columns]
    for i, column in enumerate(columns):
        scale = timing.time_scale(timing.seconds_a_count(column.values, 2.0**32))
        steady = all(a[1] < b[1] for a, b in itertools.pairwise(column.values))
        is_time = meanings[i] == "t" or (meanings[i] is None and scale.startswith("1 "))
        if steady and is_time and "t" not in fields:
            fields[i], scales["t"], meanings[i] = "t", scale, "t"
    for name, numbers in (("q", joints), ("v", joints), ("effort", motors), ("supply", [""])):
        places = [i for i, found in enumerate(meanings) if found == name]
        if name == "q" and len(places) < len(numbers):
            places = sorted([*places, *(i for i, found in enumerate(meanings) if found is None)])
            notes.append("The position is a guess, as no label names it. Turn the joint to see.")
        if name != "q" and len(places) < len(numbers):
            continue
        for k, i in zip(numbers, places, strict=False):
            unit = next((_UNITS[name][w] for w in columns[i].words if w in _UNITS[name]), None)
            if unit:
                scales[f"{name}{k}"] = unit
            if unit or name == "q":
                fields[i] = f"{name}{k}"
            if name == "q" and unit == "1 deg":
                notes.append(f"If q{k} starts over at each turn, add wraps = {{ q{k} = 360 }}.")
            if name == "q" and not unit:
                counted = isinstance(k, int) and bench.resolution(k - 1)
                taken = "encoder counts" if counted else "SI"
                notes.append(f'q{k} is taken to be in {taken}. For degrees, add q{k} = "1 deg".')
    if any(name.startswith("effort") for name in fields):
        notes.append('A current must have its sign. If it has none, write "_" in its place.')
    if missing := [f"q{k}" for k in joints if f"q{k}" not in fields]:
        notes.append(f"No number is left for {', '.join(missing)}. The sketch must print it.")
    return fields, scales, notes


def _labelled(kinds: list[Kind], fields: list[str]) -> tuple[list[str], dict[str, str]]:
    """For several lines: the fields that are wanted, and the label of each line's first."""
    kept, labels, names = list[str](), dict[str, str](), iter(fields)
    for kind in kinds:
        own = [next(names) for _ in kind.labels]
        if wanted := [i for i, name in enumerate(own) if name != SKIP]:
            labels[own[wanted[0]]] = kind.labels[wanted[0]]
            kept += own[wanted[0] : wanted[-1] + 1]
    return kept, labels


def _inline(table: dict[str, str]) -> str:
    pairs = (f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in table.items())
    return f"{{ {', '.join(pairs)} }}"
