"""Where a rewrite would move the rounding of a float narrower than 32 bits.

The formats round such a number after every op. Runtimes for a CPU compute in f32 instead, and onnxruntime
rounds only beside an op for which it has a narrow kernel, unless that stands alone between two others.
"""

from collections.abc import Callable, Iterable

from explorer.ir.dtypes import is_narrow_float
from explorer.ir.graph import GraphReader
from explorer.ir.records import MAIN, Node, ValueId
from explorer.ops.meaning import meaning
from explorer.passes.journal import Decline
from explorer.passes.rewriter import Rewriter

# These hand elements on as they are.
MOVING = frozenset({
    "identity", "dropout", "reshape", "flatten", "squeeze", "unsqueeze", "transpose", "expand", "tile",
    "concat", "split", "slice", "strided_slice", "gather", "gather_elements", "gather_nd", "pad", "fill",
    "depth_to_space", "space_to_depth",
})  # fmt: skip
MOVES_A_ROUNDING = "runtimes would round its narrow floats elsewhere"
_FARTHEST = 32  # Nodes that are looked at.


def check_roundings(rewriter: Rewriter, *nodes: Node) -> None:
    """Decline to remove or merge these nodes, if that could change where a runtime rounds."""
    if may_move_a_rounding(rewriter, (value for node in nodes for value in (*node.inputs, *node.outputs))):
        raise Decline(MOVES_A_ROUNDING)


def may_move_a_rounding(rewriter: Rewriter, values: Iterable[ValueId | None]) -> bool:
    """Whether one of them is a narrow float that lies between two computations."""
    graph = rewriter.graph
    return rewriter.emit.rounds_by_neighbours and any(
        not (_is_only_moved(graph, value, _sources) or _is_only_moved(graph, value, _results))
        for value in values
        if value is not None and is_narrow_float(graph.type(value).dtype)
    )


def _is_only_moved(
    graph: GraphReader, value: ValueId, beyond: Callable[[GraphReader, ValueId], list[ValueId] | None]
) -> bool:
    """Whether nothing computes with it on the way from the inputs, or on the way to the outputs."""
    waiting = [value]
    for _ in range(_FARTHEST):
        further = beyond(graph, waiting.pop())
        if further is None:
            return False
        waiting += [each for each in further if is_narrow_float(graph.type(each).dtype)]
        if not waiting:
            return True
    return False


def _sources(graph: GraphReader, value: ValueId) -> list[ValueId] | None:
    node = graph.producer(value)
    if node is None or graph.constant(value) is not None:
        return []
    return [each for each in node.inputs if each is not None] if _only_moves(graph, node) else None


def _results(graph: GraphReader, value: ValueId) -> list[ValueId] | None:
    readers = [graph.nodes[key] for key in graph.users(value)]
    if graph.values[value].block != MAIN or not all(_only_moves(graph, each) for each in readers):
        return None
    return [each for reader in readers for each in reader.outputs if each is not None]


def _only_moves(graph: GraphReader, node: Node) -> bool:
    family = meaning(node.kind).family
    if family == "cast":
        return (
            len({graph.type(each).dtype for each in (*node.inputs, *node.outputs) if each is not None}) == 1
        )
    return family in MOVING
