"""One `rig measure`, of one unit or of a batch, with the files that it leaves."""

import contextlib
import csv
import io
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from rig._errors import RigError
from rig._file.bench import Bench
from rig._file.output import cannot_write, new_file
from rig._log.export import spreadsheet_text
from rig._procedures.batch import RECORD, read_batch
from rig._procedures.catalogue import choose_tests
from rig._procedures.conditions import label
from rig._procedures.datasheet import Datasheet, Finding
from rig._procedures.display import written_units
from rig._procedures.junit import junit
from rig._procedures.measured_rig import measured_text
from rig._procedures.sequence import Operator, connection_to, measure

_NAME_LENGTH = 40  # characters of a serial number, in its folder's name


class Outputs(NamedTuple):
    """Files that are wanted outside the unit's folder."""

    report: Path | None = None
    rig: Path | None = None
    junit: Path | None = None
    overwrite: bool = False


class Job:
    """The tests to run on a rig. `draw(path, sheet, overwrite)` writes a datasheet's page.

    With no `port`, and none in the rig file, the simulated plant is tested. `settings` are the
    changes that made `bench` from its file.
    """

    def __init__(
        self,
        bench: Bench,
        draw: Callable[[Path, Datasheet, bool], None],
        tests: Sequence[str] = (),
        port: str | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        self.bench, self._draw, self._tests, self._port = bench, draw, tests, port
        self.plan = list(choose_tests(bench, tests)[0])
        self._settings = settings or {}
        self._units = written_units(bench, self._settings)

    def measure(
        self, operator: Operator, folder: Path, serial: str = "", outputs: Outputs | None = None
    ) -> Datasheet:
        """Measure one unit, into a folder that is new or empty."""
        serial, name = label(serial, "serial number"), label(operator.name, "operator's name")
        with contextlib.ExitStack() as stack:
            _make_empty(folder)
            stack.callback(_remove_if_empty, folder)
            if connection := connection_to(self.bench, self._port):
                stack.enter_context(connection)
            else:
                operator.tell(
                    "No port is given, so this tests the simulated plant, in virtual time."
                )
            return measure(
                self.bench,
                *choose_tests(self.bench, self._tests),
                connection,
                folder,
                operator._replace(name=name, consent=operator.consent or not connection),
                serial=serial,
                written=self._units,
                keep=lambda sheet: self._save(sheet, folder, outputs or Outputs()),
            )

    def batch(
        self, operator: Operator, folder: Path, next_serial: Callable[[], str | None]
    ) -> Iterator[Datasheet]:
        """Measure units until `next_serial` gives None, or Ctrl-C. A batch may be taken up again.

        Each unit has its own connection, since it is homed anew, and its own folder.
        """
        label(operator.name, "operator's name")
        _make(folder)
        earlier = any(folder.glob(f"*/{RECORD}"))
        tested = {unit.serial for unit in read_batch([folder]).units} if earlier else set()
        with contextlib.suppress(KeyboardInterrupt):
            while (typed := next_serial()) is not None:
                try:
                    if not (serial := label(typed, "serial number")):
                        continue
                    if serial in tested:
                        operator.tell(f"{serial} was tested before. Both results will be kept.")
                    sheet = self.measure(operator, _unit_folder(folder, serial), serial)
                except RigError as error:  # such as a plug left out: the next scan tries again
                    operator.tell(f"Error: {error}")
                    continue
                tested.add(serial)
                yield sheet
                if sheet.stopped or sheet.interrupted:
                    return

    def _save(self, sheet: Datasheet, folder: Path, outputs: Outputs) -> None:
        """The record of results goes first, as the rest can be made again from it and the logs."""
        sheet.folder = folder
        sheet.report = outputs.report or folder / "datasheet.html"
        sheet.rig = outputs.rig or folder / "rig.toml"

        def write(path: Path, text: str) -> None:
            with new_file(path, outputs.overwrite) as draft:
                draft.write_text(text, encoding="utf-8")

        write(folder / RECORD, json.dumps(sheet.summary(), indent=2) + "\n")
        for finding in sheet.findings:
            if finding.table:
                write(folder / f"{finding.test}.csv", _as_csv(finding, sheet))
        if outputs.junit:
            write(outputs.junit, junit(sheet))
        self._draw(sheet.report, sheet, outputs.overwrite)
        if self.bench._path:
            write(sheet.rig, measured_text(sheet, self._settings, sheet.rig.parent))


def _as_csv(finding: Finding, sheet: Datasheet) -> str:
    """The conditions are on every row, so that the tables of many units can be joined."""
    facts = vars(sheet.conditions) | {"simulated": sheet.simulated}
    cells = [spreadsheet_text(x) if isinstance(x, str) else x for x in facts.values()]
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow([*finding.table, *facts])
    for row in zip(*finding.table.values(), strict=True):
        writer.writerow([*(f"{x:.7g}" if isinstance(x, float) else x for x in row), *cells])
    return text.getvalue()


def _unit_folder(batch: Path, serial: str) -> Path:
    """The number keeps the order of testing, and keeps retests and look-alike names apart."""
    numbers = [re.match(r"\d{1,9}(?=-)", path.name) for path in batch.iterdir()]
    number = max((int(match[0]) for match in numbers if match), default=0) + 1
    name = re.sub(r"[^A-Za-z0-9_-]+", "_", serial)[:_NAME_LENGTH]
    return batch / f"{number:03}-{name}"


def _make(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise cannot_write(folder, error) from None


def _make_empty(folder: Path) -> None:
    _make(folder)
    if any(folder.iterdir()):
        raise RigError(f"{folder} is not empty. Choose another folder for the logs.")


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()
