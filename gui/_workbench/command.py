"""A page that runs a `rig` command which moves nothing, and writes a report and a rig file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QWidget

from gui._editor.typed import toml_of
from gui._window.parts import Card, button, column, row
from gui._window.project import Project
from gui._window.workspace import Workspace
from gui._workbench.results import Verdict, show_file, transcript
from gui._workbench.style import keep_styled
from gui._workbench.task import Task, TaskBar
from rig._child import Message
from rig._loop.session import new_log_name

COMMAND = "gui._station.command"


def settings_of(changes: Mapping[str, Any]) -> list[str]:
    return [f"--set={key}={toml_of(value)}" for key, value in changes.items()]


class CommandPage(QWidget):
    command: str
    about: str  # what the bar says before it starts
    verdicts: tuple[str, str]  # for the exit statuses 0 and 1

    def __init__(self, workspace: Workspace, use: str) -> None:
        """`use` is the words on the button that takes the result up."""
        super().__init__()
        assert workspace.station.project
        self._workspace, self._project = workspace, workspace.station.project
        self._out = self._report = Path()
        self._result = ""
        self.task = Task(self, workspace)
        self.bar = TaskBar(self.task, workspace, self._start)
        self.options, self.outcome, self.verdict = Card(), Card(), Verdict()
        self.output = transcript()
        self.report = button("Open the report", lambda: show_file(self._report))
        self.use = button(use, lambda: workspace.banner.attempt(self.take_up), style="primary")
        self.outcome.body.addWidget(self.verdict)
        self.outcome.body.addWidget(self.output, 1)
        self.outcome.body.addLayout(row(None, self.report, self.use))
        across = row()
        for card in (self.options, self.outcome):
            across.addWidget(card, 1)
        self.setLayout(down := column(self.bar, spacing=6))
        down.addLayout(across, 1)
        self.task.said.connect(self._received)
        self.task.ended.connect(self._ended)
        self.task.changed.connect(self._update)
        workspace.station.changed.connect(self._update)
        workspace.station.adopted.connect(self._adopt)
        keep_styled(self, workspace)
        self.bar.say(self.about)
        self._update()

    def arguments(self) -> list[str]:
        """What follows the rig file. Raises `RigError` if it cannot start so."""
        raise NotImplementedError

    def share_done(self, line: str) -> float | None:
        """From a line of the command's progress, if it tells."""
        raise NotImplementedError

    def show_result(self, text: str) -> None:
        """What the command printed as its result, which is "" as it starts."""
        self._print(text)

    def take_up(self) -> None:
        self._workspace.open_rig(self._out)

    def shut_down(self) -> None:
        self.task.shut_down()

    def _adopt(self, project: Project) -> None:
        if project.path != self._project.path:  # a result for one rig is of no use to another
            self.task.stop()
            self._clear()
        self._project = project

    def _clear(self) -> None:
        self._out, self._report, self._result = Path(), Path(), ""
        self.output.clear()
        self.show_result("")
        self.verdict.say("READY")
        self._update()

    def _start(self) -> None:
        project, own = self._project, self.arguments()
        self._clear()
        self._out = new_log_name(f"{project.path.stem}-{self.command}", project.folder, ".toml")
        self._report = self._out.with_suffix(".html")
        arguments = [self.command, str(project.path.resolve()), *settings_of(project.changes), *own]
        self.task.start(
            COMMAND, arguments=[*arguments, f"--out={self._out}", f"--report={self._report}"]
        )
        self.verdict.say("WORKING", "busy")

    def _received(self, message: Message) -> None:
        if message["kind"] == "result":
            self._result += message["text"]
            return
        self._print(text := message["text"])
        if (share := self.share_done(text)) is not None and not self.task.stopped:
            self.bar.say(text.strip())
            self.bar.show_progress(share)

    def _print(self, text: str) -> None:
        self.output.moveCursor(QTextCursor.MoveOperation.End)
        self.output.insertPlainText(text)
        self.output.ensureCursorVisible()

    def _ended(self, status: int) -> None:
        if self.task.stopped:
            self.verdict.say("STOPPED", "open")
        elif status in (0, 1) and self._result:
            self.verdict.say(self.verdicts[status], "fail" if status else "pass")
            self.show_result(self._result)
            self.bar.show_progress(1.0)
        else:
            self.verdict.say("ERROR", "open")
        self.bar.say(self.about)

    def _update(self) -> None:
        idle = not (self.task.running or self._workspace.station.live)
        self.options.setEnabled(idle)
        self.report.setEnabled(idle and self._report.is_file())
        self.use.setEnabled(idle and self._out.is_file())
