"""Where a runtime departs from its format's specification, passes keep the runtime's results."""

import random

import numpy as np
import pytest
from onnx import defs, parser

import explorer
from explorer import GraphBuilder
from explorer.dialects.onnx.ops.standard import FIRST_OPSET, OPS
from explorer.dialects.onnx.types import code_of
from explorer.dialects.openvino.attributes import type_name
from tests.helpers.passes import normal, ops
from tests.helpers.shared import shared_file
from tests.helpers.truth import assert_same_outputs, run_saved
from tests.passes.test_public_files import stored

REPORTED = [
    "layernorm-mixed-types.onnx", "f16-fold-chain.onnx", "dropout-mask-opset10.onnx",
    "ov-negative-integer-divide.xml",
]  # fmt: skip


def kept(model, feed, pipeline=None, tolerance=0):
    """The graph after the passes, whose results must be those of the model."""
    session = explorer.explore(model, pipeline=pipeline).run()
    expected = run_saved(session.steps[0].graph, [feed])
    assert_same_outputs(run_saved(session.graph, [feed]), expected, tolerance)
    return session.graph


def parsed(opset, text):
    return parser.parse_model(f'<ir_version: 8, opset_import: ["": {opset}]>{text}')


def cast(b, dialect, x, dtype):
    dtype = np.dtype(dtype)
    if dialect == "onnx":
        return b.op("Cast", x, to=code_of(dtype))
    return b.op("Convert", x, destination_type=type_name(dtype))


@pytest.mark.parametrize("name", REPORTED)
def test_reported_models(name):
    path = shared_file(f"faults/{name}")
    kept(path, stored(path, "in:"))


def test_first_opsets_are_those_of_onnx():
    first = {}
    for schema in defs.get_all_schemas_with_history():
        if not schema.domain and schema.name in OPS:
            first[schema.name] = min(first.get(schema.name, schema.since_version), schema.since_version)
    assert {name: FIRST_OPSET.get(name, 1) for name in first} == first


def test_a_layer_norm_before_its_opset_has_the_type_of_its_scale():
    model = parsed(14, """g (float16[2] x) => (float16[2] y) <float[2] s = {1, 2}> {
        n = LayerNormalization(x, s)  c = Cast<to = 10>(n)  y = Neg(c) }""")  # fmt: skip
    assert kept(model, {"x": np.array([1, 3], np.float16)}).value("n").dtype == np.float32


@pytest.mark.parametrize("name", ["GridSample", "Mish", "GroupNormalization", "Trilu", "CastLike"])
def test_an_op_before_its_opset_is_someone_elses(name):
    model = parsed(13, f"""g (float[2] x) => (float[] y) <float[2,2] c = {{1, 2, 3, 4}}> {{
        a = {name}(c, c)  b = {name}(c, c)  y = Add(a, b) }}""")  # fmt: skip
    graph = explorer.explore(model).run().graph
    assert (ops(graph), graph.value("a").shape, graph.problems) == ([name, name, "Add"], None, ())


@pytest.mark.parametrize("opset", [9, 10, 11, 12])
def test_a_dropout_mask_is_filled_only_where_the_opset_says_with_what(opset):
    model = parsed(opset, """g (float[2] x) => (float[2] y) {
        a, mask = Dropout(x)  k = Cast<to = 1>(mask)  y = Add(a, k) }""")  # fmt: skip
    assert ("Dropout" in ops(explorer.explore(model).run().graph)) == (opset < 12)
    if opset >= 10:
        kept(model, {"x": normal(2)})


def half_precision_graph(seed):
    pick, b = random.Random(seed), GraphBuilder()
    weight = (3 * normal(3, 3, seed=seed)).astype(np.float16)
    casts = [b.op("Cast", each, to=10) for each in (b.input("f", "f32", [3, 3]), normal(3, 3))]
    values = pick.sample([b.input("x", "f16", [3, 3]), b.constant(weight), *casts], 2)
    makers = [
        lambda x, y: b.op(pick.choice(["Mul", "Add", "MatMul"]), x, y),
        lambda x, y: b.op(pick.choice(["Sin", "Identity", "Dropout", "Transpose"]), x),
        lambda x, y: b.op("Cast", x if pick.random() < 0.5 else b.op("Cast", x, to=1), to=10),
        lambda x, y: b.op("Mul", x, np.float16(1)),
        lambda x, y: b.op("Reshape", b.op("Reshape", x, [9]), [3, 3]),
        lambda x, y: b.op("Add", b.op("Sin", x), b.op("Sin", x)),
        lambda x, y: b.op("Slice", b.op("Concat", x, y, axis=0), [1], [4]),
    ]
    for _ in range(8):
        values.append(pick.choice(makers)(values[-1], pick.choice(values)))
    b.output(values[-1], "y")
    return b.build(), {"x": weight.T.copy(), "f": normal(3, 3, seed=1)}


@pytest.mark.parametrize("seed", range(40))
def test_half_precision_results_keep_every_bit(seed):
    kept(*half_precision_graph(seed))


def test_half_precision_is_still_tidied_where_no_rounding_moves():
    b = GraphBuilder()
    x = b.op("Identity", b.op("Cast", b.input("x", "f16", [2, 2]), to=10))
    weight = b.op("Transpose", b.op("Cast", np.arange(4, dtype=np.float32).reshape(2, 2), to=10))
    b.output(b.op("Identity", b.op("Sin", b.op("MatMul", x, weight))), "y")
    assert ops(kept(b.build(), {"x": normal(2, 2).astype(np.float16)})) == ["MatMul", "Sin"]


