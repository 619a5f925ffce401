"""The overlays' numbers for every kind of op that multiplies, against the products spelt out."""

import numpy as np
import onnx
import openvino
import openvino.opset13 as ov
import pytest

import explorer
from explorer.view.queries.overlays import overlay
from tests.dialects.paddle import models as paddle
from tests.dialects.tensorflow.models import Net
from tests.helpers.requests import Page


def measured(graph):
    found = overlay(explorer.load(graph).ir, "flops")
    return sum(found.amounts.values()), found.unknown


def single(dialect, op, shapes, **options):
    """A shape is an input's, an array is a constant, and None is left out."""
    b = explorer.GraphBuilder(dialect, opset=23 if dialect == "onnx" else None)
    inputs = [
        b.input(f"x{at}", "f32", each) if isinstance(each, tuple) else each for at, each in enumerate(shapes)
    ]
    made = b.op(op, *inputs, **options)
    b.output(made[0] if isinstance(made, tuple) and options.get("outputs") else made)
    return b.build()


def attention(batch, heads, queries, keys, key_size, value_size):
    return batch * heads * queries * keys * (key_size + value_size)


MS = {"domain": "com.microsoft"}
WINDOW = {"strides": [1, 1], "dilations": [1, 1], "pads_begin": [0, 0], "pads_end": [0, 0]}
HIDDEN = {"hidden_size": 3}
LINEAR = {"coefficients": [1.0] * 4, "targets": 2, "domain": "ai.onnx.ml"}
LENGTHS = np.int32([6, 6])
CASES = [
    ("onnx", "Einsum", [(2, 3, 4), (2, 4, 5)], {"equation": "bij,bjk->bik"}, 2 * 3 * 4 * 5),
    ("onnx", "Einsum", [(7, 2, 3, 4), (1, 4, 5)], {"equation": "...ij,...jk"}, 7 * 2 * 3 * 4 * 5),
    ("onnx", "Einsum", [(2, 3), (3, 4), (4, 5)], {"equation": "ij,jk,kl->il"}, 2 * 3 * 4 + 2 * 4 * 5),
    ("onnx", "Attention", [(2, 4, 3, 8), (2, 2, 5, 8), (2, 2, 5, 6)], {}, attention(2, 4, 3, 5, 8, 6)),
    (
        "onnx", "Attention", [(2, 3, 32), (2, 3, 16), (2, 3, 16), None, (2, 2, 7, 8), (2, 2, 7, 8)],
        {"q_num_heads": 4, "kv_num_heads": 2, "outputs": 3}, attention(2, 4, 3, 10, 8, 8),
    ),
    ("onnx", "GRU", [(6, 2, 4), (2, 9, 4), (2, 9, 3)], {"direction": "bidirectional"}, 6 * 2 * 2 * 9 * 7),
    ("onnx", "DeformConv", [(1, 2, 4, 4), (5, 2, 2, 2), (1, 8, 3, 3)], {}, 9 * 5 * 8),
    ("onnx", "QLinearMatMul", [(3, 4), (), (), (4, 5), (), (), (), ()], {}, 3 * 4 * 5),
    ("onnx", "QLinearConv", [(1, 2, 4), (), (), (5, 2, 2), (), (), (), ()], {}, 3 * 5 * 4),
    ("onnx", "FusedConv", [(1, 2, 4), (5, 2, 2)], MS, 3 * 5 * 4),
    ("onnx", "FusedGemm", [(4, 3), (4, 5)], {"transA": 1, **MS}, 3 * 4 * 5),
    ("onnx", "FusedMatMul", [(2, 4, 3), (4, 5)], {"transA": 1, **MS}, 2 * 3 * 4 * 5),
    ("onnx", "TransposeMatMul", [(4, 3), (4, 5)], {"transA": 1, **MS}, 3 * 4 * 5),
    ("onnx", "GemmFastGelu", [(3, 4), (4, 5)], MS, 3 * 4 * 5),
    ("onnx", "GemmFloat8", [(3, 4), (4, 5)], MS, 3 * 4 * 5),
    ("onnx", "CDist", [(3, 4), (5, 4)], MS, 3 * 4 * 5),
    ("onnx", "NhwcConv", [(1, 4, 4, 2), (5, 2, 2, 2)], MS, 9 * 5 * 8),
    ("onnx", "QGemm", [(3, 4), (), (), (4, 5), (), ()], MS, 3 * 4 * 5),
    ("onnx", "DynamicQuantizeMatMul", [(3, 4), (4, 5), ()], MS, 3 * 4 * 5),
    ("onnx", "MatMulIntegerToFloat", [(3, 4), (4, 5), (), ()], MS, 3 * 4 * 5),
    ("onnx", "MatMulNBits", [(3, 32), (5, 1, 16), (5,)], {"K": 32, "N": 5, **MS}, 3 * 32 * 5),
    ("onnx", "DynamicQuantizeLSTM", [(6, 2, 4), (1, 4, 12), (1, 3, 12)], HIDDEN | MS, 12 * 12 * 7),
    (
        "onnx", "Attention", [(2, 5, 8), (8, 24), (24,)], {"num_heads": 2, **MS},
        2 * 5 * 8 * 24 + attention(2, 2, 5, 5, 4, 4),
    ),
    (
        "onnx", "MultiHeadAttention", [(2, 3, 8), (2, 5, 8), (2, 5, 12)], {"num_heads": 2, **MS},
        attention(2, 2, 3, 5, 4, 6),
    ),
    (
        "onnx", "GroupQueryAttention",
        [(1, 3, 32), (1, 3, 16), (1, 3, 16), (1, 2, 9, 8), (1, 2, 9, 8), np.int32([6]), np.int32(7)],
        {"num_heads": 4, "kv_num_heads": 2, "outputs": 3, **MS}, attention(1, 4, 3, 7, 8, 8),
    ),
    ("onnx", "MoE", [(3, 4), (3, 8), (8, 4, 6), None, (8, 6, 4)], {"k": 2, **MS}, 3 * 2 * 48),
    ("onnx", "LinearRegressor", [(3, 2)], LINEAR, 12),
    (
        "openvino", "ScaledDotProductAttention", [(2, 4, 3, 8), (2, 4, 5, 8), (2, 4, 5, 6)],
        {"causal": False}, attention(2, 4, 3, 5, 8, 6),
    ),
    ("openvino", "Einsum", [(3, 4), (5, 4)], {"equation": "ij,kj->ik"}, 3 * 4 * 5),
    ("openvino", "GroupConvolutionBackpropData", [(1, 4, 3, 3), (2, 2, 5, 2, 2)], WINDOW, 9 * 80),
    ("openvino", "DeformableConvolution", [(1, 2, 4, 4), (1, 8, 3, 3), (5, 2, 2, 2)], WINDOW, 9 * 5 * 8),
    ("openvino", "LSTMCell", [(2, 4), (2, 3), (2, 3), (12, 4), (12, 3), (12,)], HIDDEN, 2 * 12 * 7),
    ("openvino", "GRUCell", [(2, 4), (2, 3), (9, 4), (9, 3), (9,)], {"hidden_size": 3}, 2 * 9 * 7),
    (
        "openvino", "LSTMSequence", [(2, 6, 4), (2, 1, 3), (2, 1, 3), LENGTHS, (1, 12, 4), (1, 12, 3)],
        HIDDEN, 12 * 12 * 7,
    ),
    (
        "openvino", "RNNSequence", [(2, 6, 4), (2, 1, 3), LENGTHS, (1, 3, 4), (1, 3, 3), (1, 3)],
        {"hidden_size": 3}, 12 * 3 * 7,
    ),
]  # fmt: skip


