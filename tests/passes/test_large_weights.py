"""Passes on weights that are too large to be read."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import explorer
from explorer import GraphBuilder
from explorer.ir.tensor import Rearranged, Tensor
from explorer.ir.weight_file import WeightFile
from tests.helpers.passes import check, normal, ops

WIDTH = 4096
SIZE = 2 * WIDTH * WIDTH


def sparse_model(folder, stamps):
    """A chain of products with transposed f16 weights, each of them 0 but for its stamp: (offset, bytes)."""
    nodes, weights = [], []
    with (folder / "weights").open("wb") as file:
        file.truncate(len(stamps) * SIZE)
        for at, (offset, stamp) in enumerate(stamps):
            file.seek(at * SIZE + offset)
            file.write(stamp)
            weight = TensorProto(name=f"w{at}", data_type=10, dims=[WIDTH, WIDTH], data_location=1)
            for key, value in {"location": "weights", "offset": at * SIZE, "length": SIZE}.items():
                weight.external_data.add(key=key, value=str(value))
            weights.append(weight)
            nodes.append(helper.make_node("Transpose", [f"w{at}"], [f"t{at}"]))
            nodes.append(helper.make_node("MatMul", [f"x{at}", f"t{at}"], [f"x{at + 1}"]))
    first, last = (helper.make_tensor_value_info(f"x{at}", 10, [1, WIDTH]) for at in (0, len(stamps)))
    onnx.save(helper.make_model(helper.make_graph(nodes, "g", [first], [last], weights)), folder / "m.onnx")
    return folder / "m.onnx"


@pytest.mark.parametrize("offset", [0, SIZE // 3, SIZE - 2])
def test_transposed_weights_are_merged_without_being_worked_out(offset, tmp_path, monkeypatch):
    path = sparse_model(tmp_path, [(offset, bytes([stamp, 1])) for stamp in (1, 2, 3, 2, 4)])
    sizes, read = [], WeightFile.read
    monkeypatch.setattr(WeightFile, "read", lambda *given: sizes.append(given[2]) or read(*given))
    graph = explorer.explore(path).run().graph
    assert ops(graph) == ["MatMul"] * 5
    assert [node.inputs[1].name for node in graph.nodes] == ["t0", "t1", "t2", "t1", "t4"]
    assert max(sizes) <= 1 << 20
    if offset != SIZE // 3:  # Only the two that are equal are read.
        assert sum(sizes) < 2.1 * SIZE


def test_a_transposed_weight_merges_with_its_stored_twin():
    b, weight = GraphBuilder(), normal(600, 600) / 25
    x = b.input("x", "f32", [2, 600])
    for each in b.op("Transpose", weight), weight.T, weight:
        x = b.op("MatMul", x, each)
    b.output(x, "y")
    first, second, third = check(b, "fold_constants", "merge_duplicate_constants").graph.nodes
    assert first.inputs[1] == second.inputs[1] != third.inputs[1]


def test_samples_of_rearranged_tensors_are_their_elements():
    array = normal(3, 4, 5)
    turned = Rearranged(Rearranged(Tensor.of(array), (20, 3), [1, 2, 0]), (3, 20), [1, 0])
    expected = array.transpose(1, 2, 0).reshape(20, 3).T
    np.testing.assert_array_equal(turned.array(), expected)
    assert turned.sample(range(60)) == expected.tobytes()


@pytest.mark.parametrize("offset", [0, (1 << 20) - 1, 1 << 20, 2 << 20, (5 << 20) + 7, SIZE - 1])
def test_a_digest_is_the_same_on_disk_as_in_memory(offset, tmp_path):
    graph = explorer.load(sparse_model(tmp_path, [(0, b""), (offset, b"\1")])).ir
    blank, stamped = (graph.find_value(name).tensor for name in ("w0", "w1"))
    assert stamped.digest() == Tensor.of(stamped.array()).digest() != blank.digest()
