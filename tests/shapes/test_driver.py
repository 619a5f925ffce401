import threading

import numpy as np
import onnx
import pytest

import explorer
from explorer.dialects.files import read_model
from explorer.ir import dims
from explorer.ops.apply import op_of, output_facts, proven_fact
from explorer.shapes.infer import infer
from explorer.support.cancelling import cancellable
from explorer.support.errors import Cancelled
from tests.helpers.shape_truth import inferred, parsed, type_of, wrong_facts
from tests.helpers.shared import shared_files


def proven(graph, name):
    return proven_fact(graph, graph.find_value(name).id)


def test_broadcasting_two_symbols_is_no_guess():
    graph = inferred("g (float[n] a, float[m] b) => (float[] y) { y = Add(a, b) }")
    shape = graph.type(graph.main.outputs[0]).shape
    assert [shape.evaluate({"n": n, "m": m}) for n, m in ((1, 4), (4, 1), (0, 1))] == [(4,), (4,), (0,)]


def test_inputs_get_symbols_and_stored_expressions_are_understood():
    graph = inferred("""g (float[?, past] x, float["past + 1"] mask, float["k + 1"] other) => (float[] y) {
        one = Constant<value_ints=[1]>()  end = Constant<value_ints=[9223372036854775807]>()
        y = Slice(mask, one, end)  z = Slice(other, one, end) }""")
    assert [type_of(graph, name) for name in ("x", "y")] == ["f32[x_0, past]", "f32[past]"]
    assert dims.symbols(graph.type(graph.find_value("z").id).shape[0]) == {"k + 1"}


def test_a_scalar_is_not_an_unknown_rank():
    graph = inferred("g (float[3, n] x) => (float[] y) { y = Squeeze(x)  total = ReduceSum<keepdims=0>(y) }")
    assert (type_of(graph, "y"), type_of(graph, "total")) == ("f32[...]", "f32[]")


def test_later_dims_are_expressed_in_a_data_dependent_symbol():
    graph = inferred("g (float[n] x) => (int64[] y) { at = NonZero(x)  y = Concat<axis=1>(at, at) }")
    assert type_of(graph, "y") == "i64[1, 2*nonzero_1]"
    named = inferred(
        "g (float[n] x) => (int64[1, found] y, int64[1, 3] z) { y = NonZero(x)  z = NonZero(x) }"
    )
    assert (type_of(named, "y"), type_of(named, "z")) == ("i64[1, found]", "i64[1, nonzero_1]")


def test_a_conflict_names_both_sides_and_inference_goes_on():
    graph = inferred("""g (float[2, 3] a, float[4] b) => (float[] y, float[] z) {
        [first] r = Relu(a)  [sum] y = Add(r, b)  after = Relu(y)  z = Transpose(r) }""")
    (problem,) = graph.problems
    assert graph.nodes[problem.node].name == "sum"
    assert problem.message == (
        "Add 'sum' cannot broadcast [2, 3] with [4]: "
        "'r' is f32[2, 3], from Relu 'first'; 'b' is f32[4], an input"
    )
    assert (type_of(graph, "after"), type_of(graph, "z")) == ("f32[...]", "f32[3, 2]")


@pytest.mark.parametrize(
    "call",
    [
        "Reshape(x, s)", "Transpose<perm=[0, 0]>(x)", 'Concat<axis="a">(x, x)', "Concat(x)",
        "Add(x)", "Add(x, s)", "Softmax<axis=5>(x)", "MatMul(x, x)", "Squeeze(x, s)",
        "Conv<strides=[0]>(x, x)",
    ],
)  # fmt: skip
def test_a_broken_node_is_a_problem_and_no_exception(call):
    graph = inferred(f"g (float[2, 3] x) => (float[] y) <int64[2] s = {{4, -1}}> {{ y = {call} }}")
    assert [problem.kind for problem in graph.problems] == ["conflict"]


def test_a_wrong_stored_shape_is_a_conflict_and_inference_wins():
    graph = inferred("g (float[n, 3] x) => (float[n, 4] y) { y = Relu(x) }")
    assert type_of(graph, "y") == "f32[n, 3]"
    assert "f32[n, 3], but the file stores f32[n, 4]" in graph.problems[0].message


def test_what_rests_on_a_stored_shape_is_shown_but_not_proven():
    graph = inferred("""g (float[n, 3] x) => (float[] y) <float[n, 8] made> {
        made = vendor.Thing(x)  size = Shape(made)  w = Constant<value_floats=[1.0, 2.0]>()
        y = ReduceSum<keepdims=0>(made)  z = Add(y, w) }""")
    assert type_of(graph, "made") == "f32[n, 8]"
    assert graph.facts[graph.find_value("size").id].content[1] == 8
    assert proven(graph, "made").type.shape is None
    assert proven(graph, "size").content is None
    assert proven(graph, "z").type.shape == (2,)


def test_an_overridable_initializer_is_no_constant():
    graph = inferred("g (float[6] x, int64[2] s = {2, 3}) => (float[] y) { y = Reshape(x, s) }")
    assert not graph.type(graph.main.outputs[0]).shape.is_static


def test_rare_ops_fall_back_on_onnx_and_keep_symbols():
    graph = inferred("g (float[n, 4] x) => (float[] y) { y = ai.onnx.ml.Binarizer<threshold=0.5>(x) }")
    assert type_of(graph, "y") == "f32[n, 4]"


def test_parameters_read_alike_as_attributes_and_as_inputs():
    old = read_model(parsed("g (float[n, 3] x) => (float[] y) { y = Pad<pads=[0, 1, 0, 2]>(x) }", opset=10))
    new = read_model(
        parsed(
            "g (float[n, 3] x) => (float[] y) <int64[2] p = {1, 2}, int64[1] a = {-1}> { y = Pad(x, p, , a) }"
        )
    )
    for graph in old, new:
        (node,) = graph.order()
        op = op_of(graph, node)
        assert [op.param(name) for name in ("pads_begin", "pads_end", "mode", "value")] == [
            (0, 1),
            (0, 2),
            "constant",
            0,
        ]
        assert repr(output_facts(infer(graph), node)[0].type) == "f32[n, 6]"


def test_a_deep_chain_needs_no_recursion():
    lines = " ".join(f"v{at + 1} = Concat<axis=0>(v{at}, v{at})" for at in range(3000))
    graph = inferred(f"g (float[n] v0) => (float[] v3000) {{ {lines} }}")
    assert len(graph.type(graph.main.outputs[0]).shape) == 1


@pytest.mark.parametrize("path", shared_files("cases/*.onnx"))
def test_shared_cases(path):
    graph = infer(read_model(path))
    arrays = {name.partition(":")[2]: array for name, array in np.load(path.with_suffix(".npz")).items()}
    assert not wrong_facts(graph, arrays)
    if path.stem == "missing-external-data":
        assert type_of(graph, "y") == "f32[1, 3, 3, 3]"
    if path.stem == "pool-ceil-mode":
        stored = infer(read_model(onnx.shape_inference.infer_shapes(onnx.load(path))))
        assert proven(stored, "dims").content.tolist() == [1, 1, 4, 4]
    else:
        assert not [problem for problem in graph.problems if problem.kind == "conflict"]


def test_inference_stops_when_it_is_cancelled():
    graph, stop = explorer.examples.conv_net(), threading.Event()
    stop.set()
    with pytest.raises(Cancelled), cancellable(stop):
        graph.infer_shapes()
    assert graph.infer_shapes().value("scores").shape[1] == 10
