"""Doing without what is not yet compiled, and the one line that tells of the wait."""

import importlib.util
import re
import sys
import threading

import numba
import pytest

from rig._compiling import NotCached, Progress, only_cached
from rig.cli._terminal import StatusLine


@pytest.fixture
def fresh_kernel(tmp_path, monkeypatch):
    """Gives the same function as a new process would have it, with a cache of its own."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    (tmp_path / "doubling.py").write_text("def double(x):\n    return 2 * x\n")
    spec = importlib.util.spec_from_file_location("doubling", tmp_path / "doubling.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    monkeypatch.setitem(sys.modules, "doubling", module)
    monkeypatch.setattr("rig._jit.pipeline.Notice.said", False)
    return lambda: numba.njit(cache=True)(module.double)


def test_a_kernel_is_refused_until_it_is_cached_and_its_compiling_is_told(fresh_kernel):
    with pytest.raises(NotCached), only_cached():
        fresh_kernel()(1)
    lines, told = [], threading.Event()
    with Progress(lambda line: (lines.append(line), told.set()), 3) as progress:
        progress.next("the loop")
        fresh_kernel()(1)
        assert told.wait(60)
    assert re.fullmatch(r"Compiling the loop \(1 of 3\), the first time only: \d+ s", lines[0])
    with only_cached():
        assert fresh_kernel()(21) == 42


@pytest.mark.parametrize(
    ("terminal", "written"), [(False, "1 s\n"), (True, "\r\r1 s\r   \r12 s\r    \r")]
)
def test_progress_takes_one_line(capsys, monkeypatch, terminal, written):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    line = StatusLine()
    for text in ("", "1 s", "12 s", "", ""):
        line(text)
    assert capsys.readouterr().err == written
