"""Sizes are followed through tensor lists."""

import numpy as np
import pytest

import explorer
from tests.dialects.tensorflow.models import F32, I32, Net

LISTED = {"element_dtype": F32, "shape_type": I32}


def recurrence(n, x, tag):
    """A TensorFlow 1 loop that reads the rows of `x` from a list, and stacks a running sum of them."""
    frame, open_shape = {"frame_name": tag}, n.constant(np.array([-1, 4], np.int32))
    source = n.Enter(n.TensorListFromTensor(x, open_shape, **LISTED), is_constant=True, **frame)
    inner_shape = n.Enter(open_shape, T=I32, is_constant=True, **frame)
    starts = {
        "i": n.constant(0),
        "sum": n.Sum(x, 0, Tidx=I32),
        "list": n.TensorListReserve(open_shape, 3, **LISTED),
    }
    merged = {key: n.Merge(n.Enter(start, **frame), f"{tag}_{key}", N=2) for key, start in starts.items()}
    going = n.LoopCond(n.Less(merged["i"], n.constant(3, f"^{merged['i']}"), T=I32))
    i, total, results = (n.Switch(each, going) for each in merged.values())
    total = n.Add(f"{total}:1", n.TensorListGetItem(source, f"{i}:1", inner_shape, element_dtype=F32))
    n.NextIteration(n.Add(f"{i}:1", n.constant(1, f"^{i}"), T=I32), name=f"{tag}_i")
    n.NextIteration(total, name=f"{tag}_sum")
    n.NextIteration(
        n.TensorListSetItem(f"{results}:1", f"{i}:1", total, element_dtype=F32), name=f"{tag}_list"
    )
    return n.TensorListStack(n.Exit(results), open_shape, element_dtype=F32, num_elements=-1, name=tag)


def test_the_batch_comes_through_two_loops():
    n = Net()
    recurrence(n, recurrence(n, n.input("x", 3, None, 4), "first"), "second")
    graph = explorer.load(n.proto).infer_shapes({"x": [3, "batch", 4]})
    assert str(graph.value("second").shape) == "3×batch×4"
    assert "input 'x'" in graph.why("second", 1).links[0].text


def test_elements_of_two_sizes_have_no_one_size():
    n = Net()
    open_shape = n.constant(np.array([-1], np.int32))
    held = n.EmptyTensorList(open_shape, -1, **LISTED)
    for name, size in ("a", 2), ("b", 5):
        held = n.TensorListPushBack(held, n.input(name, size), element_dtype=F32)
    n.TensorListGetItem(held, n.input("i", dtype=I32), open_shape, element_dtype=F32, name="y")
    graph = explorer.load(n.proto).infer_shapes()
    assert graph.value("y").shape.evaluate({}) == (None,)
    assert "run time" not in repr(graph.why("y"))


@pytest.mark.framework("tensorflow")
def test_the_batch_of_exported_recurrent_layers_is_the_inputs(tmp_path):
    keras = pytest.importorskip("tensorflow").keras
    layers = keras.layers
    model = keras.Sequential([
        keras.Input((None, 5)),
        layers.LSTM(8, return_sequences=True),
        layers.Bidirectional(layers.GRU(4, return_sequences=True)),
    ])  # fmt: skip
    model.export(str(tmp_path / "model"), verbose=False)
    graph = explorer.load(tmp_path / "model").infer_shapes()
    assert graph.outputs[0].shape == (*graph.inputs[0].shape[:2], 8)
    assert f"input '{graph.inputs[0].name}'" in graph.why(graph.outputs[0], 0).links[0].text
