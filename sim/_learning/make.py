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
    """`rig.connect` as a Gymnasium environment: on `port`, or else on the simulated plant.

    Args:
        bench: The rig. It needs no controller.
        port: The port of a bench or a twin. There, `reset` homes and arms without asking.
        reward: A function of the `State`, the `Reference` and the torque that was asked for, in
            N m for each joint. The usual one is from 0 to 1, for nearness to the reference.
        duration: The seconds after which an episode is truncated.
        hold: The ticks for which each action is applied.
        vary: The ranges from which each simulated episode's rig is drawn, as `rig sweep` takes
            them, or as a mapping from keys to pairs of values in SI.

    Returns:
        A `gymnasium.Env`. Its action has a number from −1 to 1 for each motor. It observes the
        positions and speeds of the joints and of the reference.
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
    """`count` simulated environments as one Gymnasium vector environment, stepped on all cores.

    Args:
        bench: The rig. It needs no controller.
        count: How many plants there are, up to 16,384.
        reward: As for `make_env`. It is called for each plant in turn, which is slower than the
            usual one.
        duration: The seconds after which an episode is truncated.
        hold: The ticks for which each action is applied.
        vary: As for `make_env`. A plant is drawn afresh at the step after its episode has ended.

    Returns:
        A `gymnasium.vector.VectorEnv`, whose observations and actions have a row for each plant.
    """
    _require_gymnasium()
    from sim._learning.vector import VectorEnvironment

    return VectorEnvironment(bench, count, reward, duration, hold, vary)


def _require_gymnasium() -> None:
    try:
        import gymnasium  # noqa: F401
    except ModuleNotFoundError:
        raise RigError("This needs Gymnasium. Install it: pip install 'torquebench[gym]'") from None
