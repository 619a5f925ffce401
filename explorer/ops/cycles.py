"""Loops that are cycles of the dataflow, as in TensorFlow 1. An op of one family closes each."""

from dataclasses import replace
from operator import attrgetter

from explorer.ir.graph import Graph
from explorer.ir.records import ValueId
from explorer.ir.table import TableDraft
from explorer.ops.meaning import meaning

BACK_EDGE = "back_edge"


def back_edges(graph: Graph) -> list[ValueId]:
    """The values that are read only in the next iteration."""
    nodes = list(graph.nodes)
    kinds = {kind for kind in set(map(attrgetter("kind"), nodes)) if meaning(kind).family == BACK_EDGE}
    closing = [node for node in nodes if node.kind in kinds] if kinds else []
    return [key for node in closing for key in node.outputs if key is not None]


def opened(graph: Graph) -> Graph:
    """The graph with no producers for its back edges, so that its order is that of one iteration."""
    keys = back_edges(graph)
    values = TableDraft(graph.values)
    for key in keys:
        values.put(key, values[key]._replace(producer=None))
    return replace(graph, values=values.freeze()) if keys else graph
