"""What a release has offered, every later one offers."""

import re
from pathlib import Path

import pytest

from tests.support.surface import surface

ROOT = Path(__file__).parents[1]
PROMISED = set((ROOT / "tests/surface.txt").read_text(encoding="utf-8").splitlines())


@pytest.fixture(scope="module")
def offered():
    return surface()


def words(*pages):
    return set(re.findall(r"[\w-]+", " ".join(page.read_text(encoding="utf-8") for page in pages)))


def test_nothing_that_was_released_has_gone(offered):
    assert sorted(PROMISED - offered) == []


def test_nothing_became_public_by_accident(offered):
    assert sorted(offered - PROMISED) == [], "Make these private, or add them to surface.txt"


def test_every_fault_and_pytest_flag_is_in_the_manual():
    known = words(*(ROOT / "docs").rglob("*.md"))
    lines = [line for line in PROMISED if line.startswith(("pytest", "fault"))]
    assert sorted(line for line in lines if line.split()[-1] not in known) == []
