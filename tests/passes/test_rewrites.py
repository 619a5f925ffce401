"""Shape arithmetic, chains, fusions and inlining."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import parser

import explorer
from explorer import GraphBuilder
from tests.helpers.passes import check, normal, ops, reasons
from tests.helpers.truth import assert_same_outputs, run_saved

both = pytest.mark.parametrize("dialect", ["onnx", "openvino"])
SIZES = [{"n": 1, "m": 1}, {"n": 2, "m": 5}]
OPENVINO_NAMES = {"Sub": "Subtract", "Mul": "Multiply", "Div": "Divide", "Pow": "Power"}


def size(b, x, axis):
    return b.op("Unsqueeze", b.op("Gather", b.op("Shape", x), axis), [0])


def test_a_reshape_gets_a_constant_target():
    b = GraphBuilder()
    x = b.input("x", "f32", ["n", "m", 6])
    b.output(b.op("Reshape", x, b.op("Concat", size(b, x, 0), size(b, x, 1), [2, 3], axis=0)), "y")
    graph = check(b, "simplify_shapes", sizes=[*SIZES, {"n": 0, "m": 2}]).graph
    assert ops(graph) == ["Reshape"]
    assert graph.nodes[0].inputs[1].constant.tolist() == [0, 0, 2, 3]


def test_no_wildcard_is_put_beside_a_dim_that_may_be_empty():
    b = GraphBuilder()
    x = b.input("x", "f32", ["n", 2, "m"])
    b.output(b.op("Reshape", x, b.op("Concat", size(b, x, 0), size(b, x, 2), [2], axis=0), allowzero=1), "y")
    assert "Shape" in ops(check(b, "simplify_shapes", sizes=[*SIZES, {"n": 0, "m": 2}]).graph)


def test_equal_sizes_are_computed_once_and_unequal_ones_twice():
    b = GraphBuilder()
    x, other = b.input("x", "f32", ["n", 3]), b.input("other", "f32", ["m", 3])
    sizes = [size(b, each, 0) for each in (x, b.op("Relu", x), other)]
    b.output(b.op("ConstantOfShape", b.op("Concat", *sizes, axis=0)), "y")
    assert ops(check(b, "simplify_shapes", sizes=SIZES).graph).count("Shape") == 2


def test_an_expand_goes_only_where_the_reader_broadcasts_as_far():
    b = GraphBuilder()
    x, row = b.input("x", "f32", ["n", 3]), b.input("row", "f32", [1, 3])
    b.output(b.op("Add", x, b.op("Expand", row, b.op("Shape", x))), "y")
    assert ops(check(b, "simplify_shapes", sizes=SIZES).graph) == ["Add"]
    b.output(b.op("Add", row, b.op("Expand", row, b.op("Shape", x))), "z")
    assert "Expand" in ops(check(b, "simplify_shapes", sizes=SIZES).graph)


@both
def test_reshapes_merge(dialect):
    b = GraphBuilder(dialect)
    zero = {"special_zero": True} if dialect == "openvino" else {}
    x = b.op("Reshape", b.input("x", "f32", [2, 3, 4]), [6, 4], **zero)
    b.output(b.op("Unsqueeze", b.op("Reshape", x, [0, 2, 2], **zero), [0]), "y")
    assert ops(check(b, "merge_reshapes").graph) == ["Reshape"]


@both
@pytest.mark.parametrize(
    ("second", "left"), [([2, 0, 1], []), ([1, 2, 0], ["Transpose"]), ([0, 2, 1], ["Transpose"])]
)
def test_transposes_merge(dialect, second, left):
    b = GraphBuilder(dialect)
    x = b.input("x", "f32", [3, 3, 3])
    for order in [1, 2, 0], second:
        x = b.op("Transpose", x, perm=order) if dialect == "onnx" else b.op("Transpose", x, order)
    b.output(b.op("Abs", x), "y")
    assert ops(check(b, "merge_transposes").graph) == [*left, "Abs"]


@pytest.mark.parametrize(
    ("start", "between", "end", "left"),
    [
        ("f32", 11, 1, 0),
        ("f32", 10, 1, 2),
        ("f32", 6, 1, 2),
        ("i32", 7, 1, 1),
        ("i32", 1, 6, 2),
        ("i64", 11, 7, 2),
    ],
)
def test_only_lossless_casts_are_skipped(start, between, end, left):
    b = GraphBuilder()
    x = b.op("Cast", b.op("Cast", b.input("x", start, [5]), to=between), to=end)
    b.output(b.op("Abs", x), "y")
    assert ops(check(b, "merge_casts").graph).count("Cast") == left


cuts = st.tuples(
    st.integers(-9, 9), st.integers(-9, 9), st.integers(-2, 1), st.sampled_from([-3, -1, 1, 1, 2])
)


@given(cuts, cuts)
def test_slices_merge(first, second):
    b = GraphBuilder()
    x = b.input("x", "f32", [7, 5])
    for cut in first, second:
        x = b.op("Slice", x, *([each] for each in cut))
    b.output(x, "y")
    assert ops(check(b, "merge_slices").graph) == ["Slice"]


def convolution(b, dialect, x, weight, groups=1):
    if dialect == "onnx":
        return b.op("Conv", x, weight, normal(4), pads=[1, 0, 0, 1], group=groups)
    window = {"strides": [1, 1], "dilations": [1, 1], "pads_begin": [1, 0], "pads_end": [0, 1]}
    if groups > 1:
        return b.op("GroupConvolution", x, weight.reshape(groups, -1, *weight.shape[1:]), **window)
    return b.op("Convolution", x, weight, **window)


def batch_norm(b, dialect, x):
    op = "BatchNormalization" if dialect == "onnx" else "BatchNormInference"
    return b.op(op, x, normal(4, seed=1), normal(4, seed=2), normal(4, seed=3), abs(normal(4)), epsilon=0.01)


@both
@pytest.mark.parametrize("groups", [1, 2])
def test_batch_norm_joins_the_convolution(dialect, groups):
    b = GraphBuilder(dialect)
    x = convolution(b, dialect, b.input("x", "f32", ["n", 4, 5, 5]), normal(4, 4 // groups, 3, 3), groups)
    b.output(batch_norm(b, dialect, x), "y")
    assert ops(check(b, "fuse_conv_batch_norm").graph)[1:] == ([] if dialect == "onnx" else ["Add"])
    b.output(b.op("Abs", x), "unnormalised")
    step = check(b, "fuse_conv_batch_norm")
    assert not step.diff
    assert reasons(step) == "the convolution's result has a second reader"


@both
@pytest.mark.parametrize("groups", [1, 2])
@pytest.mark.parametrize(
    ("scale", "shift", "left"),
    [
        ((1, 4, 1, 1), (4, 1, 1), 0),
        ((), (1, 4, 1, 1), 0),
        ((4, 1, 1), (4,), 1),
        ((4,), (4, 1, 1), 2),
        ((1, 1, 4, 1, 1), (), 2),
    ],
)
def test_a_frozen_norm_joins_the_convolution_if_it_goes_by_channel(dialect, groups, scale, shift, left):
    b = GraphBuilder(dialect)
    x = convolution(b, dialect, b.input("x", "f32", ["n", 4, 5, 5]), normal(4, 4 // groups, 3, 3), groups)
    x = b.op("Mul" if dialect == "onnx" else "Multiply", normal(*scale, seed=1), x)
    b.output(b.op("Add", x, normal(*shift, seed=2)), "y")
    assert len(ops(check(b, "fuse_conv_batch_norm").graph)) - 1 == max(left, dialect != "onnx")


def test_weights_are_not_scaled_past_their_type():
    b, large = GraphBuilder(), np.full(1, 1e20, np.float32)
    x = b.op("Conv", b.op("Div", b.input("x", "f32", [1, 1, 2, 2]), large), large.reshape(1, 1, 1, 1))
    b.output(b.op("BatchNormalization", x, large, [0.0], [0.0], [1.0]), "y")
    assert reasons(check(b, "fuse_conv_batch_norm")) == "the scaled weights would not be finite"


@both
@pytest.mark.parametrize(("value", "channels", "fused"), [(0.0, 0, True), (1.0, 0, False), (0.0, 1, False)])
def test_only_spatial_zero_padding_joins_the_convolution(dialect, value, channels, fused):
    b = GraphBuilder(dialect)
    x, before, after = b.input("x", "f32", [1, 4 - channels, 5, 5]), [0, channels, 1, 2], [0, 0, 0, 1]
    if dialect == "onnx":
        x = b.op("Pad", x, before + after, value)
    else:
        x = b.op("Pad", x, before, after, value, pad_mode="constant")
    b.output(convolution(b, dialect, x, normal(4, 4, 3, 3)), "y")
    assert ("Pad" not in ops(check(b, "fuse_pad_conv").graph)) == fused


@pytest.mark.parametrize(
    ("shape", "bias", "fused"), [(["n", 4], (3,), True), ([2, "n", 4], (3,), False), ([1, 4], (5, 3), False)]
)
def test_matmul_and_add_become_gemm(shape, bias, fused):
    b = GraphBuilder()
    b.output(b.op("Add", normal(*bias), b.op("MatMul", b.input("x", "f32", shape), normal(4, 3))), "y")
    assert ops(check(b, "fuse_matmul_add").graph) == (["Gemm"] if fused else ["MatMul", "Add"])


def writer(b, dialect):
    return lambda op, *inputs: b.op(OPENVINO_NAMES.get(op, op) if dialect == "openvino" else op, *inputs)


@pytest.mark.parametrize(
    ("dialect", "opset", "axis", "left"),
    [
        ("onnx", 18, -1, ["LayerNormalization"]),
        ("onnx", 16, -1, None),
        ("onnx", 18, 1, None),
        ("openvino", 13, -1, ["MVN", "Multiply", "Add"]),
    ],
)
def test_layer_norm(dialect, opset, axis, left):
    b = GraphBuilder(dialect, opset=opset)
    op, x = writer(b, dialect), b.input("x", "f32", ["n", 5, 8])

    def mean(value):
        if dialect == "openvino":
            return b.op("ReduceMean", value, [axis], keep_dims=True)
        return b.op("ReduceMean", value, [axis]) if opset >= 18 else b.op("ReduceMean", value, axes=[axis])

    centred = op("Sub", x, mean(x))
    normalised = op("Div", centred, op("Sqrt", op("Add", mean(op("Pow", centred, 2.0)), 0.01)))
    b.output(op("Add", op("Mul", normalised, normal(8)), normal(8, seed=1)), "y")
    step = check(b, "fuse_layer_norm")
    assert ops(step.graph) == left if left else step.declined and not step.diff


@pytest.mark.parametrize(("dialect", "opset"), [("onnx", 20), ("onnx", 19), ("openvino", 13)])
@pytest.mark.parametrize("form", ["erf", "tanh", "wrong"])
def test_gelu(dialect, opset, form):
    b = GraphBuilder(dialect, opset=opset)
    op, x = writer(b, dialect), b.input("x", "f32", ["n", 8])
    if form == "tanh":
        gate = op(
            "Tanh", op("Mul", op("Add", x, op("Mul", op("Pow", x, 3.0), 0.044715)), math.sqrt(2 / math.pi))
        )
    else:
        gate = op("Erf", op("Div", x, math.sqrt(2) if form == "erf" else 1.414))
    b.output(op("Mul", op("Mul", x, 0.5), op("Add", gate, 1.0)), "y")
    assert (ops(check(b, "fuse_gelu").graph) == ["Gelu"]) == (opset != 19 and form != "wrong")


def check_text(text, name, feed):
    session = explorer.explore(parser.parse_model(text))
    graph = session.apply(name).graph
    assert_same_outputs(run_saved(graph, [feed]), run_saved(session.steps[0].graph, [feed]))
    return graph


def test_an_if_on_a_known_size_is_decided():
    text = """<ir_version: 8, opset_import: ["": 17]>
        g (float[n, 3] x) => (float[n, 3] y, float[n, 3] z) <int64[1] three = {3}> {
            size = Shape <start = 1> (x)
            wide = Equal(size, three)
            y, z = If (wide) <
                then_branch = a () => (float[n, 3] p, float[n, 3] q) <float two = {2}> {
                    p = Mul(x, two) q = Neg(p) },
                else_branch = b () => (float[n, 3] r, float[n, 3] s) { r = Abs(x) s = Exp(x) }>
        }"""
    assert ops(check_text(text, "decide_ifs", {"x": normal(2, 3)})) == ["Mul", "Neg"]


def test_functions_are_inlined_with_their_attributes():
    text = """<ir_version: 9, opset_import: ["": 18, "my": 1]>
        g (float[3] x) => (float[3] y) { t = my.Outer <slope = 0.5> (x)  y = my.Outer(t) }
        <domain: "my", opset_import: ["": 18, "my": 1]>
        Outer <slope: float = 0.25> (a) => (b) {
            c = my.Inner <gain: float = @slope> (a)  b = LeakyRelu <alpha: float = @slope> (c) }
        <domain: "my", opset_import: ["": 18]>
        Inner <gain> (a) => (b) { k = Constant <value_float: float = @gain> ()  b = Mul(a, k) }"""
    graph = check_text(text, "inline_functions", {"x": np.array([-4, 1, -2], np.float32)})
    assert ops(graph) == ["Mul", "LeakyRelu"] * 2
    assert [node.attrs["alpha"] for node in graph.nodes if node.op == "LeakyRelu"] == [0.5, 0.25]
    assert not graph.functions
