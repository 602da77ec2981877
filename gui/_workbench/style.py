"""The styles of the editor and the workbench's pages, beyond the window's own."""

from PySide6.QtGui import QColor
from PySide6.QtWidgets import QWidget

from gui._window.theme import BLUE, GREEN, ORANGE, RED, theme, tint
from gui._window.workspace import Workspace


def keep_styled(page: QWidget, workspace: Workspace) -> None:
    page.setStyleSheet(_style_sheet())
    workspace.restyled.connect(lambda: page.setStyleSheet(_style_sheet()))


def _wash(trace: int) -> str:
    return tint(theme().traces[trace], 36).name(QColor.NameFormat.HexArgb)


def _style_sheet() -> str:
    t = theme()
    return f"""
    #section {{ font-size: 14px; font-weight: bold; }}
    QLabel[given="yes"] {{ font-weight: bold; }}
    #remark {{ background: {_wash(ORANGE)}; border-left: 3px solid {t.traces[ORANGE]};
        padding: 3px 6px; }}
    #remark[fatal="yes"] {{ background: {_wash(RED)}; border-color: {t.traces[RED]}; }}
    #list {{ border: none; background: {t.panel}; }}
    QListWidget#list::item {{ padding: 4px; border-radius: 4px; }}
    QTreeWidget#list::item {{ padding: 2px; }}
    QListWidget#list::item:selected {{ background: {_wash(BLUE)}; color: {t.text}; }}
    QPushButton#primary {{ background: #0072b2; color: white; font-weight: bold; border: none;
        padding: 6px 18px; }}
    QPushButton#primary:disabled {{ background: {t.line}; color: {t.muted}; }}
    QCheckBox::indicator:unchecked {{ width: 12px; height: 12px; border-radius: 2px;
        border: 1px solid {t.muted}; }}
    QCheckBox::indicator:unchecked:disabled {{ border-color: {t.line}; }}
    QProgressBar {{ background: {t.line}; border: none; border-radius: 3px; max-height: 6px; }}
    QProgressBar::chunk {{ background: {t.traces[BLUE]}; border-radius: 3px; }}
    QHeaderView::section {{ background: {t.panel}; color: {t.muted}; border: none;
        border-bottom: 1px solid {t.line}; padding: 3px 6px; }}
    #words {{ padding: 0 8px; }}
    #words[asking="yes"] {{ background: {_wash(ORANGE)}; border: 1px solid {t.traces[ORANGE]};
        border-radius: 6px; font-weight: bold; }}
    #verdict, #mark {{ background: {t.line}; color: {t.muted}; font-weight: bold; }}
    #verdict {{ font-size: 34px; border-radius: 6px; padding: 8px; }}
    #mark {{ font-size: 13px; border-radius: 13px; }}
    #verdict[state="busy"], #mark[state="busy"] {{ background: #0072b2; color: white; }}
    #verdict[state="pass"], #mark[state="pass"] {{ background: #00795a; color: white; }}
    #verdict[state="fail"], #mark[state="fail"] {{ background: {t.danger}; color: white; }}
    #verdict[state="open"], #mark[state="open"] {{ background: #f0a81c; color: black; }}
    #finding[state="pass"] {{ color: {t.traces[GREEN]}; }}
    #finding[state="fail"] {{ color: {t.traces[RED]}; }}
    """
