"""Reading a capture of a serial port: a table, among whatever else the board and terminal wrote.

Lines are rewritten or blanked and never removed, so that every message gives the file's own line.
"""

import re
from collections import Counter
from itertools import pairwise
from pathlib import Path

from rig._file.table import Row, Table, numeric, parse_table, separator_of, split, text_lines

_STAMP = re.compile(r"\s*\d\d?:\d\d:\d\d[.,]\d{1,6} -> ?")  # the Arduino IDE's
_LABELLED = re.compile(
    r"[\s,;|>]{0,20}([^\W\d][^:=,;|\t\n]{0,40}?) {0,9}[:=]\s{0,20}"
    r"([-+]?(?:\d{1,20}\.?\d{0,20}|\.\d{1,20})(?:[eE][-+]?\d{1,3})?|nan|inf|ovf)"
    r"(?: ?((?:[^\W\d]|[%°/]){1,9})(?=\s*(?:[,;|\t]|$)|\s+[^\W\d]\w*\s*[:=]))?"
)
_TOP = 1000  # lines within which the names stand
_BOOT = 20  # lines that may hold a starting board's noise
_RARE = 0.02  # of the rows: more broken ones than this are no accident of the link
_NEAR = 50  # rows against which the last is judged


def read_capture(path: Path) -> tuple[Table, list[str]]:
    """The table, and notes of what was skipped. Without names, they are column1, column2..."""
    lines = [line[m.end() :] if (m := _STAMP.match(line)) else line for line in text_lines(path)]
    if len(lines) > 2 * _BOOT and not any("\0" in line for line in lines[_BOOT : 2 * _BOOT]):
        lines[:_BOOT] = [line.replace("\0", "") for line in lines[:_BOOT]]
    filled = [line for line in lines[:_TOP] if line.strip()]
    labelled = 2 * sum(bool(_labels(line)) for line in filled) > len(filled)
    names, skipped = _unlabel(lines) if labelled else _tidy(lines)
    for number in skipped:
        lines[number - 1] = "\n"
    table = parse_table(lines, path, names)
    if not skipped:
        return table, []
    shown = [f"line {k} ({text.strip()[:24]!r})" for k, text in sorted(skipped.items())]
    more = f" and {len(shown) - 3} more" if len(shown) > 3 else ""
    return table, [f"{path}: skipped {', '.join(shown[:3])}{more}: not complete rows of data."]


def _labels(line: str) -> dict[str, str]:
    """The numbers of a line such as `t:20, angle: 1.5 deg`, by heading."""
    found, at = {}, 0
    while match := _LABELLED.match(line, at):
        found[f"{match[1]} [{match[3]}]" if match[3] else match[1]], at = match[2], match.end()
    return {} if line[at:].strip(" ,;|\t\n") else found


def _unlabel(lines: list[str]) -> tuple[list[str], dict[int, str]]:
    """Turn `name:value` lines into plain rows. A row may be spread over a line for each name."""
    counts = Counter(name for line in lines[:_TOP] for name in _labels(line))
    usual = {name for name, count in counts.items() if 2 * count >= max(counts.values())}
    names, row, parts, skipped = list[str](), dict[str, str](), dict[int, str](), dict[int, str]()
    rows: list[Row] = []
    for number, line in enumerate(lines, 1):
        found = {name: cell for name, cell in _labels(line).items() if name in usual}
        lines[number - 1] = "\n"
        if not found:
            skipped |= {number: line} if line.strip() else {}
            continue
        if row.keys() & found.keys():
            skipped |= parts
            row, parts = {}, {}
        row, parts = row | found, parts | {number: line}
        if len(row) == len(usual):
            names = names or list(row)
            rows = [*rows[-_NEAR:], (number, [row[name] for name in names])]
            lines[number - 1] = ",".join(rows[-1][1]) + "\n" * line.endswith("\n")
            row, parts = {}, {}
    return names, skipped | parts | _cut_number(rows, lines)


def _tidy(lines: list[str]) -> tuple[list[str], dict[int, str]]:
    """Names for a file that has none, and the lines that are neither names nor rows."""
    separator = separator_of(lines[:_TOP])
    top = list(split(lines[:_TOP], separator, 1, None))
    shapes = [(len(cells), frozenset(has)) for _, cells in top if (has := numeric(cells))]
    if not shapes:
        return [], {}
    width, usual = Counter(shapes[len(shapes) // 2 :]).most_common(1)[0][0]
    whole = [number for number, cells in top if numeric(cells) == usual]
    header = _header(top, width, whole[len(whole) // 2], lines, separator)
    first = next(number for number in whole if number > header)

    skipped, broken, last = {}, {}, list[Row]()
    marks = lines[whole[len(whole) // 2] - 1].count(separator)
    for number, cells in split(lines, separator, 1, None):
        line = lines[number - 1]
        if number < header:
            if 2 * len(numeric(cells)) > len(cells):
                skipped[number] = line
        elif number < first and not numeric(cells):  # names, units, or a word such as "Ready"
            if number > header and len(cells) == 1 and (header or width > 1):
                skipped[number] = line
        elif len(cells) == width and numeric(cells[min(usual) :][:1]):
            last.append((number, cells))
            del last[:-_NEAR]
        elif not (has := numeric(cells)):
            skipped[number] = line
        elif has != usual and (separator == " " or line.count(separator) != marks):
            broken[number] = line
        elif has != usual and number == len(lines):
            skipped[number] = line
    ends = {k: line for k, line in broken.items() if k < first or not last or k > last[-1][0]}
    skipped |= broken if len(broken) <= _RARE * len(lines) else ends
    skipped |= _cut_number(last, lines)
    above = [cells for number, cells in top if number < first and number not in skipped]
    comments = any(line.lstrip().startswith(("#", "%")) for line in lines[: first - 1])
    if header or comments or (above and (separator != " " or "[" in "".join(above[-1]))):
        return [], skipped
    skipped |= {number: lines[number - 1] for number, _ in top if number < first}
    return [f"column{k + 1}" for k in range(width)], skipped


def _header(top: list[Row], width: int, before: int, lines: list[str], separator: str) -> int:
    """The first line with a name for each column, or 0. It is freed of a leftover run into it."""
    for number, cells in top:
        if number >= before:
            break
        names = cells[-width:]
        joined = len(numeric(cells[:-width])) == len(cells) - width
        if joined and not numeric(names):
            names[0] = re.sub(r"^[-+.\d]+", "", names[0]) if len(cells) > width else names[0]
            if len(cells) > width:
                lines[number - 1] = separator.join(names) + "\n"
            return number
    return 0


def _cut_number(rows: list[Row], lines: list[str]) -> dict[int, str]:
    """The last line, if it has no ending and its last number has lost digits."""
    if len(rows) < _NEAR or rows[-1][0] != len(lines) or lines[-1].endswith("\n"):
        return {}
    cells = [cells[-1].strip() for _, cells in rows]
    if len(numeric(cells)) < len(cells) or len(cells[-1]) >= len(cells[-2]):
        return {}
    values = [float(cell.replace(",", ".").replace("−", "-")) for cell in cells]
    steps = [abs(b - a) for a, b in pairwise(values)]
    return {len(lines): lines[-1]} if steps[-1] > max(steps[:-1]) else {}
