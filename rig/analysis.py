"""Why a run did what it did, and what a rig can do.

    run = rig.read_log("run.mcap")
    print(rig.analysis.saturation(run))
    print(rig.analysis.stability(run.bench, closed=True))

Each function takes a rig or a run first, and returns a `Result`. What is undefined raises
`rig.RigError` with the reason.
"""

import os

from rig._analysis.causes import accelerations, contact, reactions
from rig._analysis.constraints import constrained
from rig._analysis.decay import ring_down
from rig._analysis.dissipation import friction_passivity
from rig._analysis.equilibria import equilibria
from rig._analysis.feasible import feasible_accelerations, feasible_reference
from rig._analysis.linear import Structure
from rig._analysis.metric import conditioning, pseudo_inverse
from rig._analysis.passivity import passivity
from rig._analysis.reach import System, accessibility, controllability, zero_dynamics
from rig._analysis.result import Result
from rig._analysis.saturation import saturation
from rig._analysis.units import check_units
from rig._analysis.work import work
from rig._errors import refuse_shadows
from sim._analysis.certificates import contraction, lyapunov
from sim._analysis.linear_models import linearise, mobility, stability
from sim._analysis.portrait import attraction, phase_portrait
from sim._analysis.rendering import renderable
from sim._analysis.variations import sensitivity, what_if

__all__ = [
    "Result",
    "Structure",
    "System",
    "accelerations",
    "accessibility",
    "attraction",
    "check_units",
    "conditioning",
    "constrained",
    "contact",
    "contraction",
    "controllability",
    "equilibria",
    "feasible_accelerations",
    "feasible_reference",
    "friction_passivity",
    "linearise",
    "lyapunov",
    "mobility",
    "passivity",
    "phase_portrait",
    "pseudo_inverse",
    "reactions",
    "renderable",
    "report",
    "ring_down",
    "saturation",
    "sensitivity",
    "stability",
    "what_if",
    "work",
    "zero_dynamics",
]


def report(path: str | os.PathLike[str], *results: Result, overwrite: bool = False) -> None:
    """Write results, with their plots, as one self-contained HTML page.

    Args:
        path: The page to write.
        *results: What the analyses returned.
        overwrite: Whether an existing file may be replaced.
    """
    refuse_shadows("gui")
    from gui._report.analysis import section
    from gui._report.page import write_page

    write_page(path, "Analysis", [section(result) for result in results], overwrite)
