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
session.export(x)
session.export("a.dot", depth=x)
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
        (lambda graph: explorer.explore("https://example.org/a.onnx"), "download the file first"),
        (lambda graph: graph.save(None), "a path is text or a pathlib.Path, not None"),
        (lambda graph: explorer.list_passes("onxx"), "no dialect 'onxx'; choose from .*onnx, "),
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


def test_python_source_never_takes_an_edited_graph_for_its_file(tmp_path):
    examples.conv_net().save(tmp_path / "model.onnx")
    model = explorer.load(tmp_path / "model.onnx").extract("block1/Conv")
    for session in explorer.explore(model), explorer.compare(tmp_path / "model.onnx", model):
        names = {"model": model, "model_1": model}
        exec(session.to_python(), names)
        assert [node.op for node in names["session"].graph.nodes] == ["Conv"]


def test_history_keeps_options_as_they_were_given():
    session, inputs = explorer.explore(examples.conv_net()), {"image": [2, 3, 32, 32]}
    session.apply("infer_shapes", inputs=inputs)
    inputs["image"][0] = 9
    assert "[2, 3, 32, 32]" in session.to_python()


def test_a_config_is_found_after_the_working_folder_moves(tmp_path, monkeypatch):
    (tmp_path / "config.json").write_text("[]")
    monkeypatch.chdir(tmp_path)
    session = explorer.explore(examples.conv_net(), [], transformations_config="config.json")
    monkeypatch.chdir(tmp_path.parent)
    assert session.step().skipped is None


def test_a_pass_cannot_move_its_own_session():
    session = explorer.explore(examples.conv_net())

    @explorer.rewrite("Softmax(x)")
    def meddle(match, x):
        session.step()

    with pytest.raises(ExplorerError, match="moved its own session"):
        session.apply(meddle)


def test_constants_in_any_byte_order_read_back_as_arrays():
    b = explorer.GraphBuilder("openvino")
    b.output(b.op("Add", b.input("x", "f32", [2]), np.array([1, 2], ">f4")), "y")
    graph = b.build()
    assert np.asarray(graph.search("op:Const")[0].attrs["value"]).tolist() == [1, 2]
    assert explorer.Runner(graph).infer({"x": [1, 1]})["y"].tolist() == [2, 3]


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        (lambda b, x: b.input("x"), "2 inputs or outputs are named 'x'"),
        (lambda b, x: [b.output(b.op(op, x), "y") for op in ("Neg", "Abs")], "are named 'y'"),
        (lambda b, x: b.output(b.body().op("Neg", x)), "never given to an op"),
        (lambda b, x: b.constant([[1], [1, 2]]), "rows differ in length"),
        (lambda b, x: b.passthrough(x, logical_type="F", outputs=("f32", [2])), "no .dtype, shape. pair"),
    ],
)
def test_the_builder_refuses_a_broken_graph(slip, message):
    b = explorer.GraphBuilder()
    with pytest.raises(ExplorerError, match=message):
        slip(b, b.input("x"))
        b.build()
