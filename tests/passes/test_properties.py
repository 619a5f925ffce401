"""Each pass alone, and the default pipeline, keep onnxruntime's results."""

import numpy as np
import onnx
import pytest

import explorer
from benchmarks.graphs import layers
from explorer.ir.validate import validate
from explorer.passes.library.standard import STANDARD
from tests.helpers.node_cases import node_cases
from tests.helpers.random_graphs import random_graph
from tests.helpers.reshuffling import CONDITION, with_output, with_tail_in_branches
from tests.helpers.truth import assert_same_outputs, run_saved


def rewritten(model):
    """The name and result of each pass that acts, and then of the whole pipeline."""
    session = explorer.explore(model)
    start = session.apply("infer_shapes")
    for each in STANDARD:
        if session.apply(each).graph.ir.nodes is not start.graph.ir.nodes:
            yield each.name, session.graph
        session.goto(1)
    if session.run().graph.ir.nodes is not start.graph.ir.nodes:
        yield "the pipeline", session.graph


def assert_results_kept(model, feeds, tolerance=1e-4):
    """Returns how many graphs were compared."""
    results = list(rewritten(model))
    expected = results and run_saved(explorer.load(model), feeds)
    for name, graph in results:
        try:
            validate(graph.ir)
            assert_same_outputs(run_saved(graph, feeds), expected, tolerance)
        except Exception as error:
            raise AssertionError(f"{name} broke {model.graph.name}") from error
    return len(results)


@pytest.mark.parametrize("seed", range(40))
def test_random_graphs(seed):
    assert assert_results_kept(*random_graph(seed))


@pytest.mark.parametrize("reshuffle", [with_tail_in_branches, with_output])
def test_a_rewrite_may_be_cut_in_two_at_any_node(reshuffle):
    model = layers(1)  # It has work for every pass.
    feed = {"x0": np.random.default_rng(0).random((2, 3, 8), np.float32)}
    feeds = [feed | CONDITION if reshuffle is with_tail_in_branches else feed]
    for at in range(len(model.graph.node)):
        session = explorer.explore(reshuffle(model, at)).run()
        validate(session.graph.ir)
        assert_same_outputs(run_saved(session.graph, feeds), run_saved(session.steps[0].graph, feeds), 1e-4)


def node_case_variants(case):
    """The case as it is, and with every input but the first a constant."""
    feed = {
        port.name: data
        for port, data in zip(case.model.graph.input, case.data_sets[0][0], strict=False)
        if isinstance(data, np.ndarray | np.generic)
    }
    feed = {name: np.asarray(data) for name, data in feed.items()}
    if len(feed) == len(case.model.graph.input):
        yield case.model, feed
        fixed = onnx.ModelProto()
        fixed.CopyFrom(case.model)
        fixed.graph.initializer.extend(
            onnx.numpy_helper.from_array(feed[name], name) for name in list(feed)[1:]
        )
        del fixed.graph.input[1:]
        yield fixed, dict(list(feed.items())[:1])


@pytest.mark.parametrize("part", range(2))
def test_node_cases(part):
    from onnxruntime.capi import onnxruntime_pybind11_state as errors

    compared = 0
    for case in node_cases()[part::2]:
        if any(word in case.name for word in ("bernoulli", "training_dropout")):
            continue  # Their results are random.
        for model, feed in node_case_variants(case):
            try:
                compared += assert_results_kept(model, [feed], 2e-3)
            except (
                errors.Fail,
                errors.NotImplemented,
                errors.InvalidGraph,
                errors.InvalidArgument,
                RuntimeError,
            ):
                continue  # onnxruntime cannot run the case as ONNX gives it.
    assert compared > 200
