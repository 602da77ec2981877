"""A rig file with edits that are not saved yet. On the way, it need not be a valid rig."""

import re
from collections.abc import Iterator, Mapping
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

import tomlkit
from tomlkit.exceptions import TOMLKitError

from gui._editor import typed
from rig._control.controller import Controller
from rig._device.several import driver_for
from rig._errors import RigError
from rig._file.bench import Bench
from rig._file.edit import change, opened, relocated, text_of, write_edited
from rig._file.paths import spelling
from rig._file.plugins import create
from rig._file.warnings import warnings_for

APPEND = ".+"  # after the key of a list of tables: one more table
Edit = Mapping[str, Any]  # dotted keys, changed together. None removes one


class Remark(NamedTuple):
    key: str  # "" if it is about no one key
    text: str
    fatal: bool  # the rig will not load; otherwise it is a warning


def remark_in(message: str, path: Path, fatal: bool) -> Remark:
    """Every message about a rig file reads "file: key: problem"."""
    text = message.removeprefix(f"{path}: ")
    match = re.fullmatch(r"([\w.-]+): (.+)", text, re.DOTALL)
    return Remark(match[1], match[2], fatal) if match else Remark("", text, fatal)


def value_at(node: Any, key: str) -> Any:
    """What nested tables hold at a dotted key, however they spell it, or None."""
    for part in filter(None, key.split(".")):
        if isinstance(node, list):
            node = node[int(part) - 1] if part.isdecimal() and 0 < int(part) <= len(node) else None
        else:
            node = node.get(spelling(node, part)) if isinstance(node, Mapping) else None
    return node


class Draft:
    """The edits are kept apart from the text, so that they can be laid on a file that changes."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.edits: list[Edit] = []
        self.reread()

    def reread(self) -> None:
        try:
            self._saved = text_of(self.path)
            self.saved_tables = self._tables(*opened(self._saved, self.path))
        except (OSError, UnicodeError, TOMLKitError) as error:
            raise RigError(f"{self.path} can no longer be read: {error}. Mend it first.") from None
        self._replay()

    def edit(self, edit: Edit) -> None:
        """Typing on in one key is still one edit to undo."""
        before = list(self.edits)
        again = self.edits and list(self.edits[-1]) == list(edit)
        if again and not any(map(_is_of_a_list, edit)):
            self.edits.pop()
        self.edits.append(edit)
        try:
            self._replay()
        except RigError:
            self.edits = before
            raise

    def undo(self) -> None:
        self.edits = self.edits[:-1]
        self._replay()

    def discard(self) -> None:
        self.edits = []
        self.reread()

    @property
    def changed(self) -> bool:
        return self.tables != self.saved_tables

    def differences(self) -> Iterator[tuple[str, str]]:
        """Each key or table that saving would change, and how."""
        return _differences(self.saved_tables, self.tables, "")

    def check(self) -> tuple[Bench | None, list[Remark]]:
        """The rig, if it loads, with what is wrong with it or doubtful."""
        bench, errors = None, []
        try:
            bench = self.load()
            driver_for(bench)
            if bench.controller:
                create(bench, "controller", Controller)
        except RigError as error:
            errors.append(remark_in(str(error), self.path, True))
        warnings = [*warnings_for(bench), *_about_tests(bench)] if bench else []
        return bench, errors + [remark_in(text, self.path, False) for text in warnings]

    def load(self) -> Bench:
        return Bench._from_data(self._document.unwrap(), self.path)

    def save(self, path: Path, overwrite: bool) -> None:
        """The edits go into the file as it is now, which another program may have changed."""
        self.reread()
        text = self._edited([*self.edits, relocated(self.load(), path.parent)])[0].as_string()
        Bench._from_data(tomlkit.parse(text).unwrap(), path)
        write_edited(self.path, text, path, overwrite)
        self.discard()

    def _replay(self) -> None:
        self._document, names = self._edited(self.edits)
        self.tables = self._tables(self._document, names)

    def _edited(self, edits: list[Edit]) -> tuple[tomlkit.TOMLDocument, list[str | None]]:
        document, names = opened(self._saved, self.path)
        steps = [step for edit in edits for step in edit.items()]
        for k, (key, value) in enumerate(steps):
            later = takewhile(lambda step: not _is_of_a_list(step[0]), steps[k:])
            if value is None and any(again == key and _is_value(new) for again, new in later):
                continue  # a key that is cleared and typed again keeps its place and its comment
            if key.endswith(APPEND):
                _append(document, key.removesuffix(APPEND), value)
            else:
                change(document, names, key, value)
        return document, names

    @staticmethod
    def _tables(document: tomlkit.TOMLDocument, names: list[str | None]) -> dict[str, Any]:
        """As typed, but with a table for each joint, in the joints' order."""
        tables = document.unwrap()
        for name in (spelling(tables, "joint"), spelling(tables, "sensor")):
            if isinstance(tables.get(name), dict):
                tables[name] = [tables[name]]
        given = value_at(tables, "joint") or []
        by_name = {value_at(table, "name"): table for table in given}
        if names and None not in by_name:
            ideal = {"motor": {"mode": "torque"}}
            tables[spelling(tables, "joint")] = [by_name.get(n, {"name": n} | ideal) for n in names]
        return tables


def _about_tests(bench: Bench) -> list[str]:
    """What `rig measure` would refuse in its own table. The rig still runs with that."""
    if not (bench.measure.limits or bench.measure.tests or bench.measure.model_extra):
        return []
    from rig._procedures.catalogue import choose_tests  # only now, since it is slow to load

    try:
        choose_tests(bench, ())
    except RigError as error:
        return [str(error)] * (": measure." in str(error))
    return []


def _is_of_a_list(key: str) -> bool:
    """Whether it adds or removes one of a list of tables, which renumbers the rest."""
    return key.endswith(APPEND) or key.rpartition(".")[2].isdecimal()


def _is_value(value: Any) -> bool:
    return value is not None and not isinstance(value, Mapping)


def _append(document: tomlkit.TOMLDocument, key: str, table: Mapping[str, Any]) -> None:
    tables = value_at(document, key)
    if not tables:
        change(document, [], key, [table])
    elif isinstance(tables, list):
        tables.append(table)
    else:
        change(document, [], key, [tables, table])


def _differences(old: Any, new: Any, key: str) -> Iterator[tuple[str, str]]:
    before, after = _parts(old), _parts(new)
    if before is not None and after is not None:
        for name in {**before, **after}:
            yield from _differences(before.get(name), after.get(name), f"{key}.{name}".lstrip("."))
    elif after and len(after) == 1 and old is None:  # a table that was made for one key
        yield from _differences({}, new, key)
    elif old != new:
        was, now = (
            "a table" if _parts(x) is not None else typed.text_of(x) or "not set"
            for x in (old, new)
        )
        whole = {("not set", "a table"): "added", ("a table", "not set"): "removed"}
        yield key, whole.get((was, now), f"{was} → {now}")


def _parts(node: Any) -> Mapping[str, Any] | None:
    if isinstance(node, list) and node and isinstance(node[0], Mapping):
        return {str(k): table for k, table in enumerate(node, 1)}
    return node if isinstance(node, Mapping) else None
