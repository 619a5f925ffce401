"""Reading a SavedModel or MetaGraph as its signature: variables as weights, and all else set aside."""

import re
from collections.abc import Iterator

from explorer.dialects.tensorflow import flow
from explorer.dialects.tensorflow.records import CALLEE, GraphOrigin, NodeOrigin, is_op
from explorer.dialects.tensorflow.variables import HANDLE, HOLDERS, holder_of
from explorer.ir.graph import Graph
from explorer.ir.presentation import Presentation
from explorer.ir.provenance import metas_of
from explorer.ir.records import MAIN, Node, NodeId, ValueId
from explorer.ops.meaning import meaning

_TRACED = re.compile(r"__inference_(?:_traced_)?(.+)_\d+")


def presentation(graph: Graph) -> Presentation:
    origin = graph.header.meta
    if not isinstance(origin, GraphOrigin):
        return Presentation()
    titles = {
        node.id: _TRACED.sub(r"\1", graph.blocks[node.bodies[CALLEE]].name)
        for node in graph.nodes
        if CALLEE in node.bodies and meaning(node.kind).family == "call"
    }
    meta_graph = origin.contents.meta_graph
    if meta_graph is None or not graph.main.outputs:
        return Presentation(titles=titles)
    calls = {node.name: node.id for node in graph.order() if node.id in titles}
    for entry in meta_graph.signature_def:
        makers = {str(port.value.name).partition(":")[0] for port in entry.value.outputs}
        if len(makers) == 1 and (call := calls.get(makers.pop())) is not None:
            titles[call] = str(entry.key)
    marks = [
        key for value in graph.main.outputs for key in graph.users(value) if not graph.nodes[key].outputs
    ]
    marks = [key for key in marks if meaning(graph.nodes[key].kind).category == "interface"]
    needed = flow.needed_by(graph, (*graph.main.inputs, *graph.main.outputs), marks)
    running = {node.id: node for key in needed for node in _with_bodies(graph, graph.nodes[key])}
    title = f"outside {graph.header.properties.get('signature', 'the inference')}"
    # What a pass has just replaced lies dead where it was, and was read from the same node or call.
    serving = {name for key in needed for name in _read_from(graph.nodes[key])}
    tops = (node for node in graph.order() if node.id not in needed and serving.isdisjoint(_read_from(node)))
    aside = {node.id: title for top in tops for node in _with_bodies(graph, top)}
    return Presentation(_weights(graph, running), aside, titles)


def _read_from(node: Node) -> list[str]:
    """The nodes of the file's main graph that it stands for."""
    return [each.proto.name for each in metas_of(node, NodeOrigin) if not each.function]


def _with_bodies(graph: Graph, node: Node) -> Iterator[Node]:
    yield node
    for body in node.bodies.values():
        yield from graph.walk(body)


def _weights(graph: Graph, running: dict[NodeId, Node]) -> dict[ValueId, ValueId]:
    """Handles, the inputs of the functions that are handed one, and what is read through them."""
    written = {holder.id for node in running.values() for holder in flow.written_by(graph, node)}
    found: dict[ValueId, ValueId] = {}
    saved: dict[NodeId, ValueId] = {}
    for node in graph.order():
        if (
            is_op(node, *HOLDERS)
            and node.id not in written
            and node.inputs
            and (stored := node.inputs[0]) is not None
        ):
            saved[node.id] = found[node.results[0]] = stored
    for block in graph.blocks if saved else ():
        for key in block.inputs if block.id != MAIN else ():
            if (holder := holder_of(graph, key)) and holder.id in saved and holder.op == HANDLE:
                found[key] = saved[holder.id]
    for node in graph.nodes if saved else ():
        if is_op(node, "ReadVariableOp", "Identity") and len(node.inputs) == len(node.results) == 1:
            source = graph.producer(node.inputs[0])
            reads = node.op == "ReadVariableOp" or (source is not None and source.id in saved)
            if reads and node.inputs[0] in found:
                found[node.results[0]] = found[node.inputs[0]]
    return found
