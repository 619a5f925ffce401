"""Seeing into loops, whose tensors no runtime hands out: each iteration gives four numbers for each."""

import numpy as np

from explorer.ir.dtypes import BOOL, FLOAT32, is_float
from explorer.ir.graph import Graph
from explorer.ir.records import Node, ValueId
from explorer.ir.tensor import Tensor
from explorer.ir.types import Shape, Type
from explorer.ops.meaning import family
from explorer.passes.half.floats import Floats, float_types
from explorer.passes.half.masks import HUGE
from explorer.passes.half.rounding import Rounder
from explorer.runtime.branches import watchable_nodes

DIGEST_SIZE = 4


def with_digests(floats: Floats) -> tuple[Graph, dict[ValueId, ValueId]]:
    """By each float tensor in a loop, a new result of the outermost loop, with a row for each iteration.

    A row has the tensor's extremes, with and without masks, and a NaN if it has any.
    """
    graph, rounder = floats.graph, Rounder(floats.graph, keeps_casts=False)
    digests: dict[ValueId, ValueId] = {}
    if rounder.can_spell("select"):
        for node in watchable_nodes(graph):
            digests |= _stacked(rounder, floats, node)
    return (rounder.draft.freeze() if digests else graph), digests


def _stacked(rounder: Rounder, floats: Floats, loop: Node) -> dict[ValueId, ValueId]:
    graph, draft = floats.graph, rounder.draft
    if family(loop) not in ("loop", "scan") or len(loop.bodies) != 1:
        return {}
    if (types := float_types(loop.kind.dialect)) is None:
        return {}
    (body,) = loop.bodies.values()
    nodes = graph.order(body)
    made = *graph.blocks[body].inputs, *(key for node in nodes for key in node.results)
    dtypes = {key: floats.dtype(key) for key in made if not floats.weight(key)}
    inner = {key: key for key, dtype in dtypes.items() if dtype is not None and is_float(dtype)}
    for node in nodes:
        inner |= _stacked(rounder, floats, node)
    found = {}
    for key, source in inner.items():
        rounder.block, rounder.position = body, max(node.position for node in nodes) if nodes else 0
        block = draft.blocks[body]
        draft.put_block(body, block._replace(outputs=(*block.outputs, _digest(rounder, source))))
        rounder.block = loop.block
        found[key] = result = rounder.value(FLOAT32)
        draft.put_value(result, draft.values[result]._replace(producer=loop.id))
        loop = types.stacking(loop._replace(outputs=(*loop.outputs, result)), len(block.outputs))
    draft.put_node(loop.id, loop)
    return found


def _digest(rounder: Rounder, value: ValueId) -> ValueId:
    op, number = rounder.op, rounder.number

    def listed(*elements: float, dtype: type = np.int64) -> ValueId:
        return rounder.constant(Tensor.of(elements, np.dtype(dtype)))

    # With a 0 more, since it may be empty.
    flat = op(
        "concat", op("reshape", rounder.cast(value, FLOAT32), listed(-1)), listed(0, dtype=np.float32), axis=0
    )
    size = op("abs", flat)
    ordinary = op("select", op("less", size, number(HUGE), made=BOOL), flat, number(0))
    nans = op("select", op("less", number(-1), size, made=BOOL), number(0), flat)
    parts = op("reduce_min", ordinary), op("reduce_min", flat), op("reduce_max", flat), op("reduce_sum", nans)
    row = op("reshape", op("concat", *parts, axis=0), listed(1, DIGEST_SIZE))
    draft = rounder.draft
    draft.put_value(row, draft.values[row]._replace(declared=Type(FLOAT32, Shape([1, DIGEST_SIZE]))))
    return row
