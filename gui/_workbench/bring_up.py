"""The Bring up page: from a port to a first gentle move, a step at a time."""

import re
from collections import deque
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QWidget

from gui._editor.draft import Draft
from gui._editor.saving import save
from gui._editor.schema import Schema
from gui._station.catalogue import pack
from gui._window.controls import Ports
from gui._window.drawing import Drawing
from gui._window.joints import joint_name
from gui._window.parts import Card, column, label, named, row, scrolling
from gui._window.project import Project
from gui._window.stage import PLANT, TWIN, Stage, Target
from gui._window.words import display_unit
from gui._window.workspace import RUN, Workspace
from gui._workbench.chart import Chart, with_unit
from gui._workbench.command import COMMAND, settings_of
from gui._workbench.steps import Step
from gui._workbench.style import keep_styled
from gui._workbench.task import Task, TaskBar
from rig._child import Message
from rig._device.ports import list_ports
from rig._loop.session import new_log_name

_STEPS = {
    "port": ("Port", "Where the board or the drive is plugged in."),
    "firmware": ("Firmware", "The device answers, and can drive the joints that the rig file has."),
    "link": ("Link", "The link carries the loop's rate, and the watchdog stops a silent motor."),
    "signs": (
        "Signs",
        "Each motor pushes forwards, and its encoder counts the right way and amount.",
    ),
    "homing": (
        "Homing",
        "Each joint finds its zero, as it will before the first run on the bench.",
    ),
    "move": ("First move", "The controller moves each joint a little, and back, at a low effort."),
}
_SHOWN = 400  # postures on the chart, at 25 a second
_READY = "Choose the port, turn the motors' power on, and press Start. It asks before each move."


