"""Passivity of a run: a storage may grow no faster than its port's power."""

import numpy as np

from rig._analysis.motion import Column, Reader, Signals, middle, opened
from rig._analysis.result import Result, against_time, figures
from rig._analysis.state import Array
from rig._errors import RigError, suggest
from rig._file.tree import MOST_JOINTS
from rig._log.run import Run
from rig._model import along

_PORTS = {
    "outside": "The closed loop, as a hand feels it,",
    "motors": "The mechanism, as the motors feel it,",
    **{f"motor{j + 1}": f"The mechanism, as motor {j + 1} feels it," for j in range(MOST_JOINTS)},
    "supply": "The rig, as its supply feels it,",
    "controller": "The controller with its motors, as the mechanism feels it,",
}
_SUSPECTS = {
    "outside": "Delay, a slow loop, saturation or too much compensation can cause that.",
    "controller": "A guard.budget below that would have cut in.",
}
_ALLOWED = 0.02  # of the storage's range: sampling and sensors blur the balance by about this
_LEAST = 1e-9  # J


def usual_port(reader: Reader) -> str:
    return "outside" if "storage" in reader.channels else "motors"


def _energy(reader: Reader, column: Column) -> Array:
    """The links' and springs', by the model. With elastic drives, it is the ledger's."""
    if reader.elastic:
        return column(f"{reader.prefix}energy_kinetic") + column(f"{reader.prefix}energy_potential")
    q, v = (reader.joints(column, reader.prefix + name) for name in ("q", "v"))
    return along.kinetic(reader.rig.m, q.T, v.T) + reader.rig.potential(q.T)


def _target_work(reader: Reader, column: Column) -> Array | float:
    """What an impedance law's moving target puts into its spring and damper over each tick."""
    table, m = reader.rig.bench.controller, reader.rig.m
    kind = table and table.kind
    if kind not in ("passivity", "impedance", "task-impedance"):
        return 0.0
    q, v, q_ref, v_ref = (reader.joints(column, name) for name in ("q", "v", "q_ref", "v_ref"))
    if kind != "task-impedance" and getattr(table, "inertia", None) is None:
        pull = reader.joints(column, "tau_request") - reader.rig.gravity(q.T).T
        return (middle(pull) * np.diff(q_ref)).sum(axis=0)

    def place(q: Array, v: Array) -> tuple[Array, Array]:
        if kind != "task-impedance":
            return q, v
        position, jacobian = along.tip(m, q.T)
        return position.T, np.einsum("tkj,jt->kt", jacobian, v)

    def times(name: str, x: Array) -> Array:
        gain = np.asarray(getattr(table, name), float)
        return gain @ x if gain.ndim == 2 else gain.reshape(-1, 1) * x

    (x, speed), (target, target_speed) = place(q, v), place(q_ref, v_ref)
    force = times("stiffness", target - x) + times("damping", target_speed - speed)
    return (middle(force) * np.diff(target)).sum(axis=0)


def port_signals(reader: Reader, port: str, column: Column) -> Signals:
    """J stored, and J supplied through the port, over each tick."""
    work = reader.motor_work(column)
    if port == "controller":
        return {"stored": 0 * work[0], "supplied": -work.sum(axis=0)}
    energy = np.diff(_energy(reader, column))
    if port == "supply":
        return {"stored": energy, "supplied": np.diff(column(f"{reader.prefix}energy_supplied"))}
    if port != "outside":
        supplied = work.sum(axis=0) if port == "motors" else work[int(port[-1]) - 1]
        return {"stored": energy, "supplied": supplied}
    if reader.true:  # what the plant's ledger says that pushes and contact did to the links
        spent = column("true_loss_friction") - column("true_work_actuator")
        pushed = np.diff(_energy(Reader(reader.rig.bench.plant, reader.channels), column) + spent)
    else:
        pushed = np.diff(column("energy_residual"))
        if "work_external" in reader.channels:  # what a force sensor has taken out of that
            pushed += np.diff(column("work_external"))
    if "storage" not in reader.channels:
        return {"stored": energy, "supplied": pushed}
    # The law worked its storage out from its own estimate of the speed.
    better = np.diff(column(f"{reader.prefix}energy_kinetic") - column("energy_kinetic"))
    table = reader.rig.bench.controller
    stored = np.diff(column("storage")) + (0 if table and table.kind == "slotine-li" else better)
    return {"stored": stored, "supplied": pushed + _target_work(reader, column)}


def excess(gained: Array, start: float = 0.0) -> Array:
    """The most energy made over any stretch that ends at each tick, from what each one made."""
    balance = start + np.cumsum(gained)
    return balance - np.minimum(np.minimum.accumulate(balance), 0.0)


def passivity(run: Run, port: str | None = None, *, tolerance: float | None = None) -> Result:
    """Check whether the stored energy ever grew by more than a port supplied, and when.

    Args:
        run: A run, from a simulation or a log.
        port: "outside" for a hand on the closed loop, "motors", "motor1" and so on, "supply" or
            "controller".
        tolerance: The excess that is let pass, in J. The default is 2 % of the range of the stored
            energy.
    """
    reader, column = opened(run)
    port = port or usual_port(reader)
    ports = [name for name in _PORTS if name.isalpha() or int(name[-1]) - 1 in reader.rig.motors]
    if f"{reader.prefix}energy_supplied" not in run:
        ports.remove("supply")
    if port not in ports:
        raise RigError(f"port: this run has no port '{port}'. {suggest(port, ports)}")
    if reader.unknown:
        raise RigError("The motors' work is unknown without their constants. See `rig measure`.")
    ticks = reader.along(column, lambda rows: port_signals(reader, port, rows))
    t = column("t")[1:]
    if port == "outside":  # a new gain or law brings a new storage
        for event in run.events:
            if event["kind"] in ("tune", "switch"):
                k = int(np.searchsorted(t, event["t"]))
                ticks["stored"][k : k + 2] = ticks["supplied"][k : k + 2] = 0.0
    made = excess(ticks["stored"] - ticks["supplied"])
    stored, supplied = np.cumsum(ticks["stored"]), np.cumsum(ticks["supplied"])
    if tolerance is None:
        scale = np.ptp(supplied if port == "controller" else stored)
        motion = np.max(column(f"{reader.prefix}energy_kinetic"))
        tolerance = max(_ALLOWED * max(scale, motion), _LEAST)
    worst, lost = float(made.max()), None
    if worst > tolerance:
        before = np.flatnonzero(made[: np.argmax(made > tolerance)] == 0)
        lost = float(t[before[-1]] if len(before) else column("t")[0])
        suspect = _SUSPECTS.get(port, "Something else pushed it, or the model is wrong.")
        if port == "outside" and "storage" not in run:
            suspect = "The law logs no `storage`, so any net work of its motors counts."
        text = (
            f"{_PORTS[port]} stops being passive at {lost:.3f} s, and makes up to "
            f"{figures(worst)} J that the port did not supply. {suspect}"
        )
    else:
        text = (
            f"{_PORTS[port]} stays passive in this run: no stretch makes over {figures(worst)} J, "
            f"with {figures(tolerance)} J allowed for sampling and sensors."
        )
    signals = {"t": t, "stored": stored, "supplied": supplied, "passivity_excess": made}
    numbers = {"port": port, "passive": lost is None, "lost_at": lost, "excess": worst}
    labels = {"stored": "stored", "supplied": "supplied", "passivity_excess": "made"}
    plots = [against_time(signals, "energy (J)", labels)]
    return Result(
        "Passivity", text, reader.basis, numbers | {"tolerance": tolerance}, plots, signals
    )
