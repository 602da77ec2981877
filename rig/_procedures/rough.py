"""A first estimate of an unknown actuator, from its probing moves."""

import numpy as np
import scipy

from rig._errors import RigError
from rig._procedures.posture import hanging, hangs
from rig._procedures.shaft import Rough
from rig._procedures.trace import Trace, Windows


def roughly(trace: Trace, joint: int) -> Rough:
    """Regress the effort on the motion, wherever the shaft moved."""
    bench, period = trace.bench, trace.period
    windows = Windows([trace], trace.size(0.12, 12), 2)
    q, speeds = windows.rows([trace.q]), windows.rows([trace.smooth(trace.q, trace.size(0.03), 1)])
    v, a, way = windows.mean(q, 1), windows.mean(q, 2), windows.mean(np.sign(speeds))
    effort = windows.acting(windows.rows([trace.effort]), period)
    moving = windows.mean(np.abs(speeds)) > 0.15 * np.abs(v).max()
    sine = windows.mean(np.sin(q - hanging(bench)[joint])) * hangs(bench, joint)
    columns = np.column_stack([a, v, way, sine])[moving]
    (inertia, damping, friction, weight), misfit = scipy.optimize.nnls(columns, effort[moving])
    if scipy.optimize.nnls(columns * (-1, -1, -1, 1), effort[moving])[1] < misfit:
        n = joint + 1
        raise RigError(
            f"Joint {n} moves against its effort. If its angle falls as it turns "
            f"counter-clockwise, flip joint.{n}.encoder.sign; otherwise flip joint.{n}.motor.sign."
        )
    resistance = 0.0
    motor = bench.joint[joint].motor
    if trace.current is not None and motor and motor.mode == "voltage":
        columns = np.column_stack([windows.mean(windows.rows([trace.current])), v, np.sign(effort)])
        resistance = scipy.optimize.nnls(columns[moving], effort[moving])[0][0]
    inertia = max(inertia, damping * period, 1e-12)
    return Rough(*map(float, (inertia, damping, friction, weight, trace.noise, resistance)))
