"""Passes and inference on graphs whose meaning goes beyond dataflow."""

import numpy as np
import pytest

import explorer
from explorer.dialects.tensorflow.serializer import serialize
from explorer.ir.types import Shape
from tests.dialects.tensorflow.models import F32, Net, branching, calling, counting, growing_loop


def ops(graph):
    return [node.op for node in graph.nodes]


def after_every_pass(net):
    session = explorer.explore(net.proto)
    for name in explorer.list_passes("onnx").keys() & explorer.list_passes("tensorflow").keys():
        session.apply(explorer.list_passes("onnx")[name])
    session.run()
    return session


def test_a_loop_gets_the_shape_that_holds_at_every_iteration():
    graph = explorer.load(growing_loop().proto).infer_shapes()
    rows, columns = graph.value("y").shape
    assert not isinstance(rows, int)
    assert columns == 4
    assert graph.value("i").shape == ()
    assert not graph.problems


def test_no_pass_takes_a_constant_out_of_its_branch():
    graph = after_every_pass(branching()).graph
    assert {"Mul", "Sub", "Switch", "Merge", "EltwiseAdd"} <= set(ops(graph))
    assert sum(bool(node.controls) for node in graph.ir.nodes) == 4


def test_no_pass_changes_the_inside_of_a_loop():
    net = growing_loop()
    before, after = explorer.load(net.proto), after_every_pass(net).graph
    inside = [op for op in ops(before) if op not in ("Placeholder", "Relu", "Const")]
    assert sorted(op for op in ops(after) if op in inside) == sorted(inside)
    assert {"Pull", "ReLU"} <= set(ops(after))


@pytest.mark.parametrize("resource", [False, True])
def test_variables_are_listed_and_keep_their_writers(resource):
    graph = after_every_pass(counting(resource)).graph
    (variable,) = graph.variables.values()
    assert (variable.dtype, variable.shape, len(variable.readers), len(variable.writers)) == (F32, (2,), 1, 2)
    assert graph.value("y").shape == (2,)


def test_folding_a_known_shape_does_not_lose_an_update():
    net = Net()
    total = net.VariableV2(dtype=F32, shape=Shape([2]))
    net.Shape(net.Neg(net.AssignAdd(total, net.input("x", 2))), name="y")
    assert after_every_pass(net).graph.value("y").producer.op == "Shape"


def test_a_variable_that_is_only_read_starts_from_its_initializer():
    net = Net()
    scale = net.VariableV2(name="scale", dtype=F32, shape=Shape([2]))
    net.Assign(scale, [2.0, 3.0], name="scale/Assign")
    net.Mul(net.Identity(scale), net.input("x", 2), name="y")
    with explorer.Runner(explorer.load(net.proto)) as runner:
        assert runner.infer({"x": np.float32([1, 1])})["y"].tolist() == [2, 3]
        runner.state["scale"] = np.float32([4, 5])
        assert runner.infer({"x": np.float32([1, 1])})["y"].tolist() == [4, 5]


def test_calls_are_inlined_and_idle_control_edges_go():
    net = calling()
    net.Identity("y", f"^{net.NoOp('^' + net.nodes[1].name)}", name="z")
    session = explorer.explore(net.proto)
    session.run()
    assert sorted(ops(session.graph)) == ["EltwiseAdd", "Neg", "Pull", "Push", "ReLU", "ReLU"]
    with explorer.Runner(session.graph) as runner:
        assert runner.infer({"x": np.float32([-1, 0, 2])})["z"].tolist() == [1, 0, 2]


@pytest.mark.parametrize(("size", "shape"), [(3, (3,)), (1, (3,)), (2, ()), ("n", None)])
def test_a_lenient_equal_is_a_scalar_where_shapes_do_not_broadcast(size, shape):
    net = Net()
    net.Equal(net.Placeholder(name="x", dtype=F32), [1.0, 2.0, 3.0], incompatible_shape_error=False, name="y")
    graph = explorer.load(net.proto).infer_shapes(inputs={"x": [size]})
    assert (graph.value("y").shape, list(graph.problems)) == (shape, [])


def test_a_truncating_cast_is_not_folded_by_rounding():
    net = Net()
    net.Cast([1.9999], SrcT=F32, DstT=np.dtype("f2"), Truncate=True, name="y")
    graph = explorer.load(net.proto).infer_shapes().ir
    assert graph.facts[graph.find_value("y").id].content is None


def test_a_reshape_never_gets_a_zero_for_a_copied_size():
    net = Net()
    x = net.Placeholder(name="x", dtype=F32, shape=None)
    net.Squeeze(net.Reshape(x, [-1, 1, 2, 3]), squeeze_dims=(1,))
    graph = explorer.load(net.proto).infer_shapes(inputs={"x": ["n", 6]})
    session = explorer.explore(graph, pipeline=["simplify_shapes", "merge_reshapes"])
    session.run()
    assert not session.diff(0, 2)


@pytest.mark.parametrize("op", ["ReadFile", "PyFuncStateless", "FIFOQueueV2"])
def test_an_op_that_reaches_outside_the_graph_is_never_run(op, tmp_path):
    net = Net()
    made = net.op(op, *[net.constant(np.array(str(tmp_path / "file")))] * (op == "ReadFile"))
    net.Identity(net.input("x"), f"^{made}")
    with (
        explorer.Runner(explorer.load(net.proto)) as runner,
        pytest.raises(explorer.ExplorerError, match="never run"),
    ):
        runner.infer()


def test_a_function_that_is_no_body_is_not_handed_to_the_runtime():
    net = calling()
    net.function("unseen", "a", lambda a: net.ReadFile(a) + ":contents:0")
    written = serialize(explorer.load(net.proto).ir, to_run=True).proto
    assert {each.signature.name for each in written.library.function} == {"inner", "outer"}


def test_a_default_is_used_unless_it_is_fed_and_is_never_folded():
    net = Net()
    scale = net.PlaceholderWithDefault(2.0, name="scale", dtype=F32, shape=Shape())
    net.Mul(net.input("x", 2), net.Neg(scale), name="y")
    with explorer.Runner(after_every_pass(net).graph) as runner:
        results = [
            runner.infer({"x": np.float32([1, 2]), **fed})["y"].tolist() for fed in ({}, {"scale": 3.0})
        ]
    assert results == [[-2, -4], [-3, -6]]


@pytest.mark.without_framework("tensorflow")
def test_without_tensorflow_a_graph_that_needs_it_is_undecided_and_names_the_extra():
    session = explorer.explore(counting(True).proto)
    session.step()
    report = session.verify()
    assert report.verdict == "undecided"
    assert "`tensorflow` extra" in report.steps[0].reason


def test_a_pass_that_a_config_calls_leaves_a_branch_alone_too(tmp_path):
    config = tmp_path / "config.json"
    config.write_text('[{"id": "eliminate_identities", "match_kind": "general"}]')
    session = explorer.explore(branching().proto, [])
    direct = session.apply("eliminate_identities").graph
    session.undo()
    assert ops(session.apply("transformations_config", path=config).graph) == ops(direct)
    assert "Identity" in ops(direct)
