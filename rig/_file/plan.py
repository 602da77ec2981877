"""The `[plan]` table: what `rig plan` is asked for."""

import pydantic

from rig._file.section import Section, key


class Plan(Section):
    """The move that `rig plan` optimises. The weights apply to values in SI."""

    goal: tuple[float, ...] = key(
        unit="{q}",
        size="joints",
        doc="Where the move ends. It must be an equilibrium, and −180° and 180° are different "
        "goals.",
    )
    duration: float = key(unit="s", least=0.01, most=60, doc="How long the move takes.")
    start: tuple[float, ...] | None = key(
        None, "{q}", size="joints", doc="Where the move starts, at rest. The default is 0."
    )
    limit_share: float = key(
        0.8,
        above=0,
        most=1,
        doc="The fraction of each limit on voltage, current, torque, supply, speed and travel "
        "that the plan may use. The rest is left for feedback.",
    )
    effort_weight: float = key(1.0, least=0, doc="The cost of the squared torque.")
    smoothness_weight: float = key(
        1e-3, least=0, doc="The cost of the squared rate of change of torque."
    )
    work_weight: float = key(0.0, least=0, doc="The cost of the size of the motors' power.")
    position_weight: tuple[float, ...] | None = key(
        None,
        least=0,
        size="joints",
        doc="The cost of the squared distance from the goal, which makes the move arrive early.",
    )
    velocity_weight: tuple[float, ...] | None = key(
        None, least=0, size="joints", doc="The cost of the squared speed."
    )
    attempts: int = pydantic.Field(
        4, ge=1, le=1000, description="How many starting guesses to try. The best result is kept."
    )
