"""Messages, in place. None is ever a dialog, which could stand between the operator and Stop."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame

from gui._window.parts import button, column, label, restyle, row
from gui._window.words import unit_text
from rig._errors import RigError
from rig._safety.faults import Fault

_LINES = 8  # of a long message; its end, where a traceback has its cause, is kept
# The usual remedy is written for someone whose window has gone.
_REMEDIES = {"operator-lost": "Clear the fault and arm again. If it recurs, close other programs."}
Action = tuple[str, Callable[[], object]]


class Banner(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("banner")
        self.title = label(style="heading", wrap=True)
        self.text = label(wrap=True)
        self.text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.buttons = [button("", lambda k=k: self._act(k)) for k in range(2)]  # type: ignore[misc]
        self._actions: tuple[Action, ...] = ()
        words = column(self.title, self.text, spacing=2)
        layout = row(*self.buttons)
        layout.insertLayout(0, words, 1)
        layout.setContentsMargins(12, 6, 8, 6)
        self.setLayout(layout)
        self.hide()

    def say(self, level: str, title: str, text: str, *actions: Action) -> None:
        """`level` is "note", "problem" or "fault"."""
        self._actions = actions or (("Dismiss", lambda: None),)
        lines = [line[:600] for line in text.splitlines()]
        lines = lines if len(lines) <= _LINES else [lines[0], "…", *lines[2 - _LINES :]]
        for widget, words in ((self.title, title), (self.text, "\n".join(lines))):
            widget.setText(words)
            widget.setVisible(bool(words))
        for k, each in enumerate(self.buttons):
            each.setVisible(k < len(self._actions))
            each.setText(self._actions[k][0] if k < len(self._actions) else "")
        restyle(self, "level", level)
        self.show()

    def complain(self, text: str) -> None:
        self.say("problem", "", text)

    def attempt(self, action: Callable[[], object]) -> None:
        try:
            action()
        except RigError as error:
            self.complain(str(error))

    def say_fault(self, fault: Fault, *actions: Action) -> None:
        facts = [f"Joint {fault.joint}"] if fault.joint else []
        for name, number in (("value", fault.value), ("limit", fault.limit)):
            if number is not None:
                facts.append(f"{name} {number:.4g} {unit_text(fault.unit)}".rstrip())
        numbers, remedy = ", ".join(facts), _REMEDIES.get(fault.name, fault.remedy)
        text = f"{numbers[:1].upper()}{numbers[1:]}. {remedy}" if facts else remedy
        title = f"Fault “{fault.name}”: {fault.cause}"
        self.say("fault", title, f"{text}\n{fault.detail}".strip(), *actions)

    def _act(self, k: int) -> None:
        self.hide()
        self._actions[k][1]()
