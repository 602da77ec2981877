"""The status bar: how well the loop and the link keep time, and any slow work."""

import numpy as np
from PySide6.QtWidgets import QProgressBar, QStatusBar

from gui._window.parts import label
from gui._window.process import Jobs
from gui._window.station import Station

_RECENT = 2.0  # s over which timing is judged


class Health(QStatusBar):
    def __init__(self, station: Station, jobs: Jobs) -> None:
        super().__init__(sizeGripEnabled=False)
        self._station, self._jobs = station, jobs
        self.loop, self.link, self.log, self.job = (label() for _ in range(4))
        self.progress = QProgressBar(textVisible=False)
        self.progress.setFixedSize(160, 12)
        for each in (self.loop, self.link, self.log, self.job):
            each.setMinimumWidth(1)
        self.addWidget(self.loop)
        self.addWidget(self.link)
        for widget in (self.job, self.progress, self.log):
            self.addPermanentWidget(widget)
        self.progress.hide()

    def refresh(self) -> None:
        text, done = next(iter(list(self._jobs.running.values())), ("", 0.0))
        self.job.setText(text)
        self.progress.setVisible(bool(text))
        self.progress.setValue(round(100 * done))
        station, live = self._station, self._station.run
        self.link.setText("Link: lost" * station.lost)
        if live is None or not len(run := live.recording):
            return
        period, names = run.bench.loop.period, ["interval", "latency", "missed"]
        interval, latency, missed = run.samples(names, run.end - _RECENT, run.end)
        jitter, answer = 1e6 * np.percentile([np.abs(interval - period), latency], 99, axis=1)
        self.loop.setText(
            f"{'Loop' if live.running else 'Last run'}: {1 / period:g} Hz, "
            f"{live.missed:,} of {len(run):,} ticks missed, period error {jitter:.0f} µs"
        )
        link = f"{100 * max(1 - missed.mean(), 0):.1f} % answered, within {answer:.0f} µs"
        if live.running:
            self.link.setText(f"Link: {'silent' if live.silence else link}")
        for each in (self.loop, self.link):
            each.setToolTip(f"Times are the 99th percentile of the last {_RECENT:g} s")
        self.log.setText(f"{'Recording to' if live.running else 'Recorded in'} {run.path}")
