"""The menu bar, and with it the keyboard shortcuts."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from PySide6.QtGui import QAction, QActionGroup
from PySide6.QtWidgets import QMenu, QMenuBar

from gui._window.banner import Banner
from gui._window.files import Files
from gui._window.panels import Panels
from gui._window.scope import TABS
from gui._window.stage import Stage
from gui._window.station import Station

_HELP = """\
Space or Escape stops the motors, wherever the keyboard is.
On a chart: the wheel zooms, a drag scrolls, and a click goes to that moment. On its value axis, \
they scale that chart alone until a double click. A click on a trace's name hides it.
A right click on a chart sets or clears a trigger: the view holds once the trace crosses that level.
On the drawing: a drag beside the rig turns the view, the wheel zooms, and a double click resets it.
In a controller's field: Enter applies it, and Up or Down steps it by 10 %."""


def _add(menu: QMenu, text: str, action: Callable[[], object], keys: str = "") -> QAction:
    made = menu.addAction(text)
    made.setShortcut(keys)
    made.triggered.connect(lambda: action())
    return made


class Option(NamedTuple):
    """A choice in the View menu."""

    title: str
    names: dict[str, str]  # each value's
    chosen: str
    choose: Callable[[str], None]


def build_menus(
    bar: QMenuBar,
    station: Station,
    files: Files,
    panels: Panels,
    banner: Banner,
    options: Sequence[Option],
) -> None:
    window, line = bar.window(), panels.timeline

    menu = bar.addMenu("&File")
    _add(menu, "Open &runs…", files.ask_runs, "Ctrl+O")
    _add(menu, "&All runs of this project…", files.list_runs)
    start = _add(menu, "Prese&ts and recent rigs…", files.start_wanted.emit, "Ctrl+N")
    other = _add(menu, "&Open rig file…", files.ask_rig, "Ctrl+Shift+O")
    reload = _add(menu, "Re&load rig file", files.reload_rig, "Ctrl+R")
    save = _add(menu, "&Save controller to rig file", files.save_rig, "Ctrl+S")
    menu.addSeparator()
    _add(menu, "Export &figure…", files.exports.ask_figure)
    _add(menu, "Export &data in view…", files.exports.ask_data, "Ctrl+E")
    _add(menu, "&Make a report…", files.exports.ask_report)
    menu.addSeparator()
    _add(menu, "&Quit", lambda: window.windowHandle().close(), "Ctrl+Q")  # as the title bar does

    menu = bar.addMenu("&Rig")
    arm = _add(menu, "&Arm", station.arm, "Ctrl+Shift+A")
    park = _add(menu, "&Park", station.park, "Ctrl+Shift+P")
    _add(menu, "&Stop\tSpace, Esc", station.stop)
    menu.addSeparator()
    idle = [
        _add(menu, "Add &controllers from a file…", files.ask_controllers),
        reload,
    ]

    menu = bar.addMenu("&View")
    for k, page in enumerate(TABS):
        _add(menu, page, partial(panels.scope.show_page, page), f"Ctrl+{k + 1}")
    _add(menu, "&Find a signal", panels.scope.find_signal, "Ctrl+F")
    menu.addSeparator()
    _add(menu, "&Pause or play", panels.transport.toggle, "Ctrl+P")
    follow = _add(menu, "&Live", panels.go_live, "Ctrl+L")
    _add(menu, "&Whole run", line.show_all, "Ctrl+0")
    _add(menu, "&Cursors", panels.transport.toggle_cursors, "Ctrl+K")
    menu.addSeparator()
    for text, column in (
        ("Rig and controller", panels.left),
        ("Ledger and portraits", panels.right),
    ):
        shown = menu.addAction(text)
        shown.setCheckable(True)
        shown.setChecked(not column.isHidden())
        shown.toggled.connect(column.setVisible)
    for option in options:
        group = QActionGroup(inner := menu.addMenu(option.title))
        for value, text in option.names.items():
            each = _add(inner, text, partial(option.choose, value))
            each.setCheckable(True)
            each.setChecked(value == option.chosen)
            group.addAction(each)

    _add(bar.addMenu("&Help"), "&Keys and mouse", lambda: banner.say("note", "", _HELP), "F1")

    def update() -> None:
        for action in (start, other):
            action.setEnabled(not station.live)
        for action in idle:
            action.setEnabled(bool(station.project) and not station.live)
        save.setEnabled(bool(station.project))
        arm.setEnabled(station.can_arm)
        park.setEnabled(station.stage is Stage.ARMED)
        follow.setEnabled(station.stage in (Stage.READY, Stage.ARMED))

    station.changed.connect(update)
    update()
