"""The Tune page, which runs `rig tune` on the window's controller."""

import json
import re
from typing import Any

from PySide6.QtWidgets import QWidget

from gui._editor.draft import Draft, value_at
from gui._editor.saving import save
from gui._window.parts import label, scrolling
from gui._window.project import Project
from gui._window.workspace import Workspace
from gui._workbench.command import CommandPage, settings_of
from gui._workbench.results import Table
from gui._workbench.tune_form import TuneForm
from rig._file.bench import load
from sim._tune import wording


class Tune(CommandPage):
    command, verdicts = "tune", ("MET", "NOT MET")
    about = "Searches in simulation for gains that meet the requirements. Nothing moves."

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace, "Write the gains in the rig file")
        self.form = TuneForm(self._project)
        self._scroll = scrolling(self.form)
        self.options.body.addWidget(self._scroll)
        self.words = label(wrap=True)
        self.gains = Table(*wording.GAIN_COLUMNS)
        self.required = Table(*wording.REQUIREMENT_COLUMNS)
        for k, widget in enumerate((self.words, self.gains, self.required), 1):
            self.outcome.body.insertWidget(k, widget, int(k > 1))
        self._changes: dict[str, Any] = {}
        self._searched: list[str] = []
        self.show_result("")
        workspace.shown.connect(self._page_shown)

    def arguments(self) -> list[str]:
        self._changes = self.form.changes()
        return [*settings_of(self._changes), *self.form.arguments(), "--json"]

    def share_done(self, line: str) -> float | None:
        match = re.match(r"Round (\d+) of at most (\d+)", line)
        return int(match[1]) / (int(match[2]) + 1) if match else None

    def show_result(self, text: str) -> None:
        for widget in (self.words, self.gains, self.required):
            widget.setVisible(bool(text))
        self.output.setVisible(not text)
        if not text:
            return
        summary = json.loads(text)
        lines = wording.verdict(summary), *wording.rates(summary), *wording.notes(summary)
        self.words.setText("\n".join(lines))
        self.gains.show_rows(wording.gain_rows(summary))
        met = [
            not each["failed"] and each["worst"] is not None
            for each in summary["after"]["requirements"]
        ]
        self.required.show_rows(wording.requirement_rows(summary), met)
        self._searched = [re.sub(r"\.\d+$", "", gain["key"]) for gain in summary["gains"]]

    def take_up(self) -> None:
        """With the requirements that they were tuned for."""
        tuned, draft = load(self._out)._resolved(), Draft(self._project.path)
        draft.edit(self._changes | {key: value_at(tuned, key) for key in self._searched})
        note = "The gains are in the rig file. Make the first real run with care."
        save(self._workspace, draft, lambda: self.bar.say(note))

    def _adopt(self, project: Project) -> None:
        super()._adopt(project)
        self._renew()

    def _page_shown(self, page: QWidget) -> None:
        active, form = self._project.active, self.form
        if page is self and (active is not form.choice or active.values != form.values):
            self._renew(keep=True)

    def _renew(self, keep: bool = False) -> None:
        """For the controller as it now is. `keep` is of the requirements that were typed."""
        typed = {key: entry.text() for key, entry in self.form.requirements.items()}
        self.form = TuneForm(self._project)
        for key, text in typed.items() if keep else ():
            self.form.requirements[key].setText(text)
        self._scroll.setWidget(self.form)
