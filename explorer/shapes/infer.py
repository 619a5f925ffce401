"""Shape inference."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from explorer.ir.facts import Inference
from explorer.ir.graph import Graph
from explorer.ops.passthrough import languages
from explorer.shapes.proof import with_proof
from explorer.shapes.seeds import ShapeRequest, requested_types, stated_names
from explorer.shapes.state import propagate_with_state


def infer(
    graph: Graph,
    inputs: Mapping[str, ShapeRequest] | None = None,
    variable_rule: str | None = None,
    equal: Iterable[str] | str | None = None,
) -> Graph:
    """The graph with the type of every value inferred, and conflicts among its problems.

    `inputs` gives inputs other shapes, and `equal` the names of dims that are one size wherever they stand.
    They and `variable_rule` hold for the graphs made from this one, until they are given again. On a graph
    that was inferred before, the cost follows what has changed.
    """
    settings = graph.inference or Inference()
    tables = graph.nodes, graph.values, graph.blocks, graph.facts
    is_current = settings.tables == tables and settings.languages is languages()
    if is_current and inputs is None and variable_rule is None and equal is None:
        return graph
    if inputs is not None:
        asked = {**settings.inputs, **requested_types(graph, inputs)}
        settings = replace(
            settings, inputs={value: type_ for value, type_ in asked.items() if type_ is not None}
        )
    if equal is not None:
        settings = replace(settings, equal=stated_names(graph, settings, equal))
    if variable_rule is not None:
        settings = replace(settings, variable_rule=variable_rule)
    return with_proof(propagate_with_state(graph, settings))
