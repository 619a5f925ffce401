"""Chosen nodes as a model of their own, which a runtime can load."""

from collections.abc import Collection, Iterable

from explorer.ir.draft import Draft
from explorer.ir.extract import extract
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, Node, NodeId, ValueId
from explorer.ir.variables import variables
from explorer.ops.meaning import Trait, meaning
from explorer.shapes.infer import infer
from explorer.support.errors import ExplorerError
from explorer.support.walking import postorder
from explorer.view.layout.wiring import find_inlined
from explorer.view.queries.dataflow import sources


def region(whole: Graph, nodes: Iterable[NodeId]) -> Graph:
    """These nodes, with their bodies and the constants that they read.

    What they read from elsewhere becomes an input, and what they give to others an output. A node of a body
    whose owner is not among them comes out of it, and runs once.
    """
    whole = infer(whole)
    inside = _without_nested(whole, set(nodes))
    read_alone, written_alone = _halves_of_variables(whole, inside)
    body_inputs = {key for key in inside if _feeds_a_body(whole.nodes[key])}
    inside -= read_alone | _broken_flow(whole, inside) | body_inputs
    graph = _lifted_to_main(whole, inside)
    inlined, hidden = find_inlined(graph)
    listed = [node for node in graph.order() if node.id in inside]
    own_reads = dict.fromkeys(value for node in listed for value in graph.reads(node))
    inputs = {
        key: None for key in own_reads if key not in inlined and graph.values[key].producer not in inside
    }
    wanted = _wanted_outside(graph, inside)
    ends = written_alone | {node.id for node in listed if meaning(node.kind).family == "output"}
    sinks = {
        node.id: None for node in listed if Trait.SINK in meaning(node.kind).traits and node.id not in ends
    }
    outputs = [
        value
        for node in listed
        if node.id not in sinks
        for value in (node.inputs if node.id in ends else _results(graph, node))
        if value is not None
        and (value not in own_reads or (value in wanted and node.id not in hidden) or node.id in ends)
        and (value not in inputs or graph.values[value].producer is None)
    ]
    if not outputs and not sinks:
        raise ExplorerError("there is nothing in that region to make a model of")
    part = extract(graph, list(dict.fromkeys(outputs)), list(inputs), list(sinks))
    return _as_inferred(part, whole) if whole.inference and whole.inference.inputs else part


def _without_nested(graph: Graph, nodes: set[NodeId]) -> set[NodeId]:
    """Leaves out those that come with their owner."""
    kept = set()
    for node in map(graph.nodes.__getitem__, nodes):
        blocks = list(graph.enclosing(node.block))
        if blocks[-1] != MAIN:
            raise ExplorerError(f"{node.label} is inside a function; apply inline_functions first")
        if nodes.isdisjoint(graph.blocks[block].owner for block in blocks):
            kept.add(node.id)
    return kept


def _halves_of_variables(graph: Graph, inside: set[NodeId]) -> tuple[set[NodeId], set[NodeId]]:
    """The readers whose writers are left out, and the reverse. A runtime takes them only in pairs."""
    readers: set[NodeId] = set()
    writers: set[NodeId] = set()
    for each in variables(graph).values():
        if each.writers and inside.isdisjoint(each.writers):
            readers.update(inside.intersection(each.readers))
        if each.readers and inside.isdisjoint(each.readers):
            writers.update(inside.intersection(each.writers))
    stateful = {key for key in readers | writers if meaning(graph.nodes[key].kind).category == "state"}
    return readers & stateful, writers & stateful


def _broken_flow(graph: Graph, inside: set[NodeId]) -> set[NodeId]:
    """A loop or branch that is wired out of nodes (Switch, Merge) runs only whole. If cut, they all go."""

    def steers(key: NodeId) -> bool:
        node = graph.nodes[key]
        return bool(node.outputs) and not node.bodies and meaning(node.kind).category == "control"

    steering = set(filter(steers, inside))
    following = {each.id for key in steering for each in graph.consumers(graph.nodes[key]) if steers(each.id)}
    needed = postorder(steering, lambda key: sources(graph, graph.nodes[key]))
    return set() if inside.issuperset(needed) and inside >= following else steering


def _feeds_a_body(node: Node) -> bool:
    return node.block != MAIN and meaning(node.kind).family == "input"


def _lifted_to_main(graph: Graph, inside: set[NodeId]) -> Graph:
    """With the bodies around these nodes poured into the main block, and no control edge from outside."""
    draft, blocks = Draft(graph), {graph.nodes[key].block for key in inside}
    poured = {block for own in blocks for block in graph.enclosing(own)} - {MAIN}
    for node in graph.nodes if poured else ():
        if node.block in poured:
            draft.put_node(node.id, node._replace(block=MAIN))
    for value in graph.values if poured else ():
        if value.block in poured:
            draft.put_value(value.id, value._replace(block=MAIN))
    for node in [node for node in draft.nodes if node.controls and node.block == MAIN]:
        draft.put_node(node.id, node._replace(controls=tuple(key for key in node.controls if key in inside)))
    return draft.freeze()


def _results(graph: Graph, node: Node) -> list[ValueId | None]:
    """Without the extras that nothing reads, such as a batch norm's statistics: a runtime may lack them."""
    return [key for key in node.outputs if graph.is_used(key)] or list(node.outputs[:1])


def _wanted_outside(graph: Graph, inside: Collection[NodeId]) -> set[ValueId]:
    others = (node for node in graph.order() if node.id not in inside)
    return {*graph.output_counts, *(value for node in others for value in graph.reads(node))}


def _as_inferred(part: Graph, whole: Graph) -> Graph:
    """Once inputs are given other shapes, those that the file states no longer hold."""
    draft = Draft(part)
    for value in part.values:
        if value.tensor is None and value.id in whole.values:
            draft.put_value(value.id, value._replace(declared=whole.type(value.id)))
    return draft.freeze()
