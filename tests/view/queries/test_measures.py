import json

import ml_dtypes
import numpy as np
import pytest
from msgspec.structs import astuple
from onnx import helper

import explorer
from explorer import examples
from explorer.ir import dims
from explorer.view.labels import array_label
from explorer.view.queries.details import node_details
from explorer.view.queries.overlays import overlay
from explorer.view.queries.statistics import statistics
from tests.helpers.drawings import drawing
from tests.helpers.language_models import HEADS, onnx_decoder


def ones(*shape):
    return np.ones(shape, np.float32)


@pytest.mark.parametrize(
    ("op", "attributes", "shape", "weights", "multiply_adds"),
    [
        ("Conv", {}, (2, 3, 8, 8), [ones(5, 3, 3, 3)], 2 * 5 * 6 * 6 * 27),
        ("Conv", {"group": 4, "strides": [2]}, (1, 4, 9), [ones(8, 1, 3)], 8 * 4 * 3),
        ("ConvTranspose", {"strides": [2, 2]}, (1, 3, 4, 4), [ones(3, 5, 2, 2)], 3 * 16 * 5 * 4),
        ("MatMul", {}, (7, 2, 4), [ones(4, 5)], 7 * 2 * 4 * 5),
        ("Gemm", {"transA": 1}, (4, 2), [ones(4, 5)], 2 * 4 * 5),
        ("LSTM", {"hidden_size": 3}, (6, 2, 4), [ones(1, 12, 4), ones(1, 12, 3)], 6 * 2 * 12 * 7),
    ],
)
def test_flops(op, attributes, shape, weights, multiply_adds):
    named = {f"w{index}": weight for index, weight in enumerate(weights)}
    graph = drawing(
        [helper.make_node(op, ["x", *named], ["y"], **attributes)], initializers=named, shape=shape
    )
    assert sum(overlay(graph.ir, "flops").amounts.values()) == 2 * multiply_adds


def test_sizes_follow_the_symbols_and_unknown_ones_are_counted_apart():
    nodes = [("Relu", ["x"], "relu"), ("NonZero", ["relu_out"], "found")]
    graph = drawing(nodes, shape=("n", 4)).ir
    assert overlay(graph, "activations")[1:] == ({0: 16}, "B", "sum", {"n": 1}, 1, [graph.nodes[1]])
    assert overlay(graph, "activations", {"n": 10}).amounts == {0: 160}
    with pytest.raises(explorer.ExplorerError, match="no symbol 'm'; they have: n"):
        overlay(graph, "flops", {"m": 2})


@pytest.mark.parametrize(
    ("name", "dtype", "shape", "sizes"),
    [
        ("ids", "i64", ["batch_size", "n"], [1, 128]),
        ("x", "f32", [None, 3, None, None], [1, 224, 224]),
        ("x", "f32", ["n", "num_channels", "height", "width"], [1, 3, 224, 224]),
        ("x", "f32", ["seq", "batch", 8], [128, 1]),
        ("audio", "f32", [None, None], [1, 16000]),
        ("x", "f32", [1, dims.symbol("n", 2, 40)], [40]),
    ],
)
def test_estimates_start_from_sizes_that_an_input_might_have(name, dtype, shape, sizes):
    b = explorer.GraphBuilder()
    b.output(b.op("Neg", b.input(name, dtype, shape)), "y")
    assert list(overlay(b.build().ir, "flops").sizes.values()) == sizes


def test_sizes_that_the_model_needs_come_first():
    b = explorer.GraphBuilder()
    halved = b.op("Conv", b.input("x", "f32", ["n", "bands", "frames"]), ones(4, 80, 2), strides=[2])
    b.output(b.op("Add", halved, ones(4, 150)), "y")
    assert overlay(b.build().ir, "flops").sizes == {"n": 1, "bands": 80, "frames": 301}


def test_a_decoder_is_measured_at_sizes_that_agree():
    graph = onnx_decoder().ir
    shown = overlay(graph, "activations", {"b_1": 5})
    assert shown.sizes == {"b_0": 1, "b_1": 5, "k0_2": 128} and not shown.unknown
    softmax = next(node for node in graph.nodes if node.op == "Softmax")
    assert shown.amounts[softmax.id] == 4 * HEADS * 5 * (128 + 5)


def test_a_shared_weight_counts_once_and_shapes_not_at_all():
    nodes = [("Mul", ["x", "w"], "a"), ("Mul", ["a_out", "w"], "b"), ("Reshape", ["b_out", "shape"], "c")]
    summary = drawing(nodes, initializers={"w": ones(2, 4), "shape": [4, 2]}).summary()
    assert (summary.parameters, summary.constant_bytes, summary.ops) == (8, 48, {"Mul": 2, "Reshape": 1})
    assert "input x: f32[2, 4]" in str(summary)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16, np.int8, np.float64])
def test_statistics_agree_with_numpy(dtype):
    array = (np.random.default_rng(0).normal(size=(300, 400)) * 20).astype(dtype)
    wide, found = array.astype(np.float64), statistics(array)
    assert astuple(found)[:5] == pytest.approx(
        (wide.min(), wide.max(), wide.mean(), wide.std(), (wide == 0).sum())
    )
    np.testing.assert_allclose(found.histogram, np.histogram(wide, len(found.histogram))[0], rtol=0.3, atol=2)
    assert sum(found.histogram) == array.size


def test_statistics_survive_extremes():
    found = statistics(np.array([np.nan, np.inf, -np.inf, -1.7e308, 1.7e308] + [0.0] * 8))
    assert (found.nans, found.infinities, found.zeros, found.mean) == (1, 2, 8, 0)
    json.dumps(astuple(found), allow_nan=False)
    assert statistics(np.full(20, np.nan)) is None


def test_lists_are_cut_between_elements():
    assert array_label(np.float32([-0.02271, 0.01234, 0.2083, -0.2275])) == "[-0.02271, 0.01234, …]"


def test_details_name_ports_and_show_attributes_as_written():
    graph = examples.conv_net()
    conv = node_details(graph.ir, graph.search("op:Conv")[0].id)
    assert [port.port for port in conv.inputs] == ["X", "W"]
    assert conv.attrs == {"kernel_shape": "[3, 3]"}
    leaky = drawing([helper.make_node("LeakyRelu", ["x"], ["y"], alpha=0.1)])
    assert node_details(leaky.ir, 0).attrs == {"alpha": "0.1"}
