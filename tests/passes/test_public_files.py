"""The default pipeline on files that others wrote."""

import numpy as np
import pytest

import explorer
from tests.helpers.passes import ops
from tests.helpers.shared import shared_file, shared_files
from tests.helpers.truth import assert_same_outputs, random_feed, run_file, run_saved


def optimised(name):
    return explorer.explore(shared_file(f"cases/{name}.onnx")).run().graph


def stored(path, prefix):
    with np.load(path.with_suffix(".npz")) as data:
        return {name.removeprefix(prefix): data[name] for name in data.files if name.startswith(prefix)}


@pytest.mark.parametrize("path", shared_files("cases/*.onnx"))
def test_cases_keep_their_interface_and_results(path):
    session = explorer.explore(path).run()
    before, after = session.steps[0].graph, session.graph
    for side in "inputs", "outputs":
        assert [value.name for value in getattr(after, side)] == [
            value.name for value in getattr(before, side)
        ]
    assert after.ir.header.opsets == before.ir.header.opsets
    if expected := stored(path, "out:"):
        (actual,) = run_saved(after, [stored(path, "in:")])
        assert_same_outputs(actual, [expected[value.name] for value in after.outputs])


@pytest.mark.parametrize("path", shared_files("faults/*.onnx") + shared_files("faults/*.xml"))
def test_models_that_once_went_wrong_keep_their_results(path):
    session, feed = explorer.explore(path).run(), stored(path, "in:")
    assert_same_outputs(run_saved(session.graph, [feed]), run_file(path, [feed]))
    assert session.verify().verdict == "equal"


def test_random_sources_stay_random():
    graph, feed = optimised("random-sources"), stored(shared_file("cases/random-sources.onnx"), "in:")
    names = [value.name for value in graph.outputs]
    first, second = (dict(zip(names, run, strict=True)) for run in run_saved(graph, [feed, feed]))
    assert (first["noisy"] != second["noisy"]).any()
    assert first["gap"].any()


def test_quantised_weights_stay_quantised():
    left = ops(optimised("qdq-weights"))
    assert (left.count("QuantizeLinear"), left.count("DequantizeLinear")) == (1, 2)


def test_folding_does_not_blow_the_file_up(tmp_path):
    optimised("fold-size-blowup").save(tmp_path / "out.onnx")
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 1e6


def test_missing_weights_are_not_invented():
    graph = optimised("missing-external-data")
    assert graph.value("y").shape == (1, 3, 3, 3)
    with pytest.raises(explorer.ExplorerError, match="missing"):
        explorer.Runner(graph).infer()


def test_custom_operators_are_untouched():
    session = explorer.explore(shared_file("cases/custom-operators.onnx")).run()
    before, after = (
        [
            (node.op, dict(node.attrs), len(node.inputs))
            for node in graph.nodes
            if node.op not in ("Identity", "Relu")
        ]
        for graph in (session.steps[0].graph, session.graph)
    )
    assert len(before) == 2
    assert after == before


@pytest.mark.parametrize("path", shared_files("corpus/openvino_ir/*.xml"))
def test_openvino_files_keep_their_results(path, tmp_path):
    try:
        session = explorer.explore(path)
    except explorer.ExplorerError as error:
        assert "IR v6" in str(error)
        return
    before, after = session.graph, session.run().graph
    after.save(tmp_path / "out.xml")
    assert len(explorer.load(tmp_path / "out.xml").nodes) == len(after.nodes)
    try:
        feed = random_feed(before)
        feeds = [[feed[value.name] for value in before.inputs]] * 2
        expected = run_file(path, feeds)
    except (RuntimeError, AttributeError, TypeError):
        return  # OpenVINO cannot run it: no weights, a custom op, or inputs that must agree.
    assert_same_outputs(run_file(tmp_path / "out.xml", feeds), expected)
