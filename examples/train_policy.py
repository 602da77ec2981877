"""Train a network to swing up the torque-limited pendulum, and run it as the rig's controller.

It learns by an evolution strategy, in NumPy, on plants whose parameters are up to 15 % from the
rig file's. It writes the folder `trained`, with the network, a rig file that uses it, and a plot.

    pip install 'torquebench[gym,policy]'
    python train_policy.py
    rig sim trained/rig.toml
"""

import argparse
from pathlib import Path

import numpy as np
import onnx
from gymnasium.vector import VectorEnv
from matplotlib.figure import Figure
from onnx import helper, numpy_helper

import rig

# The preset `torque-limited-pendulum`. Its motor has half the torque that lifting it takes.
RIG = """
format = 1
mechanism = { kind = "pendulum" }
controller = { kind = "policy", file = "policy.onnx", hold = 10 }  # it acts at 50 Hz
reference = { kind = "hold", position = "180 deg" }
loop = { rate = "500 Hz" }
driver = { kind = "native" }
sim = { delay = "2 ms" }

[[joint]]
mass = "120 g"
length = "200 mm"
com = "150 mm"
inertia = 0.0004
friction = { viscous = 0.0004, coulomb = 0.003, static = 0.004 }
encoder = { counts_per_rev = 4096, home = "hang" }
limits = { speed = 25 }

[joint.motor]
mode = "voltage"
resistance = "2.2 ohm"
inductance = "1.2 mH"
torque_constant = "90 mNm/A"
rotor_inertia = "300 g cm^2"
supply_voltage = "12 V"
max_current = "1 A"
back_emf_compensation = 0.9
"""
DURATION = 3  # s in an episode
VARY = {
    "joint.1.mass": "102..138 g",
    "joint.1.com": "128..172 mm",
    "joint.1.motor.torque_constant": "77..103 mNm/A",
    "joint.1.motor.resistance": "1.9..2.5 ohm",
    "sim.delay": "0..10 ms",
    "sim.position": "-180..180 deg",
}

# An observation is sin q, cos q and v, and then the same of the reference.
SCALE = np.array([1, 1, 0.2, 1, 1, 0.2])  # brings each to about 1
HIDDEN = 16
CHATTER = 0.3  # the cost of a change in the action, which the usual reward leaves free
PAIRS = 32  # of networks that are tried in each generation
SPREAD, STEP = 0.3, 0.25  # of the weights: how far the trials stray, and how far they then move


def layers(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The two matrices. There is no need for a bias, since the reference's cosine is constant."""
    rows = weights.reshape(*weights.shape[:-1], len(SCALE) + 1, HIDDEN)
    return SCALE[:, None] * rows[..., :-1, :], rows[..., -1, :, None]


def mean_rewards(envs: VectorEnv, networks: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """Of one episode for each network, each on its own plant."""
    first, second = layers(networks)
    observations, _ = envs.reset(seed=seeds)
    totals, running = np.zeros(len(networks)), np.ones(len(networks), bool)
    actions = np.zeros((len(networks), 1))
    while running.any():
        last, actions = actions, np.tanh(np.tanh(observations[:, None] @ first) @ second)[:, 0]
        observations, rewards, terminated, truncated, _ = envs.step(actions)
        totals += running * (rewards - CHATTER * (actions - last)[:, 0] ** 2)
        running &= ~(terminated | truncated)
    return totals


def train(bench: rig.Bench, generations: int, seed: int) -> tuple[np.ndarray, list[float]]:
    """Try random changes both ways, and move towards whichever way earned more."""
    hold = bench.controller.hold
    envs = rig.make_vector_env(bench, 2 * PAIRS, duration=DURATION, hold=hold, vary=VARY)
    random, steps = np.random.default_rng(seed), DURATION * bench.loop.rate / hold
    weights = random.normal(0, 0.3, (len(SCALE) + 1) * HIDDEN)
    history = []
    for generation in range(generations):
        changes = random.normal(size=(PAIRS, len(weights)))
        networks = weights + SPREAD * np.concatenate([changes, -changes])
        seeds = np.tile(random.integers(2**31, size=PAIRS), 2)  # a pair meets the same plant
        plus, minus = mean_rewards(envs, networks, seeds).reshape(2, PAIRS) / steps
        lead = plus - minus
        step = STEP * min(1, 2 * (1 - generation / generations))  # shorter towards the end
        weights += step * (lead / lead.std()) @ changes / np.sqrt(PAIRS)
        history.append(np.mean([plus, minus]))
        if generation % 20 == 0:
            print(f"Generation {generation}: mean reward {history[-1]:.2f}", flush=True)
    envs.close()
    return weights, history


def export(weights: np.ndarray, path: Path) -> None:
    first, second = (np.float32(matrix) for matrix in layers(weights))
    graph = helper.make_graph(
        [
            helper.make_node("MatMul", ["observation", "first"], ["a"]),
            helper.make_node("Tanh", ["a"], ["b"]),
            helper.make_node("MatMul", ["b", "second"], ["c"]),
            helper.make_node("Tanh", ["c"], ["action"]),
        ],
        "swing-up",
        [helper.make_tensor_value_info("observation", onnx.TensorProto.FLOAT, [1, len(SCALE)])],
        [helper.make_tensor_value_info("action", onnx.TensorProto.FLOAT, [1, 1])],
        [numpy_helper.from_array(first, "first"), numpy_helper.from_array(second, "second")],
    )
    onnx.save(
        helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)]), path
    )


def draw(history: list[float], bench: rig.Bench, path: Path) -> None:
    figure = Figure(figsize=(7, 7), layout="constrained")
    learning, angle, torque = figure.subplots(3)
    learning.plot(history)
    learning.set(xlabel="Generation", ylabel="Mean reward", title="Training")
    for mass in ("108 g", "120 g", "132 g"):
        run = rig.simulate(bench.replace({"sim.joint.1.mass": mass}), duration=4)
        angle.plot(run["t"], np.degrees(run["q1"]), label=mass)
        torque.plot(run["t"], run["tau1"])
    angle.set(
        ylabel="Angle (deg)", yticks=[-180, 0, 180], title="The network in the loop, simulated"
    )
    angle.grid(axis="y")
    angle.legend(title="Mass")
    torque.set(xlabel="Time (s)", ylabel="Torque (N m)")
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, default=Path("trained"), help="a new folder")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--quick", action="store_true", help="train too briefly to swing up")
    options = parser.parse_args()
    folder = options.out
    if folder.exists():
        parser.error(f"{folder} exists. Move it, or name a new folder with --out.")
    folder.mkdir(parents=True)
    (folder / "rig.toml").write_text(RIG, encoding="utf-8")
    bench = rig.load(folder / "rig.toml")
    weights, history = train(bench, 2 if options.quick else 200, options.seed)
    export(weights, folder / "policy.onnx")
    draw(history, bench, folder / "policy.png")
    print(f"Wrote rig.toml, policy.onnx and policy.png in {folder}.")


if __name__ == "__main__":
    main()
