import networkx
import numpy as np
import onnxruntime
import pytest
from onnx import helper

import explorer
from explorer import examples
from tests.helpers.drawings import QUERIES, drawing, tangle, twin_branches, with_bodies, with_modules


@pytest.mark.parametrize(("query", "ops"), QUERIES.items())
def test_search(query, ops):
    graph = examples.conv_net()
    assert [node.op for node in graph.search(query)] == ops
    assert [node.op for node in graph.infer_shapes().search(query)] == ops


def test_search_says_when_it_inferred_types_and_leaves_the_graph_as_it_was():
    graph = examples.conv_net()
    assert repr(graph.search("dtype:f32 op:Conv")).startswith(
        "2 nodes, by types inferred on the side\n0  Conv"
    )
    assert "inferred" not in repr(graph.search("op:Conv")) + repr(graph.infer_shapes().search("dtype:f32"))
    assert graph.search("op:Conv")[0].outputs[0].shape is None


def test_an_attribute_is_found_by_any_spelling_of_its_value():
    nodes = [
        helper.make_node("LeakyRelu", ["x"], ["a"], alpha=2.0),
        helper.make_node("DepthToSpace", ["a"], ["y"], blocksize=12, mode="CRD"),
    ]
    queries = "alpha=2", "alpha=2.0", 'mode="CRD"', "mode='crd' blocksize=12", "blocksize=2", "blocksize=1"
    assert [len(drawing(nodes).search(query)) for query in queries] == [1, 1, 1, 1, 0, 0]


def test_hits_of_one_name_in_two_branches_are_told_apart():
    graph = twin_branches()
    assert sorted(graph.search("op:Neg").places) == [
        f"{way}_branch of if › m › Neg" for way in ("else", "then")
    ]
    assert graph.search("op:Neg scope:then_branch") == list(graph.node("if").bodies["then_branch"].nodes)
    assert with_bodies().search("op:Cos").places == ["function Wave › c"]


def test_nodes_are_found_by_the_path_and_class_of_their_modules():
    queries = {
        "scope:layers.1": ["Neg"],
        "scope:layers/10/act": ["Relu"],
        "module:layers": ["Neg", "Relu"],
        "class:ReLU": ["Relu"],
        "class:torch.nn.*": ["Relu"],
        "class:Block": ["Neg", "Relu"],
        "layers.10 bloc": ["Relu"],
    }
    assert {query: [node.op for node in with_modules().search(query)] for query in queries} == queries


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
