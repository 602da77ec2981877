"""Asking for files. The dialogs are Qt's own and never modal, so that Stop always works."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QWidget

from gui._window.banner import Banner

RIGS, LOGS = "Rig files (*.toml *.urdf)", "Run logs (*.mcap)"


def ask_path(
    parent: QWidget, title: str, kinds: str, then: Callable[[list[Path]], object], new: str = ""
) -> QFileDialog:
    """Ask for files to open or, given a name for it, a `new` one."""
    dialog = QFileDialog(parent, title, filter=kinds)
    dialog.setOptions(QFileDialog.Option.DontUseNativeDialog)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    if new:
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setOption(QFileDialog.Option.DontConfirmOverwrite)  # its question would be modal
        dialog.setDefaultSuffix(Path(new).suffix)
        dialog.selectFile(new)
    else:
        modes = QFileDialog.FileMode
        dialog.setFileMode(modes.ExistingFile if kinds == RIGS else modes.ExistingFiles)
    dialog.filesSelected.connect(lambda names: then([Path(name) for name in names]))
    dialog.show()
    return dialog


def ask_new(
    banner: Banner, title: str, kinds: str, name: str, write: Callable[[Path, bool], None]
) -> QFileDialog:
    """`write` is told whether it may replace a file, which the banner asks first."""

    def chosen(paths: list[Path]) -> None:
        if paths[0].exists():
            replace = "Replace it", lambda: banner.attempt(lambda: write(paths[0], True))
            banner.say(
                "problem", "", f"{paths[0]} already exists.", replace, ("Cancel", lambda: None)
            )
        else:
            banner.attempt(lambda: write(paths[0], False))

    return ask_path(banner.window(), title, kinds, chosen, name)
