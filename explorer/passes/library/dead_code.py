"""Removing what nothing needs."""

from collections.abc import Iterator
from itertools import islice

from explorer.ir.draft import Draft
from explorer.ir.records import MAIN, BlockId, Node, NodeId
from explorer.passes.base import graph_pass
from explorer.passes.editor import is_droppable
from explorer.passes.rewriter import Rewriter
from explorer.support.walking import reachable


@graph_pass(stage="Back")
def eliminate_dead_code(rewriter: Rewriter) -> None:
    """Remove nodes, constants and functions that no output or variable needs.

    Inputs, Assigns and ops of unknown meaning stay, with all that they read.
    """
    graph = rewriter.graph
    live = _live_nodes(graph, [value.producer for value in graph.values if rewriter.is_kept(value)])
    dead = [node for node in graph.nodes if node.id not in live and MAIN in graph.enclosing(node.block)]
    for node in sorted(dead, key=lambda node: -node.position):
        if node.id in graph.nodes and rewriter.is_shown(node.id):
            with rewriter.rewrite("nothing reads its result", node):
                for key in _with_readers(graph, node):
                    if key in graph.nodes:
                        rewriter.remove(graph.nodes[key])
    if not rewriter.is_shown(None):
        return
    for value in graph.values:
        is_constant = value.producer is None and value.tensor and not value.overridable
        if is_constant and not graph.is_used(value.id) and not rewriter.is_kept(value):
            with rewriter.rewrite(f"nothing reads the constant '{value.name}'"):
                rewriter.remove_initializer(value)
    remove_unused_functions(rewriter)


def remove_unused_functions(rewriter: Rewriter) -> None:
    graph = rewriter.graph
    while graph.header.functions:
        called = {(node.kind.domain, node.op) for node in graph.nodes}
        unused = {key: block for key, block in graph.header.functions.items() if key not in called}
        if not unused:
            return
        names = ", ".join(f"'{op}'" for _, op in islice(unused, 3)) + (", …" if len(unused) > 3 else "")
        # One rewrite for all, since each would record the header with every function that is left.
        with rewriter.rewrite(f"nothing calls the function{'s' * (len(unused) > 1)} {names}", prune=False):
            for block in unused.values():
                for node in graph.members(block):
                    rewriter.remove(node)
                rewriter.remove_block(block)
            kept = {key: block for key, block in graph.header.functions.items() if key in called}
            rewriter.put_header(graph.header._replace(functions=kept))


def _live_nodes(graph: Draft, kept: list[NodeId | None]) -> set[NodeId]:
    """Marking from the kept nodes and the roots, rather than counting readers, also finds dead cycles."""

    def roots(block: BlockId) -> Iterator[NodeId | None]:
        yield from (graph.values[value].producer for value in graph.blocks[block].outputs)
        yield from (node.id for node in graph.members(block) if not is_droppable(graph, node))

    # It visits every node, so the walk is written out.
    live: set[NodeId] = set()
    waiting = [*kept, *roots(MAIN)]
    while waiting:
        if (key := waiting.pop()) is not None and key not in live:
            live.add(key)
            node = graph.nodes[key]
            waiting += [graph.values[value].producer for value in node.inputs if value is not None]
            waiting += node.controls
            for body in node.bodies.values():
                waiting += roots(body)
    return live


def _with_readers(graph: Draft, start: Node) -> list[NodeId]:
    """A dead node and those after it, which must go together for the graph to stay whole."""

    def after(key: NodeId) -> list[NodeId | None]:
        node = graph.nodes[key]
        owner = graph.blocks[node.block].owner if any(map(graph.is_output, node.results)) else None
        return [*(reader.id for reader in graph.consumers(node)), owner]

    return reachable([start.id], after)
