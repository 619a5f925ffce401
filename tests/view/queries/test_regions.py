"""A region is a model that the real runtime loads, and the widget saves the one that `extract` gives."""

import random

import numpy as np
import onnx
import onnxruntime
import pytest

import explorer
from explorer import examples
from tests.dialects.tensorflow import models as tensorflow
from tests.helpers.passes import ops
from tests.helpers.random_graphs import random_graph
from tests.helpers.requests import Page
from tests.helpers.truth import random_feed, run_file, run_saved

BRANCHING = """<ir_version: 8, opset_import: ["": 17]> g (float[n, 4] x, bool c) => (y) {
    r = Relu(x)
    y = If(c) <then_branch = t () => (a) <float k = {3}> { m = Mul(r, k) s = Sin(m) a = Abs(s) },
               else_branch = e () => (a) { m = Neg(r) a = Cos(m) }> }"""


def saved_by_widget(graph, nodes, path):
    page = Page(explorer.explore(graph))
    page.ask("save_region", graph=page.graph, nodes=[node.id for node in nodes], path=str(path))
    page.close()
    return path


@pytest.mark.parametrize("seed", range(12))
def test_regions_of_a_graph_that_was_never_inferred_load(seed, tmp_path):
    graph, rng = explorer.load(random_graph(seed).model), random.Random(seed)
    nodes = graph.search("op:*")
    for turn in range(4):
        lit = rng.choice([graph.producers, graph.consumers])(rng.choice(nodes), rng.choice([1, 2, 4]))
        path = saved_by_widget(graph, lit, tmp_path / f"{turn}.onnx")
        graph.extract(lit).save(tmp_path / "extracted.onnx")
        assert path.read_bytes() == (tmp_path / "extracted.onnx").read_bytes()
        assert onnxruntime.InferenceSession(path).get_outputs()


@pytest.mark.parametrize(
    ("names", "expected", "truth"),
    [
        (["Sin", "Mul"], ["Mul", "Sin"], lambda x: [np.sin(3 * x)]),
        (
            ["Sin", "Mul", "Relu"],
            ["Relu", "Mul", "Sin"],
            lambda x: [np.maximum(x, 0), np.sin(3 * np.maximum(x, 0))],
        ),
        (["Mul", "Neg"], ["Mul", "Neg"], lambda x: [3 * x, -x]),
    ],
)
def test_nodes_inside_an_if_come_out_alone(names, expected, truth, tmp_path):
    graph = explorer.load(onnx.parser.parse_model(BRANCHING))
    path = saved_by_widget(graph, [graph.search(f"op:{name}")[0] for name in names], tmp_path / "part.onnx")
    part = explorer.load(path)
    assert sorted(ops(part)) == sorted(expected)
    feed = random_feed(part)
    np.testing.assert_allclose(run_file(path, [feed])[0], truth(*feed.values()), atol=1e-6)


def test_an_if_that_is_chosen_brings_its_bodies():
    graph = explorer.load(onnx.parser.parse_model(BRANCHING))
    part = graph.extract(graph.consumers(graph.nodes[0]))
    assert [node.op for node in part.nodes] == ["Relu", "If"]
    feed = {"x": np.ones((2, 4), np.float32), "c": np.array(False)}
    np.testing.assert_allclose(run_saved(part, [feed])[0][-1], np.full((2, 4), np.cos(1)), atol=1e-6)


@pytest.mark.parametrize("half", ["ReadValue", "Assign"])
def test_half_of_a_variable_becomes_an_input_or_an_output(half):
    graph = examples.accumulator()
    part = graph.extract(graph.search("op:Add") + graph.search(f"op:{half}"))
    assert not part.variables and len(part.inputs) == 2
    feed = random_feed(part)
    np.testing.assert_allclose(run_saved(part, [feed])[0][0], sum(feed.values()))


def test_a_region_takes_the_shapes_that_the_inputs_were_given():
    graph = examples.conv_net().infer_shapes({"image": [2, 3, 16, 16]})
    part = graph.extract(graph.producers("block1/Relu"))
    assert run_saved(part, [random_feed(part)])[0][0].shape == (2, 8, 16, 16)


def test_lit_nodes_that_the_step_removed_are_left_out(tmp_path):
    session = explorer.explore(examples.conv_net())
    lit = session.graph.producers("block1/Conv")
    session.apply("fuse_pad_conv")
    saved = explorer.load(saved_by_widget(session.graph, lit, tmp_path / "part.onnx"))
    assert sorted(ops(saved)) == sorted(node.op for node in lit if node.op != "Pad")


def test_part_of_a_loop_that_is_wired_out_of_nodes_leaves_the_wiring_out():
    graph = explorer.load(tensorflow.growing_loop().proto)
    (end,) = graph.search("op:Exit")[-1:]
    part = graph.extract(graph.producers(end, 4))
    assert not {"Switch", "Merge", "Exit"} & set(ops(part))
    assert "Exit" in ops(graph.extract(graph.nodes))


@pytest.mark.parametrize("model", [examples.conv_net, examples.tiny_decoder, examples.tensorflow_net])
def test_the_suffix_that_the_page_offers_can_be_saved(model, tmp_path):
    session = explorer.explore(model()).run()
    page, lit = Page(session), session.graph.consumers(session.graph.search("category:layer")[0], 2)
    assert explorer.load(saved_by_widget(session.graph, lit, tmp_path / f"a{page.history['suffix']}")).nodes
