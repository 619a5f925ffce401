"""Whatever a pass leaves behind saves as a model that ONNX's checker and onnxruntime accept."""

from dataclasses import replace

import numpy as np
import pytest
from onnx import AttributeProto

import explorer
from explorer.dialects.files import read_model
from explorer.dialects.onnx.types import read_type
from explorer.dialects.onnx.writer import to_proto
from explorer.ir.dims import symbol
from explorer.ir.draft import Draft
from explorer.ir.facts import Fact, Inference
from explorer.ir.graph import Graph
from explorer.ir.records import Block, Header, Node, OpKind, Value
from explorer.ir.tensor import Tensor
from explorer.ir.types import Shape, Type
from explorer.ir.validate import validate
from explorer.shapes.infer import infer
from explorer.support.errors import ModelError
from tests.dialects.onnx.models import branching, parse, run

X = np.float32([1, -2])
CHAIN = "g (float[n] x) => (float[?] y) <float[5] b> { a = Neg(x) b = Relu(a) y = Abs(b) }"


def floats(*dims):
    return Type(np.dtype("f4"), Shape(symbol(dim) if isinstance(dim, str) else dim for dim in dims))


def node_of(graph, op):
    return next(node for node in graph.nodes if node.op == op)


def fold(graph, op, data):
    draft, node = Draft(graph), node_of(graph, op)
    draft.put_node(node.id, None)
    draft.put_value(
        node.outputs[0], graph.values[node.outputs[0]]._replace(producer=None, tensor=Tensor.of(data))
    )
    return draft.freeze()


def with_facts(graph, **facts):
    draft = Draft(graph)
    for name, fact in facts.items():
        draft.put_fact(graph.find_value(name).id, Fact(fact))
    graph = draft.freeze()
    return replace(graph, inference=Inference(proven=lambda: graph.facts))


def types_in(model):
    entries = (*model.graph.input, *model.graph.value_info, *model.graph.output)
    return {entry.name: repr(read_type(entry.type)) for entry in entries}


@pytest.mark.parametrize("name", ["", "x", "y", "r"])
def test_empty_and_clashing_names(name):
    graph = read_model(branching())
    draft = Draft(graph)
    for value in graph.values:
        if value.id not in (*graph.main.inputs, *graph.main.outputs):
            draft.put_value(value.id, value._replace(name=name, meta=None))
    for node in graph.nodes:
        draft.put_node(node.id, node._replace(name=name, meta=None))
    model = to_proto(draft.freeze())
    assert [entry.name for entry in (*model.graph.input, *model.graph.output)] == ["c", "x", "y"]
    assert run(model, c=np.array(True), x=X)[0].tolist() == [1, 2]
    assert run(model, c=np.array(False), x=X)[0].tolist() == [0, 0]


def test_a_body_input_that_would_hide_what_the_body_reads():
    graph = read_model(
        parse("""g (int64 n, float[2] x) => (float[2] y) {
            a = Neg(x)
            y = Loop(n, , x) <body = b (int64 i, bool c, float[2] x) => (bool d, float[2] r) {
                d = Identity(c)
                r = Add(x, a)
            }>
        }""")
    )
    draft, add = Draft(graph), node_of(graph, "Add")
    draft.put_node(add.id, add._replace(inputs=(add.inputs[0], graph.main.inputs[1])))
    assert run(to_proto(draft.freeze()), n=np.array(2), x=X)[0].tolist() == [3, -6]


def test_a_body_that_returns_an_outer_value():
    graph = read_model(branching())
    draft, node = Draft(graph), node_of(graph, "Abs")
    draft.put_node(node.id, None)
    draft.put_value(node.outputs[0], None)
    draft.put_block(node.block, graph.blocks[node.block]._replace(outputs=node.inputs))
    validate(edited := draft.freeze())
    assert run(to_proto(edited), c=np.array(True), x=X)[0].tolist() == [-1, 2]


def test_a_graph_built_from_nothing():
    values = [Value(0, "x", declared=floats(2)), Value(1, "y", 0, declared=floats(2))]
    nodes = [Node(0, "", OpKind("onnx", "LeakyRelu", "", 16), (0,), (1,), {"alpha": 2})]
    model = to_proto(Graph.build(Header("onnx"), nodes, values, [Block(0, "", (0,), (1, 1, 0))]))
    assert model.graph.node[0].attribute[0].type == AttributeProto.FLOAT
    assert len({entry.name for entry in model.graph.output}) == 3
    assert [result.tolist() for result in run(model, x=X)] == [[1, -4], [1, -4], [1, -2]]


