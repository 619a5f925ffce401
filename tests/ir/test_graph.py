import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import explorer
from explorer import GraphBuilder
from explorer.ir.diff import diff_graphs
from explorer.ir.draft import Draft
from explorer.ir.extract import extract
from explorer.ir.table import Table, TableDraft
from explorer.ir.tensor import Tensor
from explorer.ir.types import Type
from explorer.ir.validate import validate


@given(st.lists(st.lists(st.tuples(st.integers(0, 400), st.none() | st.text("ab", min_size=2)), max_size=9)))
def test_table_snapshots_behave_like_copied_dicts(rounds):
    draft, model, snapshots = TableDraft(Table(["first"])), {0: "first"}, []
    for edits in [[], *rounds]:
        for key, entry in edits:
            draft.put(key, entry)
            model = {**model, key: entry}
        snapshots.append((draft.freeze(), model))
    first, start = snapshots[0]
    for table, expected in snapshots:
        assert list(table) == [expected[key] for key in sorted(expected) if expected[key] is not None]
        assert set(table.changed_keys(first)) == {
            key for key in expected if expected[key] is not start.get(key)
        }


def test_an_unknown_dtype_is_not_float64():
    assert Type(np.dtype(float)) != Type()
    assert Type() != Type(np.dtype(float))


def test_tensors_compare_bit_for_bit():
    assert not Tensor.of([0.0]).same_content(Tensor.of([-0.0]))
    assert Tensor.of([np.nan]).same_content(Tensor.of([np.nan]))


def test_a_deep_chain_needs_no_recursion():
    b = GraphBuilder()
    x = b.input("x", "f32", [1])
    for _ in range(5000):
        x = b.op("Neg", x)
    b.output(b.op("Abs", b.op("Identity", x)), "y")
    assert len(explorer.explore(b.build()).run().graph.nodes) == 5001


def test_extract_cuts_at_the_given_values():
    graph = explorer.examples.conv_net().infer_shapes()
    start, end = graph.value("block1/Relu"), graph.value("block2/Conv")
    part = explorer.Graph(extract(graph.ir, [end.id], [start.id]))
    validate(part.ir)
    assert [node.op for node in part.nodes] == ["MaxPool", "Pad", "Conv"]
    assert [(value.name, value.type) for value in part.inputs] == [(start.name, start.type)]


def test_the_public_view_of_a_graph():
    graph = explorer.examples.accumulator()
    add = graph.node("Add")
    assert [value.name for value in add.inputs] == ["read_total", "x"]
    assert [node.op for node in add.outputs[0].consumers] == ["Assign", "Result"]
    assert graph.value("sum").producer == add
    total = graph.variables["total"]
    assert (total.dtype, total.shape, total.readers[0].op, total.writers[0].op) == (
        "f4",
        (1, 4),
        "ReadValue",
        "Assign",
    )
    network = graph.to_networkx()
    assert (network.number_of_nodes(), network.number_of_edges()) == (6, 5)
    with pytest.raises(explorer.ExplorerError, match="no value named 'nope'"):
        graph.value("nope")


def test_a_built_graph_saves_with_the_output_types_that_onnx_demands(tmp_path):
    import onnx

    b = GraphBuilder()
    b.output(b.op("Relu", b.input("x", "f16", ["n"])), "y")
    b.build().save(tmp_path / "built.onnx")
    onnx.checker.check_model(tmp_path / "built.onnx", full_check=True)
    assert repr(explorer.load(tmp_path / "built.onnx").outputs[0]) == "%y: f16[n]"


def test_the_builder_never_gives_a_name_twice():
    b = GraphBuilder()
    x = b.input("x", "f32", [2])
    for name in "a_1", "a", "a", "a_1":
        x = b.op("Relu", x, name=name)
    b.output(x)
    assert len({node.name for node in b.build().nodes}) == 4


def test_a_node_of_another_model_has_no_origin():
    session = explorer.explore(explorer.examples.conv_net())
    with pytest.raises(explorer.ExplorerError, match="does not hold the node"):
        session.origin(explorer.examples.accumulator().nodes[0])


def test_a_diff_sees_swapped_branches_and_a_rewired_body():
    b = GraphBuilder()
    x, then, otherwise = b.input("x", "f32", [2]), b.body(), b.body()
    spare = then.op("Abs", x)
    then.output(then.op("Neg", spare))
    otherwise.output(otherwise.op("Relu", x))
    b.output(b.op("If", b.input("c", "bool", []), then_branch=then, else_branch=otherwise))
    graph = b.build().ir
    (node,) = graph.order()
    swapped, rewired = Draft(graph), Draft(graph)
    swapped.put_node(
        node.id, node._replace(bodies=dict(zip(node.bodies, reversed(node.bodies.values()), strict=True)))
    )
    body = graph.blocks[node.bodies["then_branch"]]
    rewired.put_block(body.id, body._replace(outputs=(spare.id,)))
    assert diff_graphs(graph, swapped.freeze()).changed == (node.id,)
    assert diff_graphs(graph, rewired.freeze()).changed == (node.id,)
