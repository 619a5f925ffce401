import itertools

import numpy as np
import pytest

import explorer
from explorer.api.config import config_entry, replacement
from explorer.ir.validate import validate
from tests.passes.config.models import applied, blocks, config, points, scope, working

DIALECTS = pytest.mark.parametrize(("dialect", "suffix"), [("onnx", ".onnx"), ("openvino", ".xml")])
X = {"x": np.linspace(-2, 2, 8, dtype=np.float32).reshape(2, 4)}


def run(graph):
    with explorer.Runner(graph) as runner:
        return next(iter(runner.infer(X).values()))


def test_it_is_first_in_the_pipeline_and_skipped_without_a_path(tmp_path):
    step = explorer.explore(blocks()).step()
    assert (step.name, step.skipped) == ("transformations_config", "no transformations config was given")
    session = explorer.explore(blocks(), transformations_config=config(tmp_path, scope("b1", op="Block")))
    session.run()
    assert session.graph.nodes[0].op == "Block"
    assert session.verify().verdict == "equal"


@DIALECTS
def test_each_match_becomes_one_node_that_keeps_its_sub_graph(dialect, suffix, tmp_path):
    attributes = {"alpha": 0.5, "mode": "fast", "sizes": [1, 2.5], "masks": [[1], [2]]}
    entry = scope("b1", "b2", op="Block", custom_attributes=attributes)
    session = applied(blocks(dialect), tmp_path, entry)
    assert len(session.steps[1].rewrites) == 2
    assert session.verify().verdict == "equal"
    session.graph.save(tmp_path / f"model{suffix}")
    for graph in session.graph, explorer.load(tmp_path / f"model{suffix}"):
        validate(graph.ir)
        assert working(graph.nodes) == ["b1", "b10/scale", "b10/act", "b10/out", "b2"]
        node = graph.node("b1")
        expected = {"alpha": 0.5, "mode": "fast", "sizes": (1.0, 2.5), "masks": "[[1], [2]]"}
        assert (node.op, {name: node.attrs[name] for name in expected}) == ("Block", expected)
        assert working(node.bodies["body"].nodes) == ["b1/scale", "b1/act", "b1/out"]
        assert graph.infer_shapes({"x": [7, 4]}).outputs[0].shape == (7, 4)
        np.testing.assert_allclose(run(graph), run(blocks(dialect)))


def test_an_op_of_the_format_is_that_op_and_is_verified_as_such(tmp_path):
    entry = points(["b1/act"], ["b1/act"], op="LeakyRelu")
    session = applied(blocks(), tmp_path, entry | {"custom_attributes": {"alpha": 0.0}})
    assert session.graph.node("Span").domain == ""
    assert session.verify().verdict == "equal"
    assert applied(blocks(), tmp_path, entry | {"op": "Tanh"}).verify().verdict == "different"


def test_no_selection_is_ever_severed_or_made_cyclic(tmp_path):
    graph = blocks(names=("a", "b"))
    expected, declined = run(graph), 0
    for size in 2, 3:
        for chosen in itertools.combinations(working(graph.nodes), size):
            step = applied(graph, tmp_path, config_entry(graph, chosen, op="Part")).steps[-1]
            validate(step.graph.ir)
            np.testing.assert_allclose(run(step.graph), expected)
            assert bool(step.diff) != any("cycle" in each.reason for each in step.declined)
            declined += not step.diff
    assert 0 < declined < 35


def test_two_matches_that_would_need_each_other_are_not_both_replaced(tmp_path):
    b = explorer.GraphBuilder()
    x = b.input("x", "f32", [2, 4])
    p, q = b.op("Relu", x, name="p/first"), b.op("Tanh", x, name="q/first")
    b.output(b.op("Add", b.op("Neg", q, name="p/second"), b.op("Abs", p, name="q/second")), "y")
    step = applied(b.build(), tmp_path, scope("p", "q", op="Part")).steps[-1]
    validate(step.graph.ir)
    assert (len(step.rewrites), len(step.declined)) == (1, 1)


