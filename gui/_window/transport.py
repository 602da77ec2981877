"""Looking back: pause, replay, scroll and cursors."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QComboBox, QSlider, QWidget

from gui._window.parts import button, label, row, unfocused
from gui._window.timeline import Timeline
from gui._window.words import time_text

_STEPS = 10_000  # of the slider
_SPEEDS = (0.1, 0.25, 0.5, 1.0, 2.0, 5.0)


class Transport(QWidget):
    live_wanted = Signal()

    def __init__(self, timeline: Timeline) -> None:
        super().__init__()
        self._timeline = timeline
        self.play = button("Play", self.toggle, "Pause or replay the view; a run goes on (Ctrl+P)")
        self.play.setFixedWidth(60)
        self.follow = button("Live", self.live_wanted.emit, "Keep up with the rig (Ctrl+L)")
        self.speed = unfocused(QComboBox())
        self.speed.setToolTip("Replay speed")
        self.speed.addItems([f"{speed:g}×" for speed in _SPEEDS])
        self.speed.setCurrentIndex(_SPEEDS.index(1.0))
        self.speed.activated.connect(lambda k: setattr(timeline, "speed", _SPEEDS[k]))
        self.slider = unfocused(QSlider(Qt.Orientation.Horizontal))
        self.slider.setMaximum(_STEPS)
        self.slider.setPageStep(_STEPS // 20)
        self.slider.actionTriggered.connect(self._slid)
        self.time = label()
        self.time.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.time.setMinimumWidth(66)
        self.whole = button("All", timeline.show_all, "Show the whole run (Ctrl+0)")
        self.cursors = button("Cursors", self.toggle_cursors, "Measure from A to B (Ctrl+K)")
        self.follow.setCheckable(True)
        self.cursors.setCheckable(True)
        layout = row(self.play, self.follow, self.speed, self.time, self.whole, self.cursors)
        layout.insertWidget(3, self.slider, 1)
        self.setLayout(layout)

    def toggle(self) -> None:
        line = self._timeline
        if line.following or line.playing:
            line.pause()
        else:
            line.play()

    def toggle_cursors(self) -> None:
        self._timeline.show_cursors(not self._timeline.cursors)

    def show_time(self, live: bool) -> None:
        line = self._timeline
        self.setEnabled(live or line.last > 0)
        self.play.setText("Pause" if line.following or line.playing else "Play")
        self.follow.setEnabled(live)
        self.follow.setChecked(line.following)
        self.cursors.setChecked(bool(line.cursors))
        if not self.slider.isSliderDown():
            self.slider.setValue(round(_STEPS * line.now / line.last) if line.last else 0)
        self.time.setText(time_text(line.now))

    def _slid(self) -> None:
        self._timeline.seek(self.slider.sliderPosition() / _STEPS * self._timeline.last)


def cursor_text(timeline: Timeline) -> str:
    if not timeline.cursors:
        return ""
    a, b = timeline.cursors
    rate = f" ({1 / abs(b - a):.4g} Hz)" if a != b else ""
    return f"A {time_text(a)}    B {time_text(b)}    B − A {time_text(b - a)}{rate}"
