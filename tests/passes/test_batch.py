"""A static model that is given another batch treats each sample as a single run did, or names the node."""

import numpy as np
import pytest

import explorer
from explorer import GraphBuilder
from tests.helpers.passes import normal
from tests.helpers.truth import run_file, run_saved


def class_token(b, x, n):
    return b.op("Concat", b.op("Expand", normal(1, 1, 6), [n, 1, 6]), x, normal(1, 2, 6).repeat(n, 0), axis=1)


def token_types(b, x, n):
    ids = b.op("GatherElements", np.array([[0, 1, 1, 0]]), np.array([[0, 1, 2, 3]]), axis=1)
    return b.op("Add", x, b.op("Gather", normal(2, 6), b.op("Tile", ids, [n, 1])))


def filled(b, x, n):
    return b.op("Concat", x, b.op("ConstantOfShape", [n, 4, 2]), axis=2)


def expanded(b, x, n):
    return b.op("Expand", b.op("Unsqueeze", x, [1]), [n, 2, 4, 6])


def resized(b, x, n):
    return b.op("Resize", b.op("Unsqueeze", x, [1]), None, None, [n, 1, 8, 12], mode="linear")


def sliced(b, x, n):
    return b.op("Slice", x, [0, 0], [n, 2], [0, 1])


def indexed(b, x, n):
    return b.op("GatherND", x, np.array([[[sample, 3], [sample, -3]] for sample in range(n)]))


def indexed_flat(b, x, n):
    return b.op("Gather", b.op("Flatten", x, axis=2), np.arange(n)[:, None] * 4 + [2, 0])


def recurrent(b, x, n):
    state, x = normal(1, 1, 2).repeat(n, 1), b.op("Transpose", x, perm=[1, 0, 2])
    inputs = x, normal(1, 8, 6), normal(1, 8, 2), None, None, state, state
    return b.op("Transpose", b.op("LSTM", *inputs, hidden_size=2, outputs=2)[1], perm=[1, 0, 2])


def merged_heads(b, x, n):
    x = b.op("Reshape", b.op("Transpose", x, perm=[1, 0, 2]), [4, n, 2, 3])
    x = b.op("MatMul", b.op("Reshape", x, [4 * n, 6]), normal(6, 6))
    return b.op("Transpose", b.op("Reshape", x, [4, n, 6]), perm=[1, 0, 2])


def static(make, batch):
    b = GraphBuilder("onnx", "static")
    b.output(make(b, b.input("x", "f32", [batch, 4, 6]), batch), "y")
    return b.build().infer_shapes()


MENDED = (
    class_token,
    token_types,
    filled,
    expanded,
    resized,
    sliced,
    indexed,
    indexed_flat,
    recurrent,
    merged_heads,
)


@pytest.mark.parametrize("make", MENDED)
@pytest.mark.parametrize(("old", "new", "suffix"), [(1, "N", ".onnx"), (2, 3, ".onnx"), (2, "N", ".xml")])
def test_a_batch_gives_the_results_of_single_runs(make, old, new, suffix, tmp_path):
    data, path = normal(3, 4, 6, seed=5), tmp_path / "static.onnx"
    singles = run_saved(static(make, 1), [{"x": each[None]} for each in data])
    static(make, old).save(path)
    if suffix == ".xml":
        import openvino

        openvino.save_model(openvino.Core().read_model(path), path := path.with_suffix(suffix), False)
    step = explorer.explore(path, pipeline=[]).apply("set_batch", size=new)
    assert not step.declined and not step.graph.problems
    assert str(step.graph.outputs[0].shape[0]) == str(new)
    step.graph.save(path := tmp_path / f"batched{suffix}")
    np.testing.assert_allclose(run_file(path, [{"x": data}])[0][0], np.concatenate(singles, 1)[0], atol=1e-5)


def own_tokens(b, x, n):
    return b.op("Concat", normal(n, 1, 6), x, axis=1, name="held")


def swapped(b, x, n):
    return b.op("Gather", x, [1, 0], name="held")


def picked_by_data(b, x, n):
    best = b.op("ArgMax", b.op("ReduceMax", x, axes=[2], keepdims=0), axis=1)
    return b.op("GatherND", x, b.op("Concat", np.arange(n)[:, None], best, axis=1), name="held")


def overwritten(b, x, n):
    return b.op("ScatterND", x, np.array([[0, 1]]), normal(1, 6), name="held")


def compared(b, x, n):
    return b.op("Softmax", x, axis=0, name="held")


@pytest.mark.parametrize(
    ("make", "old"), [(own_tokens, 2), (swapped, 2), (picked_by_data, 1), (overwritten, 1), (compared, 2)]
)
def test_what_cannot_be_shown_right_is_named(make, old):
    (missed,) = explorer.explore(static(make, old), pipeline=[]).apply("set_batch", size="N").declined
    assert missed.node.name == "held" and "baked in" in missed.reason
