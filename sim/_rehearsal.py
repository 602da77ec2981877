"""Simulating the opening seconds before arming, and a change of gains before it is sent."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from drivers._wire.messages import steps_in
from rig._control.controller import Controller
from rig._device.driver import Sample
from rig._errors import RigError
from rig._file.bench import Bench
from rig._file.parameters import parameters_of
from rig._file.sim import LONGEST_DELAY
from rig._loop.connection import Connection
from rig._model import along
from rig._model.parameters import VOLTAGE, describe
from sim._contact import chatter
from sim._plant.as_modelled import as_modelled
from sim._stability import Response, TapTest, with_perfect_sensors

OPENING = 3.0  # s simulated
_TIME_LIMIT = 4.0  # s of real time; a slow controller is judged on what fits in it
_WATCH = 0.03  # s over which the speed is measured


class Rehearsal(NamedTuple):
    refusal: str | None  # why the motors should not be given this controller
    warnings: tuple[str, ...] = ()


def rehearse_on(
    connection: Connection, controller: Controller | None, duration: float | None = None
) -> Rehearsal:
    """Rehearse a run on a homed connection, from the state that it reads now. Nothing moves."""
    position, velocity = measure_state(connection)
    return rehearse(connection.bench, controller, position, velocity, connection.delay, duration)


def rehearse_change(
    bench: Bench, controller: Controller, position: Sequence[float], delay: float = 0.0
) -> Rehearsal:
    """Rehearse a controller that is to take over a running rig, holding the present posture.

    A rig with a passive joint cannot hold just any posture, so its opening is rehearsed.
    """
    if all(joint.motor for joint in bench.joint):
        holding = bench.replace({"reference": {"position": list(position)}})
        return rehearse(holding, controller, position, None, delay)
    return rehearse(bench, controller, bench.sim.position, None, delay)


def rehearse(
    bench: Bench,
    controller: Controller | None,
    position: Sequence[float] | None,
    velocity: Sequence[float] | None = None,
    delay: float = 0.0,
    duration: float | None = None,
) -> Rehearsal:
    """The plant is the model, with the link's `delay` or `sim.delay`, whichever is longer.

    The controller itself is not run: a copy is.
    """
    delay = min(max(delay, bench.sim.delay), LONGEST_DELAY * bench.loop.period)
    state = {"sim.position": position, "sim.velocity": velocity, "sim.delay": delay}
    try:
        bench = as_modelled(bench, state)
        test = TapTest(bench, controller, OPENING)
    except RigError as error:
        return Rehearsal(None, (f"Not rehearsed, because the rig cannot be simulated. {error}",))
    response = test(bench, time_limit=_TIME_LIMIT)
    warnings = _too_stiff(bench, test.controller)
    if (ringing := response.oscillation) and not response.fault:
        response = test(with_perfect_sensors(bench), time_limit=_TIME_LIMIT)
        if ringing.slams and not response.oscillation:
            warnings.append(
                f"Joint {ringing.joint} will chatter on its encoder's counts. Lower the gains or "
                "estimator.bandwidth."
            )
    if not response.fault and response.lasted < OPENING / 2:
        warnings.append(f"Only the first {response.lasted:.2g} s were rehearsed.")
    problem = _problem(bench, test.controller, response, duration or math.inf)
    if not problem and response.lasted >= OPENING / 2:
        warnings += _in_contact(bench, test.controller, response.ending[:, -1])
    given = f"with {1e3 * delay:.3g} ms of delay" if delay else "with no delay"
    given += " and the law on the board" * bench.driver.on_board
    return Rehearsal(problem and f"In rehearsal, {given}, {problem}", tuple(warnings))


def _problem(
    bench: Bench, controller: Controller, response: Response, duration: float
) -> str | None:
    fault = response.fault if response.lasted <= duration else None
    ringing = response.oscillation if controller._tracks else None
    if ringing and (ringing.frequency or not fault):
        how = "saturating its motor each time" if ringing.slams else "and it does not fade"
        what = (
            f"oscillates at {ringing.frequency:.3g} Hz, {how}" if ringing.frequency else "runs away"
        )
        end = f" The run ends in the fault '{fault.name}'." if fault else ""
        return f"joint {ringing.joint} {what}.{end} Lower the gains, or shorten the delay."
    if fault:
        return f"the run ends after {response.lasted:.3g} s in a fault. {fault}"
    # A limp joint may drift to the end of its travel, and a swing-up may miss.
    upset = response.tapped_fault
    steady = controller._tracks and all(joint.motor for joint in bench.joint)
    if steady and upset and upset.name != "travel" and not response.fault:
        return f"a light tap ends in a fault. {upset}"
    return None


def _in_contact(bench: Bench, controller: Controller, q: np.ndarray) -> list[str]:
    """For a rig that has a wall, and for a law that is made for touching things."""
    touches = bench.sim.wall or "stiffness" in parameters_of(type(controller))
    touches = touches or any(sensor.kind == "force" for sensor in bench.sensor)
    if not (touches and controller._tracks and all(joint.motor for joint in bench.joint)):
        return []
    try:
        found = chatter(bench, controller, q, _TIME_LIMIT)
    except RigError as error:
        return [f"Contact was not rehearsed. {error}"]
    if not found:
        return []
    unless = ", unless dry friction holds it" if found.hidden else ""
    return [
        f"Pressed on a wall of {found.stiffness:g} N/m, the tip chatters at {found.frequency:.3g} "
        f"Hz, with peaks of {found.force:.3g} N{unless}. Shorten the delay, soften the wall or "
        "change the gains: `rig analyse` tells which are stable on a sim.wall that you describe."
    ]


def _too_stiff(bench: Bench, controller: Controller) -> list[str]:
    """A spring that acts late pumps energy in. Its damping must take out more: K lag < B."""
    known = parameters_of(type(controller))
    names = ("stiffness", "damping") if "stiffness" in known else ("kp", "kd")
    if not all(name in known and known[name].numeric for name in names):
        return []
    values: list[Any] = [getattr(controller, name) for name in names]
    if any(value is None or np.ndim(value) > 1 for value in values):
        return []
    model, n, unit = describe(bench), len(bench.joint), known[names[0]].unit
    stiffness, damping = (np.resize(value, n).astype(float) for value in values)
    inertia = np.diag(along.terms(model, 0.0).mass)
    rate, delay = bench.loop.rate, bench.sim.delay
    if bench.driver.on_board:
        rate, delay = rate * steps_in(bench.loop.period), 0.0
    lag, remedy = 0.5 / rate + delay, "" if bench.driver.on_board else " or loop.rate"
    found = []
    for j, p in enumerate(model.joint):
        own = p.viscous
        if p.mode == VOLTAGE:
            own += (1 - p.compensation) * p.gain**2 / p.resistance
        if not known[names[0]].size:  # a spring on the tip gets no credit for the joints' own
            damping[j] += own / inertia[j] if unit == "1/s^2" else own
        if bench.joint[j].motor and stiffness[j] * lag > damping[j]:
            bound = f"{damping[j] / lag:.3g} {bench._unit(unit, j)}".rstrip()
            found.append(
                f"controller.{names[0]}{f'.{j + 1}' if n > 1 else ''} is {stiffness[j]:g}, but at "
                f"{rate:g} Hz and {1e3 * delay:.3g} ms of delay the damping "
                f"holds at most {bound}. Lower it, or raise {names[1]}{remedy}."
            )
    return found


def measure_state(connection: Connection) -> tuple[list[float], list[float]]:
    """Each joint's position and speed."""
    bench, clock = connection.bench, connection.clock
    seen: list[Sample] = []
    deadline = clock.now() + max(1.0, 5 * bench.loop.period)
    while len(seen) < 2 or seen[-1].t - seen[0].t < _WATCH:
        seen += connection.driver.read()[-1:]  # older ones may have queued for long
        if clock.now() > deadline:
            raise RigError("The device sends no readings. Check the cable and the power.")
    first, last = seen[0], seen[-1]
    signs = np.array([joint.encoder.sign for joint in bench.joint])
    speed = last.v if len(last.v) else np.subtract(last.q, first.q) / (last.t - first.t)
    return (signs * np.subtract(last.q, connection.zero or 0.0)).tolist(), (signs * speed).tolist()
