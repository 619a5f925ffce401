"""A node that moved to another block needs a box in both. A double stands for it in the one that it left."""

from collections.abc import Mapping
from dataclasses import replace

from explorer.ir.diff import Diff
from explorer.ir.graph import Graph
from explorer.ir.records import NodeId
from explorer.ir.table import TableDraft


def doubles_of(diff: Diff) -> dict[NodeId, NodeId]:
    """For each moved node, an id that neither graph has."""
    first = max(len(diff.before.nodes.flat()), len(diff.after.nodes.flat())) if diff.moved else 0
    return {key: first + at for at, key in enumerate(diff.moved)}


def with_doubles(graph: Graph, doubles: Mapping[NodeId, NodeId]) -> Graph:
    if not doubles:
        return graph
    nodes, values, blocks = TableDraft(graph.nodes), TableDraft(graph.values), TableDraft(graph.blocks)
    for key, double in doubles.items():
        node = graph.nodes[key]
        nodes.put(key, None)
        nodes.put(double, node._replace(id=double))
        for value in node.results:
            values.put(value, values[value]._replace(producer=double))
        for body in node.bodies.values():
            blocks.put(body, blocks[body]._replace(owner=double))
    for node in [each for each in nodes if each.controls]:
        nodes.put(node.id, node._replace(controls=tuple(doubles.get(key, key) for key in node.controls)))
    return replace(
        graph, nodes=nodes.freeze(), values=values.freeze(), blocks=blocks.freeze(), known_uses=None
    )
