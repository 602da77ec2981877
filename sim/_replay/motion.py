"""A log's commands, fed to the model with no feedback."""

import numpy as np

from rig._file.bench import Bench
from rig._log.run import Run
from sim._plant.as_modelled import as_modelled, with_logged_load
from sim._plant.plant import Plant
from sim._replay.commands import Progress, check_replayable
from sim._replay.recorded import efforts

_BLOCK = 4096  # rows


def predicted(
    recorded: Run, bench: Bench, progress: Progress | None = None
) -> dict[str, np.ndarray]:
    """Each `qn` as the model's encoders would read it, from the log's first state on."""
    check_replayable(recorded, bench)
    numbers, t = range(1, len(bench.joint) + 1), recorded["t"]
    start = {
        key: [np.nan_to_num(recorded[f"{name}{n}"][0]) for n in numbers]
        for key, name in (("sim.position", "q"), ("sim.velocity", "v"))
    }
    plant = Plant(with_logged_load(as_modelled(bench, start)))
    plant.enable()
    sent = np.column_stack([efforts(recorded, n - 1) for n in numbers])
    sent *= [joint.motor.sign if joint.motor else 0 for joint in bench.joint]
    steps, q = np.diff(t, append=t[-1] + bench.loop.period).round(9), np.zeros_like(sent)
    if plant.bench.load_motor and "load_tau_sent" in recorded:
        sent = np.column_stack([sent, recorded["load_tau_sent"]])
    for k in range(len(t)):
        q[k] = plant.sense().q
        plant.command(sent[k])
        plant.advance(steps[k])
        if progress and k % _BLOCK == 0:
            progress(k)
    return {f"q{n}": q[:, n - 1] * bench.joint[n - 1].encoder.sign for n in numbers}
