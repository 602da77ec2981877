"""Linearisation, stability and reach, against closed forms, sympy and python-control."""

import math

import control
import numpy as np
import pytest
import sympy
from pytest import approx
from scipy import signal

import rig
from rig import analysis
from tests.support.rigs import point_pendulum, preset, rods, rotor
from tests.support.swing import cart_pole

DAMPED = {"joint.1.friction.viscous": 0.5}
LINEARISING = {"kind": "feedback-linearising", "kp": 100, "kd": 12}
GYROSCOPE = {"mass": np.eye(2), "stiffness": -np.eye(2), "gyroscopic": [[0, -3], [3, 0]]}


def same_roots(found, expected, tolerance=1e-6):
    assert len(found) == len(expected)
    for root in expected:
        assert abs(found - root).min() < tolerance


@pytest.fixture(scope="module")
def symbolic():
    """The rods' x' = f + G u, from Lagrange's equations."""
    q1, q2, v1, v2 = x = sympy.symbols("q1 q2 v1 v2")
    q, v = sympy.Matrix([q1, q2]), sympy.Matrix([v1, v2])

    def along(angle):
        return sympy.Matrix([sympy.sin(angle), -sympy.cos(angle)])

    centres = 0.4 * along(q1), 0.8 * along(q1) + 0.3 * along(q1 + q2)
    lagrangian = 0
    for mass, length, centre, spin in zip(
        (1.4, 0.5), (0.8, 0.6), centres, (v1, v1 + v2), strict=True
    ):
        speed = centre.jacobian(q) * v
        lagrangian += mass * (speed.dot(speed) / 2 + length**2 * spin**2 / 24 - 9.81 * centre[1])
    momentum = sympy.Matrix([lagrangian]).jacobian(v).T
    mass = sympy.simplify(momentum.jacobian(v))
    force = sympy.simplify(sympy.Matrix([lagrangian]).jacobian(q).T - momentum.jacobian(q) * v)
    inverse = mass.adjugate() / mass.det()
    return x, v.col_join(inverse * force), sympy.zeros(2).col_join(inverse)


def evaluate(x, expression, point):
    return np.array(sympy.lambdify(x, expression, cse=True)(*point), float)


def test_linearisation_agrees_with_sympy_and_keeps_the_inputs_share(symbolic):
    x, f, g = symbolic
    for point in np.random.default_rng(2).uniform(-3, 3, (3, 6)):
        found = analysis.linearise(rods(), *point.reshape(3, 2))
        whole = evaluate(x, (f + g * sympy.Matrix(point[4:])).jacobian(x), point[:4])
        assert found["A"] == approx(whole, abs=1e-9)
        assert found["B"] == approx(evaluate(x, g, point[:4]), abs=1e-9)
        assert abs(found["A"] - evaluate(x, f.jacobian(x), point[:4])).max() > 0.1


def test_brackets_agree_with_sympy(symbolic):
    x, f, g = symbolic

    def bracket(a, b):
        return b.jacobian(x) * a - a.jacobian(x) * b

    point = [0.3, -0.8, 1.1, 0.6]
    ours = analysis.accessibility(rods({"joint.2.motor": None}), point[:2], point[2:])
    first = bracket(f, g[:, 0])
    for name, field in (("[f,g1]", first), ("[f,[f,g1]]", bracket(f, first))):
        assert ours["brackets"][name] == approx(evaluate(x, field, point).ravel(), abs=1e-8)
    assert ours["accessible"]


def test_the_normalised_pendulums_bracket():
    system = analysis.System(lambda x: (x[1], -np.sin(x[0])), [lambda x: (0, 1)])
    assert analysis.accessibility(system, [0.7, 0.2])["brackets"]["[f,g1]"] == approx([-1, 0])


def test_accessible_is_not_controllable():
    system = analysis.System(lambda x: (0, x[0] ** 2), [lambda x: (1, 0)])
    found = analysis.accessibility(system, [0, 0])
    assert found["accessible"]
    assert "not controllability" in found.text
    assert not analysis.controllability(system, [0, 0])["controllable"]


def test_actuation_rank_and_controllability():
    pole = analysis.controllability(cart_pole(), [0, math.pi])
    assert (pole["actuation_rank"], pole["underactuated"], pole["controllable"]) == (1, True, True)
    assert analysis.controllability(rods(), [0, 0])["actuation_rank"] == 2
    flat = analysis.controllability(rods({"joint.2.motor": None, "mechanism.gravity": 0}), [0, 1])
    assert (flat["rank"], flat["controllable"]) == (2, False)


