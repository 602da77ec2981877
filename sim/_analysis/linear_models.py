"""Linearisation, stability and mobility, in open or closed loop."""

from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from rig._analysis.linear import (
    ON_AXIS,
    Linear,
    Structure,
    at_rest,
    linear_at,
    matrix,
    pole_plot,
    roots,
    spectrum,
    verdict_words,
)
from rig._analysis.motion import opened
from rig._analysis.result import Curve, Plot, Result, against_time, figures
from rig._analysis.state import Array, Mechanism, Values, require
from rig._control.controller import Controller
from rig._errors import RigError
from rig._file.bench import Bench
from rig._log.run import Run
from rig._model import linearise as model
from sim._analysis.closed_loop import ClosedLoop
from sim._analysis.on_board import ON_THE_BOARD, as_the_device_runs
from sim._analysis.sampled import Sampled

Closed = bool | Controller  # True stands for the rig file's controller

_MOST_POINTS = 10_000  # along a run


def loop_of(bench: Bench, closed: Closed, q: Values) -> ClosedLoop:
    law = cast(Controller | None, None if closed is True else closed)
    return ClosedLoop(as_the_device_runs(bench, law), law, q)


def _matrices(linear: Linear) -> dict[str, Array]:
    b, n = linear.b if linear.motors is None else linear.motors, linear.mass.shape[-1]
    c = np.eye(linear.a.shape[-1])[:n]
    return {"A": linear.a, "B": b, "C": c, "D": np.zeros((n, b.shape[-1]))}


def linearise(
    subject: Bench | Run | Structure,
    q: Values = None,
    v: Values = None,
    torque: Values = None,
    *,
    closed: Closed = False,
) -> Result:
    """Find A, B, C and D at a state, or along a run. They are in the result's `matrices`.

    The state is q and then v, the input is the motors' torque, and the output is q. Elastic drives
    add their rotors' angles and then their speeds to the state. In a closed loop, the input is a
    push at each joint, and `q` is the target.

    Args:
        subject: A rig, a run or a `Structure`.
        q: The posture, in rad, with one value for each joint. The default is where the reference
            ends.
        v: The joints' speeds, in rad/s. The default is rest.
        torque: The motors' torques at the joints, in N m. The default keeps their joints' speed
            constant.
        closed: True to close the loop with the rig file's controller, or a controller to close it
            with.
    """
    require(subject, Bench, Run, Structure)
    if closed and not (isinstance(subject, Bench) and v is None and torque is None):
        raise RigError("A closed loop is linearised about a rig's rest. Give only the rig and q.")
    if isinstance(subject, Run):
        return _along(subject)
    if isinstance(subject, Structure):
        linear, where = subject._linear(), "The structure"
    elif closed:
        loop = loop_of(subject, closed, q)
        linear, where = loop.linear, f"At {loop.rig.words(loop.rest)}, the closed loop"
    else:
        rig = Mechanism(subject)
        place, speed = rig.state(q, v)
        driven = np.isin(rig.joints, rig.motors)
        held = rig.bias(place, speed) * driven if torque is None else rig.torque(torque)
        linear = linear_at(rig, place, speed, held)
        where = f"At {rig.words(place)} under {rig.words(held, '{tau}')}, the rig"
    values, numbers = spectrum(linear)["eigenvalues"], _matrices(linear)
    states, count = numbers["B"].shape
    text = (
        f"{where} has {states} states and {count} input(s). A's eigenvalues are {roots(values)} "
        "1/s."
    )
    plots = [pole_plot(("eigenvalues", values))]
    return Result("Linearisation", text, "exact", numbers | {"eigenvalues": values}, plots)


