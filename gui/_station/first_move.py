"""A homed rig's first run under feedback: a few degrees out and back, under the cap on effort."""

from pathlib import Path
from typing import Any

import numpy as np

from gui._station.catalogue import suggested
from rig._commission.dialogue import Dialogue, angle
from rig._commission.findings import Finding
from rig._commission.moves import effort_cap
from rig._control.law import controller_for
from rig._errors import RigError
from rig._file.bench import Bench
from rig._log.run import Run
from rig._loop.connection import Connection
from rig._loop.loop import Loop
from rig._loop.session import new_log_name, perform
from sim._rehearsal import measure_state, rehearse_on

_TURN, _SLIDE = np.radians(10), 0.02  # rad and m
_TIMES = (0.0, 1.2, 1.8, 3.0)  # s: it leaves, arrives, leaves again and is back
_END = 3.5  # s
_NEAR = 0.5  # of the move: how close to each end a joint must come


def first_move(
    connection: Connection, dialogue: Dialogue, folder: Path
) -> tuple[list[Finding], Path | None]:
    """What each driven joint did, and the run's log. It asks before anything moves."""
    bench = connection.bench
    driven = [j for j, joint in enumerate(bench.joint) if joint.motor]
    if not driven:
        return [Finding("", None, "No joint has a motor.")], None
    start = np.array(measure_state(connection)[0])
    moves = np.array([_move(bench, j, q) * (j in driven) for j, q in enumerate(start)])
    connection.bench = bench = _gentle(bench._as_built(), start, moves)
    assert bench.controller
    controller = controller_for(bench)
    loop = Loop(connection, [controller])
    dialogue.tell("Rehearsing the move in simulation.")
    refusal, warnings = rehearse_on(connection, controller, _END)
    if refusal:
        raise RigError("\n".join((f"Nothing has moved. {refusal}", *warnings)))
    plan = ", ".join(f"joint {j + 1} by {angle(bench, j, moves[j])}" for j in driven)
    dialogue.consent(
        f"The {bench.controller.kind} controller will move {plan}, and back, "
        f"at up to {bench.safety.effort_cap:.0%} of full effort."
    )

    def heed(_: float) -> None:
        loop.stopping |= bool(dialogue.cancelled and dialogue.cancelled())

    log = new_log_name("first-move", folder)
    outcome = perform(loop, _END, log, progress=heed)
    if outcome.summary["status"] == "stopped":
        raise KeyboardInterrupt
    if outcome.fault:
        return [Finding("", False, f"It ended in a fault. {outcome.fault}")], log
    run = outcome.read()
    findings = [_judged(run, bench, j, start[j], moves[j]) for j in driven]
    return findings + [Finding("warning", None, text) for text in warnings], log


def _move(bench: Bench, j: int, q: float) -> float:
    """Forwards if there is room, and never more than half way to the end of the travel."""
    size, (low, high) = (
        _SLIDE if bench.sliding[j] else _TURN,
        bench.joint[j].trips.position or (-np.inf, np.inf),
    )
    ahead, behind = min(size, (high - q) / 2), min(size, (q - low) / 2)
    return float(ahead if ahead >= behind else -behind)


def _gentle(bench: Bench, start: np.ndarray, moves: np.ndarray) -> Bench:
    """Under the rig's own law if that can follow a path, and else under gentle PID gains."""
    path = [start, start + moves, start + moves, start]
    changes: dict[str, Any] = {
        "reference": {"kind": "waypoints", "times": _TIMES, "positions": np.array(path).tolist()}
    }
    for j, joint in enumerate(bench.joint):
        if motor := joint.motor:
            changes[f"joint.{j + 1}.motor.max_{motor.mode}"] = effort_cap(bench, j, motor)
    if bench.load_motor:  # it turns freely
        changes |= {"load_motor.speed": None, "load_motor.torque": None}
    law = controller_for(bench)
    if not (law._tracks and law._goes_to_reference and all(j.motor for j in bench.joint)):
        changes["controller"] = suggested(bench, "pid").table
    return bench.replace(changes)


def _judged(run: Run, bench: Bench, j: int, start: float, move: float) -> Finding:
    out, back = np.interp([_TIMES[2], _END], run["t"], run[f"q{j + 1}"]) - start
    went, asked, left = (angle(bench, j, round(x, 4), 3) for x in (out, move, abs(back)))
    detail = f"it went {went} of {asked}, and came back to within {left}"
    if not (followed := bool(max(abs(out - move), abs(back)) <= _NEAR * abs(move))):
        capped = np.mean(run[f"limit{j + 1}"] > 0) > 0.1
        cure = (
            "It was at its cap: raise safety.effort_cap"
            if capped
            else "Raise the controller's gains"
        )
        detail += f". {cure}."
    return Finding(f"joint {j + 1}", followed, detail)
