"""Mistakes in how a recording is read, each found by how much more is explained without it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rig._errors import RigError
from rig._file.tree import Tree
from sim._fit.motion import Motion
from sim._fit.recording import Recording, effort_name
from sim._fit.regression import regress, unexplained
from sim._fit.unknowns import Setup, Values

_CLEAN = 0.05  # a misfit below this raises no suspicion
_FAIR = 0.2  # and below this, a suspicion earns only a note
_POOR = 0.25  # above this, a zero is sought all round
_CLEARLY = 0.6  # a suspicion stands if mending it leaves this share of the misfit
_RATHER = 0.8  # and this share of what another zero alone leaves
_FAR = 0.1  # rad: a nearer zero is left to the search, which can tell it from a torque offset


@dataclass(frozen=True)
class Angles:
    """How recorded angles become the joints' own."""

    zeros: np.ndarray
    absolute: bool = False  # each is recorded from the vertical, and not from the link before

    def mended(self, recordings: Sequence[Recording]) -> list[Recording]:
        qs = [_relative(r.q.T).T if self.absolute else r.q for r in recordings]
        return [replace(r, q=q - self.zeros) for r, q in zip(recordings, qs, strict=True)]


def find_angles(setup: Setup, values: Values, misfit: float, name: str, notes: list[str]) -> Angles:
    """`values` leave `misfit` as things stand. A wrong sign or unit is refused."""
    motion, last = setup.motion, len(setup.drives) - 1
    found = Angles(np.zeros(last + 1))
    # A centre of mass on the wrong side is a zero half a turn away.
    arm = setup.bench.joint[last].arm
    upturned = last in setup.placed and arm * values.get(f"joint.{last + 1}.com", arm) < 0
    if misfit < _CLEAN and not upturned:
        return found
    turned = upturned or misfit > _POOR
    least, zeros = _best_zeros(setup, motion, turned)
    if least < (1 / _RATHER if upturned else _CLEARLY) * misfit and abs(zeros).max() > _FAR:
        found = Angles(zeros)
    enough = min(_CLEARLY * misfit, _RATHER * least)
    if last and _in_one_plane(setup.bench._tree):
        q, v, a = map(_relative, (motion.q, motion.v, motion.a))
        left, zeros = _best_zeros(setup, replace(motion, q=q, v=v, a=a), turned)
        if left < enough:
            found, enough = Angles(zeros * (abs(zeros).max() > _FAR), True), _RATHER * left
    suspects = [*_units(setup), *(_signs(setup) if misfit >= _FAIR or upturned else ())]
    trials = [(_best_zeros(setup, changed)[0], cause) for changed, cause in suspects]
    left, cause = min(trials, default=(math.inf, ""))
    if left < enough:
        message = (
            f"{name}: {cause} The model then leaves {left:.0%} of the effort unexplained, "
            f"against {misfit:.0%} as it is."
        )
        if misfit >= _FAIR or upturned:
            raise RigError(message)
        notes.append(message)
    return found


def check_alike(setup: Setup, values: Values, misfit: float, name: str, notes: list[str]) -> None:
    """Look for mistakes in other runs, if values that left `misfit` explain them far worse."""
    if np.linalg.norm(unexplained(setup, values)) < misfit / _CLEARLY:
        return
    angles = find_angles(setup, *regress(setup), name, notes)
    if angles.absolute:
        notes.append(f"{name}: the angles are likely absolute. {RELATIVE}")
    for j in np.flatnonzero(abs(angles.zeros) > _FAR):
        notes.append(
            f"{name}: the zero of q{j + 1} is likely {angles.zeros[j]:.3g} rad from the model's, "
            f"which spoils its score. Take it off, as in --column q{j + 1}=NAME-ZERO."
        )


RELATIVE = "Give each from the link before it, as in --column q2=SECOND-FIRST."


def _in_one_plane(tree: Tree) -> bool:
    """Whether it is one chain of joints that turn about parallel axes, whose angles add up."""
    first = tree.links[0].axis
    return all(
        link.parent == j - 1
        and not link.slides
        and np.allclose(link.axis, first)
        and (j == 0 or np.allclose(np.array(link.rotation) @ link.axis, first))
        for j, link in enumerate(tree.links)
    )


def _relative(absolute: np.ndarray) -> np.ndarray:
    return np.diff(absolute, axis=0, prepend=0)


