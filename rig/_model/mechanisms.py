"""Rigid-body terms of M(q) v' + c(q, v) + g(q) = τ, one function a mechanism.

Angles are counter-clockwise from the downward vertical, and q2 is relative to link 1. x points
right and y up. Potential energy is zero when everything hangs.

Each function is free of branches and uses `np.sin`, so one source serves numba, NumPy arrays,
CasADi symbols and complex steps. Each is linear in the mass m, the first moment h and the
inertia about the joint J of both links.
"""

from typing import Any

import numpy as np

from rig._jit import inlined, jitable
from rig._model.parameters import CART_POLE, FURUTA, PENDULUM, TWO_LINK
from rig._model.record import Rec

Scalar = Any
Links = tuple[Scalar, ...]  # gravity, l1, m1, h1, J1, m2, h2, J2
Terms = tuple[Scalar, ...]  # M11, M12, M22, c1, c2, g1, g2, potential energy


@jitable
def links_of(m: Rec) -> Links:
    a, b = m.joint[0], m.joint[1]
    return m.gravity, a.length, a.mass, a.moment, a.inertia, b.mass, b.moment, b.inertia


@jitable
def _pendulum(links: Links, q1: Scalar) -> Terms:
    gravity, _, _, h1, j1, _, _, _ = links
    weight = gravity * h1
    return j1, 0.0, 1.0, 0.0, 0.0, weight * np.sin(q1), 0.0, weight * (1 - np.cos(q1))


@inlined
def _two_link(links: Links, q1: Scalar, q2: Scalar, v1: Scalar, v2: Scalar) -> Terms:
    gravity, l1, _, h1, j1, m2, h2, j2 = links
    sin1, cos1, sin2, cos2 = np.sin(q1), np.cos(q1), np.sin(q2), np.cos(q2)
    along, across = l1 * h2 * cos2, l1 * h2 * sin2
    inner, outer = gravity * (h1 + m2 * l1), gravity * h2
    g2 = outer * (sin1 * cos2 + cos1 * sin2)
    return (
        j1 + j2 + m2 * l1 * l1 + 2 * along,
        j2 + along,
        j2,
        -across * v2 * (2 * v1 + v2),
        across * v1 * v1,
        inner * sin1 + g2,
        g2,
        inner * (1 - cos1) + outer * (1 - cos1 * cos2 + sin1 * sin2),
    )


@jitable
def _cart_pole(links: Links, q2: Scalar, v2: Scalar) -> Terms:
    """q1 is the cart's place along x."""
    gravity, _, m1, _, _, m2, h2, j2 = links
    sin, cos = np.sin(q2), np.cos(q2)
    weight = gravity * h2
    return m1 + m2, h2 * cos, j2, -h2 * sin * v2 * v2, 0.0, 0.0, weight * sin, weight * (1 - cos)


@jitable
def _furuta(links: Links, q2: Scalar, v1: Scalar, v2: Scalar) -> Terms:
    """The arm turns about the vertical. The pole is slender, and hinged about the arm."""
    gravity, l1, _, _, j1, m2, h2, j2 = links
    sin, cos = np.sin(q2), np.cos(q2)
    return (
        j1 + m2 * l1 * l1 + j2 * sin * sin,
        l1 * h2 * cos,
        j2,
        sin * v2 * (2 * j2 * cos * v1 - l1 * h2 * v2),
        -j2 * sin * cos * v1 * v1,
        0.0,
        gravity * h2 * sin,
        gravity * h2 * (1 - cos),
    )


@inlined
def rigid(kind: float, links: Links, q1: Scalar, q2: Scalar, v1: Scalar, v2: Scalar) -> Terms:
    """The links alone. The idle second joint of a one-joint rig has an inertia of 1."""
    if kind == TWO_LINK:
        return _two_link(links, q1, q2, v1, v2)
    if kind == PENDULUM:
        return _pendulum(links, q1)
    if kind == CART_POLE:
        return _cart_pole(links, q2, v2)
    if kind == FURUTA:
        return _furuta(links, q2, v1, v2)
    return links[4], 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0


@inlined
def terms(m: Rec, q1: Scalar, q2: Scalar, v1: Scalar, v2: Scalar) -> Terms:
    """The whole rig: rotors are added to M, and springs to g and the potential energy."""
    m11, m12, m22, c1, c2, g1, g2, potential = rigid(m.kind, links_of(m), q1, q2, v1, v2)
    a, b = m.joint[0], m.joint[1]
    x1, x2 = q1 - a.rest, q2 - b.rest
    s1, s2 = a.spring * x1, b.spring * x2
    potential = potential + 0.5 * (s1 * x1 + s2 * x2)
    return m11 + a.rotor, m12, m22 + b.rotor, c1, c2, g1 + s1, g2 + s2, potential


@jitable
def solve(m11: Scalar, m12: Scalar, m22: Scalar, f1: Scalar, f2: Scalar) -> tuple[Scalar, Scalar]:
    """M⁻¹ f, for a symmetric M."""
    inverse = 1.0 / (m11 * m22 - m12 * m12)
    return (m22 * f1 - m12 * f2) * inverse, (m11 * f2 - m12 * f1) * inverse


@jitable
def kinetic(m11: Scalar, m12: Scalar, m22: Scalar, v1: Scalar, v2: Scalar) -> Scalar:
    return 0.5 * (m11 * v1 * v1 + m22 * v2 * v2) + m12 * v1 * v2


@jitable
def tip(m: Rec, q1: Scalar, q2: Scalar) -> tuple[Scalar, ...]:
    """The tip's x and y, then its Jacobian by rows: ∂x/∂q1, ∂x/∂q2, ∂y/∂q1, ∂y/∂q2.

    A Furuta pendulum is unrolled: x runs along the circle that its arm sweeps.
    """
    l1, l2 = m.joint[0].length, m.joint[1].length
    if m.kind == CART_POLE or m.kind == FURUTA:
        radius = l1 if m.kind == FURUTA else 1.0
        x, y = l2 * np.sin(q2), -l2 * np.cos(q2)
        return radius * q1 + x, y, radius, -y, 0.0, x
    x2, y2 = l2 * np.sin(q1 + q2), -l2 * np.cos(q1 + q2)
    x, y = l1 * np.sin(q1) + x2, y2 - l1 * np.cos(q1)
    return x, y, -y, -y2, x, x2