def test_holding_the_cart_leaves_the_poles_own_motion():
    rate = math.sqrt(0.2 * 9.81 * 0.3 / (0.004 + 0.2 * 0.3**2))
    upright = analysis.zero_dynamics(cart_pole(), [0, math.pi], output="q1")
    assert (upright["relative_degree"], upright["verdict"]) == ([2], "unstable")
    same_roots(upright["eigenvalues"], [rate, -rate])
    assert analysis.zero_dynamics(cart_pole(), [0, 0], output="q1")["verdict"] == "undecided"
    assert analysis.zero_dynamics(cart_pole(), [0, 0], output="v1")["relative_degree"] == [1]


def test_an_output_that_cannot_be_decoupled_is_refused():
    with pytest.raises(rig.RigError, match="singular"):
        analysis.zero_dynamics(rods(), [0.5, 0], output=["tip_x", "tip_y"])


@pytest.mark.parametrize(("q", "sign", "verdict"), [(0, -1, "stable"), (math.pi, 1, "unstable")])
def test_the_damped_pendulums_eigenvalues(q, sign, verdict):
    found, root = analysis.stability(point_pendulum(DAMPED), q), np.emath.sqrt(0.25 + sign * 39.24)
    same_roots(found["eigenvalues"], [(-0.5 - root) / 2, (-0.5 + root) / 2])
    assert found["verdict"] == verdict
    same_roots(control.ss(*found.matrices).poles(), found["eigenvalues"])
    assert signal.StateSpace(*found.matrices).inputs == 1


def test_without_damping_the_linearisation_decides_nothing():
    found = analysis.stability(point_pendulum(), 0)
    assert (found["verdict"], found["hyperbolic"]) == ("undecided", False)


def test_equilibria_under_a_torque():
    points = analysis.equilibria(point_pendulum(DAMPED), torque=4.905)["equilibria"]
    assert [p["q"][0] for p in points] == approx([math.pi / 6, 5 * math.pi / 6])
    assert [p["verdict"] for p in points] == ["stable", "unstable"]
    assert analysis.equilibria(point_pendulum(), torque=10)["equilibria"] == []
    assert len(analysis.equilibria(rods())["equilibria"]) == 4


def test_damping_can_destabilise():
    free = analysis.stability(analysis.Structure(**GYROSCOPE))
    same_roots(free["eigenvalues"], [2.618034j, -2.618034j, 0.381966j, -0.381966j])
    damped = analysis.stability(analysis.Structure(**GYROSCOPE, damping=0.1 * np.eye(2)))
    roots = np.array([-0.117029 + 2.618925j, 0.017029 + 0.381075j])
    same_roots(damped["eigenvalues"], [*roots, *roots.conj()])
    assert (free["verdict"], damped["verdict"]) == ("undecided", "unstable")


def test_mobility_is_its_formula_and_is_refused_where_singular():
    k, d, port, w = np.array([[5, -1], [-1, 3]]), np.diag([0.1, 0.3]), np.array([[1, 2]]), 1.7
    structure = analysis.Structure(np.diag([2, 1]), k, d, GYROSCOPE["gyroscopic"])
    stiffness = k - w**2 * np.diag([2, 1]) + 1j * w * (d + GYROSCOPE["gyroscopic"])
    found = analysis.mobility(structure, frequencies=[w / (2 * math.pi)], port=port)
    assert found["mobility"][0] == approx(1j * w * port @ np.linalg.inv(stiffness) @ port.T)
    with pytest.raises(rig.RigError, match="singular"):
        analysis.mobility(point_pendulum(), 0, frequencies=[math.sqrt(9.81) / (2 * math.pi)])


def test_a_linearising_law_has_its_error_dynamics():
    found = analysis.stability(rods(controller=LINEARISING), [1, 0.5], closed=True)
    same_roots(found["eigenvalues"], [-6 + 8j, -6 - 8j] * 2, 1e-4)
    assert [mode["damping_ratio"] for mode in found["modes"]] == approx([0.6, 0.6], abs=1e-5)


def test_the_delay_margin_is_python_controls():
    bench = rotor({"joint.1.motor": {"mode": "torque"}}, controller=LINEARISING)
    _, phase, _, crossover = control.margin(control.tf([12, 100], [1, 0, 0]))
    margin = math.radians(phase) / crossover - 0.0005  # a held command is half a tick late
    assert analysis.stability(bench, closed=True)["delay_margin"] == approx(margin, rel=0.02)
    late = analysis.stability(bench.replace({"sim.delay": 1.1 * margin}), closed=True)
    assert (late["ideal_verdict"], late["verdict"]) == ("stable", "unstable")


