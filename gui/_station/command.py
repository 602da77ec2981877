"""A `rig` command that moves nothing, run for the window, which shows its words and can stop it."""

import io
import sys
from importlib.metadata import entry_points

from gui._station.attendant import Attendant
from rig._child import Parent
from rig._platform import lower_priority


class _Output(io.TextIOBase):
    def __init__(self, window: Parent, kind: str) -> None:
        self._window, self._kind = window, kind

    def write(self, text: str, /) -> int:
        self._window.say(self._kind, text="" + text)  # libraries expect bytes to be refused
        return len(text)


def serve(window: Parent) -> None:
    attendant = Attendant(window)
    lower_priority()  # the motors may be armed meanwhile
    sys.stdout, sys.stderr = _Output(window, "result"), _Output(window, "print")
    sys.argv = ["rig", *attendant.order.get("arguments", ())]
    (command,) = entry_points(group="console_scripts", name="rig")
    attendant.carry_out(lambda: command.load()())
