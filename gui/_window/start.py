"""The page that the window starts on with no file: presets, recent rigs, and files to open."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QWidget

from gui._window.drawing import picture
from gui._window.files import Files
from gui._window.geometry import Geometry
from gui._window.parts import Card, button, column, discard, label, named, row
from gui._window.process import Jobs
from rig._file.bench import load
from rig._presets.project import preset_names, preset_path

_PICTURE = QSize(170, 130)
_MOST_RECENT = 6


class StartPage(Card):
    def __init__(self, files: Files, jobs: Jobs, recent: Sequence[str]) -> None:
        super().__init__("Start from a preset")
        self._files, self._jobs = files, jobs
        self.recent = list(recent)
        self.back = button("Back", lambda: None)
        self.head.addWidget(self.back)
        self.presets = named(QListWidget(), "bare")
        self.presets.setViewMode(QListWidget.ViewMode.IconMode)
        self.presets.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.presets.setMovement(QListWidget.Movement.Static)
        self.presets.setIconSize(_PICTURE)
        self.presets.setGridSize(_PICTURE + QSize(30, 36))
        for name in preset_names():  # each has its size before its picture comes
            QListWidgetItem(name, self.presets).setSizeHint(_PICTURE + QSize(24, 28))
        self.presets.itemClicked.connect(self._open_preset)
        self.presets.itemActivated.connect(self._open_preset)
        self.recent_buttons: list[QWidget] = []
        self._side = column(
            label("Or open your own", "heading"),
            button("A rig file or a URDF…", files.ask_rig),
            button("Recorded runs…", files.ask_runs),
            label("Recent rigs", "heading"),
            None,
            spacing=8,
        )
        (side := QWidget()).setLayout(self._side)
        side.setFixedWidth(280)
        about = "It opens on the simulated plant. Nothing moves until you press Arm."
        self.body.addWidget(label(about, "muted"))
        self.body.addLayout(row(self.presets, side, spacing=12), 1)
        self._rigs: list[Geometry] | None = None

    def remember(self, path: Path) -> None:
        name = str(path.resolve())
        self.recent = [name, *(other for other in self.recent if other != name)][:_MOST_RECENT]

    def refresh(self) -> None:
        for old in self.recent_buttons:
            discard(old)
        found = [path for path in map(Path, self.recent) if path.exists()]
        self.recent_buttons = [*map(self._recent_button, found)] or [label("None yet", "muted")]
        for new in self.recent_buttons:
            self._side.insertWidget(self._side.count() - 1, new)
        if self._rigs is None:
            self._rigs = []
            self._jobs.start("Drawing the presets", lambda _: _preset_rigs(), self._draw)
        self._draw(self._rigs)

    def _recent_button(self, path: Path) -> QWidget:
        name = f"{path.parent.name}/{path.name}"
        name = self.fontMetrics().elidedText(name, Qt.TextElideMode.ElideLeft, 240)
        return button(name.replace("&", "&&"), partial(self._files.open_rig, path), str(path))

    def _draw(self, rigs: list[Geometry]) -> None:
        self._rigs = rigs
        for k, rig in enumerate(rigs):
            self.presets.item(k).setIcon(QIcon(picture(rig, _PICTURE, self.devicePixelRatio())))
            self.presets.item(k).setToolTip(rig.bench.name or "")

    def _open_preset(self, item: QListWidgetItem) -> None:
        self._files.open_rig(preset_path(item.text()))


def _preset_rigs() -> list[Geometry]:
    return [Geometry(load(preset_path(name))) for name in preset_names()]