def test_a_users_law_and_its_memory_are_linearised():
    class Pid(rig.Controller):
        def __init__(self):
            super().__init__()
            self.sum = 0.0

        def step(self, state, reference, model):
            self.sum -= state.dt * float(state.q[0])
            return 1e-3 * (6 * self.sum - 11 * state.q - 6 * state.v)

    found = analysis.stability(rotor({"joint.1.motor": {"mode": "torque"}}), closed=Pid())
    same_roots(found["eigenvalues"], [-1, -2, -3], 0.05)


def test_energy_needs_lasalle():
    damped = analysis.lyapunov(point_pendulum(DAMPED), 0)
    assert (damped["stable"], damped["converges"]) == (True, True)
    assert damped["level"] == approx(2 * 9.81)
    assert "semidefinite" in damped.text and "LaSalle" in damped.text
    free = analysis.lyapunov(point_pendulum(), 0)
    assert (free["stable"], free["converges"]) == (True, False)
    assert not analysis.lyapunov(point_pendulum(DAMPED), math.pi)["stable"]


def test_a_candidate_is_only_sampled_and_a_wrong_one_fails():
    def energy(q, v):
        return v[0] ** 2 / 2 + 9.81 * (1 - math.cos(q[0]))

    good = analysis.lyapunov(point_pendulum(DAMPED), 0, candidate=energy)
    assert (good["converges"], good.basis) == (True, "sampled")
    bad = analysis.lyapunov(point_pendulum(DAMPED), 0, candidate=lambda q, v: q @ q + v @ v)
    assert not bad["stable"]


def test_no_domain_with_the_upright_point_contracts():
    assert not analysis.contraction(point_pendulum(DAMPED), [(3, 3.3), (-1, 1)])["contracts"]
    near = analysis.contraction(point_pendulum(DAMPED), [(-0.1, 0.1), (-1, 1)])
    assert near["contracts"]
    assert 0 < near["rate"] <= 0.25
    assert "not proof" in near.text


def test_a_linearised_loop_contracts_while_unsaturated():
    bench, domain = point_pendulum(controller=LINEARISING), [(-3.2, 3.2), (-2, 2)]
    free = analysis.contraction(bench, domain, closed=True)
    assert 3 <= free["rate"] <= 6
    weak = analysis.contraction(bench.replace({"joint.1.motor.max_torque": 2}), domain, closed=True)
    assert not weak["contracts"]
    assert "saturate" in weak.text


def test_a_moving_metric_counts_its_own_rate():
    # x' = −1 with P = exp(2x): P' = −2P.
    system = analysis.System(lambda x: [-1.0])
    found = analysis.contraction(system, [(0, 1)], metric=lambda x: [[np.exp(2 * x[0])]])
    assert found["rate"] == approx(1, abs=1e-5)


def test_a_weak_motor_catches_only_what_it_can_hold():
    bench = point_pendulum({"joint.1.motor.max_torque": 4.905}, controller=LINEARISING)
    found = analysis.attraction(bench, math.pi, duration=3, span=(1, 1))
    assert found["reach"] == approx([-math.pi / 6, math.pi / 6], abs=0.02)
    assert found.basis == "estimated"


def test_the_phase_space_is_a_cylinder():
    found = analysis.phase_portrait(point_pendulum(), 0)
    assert found["barrier"] == approx(2 * 9.81)
    flat, cylinder = found.plots
    motion = flat.curves[1]
    first = slice(int(np.argmax(np.isnan(motion.x))))
    assert np.ptp(motion.y[first] ** 2 / 2 - 9.81 * np.cos(motion.x[first])) < 1e-6
    radius = np.hypot(cylinder.curves[1].x, cylinder.curves[1].y)
    assert radius[np.isfinite(radius)] == approx(1)


def test_a_run_is_linearised_at_each_tick():
    run = rig.simulate(point_pendulum({"controller.value": 5}), duration=1)
    found = analysis.linearise(run)
    assert found["A"][:, 1, 0] == approx(-9.81 * np.cos(run["q1"][:-1]))


@pytest.mark.parametrize("name", ["pendulum", "two-link", "cart-pole", "furuta"])
def test_the_presets_are_stable_where_they_end(name):
    assert analysis.stability(preset(name), closed=True)["verdict"] == "stable"
