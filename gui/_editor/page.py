"""The Edit page: the form and its pages, the drawing, and what Save would change."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from PySide6.QtCore import QSize, Qt, QTimer
from PySide6.QtWidgets import QLineEdit, QListWidget, QListWidgetItem, QWidget

from gui._editor import edits
from gui._editor.draft import Draft, Edit, Remark, value_at
from gui._editor.form import Form
from gui._editor.preview import Preview
from gui._editor.saving import save
from gui._editor.schema import Schema, Table
from gui._editor.typed import text_of
from gui._window.parts import Card, button, column, discard, label, named, row, scrolling, unfocused
from gui._window.project import Project
from gui._window.theme import ORANGE, RED, theme
from gui._window.workspace import Workspace
from gui._workbench.style import keep_styled
from rig._file.section import plain
from rig._file.urdf_rig import given_by_urdf, is_urdf

_MOST_FOUND = 60  # keys that a search shows
_KEY = Qt.ItemDataRole.UserRole


class Editor(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace, station = workspace, workspace.station
        self._drafts: dict[Path, Draft] = {}  # edits outlast a look at another rig
        self._page, self.form = "Mechanism", Form([])
        self.search = QLineEdit(placeholderText="Find a key", clearButtonEnabled=True)
        self.pages, self.notes = (named(unfocused(QListWidget()), n) for n in ("list", "bare"))
        self.notes.setSpacing(3)
        for listing in (self.pages, self.notes):
            listing.setIconSize(QSize(9, 9))
        self.notes.setWordWrap(True)
        self.notes.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.notes.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.notes.setSelectionMode(QListWidget.SelectionMode.NoSelection)
        self._scroll, self.preview = scrolling(self.form), Preview()
        self.state = label(style="muted", wrap=True)
        self.undo = button("Undo", self._undo, "Take back the last edit")
        self.discard = button("Discard", self._discard, "Go back to the file as it is saved")
        self.save_as = button("Save as…", lambda: self._save(copy=True))
        self.save = button("Save", self._save, "Write the rig file, and use it", "primary")
        self._lay_out()

        self.search.textChanged.connect(self._show_form)
        self.pages.itemClicked.connect(lambda item: self.show_page(item.text()))
        self.notes.itemClicked.connect(lambda item: self.show_key(item.data(_KEY)))
        station.adopted.connect(self._adopt)
        station.changed.connect(lambda: self.setEnabled(not station.live))
        workspace.shown.connect(self._page_shown)
        workspace.restyled.connect(self._refresh)
        keep_styled(self, workspace)
        self._in_view = False
        assert station.project
        self._adopt(station.project)

    def _lay_out(self) -> None:
        left, middle, self._drawn, notes = Card(), Card(), Card("Rig"), Card("Changes")
        left.body.addWidget(self.search)
        left.body.addWidget(self.pages)
        left.setFixedWidth(170)
        middle.body.addWidget(self._scroll)
        self._drawn.title.setMinimumWidth(1)
        self._drawn.body.addWidget(self.preview, 1)
        self._drawn.body.addWidget(label("At its start, with each centre of mass", "muted"))
        notes.body.addWidget(self.state)
        notes.body.addWidget(self.notes, 1)
        notes.body.addLayout(row(self.undo, self.discard, None, self.save_as, self.save))
        right = column(spacing=6)
        for card in (self._drawn, notes):
            right.addWidget(card, 1)
        self.setLayout(across := row(left))
        across.addWidget(middle, 11)
        across.addLayout(right, 4)

    def unsaved(self) -> list[Path]:
        """The rig files whose edits would be lost."""
        self.form.commit()
        return [path for path, draft in self._drafts.items() if draft.changed]

    def show_page(self, page: str) -> None:
        self.form.commit()
        self._page = page
        self.search.clear()
        self._show_form()

    def show_key(self, key: str) -> None:
        """Turn to a dotted key, and put the keyboard in its field."""
        page, key = self._schema.place_of(key)
        self.show_page(page)
        if found := self.form.rows.get(key):
            found.field.setFocus()
            QTimer.singleShot(20, found, lambda: self._scroll.ensureWidgetVisible(found, 0, 120))

    def _adopt(self, project: Project) -> None:
        self._project, self._bench, path = project, project.bench, project.path
        if path in self._drafts:
            self._workspace.banner.attempt(self._drafts[path].reread)
        else:
            self._drafts[path] = Draft(path)
        self.draft = self._drafts[path]
        self._refresh()

    def _page_shown(self, page: QWidget) -> None:
        left, self._in_view = self._in_view, page is self
        self.form.commit()
        if page is self:
            self._adopt(self._project)  # the controller may have been saved meanwhile
        elif left and self.draft.changed:
            text = "Your edits to the rig are not saved, so they are not in use."
            back = "Back to them", lambda: self._workspace.show("Edit")
            self._workspace.banner.say("problem", "", text, back, ("Dismiss", lambda: None))

    def _edit(self, edit: Edit) -> None:
        self._workspace.banner.attempt(lambda: self.draft.edit(edit))
        self._refresh()

    def _typed(self, key: str, value: Any) -> None:
        self._edit(edits.setting(self._schema, self.draft.tables, key, value))

    def _add(self, table: Table) -> None:
        self.form.commit()
        self._edit(edits.adding(self._schema, self.draft.tables, table))
        if table.path == "joint":
            self.show_page(f"Joint {len(value_at(self.draft.tables, 'joint'))}")

    def _remove(self, table: Table) -> None:
        self.form.commit()
        self._edit(edits.removing(self._schema, self.draft.tables, table))

    def _undo(self) -> None:
        self.form.commit()
        self.draft.undo()
        self._refresh()

    def _discard(self) -> None:
        self.form.commit()
        self._workspace.banner.attempt(self.draft.discard)
        self._refresh()

    def _save(self, copy: bool = False) -> None:
        self.form.commit()
        if fatal := [remark for remark in self._remarks if remark.fatal]:
            self.show_key(fatal[0].key)
        else:
            save(self._workspace, self.draft, self._refresh, copy)

    def _refresh(self) -> None:
        draft = self.draft
        bench, self._remarks = draft.check()
        self._bench = bench or self._bench
        self._schema = Schema(draft.tables, self._bench)
        self._drawn.title.setText(self._bench.name or self._bench.mechanism.kind.capitalize())
        self.preview.show_bench(self._bench, stale=bench is None)
        self._show_form()
        self._show_notes()
        self.undo.setEnabled(bool(draft.edits))
        self.discard.setEnabled(draft.changed)

    def _show_form(self) -> None:
        schema, words = self._schema, plain(self.search.text())
        if self._page not in schema.pages:
            self._page = schema.pages[0]
        on_page = [table for table in schema.tables if table.page == self._page]
        tables = list(self._found(words)) if words else on_page
        if [_outline(table) for table in tables] != [_outline(t) for t in self.form.tables]:
            self._replace_form(Form(tables, whole_names=bool(words)))
        self.form.tables = tables
        places = [(*schema.place_of(remark.key), remark) for remark in self._remarks[::-1]]
        resolved = self._bench._resolved()
        defaults = {key: value_at(resolved, key) for key in given_by_urdf(resolved)}
        remarks = {key: remark for _, key, remark in places}
        self.form.show_values(self.draft.tables, self.draft.saved_tables, defaults, remarks)
        self._list_pages("" if words else self._page, {page: r for page, _, r in places})

    def _replace_form(self, form: Form) -> None:
        old, self.form = self.form, form
        same_page = [t.path for t in old.tables[:1]] == [t.path for t in form.tables[:1]]
        focused = [key for key, each in old.rows.items() if each.field.hasFocus()]
        bar = self._scroll.verticalScrollBar()
        place = bar.value() * same_page
        old.blockSignals(True)
        self._scroll.takeWidget().setParent(self)
        discard(old)
        self._scroll.setWidget(form)
        QTimer.singleShot(0, form, lambda: bar.setValue(place))
        for key in form.rows.keys() & set(focused):
            form.rows[key].field.setFocus()
        form.typed.connect(self._typed)
        form.added.connect(lambda table: self._add(self._current(table)))
        form.removed.connect(self._remove)

    def _current(self, table: Table) -> Table:
        return next(each for each in self._schema.tables if each.path == table.path)

    def _found(self, words: str) -> Iterator[Table]:
        room = _MOST_FOUND
        for table in self._schema.tables:
            keys = [key for key in table.keys if words in plain(f"{key.path} {key.doc}")][:room]
            room -= len(keys)
            if keys or (not table.keys and words in plain(table.path)):
                yield replace(table, keys=keys, free=table.free and not keys)

    def _list_pages(self, current: str, remarks: dict[str, Remark]) -> None:
        pages = self._schema.pages
        if pages != [self.pages.item(k).text() for k in range(self.pages.count())]:
            self.pages.clear()
            self.pages.addItems(pages)
        for k, page in enumerate(pages):
            remark = remarks.get(page)
            self.pages.item(k).setData(Qt.ItemDataRole.DecorationRole, remark and _colour(remark))
        self.pages.setCurrentRow(pages.index(current) if current else -1)

    def _show_notes(self) -> None:
        draft, notes = self.draft, self.notes
        notes.clear()
        lines = [(r.key, f"{r.key}: {r.text}".lstrip(": "), _colour(r)) for r in self._remarks]
        lines += [(key, f"{key}: {words}", None) for key, words in draft.differences()]
        lines += [
            (key, f"{key} is {text_of(value)} for now, whatever the file says.", None)
            for key, value in self._project.changes.items()
        ]
        for key, text, colour in lines:
            notes.addItem(item := QListWidgetItem(text))
            item.setData(_KEY, key)
            item.setData(Qt.ItemDataRole.DecorationRole, colour)
        if any(remark.fatal for remark in self._remarks):
            self.state.setText("It cannot be saved until this is mended. Click it to go there.")
        elif self._project.is_preset or is_urdf(draft.path):
            what = "a preset" if self._project.is_preset else "a URDF"
            self.state.setText(f"This is {what}. Save makes a rig file of your own from it.")
        else:
            saved = "Not saved yet in" if draft.changed else "All is saved in"
            self.state.setText(f"{saved} {draft.path.name}.")


def _outline(table: Table) -> Table:
    """What its widgets are made from."""
    return replace(table, start={})


def _colour(remark: Remark) -> Any:
    return theme().colour(RED if remark.fatal else ORANGE)