@pytest.mark.parametrize(("dialect", "op", "shapes", "options", "products"), CASES, ids=[c[1] for c in CASES])
def test_each_product(dialect, op, shapes, options, products):
    assert measured(single(dialect, op, shapes, **options)) == (2 * products, 0)


def test_fused_attention_costs_what_its_two_products_do():
    q, k, v = (ov.parameter(shape, np.float32) for shape in ([1, 3, 7, 8], [2, 3, 5, 8], [2, 3, 5, 4]))
    fused = openvino.Model([ov.scaled_dot_product_attention(q, k, v)], [q, k, v])
    spelt = openvino.Model([ov.matmul(ov.matmul(q, k, False, True), v, False, False)], [q, k, v])
    assert measured(fused) == measured(spelt)


def test_tensorflow_and_paddle_layers(tmp_path):
    net = Net()
    x, state = net.input("x", 2, 4), net.input("h", 2, 3)
    net.GRUBlockCell(x, state, net.weights(7, 6), net.weights(7, 3), net.weights(6), net.weights(3))
    net.Einsum(x, net.weights(4, 5), equation="ab,bc->ac", N=2)
    (tmp_path / "net.pb").write_bytes(net.proto.SerializeToString())
    assert measured(tmp_path / "net.pb") == (2 * (2 * 7 * 9 + 2 * 4 * 5), 0)
    product = paddle.op("mul", {"X": "x", "Y": "w"}, {"Out": "y"}, x_num_col_dims=1, y_num_col_dims=1)
    assert measured(paddle.legacy(tmp_path / "net.pdmodel", [], [product])) == (2 * 16, 0)


