"""From a graph as it was saved to the plain dataflow of one inference."""

import numpy as np

from explorer.dialects.tensorflow import flow
from explorer.dialects.tensorflow.records import CALLEE, DIALECT_NAME, is_op, op_kind
from explorer.dialects.tensorflow.variables import HANDLE, HOLDERS, READERS, holder_of
from explorer.ir.records import MAIN, Node, NodeId
from explorer.ir.tensor import Tensor
from explorer.ops.control import opened
from explorer.ops.meaning import meaning
from explorer.passes.base import Condition, graph_pass
from explorer.passes.editor import is_droppable
from explorer.passes.journal import Decline
from explorer.passes.library.control_flow import inline
from explorer.passes.library.proofs import result
from explorer.passes.rewriter import Rewriter
from explorer.support.grouping import grouped


def _is_call(node: Node) -> bool:
    return meaning(node.kind).family == "call" and CALLEE in node.bodies and node.block == MAIN


@graph_pass(stage="Front", dialects=(DIALECT_NAME,), concerns=lambda graph: any(map(_is_call, graph.nodes)))
def inline_calls(rewriter: Rewriter) -> None:
    """Replace each call by its function's nodes, unless it has side effects or runs under a condition."""
    graph, refused = rewriter.graph, set[NodeId]()
    while calls := [node for node in graph.nodes if _is_call(node) and node.id not in refused]:
        now = graph.freeze()
        conditional = flow.conditional(now)
        awaiting = grouped((key, node.id) for node in now.nodes for key in node.controls)
        for key in [call.id for call in calls if rewriter.is_shown(call.id)]:
            call = graph.nodes[key]
            function = graph.blocks[call.bodies[CALLEE]].name
            with rewriter.rewrite(f"'{function}' is in the library", call, prune=False):
                if key in conditional or call.controls:
                    raise Decline("it runs only under a condition, or after another node")
                _inline(rewriter, call, awaiting.get(key, []))
        refused.update(call.id for call in calls)


def _inline(rewriter: Rewriter, call: Node, awaiting: list[NodeId]) -> None:
    graph, body = rewriter.graph, call.bodies[CALLEE]
    if graph.blocks[body].meta.signature.attr:
        raise Decline("its function takes attributes")
    for inner in graph.nested(call):
        if flow.writes(inner) or inner.op == "Assert":
            raise Decline(f"it has a side effect, {inner.label}")
    earlier = list(flow.sources(graph, call))
    made = inline(rewriter, call, body, call.inputs, range(len(call.outputs)), is_call=True)
    # Whatever awaited the call still comes after its reads of variables.
    earlier += [node.id for node in made if node.block == MAIN and (node.op in READERS or node.bodies)]
    for node in filter(None, map(graph.nodes.get, awaiting)):
        controls = dict.fromkeys([*(key for key in node.controls if key != call.id), *earlier])
        rewriter.put_node(node.id, node._replace(controls=tuple(controls)))


@graph_pass(
    stage="Front", dialects=(DIALECT_NAME,), concerns=lambda graph: any(n.controls for n in graph.nodes)
)
def remove_idle_control_edges(rewriter: Rewriter) -> None:
    """Remove control edges from nodes that always run and have no effect, and the NoOps left over."""
    graph, idle = rewriter.graph, set[NodeId]()
    awaited = {key for node in graph.nodes for key in node.controls}
    for node in opened(graph.freeze()).walk() if awaited else ():
        harmless = (
            is_droppable(graph, node) or is_op(node, "NoOp", HANDLE) or meaning(node.kind).family == "input"
        )
        if harmless and idle.issuperset(flow.sources(graph, node)):
            idle.add(node.id)
        # A NoOp that nothing awaits is a target that someone may run.
        is_target = is_op(node, "NoOp") and node.id not in awaited
        if not (is_target or idle.isdisjoint(node.controls)) and rewriter.is_shown(node.id):
            with rewriter.rewrite("what it awaits always runs, and has no effect", node, prune=False):
                controls = tuple(key for key in node.controls if key not in idle)
                rewriter.put_node(node.id, node._replace(controls=controls))
    for key in sorted(awaited - {key for node in graph.nodes for key in node.controls}):
        if is_op(node := graph.nodes[key], "NoOp") and not node.controls:
            with rewriter.rewrite("nothing awaits it any more", node):
                rewriter.remove(node)


