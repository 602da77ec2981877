"""Colours, in light and dark. The traces' are after Okabe and Ito, for colour-blind readers."""

from dataclasses import dataclass
from functools import lru_cache

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QFont, QGuiApplication, QPalette, QPen

BLUE, ORANGE, GREEN, PURPLE, RED, SKY, INK, GREY = range(8)


@dataclass(frozen=True)
class Theme:
    window: str
    panel: str
    line: str
    grid: str
    text: str
    muted: str
    traces: tuple[str, ...]  # in the order of the names above
    danger: str = "#c62828"

    def colour(self, trace: int, alpha: int = 255) -> QColor:
        return tint(self.traces[trace], alpha)


LIGHT = Theme(
    *("#eef0f3", "#ffffff", "#cfd4dc", "#eceef2", "#1b2028", "#5f6977"),
    traces=("#0072b2", "#d98e00", "#009e73", "#c2619a", "#c24a00", "#56b4e9", "#1b2028", "#7d8794"),
)
DARK = Theme(
    *("#14171c", "#1c2027", "#343b46", "#272c35", "#e4e8ee", "#97a1af"),
    traces=("#56b4e9", "#f0a81c", "#1fbf92", "#dd8cba", "#f2703a", "#4a7fe0", "#e4e8ee", "#8d97a5"),
)
_current = [LIGHT]


def theme() -> Theme:
    return _current[0]


def choose_theme(name: str) -> None:
    """ "light", "dark", or anything else for the system's."""
    system = QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
    _current[0] = DARK if {"light": False, "dark": True}.get(name, system) else LIGHT


def tint(colour: str | QColor, alpha: int) -> QColor:
    tinted = QColor(colour)
    tinted.setAlpha(alpha)
    return tinted


def pen(colour: str | QColor, width: float = 1.0, dashed: bool = False) -> QPen:
    """In pixels. Traces keep to 1: Qt draws any wider line many times more slowly."""
    return _pen(QColor(colour).rgba(), width, dashed)


@lru_cache(maxsize=256)
def _pen(rgba: int, width: float, dashed: bool) -> QPen:
    made = QPen(QColor.fromRgba(rgba), width, c=Qt.PenCapStyle.RoundCap)
    made.setJoinStyle(Qt.PenJoinStyle.RoundJoin)
    made.setCosmetic(True)
    if dashed:
        made.setDashPattern([5, 4])
    return made


def font(pixels: int = 11, bold: bool = False) -> QFont:
    made = QFont(QGuiApplication.font())
    made.setPixelSize(pixels)
    made.setBold(bold)
    return made


def palette() -> QPalette:
    t, role = theme(), QPalette.ColorRole
    made = QPalette(QColor(t.panel), QColor(t.window))
    for colour, roles in (
        (t.text, (role.WindowText, role.Text, role.ButtonText, role.ToolTipText)),
        (t.panel, (role.Base, role.Button, role.ToolTipBase, role.HighlightedText)),
        (t.muted, (role.PlaceholderText,)),
        (t.traces[BLUE], (role.Highlight, role.Link, role.Accent)),
    ):
        for each in roles:
            made.setColor(each, QColor(colour))
    for each in (role.WindowText, role.Text, role.ButtonText):
        made.setColor(QPalette.ColorGroup.Disabled, each, tint(t.muted, 150))
    return made


def style_sheet() -> str:
    t = theme()
    accent = t.traces[BLUE]

    def wash(colour: str, alpha: int = 36) -> str:
        return tint(colour, alpha).name(QColor.NameFormat.HexArgb)

    return f"""
    QWidget {{ font-size: 12px; }}
    #card {{ background: {t.panel}; border: 1px solid {t.line}; border-radius: 6px; }}
    #heading {{ font-weight: bold; }}
    #muted {{ color: {t.muted}; font-size: 11px; }}
    #problem {{ color: {t.traces[RED]}; font-size: 11px; }}
    #notice {{ font-size: 11px; }}
    #notice[warning="yes"] {{ color: {t.traces[RED]}; font-weight: bold; }}
    #state {{ font-size: 13px; font-weight: bold; padding-left: 6px; }}
    #state[state="live"] {{ color: {t.traces[GREEN]}; }}
    #state[state="fault"] {{ color: {t.traces[RED]}; }}
    QPushButton {{ background: {t.panel}; border: 1px solid {t.line}; border-radius: 4px;
        padding: 4px 10px; }}
    QPushButton:hover, QPushButton:focus {{ border-color: {accent}; }}
    QPushButton:checked, QPushButton:pressed {{ background: {wash(accent)};
        border-color: {accent}; }}
    QPushButton#small {{ padding: 1px 7px; font-size: 11px; }}
    QPushButton#arm, QPushButton#stop {{ font-weight: bold; color: white; border: none; }}
    QPushButton#arm {{ background: #00795a; padding: 8px 26px; }}
    QPushButton#arm:disabled {{ background: {t.line}; color: {t.muted}; }}
    QPushButton#stop {{ background: {t.danger}; font-size: 15px; padding: 8px 40px; }}
    QPushButton#stop:pressed {{ background: #8e1b1b; }}
    #badge {{ font-weight: bold; border-radius: 4px; padding: 8px 10px; color: {t.muted};
        background: {t.line}; }}
    #badge[kind="SIMULATION"] {{ background: #0072b2; color: white; }}
    #badge[kind="HARDWARE"] {{ background: #f0a81c; color: black; }}
    QLineEdit {{ background: {t.panel}; border: 1px solid {t.line}; border-radius: 3px;
        padding: 2px 3px; }}
    QLineEdit:focus {{ border-color: {accent}; }}
    QLineEdit[mark="changed"] {{ background: {wash(t.traces[ORANGE])}; }}
    QLineEdit[mark="bad"] {{ border-color: {t.traces[RED]}; background: {wash(t.traces[RED])}; }}
    QComboBox QLineEdit {{ border: none; padding: 0; }}
    QTabBar::tab {{ padding: 6px 12px; color: {t.muted}; border-bottom: 2px solid transparent; }}
    QTabBar::tab:selected {{ color: {t.text}; border-bottom-color: {accent}; }}
    QScrollArea, #bare {{ background: {t.panel}; border: none; }}
    QScrollBar:vertical {{ background: transparent; width: 7px; }}
    QScrollBar::handle:vertical {{ background: {t.line}; border-radius: 3px; min-height: 20px; }}
    QScrollBar::add-line, QScrollBar::sub-line {{ height: 0; }}
    QScrollBar::add-page, QScrollBar::sub-page {{ background: transparent; }}
    QSplitter::handle {{ background: transparent; }}
    QStatusBar::item {{ border: none; }}
    QStatusBar QLabel {{ color: {t.muted}; font-size: 11px; padding: 0 6px; }}
    #banner {{ border-radius: 6px; border: 1px solid {accent}; background: {wash(accent)}; }}
    #banner[level="problem"] {{ border-color: {t.traces[ORANGE]};
        background: {wash(t.traces[ORANGE])}; }}
    #banner[level="fault"] {{ border-color: {t.danger}; background: {wash(t.danger, 44)}; }}
    """


def veil() -> QColor:
    """Laid over data that has stopped coming."""
    return tint(theme().panel, 170)
