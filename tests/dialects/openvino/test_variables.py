import random
from dataclasses import replace

import numpy as np
import openvino.opset15 as op
import pytest

import explorer
from explorer.dialects.files import read_model
from explorer.ir import dims
from explorer.ir.draft import Draft
from explorer.ir.table import Table
from explorer.ir.variables import variables
from explorer.ops.apply import proven_fact
from explorer.shapes import state as state_inference
from explorer.shapes.infer import infer
from tests.dialects.openvino.models import dim, filled, graph_of, ints, model_of, parameter, scalar, variable
from tests.dialects.openvino.truth import by_rules_alone, exposing_runner, name_tensors
from tests.helpers.shape_truth import wrong_facts
from tests.helpers.shared import shared_file


def caches(*updates):
    """A model with a variable f32[?, ?] for each function, which gives its next value from (read, x)."""
    x = parameter("x", [-1, -1])
    states = [variable(f"v{index}", [-1, -1]) for index in range(len(updates))]
    written = [
        update(op.read_value(filled(dim(x, 0), 0), state), x)
        for update, state in zip(updates, states, strict=True)
    ]
    return model_of(written, [x], map(op.assign, written, states))


def append(read, x):
    return op.concat([read, x], 1)


def reorder_and_append(read, x):
    return append(op.gather(read, filled(dim(x, 0), dtype=np.int32), scalar(0)), x)


def append_twice(read, x):
    return op.concat([read, x, x], 1)


def append_one(read, x):
    return append(read, filled(dim(x, 0), 1))


def keep_last_four(read, x):
    return op.slice(append(read, x), ints(-4), ints(2**31 - 1), ints(1), ints(1))


def overwrite(read, x):
    return op.add(x, op.reduce_sum(read, ints(0, 1)))


def shapes_of(graph):
    return [repr(each.shape) for each in graph.variables.values()]


def by_id(model):
    found = explorer.load(model).infer_shapes().variables
    return [repr(found[name].shape) for name in sorted(found)]


def test_caches_that_grow_alike_share_a_symbol():
    first, second, third = by_id(caches(append, append_twice, append))
    assert first == third != second
    assert {first, second} == {"[x_0, past]", "[x_0, past_2]"}


def test_a_batch_that_is_reordered_need_not_be_this_calls():
    assert by_id(caches(reorder_and_append, reorder_and_append)) == ["[batch, past]"] * 2


def test_keys_and_values_are_as_long_as_each_other():
    x, position = parameter("x", [1, -1, 4]), parameter("position", [1, -1, 1])
    states = [variable(name, [1, -1, 4]) for name in "kv"]
    new = op.add(x, position), x
    k, v = (op.concat([op.read_value(filled(1, 0, 4), s), n], 1) for s, n in zip(states, new, strict=True))
    for output, expected in (op.scaled_dot_product_attention(x, k, v), 1), (op.concat([k, v], 1), 2):
        assert len(set(by_id(model_of([output], [x, position], map(op.assign, (k, v), states))))) == expected


@pytest.mark.parametrize("seed", range(12))
def test_facts_hold_on_every_inference(seed):
    rng = random.Random(seed)
    updates = rng.choices(
        [append, reorder_and_append, append_twice, append_one, keep_last_four, overwrite], k=3
    )
    free_batch = set(updates) <= {reorder_and_append, overwrite}
    model = caches(*updates)
    ports = name_tensors(model)
    graph, run = by_rules_alone(read_model(model)), exposing_runner(model, ports)
    assert not graph.problems
    for _ in range(5):
        x = np.ones((rng.randint(1, 3) if free_batch else 2, rng.randint(1, 3)), np.float32)
        assert not wrong_facts(graph, run({"x": x}))


def test_an_edit_that_changes_growth_is_followed():
    graph = infer(read_model(caches(append, append)))
    concat = graph.producer(graph.main.outputs[0])
    draft = Draft(graph)
    draft.put_node(concat.id, concat._replace(inputs=(*concat.inputs, concat.inputs[1])))
    assert len(set(graph.inference.pinned.values())) == 1
    assert len(set(infer(draft.freeze()).inference.pinned.values())) == 2
    assert infer(graph).facts is graph.facts


