"""Search, and tracing a node's producers and consumers."""

from collections.abc import Iterator
from typing import Literal

from explorer.dialects.files import write_model
from explorer.ir.graph import Graph
from explorer.ir.records import Node, NodeId
from explorer.support.arguments import user_path
from explorer.support.errors import ExplorerError
from explorer.view.queries import dataflow
from explorer.view.queries.regions import region
from explorer.view.queries.search import search as find_nodes
from explorer.view.queries.search import search_lines, whereabouts
from explorer.view.symbols import spelling
from explorer.widget.messages import Found, Hit, IndexChanges, IndexEntry
from explorer.widget.panels.inspector import changes_by_step
from explorer.widget.protocol import Recorded, Table, recorder, request
from explorer.widget.viewer import Viewer

_MOST_LISTED = 1000
_INDEX_CHANGES = Table[int, IndexChanges]("index changes")  # By graph.


@request("worked out")
def search(viewer: Viewer, graph: int, query: str) -> Found:
    shown = viewer.graph(graph)
    found, is_aside = find_nodes(shown, query)
    return Found([node.id for node in found], [_hit(shown, node) for node in found[:_MOST_LISTED]], is_aside)


def _hit(graph: Graph, node: Node) -> Hit:
    scope, name = whereabouts(graph, node)
    return node.id, node.op, name, scope


@request("worked out")
def trace(
    viewer: Viewer, graph: int, node: NodeId, way: Literal["producers", "consumers"], depth: int | None
) -> list[NodeId]:
    follow = dataflow.producers if way == "producers" else dataflow.consumers
    return [each.id for each in follow(viewer.graph(graph), node, depth)]


@request("live")
def isolate(viewer: Viewer, graph: int, nodes: list[NodeId]) -> int:
    """The number of a graph that holds only these nodes."""
    viewer.region = part = _lit_region(viewer.graph(graph), nodes)
    return viewer.number(part)


@request("live")
def save_region(viewer: Viewer, graph: int, nodes: list[NodeId], path: str) -> str:
    target = user_path(path)
    if target.exists():
        raise ExplorerError(f"{target} exists already; choose another name")
    write_model(_lit_region(viewer.graph(graph), nodes), target)
    return str(target)


def _lit_region(graph: Graph, nodes: list[NodeId]) -> Graph:
    """Nodes that the step removed can be lit too."""
    return region(graph, (node for node in nodes if node in graph.nodes))


@recorder
def record(viewer: Viewer, weights: bool) -> Iterator[Recorded]:
    """What `offline/finding.ts` needs to search and trace: each step's changes to an index of the nodes."""
    index: dict[NodeId, IndexEntry] = {}
    equalities = None
    for graph, touched, _ in changes_by_step(viewer):
        nodes = [graph.nodes[node] for node in touched if node in graph.nodes]
        # A node depends on whatever its bodies read, so it changes with them.
        blocks = {outer for block in {node.block for node in nodes} for outer in graph.enclosing(block)}
        owners = {graph.blocks[block].owner for block in blocks}.difference(touched)
        nodes += [graph.nodes[owner] for owner in owners if owner is not None]
        # What is inferred on the side, or assumed, can change where the step has changed nothing.
        earlier, equalities = equalities, graph.inference and spelling(graph).equalities
        if equalities is None or equalities != earlier:
            nodes = list(graph.nodes)
        lines = search_lines(graph, nodes)
        entries = [
            IndexEntry(
                _hit(graph, node), lines[node.id], dataflow.sources(graph, node), (node.block, node.position)
            )
            for node in nodes
        ]
        entries = [entry for entry in entries if entry != index.get(entry.hit[0])]
        index |= {entry.hit[0]: entry for entry in entries}
        gone = [node for node in touched if node not in graph.nodes]
        for node in gone:
            index.pop(node, None)
        yield _INDEX_CHANGES.record(
            viewer.number(graph), IndexChanges(entries, gone, graph.inference is None)
        )
