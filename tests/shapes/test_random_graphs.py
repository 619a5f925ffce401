import random

import pytest

from explorer.dialects.files import read_model
from explorer.dialects.onnx.ops.standard import OPS
from explorer.ir.draft import Draft
from explorer.shapes.infer import infer
from explorer.shapes.report import computed_values, is_resolved, ranked_origins, report_json
from explorer.shapes.why import why
from tests.helpers.random_graphs import random_graph
from tests.helpers.shape_truth import exposing_runner, wrong_facts


@pytest.mark.parametrize("seed", range(120))
def test_no_fact_is_wrong(seed):
    model, feeds = random_graph(seed, steps=24)
    graph, run = infer(read_model(model)), exposing_runner(model)
    assert not graph.problems
    for feed in feeds:
        arrays = run(feed)
        assert not wrong_facts(graph, arrays)
    fixed = infer(graph, {name: array.shape for name, array in feed.items()})
    assert not fixed.problems
    assert not wrong_facts(fixed, arrays)


@pytest.mark.parametrize("seed", range(20))
def test_every_unknown_has_an_origin_and_every_dim_a_chain(seed):
    graph = infer(read_model(random_graph(seed).model))
    origins = ranked_origins(graph)
    explained = {value for unknown in origins if unknown.kind != "input" for value in unknown.affected}
    starts = {unknown.value for unknown in origins} | set(graph.main.inputs)
    for value in computed_values(graph):
        assert is_resolved(graph.type(value)) or value in explained
    for value in graph.main.outputs:
        for axis, dim in enumerate(graph.type(value).shape or ()):
            links = why(graph, value, axis).links
            assert (links[-1].value, links[-1].size) == (value, str(dim))
            assert isinstance(dim, int) or links[0].value in starts


@pytest.mark.parametrize("seed", range(40))
def test_scrambled_graphs_give_problems_and_no_exception(seed):
    graph, choose = read_model(random_graph(seed).model), random.Random(seed).choice
    draft, nodes = Draft(graph), [node for node in graph.order() if node.inputs]
    for node in (choose(nodes) for _ in range(8)):
        other = choose([each for each in nodes if each.position <= node.position])
        changes = choose([
            {"kind": node.kind._replace(name=choose(sorted(OPS)))},
            {"inputs": choose([(), (None, *node.inputs[1:]), node.inputs[::-1], other.inputs * 2])},
            {"attrs": {name: choose([-9, 2**62, 0.5, "a", (), (0, -1)]) for name in (*node.attrs, "axes")}},
        ])  # fmt: skip
        draft.put_node(node.id, node._replace(**changes))
    graph = infer(draft.freeze())
    assert len(report_json(graph)["problems"]) == len(graph.problems)
    for value in computed_values(graph):
        assert graph.values[value].name in why(graph, value).title
