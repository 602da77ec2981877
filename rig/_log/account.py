"""The energy account that every view shows: its terms, their names and their values."""

from collections.abc import Callable, Collection, Mapping

import numpy as np

from rig._log.channel import Channel

Column = Callable[[str], np.ndarray]

# Each is a channel that accumulates over a run, and a key of its summary.
TOTALS = {
    "energy_supplied": "supplied",
    "loss_copper": "lost in copper",
    "loss_gear": "lost in gears",
    "work_actuator": "work at the joints",
    "work_external": "work from outside",
    "loss_friction": "lost to friction",
    "energy_unexplained": "unexplained",
}
RESIDUALS = {"energy_residual": "mechanical residual", "electrical_residual": "electrical residual"}
# A simulated plant knows these. To the loop they are unexplained, but for a measured force.
OF_THE_PLANT = {"work_external": "work from outside", "loss_contact": "lost in impacts"}
NAMES = TOTALS | RESIDUALS | OF_THE_PLANT | {"energy_stored": "stored"}
# The terms that a table of the account lists, in order.
LISTED = (*list(TOTALS)[:-1], "loss_contact", "energy_stored", "energy_unexplained")
NOT_CHECKED = "estimated, not checked"


def is_checked(channels: Mapping[str, Channel]) -> bool:
    """Whether the electrical side rests on known voltages and measured currents."""
    voltages = [channels[name] for name in channels if name.rstrip("0123456789") == "voltage"]
    return "electrical_residual" in channels and all(v.source != "estimated" for v in voltages)


def caveat(channels: Mapping[str, Channel]) -> str:
    """What a view must add, where the rig has an electrical side that nothing checks."""
    unchecked = "energy_supplied" in channels and not is_checked(channels)
    return f"The electrical side is {NOT_CHECKED}." if unchecked else ""


def unexplained(*residuals: np.ndarray) -> np.ndarray:
    """The most that the residuals' sizes have added up to, since their first row."""
    return np.fmax.accumulate(np.sum([abs(each - each[0]) for each in residuals], axis=0))


def totals(column: Column, channels: Collection[str], prefix: str = "") -> dict[str, float]:
    """Each term in J, from the first row to the last. The prefix "true_" gives the plant's."""

    def gain(name: str) -> float:
        return float(column(prefix + name)[-1] - column(prefix + name)[0])

    found = {name: gain(name) for name in NAMES if prefix + name in channels}
    if residuals := [column(prefix + name) for name in RESIDUALS if name in found]:
        found["energy_stored"] = gain("energy_kinetic") + gain("energy_potential")
        found["energy_unexplained"] = float(unexplained(*residuals)[-1])
    return found
