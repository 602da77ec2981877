"""The pages of charts, on one time axis."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QFontMetrics
from PySide6.QtWidgets import QTabBar, QWidget

from gui._window.figures import Axes
from gui._window.finder import Finder
from gui._window.joints import JointChoice, joint_name
from gui._window.pages import PAGES, Chart, charts
from gui._window.parts import Card, column, discard, label, named, row, scrolling, unfocused
from gui._window.plot import AXIS_HEIGHT, Readings, TimePlot
from gui._window.recording import Recording
from gui._window.response import ResponsePage
from gui._window.theme import font, veil
from gui._window.timeline import Timeline

TABS = (*PAGES, "Response")


class Scope(Card):
    """Only the page in view has plots, so the others cost nothing."""

    def __init__(self, timeline: Timeline) -> None:
        super().__init__()
        self._timeline = timeline
        self._runs: Sequence[Recording] = ()
        self._drawn: object = None
        self.plots: list[TimePlot] = []
        self.tabs = unfocused(QTabBar(drawBase=False, expanding=False))
        for page in TABS:
            self.tabs.addTab(page)
        self.notice = label(style="notice")
        self.notice.setMinimumWidth(1)
        self.finder, self.joints = Finder(), JointChoice()
        self.empty = label(style="muted", wrap=True)
        self.empty.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.response = ResponsePage()
        self._stack = column(self.empty, self.response, spacing=0)
        page_of_plots = named(QWidget(), "bare")
        page_of_plots.setLayout(self._stack)
        self.body.setContentsMargins(6, 2, 8, 6)
        self.body.addLayout(row(self.tabs, self.joints, None, self.notice))
        self.messages = column(spacing=4)
        self.body.addLayout(self.messages)
        self.body.addLayout(row(self.finder, scrolling(page_of_plots)), 1)
        self.tabs.currentChanged.connect(lambda: self._arrange())
        self.joints.chosen.connect(lambda: self._arrange())
        self.finder.changed.connect(lambda: self._arrange())

    def show_page(self, page: str) -> None:
        self.tabs.setCurrentIndex(TABS.index(page))

    def find_signal(self) -> None:
        self.show_page("Signals")
        self.finder.search.setFocus()

    def show_runs(self, runs: Sequence[Recording], afresh: bool = False) -> None:
        self._runs = runs
        self.finder.offer(runs[0].channels if runs else {})
        count = len(runs[0].bench.joint) if runs else 0
        each = [(n, joint_name(runs[0].bench, n)) for n in range(1, count + 1) if count > 2]
        self.joints.offer([(0, "All joints"), *each])
        self._arrange(afresh)

    def _arrange(self, afresh: bool = False) -> None:
        page = TABS[self.tabs.currentIndex()]
        picked, joint = self.finder.picked, self.joints.number
        wanted = charts(page, self._runs, picked, joint) if self._runs and page in PAGES else []
        self.finder.setVisible(page == "Signals")
        self.empty.setVisible(page in PAGES and not wanted)
        self.response.setVisible(page not in PAGES)
        if afresh:
            self.response.show_response(self.response.response)
        nothing = "Connect to see the rig, or open a recorded run with File ▸ Open runs."
        self.empty.setText("Tick a signal to plot it." if self._runs else nothing)
        self._drawn = None
        if afresh or wanted != [plot.chart for plot in self.plots]:
            self._build(wanted)

    def _build(self, wanted: list[Chart]) -> None:
        for plot in self.plots:
            self._stack.removeWidget(plot)
            discard(plot)
        measure = QFontMetrics(font(11)).horizontalAdvance
        longest = max((measure(t.label) for chart in wanted for t in chart.traces), default=0)
        extra = min(max(longest - 88, 0), 60)
        self.plots = [
            TimePlot(chart, self._timeline, k == 0, k == len(wanted) - 1, extra)
            for k, chart in enumerate(wanted)
        ]
        for plot in self.plots:
            plot.legend.toggled.connect(lambda: self._arrange())
            self._stack.addWidget(plot, 100 + AXIS_HEIGHT * (plot is self.plots[-1]))

    def draw(self, stale: bool) -> None:
        sizes = [(p.box.size(), p.box.by_hand and p.box.viewRange()[1]) for p in self.plots]
        state = self._timeline.state, [len(run) for run in self._runs], sizes, stale
        if state != self._drawn and self.isVisible():
            self._drawn = state
            for plot in self.plots:
                plot.canvas.setForegroundBrush(veil() if stale else Qt.BrushStyle.NoBrush)
                plot.draw(self._runs)

    def as_axes(self) -> list[Axes]:
        return (
            self.response.as_axes()
            if self.response.isVisible()
            else [p.as_axes() for p in self.plots]
        )

    def read(self, now: Readings, stale: bool) -> None:
        at_cursors = [[run.at(t) for run in self._runs] for t in self._timeline.cursors]
        for plot in self.plots:
            plot.read(at_cursors or [now], stale)
