"""Limits on the calls between a model's functions."""

from graphlib import CycleError, TopologicalSorter

from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, BlockId
from explorer.support.errors import ModelError

_MAX_CALL_DEPTH = 100
_MAX_CALLED_NODES = 2_000_000


def check_calls(graph: Graph) -> None:
    """Drawing, inlining and running all expand calls, and a few lines can double them at every level."""
    functions = graph.header.functions
    if not functions:
        return
    ops = {
        block: [functions.get((node.kind.domain, node.op)) for node in graph.walk(block)]
        for block in (MAIN, *functions.values())
    }
    calls = {block: [each for each in called if each is not None] for block, called in ops.items()}
    try:
        order = list(TopologicalSorter(calls).static_order())
    except CycleError as error:
        raise ModelError(f"function '{graph.blocks[error.args[1][0]].name}' calls itself") from None
    added: dict[BlockId, int] = {}
    depths: dict[BlockId, int] = {}
    for block in order:
        added[block] = sum(len(ops[each]) + added[each] for each in calls[block])
        depths[block] = max((depths[each] + 1 for each in calls[block]), default=0)
        name = graph.blocks[block].name
        if depths[block] > _MAX_CALL_DEPTH:
            raise ModelError(f"the calls in '{name}' nest more than {_MAX_CALL_DEPTH} deep")
        if added[block] > _MAX_CALLED_NODES:
            raise ModelError(f"the calls in '{name}' expand to more than {_MAX_CALLED_NODES:,} nodes")
