"""The signal generator's row of fields, and the steps and chirps that it waits to measure."""

import math

from PySide6.QtCore import Qt
from PySide6.QtCore import Signal as QtSignal
from PySide6.QtWidgets import QComboBox, QLineEdit, QWidget

from gui._window.history import SAMPLES
from gui._window.joints import JointChoice
from gui._window.parts import button, column, label, restyle, row, unfocused
from gui._window.response import measured
from gui._window.station import Station
from gui._window.words import display_unit, quantity_text, unit_text
from rig._errors import RigError
from rig._file.units import to_si
from rig._loop.signals import SHAPES, Signal, check_signal

_WAVE = ("position", "amplitude", "frequency")
_TAKES = {
    "setpoint": ("position",),
    "step": ("position", "amplitude", "duration"),
    "chirp": (*_WAVE, "end_frequency", "duration"),
}
_FIELDS = {  # each one's title, unit and first value
    "position": ("at", "{q}", None),
    "amplitude": ("by", "{q}", 0.1),
    "frequency": ("", "Hz", 0.5),
    "end_frequency": ("to", "Hz", 10.0),
    "duration": ("for", "s", 3.0),
}


class _Quantity(QLineEdit):
    """A number in the display's unit, or with a unit of its own."""

    def __init__(self, name: str, value: float | None) -> None:
        super().__init__(f"{value:g}" if value else "", alignment=Qt.AlignmentFlag.AlignRight)
        self.setToolTip(f"The {name.replace('_', ' ')}. Enter sends the signal.")
        self.setMinimumWidth(36)
        self.setMaximumWidth(64)
        self.unit = label(style="muted")
        self._name, self._factor, self._shown = name.replace("_", " "), 1.0, ""

    def value(self) -> float:
        """In SI."""
        try:
            value = to_si(self.text(), self._shown) / self._factor
        except ValueError as error:
            raise RigError(f"The {self._name}: {error}") from None
        if not math.isfinite(value):
            raise RigError(f"The {self._name} must be a finite number.")
        return value

    def show_in(self, unit: str) -> None:
        """What was typed is converted, or 10 degrees would become 10 radians."""
        if (shown := display_unit(unit)) != (self._factor, self._shown):
            try:
                self.setText(f"{self.value() * shown[0]:.4g}")
            except RigError:
                self.clear()
            self._factor, self._shown = shown
            self.unit.setText(unit_text(self._shown))


class Generator(QWidget):
    measured = QtSignal(object)  # a Response

    def __init__(self, station: Station) -> None:
        super().__init__()
        self._station = station
        self._sent: Signal | None = None  # until the reference is moved some other way
        self._awaited: float | None = None  # the run's time when a step or chirp was sent
        self.joints, self.shape = JointChoice(), unfocused(QComboBox())
        self.shape.addItems(SHAPES)
        self.fields = {name: _Quantity(name, value) for name, (_, _, value) in _FIELDS.items()}
        self.fields["position"].setPlaceholderText("here")
        self.send = button("Send", self._send, "Give the joint this reference")
        self.message = label(style="notice")
        self.message.setMinimumWidth(1)
        items: list[QWidget] = [label("Signal ", "heading"), self.joints, self.shape]
        for name, field in self.fields.items():
            field.returnPressed.connect(self._send)
            items += [label(f" {_FIELDS[name][0]}", "muted"), field, field.unit]
        self.setLayout(layout := column(self.message, spacing=2))
        layout.insertLayout(0, row(*items, None, self.send, spacing=3))
        self.joints.chosen.connect(self.refresh)
        self.shape.currentIndexChanged.connect(self.refresh)
        station.adopted.connect(self._offer_joints)
        station.changed.connect(self.refresh)
        station.began.connect(self.forget)
        self.hide()

    def refresh(self) -> None:
        if project := self._station.project:
            takes = _TAKES.get(self.shape.currentText(), _WAVE)
            for name, field in self.fields.items():
                field.show_in(project.bench._unit(_FIELDS[name][1], max(self.joints.number - 1, 0)))
                field.setEnabled(name in takes)
            self.send.setEnabled(self._station.can_aim)

    def forget(self) -> None:
        self._sent = self._awaited = None
        self._say("")

    def follow(self) -> None:
        """At each frame: measure the response, once all of it has been recorded."""
        station, signal = self._station, self._sent
        if self._awaited is None or signal is None or station.run is None:
            return
        if not station.can_aim:
            self.forget()
            return
        run = station.run.recording
        marks = [m for m in run.marks if m["kind"] == "signal" and m["t"] >= self._awaited]
        if not marks or marks[-1]["shape"] != signal.shape or run.end < marks[-1]["end"]:
            return
        self._awaited = None
        response = measured(run, signal, marks[-1]["start"], marks[-1]["end"])
        self._say(f"{response.summary}. See the Response page.")
        self.measured.emit(response)

    def _offer_joints(self) -> None:
        assert self._station.project
        driven = [j + 1 for j, joint in enumerate(self._station.project.bench.joint) if joint.motor]
        self.joints.offer([(n, f"joint {n}") for n in driven])
        self.setVisible(bool(driven))
        self.forget()

    def _send(self) -> None:
        station = self._station
        if not (station.can_aim and station.run):
            self._say("Arm first, with a controller that follows a reference.", True)
            return
        run, shape, n = station.run.recording, self.shape.currentText(), self.joints.number
        now, rate = run.at(run.end), run.bench.loop.rate
        if not now:
            return
        present = [now[f"q_ref{j + 1}"] for j in range(len(run.bench.joint))]
        centres = list(sent.position if (sent := self._sent) else present)
        if sent and sent.shape == "step" and (sent.joint != n or shape != "step"):
            centres[sent.joint - 1] += sent.amplitude  # only a repeat goes back to its start
        try:
            values = {name: self.fields[name].value() for name in _TAKES.get(shape, _WAVE)[1:]}
            if self.fields["position"].text().strip():
                centres[n - 1] = self.fields["position"].value()
            check_signal(run.bench, signal := Signal(shape, centres, n, **values), quantity_text)
            shortest, longest = 20 / rate, 0.8 * SAMPLES / rate
            if "duration" in values and not shortest <= signal.duration <= longest:
                raise RigError(f"Give a duration from {shortest:g} to {longest:.0f} s.")
        except RigError as error:
            self._say(str(error), True)
            return
        station.play(signal)
        self._sent = signal
        self._awaited = run.end if "duration" in values else None
        self._say(f"Recording the {shape}…" if "duration" in values else "")

    def _say(self, text: str, warning: bool = False) -> None:
        self.message.setText(text)
        self.message.setToolTip(text)
        restyle(self.message, "warning", "yes" * warning)