def test_a_match_may_hold_a_branch_an_earlier_match_and_a_shared_constant(tmp_path):
    b = explorer.GraphBuilder()
    x, shared = b.input("x", "f32", [2, 4]), b.constant(np.float32(3), "shared")
    with b.scope("outer"):
        with b.scope("inner"):
            scaled = b.op("Mul", b.op("Relu", x), shared)
        then, otherwise = b.body(), b.body()
        then.output(then.op("Add", scaled, x))
        otherwise.output(otherwise.op("Sub", shared, scaled))
        test = b.op("Greater", b.op("ReduceMax", x, keepdims=0), shared)
        chosen = b.op("If", test, then_branch=then, else_branch=otherwise)
    b.output(b.op("Add", chosen, shared), "y")
    session = applied(b.build(), tmp_path, scope("outer/inner", op="Inner"), scope("outer", op="Outer"))
    validate(session.graph.ir)
    assert [node.op for node in session.graph.nodes] == ["Outer", "Add"]
    assert session.graph.outputs[0].shape == (2, 4)
    assert session.verify([X, {"x": X["x"] * 5}]).verdict == "equal"


def test_variables_stay_outside_a_match(tmp_path):
    b = explorer.GraphBuilder("openvino")
    x = b.input("x", "f32", [2, 4])
    with b.scope("cell"):
        total = b.op("Add", b.read_value("sum", dtype="f32", shape=[2, 4]), x)
        b.assign("sum", total)
    b.output(total, "y")
    session = applied(b.build(), tmp_path, scope("cell", op="Cell"))
    assert {"ReadValue", "Cell", "Assign"} <= {node.op for node in session.graph.nodes}
    assert session.verify().verdict == "equal"


def test_an_entry_with_no_pass_says_so(tmp_path):
    (declined,) = applied(blocks(), tmp_path, scope("b1")).steps[-1].declined
    assert "'Block' has no 'op', and no pass of that name" in declined.reason


def test_a_replacement_gets_each_match_and_the_custom_attributes(tmp_path):
    @replacement("Block")
    def scale_only(match):
        return match.op("Mul", match.inputs[0], match.custom_attributes["factor"])

    session = applied(blocks(), tmp_path, scope("b1", "b10", "b2", custom_attributes={"factor": 2.0}))
    assert [node.op for node in session.graph.nodes] == ["Mul"] * 3
    assert len(session.steps[-1].rewrites) == 3
    np.testing.assert_allclose(run(session.graph), X["x"] * 8)


def test_a_replacement_may_bypass_neighbouring_matches(tmp_path):
    replacement("Block")(lambda match: match.inputs[0])
    assert working(applied(blocks(), tmp_path, scope("b1", "b10")).graph.nodes) == [
        "b2/scale",
        "b2/act",
        "b2/out",
    ]


def test_a_general_entry_gets_the_whole_graph(tmp_path):
    replacement("Tail")(lambda match: match.op(match.custom_attributes["op"], match.outputs[0]))
    entry = {"id": "Tail", "match_kind": "general", "custom_attributes": {"op": "Neg"}}
    np.testing.assert_allclose(run(applied(blocks(), tmp_path, entry).graph), -run(blocks()))


def test_an_ordinary_pass_sees_only_the_matched_nodes_and_takes_options(tmp_path):
    @explorer.rewrite("Relu(x)", name="Block")
    def leaky(match, x, *, alpha=0.01):
        return match.op("LeakyRelu", x, alpha=alpha)

    graph = applied(blocks(), tmp_path, scope("b10", custom_attributes={"alpha": 0.25, "other": 1})).graph
    assert [dict(node.attrs) for node in graph.nodes if node.op == "LeakyRelu"] == [{"alpha": 0.25}]
    assert sum(node.op == "Relu" for node in graph.nodes) == 2