class BringUp(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace, self._station = workspace, workspace.station
        self.task = Task(self, workspace)
        self.bar = TaskBar(self.task, workspace, self._start)
        self.steps = {name: Step(k, *words) for k, (name, words) in enumerate(_STEPS.items(), 1)}
        self.ports = Ports()
        self.ports.choose(self._likely_target())
        self.drawing, self.chart, self._caption = Drawing(), Chart(), label(style="muted")
        self._postures: deque[list[float]] = deque(maxlen=_SHOWN)
        self._step, self._again, self._flashing = self.steps["port"], False, False
        self._corrections: dict[str, Any] = {}
        self._log: str | None = None
        self._lay_out()
        self.task.said.connect(self._received)
        self.task.ended.connect(self._ended)
        self._station.adopted.connect(self._adopt)
        self._station.changed.connect(lambda: self.ports.setEnabled(not self._station.live))
        workspace.restyled.connect(self._draw)
        keep_styled(self, workspace)
        assert self._station.project
        self._adopt(self._station.project)

    def shut_down(self) -> None:
        self.task.shut_down()

    def _lay_out(self) -> None:
        self.steps["port"].head.addWidget(self.ports)
        listed, self._seen = Card(), Card("Rig")
        inner = named(QWidget(), "bare")
        inner.setLayout(column(*self.steps.values(), None, spacing=4))
        self._scroll = scrolling(inner)
        listed.body.addWidget(self._scroll)
        self._seen.head.addWidget(self._caption)
        self._seen.body.addWidget(self.drawing, 3)
        self._seen.body.addWidget(self.chart, 2)
        across = row()
        across.addWidget(listed, 2)
        across.addWidget(self._seen, 1)
        self.setLayout(down := column(self.bar, spacing=6))
        down.addLayout(across, 1)

    def _likely_target(self) -> Target:
        """What the window has, or the rig file names, or a board that is plugged in."""
        assert self._station.project
        if (target := self._workspace.target) != PLANT:
            return target
        likely = [info.port for info in list_ports() if info.likely]
        port = self._station.project.bench.driver.port or next(iter(likely), None)
        return Target("port", port) if port else TWIN

    def _adopt(self, project: Project) -> None:
        """What was found of the rig as it was no longer holds."""
        self._project = project
        self._seen.title.setText(project.bench.name or "Rig")
        self.drawing.show_rig(project.bench)
        self._clear()
        self.bar.say(_READY)
        if self._again:
            self._again = False
            QTimer.singleShot(0, self, self.bar.start.click)

    def _clear(self) -> None:
        for step in self.steps.values():
            step.clear()
        self._postures.clear()
        self._step, self._corrections, self._log = self.steps["port"], {}, None
        self._draw()

    def _start(self) -> None:
        project, target = self._project, self.ports.target
        self._target = target = TWIN if target == PLANT else target  # which has a port to check
        self.ports.choose(target)
        self._clear()
        self._caption.setText("as the twin moves" if target == TWIN else "as its encoders read")
        self._step.show_state("busy")
        self.task.start(
            "gui._station.bring_up",
            target,
            rig=pack(project.bench),
            controller=project.active.table,
            folder=str(project.folder),
            remember=not project.is_preset,
        )

    def _received(self, message: Message) -> None:
        match message:
            case {"kind": "step", "name": name}:
                self._step.conclude()
                self._step = self.steps[name]
                self._step.show_state("busy")
                self.bar.show_progress([*_STEPS].index(name) / len(_STEPS))
                if not self.task.stopped:
                    self.bar.say(f"Checking: {_STEPS[name][1]}")
            case {"kind": "finding", "name": name, "passed": passed, "detail": detail}:
                text = detail if name in ("", "link") else f"{name}: {detail}"
                self._add(passed, (text[0].upper() + text[1:] if name else text).rstrip(".") + ".")
            case {"kind": "error", "text": text}:
                declined = text.startswith("Not armed.")
                self._add(None if declined else False, text.replace(f"{self._project.path}: ", ""))
            case {"kind": "corrections", "changes": changes}:
                self._corrections = changes
            case {"kind": "log", "path": path}:
                self._log = path
            case {"kind": "posture", "t": t, "q": q}:
                self._postures.append([t, *q])
                self._draw()
            case {"kind": "print" | "result", "text": text} if self._flashing:
                self._printed += text

    def _add(self, passed: bool | None, text: str) -> None:
        self._step.add(passed, text)
        self._reveal(self._step)

    def _reveal(self, step: Step) -> None:
        QTimer.singleShot(30, step, lambda: self._scroll.ensureWidgetVisible(step))

    def _draw(self) -> None:
        bench = self._project.bench
        n, units = len(bench.joint), [display_unit("m" if s else "rad") for s in bench.sliding]
        t, *qs = np.array(self._postures, float).reshape(-1, n + 1).T
        series = {joint_name(bench, j + 1): (t, units[j][0] * q) for j, q in enumerate(qs)}
        title = with_unit("Position", "|".join(dict.fromkeys(unit for _, unit in units)))
        self.chart.plot(title.replace("|", ", "), "time (s)", series)
        if len(t):
            now = {"t": t[-1]} | {f"q{j + 1}": q[-1] for j, q in enumerate(qs)}
            self.drawing.show_moment([now], np.empty((n, 0)), not self.task.running)

    def _ended(self, status: int) -> None:
        if self._flashing:
            self._flashed(status)
            return
        if status and not self.task.stopped:
            self._add(False, "Its process ended unexpectedly. The watchdog turns the motors off.")
        self._step.conclude()
        self._draw()
        failed = [step for step in self.steps.values() if step.state == "fail"]
        last = self.steps["move"]
        if self._log:
            last.offer("Look at the move", self._show_log)
        if failed:
            self._offer_mends(failed)
            self.bar.say("The motors are off. Mend what failed, and it is checked again.")
        elif self._log or (last.state and not self.task.stopped and "Not armed" not in last.text):
            last.offer("Connect, and go to Run", self._go_on, chief=True)
            self.bar.say("The rig is up. The motors are off.")
            self.bar.show_progress(1.0)
        else:
            self._step.show_state("open")
            self.bar.say("Stopped. The motors are off.")
        self._reveal(failed[-1] if failed else self._step)

    def _offer_mends(self, failed: list[Step]) -> None:
        bench, steps = self._project.bench, self.steps
        if self._corrections:
            lines = [f"{key} = {value:g}" for key, value in self._corrections.items()]
            if not all(line in failed[-1].text for line in lines):
                failed[-1].add(None, f"To write in the rig file: {', '.join(lines)}.")
            failed[-1].offer("Write that, and check again", self._correct, chief=True)
        if steps["port"] in failed:
            found = [f"{p.port}: {p.likely or p.description}" for p in list_ports()]
            none = "No USB serial port was found. Plug the board in with a data cable."
            steps["port"].add(
                None, "\n".join(["These ports are there:", *found]) if found else none
            )
            steps["port"].offer("Try again", self._start, chief=True)
        ours = bench.driver.kind.lower() == "native" and self._target != TWIN
        if steps["firmware"] in failed and ours:
            steps["firmware"].offer("Write the firmware to the board", self._ask_flash, chief=True)
        schema = Schema(bench._resolved(), bench)
        for step in failed if not self._corrections else ():
            said = " ".join(text for passed, text in step.findings if passed is False)
            named = re.findall(r"\b[a-z_]+(?:\.\w+)+", said)
            for key in named + ["controller"] * (step is steps["move"]):
                if (whole := _whole_key(schema, key, said)) and len(step.mends) < 4:
                    step.offer(f"Edit {whole}", partial(self._edit, whole))

    def _correct(self) -> None:
        def again() -> None:
            self._again = True

        def write() -> None:
            draft = Draft(self._project.path)
            draft.edit(self._corrections)
            save(self._workspace, draft, again)

        self._workspace.banner.attempt(write)

    def _edit(self, key: str) -> None:
        self._workspace.show("Edit")
        self._workspace.page("Edit").show_key(key)  # type: ignore[attr-defined]

    def _ask_flash(self) -> None:
        first = (self._target.port or "").partition(",")[0].strip()  # of several devices
        port = first or self._project.bench.driver.port
        question = f"This replaces the sketch on the board at {port}. Is the motors' power off?"
        flash = partial(self._workspace.banner.attempt, lambda: self._flash(port))
        self.bar.ask(question, lambda yes: yes and not self._station.live and flash())

    def _flash(self, port: str | None) -> None:
        project = self._project
        folder = new_log_name("firmware", project.folder, "")
        arguments = ["firmware", str(project.path), str(folder), f"--upload={port}"]
        self._step.clear()
        self._step.show_state("busy")
        self._flashing, self._printed = True, ""
        arguments += settings_of(project.changes)
        self.task.start(COMMAND, self._target, watched=False, arguments=arguments)
        self.bar.say("Building the firmware, and writing it to the board.")

    def _flashed(self, status: int) -> None:
        self._flashing, written = False, not (status or self.task.stopped)
        self._add(written, self._printed.partition(" Next: ")[0].strip() or "It was stopped.")
        self._step.conclude()
        if written:
            self.bar.say("Wire the board as listed, turn the motors' power on, and press Start.")
        else:
            self._step.offer("Write the firmware to the board", self._ask_flash)
            self._step.offer("Edit driver.board", partial(self._edit, "driver.board"))

    def _show_log(self) -> None:
        self._workspace.open_runs([Path(str(self._log))])
        self._workspace.show(RUN)

    def _go_on(self) -> None:
        if self._station.stage is Stage.OFFLINE:
            self._workspace.choose(self._target)
            self._station.connect_rig(self._target)
        self._workspace.show(RUN)


def _whole_key(schema: Schema, key: str, message: str) -> str | None:
    """A message about one joint may name that joint's keys alone, as in encoder.home_position."""
    joint = re.search(r"(?i)joint (\d)", message)
    known = {*schema.keys, *(table.path for table in schema.tables)}
    return next((k for k in (key, f"joint.{joint[1] if joint else 1}.{key}") if k in known), None)