def _along(run: Run) -> Result:
    reader, whole = opened(run)
    if reader.unknown:
        raise RigError("The torque is unknown without the motors' constants. See `rig measure`.")
    reader.rig.require_rigid("the linearisation along a run")
    rig, stride = reader.rig, len(whole("t")) // _MOST_POINTS + 1
    t, tau = whole("t")[:-1:stride], reader.torque(whole)[:, ::stride].T
    q, v = (reader.joints(lambda name: whole(name)[:-1:stride], reader.prefix + x).T for x in "qv")
    a, b = model.linearise(rig.m, q, v, tau)
    linear = Linear(a, b[..., rig.motors], np.eye(rig.n))
    signals = {"t": t, "growth_rate": np.linalg.eigvals(linear.a).real.max(axis=1)}
    k = int(np.argmax(signals["growth_rate"]))
    text = (
        f"A and B are given at {len(t)} ticks. The largest real part of A's eigenvalues is "
        f"{figures(signals['growth_rate'][k])} 1/s, at {t[k]:.3f} s. Along a motion, eigenvalues "
        "decide nothing about stability."
    )
    plots = [against_time(signals, "largest real part (1/s)", {"growth_rate": ""})]
    numbers = {"t": t} | _matrices(linear)
    return Result("Linearisation", text, reader.basis, numbers, plots, signals)


def stability(subject: Bench | Structure, q: Values = None, *, closed: Closed = False) -> Result:
    """Find the eigenvalues and modes at a rest, and a `verdict`: stable, unstable or undecided.

    The verdict is undecided where the point is not hyperbolic. A closed loop's modes are those of
    its ideal, continuous form, but its verdict is for the loop as it runs: sampled, with its
    estimator, the motors' inductance and `sim.delay`. With a `sim.wall`, `verdict_on_wall` says the
    same of a tip that is pressed on it.

    Args:
        subject: A rig, or a `Structure`.
        q: The posture, in rad, with one value for each joint. The default is where the reference
            ends.
        closed: True to close the loop with the rig file's controller, or a controller to close it
            with.
    """
    require(subject, Bench, Structure)
    if isinstance(subject, Structure):
        linear, where = subject._linear(), "It"
    elif closed:
        return _closed_stability(loop_of(subject, closed, q), subject.driver.on_board)
    else:
        rig = Mechanism(subject)
        place = rig.posture(q)
        linear, where = at_rest(rig, place), f"At {rig.words(place)} with no feedback, the rig"
    found = spectrum(linear)
    plots = [pole_plot(("eigenvalues", found["eigenvalues"]))]
    text = f"{where} is {verdict_words(found)}"
    return Result("Open loop", text, "exact", found | _matrices(linear), plots)


def _closed_stability(loop: ClosedLoop, on_board: bool) -> Result:
    bench, rig, ideal, sampled = loop.bench, loop.rig, spectrum(loop.linear), Sampled(loop)
    poles, delay = sampled.poles(bench.sim.delay), bench.sim.delay
    fastest = abs(ideal["eigenvalues"]).max()

    def judged(poles: Array) -> str:
        if abs(poles[0].real) <= max(ON_AXIS * fastest, 1e-4):
            return "undecided"
        return "stable" if poles[0].real < 0 else "unstable"

    def growth(poles: Array) -> str:
        hertz, doubling = abs(poles[0].imag) / (2 * np.pi), np.log(2) / poles[0].real
        return f"a swing at {figures(hertz)} Hz doubles in {figures(doubling)} s"

    verdict, on_wall = judged(poles), None
    margin = sampled.delay_margin(delay) if verdict == "stable" and not on_board else None
    text = (
        f"At {rig.words(loop.rest)} under {loop.kind}, the ideal loop is {verdict_words(ideal)} As "
        f"it runs, at {bench.loop.rate:g} Hz with {1e3 * delay:g} ms of delay, it is {verdict}"
    )
    if margin is not None:
        more = "over 128 ticks" if margin == np.inf else f"{figures(1e3 * margin)} ms"
        text += f", and bears {more} more."
    elif verdict == "unstable" and ideal["verdict"] != "unstable":
        remedy = "" if on_board else ", cut the delay or raise loop.rate"
        text += f": {growth(poles)}. Lower the gains{remedy}."
    else:
        text += "."
    text += f" {ON_THE_BOARD}" * on_board
    if bench.sim.wall:
        on_wall = judged(pressed := sampled.against(bench.sim.wall).poles(delay))
        text += f" Pressed on sim.wall, it is {on_wall}"
        text += f": {growth(pressed)}, so it will chatter." if on_wall == "unstable" else "."
    if abs(offset := loop.rest[: rig.n] - loop.target).max() > 1e-6:
        text += f" It rests {rig.words(offset)} from its target."
    numbers = ideal | _matrices(loop.linear) | {"verdict": verdict, "rest": loop.rest[: rig.n]}
    numbers |= {"ideal_verdict": ideal["verdict"], "sampled_poles": poles, "delay_margin": margin}
    numbers["verdict_on_wall"] = on_wall
    near = poles[(abs(poles) < 4 * fastest) | (poles.real >= poles[0].real)]
    plots = [pole_plot(("ideal", ideal["eigenvalues"]), ("as it runs", near))]
    return Result("Closed loop", text, "exact", numbers, plots)


