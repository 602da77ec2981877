"""The rig file that the window has open, with the controllers that can be tuned for it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gui._station.catalogue import Choice, choices
from rig._errors import ROOT, RigError
from rig._file.bench import Bench, load
from rig._file.edit import edited, relocated, write_edited
from rig._file.parameters import parameters_of
from rig._file.units import to_si


class Project:
    def __init__(
        self, path: Path, changes: Mapping[str, Any] | None = None, folder: Path = Path("runs")
    ) -> None:
        """`changes` are as `--set` gives them, and `folder` is where runs are recorded."""
        self.changes, self.folder = dict(changes or {}), folder
        self.bench: Bench = load(path, changes)
        self.path = self.bench._path or path
        self.choices = choices(self.bench)
        self.active = self.choices[0]
        to_si("1 deg", "rad")  # loads the units now; later it would stall the window

    @property
    def is_preset(self) -> bool:
        """Whether the file is the package's own, as in the demo, and so not to be changed."""
        return self.path.resolve().is_relative_to((ROOT / "rig").resolve())

    def save(self, path: Path, overwrite: bool) -> None:
        """Write the rig file with the active controller. What is already right stays as typed."""
        choice, written = self.active, load(self.path).controller
        theirs = (written and written.model_extra) or {}
        same_kind = written is not None and written.kind == choice.kind
        needed = {
            k: choice.values[k] for k, p in parameters_of(choice.law).items() if p.default is ...
        }
        try:  # what the file gives as it stands
            blank = Choice(choice.kind, choice.law, {}, {})
            before = blank.settled(theirs if same_kind else needed, self.bench)
        except RigError:  # it was mended by --set
            before = {}
        edits: dict[str, Any] = {}
        if not same_kind:
            edits = {"kind": choice.kind} | {k: None for k in theirs if k not in choice.values}
            before = {k: v for k, v in before.items() if k not in needed | theirs}
        edits |= {k: v for k, v in choice.values.items() if before.get(k) != v}
        edits = {f"controller.{key}": value for key, value in edits.items()}
        text = edited(self.path, relocated(self.bench, path.parent) | edits)
        write_edited(self.path, text, path, overwrite)
        self.path, choice.baseline = path, dict(choice.values)
        self.changes = {k: v for k, v in self.changes.items() if not k.startswith("controller.")}
