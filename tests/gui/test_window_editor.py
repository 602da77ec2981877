"""The Edit page. Nothing here is connected, so nothing is compiled."""

import math
import shutil
import tomllib

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

import rig
from gui._editor.draft import Draft, value_at
from gui._editor.schema import Schema
from gui._editor.typed import text_of, value_of
from gui._window.project import Project
from rig._file.paths import leaves
from rig._presets.project import preset_names, preset_path
from tests.support.window import six_joint_arm, until
from tests.support.workbench import (
    fill,
    name_file,
    pick,
    press,
    reopened,
    select,
    set_keys,
    turn_to,
)


def editing(window, path, preset=None):
    if preset:
        shutil.copy(preset_path(preset), path)
    window.use(Project(path, None, path.parent), None)
    window.controls.ports.setEditText("a port, which is never opened unasked")
    return turn_to(window, "Edit")


@pytest.mark.parametrize("name", preset_names())
def test_each_key_of_a_preset_has_a_field_that_gives_its_value_back(name):
    draft = Draft(preset_path(name))
    schema = Schema(draft.tables, draft.load())
    tables = tomllib.loads(preset_path(name).read_text("utf-8"))
    for listed in ("joint", "sensor"):
        tables[listed] = {str(k): table for k, table in enumerate(tables.get(listed, ()), 1)}
    given = dict(leaves(tables))
    assert set(given) - set(schema.keys) - {table.path for table in schema.tables} == {"format"}
    retyped = {
        path: value_of(text_of(given[path], key.shape), key.shape)
        for path, key in schema.keys.items()
        if path in given
    }
    draft.edit(retyped)
    assert draft.load()._resolved() == rig.load(preset_path(name))._resolved()


def test_slips_are_shown_in_place_and_saving_changes_only_their_lines(window, tmp_path):
    path = tmp_path / "rig.toml"
    before = preset_path("pendulum").read_text("utf-8").replace("\n", "\r\n")
    path.write_bytes(before.encode())
    editor = editing(window, path)
    set_keys(editor, "Joint 1", joint__1__mass="150", joint__1__com="", joint__1__length="0,3")
    mass, com, length = (editor.form.rows[f"joint.1.{k}"] for k in ("mass", "com", "length"))
    assert "has a comma" in length.remark.text() and editor.preview.stale
    pick(editor.pages, "Reference")
    press(editor.save)  # refused, and it leads back to the key
    assert path.read_bytes() == before.encode() and "joint.1.length" in editor.form.rows

    mass, com, length = (editor.form.rows[f"joint.1.{k}"] for k in ("mass", "com", "length"))
    fill(length.field, "300 mm", enter=False)
    until(lambda: not editor.preview.stale)
    assert editor.preview.rig.reach == pytest.approx(0.3) and length.unit.text() == "= 0.3 m"
    assert mass.remark.isVisible() and 'Did you mean "150 g"' in mass.remark.text()
    fill(com.field, "16 cm")
    fill(mass.field, "150 g", enter=False)  # Save takes it without Enter
    path.write_bytes(before.replace("kp = 225", "kp = 100").encode())  # meanwhile, by another hand
    reopened(window, lambda: press(editor.save))
    for old, new in (("120 g", "150 g"), ("200 mm", "300 mm"), ("150 mm", "16 cm"), ("225", "100")):
        before = before.replace(old, new)
    assert path.read_bytes() == before.encode()
    assert window.station.project.bench.joint[0].mass == 0.15 and not editor.notes.count()


def test_a_joint_more_another_law_and_undoing_them(window, tmp_path):
    editor = editing(window, path := tmp_path / "rig.toml", "two-link")
    press(editor.form.buttons["joint"])
    assert "joint.3.mass" in editor.form.rows and editor.preview.rig.n == 3
    pick(editor.pages, "Motor 3")
    press(editor.form.buttons["joint.3.motor"])
    pick(editor.notes, "joint.3.encoder.on")  # it was on the motor
    select(editor.form.rows["joint.3.encoder.on"].field, "joint")
    pick(editor.pages, "Controller")
    assert editor.form.rows["controller.kp"].text == "400, 900, 900"
    select(editor.form.rows["controller.kind"].field, "pid")
    assert editor.form.rows["controller.kp"].unit.text() == "N·m/rad"
    assert max(value_at(editor.draft.tables, "controller.kp")) < 40  # not 400, in its new unit
    fill(editor.search, "watchdog")
    fill(editor.form.rows["driver.watchdog"].field, "80 ms")
    press(editor.save_as)
    reopened(window, lambda: name_file(window, "three.toml"))
    three = rig.load(tmp_path / "three.toml")
    assert (three.mechanism.kind, three.joint[2].motor, three.driver.watchdog) == (
        "chain",
        None,
        0.08,
    )
    assert path.read_bytes() == preset_path("two-link").read_bytes()

    fill(editor.search, "")
    pick(editor.pages, "Joint 3")
    press(editor.form.buttons["joint.3"])
    assert editor.preview.rig.n == 2 and not editor.preview.stale
    turn_to(window, "Run")
    assert "not saved" in window.banner.text.text()
    press(window.banner.buttons[0])
    press(editor.undo)
    assert editor.preview.rig.n == 3 and not editor.discard.isEnabled()


def test_a_urdf_gains_a_rig_file_beside_it(window, tmp_path):
    editor = editing(window, urdf := six_joint_arm(tmp_path))
    before = urdf.read_bytes()
    set_keys(editor, "Joint 3", joint__3__limits__position="-45 deg, 1")
    assert editor.form.rows["joint.3.limits.speed"].field.placeholderText() == "20"
    assert "joint.3.length" not in editor.form.rows
    pick(editor.pages, "Sensors")
    press(editor.form.buttons["sensor"])
    fill(editor.form.rows["sensor.1.name"].field, "hand")
    QTest.keyClick(editor.form.rows["sensor.1.name"].field, Qt.Key.Key_Tab)
    press(editor.save)
    reopened(window, lambda: name_file(window, "arm.toml"))
    arm = rig.load(tmp_path / "arm.toml")
    assert arm.joint[2].limits.position == pytest.approx((-math.pi / 4, 1))
    assert (arm.joint[2].limits.speed, arm.joint[3].limits.position) == (20, (-2.8, 2.8))
    assert arm.sensor[0].name == "hand" and urdf.read_bytes() == before


def test_closing_asks_before_it_loses_an_edit(window, tmp_path):
    editor = editing(window, tmp_path / "arm.toml", "pendulum")
    pick(editor.pages, "Joint 1")
    fill(editor.form.rows["joint.1.mass"].field, "0.2", enter=False)
    window.windowHandle().close()  # as the title bar's button does
    assert window.isVisible() and "arm.toml are not saved" in window.banner.text.text()
    press(window.banner.buttons[1])
    assert not window.isVisible()
