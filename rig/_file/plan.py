"""The `[plan]` table: what `rig plan` is asked for."""

import pydantic

from rig._file.section import Section, key


class Plan(Section):
    goal: tuple[float, ...] = key(unit="{q}", size="joints")
    duration: float = key(unit="s", least=0.01, most=60)
    start: tuple[float, ...] | None = key(None, "{q}", size="joints")
    limit_share: float = key(0.8, above=0, most=1)  # the rest is left to the feedback
    # The cost's weights, on SI values.
    effort_weight: float = key(1.0, least=0)
    smoothness_weight: float = key(1e-3, least=0)
    work_weight: float = key(0.0, least=0)
    position_weight: tuple[float, ...] | None = key(None, least=0, size="joints")
    velocity_weight: tuple[float, ...] | None = key(None, least=0, size="joints")
    attempts: int = pydantic.Field(4, ge=1, le=1000)
