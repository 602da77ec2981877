"""The way in to the environments. Gymnasium is imported only once one is made."""

from typing import TYPE_CHECKING

from rig._errors import RigError
from rig._file.bench import Bench

if TYPE_CHECKING:
    from sim._learning.environment import Environment
    from sim._learning.task import Ranges, Reward
    from sim._learning.vector import VectorEnvironment


def make_env(
    bench: Bench,
    port: str | None = None,
    reward: "Reward | None" = None,
    duration: float = 10,
    hold: int = 1,
    vary: "Ranges | None" = None,
) -> "Environment":
    """Offer the rig as a Gymnasium environment. On a port, `reset` homes and arms without asking.

    Args:
        bench: The rig.
        port: The serial port of a bench or a twin. Without one, the plant is simulated.
        reward: A function of the `State`, the `Reference` and the torque asked for, in N m.
        duration: How long an episode lasts, in s.
        hold: For how many ticks each action is applied.
        vary: The ranges from which each simulated episode's plant is drawn, as a sweep takes them.
    """
    _require_gymnasium()
    from sim._learning.environment import Environment

    return Environment(bench, port, reward, duration, hold, vary)


def make_vector_env(
    bench: Bench,
    count: int,
    reward: "Reward | None" = None,
    duration: float = 10,
    hold: int = 1,
    vary: "Ranges | None" = None,
) -> "VectorEnvironment":
    """Offer many simulated plants as one Gymnasium vector environment, stepped on all cores.

    Observations and actions have a row for each plant. A plant whose episode has ended is drawn
    afresh at the next step.

    Args:
        bench: The rig.
        count: How many plants to simulate.
        reward: A function of the `State`, the `Reference` and the torque asked for, in N m.
        duration: How long an episode lasts, in s.
        hold: For how many ticks each action is applied.
        vary: The ranges from which each episode's plant is drawn, as a sweep takes them.
    """
    _require_gymnasium()
    from sim._learning.vector import VectorEnvironment

    return VectorEnvironment(bench, count, reward, duration, hold, vary)


def _require_gymnasium() -> None:
    try:
        import gymnasium  # noqa: F401
    except ModuleNotFoundError:
        raise RigError("This needs Gymnasium. Install it: pip install 'torquebench[gym]'") from None
