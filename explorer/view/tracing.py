"""Following the dataflow from a node, and cutting out what that reaches."""

from collections.abc import Callable, Collection, Iterable

from explorer.ir.errors import ExplorerError
from explorer.ir.extract import extract
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, Node, NodeId, ValueId
from explorer.ops.meaning import Trait, meaning
from explorer.view.wiring import find_inlined


def sources(graph: Graph, node: Node) -> list[NodeId]:
    """The nodes that must run just before this one."""
    found = (graph.values[value].producer for value in graph.reads(node))
    return list(dict.fromkeys((*(source for source in found if source is not None), *node.controls)))


def producers(graph: Graph, node: NodeId, depth: int | None = None) -> list[Node]:
    """The node and all that it depends on, at most `depth` edges away, nearest first."""
    return _reach(graph, node, depth, lambda each: sources(graph, graph.nodes[each]))


def consumers(graph: Graph, node: NodeId, depth: int | None = None) -> list[Node]:
    """The node and all that depends on it, at most `depth` edges away, nearest first."""
    readers: dict[NodeId, list[NodeId]] = {each.id: [] for each in graph.nodes}
    for each in graph.nodes:
        for source in sources(graph, each):
            readers[source].append(each.id)
    return _reach(graph, node, depth, readers.__getitem__)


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


def region(graph: Graph, nodes: Iterable[NodeId]) -> Graph:
    """These nodes as a model, with the constants that they read. A node in a body brings its outermost owner.

    What they read from elsewhere becomes an input, and what they give to others an output.
    """
    inside = {_outermost(graph, node) for node in nodes}
    inlined, hidden = find_inlined(graph)
    listed = [node for node in graph.order() if node.id in inside]
    own_reads = dict.fromkeys(value for node in listed for value in graph.reads(node))
    inputs = [
        value for value in own_reads if value not in inlined and graph.values[value].producer not in inside
    ]
    wanted = _wanted_outside(graph, inside)
    sinks = [node.id for node in listed if Trait.SINK in meaning(node.kind).traits and not _is_result(node)]
    outputs = [
        value
        for node in listed
        if node.id not in sinks
        for value in (node.inputs if _is_result(node) else node.outputs)
        if value is not None
        and (value not in own_reads or (value in wanted and node.id not in hidden) or _is_result(node))
    ]
    if not outputs and not sinks:
        raise ExplorerError("there is nothing in that region to make a model of")
    return extract(graph, list(dict.fromkeys(outputs)), inputs, sinks)


def _is_result(node: Node) -> bool:
    return meaning(node.kind).family == "output"


def _wanted_outside(graph: Graph, inside: Collection[NodeId]) -> set[ValueId]:
    others = (node for node in graph.order() if node.id not in inside)
    return {*graph.main.outputs, *(value for node in others for value in graph.reads(node))}


def _outermost(graph: Graph, node: NodeId) -> NodeId:
    outer = graph.lifted(graph.nodes[node])
    if outer.block != MAIN:
        raise ExplorerError(f"{outer.label} is inside a function; apply inline_functions first")
    return outer.id
