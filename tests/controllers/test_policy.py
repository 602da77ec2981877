import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import rig
from tests.support.rigs import preset

FLOAT = TensorProto.FLOAT
WEIGHTS = np.random.default_rng(0).normal(0, 0.2, (10, 1)).astype(np.float32)


def save(path, nodes, shape, constants, kind=FLOAT, inputs=("x",), outputs=("y",)):
    graph = helper.make_graph(
        [helper.make_node(operator, given, [result]) for result, operator, *given in nodes],
        "policy",
        [helper.make_tensor_value_info(name, kind, shape) for name in inputs],
        [onnx.ValueInfoProto(name=name) for name in outputs],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path
    )


def linear(path, shape=(1, 10), weights=WEIGHTS, **options):
    save(path, [("y", "MatMul", "x", "w"), ("z", "Neg", "x")], shape, {"w": weights}, **options)


def slow(path):
    """170 million operations."""
    nodes = [("a", "MatMul", "x", "w"), ("b0", "Expand", "a", "size")]
    nodes += [(f"b{k + 1}", "MatMul", f"b{k}", "b0") for k in range(5)]
    constants = {"w": WEIGHTS, "size": np.array([256, 256])}
    save(path, [*nodes, ("y", "ReduceMean", "b5")], (1, 10), constants)


def cart_pole(path, changes=None):
    law = {"kind": "policy", "file": str(path), "hold": 7}
    return preset("cart-pole", {"controller": law, "sim.position": [0.05, 0.3]} | (changes or {}))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"shape": (10,)},
        {"shape": ("batch", 10), "outputs": ("y", "z")},
        {"kind": TensorProto.DOUBLE, "weights": WEIGHTS.astype(float)},
    ],
)
def test_it_moves_the_rig_as_it_does_in_the_environment(tmp_path, options):
    linear(path := tmp_path / "policy.onnx", **options)
    run = rig.simulate(bench := cart_pole(path), duration=0.2)
    env, over = rig.make_env(bench, duration=0.2, hold=7), False
    observation, _ = env.reset()
    while not over:
        observation, _, _, over, _ = env.step(observation @ WEIGHTS)
    episode = env.session.stop()
    assert len(set(episode["tau_request1"])) > 5
    for name in ("tau_request1", "true_q2"):
        assert run[name][: len(episode)] == pytest.approx(episode[name], abs=1e-4)


def test_the_guard_and_the_limits_bind_it(tmp_path):
    linear(path := tmp_path / "policy.onnx", weights=np.float32(1e6 * np.eye(10)[:, 2:3]))
    free = rig.simulate(bench := cart_pole(path), duration=0.1)
    guarded = rig.simulate(cart_pole(path, {"guard.budget": 0.005}), duration=0.1)
    assert free["current1"].max() == pytest.approx(bench.joint[0].motor.max_current, rel=0.02)
    assert guarded["work_actuator"].max() < 0.01 < free["work_actuator"].max()


def test_a_network_that_gives_nan_faults(tmp_path):
    linear(path := tmp_path / "policy.onnx", weights=WEIGHTS * np.nan)
    assert rig.simulate(cart_pole(path), duration=0.1).summary["fault"] == "non-finite"


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: None, "there is no file"),
        (lambda path: path.write_text("weights"), "cannot be run"),
        (lambda path: linear(path, (1, 6), WEIGHTS[:6]), r"\[1, 6\], but .* has 10 numbers"),
        (lambda path: linear(path, (64, 10)), "one observation at a time"),
        (lambda path: linear(path, (1, "n"), WEIGHTS[:6]), "fails on this rig's observation"),
        (lambda path: linear(path, weights=WEIGHTS.repeat(2, 1)), r"\[1, 2\] .* is 1 float"),
        (lambda path: linear(path, inputs=("x", "state")), "has 2 inputs"),
        (lambda path: linear(path, weights=np.int64(WEIGHTS), kind=TensorProto.INT64), "int64"),
        (slow, "too slow for 1000 Hz"),
    ],
)
def test_a_file_that_does_not_suit_is_refused_before_arming(tmp_path, write, message):
    write(path := tmp_path / "policy.onnx")
    with rig.connect(cart_pole(path, {"loop.rate": 1000})) as session:
        with pytest.raises(rig.RigError, match=f"controller.file: .*{message}"):
            session.run(duration=0.1)
        assert not session._connection.driver.plant.inputs.released


def test_a_rig_file_that_is_saved_elsewhere_still_finds_it(tmp_path):
    linear(tmp_path / "policy.onnx")
    cart_pole("policy.onnx").save(tmp_path / "rig.toml")
    (tmp_path / "other").mkdir()
    rig.load(tmp_path / "rig.toml").save(tmp_path / "other/rig.toml")
    assert not rig.simulate(rig.load(tmp_path / "other/rig.toml"), duration=0.01).fault
