"""The cache of machine code sees an edit to whatever a kernel calls, however it was imported."""

import importlib
import os
import subprocess
import sys

import pytest

from rig._jit.store import _file_hash, fingerprint

SPELLINGS = [
    ("from parts.gears import ratio", "ratio(x)"),
    ("from parts.gears import ratio as n", "n(x)"),
    ("from parts.gears import *", "ratio(x)"),
    ("from parts import gears", "gears.ratio(x)"),
    ("from parts import ratio", "ratio(x)"),
    ("from . import gears as g", "g.ratio(x)"),
    ("from .gears import (\n    ratio,\n)", "ratio(x)"),
    ("import parts.gears", "parts.gears.ratio(x)"),
    ("import parts.gears as g", "g.ratio(x)"),
    ("import importlib\ng = importlib.import_module('parts.gears')", "g.ratio(x)"),
    ("from parts.gears import ratio", "sum([ratio(y) for y in x])"),
    ("from parts.teeth import TEETH", "TEETH * x"),
    ("from parts import teeth", "teeth.TEETH * x"),
]
GEARS = """
from parts.teeth import TEETH
from rig._jit import jitable

@jitable
def ratio(x):
    return TEETH {} x
"""


@pytest.fixture
def stamp(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (package := tmp_path / "parts").mkdir()

    def of(heading, call, teeth=20, operator="*", unused=0):
        sources = {
            "__init__": "from parts.gears import ratio",
            "teeth": f"TEETH = {teeth}\nUNUSED = {unused}",
            "gears": GEARS.format(operator),
            "top": f"{heading}\n\ndef top(x):\n    return {call}\n",
        }
        for name, source in sources.items():
            (package / f"{name}.py").write_text(source)
        importlib.invalidate_caches()
        _file_hash.cache_clear()
        try:
            return fingerprint(importlib.import_module("parts.top").top)
        finally:
            for name in [name for name in sys.modules if name.partition(".")[0] == "parts"]:
                del sys.modules[name]

    return of


@pytest.mark.parametrize(("heading", "call"), SPELLINGS)
def test_an_edit_to_a_dependency_is_seen_and_another_is_not(stamp, heading, call):
    before = stamp(heading, call)
    assert stamp(heading, call, unused=1) == before
    assert stamp(heading, call, teeth=21) != before
    assert (stamp(heading, call, operator="/") != before) == ("TEETH" not in call)


def test_a_laws_fingerprint_is_the_same_in_every_process():
    code = "from rig._control import compiled as c; print(c.fingerprint(c._step))"
    seen = {
        subprocess.check_output(
            [sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": k}
        )
        for k in "12"
    }
    assert len(seen) == 1
