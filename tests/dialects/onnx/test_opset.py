"""`set_opset` keeps the results, on onnxruntime."""

import numpy as np
import onnx
import pytest

import explorer
from explorer import ExplorerError, GraphBuilder, examples
from tests.helpers.passes import check, normal, ops
from tests.helpers.truth import assert_same_outputs, run_saved


def attention_parts():
    b = GraphBuilder("onnx", "parts", opset=20)
    x = b.op("LayerNormalization", b.input("x", "f32", ["n", 4, 6]), normal(6), normal(6, seed=1), axis=-1)
    left, right = b.op("Split", b.op("Gelu", x), axis=2, num_outputs=2, outputs=2)
    x = b.op("Reshape", b.op("Softmax", b.op("Mul", left, right), axis=2), [-1, 12], allowzero=1)
    b.output(b.op("Unsqueeze", b.op("ReduceMean", x, b.op("Abs", [1])), [0]), "y")
    b.output(b.op("Shape", left, start=1, end=-1), "length")
    return b


@pytest.mark.parametrize("version", [11, 13, 14, 17, 18, 21])
def test_results_stay_and_missing_ops_are_spelt_out(version, tmp_path):
    graph = check(attention_parts(), "set_opset", version=version).graph
    graph.save(path := tmp_path / "model.onnx")
    onnx.checker.check_model(path, full_check=True)
    assert [each.version for each in onnx.load(path).opset_import] == [version]
    assert ("Gelu" in ops(graph), "LayerNormalization" in ops(graph)) == (version >= 20, version >= 17)


def test_an_old_model_moves_up_with_its_softmax_as_it_was_meant():
    b = GraphBuilder("onnx", "old", opset=11)
    b.output(b.op("Unsqueeze", b.op("Softmax", b.input("x", "f32", [2, 3, 4]), axis=1), axes=[0]), "y")
    assert "Flatten" in ops(check(b, "set_opset", version=18).graph)


def test_axes_that_a_definition_works_out_become_attributes():
    b = GraphBuilder("onnx", "new", opset=23)
    b.output(b.op("RMSNormalization", b.input("x", "f32", ["n", 4, 6]), normal(6), axis=-1), "y")
    check(b, "set_opset", version=17)


def test_verify_checks_it():
    session = explorer.explore(examples.conv_net(), pipeline=[])
    session.apply("set_opset", version=21)
    assert session.verify()


def test_a_node_that_cannot_be_converted_is_named():
    b = GraphBuilder("onnx", "new")
    b.output(b.op("Trilu", b.input("x", "f32", [3, 3]), name="mask"), "y")
    session = explorer.explore(b.build())
    with pytest.raises(ExplorerError, match="Trilu 'mask': opset 13 has no Trilu"):
        session.apply("set_opset", version=13)
    with pytest.raises(ExplorerError, match="a whole number from 7"):
        session.apply("set_opset", version="17")
    assert len(session.steps) == 1


@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax", "Hardmax"])
def test_a_softmax_keeps_its_axis_below_opset_13(op):
    b = GraphBuilder("onnx", "new")
    b.output(b.op(op, b.input("x", "f32", [2, 3, 4, 5]), axis=-3, name="it"), "y")
    graph = check(b, "set_opset", version=11).graph
    assert ops(graph) == ["Transpose", op, "Transpose"] and graph.node("it").op == op


@pytest.mark.parametrize("version", [11, 13])
def test_a_zero_in_a_target_stays_a_size_below_opset_14(version):
    b = GraphBuilder("onnx", "new", opset=18)
    x = b.input("x", "f32", ["a", "b"])
    b.output(b.op("Reshape", x, b.input("target", "i64", [3]), allowzero=1), "y")
    b.output(b.op("Reshape", b.op("Slice", x, [0], [0]), [3, 0], allowzero=1), "empty")
    session = explorer.explore(b.build(), pipeline=[])
    cases = ((2, 6), (3, 2, 2)), ((0, 6), (3, 0, 2)), ((2, 6), (-1, 1, 4))
    feeds = [{"x": normal(*shape), "target": np.array(target)} for shape, target in cases]
    before = run_saved(session.graph, feeds)
    assert_same_outputs(run_saved(session.apply("set_opset", version=version).graph, feeds), before)


def test_ops_that_the_converter_leaves_at_opset_13_go_further_down():
    b = GraphBuilder("onnx", "new", opset=18)
    x = b.op("Resize", b.input("x", "f32", [2, 1, 3, 3]), None, None, [2, 1, 5, 5], mode="linear")
    b.output(b.op("GatherND", x, np.array([[1, 0], [0, 0]]), batch_dims=0), "y")
    b.output(b.op("Min", b.op("Max", b.op("Shape", x), [2]), [4]), "bounded")
    check(b, "set_opset", version=11)
