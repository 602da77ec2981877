"""Where a run's energy came from, and where it went."""

from typing import Any

import numpy as np

from rig._analysis.motion import Column, Signals, opened
from rig._analysis.result import Result, against_time, bars, figures, listed
from rig._errors import RigError
from rig._log.account import LISTED, NAMES, OF_THE_PLANT, RESIDUALS, caveat, totals
from rig._log.run import Run

# Each flow of energy, and its words as a sink and as a source.
_FLOWS = {
    "energy_supplied": ("back into the supply", "the supply"),
    "work_actuator": ("into the motors", "the motors"),
    "work_external": ("into what it pushed", "the measured force"),
    "loss_copper": (NAMES["loss_copper"], "the windings"),
    "loss_gear": (NAMES["loss_gear"], "the gears"),
    "loss_friction": (NAMES["loss_friction"], "friction"),
    "energy_kinetic": ("into motion", "motion"),
    "energy_potential": ("into height and springs", "height and springs"),
    **{name: (f"in the {words}", f"the {words}") for name, words in RESIDUALS.items()},
}
_INFLOWS = ("energy_supplied", "work_actuator", "work_external", "energy_residual")
_ELECTRICAL = ("energy_supplied", "loss_copper", "loss_gear", "electrical_residual")
_REMEDIES = {
    "loss_copper": "The heat in the windings goes with torque squared, even at rest: more gearing "
    "or a counterweight would cut it.",
    "loss_gear": "A more efficient gear would save the most.",
    "energy_residual": "Look for a push or a collision in `accelerations`, or run `rig fit`.",
    "electrical_residual": "Check the motor's constants, or run `rig measure`.",
}
_NOTABLE = 0.005  # of the whole


def work(run: Run) -> Result:
    """Total a run's energy ledger, with each motor's work and each joint's friction.

    The numbers are in J, under their channels' names. A simulated plant's own start with `true_`.

    Args:
        run: A run, from a simulation or a log.
    """
    reader, column = opened(run)
    rig = reader.rig
    if reader.unknown:
        raise RigError("The motors' work is unknown without their constants. See `rig measure`.")
    ledger, plant = (totals(column, run.channels, prefix) for prefix in ("", "true_"))
    signals = {"t": column("t")}
    signals |= {name: column(name) - column(name)[0] for name in _FLOWS if name in run}
    # An ideal drive has no electrical side, so the flows then start at the joints.
    wired = "energy_supplied" in signals and all(rig.m.joint[j].resistance for j in rig.motors)
    unused = ["t", *(["work_actuator"] if wired else _ELECTRICAL)]
    unused += ["electrical_residual"] * bool(caveat(run.channels))
    flows = {name: float(x[-1]) for name, x in signals.items() if name not in unused}
    spent = {name: -joules if name in _INFLOWS else joules for name, joules in flows.items()}
    for name in OF_THE_PLANT.keys() & plant.keys() - signals.keys():
        signals[name] = column(f"true_{name}") - column(f"true_{name}")[0]

    def by_joint(rows: Column) -> Signals:
        done, lost = reader.motor_work(rows), reader.friction(rows)
        found = {f"work_motor{j + 1}": done[j] for j in rig.motors}
        return found | {f"loss_friction{j + 1}": lost[j] for j in rig.joints}

    ticks = reader.along(column, by_joint)
    signals |= {name: np.r_[0.0, np.cumsum(x)] for name, x in ticks.items() if name != "t"}
    motors = [ticks.get(f"work_motor{j + 1}", np.zeros(1)) for j in rig.joints]
    driving = [float(np.maximum(each, 0).sum()) for each in motors]
    braking = [float(np.maximum(-each, 0).sum()) for each in motors]
    numbers: dict[str, Any] = {name: plant[name] for name in OF_THE_PLANT if name in plant}
    numbers |= flows | ledger | {f"true_{name}": joules for name, joules in plant.items()}
    if caveat(run.channels):
        numbers["electrical_residual"] = None
    numbers |= {
        "unexplained": ledger["energy_unexplained"],
        "motor_driving": driving,
        "motor_braking": braking,
        "joint_friction": [float(signals[f"loss_friction{j + 1}"][-1]) for j in rig.joints],
    }
    sentences = [_story(spent, ledger["energy_unexplained"]), caveat(run.channels)]
    if plant:
        terms = listed(f"{plant[name]:.4g} J {NAMES[name]}" for name in LISTED if plant.get(name))
        sentences.append(f"The simulated plant's own ledger has {terms or 'nothing in it'}.")
        if run.summary.get("plant_ledger_closes") is False:
            sentences.insert(0, run.summary["warnings"][0])
    source = "In the plant" if reader.true else "By its torque and speed"
    sentences += [
        f"{source}, motor {j + 1} did {figures(driving[j])} J of work driving, and took back "
        f"{figures(braking[j])} J braking."
        for j in rig.motors
    ]
    named = {
        _FLOWS[name][0] if joules > 0 else f"from {_FLOWS[name][1]}": joules
        for name, joules in sorted(spent.items(), key=lambda item: item[1])
        if joules
    }
    channels = {f"work_motor{j + 1}": f"motor {j + 1}" for j in rig.motors}
    channels |= {f"loss_friction{j + 1}": f"friction at joint {j + 1}" for j in rig.joints}
    each_joint = against_time(signals, "work and loss (J)", channels)._replace(title=source)
    plots = [bars(named, "energy (J)", "By the loop's ledger"), each_joint]
    return Result("Work", " ".join(filter(None, sentences)), "estimated", numbers, plots, signals)


def _story(spent: dict[str, float], unexplained: float) -> str:
    total = sum(joules for joules in spent.values() if joules > 0)
    if total < 1e-12:
        return "No energy moved."
    ranked = sorted(spent, key=lambda name: -abs(spent[name]))
    notable = [name for name in ranked if abs(spent[name]) > _NOTABLE * total]
    sources = [f"{_FLOWS[n][1]} ({-spent[n]:.4g} J)" for n in notable if spent[n] < 0]
    sinks = [name for name in notable if spent[name] > 0]
    shares = [f"{spent[n]:.4g} J ({100 * spent[n] / total:.0f} %) {_FLOWS[n][0]}" for n in sinks]
    text = f"Energy came from {listed(sources)}. It went: {listed(shares)}."
    return f"{text} {unexplained:.4g} J is unexplained. {_REMEDIES.get(sinks[0], '')}".rstrip()
