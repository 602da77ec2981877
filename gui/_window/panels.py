"""The three columns of panels, kept in step with the runs and the timeline."""

import re

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSizePolicy, QSplitter, QWidget

from gui._window.drawing import Drawing, hint
from gui._window.generator import Generator
from gui._window.idle import IdleReadings
from gui._window.ledger import Ledger
from gui._window.pages import ledger
from gui._window.parts import Card, label, restyle
from gui._window.plot import Readings
from gui._window.portraits import PhasePortrait, TorqueSpeed
from gui._window.recording import Recording
from gui._window.runs import Runs
from gui._window.scope import Scope
from gui._window.stage import Stage
from gui._window.station import Station
from gui._window.timeline import Timeline
from gui._window.transport import Transport, cursor_text
from gui._window.tuner import Tuner
from gui._window.tuning import Tuning
from gui._window.words import time_text
from rig._log.account import caveat

_READ_EVERY = 0.15  # s between readouts: faster, the digits blur
_TRAIL = 0.8  # s of the tip's path


def _column(name: str, *panels: tuple[QWidget, int]) -> QSplitter:
    column = QSplitter(Qt.Orientation.Vertical, handleWidth=6, childrenCollapsible=False)
    column.setObjectName(name)
    for k, (panel, share) in enumerate(panels):
        column.addWidget(panel)
        column.setStretchFactor(k, share)
    column.setSizes([max(100 * share, 1) for _, share in panels])
    return column