def mobility(
    subject: Bench | Structure,
    q: Values = None,
    *,
    frequencies: ArrayLike | None = None,
    port: ArrayLike | None = None,
    closed: Closed = False,
) -> Result:
    """Find the speed that a push gives, against frequency.

    That is Y(ω) = iω L [K − ω²M + iω(G + D)]⁻¹ Lᵀ.

    Args:
        subject: A rig, or a `Structure`.
        q: The posture, in rad, with one value for each joint. The default is where the reference
            ends.
        frequencies: The frequencies to use, in Hz.
        port: L, with a row for each place that is pushed and a column for each joint. By default,
            the joints are pushed.
        closed: True to close the loop with the rig file's controller, or a controller to close it
            with.
    """
    require(subject, Bench, Structure)
    if isinstance(subject, Structure):
        linear = subject._linear()
    else:
        rig = Mechanism(subject)
        linear = loop_of(subject, closed, q).linear if closed else at_rest(rig, rig.posture(q))
    (a, b, mass, _), values = linear, np.linalg.eigvals(linear.a)
    n, sizes = len(mass), abs(values[abs(values) > 1e-6]) / (2 * np.pi)
    lever = np.eye(n) if port is None else matrix(port, "port")
    if lever.shape[1] != n:
        raise RigError(f"port: give {n} values in each row, one for each joint.")
    if frequencies is None:
        frequencies = np.geomspace(min(sizes, default=1) / 11, max(sizes, default=1) * 13, 600)
    hertz = matrix(frequencies, "frequencies").ravel()
    s = 2j * np.pi * hertz
    singular = (abs(s[:, None] - values) <= 1e-8 * max(abs(values).max(), 1e-3)).any(axis=1)
    if singular.any():
        raise RigError(
            f"At {hertz[singular][0]:.6g} Hz the dynamic stiffness is singular: that is an "
            "undamped mode, and the mobility is undefined. Leave that frequency out, or add "
            "damping."
        )
    y = lever @ np.linalg.solve(s[:, None, None] * np.eye(len(a)) - a, b @ lever.T)[:, n : 2 * n]
    sentences, sizes_plot, phases = [], [], []
    for k in range(len(lever)):
        own, name = y[:, k, k], f"{'joint' if port is None else 'port'} {k + 1}"
        unit = (
            f" {rig.unit('{q}/s per {tau}', k)}"
            if isinstance(subject, Bench) and port is None
            else ""
        )
        peak = int(np.argmax(abs(own)))
        sentences.append(
            f"At {name} it yields most at {figures(hertz[peak])} Hz: "
            f"{figures(abs(own[peak]))}{unit}."
        )
        sizes_plot.append(Curve(name + (unit and f" ({unit[1:]})"), hertz, abs(own)))
        phases.append(Curve(name, hertz, np.degrees(np.angle(own))))
    if values.real.max() > ON_AXIS * abs(values).max():
        sentences.append("It is unstable here, so no such steady response would be seen.")
    plots = [
        Plot("frequency (Hz)", "mobility", sizes_plot, log_x=True, log_y=True),
        Plot("frequency (Hz)", "phase (deg)", phases, log_x=True),
    ]
    return Result(
        "Mobility", " ".join(sentences), "sampled", {"frequencies": hertz, "mobility": y}, plots
    )
