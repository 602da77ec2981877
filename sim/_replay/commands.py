"""A log's measurements, fed to a controller through the same tick that made the log."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rig._control.controller import Controller
from rig._control.law import STEPPED, controller_for
from rig._errors import RigError
from rig._file.bench import Bench
from rig._file.parameters import parameters_of
from rig._log.metrics import planned_end
from rig._log.reader import read_log
from rig._log.run import Event, Run
from rig._loop.requests import apply_request
from rig._loop.sensors import fed_directly
from rig._loop.summary import end_events
from rig._loop.ticker import Ticker
from rig._loop.totals import summarise
from rig._model.motor import set_temperature
from sim._replay.recorded import Applied, device_of, samples

Progress = Callable[[float], None]

_PROGRESS_EVERY = 4096  # rows


def replay(
    log: Run | str | os.PathLike[str],
    bench: Bench | None = None,
    controller: Controller | None = None,
) -> Run:
    """Feed a log's measurements to a controller. Nothing is simulated, and nothing moves.

    Args:
        log: A run, or the path of its log.
        bench: The rig. The default is the one in the log.
        controller: The control law. The default is the one that the rig names.

    Returns:
        A run with the logged motion, and the commands that this controller gives for it.
    """
    recorded = log if isinstance(log, Run) else read_log(log)
    return replayed(recorded, bench or rig_of(recorded), controller)


def rig_of(recorded: Run, changes: Mapping[str, Any] | None = None) -> Bench:
    """The rig as it was run. Files that it names are looked for beside its rig file."""
    path = recorded._header.info.get("rig_path")
    return Bench._from_data(recorded._header.rig, path and Path(path), changes)


def check_replayable(recorded: Run, bench: Bench) -> None:
    name = recorded.path or "The run"
    if "tau_sent1" not in recorded:
        raise RigError(f"{name} is not a controller's log. Give one from `rig run` or `rig sim`.")
    if not len(recorded):
        raise RigError(f"{name} has no ticks to replay.")
    theirs = recorded.bench
    if _shape(bench) != _shape(theirs):
        raise RigError(f"{name} was made with another mechanism, motor mode or loop.rate.")


def refuse_stepped(recorded: Run, bench: Bench) -> None:
    if bench.controller and bench.controller.kind == STEPPED:
        raise RigError(
            f"{recorded.path or 'The run'} was stepped by a script, so it names no controller to "
            "run again. Give one in a rig file: `rig replay` takes it as --rig, or as "
            "--set controller.kind=FILE:CLASS."
        )


def _shape(bench: Bench) -> tuple[Any, ...]:
    modes = [joint.motor and joint.motor.mode for joint in bench.joint]
    return bench.mechanism.kind, bench.loop.rate, modes


def replayed(
    recorded: Run, bench: Bench, controller: Controller | None, progress: Progress | None = None
) -> Run:
    """The operator's changes of gain, controller and target are made again, when they were."""
    check_replayable(recorded, bench)
    if controller is None:
        refuse_stepped(recorded, bench)
    switches = {e["to"]: e["controller"] for e in recorded.events[::-1] if e["kind"] == "switch"}
    slots = {0: 0} | {to: k + 1 for k, to in enumerate(sorted(switches.keys() - {0}))}
    others = [controller_for(bench.replace({"controller": switches[to]})) for to in slots if to]
    bench, sensors = fed_directly(bench)
    ticker = Ticker(bench, device_of(recorded, sensors), [controller, *others])
    ticker.delay, s = float(recorded._header.info.get("delay", 0.0)), ticker.records
    ticker.start(planned_end(recorded), [0.0] * ticker.n)
    # A bench test stalls its motor on purpose, whatever law its log is fed to.
    ticker.choose_checks(recorded._header.info.get("ignores", ticker.law.controller._ignores))
    for j, (joint, winding) in enumerate(zip(s.model.joint, s.estimate.winding, strict=True)):
        if (name := f"temperature_estimate{j + 1}") in recorded:
            set_temperature(joint, winding, recorded[name][0])

    rows, count = np.zeros((len(recorded), len(ticker.columns))), np.zeros(1, np.int64)
    record, applied = ticker.recorder(rows, count), Applied(recorded, s)
    waiting = [event for event in recorded.events[::-1] if event["kind"] != "arm"]
    for k, (sample, newest) in enumerate(samples(recorded, bench, ticker.device)):
        ticker.answer(sample, sample.t, newest)
        if not (newest or s.latch.trip):
            applied.take_out()
        record()
        if s.latch.trip:
            break
        applied.put_in(k)
        while waiting and waiting[-1]["t"] <= sample.t:
            _request_again(ticker, waiting.pop(), slots)
        if progress and k % _PROGRESS_EVERY == 0:
            progress(k)
    ticker.law.release()
    fault = ticker.tripped()
    summary = summarise(ticker, fault, row=rows[count[0] - 1]) | {"log": None}
    events = [event for event in recorded.events if event["kind"] not in ("fault", "end")]
    return Run(ticker.header(), rows[: count[0]], events + end_events(s.time.t, fault, summary))


def _request_again(ticker: Ticker, event: Event, slots: dict[int, int]) -> None:
    request = dict(event)
    if event["kind"] == "switch":
        request["to"] = slots[event["to"]]
    if "values" in event:
        law = ticker.laws[request["to"]] if "to" in request else ticker.law
        known = parameters_of(type(law.controller))  # it may not be the one that was tuned
        request["values"] = {name: x for name, x in event["values"].items() if name in known}
    apply_request(ticker, request)