def _best_zeros(setup: Setup, motion: Motion, turned: bool = False) -> tuple[float, np.ndarray]:
    """The least misfit and its zeros, sought from 0 and from the posture at the start.

    With `turned`, also from the mean posture, and with each joint half a turn round.
    """
    placed = np.isin(np.arange(len(motion.q)), setup.placed)
    starts, first = [0.0 * placed], motion.q[:, 0] * placed
    turns = [motion.q.mean(axis=1), *(math.pi * np.eye(len(placed)))] if turned else []
    for start in (first, *turns):
        if all(abs(_wrapped(start * placed - other)).max() > 1 for other in starts):
            starts.append(start * placed)
    trials = []
    for start in starts:
        moved = replace(setup, motion=motion.from_zeros(start), moved=setup.placed)
        values, misfit = regress(moved, rough=True)
        zeros = _wrapped(start + setup.zeros(values))
        # Of the zeros that are whole turns apart, the one nearest to the recording.
        zeros += (abs(zeros) > _FAR) * math.tau * np.round((first - zeros) / math.tau)
        trials.append((misfit, zeros))
    return min(trials, key=lambda trial: trial[0])


def _wrapped(angles: np.ndarray) -> np.ndarray:
    return (angles + math.pi) % math.tau - math.pi


def _scaled(motion: Motion, angles: np.ndarray, efforts: np.ndarray) -> Motion:
    q, v, a = (x * angles[:, None] for x in (motion.q, motion.v, motion.a))
    effort, current = (x * efforts[:, None] for x in (motion.effort, motion.current))
    return replace(motion, q=q, v=v, a=a, effort=effort, current=current)


def _signs(setup: Setup) -> Iterator[tuple[Motion, str]]:
    def wrong(*names: str) -> str:
        flags = " ".join(f"--column {name}=-NAME" for name in names)
        return f"the sign of {' and '.join(names)} is likely wrong. Reverse it with {flags}."

    motion, n = setup.motion, len(setup.drives)
    same, flips = np.ones(n), 1 - 2 * np.eye(n)
    driven = [j for j in range(n) if motion.effort[j].any()]
    names = [effort_name(drive, j) for j, drive in enumerate(setup.drives)]
    for j in driven:
        yield _scaled(motion, same, flips[j]), wrong(names[j])
    for j in setup.metered:
        yield replace(motion, current=motion.current * flips[j][:, None]), wrong(f"current{j + 1}")
    if len(driven) > 1:
        yield _scaled(motion, same, -same), wrong(*(names[j] for j in driven))
    for j in range(n) if n > 1 else ():
        yield _scaled(motion, flips[j], same), wrong(f"q{j + 1}")
    # A mirror image explains as much, so the first driven joint is taken to be right.
    for j in driven[1:]:
        yield _scaled(motion, flips[j], flips[j]), wrong(f"q{j + 1}", names[j])


def _units(setup: Setup) -> Iterator[tuple[Motion, str]]:
    """Only gravity and the links' coupling can tell one unit of angle from another."""
    motion, bench, n = setup.motion, setup.bench, len(setup.drives)
    placed, span = np.isin(np.arange(n), setup.placed), np.ptp(motion.q, axis=1)
    counts = np.array([bench.resolution(j) for j in range(n)])
    ratios = np.array([joint.motor.gear_ratio if joint.motor else 1.0 for joint in bench.joint])
    unit = "the unit of {names} is likely wrong. Give it with {flags}."
    times = "the scale of {names} is likely wrong: it reads %s. Check its counts a turn."
    geared = "the scale of {names} is likely that of the motor's shaft. Divide it by gear_ratio."
    suspects: list[tuple[str, float | np.ndarray, np.ndarray, str]] = [
        ("deg", math.pi / 180, span > math.tau, unit),
        ("turn", math.tau, span < 4, unit),
        ("counts", counts, (span > 20) & (counts > 0), unit),
        ("", 1 / ratios, (span > 1) & (ratios > 1), geared),
        ("", 2, placed, times % "about half of the angle"),
        ("", 1 / 2, span > 1, times % "about twice the angle"),
        ("", 1 / 4, span > 2, times % "about four times the angle"),
        # Any unit that makes the angles small explains much, so these keep it from the blame.
        *(("", 1 / k, span > k / 2, times % f"roughly {k} times the angle") for k in (8, 16, 32)),
    ]
    for flag, factors, which, cause in suspects:
        if names := [f"q{j + 1}" for j in np.flatnonzero(placed & which)]:
            flags = " ".join(f"--column {name}=NAME:{flag}" for name in names)
            changed = _scaled(motion, np.where(placed & which, factors, 1.0), np.ones(n))
            yield changed, cause.format(names=" and ".join(names), flags=flags)
