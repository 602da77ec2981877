import numpy as np
import pytest
from pytest import approx

import rig
from tests.support.rigs import IDEAL, build, preset


def speed_error(changes):
    run = rig.simulate(preset("pendulum", changes))
    return np.sqrt(np.mean((run["v1"] - run["true_v1"]) ** 2))


def test_velocity_from_4096_counts():
    raw = 2 * np.pi / 4096 / 1e-3 / np.sqrt(6)  # the noise of a plain difference
    assert speed_error({}) < 0.1 * raw
    assert speed_error({"sim.joint.1.mass": 0.15}) < 0.12 * raw
    assert speed_error({"estimator.kind": "difference"}) < 0.25 * raw


def test_the_observer_learns_an_unmodelled_torque():
    joint = {"inertia": 0.01, "motor": IDEAL, "encoder": {"counts_per_rev": 1e9}}
    run = rig.simulate(build("rotor", [joint], sim={"external_torque": 0.05}), duration=1)
    assert run["v1"][300:] == approx(5 * run["t"][300:], abs=1e-4)
    assert run.channels["v1"].source == "estimated"


class NegativeDamper(rig.Controller):
    def step(self, state, reference, model):
        return 0.05 * state.v


def flywheel(**tables):
    return build("rotor", [{"inertia": 0.01, "motor": IDEAL}], **tables)


@pytest.mark.parametrize("controller", [NegativeDamper(), None], ids=["python", "built-in"])
def test_the_guard_holds_any_controller_to_its_budget(controller):
    tables = {"sim": {"velocity": 1}, "controller": {"kind": "torque", "value": 0.3}}
    free = rig.simulate(flywheel(**tables), controller, duration=2)
    guarded = rig.simulate(flywheel(guard={"budget": "500 mJ"}, **tables), controller, duration=2)
    assert free["energy_kinetic"][-1] > 10
    injected = 0.01 * (guarded["true_v1"] ** 2 - 1) / 2
    assert injected.max() == approx(0.5, abs=1e-6) and injected.max() <= 0.5 + 1e-9
    assert guarded["guard_balance"] == approx(0.5 - injected, abs=1e-9)


def test_the_guard_leaves_a_passive_law_alone():
    tables = {
        "sim": {"position": 1},
        "controller": {"kind": "impedance", "stiffness": 1, "damping": 0.05},
    }
    guarded = rig.simulate(flywheel(guard={"budget": 0.6}, **tables))
    assert (guarded["q1"] == rig.simulate(flywheel(**tables))["q1"]).all()


def test_the_guard_tames_a_loop_that_delay_makes_unstable():
    law = {"kind": "impedance", "stiffness": 20, "damping": 0.02}
    tables = {"sim": {"position": 0.01, "delay": 0.003}, "controller": law}
    assert rig.simulate(flywheel(**tables), duration=3)["energy_kinetic"].max() > 10
    guarded = rig.simulate(flywheel(guard={"budget": 0.05}, **tables), duration=3)
    assert guarded["energy_kinetic"].max() < 0.08
