"""The rig files and the worked example in docs/drives."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import rig
from tests.support.drives import KINDS, connected, run

PAGES = Path(__file__).parents[2] / "docs" / "drives"


@pytest.mark.parametrize("kind", KINDS)
def test_each_pages_rig_file_holds_its_target(kind, tmp_path):
    page = (PAGES / f"{kind}.md").read_text(encoding="utf-8")
    (tmp_path / "rig.toml").write_text(re.search(r"```toml\n(.*?)```", page, re.S)[1], "utf-8")
    bench = rig.load(tmp_path)
    assert bench.driver.kind == kind
    connected(bench.replace({"safety.as_hardware": True}))
    log = run(connected(bench), 1.5)
    assert log.status == "completed" and log["q1"][-1] == pytest.approx(0.5236, abs=0.02)


def test_the_worked_example_passes_the_conformance_suite(tmp_path):
    page = (PAGES / "your-own.md").read_text(encoding="utf-8")
    for name, text in re.findall(r"^`([\w.]+)`:\n\n```\w+\n(.*?)```", page, re.S | re.M):
        (tmp_path / name).write_text(text, "utf-8")
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:pytest-qt", "--basetemp=runs"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout
    assert int(re.search(r"(\d+) passed", done.stdout)[1]) > 20
