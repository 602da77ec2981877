"""A run's metrics against its requirements."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from rig._file.bench import Bench
from rig._file.requirements import Requirements
from rig._metrics.measure import OF_STEPS


class Bound(NamedTuple):
    metric: str  # such as `rms_error1`
    allowed: float
    unit: str

    def broken_by(self, value: Any) -> Any:
        """Of one value, or an array. Without a fault, NaN means only that a joint had no step."""
        return value > self.allowed


def bounds(bench: Bench, metrics: Mapping[str, float]) -> list[Bound]:
    """The rig's requirements, for each joint to which they apply in a run with these metrics.

    One that applies to no joint could never fail, so it is refused.
    """
    found = []
    for name, allowed in bench.requirements:
        if allowed is None or name == "settling_band":
            continue
        rule: Any = Requirements.model_fields[name].json_schema_extra
        each = [Bound(name, allowed, rule["unit"])]
        if isinstance(allowed, tuple):
            each = [
                Bound(f"{name}{j + 1}", most, bench._unit(rule["unit"], j))
                for j, most in enumerate(allowed)
            ]
        each = [bound for bound in each if bound.metric in metrics]
        if all(math.isnan(metrics[bound.metric]) for bound in each):
            raise bench._error(f"requirements.{name}", _why_not(name))
        found += each
    return found


def _why_not(name: str) -> str:
    if name in OF_STEPS:
        return (
            'needs a step: a "hold" or "step" reference at least 10 encoder counts from the '
            "start. Give one, or require rms_error instead."
        )
    return "cannot be known without a motor and its constants. Add them, or remove it."
