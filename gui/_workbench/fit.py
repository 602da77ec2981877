"""The Fit page, which runs `rig fit` on recorded runs."""

import re
from pathlib import Path

from PySide6.QtWidgets import QListWidget

from gui._window.dialogs import ask_path
from gui._window.parts import button, label, named, row, unfocused
from gui._window.workspace import Workspace
from gui._workbench.command import CommandPage
from rig._errors import RigError


class Fit(CommandPage):
    command, verdicts = "fit", ("FITTED", "POOR FIT")
    about = "Fits the model's masses, friction and motor constants to recorded runs. Nothing moves."

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace, "Open the fitted rig file")
        self.data: list[Path] = []
        self._listed = named(unfocused(QListWidget()), "list")
        self.add = button("Add runs…", self._ask)
        heading = label("Runs to fit to", "section")
        self.options.body.addLayout(row(heading, None, button("Clear", self._forget), self.add))
        hint = "Logs or CSV files. Runs that move each joint both ways, fast and slowly, fit best."
        self.options.body.addWidget(label(hint, "muted", wrap=True))
        self.options.body.addWidget(self._listed, 1)

    def arguments(self) -> list[str]:
        if not self.data:
            raise RigError("Add at least one recorded run to fit the model to.")
        return [str(path.resolve()) for path in self.data]

    def share_done(self, line: str) -> float | None:
        match = re.match(r" *(\d+)% ", line)
        return int(match[1]) / 100 if match else None

    def _ask(self) -> None:
        dialog = ask_path(self.window(), "Runs to fit to", "Runs (*.mcap *.csv)", self._take)
        dialog.setDirectory(str(self._project.folder))

    def _take(self, paths: list[Path]) -> None:
        new = [path for path in paths if path not in self.data]
        self.data += new
        self._listed.addItems([path.name for path in new])

    def _forget(self) -> None:
        self.data = []
        self._listed.clear()