@graph_pass(
    stage="Front",
    dialects=(DIALECT_NAME,),
    conditions=(Condition(lambda graph, _: bool(graph.main.outputs), "the graph has no outputs"),),
)
def freeze_graph(rewriter: Rewriter) -> None:
    """Keep only what the outputs need, and turn variables that it merely reads into constants.

    Saving, restoring, training and other signatures go. A variable takes its value from the checkpoint.
    """
    graph = rewriter.graph
    _strip(rewriter)
    inline_calls.function(rewriter)
    written = {holder.id for node in graph.nodes for holder in flow.written_by(graph, node)}
    reading = (node for node in graph.nodes if node.op in READERS and node.inputs)
    readers = grouped((held.id, node) for node in reading if (held := holder_of(graph, node.inputs[0])))
    for holder in [node for node in graph.nodes if is_op(node, *HOLDERS) and node.block == MAIN]:
        with rewriter.rewrite("nothing writes it, so it keeps its saved value", holder, prune=False):
            if holder.id in written:
                raise Decline("an inference writes it")
            _freeze(rewriter, holder, readers.get(holder.id, []))
    remove_idle_control_edges.function(rewriter)
    _strip(rewriter)


def _strip(rewriter: Rewriter) -> None:
    graph = rewriter.graph
    needed = flow.needed_by(graph, (*graph.main.outputs, *graph.main.inputs))
    if unneeded := [node for node in graph.nodes if node.block == MAIN and node.id not in needed]:
        with rewriter.rewrite("no output needs them", *unneeded, prune=False):
            for node in unneeded:
                rewriter.remove(node)
            for key in graph.sourceless(MAIN):
                if graph.values[key].tensor and not graph.is_used(key):
                    rewriter.put_value(key, None)


def _freeze(rewriter: Rewriter, holder: Node, readers: list[Node]) -> None:
    """Nodes change in place, since others may await them. A handle that a loop takes stays, unread."""
    graph, output = rewriter.graph, result(holder)
    saved = graph.constant(holder.inputs[0]) if holder.inputs else None
    if saved is None or saved.missing:
        raise Decline("it has no saved value")
    if holder.op != HANDLE:
        _become_constant(rewriter, holder, saved)
        return
    # A handle that came through a Switch or an Enter also says whether its reader runs.
    direct = (node for node in readers if node.inputs[0] == output or graph.producer(node.inputs[0]) is None)
    for node in direct:
        if is_op(node, "ReadVariableOp"):
            _become_constant(rewriter, node, saved)
        elif is_op(node, "ResourceGather"):
            batch = node.attrs.get("batch_dims", 0)
            table, axis = (
                rewriter.operand(each, node, f"{node.name}/{name}")
                for name, each in (("table", saved), ("axis", np.array(batch, np.int32)))
            )
            inputs, attrs = (table, *node.inputs[1:], axis), {"batch_dims": batch}
            gather = node._replace(kind=op_kind("GatherV2"), inputs=inputs, attrs=attrs)
            rewriter.put_node(node.id, gather._replace(meta=None, inherited=rewriter.inherited(node)))
    if not any(graph.nodes[node.id].op in READERS for node in readers):
        rewriter.update(holder, inputs=())  # Its value is in the constants now.


def _become_constant(rewriter: Rewriter, node: Node, tensor: Tensor) -> None:
    attrs, value = {"dtype": tensor.dtype, "value": tensor}, rewriter.graph.values[result(node)]
    constant = node._replace(kind=op_kind("Const"), inputs=(), attrs=attrs)
    rewriter.put_node(node.id, constant._replace(meta=None, inherited=rewriter.inherited(node)))
    rewriter.put_value(value.id, value._replace(tensor=tensor, declared=tensor.type))
