"""Matrices whose entries mix units."""

import math

import numpy as np
import pytest
from pytest import approx

import rig
from rig import analysis
from tests.support.rigs import build, rods

LEVER = 0.5 * math.cos(0.3)


def cart(metre, unit):
    """A cart-pole with its lengths given in `unit`, of which `metre` make one."""
    motor = {"mode": "torque", "max_torque": f"{10 * metre} kg {unit}/s^2"}
    pole = {"mass": 0.2, "length": f"{0.5 * metre} {unit}", "com": f"{0.3 * metre} {unit}"}
    pole["inertia"] = f"{0.004 * metre**2} kg {unit}^2"
    return build("cart-pole", [{"mass": 1, "motor": motor}, pole])


def test_the_plain_pseudo_inverse_depends_on_the_unit():
    metres = analysis.pseudo_inverse([[1, LEVER]], metric=np.eye(2))["inverse"] @ [0.1]
    assert metres == approx([0.081422, 0.038893], abs=1e-6)
    speed, rate = analysis.pseudo_inverse([[1, 1e3 * LEVER]], metric=np.eye(2))["inverse"] @ [100]
    assert (speed / 1e3, rate) == (approx(4.4e-7, abs=5e-9), approx(0.209349, abs=1e-6))


def test_the_mass_weighted_one_does_not():
    bench = cart(1, "m")
    mass, scale = rig.Model(bench).mass([0, 0.3]), np.diag([1e-3, 1])
    metres = analysis.pseudo_inverse(bench, [0, 0.3], axes="x")["inverse"] @ [0.1]
    millimetres = analysis.pseudo_inverse([[1, 1e3 * LEVER]], metric=1e6 * scale @ mass @ scale)
    assert scale @ millimetres["inverse"] @ [100] == approx(metres)
    least = np.linalg.solve(mass, [1, LEVER])
    assert metres == approx(0.1 * least / (least @ [1, LEVER]))


def test_a_cart_pole_in_millimetres_gives_the_same_answers():
    def answers(metre, unit):
        bench, q = cart(metre, unit), [f"{0.1 * metre} {unit}", 0.3]
        v = [f"{0.4 * metre} {unit}/s", -1]
        return [
            analysis.accelerations(bench, q, v, [2, 0])["total"],
            analysis.reactions(bench, q, v, [2, 0])["force"],
            analysis.stability(bench, [q[0], math.pi])["eigenvalues"],
            analysis.pseudo_inverse(bench, q)["inverse"],
            analysis.conditioning(bench, q)["singular_values"],
            analysis.feasible_accelerations(bench, q, v)["vertices"],
        ]

    for millimetres, metres in zip(answers(1000, "mm"), answers(1, "m"), strict=True):
        assert millimetres == approx(metres)


@pytest.mark.parametrize("function", [analysis.pseudo_inverse, analysis.conditioning])
def test_mixed_units_need_a_metric(function):
    with pytest.raises(rig.RigError, match=r"columns mix units.*metric"):
        function([[1, LEVER]], units=[["", "m"]])
    assert function([[1, LEVER]], units=[["m", "m"]]).basis == "exact"


def test_a_singular_posture_is_refused_unless_damped():
    with pytest.raises(rig.RigError, match="singular"):
        analysis.pseudo_inverse(rods(), [0.3, 0])
    assert np.isfinite(analysis.pseudo_inverse(rods(), [0.3, 0], damping=0.01)["inverse"]).all()
    assert analysis.conditioning(rods(), [0.3, 0])["condition"] is None


def test_the_mass_matrix_has_a_condition_number_only_in_one_unit():
    found = analysis.conditioning(rods(), [0, 1])
    assert (found["mass_condition"], found["mass_condition_at"]) == approx((40.131263, 0), abs=1e-6)
    assert "mass_condition" not in analysis.conditioning(cart(1, "m"), [0, 1]).numbers


@pytest.mark.parametrize(
    ("units", "product", "eigenvalues", "singular_values"),
    [
        ([["m", "m"], ["m", "m"]], True, True, True),
        ([["1/s", ""], ["1/s^2", "1/s"]], True, True, False),
        ([["kg", "kg m"], ["kg m", "kg m^2"]], True, False, False),
        ([["m", "m"], ["m", "s"]], False, False, False),
        ([["m", "mm"]], True, False, False),
    ],
)
def test_what_a_matrix_may_be_used_for(units, product, eigenvalues, singular_values):
    found = analysis.check_units(units)
    uses = [found[name] for name in ("product", "eigenvalues", "singular_values")]
    assert uses == [product, eigenvalues, singular_values]


def test_the_rprr_arms_determinant_adds_unlike_powers_of_length():
    found = analysis.check_units([["m", "", "m", "m"]] * 3)
    assert found["gram_terms"] == ["length^4", "length^6"]
    assert not found["gram"]
