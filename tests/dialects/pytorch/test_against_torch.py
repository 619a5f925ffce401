"""Shapes, results and passes, held against what torch itself computes."""

import numpy as np
import pytest

import explorer
from explorer.ir.validate import validate
from explorer.passes.library.standard import STANDARD
from explorer.shapes.infer import infer
from tests.dialects.pytorch.stored import FOLDER, NAMES, without_stored_types
from tests.helpers.shape_truth import wrong_facts

pytestmark = pytest.mark.framework("torch")


@pytest.fixture(scope="module")
def programs():
    from tests.dialects.pytorch import programs

    return programs


def feed(graph, inputs):
    return {value.name: each.numpy() for value, each in zip(graph.inputs, inputs, strict=True)}


def assert_close(got, wanted, name=""):
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), name
    np.testing.assert_allclose(
        got.astype(complex), wanted.astype(complex), rtol=1e-4, atol=1e-5, err_msg=name
    )


def assert_runs_as_eager(graph, name, programs):
    """Several times over, so that state counts."""
    case = programs.CASES[name.removesuffix("_core")]
    module, runner = case.module(), explorer.Runner(graph)
    for sizes in programs.SIZES:
        inputs = case.inputs(sizes)
        results = runner.infer(feed(graph, inputs))
        for output, wanted in zip(graph.outputs, module(*inputs), strict=True):
            assert_close(results[output.name], programs.as_array(wanted), output.name)
    for key in graph.variables:
        assert_close(runner.state[key], programs.as_array(module.get_buffer(key)), key)


@pytest.mark.parametrize("name", NAMES)
def test_it_runs_as_eager_and_has_its_shapes_at_several_sizes(name, programs):
    graph = explorer.load(FOLDER / f"{name}.pt2")
    assert_runs_as_eager(graph, name, programs)
    inferred, runner = infer(without_stored_types(graph.ir)), explorer.Runner(graph)
    names = [inferred.values[key].name for node in inferred.order() for key in node.results]
    for sizes in programs.SIZES:
        given = feed(graph, programs.CASES[name.removesuffix("_core")].inputs(sizes))
        assert wrong_facts(inferred, given | runner.infer(given, watch=names)) == []


@pytest.mark.parametrize("name", NAMES)
def test_every_shared_pass_keeps_the_results(name, programs):
    session = explorer.explore(FOLDER / f"{name}.pt2", STANDARD).run()
    validate(session.graph.ir)
    assert_runs_as_eager(session.graph, name, programs)
    if not name.endswith("_core"):
        inputs = programs.CASES[name].inputs(programs.SIZES[0])
        assert session.verify(feed(session.graph, inputs)).verdict == "equal"


@pytest.mark.parametrize("name", ["aliases", "state", "state_core", "flow", "data_dependent"])
def test_a_program_in_memory_reads_as_its_archive(name, programs):
    live = explorer.load(programs.exported(name.removesuffix("_core"), name.endswith("_core")))
    stored = explorer.load(FOLDER / f"{name}.pt2")
    assert live.to_text() == stored.to_text()
    assert [node.modules for node in live.nodes] == [node.modules for node in stored.nodes]


@pytest.mark.parametrize("name", ["aliases", "state"])
def test_a_watched_tensor_is_as_it_was_when_it_was_made(name, programs):
    program, inputs = programs.exported(name, False), programs.CASES[name].inputs(programs.SIZES[1])
    graph, wanted = explorer.load(program), programs.every_value(program, inputs)
    seen = explorer.Runner(graph).infer(feed(graph, inputs), watch=list(wanted))
    for key, array in wanted.items():
        assert_close(seen[key], array, key)