@pytest.mark.parametrize(
    ("op", "shapes", "options"),
    [
        ("DFT", [(1, 8, 1)], {}),
        ("Det", [(3, 3)], {}),
        ("GridSample", [(1, 1, 4, 4), (1, 2, 2, 2)], {}),
        ("Mystery", [(3, 3)], {"domain": "own"}),
        ("MatMul", [(3, 3), (3, 3)], {"domain": "own"}),
    ],
)
def test_what_cannot_be_counted_is_unknown_and_not_zero(op, shapes, options):
    assert measured(single("onnx", op, shapes, **options)) == (0, 1)


def parsed(text):
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> g {text}')


def test_a_body_counts_for_each_iteration():
    step = "(float[4] h, float[4] row) => (float[4] next) { next = MatMul(row, w) }"
    scan = "(float[4] a, float[7, 4] x, float[4, 4] w) => (y) "
    scan += f"{{ y = Scan<num_scan_inputs = 1, body = b {step}>(a, x) }}"
    assert measured(parsed(scan)) == (7 * 32, 0)
    body = (
        "(int64 i, bool go, float[4] h) => (bool on, float[4] next) { on = Identity(go) next = MatMul(h, w) }"
    )
    for ports, stored, expected in ("", "<int64 n = {5}>", (5 * 32, 0)), (", int64 n", "", (32, 1)):
        loop = f'(float[4] a, float[4, 4] w{ports}) => (y) {stored} {{ y = Loop<body = b {body}>(n, "", a) }}'
        assert measured(parsed(loop)) == expected


def test_an_openvino_iterator_counts_each_slice():
    x, row = ov.parameter([6, 4], np.float32), ov.parameter([2, 4], np.float32)
    result = ov.result(ov.matmul(row, np.ones((4, 5), np.float32), False, False))
    loop = ov.tensor_iterator()
    loop.set_body(openvino.Model([result], [row]))
    loop.set_sliced_input(row, x.output(0), 0, 2, 2, -1, 0)
    joined = loop.get_concatenated_slices(result.output(0), 0, 2, 2, -1, 0)
    assert measured(openvino.Model([ov.result(joined)], [x])) == (2 * 6 * 4 * 5, 0)


@pytest.mark.parametrize(("dialect", "op"), [("onnx", "Shape"), ("onnx", "Size"), ("openvino", "ShapeOf")])
def test_parameters_go_to_the_node_that_uses_the_weight(dialect, op):
    b = explorer.GraphBuilder(dialect)
    weight = b.constant(np.ones((4, 5), np.float32), "w")
    b.output(b.op(op, weight), "size")
    b.output(b.op("MatMul", b.input("x", "f32", [2, 4]), weight), "y")
    page = Page(explorer.explore(b.build()))
    shown = page.ask("overlay", graph=page.graph, kind="parameters", sizes=[])
    scenes = page.ask("opening", before=page.graph, after=page.graph).values()
    boxes = [box for scene in scenes for box in scene["boxes"] if "item" in box]
    holding = [box["title"] for box in boxes if {box["item"], *box.get("hosted", ())} & {*shown["nodes"]}]
    assert (holding, shown["amounts"]) == (["MatMul"], [20])
