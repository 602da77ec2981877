"""Ring-down figures from whichever stretch of a signal decays."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rig._analysis import ring_down as fitting
from rig._analysis.result import TIME, Curve, Plot, Result, figures
from rig._analysis.state import Array
from rig._errors import RigError, suggest
from rig._log.run import Run

_MOST_ROWS = 200_000
_UNEVEN = 0.25  # the scatter of the half periods, past which it is no single oscillation
_REGAIN = 0.1  # of the first swing: a decay's swings never grow by more


def _stretch(
    source: Any, channel: str, start: float | None, end: float | None
) -> tuple[Array, Array]:
    t, x = np.asarray(source["t"], float), np.asarray(source[channel], float)
    if t.shape != x.shape or t.ndim != 1:
        raise RigError(f"t and {channel} must be lists of one length.")
    first = 0 if start is None else int(np.searchsorted(t, start))
    last = len(t) if end is None else int(np.searchsorted(t, end, "right"))
    target = f"q_ref{channel[-1]}"
    if start is None and end is None and target in source and len(t):
        # The longest time for which the reference stands still, unless it hardly does.
        moves = np.r_[0, np.flatnonzero(np.diff(source[target])) + 1, len(t)]
        k = int(np.argmax(np.diff(moves)))
        if 10 * (moves[k + 1] - moves[k]) > len(t):
            first, last = moves[k], moves[k + 1]
    t, x = t[first:last], x[first:last]
    if not np.isfinite(x).all():
        raise RigError(f"{channel} is not finite throughout. Choose a start and an end.")
    if start is None and len(x):  # from just before its widest swing
        off = abs(x - np.median(x))
        widest = int(np.argmax(off > 0.98 * off.max()))
        t, x = t[widest:], x[widest:]
    return t[:_MOST_ROWS], x[:_MOST_ROWS]


def ring_down(
    run: Run | Mapping[str, Any],
    channel: str = "q1",
    *,
    start: float | None = None,
    end: float | None = None,
) -> Result:
    """Find the frequency, damping ratio and Q of a decay, and tell viscous from dry friction.

    Args:
        run: A run, or a dictionary of arrays with `"t"` in s and the channel.
        channel: The name of the signal that decays.
        start: When the decay starts, in s. The default is the widest swing while the reference
            stands still.
        end: When it ends, in s.
    """
    names = run.channels if isinstance(run, Run) else run
    for name in ("t", channel):
        if name not in names:
            raise RigError(f"There is no channel '{name}'. {suggest(name, names)}")
    unit = run.channels[channel].unit if isinstance(run, Run) else ""
    t, x = _stretch(run, channel, start, end)
    try:
        fit = fitting.ring_down(t, x)
    except RigError as error:
        raise RigError(f"{channel} does not ring down: {error}") from None
    swings, halves = abs(np.diff(fit.extremes)), np.diff(fit.times)
    if halves.std() > _UNEVEN * halves.mean():
        raise RigError(f"{channel} does not swing at one frequency. Choose a start and an end.")
    if swings[-1] > 0.99 * swings[0] or np.diff(swings).max() > _REGAIN * swings[0]:
        raise RigError(f"{channel} swings, but does not decay. Choose a start and an end.")
    text = (
        f"From {t[0]:.3f} s, {channel} rings at {fit.frequency:.4g} Hz with a damping ratio of "
        f"{figures(fit.damping_ratio)}"
    )
    if fit.damping_ratio > 0:
        text += (
            f" (Q = {figures(fit.quality)}): a cycle loses {figures(100 * fit.loss_per_cycle)} % "
            f"of its energy, and the time constant is {figures(fit.time_constant)} s"
        )
    text += "."
    if fit.dry_share > 0.05:
        text += (
            f" Dry friction is counted apart: it causes {100 * fit.dry_share:.0f} % of the decay, "
            f"and can hold {f'{figures(fit.dry_deflection)} {unit}'.strip()}."
        )
    shown = "frequency natural_frequency damping_ratio decrement quality loss_per_cycle"
    shown += " time_constant dry_deflection dry_share"
    numbers = {name: getattr(fit, name) for name in shown.split()} | {"start": float(t[0])}
    kept = t <= fit.times[-1] + 4 * halves.mean()
    curves = [Curve(channel, t[kept], x[kept]), Curve("extremes", fit.times, fit.extremes, "dots")]
    plot = Plot(TIME, f"{channel} ({unit})" if unit else channel, curves)
    return Result("Ring-down", text, "estimated", numbers, [plot])
