"""Following the dataflow from a node."""

from collections.abc import Callable

from explorer.ir.graph import Graph
from explorer.ir.records import Node, NodeId
from explorer.support.errors import ExplorerError
from explorer.support.grouping import grouped


def sources(graph: Graph, node: Node) -> list[NodeId]:
    """The nodes that must run just before this one."""
    found = (graph.values[value].producer for value in graph.reads(node))
    return list(dict.fromkeys((*(source for source in found if source is not None), *node.controls)))


def producers(graph: Graph, node: NodeId, depth: int | None = None) -> list[Node]:
    """The node and all that it depends on, at most `depth` edges away, nearest first."""
    return _reach(graph, node, depth, lambda each: sources(graph, graph.nodes[each]))


def consumers(graph: Graph, node: NodeId, depth: int | None = None) -> list[Node]:
    """The node and all that depends on it, at most `depth` edges away, nearest first."""
    readers = grouped((source, each.id) for each in graph.nodes for source in sources(graph, each))
    return _reach(graph, node, depth, lambda each: readers.get(each, []))


def _reach(
    graph: Graph, start: NodeId, depth: int | None, edges: Callable[[NodeId], list[NodeId]]
) -> list[Node]:
    if start not in graph.nodes:
        raise ExplorerError(f"that node is not in this step of {graph.header.title}")
    distance, queue = {start: 0}, [start]
    for node in queue:
        for neighbour in edges(node) if distance[node] != depth else ():
            if neighbour not in distance:
                distance[neighbour] = distance[node] + 1
                queue.append(neighbour)
    return [graph.nodes[node] for node in queue]