def test_a_broadcast_is_not_taken_for_a_maximum():
    a, b = parameter("a", [-1]), parameter("b", [-1])
    states = [variable(name, [-1]) for name in "uv"]
    added = op.add(a, b), filled(op.maximum(dim(a, 0), dim(b, 0)))  # They differ for sizes 0 and 1.
    grown = [op.concat([op.read_value(filled(0), s), new], 0) for s, new in zip(states, added, strict=True)]
    assert len(set(by_id(model_of(grown, [a, b], map(op.assign, grown, states))))) == 2


def test_an_edit_rechecks_only_the_variables_that_it_touches(monkeypatch):
    graph, checked = infer(read_model(caches(append, append, append))), []
    monkeypatch.setattr(state_inference, "variable_problems", lambda _, each: checked.append(each.id) or ())
    draft, writer = Draft(graph), graph.nodes[variables(graph)["v1"].writers[0]]
    draft.put_node(writer.id, writer._replace(name="renamed"))
    infer(draft.freeze())
    assert checked == ["v1"]


@pytest.mark.parametrize("seed", range(20))
def test_after_random_edits_variables_are_as_from_a_fresh_start(seed):
    rng = random.Random(seed)
    graph = infer(read_model(caches(*rng.choices([append, append_twice, append_one, overwrite], k=3))))
    for _ in range(4):
        draft, node = Draft(graph), rng.choice([node for node in graph.nodes if node.inputs])
        if node.op == "Assign" and rng.random() < 0.5:
            draft.put_node(node.id, node._replace(attrs={"variable_id": rng.choice(["v0", "other"])}))
        else:
            draft.put_node(node.id, node._replace(inputs=(graph.main.inputs[0], *node.inputs[1:])))
        graph = infer(draft.freeze())
        fresh = infer(replace(graph, facts=Table(), inference=None, problems=()))
        assert graph.inference.pinned == fresh.inference.pinned
        assert {(p.kind, p.node) for p in graph.problems} == {(p.kind, p.node) for p in fresh.problems}


def test_a_long_chain_of_variables_that_feed_each_other():
    x = parameter("x", [-1])
    states = [variable(f"v{index}", [-1]) for index in range(20)]
    reads = [op.read_value(filled(1), state) for state in states]
    written = [op.relu(each) for each in (x, *reads[:-1])]
    graph = explorer.load(model_of([reads[-1]], [x], map(op.assign, written, states))).infer_shapes()
    assert len(set(shapes_of(graph))) == 20


def one_variable(stated, initial, written=None, *, opset=6, dialect="openvino", dtype="f32"):
    b = explorer.GraphBuilder(dialect)
    first = None if initial is None else b.input("first", "f32", initial)
    read = b.read_value("state", first, dtype=None if stated is None else dtype, shape=stated, opset=opset)
    new = read if written is None else b.op("Concat", read, b.input("more", "f32", written), axis=0)
    b.assign("state", new, opset=opset)
    b.output(new, "out")
    return b.build()


@pytest.mark.parametrize("dialect", ["openvino", "onnx"])
@pytest.mark.parametrize(
    ("stated", "initial", "written", "opset", "rule", "shape", "fault"),
    [
        ([None, 4], [1, 4], None, 6, "relax", "[batch, 4]", None),
        ([None, 4], [1, 4], None, 6, "merge", "[1, 4]", None),
        (
            [1, 4],
            ["n", 4],
            None,
            6,
            "relax",
            "[1, 4]",
            r"f32[1, 4], but its initial value 'first' is f32[n, 4]",
        ),
        ([1, 4], ["n", 4], None, 6, "merge", "[1, 4]", None),
        ([2, 4], [3, 4], None, 6, "merge", None, "f32[2, 4], but its initial value 'first' is f32[3, 4]"),
        ([None, 4], None, ["n", 4], 6, "relax", "[past, 4]", None),
        (
            [2, 4],
            None,
            [1, 4],
            6,
            "relax",
            "[2, 4]",
            "is f32[3, 4], but ReadValue 'read_state' has 'state' as f32[2, 4]",
        ),
        (None, [2, 4], None, 6, "relax", "[2, 4]", None),
        (None, [2, 4], ["n", 4], 6, "relax", "[past, 4]", None),
        (None, [2, 4], None, 3, "relax", "[2, 4]", None),
        (None, [2, 4], [1, 4], 3, "relax", None, "has 'state' as f32[2, 4]"),
        (None, None, None, 3, "relax", None, "has no initial value"),
    ],
)
def test_rules(stated, initial, written, opset, rule, shape, fault, dialect):
    graph = one_variable(stated, initial, written, opset=opset, dialect=dialect).infer_shapes(
        variable_rule=rule
    )
    assert shape is None or shapes_of(graph) == [shape]
    assert [(each.kind, fault in each.message) for each in graph.problems[:1]] == [("variable", True)] * bool(
        fault
    )