class Panels(QSplitter):
    def __init__(self, station: Station, tuner: Tuner) -> None:
        super().__init__(handleWidth=6, childrenCollapsible=False)
        self.setObjectName("columns")
        self._station, self._frames, self._unread = station, 0, 0.0
        self.timeline = Timeline()
        self.drawing, self.tuning, self.runs = Drawing(), Tuning(station, tuner), Runs()
        self.scope, self.transport = Scope(self.timeline), Transport(self.timeline)
        self.portraits = PhasePortrait(), TorqueSpeed()
        self.ledger = Ledger()

        self._rig, books = Card("Rig"), Card("Energy ledger")
        self._rig.title.setMinimumWidth(1)
        self.caption, self._hint = label(style="muted"), label(style="muted")
        self._hint.setMinimumWidth(1)
        self._rig.head.addWidget(self.caption)
        self._rig.body.addWidget(self.drawing, 1)
        self._rig.body.addWidget(self._hint)
        books.head.addWidget(label("estimated", "muted"))
        books.body.addWidget(self.ledger)
        self.caveat = label(style="muted", wrap=True)
        books.body.addWidget(self.caveat)
        books.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.generator = Generator(station)
        self.scope.body.addWidget(self.transport)
        self.scope.body.addWidget(self.generator)
        self.left = _column("left", (self._rig, 5), (self.tuning, 4), (self.runs, 0))
        self.right = _column("right", (books, 0), *((each, 3) for each in self.portraits))
        self.right.setMinimumWidth(230)
        for k, (column, share) in enumerate(((self.left, 1), (self.scope, 3), (self.right, 1))):
            self.addWidget(column)
            self.setStretchFactor(k, share)
        self.setSizes([300, 780, 260])

        self.drawing.aimed.connect(station.aim)
        self.drawing.aimed.connect(self.generator.forget)
        self.generator.measured.connect(self.scope.response.show_response)
        station.adopted.connect(lambda: self.scope.response.show_response(None))
        self.drawing.pushed.connect(station.push)
        for portrait in self.portraits:
            self.scope.joints.chosen.connect(portrait.joints.choose)
        self.runs.changed.connect(lambda: self._chart_idle(not self.runs.shown))
        self.transport.live_wanted.connect(self.go_live)
        station.began.connect(self._began)
        station.changed.connect(self._station_changed)
        self._project = station.project
        self._idle: Recording | None = None  # while the charts show the motors-off readings
        self._offered: IdleReadings | None = None
        self.tuning.hide()

    @property
    def shown(self) -> list[Recording]:
        return [self._idle] if self._idle is not None else self.runs.shown

    def go_live(self) -> None:
        """With the motors off, it goes between the rig's readings and the runs."""
        line = self.timeline
        if self._station.stage is Stage.READY and (self._idle is None or line.following):
            self._chart_idle(self._idle is None or not self.runs.shown)
        else:
            line.follow()

    def _chart_idle(self, wanted: bool) -> None:
        idle, line, before = self._station.idle, self.timeline, self._idle
        self._idle = idle.recording if idle and wanted and not self._station.live else None
        self.show_runs()
        if self._idle is not None:
            line.begin()
        elif before is not None and not self.runs.armed:
            line.cursors = []
            line.show_all()
            line.seek(line.last)

    def show_runs(self, afresh: bool = False) -> None:
        runs, project = self.shown, self._station.project
        bench = runs[0].bench if runs else project.bench if project else None
        self._rig.title.setText(
            (bench.name or bench.mechanism.kind.capitalize()) if bench else "Rig"
        )
        self.drawing.show_rig(bench)
        self.ledger.show_entries(ledger(runs[0]) if runs else [])
        self.caveat.setText(caveat(runs[0].channels) if runs and runs[0].is_run else "")
        self.caveat.setVisible(bool(self.caveat.text()))
        self.scope.show_runs(runs, afresh)
        self.generator.refresh()
        for portrait in self.portraits:
            portrait.show_runs(runs if self._idle is None else [])
        if not self._station.live and self._idle is None:
            self.timeline.last = self._last()
            self.timeline.seek(self.timeline.now)

    def frame(self, elapsed: float) -> None:
        station, line, runs = self._station, self.timeline, self.shown
        source = station.idle if self._idle is not None else station.run
        silence = source.silence if source else 0.0
        if line.trigger and line.following and runs:
            line.trigger.watch(runs[0])
        line.advance(self._last(), elapsed)
        now = [run.at(line.now) for run in runs] if runs and len(runs[0]) else []
        stale = bool(silence) and line.following
        if station.lost and runs and line.now >= runs[0].end:  # no longer the rig's values
            self._draw_rig(now, True)
            now = [{} for _ in runs]
        else:
            self._draw_rig(now, stale)
        self.scope.draw(stale)
        self.generator.follow()
        self._frames += 1
        self.portraits[self._frames % 2].draw(line.now)  # by turns
        self._unread += elapsed
        if self._unread >= _READ_EVERY or not (line.following or line.playing):
            self._unread = 0.0
            self._read(now, silence)

    def _draw_rig(self, now: Readings, stale: bool) -> None:
        """At the moment in view. After the end of the last run, that is the rig as it is now."""
        station, line, runs, idle = self._station, self.timeline, self.shown, self._station.idle
        armed = station.stage is Stage.ARMED
        present, caption = armed and line.following, f"at {time_text(line.now)}"
        own = bool(runs and station.run and runs[0] is station.run.recording)
        own = own and not self._is_of_another_rig()
        at_end = line.following or not runs or (own and line.now >= runs[0].end)
        if idle and station.stage is Stage.READY and at_end and len(idle.recording):
            angles = idle.recording.at(idle.recording.end).items()  # a second encoder is not tared
            now, present = [{k: x for k, x in angles if re.fullmatch(r"t|q\d", k)}], True
            stale, runs = stale or bool(idle.silence), [idle.recording]
        if present:
            caption = "live" if armed or (idle and idle.homed) else "live, not homed"
        self.caption.setText("stale" if stale else caption if now else "not live")
        self.drawing.can_aim = present and station.can_aim
        self.drawing.can_push = present and station.device["pushable"]
        past, t = np.empty((0, 0)), now[0].get("t", 0.0) if now else 0.0
        if now:
            joints = [f"q{j + 1}" for j in range(len(runs[0].bench.joint))]
            past = runs[0].samples(joints, t - _TRAIL, t)
        self.drawing.show_moment(now, past, stale)

    def _read(self, now: Readings, silence: float) -> None:
        station, line = self._station, self.timeline
        stale = bool(silence) and line.following
        if now:
            self.scope.read(now, stale)
            self.ledger.read(now[0])
        self.transport.show_time(station.stage in (Stage.READY, Stage.ARMED))
        paused = station.stage is Stage.ARMED and not line.following
        warning = (
            f"No data for {silence:.1f} s" if silence else "Not live: the motors are on" * paused
        )
        warning = "The link is lost" if station.lost else warning
        idle = "Motors off: not recorded" * (self._idle is not None and not warning)
        if line.cursors and not silence:
            self.scope.notice.setText(cursor_text(line))
        else:
            self.scope.notice.setText(
                ". ".join(filter(None, (str(line.trigger or ""), warning or idle)))
            )
        restyle(self.scope.notice, "warning", "yes" if warning else "")
        self._hint.setText(hint(self.drawing.can_aim, self.drawing.can_push))

    def _last(self) -> float:
        runs = self.runs.shown[:1] if self.runs.armed else self.shown
        return max((run.end for run in runs), default=0.0)

    def _began(self, run: Recording) -> None:
        self.timeline.begin()
        self.runs.armed, self._idle = True, None
        self.runs.begin(run)

    def _station_changed(self) -> None:
        station = self._station
        if self.runs.armed and not station.live:
            self.timeline.advance(self.runs.shown[0].end, 0.0)
            self.timeline.pause()
            self.runs.armed = False
            self.runs.list_again()
            if not len(self.runs.shown[0]):  # it was stopped before its first tick
                self.runs.remove(self.runs.shown[0])
        if station.project is not self._project:
            self._project = station.project
            self.tuning.show()
            self.show_runs()
        if station.idle is not self._offered:  # a connection has been made or has ended
            self._offered = station.idle
            runs, own = self.runs.shown, station.run.recording if station.run else None
            self._chart_idle(not runs or (runs[0] is own and self._is_of_another_rig()))

    def _is_of_another_rig(self) -> bool:
        project = self._station.project
        return project is not None and self.runs.shown[0].bench is not project.bench
