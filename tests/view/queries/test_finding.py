import networkx
import numpy as np
import onnxruntime
import pytest

import explorer
from explorer import examples
from tests.helpers.drawings import QUERIES, tangle, with_bodies


@pytest.mark.parametrize(("query", "ops"), QUERIES.items())
def test_search(query, ops):
    assert [node.op for node in examples.conv_net().infer_shapes().search(query)] == ops


def test_search_looks_inside_bodies_and_functions():
    assert [node.op for node in with_bodies().search("op:*s")] == ["Cos"]
    assert [node.op for node in with_bodies().search("op:exp")] == ["Exp"]


def test_tracing_agrees_with_networkx():
    graph = tangle(1)
    edges = networkx.DiGraph(
        (value.producer.id, node.id) for node in graph.nodes for value in node.inputs if value.producer
    )
    for node in [node for node in graph.nodes[::40] if node.id in edges]:
        assert {each.id for each in graph.producers(node)[1:]} == networkx.ancestors(edges, node.id)
        assert {each.id for each in graph.consumers(node)[1:]} == networkx.descendants(edges, node.id)
        near = networkx.single_source_shortest_path_length(edges, node.id, 2)
        assert {each.id for each in graph.consumers(node, 2)} == set(near)


def test_what_a_body_captures_is_traced():
    assert "first" in [node.name for node in with_bodies().producers("if", 1)]


def test_a_region_computes_what_it_did_in_the_model(tmp_path):
    graph = examples.conv_net().infer_shapes()
    (conv,) = graph.search("op:Conv block2")
    region = graph.extract(graph.consumers(conv, 2))
    assert [node.op for node in region.nodes] == ["Conv", "BatchNormalization", "Relu"]
    (fed,), (result,) = region.inputs, region.outputs
    image = np.random.default_rng(0).normal(size=(2, 3, 32, 32)).astype(np.float32)
    with explorer.Runner(graph) as runner:
        whole = runner.infer({"image": image}, watch=[fed.name, result.name])
    region.save(tmp_path / "region.onnx")
    (alone,) = onnxruntime.InferenceSession(tmp_path / "region.onnx").run(None, {fed.name: whole[fed.name]})
    np.testing.assert_allclose(alone, whole[result.name], atol=1e-4)


def test_a_region_of_an_openvino_graph_saves_with_its_constants_and_state(tmp_path):
    graph = examples.tiny_decoder().infer_shapes()
    region = graph.extract(
        graph.search("layers.0/attention") + graph.search("category:state attr:variable_id=0.*")
    )
    region.save(tmp_path / "region.xml")
    loaded = explorer.load(tmp_path / "region.xml")
    assert set(loaded.variables) == {"0.key", "0.value"}
    assert [str(value.shape) for value in (*loaded.inputs, *loaded.outputs)] == ["1×1×16", "1×1×16"]
