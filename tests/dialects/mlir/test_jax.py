"""What JAX lowers, against what JAX and XLA say of it."""

import os

import numpy as np
import pytest

import explorer
from explorer import ExplorerError
from explorer.ir.validate import validate
from tests.dialects.mlir.modules import flops, opened

pytestmark = pytest.mark.framework("mlir")

X = np.ones((2, 8), "f4")


@pytest.fixture
def jax():
    os.environ["JAX_PLATFORMS"] = "cpu"
    import jax

    return jax


@pytest.fixture
def layers(jax):
    @jax.jit
    def network(weights, x):
        for index, each in enumerate(weights):
            with jax.named_scope(f"layer{index}"), jax.named_scope("mlp"):
                x = jax.nn.relu(x @ each["up"]) @ each["down"]
        return x

    return network, ([{"up": np.ones((8, 16), "f4"), "down": np.ones((16, 8), "f4")}] * 4, X)


def test_each_stage_opens_with_its_scopes_and_source(jax, layers):
    network, args = layers
    graphs = [
        explorer.load(network, args=args),
        *map(explorer.load, [network.trace(*args), network.lower(*args), jax.export.export(network)(*args)]),
        explorer.load(network.lower(*args).compiler_ir()),
    ]
    for graph in graphs:
        validate(graph.ir)
        products = [node for node in graph.nodes if node.op == "stablehlo.dot_general"]
        assert [node.scope for node in products] == [(f"layer{at // 2}", "mlp") for at in range(8)]
        frame = products[0].source[-1]
        assert (frame.file, frame.line) == (__file__, network.__wrapped__.__code__.co_firstlineno + 4)
        assert graph.inputs[-1].name == "x" and graph.outputs[0].shape == X.shape


def test_the_first_picture_shows_the_layers(layers, tmp_path):
    network, args = layers
    explorer.explore(network, args=args).export(tmp_path / "picture.svg")
    picture = (tmp_path / "picture.svg").read_text("utf-8")
    assert "layer ×4" in picture and "weights*" not in picture


def test_wrong_arguments_are_explained(layers):
    network, args = layers
    with pytest.raises(ExplorerError, match=r"args=\(x,\)"):
        explorer.load(network)
    with pytest.raises(ExplorerError, match="JAX cannot lower"):
        explorer.load(network, args=(args[0], X.T))
    with pytest.raises(ExplorerError, match="already has its inputs"):
        explorer.load(network.lower(*args), args=args)


def test_a_portable_artifact_has_its_weights_and_follows_its_batch(jax, tmp_path):
    kernel = np.random.default_rng(0).normal(size=(3, 3, 8, 32)).astype("f4")

    def network(x):
        x = jax.lax.conv_general_dilated(
            x, kernel, (2, 2), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")
        )
        return jax.nn.softmax(x.reshape(x.shape[0], -1) + 1).T

    shape = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, 9, 9, 8"), "float32")
    artifact = jax.export.export(jax.jit(network))(shape).mlir_module_serialized
    graph = opened(tmp_path, artifact, "model.mlirbc")
    (weight,) = [each.tensor for each in graph.ir.values if each.tensor and each.tensor.size == kernel.size]
    assert weight.stored and np.array_equal(weight.array(), kernel)
    (attrs,) = [node.attrs for node in graph.ir.nodes if node.op == "stablehlo.convolution"]
    assert attrs["padding"] == ((1, 1), (1, 1)) and attrs["dimension_numbers"].startswith("[b, 0, 1, f]x")
    inferred = graph.infer_shapes({graph.inputs[0].name: (5, 9, 9, 8)})
    assert inferred.outputs[0].shape == network(np.ones((5, 9, 9, 8), "f4")).shape and not inferred.problems
    with pytest.raises(ExplorerError, match="artifact is damaged"):
        opened(tmp_path, artifact[:500], "cut.mlirbc")


def test_control_flow_and_shardings_open_from_text(jax, tmp_path):
    def network(key, xs):
        def step(h, x):
            return jax.lax.cond(x.sum() > 0, lambda: jax.numpy.tanh(h + x), lambda: h), h

        return jax.numpy.sort(jax.lax.scan(step, jax.random.normal(key, (8,)), xs)[1]).argmax(0)

    text = jax.jit(network).lower(jax.random.key(0), X).as_text(debug_info=True)
    graph = opened(tmp_path, text).infer_shapes()
    bodies = {node.op: list(node.bodies) for node in graph.ir.nodes}
    assert bodies["stablehlo.while"] == ["cond", "body"] and bodies["stablehlo.case"] == [
        "branch0",
        "branch1",
    ]
    assert "sdy.mesh" in bodies and not graph.problems


@pytest.mark.parametrize("name", ["einsum", "grouped", "calls"])
def test_costs_are_those_of_xla(jax, name):
    twice = jax.jit(lambda x: x @ x.T @ x)
    function, *shapes = {
        "einsum": (lambda a, b: jax.numpy.einsum("bij,bkj->bik", a, b), (2, 3, 5), (2, 7, 5)),
        "grouped": (
            lambda x, w: jax.lax.conv_general_dilated(x, w, (2, 1), "VALID", feature_group_count=2),
            (1, 4, 9, 9),
            (6, 2, 3, 3),
        ),
        "calls": (lambda x: twice(twice(x) * x), (3, 5)),
    }[name]
    lowered = jax.jit(function).lower(*(np.ones(shape, "f4") for shape in shapes))
    assert flops(explorer.load(lowered)) == lowered.cost_analysis()["flops"]


def test_a_scan_costs_its_body_for_each_step(jax):
    def network(x, weights):
        return jax.lax.scan(lambda h, w: (h @ w, None), x, weights)[0]

    graph = explorer.load(jax.jit(network), args=(X, np.ones((5, 8, 8), "f4")))
    assert 0 <= flops(graph) - 5 * 2 * 2 * 8 * 8 <= 5 * 5  # The counter takes a few.