def test_openvino_too_refuses_an_initial_value_wider_than_its_variable():
    with pytest.raises(RuntimeError, match="relax"):
        op.read_value(parameter("first", [-1, 4]), variable("state", [1, 4]))


def test_nodes_without_their_partners():
    b = explorer.GraphBuilder("openvino")
    x = b.input("x", "f32", [2])
    b.output(b.read_value("unwritten", x), "y")
    b.assign("unread", x)
    b.output(b.read_value("apart", x, opset=3), "z")
    b.assign("apart", x, opset=3)
    b.output(b.read_value("typed", x, dtype="i32", shape=[2]), "w")
    b.assign("typed", x)
    graph = b.build().infer_shapes()
    assert [str(problem) for problem in graph.problems] == [
        "ReadValue 'read_unwritten' reads the variable 'unwritten', which no Assign writes",
        "Assign 'assign_unread' writes the variable 'unread', which no ReadValue reads",
        "Assign 'assign_apart' does not depend on ReadValue 'read_apart'; before opset 6 it has to, to find "
        "the variable 'apart'",
        "ReadValue 'read_typed' declares 'typed' as i32[2], but its initial value 'x' is f32[2]",
        "Assign 'assign_typed' stores 'x', which is f32[2], but ReadValue 'read_typed' has 'typed' as i32[2]",
    ]
    assert graph.infer_shapes().problems == graph.problems


def test_the_merge_rule_proves_nothing_and_can_be_left():
    graph = read_model(caches(append))
    read = graph.nodes[variables(graph)["v0"].readers[0]].outputs[0]
    merged = infer(graph, variable_rule="merge")
    assert repr(merged.type(read)) == "f32[x_0, 0]"
    assert not any(map(dims.is_resolved, proven_fact(merged, read).type.shape))
    assert repr(infer(merged, variable_rule="relax").type(read)) == "f32[x_0, past]"
    with pytest.raises(explorer.ExplorerError, match="'relax' or 'merge'"):
        infer(graph, variable_rule="latest")


@pytest.mark.parametrize("rule", ["relax", "merge"])
def test_passes_keep_state(rule):
    x = parameter("x", [1, 2])
    states = [variable(name, [1, -1]) for name in ("seen", "unseen")]
    empty = op.constant(np.zeros((1, 0), np.float32))
    reads = [op.read_value(empty, state) for state in states]
    sinks = [op.assign(append(read, x), state) for read, state in zip(reads, states, strict=True)]
    session = explorer.explore(model_of([op.shape_of(reads[0])], [x], sinks))
    session.apply("infer_shapes", variable_rule=rule)
    session.run()
    assert [(len(each.readers), len(each.writers)) for each in session.graph.variables.values()] == [
        (1, 1)
    ] * 2
    with explorer.Runner(session.graph) as runner:
        lengths = [runner.infer({"x": np.ones((1, 2), np.float32)})["out0"][1] for _ in range(3)]
    assert lengths == [0, 2, 4]


def test_bounds_are_kept():
    x, state = parameter("x", [1]), variable("state", "[..8]")
    read = op.read_value(filled(0), state)
    graph = infer(graph_of([read], [x], [op.assign(op.concat([read, x], 0), state)]))
    assert dims.bounds(graph.type(graph.main.outputs[0]).shape[0]) == (0, 8)


def test_the_example_decoder():
    assert set(shapes_of(explorer.examples.tiny_decoder().infer_shapes())) == {"[1, 2, past, 8]"}


def test_old_variables_without_weights():
    graph = explorer.load(shared_file("corpus/openvino_ir/rm_lstm4f.xml"))
    for each in graph, graph.infer_shapes():
        assert sorted(shapes_of(each)) == ["[1, 200]", "[1, 200]", "[1, 512]", "[1, 512]"]
        assert [problem.kind for problem in each.problems] == ["weights"]
