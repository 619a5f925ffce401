"""Repeated blocks of which one does not fuse, on the real tools."""

import numpy as np
import onnx
import pytest

import explorer

RANDOM = np.random.default_rng(0)


def weights(*shape):
    return RANDOM.normal(0, 0.1, shape).astype("f4")


def norms(fault=None, scopes=True):
    """Four layer norms as an old exporter spells them."""
    b = explorer.GraphBuilder(opset=17)
    x = b.input("x", "f32", [2, 8, 8])
    for layer in range(4):
        odd = fault if layer == 2 else None
        with b.scope(f"layer.{layer}"):
            x = b.op("MatMul", x, weights(8, 8))
            centred = b.op("Sub", x, b.op("ReduceMean", x, axes=[-1]))
            squares = b.op("Pow", centred, 2.0)
            variance = b.op("ReduceMean", squares, axes=[-2 if odd == "axis" else -1])
            if odd == "output":
                b.output(variance, "variance")
            if odd == "extra":
                variance = b.op("Abs", variance)
            deviation = b.op("Exp" if odd == "op" else "Sqrt", b.op("Add", variance, 1e-5))
            x = b.op("Add", b.op("Mul", b.op("Div", centred, deviation), weights(8)), weights(8))
    b.output(x, "y")
    return b.build()


@pytest.mark.parametrize("scopes", [True, False])
@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("axis", "its ReduceMean has axes=[-2], not [-1]"),
        ("output", "its ReduceMean also feeds an output of the model"),
        ("extra", "the result of an extra Abs"),
        ("op", "its Exp stands in the place of Sqrt"),
    ],
)
def test_the_block_that_stayed_apart_is_named_with_its_difference(fault, reason, scopes, tmp_path):
    norms(fault).save(path := tmp_path / "norms.onnx")
    if not scopes:
        proto = onnx.load(path)
        for node in proto.graph.node:
            node.name = ""
        onnx.save(proto, path)
    profile = explorer.explore(path).profile(repeats=1)
    (found,) = profile.unfused
    assert (found.op, found.fused, found.total) == ("LayerNormalization", 3, 4) and reason in found.reason
    assert (found.place == "layer.2") == scopes and repr(found) in repr(profile)


@pytest.mark.parametrize("runtime", ["onnxruntime", "openvino"])
def test_blocks_that_all_fuse_give_no_finding(runtime):
    assert not explorer.explore(norms()).profile(runtime=runtime, repeats=1).unfused


def test_the_transformer_optimiser_is_traced_and_asked_the_same(tmp_path):
    from onnxruntime.transformers import optimizer

    norms().save(path := tmp_path / "norms.onnx")
    session = explorer.trace(path, "onnxruntime.transformers", opt_level=0)
    truth = optimizer.optimize_model(str(path), opt_level=0).model
    assert sorted(node.op for node in session.graph.nodes) == sorted(
        node.op_type for node in truth.graph.node
    )
    assert "fuse_layer_norm" in [step.name for step in session.steps]
    norms("op").save(path)
    (found,) = explorer.trace(path, "onnxruntime.transformers").unfused()
    assert (found.fused, found.total, found.place) == (3, 4, "layer.2") and found.nodes[0].scope == (
        "layer.2",
    )
    with pytest.raises(explorer.ExplorerError, match="no model_type 'brt': choose from bart, bert"):
        explorer.trace(path, "onnxruntime.transformers", model_type="brt")
