"""Bringing the nodes of a branch or a function into the graph around them."""

from collections.abc import Sequence
from itertools import zip_longest

from explorer.ir.provenance import inherit
from explorer.ir.records import BlockId, Node, NodeId, ValueId
from explorer.ops.apply import apply_rule, op_of
from explorer.ops.control import known_condition
from explorer.ops.meaning import meaning
from explorer.passes.base import graph_pass
from explorer.passes.copying import Copier
from explorer.passes.journal import Decline
from explorer.passes.library.dead_code import remove_unused_functions
from explorer.passes.library.precision import MOVES_A_ROUNDING, may_move_a_rounding
from explorer.passes.rewriter import Rewriter


@graph_pass(
    stage="Middle",
    needs_shapes=True,
    run_before=("fold_constants",),
    concerns=lambda graph: len(list(graph.blocks)) > 1,
)
def decide_ifs(rewriter: Rewriter) -> None:
    """Replace an If whose condition is the same in every run by the branch that it takes."""
    graph = rewriter.graph
    waiting = list(rewriter.nodes("if"))
    for stale in reversed(waiting):  # Inner ones first: copying a branch leaves its nodes without facts.
        node = graph.nodes.get(stale.id)
        taken = known_condition(graph, node) if node else None
        if node is None or taken is None:
            continue
        with rewriter.rewrite(f"its condition is always {str(taken).lower()}", node):
            if any(meaning(inner.kind).category == "state" for inner in graph.nested(node)):
                raise Decline("a branch holds a variable")
            body, arguments, results = rewriter.emit.branch(graph, node, taken)
            if _rounds(rewriter, node):
                raise Decline(MOVES_A_ROUNDING)
            inline(rewriter, node, node.bodies[body], arguments, results, is_call=False)


def _rounds(rewriter: Rewriter, node: Node) -> bool:
    """Narrow floats are rounded as they enter and leave a branch. One that cannot load must go even so."""
    graph, inside = rewriter.graph, list(rewriter.graph.nested(node))
    read = (value for inner in inside for value in inner.inputs if value is not None)
    bodies = set(node.bodies.values())
    captured = (value for value in read if bodies.isdisjoint(graph.enclosing(graph.values[value].block)))
    if not may_move_a_rounding(rewriter, (*node.outputs, *captured)):
        return False
    return not any(apply_rule(op_of(graph, inner))[1] for inner in inside)


@graph_pass(stage="Front", run_before=("infer_shapes",), concerns=lambda graph: bool(graph.header.functions))
def inline_functions(rewriter: Rewriter) -> None:
    """Replace each call of a function that the model defines by the function's nodes."""
    graph = rewriter.graph
    if not graph.header.functions:
        return
    calls = list(rewriter.nodes(where=lambda kind: (kind.domain, kind.name) in graph.header.functions))
    while calls:
        call = graph.nodes[calls.pop().id]
        function = graph.header.functions[call.kind.domain, call.op]
        with rewriter.rewrite(f"'{call.op}' is defined in the model", call):
            if call.bodies:
                raise Decline("it hands a graph to the function")
            made = inline(rewriter, call, function, call.inputs, range(len(call.outputs)), is_call=True)
            calls += [each for each in made if graph.called(each) is not None]
    remove_unused_functions(rewriter)


def inline(
    rewriter: Rewriter,
    host: Node,
    body: BlockId,
    arguments: Sequence[ValueId | None],
    results: Sequence[int],
    *,
    is_call: bool,
) -> list[Node]:
    """Put copies of a body's nodes in the host's place, and return them.

    `results` gives, for each output of the host, its index among the body's outputs.
    """
    graph, block = rewriter.graph, rewriter.graph.blocks[body]
    if len(arguments) > len(block.inputs) or max(results, default=0) >= len(block.outputs):
        raise Decline("its inputs and outputs do not fit the body")
    prefix = f"{host.name or host.op}/" if is_call else ""
    copier = Copier(rewriter, host.block, dict(zip_longest(block.inputs, arguments)), prefix)
    working = [node for node in graph.members(body) if meaning(node.kind).category != "interface"]
    made: dict[NodeId | None, Node] = {}
    for copy in copier.copy(working, graph.sourceless(body)):
        position = host.position if copy.block == host.block else copy.position
        node = copy._replace(position=position, inherited=inherit([host], *copy.inherited))
        made[node.id] = rewriter.emit.bind(rewriter, node, host, body) if is_call else node
        rewriter.put_node(node.id, made[node.id])
    rewriter.emit.adopt(rewriter, host, body)
    for output, index in zip(host.outputs, results, strict=True):
        if output is None or not graph.is_used(output):
            continue
        inner = block.outputs[index]
        value = copier.values.get(inner, inner)
        if value is None:
            raise Decline("it returns an input that is not given")
        if graph.values[value].producer in made and not graph.constant(value) and value not in host.outputs:
            rewriter.pass_names(value, output)
            rewriter.take_over(output, value)
            copier.values[inner] = output
        elif rewriter.can_forward(output, value):
            rewriter.forward(output, value)
        else:
            rewriter.take_over(output, rewriter.build("identity", [value], host))
    rewriter.remove(host)
    return list(made.values())