def test_a_branch_that_rounds_stays():
    model = parsed(18, """g (float16[1] x) => (float16[1] y) <bool c = {1}, float16 k = {25552}> {
        a = Mul(x, k)
        y = If(c) <then_branch = t () => (float16[1] p) { p = Div(a, k) },
                   else_branch = e () => (float16[1] q) { q = Neg(a) }> }""")  # fmt: skip
    assert "If" in ops(kept(model, {"x": np.array([113], np.float16)}))


def test_the_last_bit_of_a_logarithm_is_the_runtimes():
    """As in relative position buckets, where many a quotient of logarithms is a whole number or nearly."""
    b, roots = GraphBuilder(), np.arange(2, 300, dtype=np.float32)
    for count in 60, len(roots):
        ratio = b.op("Div", b.op("Log", roots[:count] ** 2), b.op("Log", roots[:count]))
        b.output(b.op("Cast", ratio, to=7), f"y{count}")
    assert not ops(kept(b.build(), {}))


def test_a_clip_without_a_limit_still_clips_infinity():
    b = GraphBuilder()
    b.output(b.op("Clip", np.array([np.inf, 1], np.float32), 0.0), "y")
    kept(b.build(), {})


@pytest.mark.parametrize(
    ("dialect", "types", "number"),
    [
        ("onnx", "f8 f4 i1", 28.999999999999996),
        ("openvino", "i4 f8 i4", 2**24 + 1),
        ("openvino", "u4 i8 f8", 2**32 - 1),
        ("openvino", "f2 f4 i4", np.inf),
    ],
)
def test_cast_pairs_that_runtimes_do_not_take_as_written(dialect, types, number):
    b, (before, between, after) = GraphBuilder(dialect), types.split()
    x = cast(b, dialect, b.input("x", np.dtype(before), [1]), between)
    b.output(cast(b, dialect, b.op("Squeeze", b.op("Tile", x, [1]), [0]), after), "z")
    b.output(cast(b, dialect, b.op("Tile", cast(b, dialect, x, between), [1]), after), "y")
    kept(b.build(), {"x": np.array([number], before)})


@pytest.mark.parametrize(("op", "x", "other"), [("Pow", 2**53 + 1, 1), ("Sub", np.float32(-0.0), -0.0)])
def test_neutral_elements_that_are_not(op, x, other):
    b, x = GraphBuilder(), np.array([x])
    b.output(b.op("Abs", b.op(op, b.input("x", x.dtype, [1]), np.array(other, x.dtype))), "y")
    assert ops(kept(b.build(), {"x": x})) == [op, "Abs"]


def computed_from_a_size(size, steps, batch=None):
    b = GraphBuilder("openvino")
    shape = b.op("ShapeOf", b.input("x", "f32", [batch, size]), output_type="i64")
    value, dtype = b.op("Gather", shape, [1], 0, batch_dims=0), "i8"
    for step in steps.split(", "):
        op, *numbers = step.split()
        if op[0].islower():
            value, dtype = cast(b, "openvino", value, op), op
        else:
            value = b.op(op, value, *(np.array([float(each)]).astype(dtype) for each in numbers))
    b.output(value, "y")
    return b.build()


DISPUTED = [
    (2, "Subtract 3, Divide 3"),
    (2, "Subtract 3, Divide 3, f4, Add 1"),
    (41, "f4, Divide 41, Floor"),
    (21, "f4, Divide 7, Ceiling, i8"),
    (200, "u1, Add 100, i8"),
    (2, "u1, Divide 3, i8"),
    (2, "u1, i8, Subtract 3, Divide 3"),
    (2049, "f2, f4"),
    (2048, "f2, Add 1, f4"),
    (2, "Add 16777215, Mod 2"),
    (70, "Multiply 70000000, Add 1"),
    (3, "f8, Multiply 0.1, Multiply 10, Ceiling"),
]


@pytest.mark.parametrize("batch", [None, 1])
@pytest.mark.parametrize(("size", "steps"), DISPUTED)
def test_openvino_folds_otherwise_than_it_runs(size, steps, batch):
    """It folds sizes only if the whole shape is fixed."""
    graph, feed = computed_from_a_size(size, steps, batch), {"x": np.zeros((1, size), np.float32)}
    kept(graph, feed)
    inferred = explorer.explore(graph).apply("infer_shapes").graph.ir
    content = inferred.facts[inferred.main.outputs[0]].content
    assert content is None or content.tolist() == run_saved(graph, [feed])[0][0].tolist()


def test_openvino_sizes_that_are_beyond_dispute_are_folded():
    graph = computed_from_a_size(64, "Subtract 3, Divide 3, f4, Divide 4, Minimum 100, i8")
    assert not ops(kept(graph, {"x": np.zeros((1, 64), np.float32)}))


@pytest.mark.parametrize("size", [0, 2, 3, 8])
def test_an_openvino_size_that_may_be_negative_is_shown_only_where_it_is_sure(size):
    b = GraphBuilder("openvino")
    length = b.op("ShapeOf", b.input("x", "f32", ["n"]), output_type="i64")
    half = b.op("Add", b.op("Divide", b.op("Subtract", length, [3]), [2]), [5])
    b.output(b.op("Broadcast", np.float32(1), half, mode="numpy"), "y")
    ((truth,),) = run_saved(b.build(), [{"x": np.zeros(size, np.float32)}])
    shape = b.build().infer_shapes().outputs[0].shape
    assert shape.evaluate({"n": size}) == (truth.shape if size >= 3 else (None,))
