"""Shape inference."""

from collections.abc import Mapping
from dataclasses import replace

from explorer.ir.facts import Inference
from explorer.ir.graph import Graph
from explorer.ops.passthrough import languages
from explorer.shapes.seeds import ShapeRequest, requested_types
from explorer.shapes.state import propagate_with_state


def infer(
    graph: Graph, inputs: Mapping[str, ShapeRequest] | None = None, variable_rule: str | None = None
) -> Graph:
    """The graph with the type of every value inferred, and conflicts among its problems.

    `inputs` gives inputs other shapes. They and `variable_rule` hold for the graphs made from this one,
    until they are given again. On a graph that was inferred before, the cost follows what has changed.
    """
    settings = graph.inference or Inference()
    tables = graph.nodes, graph.values, graph.blocks, graph.facts
    is_current = settings.tables == tables and settings.languages is languages()
    if is_current and inputs is None and variable_rule is None:
        return graph
    if inputs is not None:
        asked = {**settings.inputs, **requested_types(graph, inputs)}
        settings = replace(
            settings, inputs={value: type_ for value, type_ in asked.items() if type_ is not None}
        )
    if variable_rule is not None:
        settings = replace(settings, variable_rule=variable_rule)
    return propagate_with_state(graph, settings)
