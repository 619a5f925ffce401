"""Slips in a call, and the things that people do with any Python object."""

import copy
import json
import pickle
from functools import partial

import numpy as np
import pytest

import explorer
from explorer import ExplorerError, examples

WRONG = [None, 1.5, -1, "", "a\0b", "~nobody/a", b"a", [None], {1: 2}, object(), np.zeros(3), float("nan")]
CALLS = """
load(x)
explore(x)
explore(graph, x)
explore(graph, device=x)
Runner(graph, budget=x)
Runner(graph, misspelt=x)
Runner(graph, python=x).infer()
Runner(graph, extensions=x).infer()
compare(x)
compare(graph, x)
trace(graph, x)
get_pass(x)
list_passes(x)
draw_order(x)
GraphBuilder(x)
GraphBuilder(opset=x)
GraphBuilder().input("a", "f32", x)
GraphBuilder().op(x)
session.apply(x)
session.apply("fold_constants", at=x)
session.apply("infer_shapes", inputs=x)
session.apply("make_stateful", pairs=x)
session.goto(x)
session.switch(x)
session.diff(x, 0)
session.origin(x)
session.verify(x)
session.verify(seed=x)
session.verify(misspelt=x)
session.reduce(x)
setattr(session, "pipeline", x)
graph.value(x)
graph.node(x)
graph.search(x)
graph.producers(x)
graph.consumers(graph.nodes[0], x)
graph.extract(x)
graph.why(x)
graph.save(x)
graph.infer_shapes(x)
graph.inputs[0].shape.evaluate(x)
graph.inputs[0].shape.evaluate({"n": x})
runner.infer(x)
runner.infer({"x": x})
runner.infer(watch=x)
runner.state[x]
runner.reset(x)
runner.restore(x)
runner.rewind(x)
runner.generate_inputs(x)
"""


@pytest.mark.parametrize("call", CALLS.strip().splitlines())
def test_a_wrong_argument_is_refused_and_changes_nothing(call, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    graph = examples.accumulator()
    refused = 0
    for wrong in WRONG:
        session = explorer.explore(graph)
        names = {"graph": graph, "session": session, "runner": session.runner, "x": wrong}
        try:
            eval(call, vars(explorer) | names)
        except ExplorerError:
            refused += 1
            assert (len(session.steps), session.graph, len(session.runner.history)) == (1, graph, 0)
    assert refused >= 7


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda graph: explorer.load(""), "'' is not a path"),
        (lambda graph: graph.save(None), "a path is text or a pathlib.Path, not None"),
        (lambda graph: explorer.list_passes("onxx"), "no dialect 'onxx'; choose from onnx, "),
        (lambda graph: explorer.explore(graph).verify(tolerance=1), "no option 'tolerance'.*rtol"),
        (lambda graph: explorer.GraphBuilder().input("x", "f32", [1, 2.5]), "the dim 2.5"),
    ],
)
def test_the_message_names_the_slip(call, message):
    with pytest.raises(ExplorerError, match=message):
        call(examples.conv_net())


def test_one_name_stands_for_a_list_of_one():
    graph = examples.conv_net()
    assert [node.op for node in graph.extract("block1/Conv").nodes] == ["Conv"]


def test_the_builder_reads_shapes_as_inference_does():
    b = explorer.GraphBuilder()
    b.output(b.input("x", "f32", "1,n"))
    assert b.build().inputs[0].shape.evaluate({"n": 5}) == (1, 5)


def test_graphs_are_immutable_and_are_their_own_copies(saved):
    session = explorer.explore(saved).run()
    graph = session.graph
    for part in graph, graph.nodes[0], graph.inputs[0], session.steps[1], session.diff():
        assert copy.copy(part) is part and copy.deepcopy([part])[0] is part
        with pytest.raises(ExplorerError, match="save the graph"):
            pickle.dumps(part)
    assert explorer.explore(graph).graph == graph != session.steps[0].graph
    with pytest.raises(AttributeError):
        graph.nodes = ()


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, pickle.dumps])
def test_a_session_is_not_copied_by_halves(duplicate):
    session = explorer.explore(examples.accumulator())
    for live in session, session.runner:
        with pytest.raises(ExplorerError, match="cannot be copied"):
            duplicate(live)


def test_mappings_read_as_dicts_and_stay_as_they_are():
    attrs = examples.conv_net().search("op:MaxPool")[0].attrs
    assert repr(attrs) == repr(dict(attrs)) and json.loads(json.dumps(attrs))["kernel_shape"] == [2, 2]
    for edit in attrs.clear, partial(attrs.update, a=1), partial(attrs.__setitem__, "a", 1):
        with pytest.raises(TypeError, match="read-only"):
            edit()


def test_a_snapshot_outlives_its_process():
    first, second = (explorer.Runner(examples.accumulator()) for _ in range(2))
    first.state["total"] = [[1, 2, 3, 4]]
    second.restore(pickle.loads(pickle.dumps(first.snapshot())))
    assert second.state["total"].tolist() == [[1, 2, 3, 4]]
