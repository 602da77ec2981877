"""Working the window's pages with nothing but the mouse and the keyboard."""

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QDialogButtonBox, QFileDialog, QLineEdit, QScrollArea

from tests.support.window import LEFT, until


def reveal(widget):
    """Scroll to it, as a person must before they can click it."""
    until(widget.isVisible)
    for area in widget.window().findChildren(QScrollArea):
        if area.isAncestorOf(widget):
            area.ensureWidgetVisible(widget)
    return widget


def press(widget):
    until(reveal(widget).isEnabled)
    QTest.mouseClick(widget, LEFT)


def tick(box, on=True):
    if reveal(box).isChecked() != on:
        left_end = box.rect().center()
        left_end.setX(7)
        QTest.mouseClick(box, LEFT, pos=left_end)
    assert box.isChecked() == on


def fill(field, text, enter=True):
    press(field)
    QTest.keyClick(field, Qt.Key.Key_A, Qt.KeyboardModifier.ControlModifier)
    QTest.keyClick(field, Qt.Key.Key_Delete)
    QTest.keyClicks(field, text)
    if enter:
        QTest.keyClick(field, Qt.Key.Key_Return)


def select(menu, text):
    """From a drop-down list, by its arrow keys."""
    reveal(menu).showPopup()
    view = menu.view()
    QTest.keyClick(view, Qt.Key.Key_Home)
    for _ in range(menu.findText(text)):
        QTest.keyClick(view, Qt.Key.Key_Down)
    QTest.keyClick(view, Qt.Key.Key_Return)


def pick(listing, text):
    (item,) = listing.findItems(text, Qt.MatchFlag.MatchStartsWith)
    listing.scrollToItem(item)
    QTest.mouseClick(listing.viewport(), LEFT, pos=listing.visualItemRect(item).center())


def turn_to(window, title):
    tabs = window.workspace.tabs
    (k,) = (k for k in range(tabs.count()) if tabs.tabText(k) == title)
    until(lambda: tabs.isVisible() and tabs.isTabEnabled(k))
    QTest.mouseClick(tabs, LEFT, pos=tabs.tabRect(k).center())
    return window.workspace.current


def name_file(window, name):
    (dialog,) = (each for each in window.findChildren(QFileDialog) if each.isVisible())
    field = dialog.findChild(QLineEdit, "fileNameEdit")
    dialog.activateWindow()  # as a window manager would
    until(field.hasFocus)
    fill(field, name, enter=False)
    if suggestions := QApplication.activePopupWidget():
        QTest.keyClick(suggestions, Qt.Key.Key_Escape)
    press(dialog.findChild(QDialogButtonBox).buttons()[0])


def set_keys(editor, page, **typed):
    """A key's dots are written as double underscores."""
    pick(editor.pages, page)
    for key, text in typed.items():
        fill(editor.form.rows[key.replace("__", ".")].field, text)


def reopened(window, action):
    """Do what saves the rig file, and wait until the window has the new one."""
    before = window.station.project
    action()
    until(lambda: window.station.project is not before or not window.jobs.running)
    assert window.station.project is not before, window.banner.text.text()


def attend(page, answer=lambda question: True):
    """Answer a page's questions until its task ends, and return them."""
    asked, bar = [], page.bar
    until(lambda: page.task.running)
    while True:
        until(lambda: bar.asking or not page.task.running)
        if not bar.asking:
            return asked
        asked.append(bar.words.text())
        press(bar.yes if answer(asked[-1]) else bar.no)
