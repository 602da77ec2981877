"""Where a run's energy came from, and where it went."""

import numpy as np

from rig._analysis.motion import Column, Signals, opened
from rig._analysis.result import Result, against_time, bars, figures, listed
from rig._errors import RigError
from rig._log.run import Run

# Each channel of the ledger, and its words as a sink and as a source.
_ACCOUNTS = {
    "energy_supplied": ("back into the supply", "the supply"),
    "work_actuator": ("into the motors", "the motors"),
    "work_external": ("into pushes and moving walls", "pushes and moving walls"),
    "loss_copper": ("to heat in the windings", "the windings"),
    "loss_gear": ("to the gears", "the gears"),
    "loss_friction": ("to friction", "the bristles"),
    "loss_contact": ("to impacts", "impacts"),
    "energy_kinetic": ("into motion", "motion"),
    "energy_potential": ("into height and springs", "height and springs"),
    "unexplained": ("unexplained", "nothing known"),
}
_INFLOWS = ("energy_supplied", "work_actuator", "work_external")
_REMEDIES = {
    "loss_copper": "That heat goes with torque squared, even at rest: more gearing or a "
    "counterweight would cut it.",
    "loss_gear": "A more efficient gear would save the most.",
    "unexplained": "Look for a push or a collision in `accelerations`, or run `rig fit`.",
}
_NOTABLE = 0.005  # of the whole


def work(run: Run) -> Result:
    """The run's ledger, each motor's work in each direction, and each joint's friction."""
    reader, column = opened(run)
    rig, prefix = reader.rig, reader.prefix
    if reader.unknown:
        raise RigError("The motors' work is unknown without their constants. See `rig measure`.")
    signals = {"t": column("t")}
    for name in _ACCOUNTS:
        if prefix + name in run:
            signals[name] = column(prefix + name) - column(prefix + name)[0]
    # An ideal drive has no electrical side, so the ledger then starts at the joints.
    wired = "energy_supplied" in signals and all(rig.m.joint[j].resistance for j in rig.motors)
    for name in ("work_actuator",) if wired else ("energy_supplied", "loss_copper", "loss_gear"):
        signals.pop(name, None)
    ledger = {name: float(values[-1]) for name, values in signals.items() if name != "t"}
    spent = {name: -joules if name in _INFLOWS else joules for name, joules in ledger.items()}
    spent["unexplained"] = -sum(spent.values())

    def by_joint(rows: Column) -> Signals:
        done, lost = reader.torque(rows) * reader.travel(rows), reader.friction(rows)
        found = {f"work_motor{j + 1}": done[j] for j in rig.motors}
        return found | {f"loss_friction{j + 1}": lost[j] for j in rig.joints}

    ticks = reader.along(column, by_joint)
    signals |= {name: np.r_[0.0, np.cumsum(x)] for name, x in ticks.items() if name != "t"}
    motors = [ticks.get(f"work_motor{j + 1}", np.zeros(1)) for j in rig.joints]
    numbers = ledger | {
        "unexplained": spent["unexplained"],
        "motor_driving": [float(np.maximum(each, 0).sum()) for each in motors],
        "motor_braking": [float(np.maximum(-each, 0).sum()) for each in motors],
        "joint_friction": [float(signals[f"loss_friction{j + 1}"][-1]) for j in rig.joints],
    }
    text = _story(spent) + "".join(
        f" Motor {j + 1} did {figures(numbers['motor_driving'][j])} J of work driving, and took "  # type: ignore[index]
        f"back {figures(numbers['motor_braking'][j])} J braking."  # type: ignore[index]
        for j in rig.motors
    )
    flows = {
        _ACCOUNTS[name][0] if joules > 0 else f"from {_ACCOUNTS[name][1]}": joules
        for name, joules in sorted(spent.items(), key=lambda item: item[1])
        if joules
    }
    channels = {f"work_motor{j + 1}": f"motor {j + 1}" for j in rig.motors}
    channels |= {f"loss_friction{j + 1}": f"friction at joint {j + 1}" for j in rig.joints}
    plots = [bars(flows, "energy (J)"), against_time(signals, "work and loss (J)", channels)]
    return Result("Work", text, reader.basis, numbers, plots, signals)


def _story(spent: dict[str, float]) -> str:
    total = sum(joules for joules in spent.values() if joules > 0)
    if total < 1e-12:
        return "No energy moved."
    ranked = sorted(spent, key=lambda name: -abs(spent[name]))
    notable = [name for name in ranked if abs(spent[name]) > _NOTABLE * total]
    sources = [f"{_ACCOUNTS[n][1]} ({figures(-spent[n])} J)" for n in notable if spent[n] < 0]
    sinks = [name for name in notable if spent[name] > 0]
    shares = [
        f"{figures(spent[n])} J ({100 * spent[n] / total:.0f} %) {_ACCOUNTS[n][0]}" for n in sinks
    ]
    text = f"Energy came from {listed(sources)}. It went: {listed(shares)}."
    if "unexplained" not in notable:
        text += f" The books close to {abs(spent['unexplained']):.2g} J."
    return f"{text} {_REMEDIES.get(sinks[0], '')}".rstrip()
