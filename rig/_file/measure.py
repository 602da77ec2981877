"""The `[measure]` table: which bench tests to run, how far they may go, and what passes."""

from typing import Any

import pydantic

from rig._file.joint import check_range
from rig._file.section import BadKey, Section, described, key


class Measure(Section):
    """Settings for `rig measure`. A table named after a test holds that test's parameters."""

    model_config = pydantic.ConfigDict(extra="allow")
    joint: pydantic.PositiveInt = described(1, "The number of the joint to measure.")
    tests: tuple[str, ...] | None = described(None, "The tests to run when the command names none.")
    travel: tuple[float, float] | None = key(
        None,
        "{q}",
        size=2,
        doc="The range that the tests may move in. The default is the middle 80 % of the joint's "
        "limits, and at most 103° each way from hanging.",
    )
    max_speed: float | None = key(
        None,
        "{q}/s",
        above=0,
        doc="The highest speed that the tests may ask for. The default is 70 % of the speed limit.",
    )
    limits: dict[str, Any] | None = described(
        None,
        "Bounds on the results, by name, each as [lowest, highest] or a table with `min` or `max`.",
    )

    def _check(self) -> None:
        check_range("travel", self.travel)
        for name, value in (self.model_extra or {}).items():
            if not isinstance(value, dict):
                known = ", ".join(type(self).model_fields)
                raise BadKey(name, f"unknown key. Choose from: {known}, or a test's table.")
