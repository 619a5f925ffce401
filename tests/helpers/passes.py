"""Shorthand for pass tests."""

import numpy as np

import explorer
from tests.helpers.truth import assert_same_outputs, random_feed, run_saved

_NOT_WORK = ("Const", "Constant", "Parameter", "Result")


def ops(graph):
    return [node.op for node in graph.nodes if node.op not in _NOT_WORK]


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def check(builder, *passes, sizes=({},), **options):
    """Apply the passes, see that the real runtime gives the same results, and return the last step."""
    session = explorer.explore(builder.build(), pipeline=[])
    for name in passes:
        step = session.apply(name, **options)
    before = session.steps[0].graph
    feeds = [random_feed(before, **each) for each in sizes]
    assert [value.name for value in step.graph.outputs] == [value.name for value in before.outputs]
    assert_same_outputs(run_saved(step.graph, feeds), run_saved(before, feeds))
    return step


def reasons(step):
    return " | ".join(each.reason for each in step.declined)
