"""The `[measure]` table: which bench tests to run, how far they may go, and what passes."""

from typing import Any

import pydantic

from rig._file.joint import check_range
from rig._file.section import BadKey, Section, key


class Measure(Section):
    """Its other keys are tables named after tests, which check them."""

    model_config = pydantic.ConfigDict(extra="allow")
    joint: pydantic.PositiveInt = 1
    tests: tuple[str, ...] | None = None
    travel: tuple[float, float] | None = key(None, "{q}", size=2)
    max_speed: float | None = key(None, "{q}/s", above=0)
    limits: dict[str, Any] | None = None  # their units are those of the tests' results

    def _check(self) -> None:
        check_range("travel", self.travel)
        for name, value in (self.model_extra or {}).items():
            if not isinstance(value, dict):
                known = ", ".join(type(self).model_fields)
                raise BadKey(name, f"unknown key. Choose from: {known}, or a test's table.")