def test_a_changed_attribute():
    graph = read_model(parse("g (float[2] x) => (float[2] y) { y = LeakyRelu <alpha = 0.5> (x) }"))
    draft = Draft(graph)
    draft.put_node(0, graph.nodes[0]._replace(attrs={"alpha": np.float32(3)}))
    assert run(to_proto(draft.freeze()), x=X)[0].tolist() == [1, -6]


def test_ir_version_3_gains_an_initializer():
    model = parse("g (float[2] x) => (float[2] y) { a = Neg(x) y = Add(a, x) }", 3, 8)
    model = to_proto(fold(read_model(model), "Neg", X))
    assert model.ir_version == 3
    assert run(model, x=X)[0].tolist() == [2, -4]


def test_a_body_of_ir_version_3_gains_an_initializer():
    model = branching()
    model.ir_version, model.opset_import[0].version = 3, 8
    model = to_proto(fold(fold(read_model(model), "Abs", X * 3), "Neg", X))
    assert [entry.name for entry in model.graph.input] == ["c", "x"]
    assert run(model, c=np.array(True), x=X)[0].tolist() == [3, -6]


def test_a_function_gains_an_initializer():
    model = parse("""g (float[2] x) => (float[2] y) { y = my.F(x) }
        <domain: "my", opset_import: ["": 21]> F (p) => (q) { a = Neg(p) q = Add(a, p) }""")
    assert run(to_proto(fold(read_model(model), "Neg", X)), x=X)[0].tolist() == [2, -4]


def test_inferred_types_keep_only_the_inputs_symbols():
    graph = with_facts(read_model(parse(CHAIN)), a=floats("n"), b=floats("made_up"), y=floats("n"))
    model = to_proto(graph)
    assert types_in(model) == {"x": "f32[n]", "a": "f32[n]", "b": "f32[?]", "y": "f32[?]"}
    assert run(model, x=X)[0].tolist() == [0, 2]


def test_a_shape_that_rests_on_a_stored_one_does_not_spread():
    shown = with_facts(read_model(parse(CHAIN)), a=floats(5), b=floats(5))
    types = types_in(to_proto(replace(shown, inference=Inference())))
    assert (types["a"], types["b"]) == ("f32[...]", "f32[5]")


def test_a_shape_without_an_element_type_is_left_out():
    assert "a" not in types_in(to_proto(with_facts(read_model(parse(CHAIN)), a=Type(None, Shape([2])))))


def test_input_shapes_set_by_the_user_reach_the_interface():
    graph = with_facts(read_model(parse(CHAIN)), x=floats(2), y=floats(2))
    model = to_proto(
        replace(graph, inference=replace(graph.inference, inputs={graph.main.inputs[0]: floats(2)}))
    )
    assert types_in(model) == {"x": "f32[2]", "b": "f32[...]", "y": "f32[2]"}
    assert run(model, x=X)[0].tolist() == [0, 2]


def test_a_size_given_to_a_symbol_reaches_every_input():
    graph = read_model(
        parse("g (float[n] x, float[n, ?] z) => (float[?, n] y) { t = Transpose(z) y = Add(x, t) }")
    )
    types = types_in(to_proto(infer(graph, {"x": [2]})))
    assert types == {"x": "f32[2]", "z": "f32[2, ?]", "t": "f32[?, 2]", "y": "f32[?, 2]"}


@pytest.mark.parametrize(("kernel", "shape"), [(1, "f32[...]"), (3, "f32[1, 1, 2]")])
def test_shapes_that_the_checker_miscounts_are_left_out(kernel, shape):
    model = parse(f"""g (float[1, 1, 4] x) => (float[?, ?, ?] y) {{
        p = MaxPool <kernel_shape = [{kernel}], strides = [2], ceil_mode = 1> (x)
        a = Neg(p)
        y = Abs(a)
    }}""")
    model = to_proto(infer(read_model(model)))
    assert types_in(model)["a"] == shape
    assert run(model, x=np.ones((1, 1, 4), "f4"))[0].shape == (1, 1, 2)


def test_variables_are_refused():
    graph = read_model(parse(CHAIN))
    draft = Draft(graph)
    draft.put_node(0, graph.nodes[0]._replace(kind=OpKind("openvino", "ReadValue", "", 6)))
    with pytest.raises(ModelError, match=r"ReadValue.*make_stateless"):
        to_proto(draft.freeze())


def test_ir_version_3_runs_with_an_initializer_listed_before_its_input():
    model = parse("g (float[2] w = {1, 2}, float[2] x) => (float[2] y) { y = Sub(x, w) }", 3, 8)
    with explorer.Runner(model) as runner:
        assert runner.infer({"x": X})["y"].tolist() == run(model, x=X)[0].tolist() == [0, -4]
