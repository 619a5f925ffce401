"""Arithmetic operations a node performs. A multiply-add is two."""

from collections.abc import Callable, Sequence
from math import prod

from explorer.ir.graph import Graph
from explorer.ir.records import Node, ValueId
from explorer.ops.apply import op_of
from explorer.ops.linear import RECURRENT
from explorer.ops.meaning import Trait, meaning
from explorer.ops.op import Undecided

_FREE_LAYERS = ("dropout", "resize")


def node_flops(graph: Graph, node: Node, shape_of: Callable[[ValueId | None], Sequence[int]]) -> int:
    """Raises Undecided for an op whose cost is not known; `shape_of` does the same for a shape."""
    known = meaning(node.kind)
    if known.category in ("reduce", "pool"):
        return prod(shape_of(node.inputs[0]))
    if known.category in ("math", "activation", "normalization") or Trait.ELEMENTWISE in known.traits:
        return 0 if known.family in ("identity", "cast", "cast_like") else prod(shape_of(node.outputs[0]))
    if known.category not in ("layer", "unknown") or known.family in _FREE_LAYERS:
        return 0

    op = op_of(graph, node)
    operands = op.meaning.pick(node.inputs)
    data, weights, result = shape_of(operands[0]), shape_of(operands[1]), shape_of(node.outputs[0])
    if known.family in ("matmul", "gemm", "integer_matmul"):
        return 2 * prod(result) * data[-2 if len(data) > 1 and op.param("transpose_a") else -1]
    if known.family.endswith("convolution"):
        # Every weight meets every pixel: of the output or, when transposed, of the input.
        image = data if known.family == "transposed_convolution" else result
        return 2 * prod(weights) * prod(image) // max(image[-1 if op.param("channels_last") else 1], 1)
    if known.family == "attention" and len(node.outputs) == 1:
        return 2 * (prod(data) + prod(result)) * weights[-2]
    if known.rule is RECURRENT.rule:
        return 2 * prod(data[:-1]) * (prod(weights) + prod(shape_of(operands[2])))
    raise Undecided
