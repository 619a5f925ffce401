"""Each builtin op's shapes, constant folding and staging, against LiteRT on the file itself."""

import numpy as np
import pytest

import explorer
from explorer.dialects.tflite import schema
from explorer.dialects.tflite.ops.table import OPS
from explorer.ops.apply import compute
from tests.dialects.tflite.cases import CASES, Case, i
from tests.dialects.tflite.truth import inferences, interpreter

each_case = pytest.mark.parametrize("case", CASES, ids=[case.op for case in CASES])


def sizes(random):
    return {
        "n": int(random.integers(1, 4)),
        "h": int(random.integers(5, 10)),
        "w": int(random.integers(5, 10)),
    }


def assert_fits(graph, results, known, bound=None):
    assert not graph.problems
    for value in graph.outputs:
        found, truth = value.shape.evaluate(bound or {}), results[value.name]
        assert value.dtype == truth.dtype
        assert all(a == b or (a is None and not known) for a, b in zip(found, truth.shape, strict=True))


def test_every_builtin_op_has_a_meaning():
    opaque = {"CALL", "CUSTOM", "DELEGATE", "PLACEHOLDER_FOR_GREATER_OP_CODES", "STABLEHLO_CUSTOM_CALL"}
    assert set(schema.codes("BuiltinOperator")) - set(OPS) == {*opaque, "STABLEHLO_CASE"}


@pytest.mark.framework("tflite")
@each_case
def test_shapes_and_results_are_those_of_litert(case, tmp_path):
    random = np.random.default_rng(0)
    first = case.feed(sizes(random), random)
    fixed = explorer.load(path := case.model(first).save(tmp_path))
    dynamic = explorer.load(case.model(first, dynamic=True).save(tmp_path, "dynamic.tflite")).infer_shapes()
    for _ in range(3):
        feed = case.feed(sizes(random), random)
        truth = inferences(path, feed, feed)
        assert_fits(
            fixed.infer_shapes({name: each.shape for name, each in feed.items()}), truth[0], case.known
        )
        bound = {
            str(dim): size
            for x in dynamic.inputs
            for dim, size in zip(x.shape, feed[x.name].shape, strict=True)
        }
        assert_fits(dynamic, truth[0], case.known, bound)
    runner = explorer.Runner(dynamic)
    for expected in truth:  # The second differs if the op has state.
        np.testing.assert_equal(dict(runner.infer(feed)), expected)


@pytest.mark.framework("tflite")
@each_case
def test_what_is_folded_is_what_litert_computes(case, tmp_path):
    random = np.random.default_rng(1)
    path = case.model(case.feed(sizes(random), random), constant=True).save(tmp_path)
    graph = explorer.load(path).infer_shapes().ir
    (truth,) = inferences(path, {})
    assert [graph.type(key).dtype for key in graph.main.outputs] == [each.dtype for each in truth.values()]
    if (folded := compute(graph, graph.producer(graph.main.outputs[0]))) is not None:
        for ours, theirs in zip(folded, truth.values(), strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-5, strict=True)


@pytest.mark.framework("tflite")
def test_random_strided_slices(tmp_path):
    random, compared = np.random.default_rng(2), 0
    for _ in range(300):
        rank = int(random.integers(1, 4))
        begin, end = (random.integers(-6, 7, rank).astype("i4") for _ in range(2))
        names = "begin_mask", "end_mask", "shrink_axis_mask", "new_axis_mask"
        masks = {name: int(random.integers(1 << rank)) * (random.random() < 0.4) for name in names}
        masks["ellipsis_mask"] = (1 << int(random.integers(rank))) * (random.random() < 0.2)
        masks["offset"] = random.random() < 0.2
        steps = random.choice(i(1, 1, 2, -1, -2), rank)
        case = Case("STRIDED_SLICE", "3 4 2", begin, end, steps, options="StridedSlice", **masks)
        runtime = interpreter(path := case.model(case.feed({}, random)).save(tmp_path))
        try:
            runtime.allocate_tensors()  # It is not run, since LiteRT reads out of bounds on some.
        except RuntimeError:
            continue
        truth = tuple(runtime.get_output_details()[0]["shape"].tolist())
        found = explorer.load(path).infer_shapes().outputs[0].shape
        if found is not None and found.is_static:
            assert found == truth, (begin, end, steps, masks)
            compared += 1
    assert compared > 150
