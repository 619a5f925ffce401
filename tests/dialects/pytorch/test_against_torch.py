"""Shapes, results and passes, held against what torch itself computes."""

import random
from contextlib import nullcontext

import numpy as np
import pytest

import explorer
from explorer.ir.validate import validate
from explorer.ops.costs import flops
from explorer.ops.meaning import meaning
from explorer.passes.library.standard import STANDARD
from explorer.shapes.infer import infer
from explorer.view.queries.costs import measure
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
def test_every_pass_keeps_the_results(name, programs):
    session = explorer.explore(FOLDER / f"{name}.pt2", ["inline_wrappers", *STANDARD]).run()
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


@pytest.mark.parametrize("name", ["images", "images_core", "sequences"])
def test_layers_cost_what_torch_counts(name, programs):
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.utils.flop_counter import FlopCounterMode

    case = programs.CASES[name.removesuffix("_core")]
    inputs = case.inputs(programs.SIZES[1])
    with FlopCounterMode(display=False) as counter, sdpa_kernel(SDPBackend.MATH):
        case.module()(*inputs)
    graph = explorer.load(FOLDER / f"{name}.pt2")
    graph = graph.infer_shapes({key: each.shape for key, each in feed(graph, inputs).items()}).ir
    amounts, _ = measure(graph, flops, {})
    layers = [node for node in graph.nodes if meaning(node.kind).category == "layer"]
    # torch does not count the product of a matrix and a vector.
    counted = [
        node
        for node in layers
        if graph.type(node.inputs[-1] or node.inputs[0]).shape != (8,) or node.op != "matmul"
    ]
    assert sum(amounts.get(node.id, 0) for node in counted) == counter.get_total_flops()


VIEWS = (
    lambda x: x[1:] if len(x) > 1 else x[:],
    lambda x: x[..., ::2],
    lambda x: x[-1] if x.dim() > 1 else x[None],
    lambda x: x.transpose(0, -1),
    lambda x: x.reshape(-1),
    lambda x: x.flatten(max(x.dim() - 2, 0)),
    lambda x: x.contiguous(),
    lambda x: x.float(),
    lambda x: x.double(),
    lambda x: x.chunk(2, -1)[-1],
    lambda x: x.detach(),
    lambda x: x.clone(),
    lambda x: x * 2,
)
WRITES = (
    lambda x, y: x.add_(1),
    lambda x, y: x.mul_(y.mean()),
    lambda x, y: x.clamp_(min=y.min()),
    lambda x, y: x.masked_fill_(x > y.mean(), 2),
    lambda x, y: x.copy_(x.flip(0)),
    lambda x, y: x.__setitem__(0, y.max()),
)


@pytest.mark.parametrize("seed", range(6))
def test_random_views_and_writes_run_as_eager(seed):
    import torch

    class Scrambling(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("held", torch.arange(24.0).reshape(2, 3, 4))

        def forward(self, x):
            chance, made = random.Random(seed), [x + 1, self.held]
            for _ in range(14):
                if chance.random() < 0.6:
                    made.append(chance.choice(VIEWS)(chance.choice(made[-4:])))
                    continue
                with torch.no_grad() if chance.random() < 0.3 else nullcontext():
                    target = chance.choice(made)
                    chance.choice(WRITES)(
                        target, target if not torch.is_grad_enabled() else chance.choice(made)
                    )
            return [each + 1 for each in made]

    module, x = Scrambling(), torch.linspace(-2, 2, 24).reshape(4, 3, 2)
    runner = explorer.explore(module, args=(x,)).run().runner
    for _ in range(2):
        results = runner.infer({"x": x.numpy()})
        for got, wanted in zip(results.values(), module(x), strict=True):
            assert_close(got, wanted.numpy())
