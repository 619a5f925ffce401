"""What running a node costs, once the symbols of the inputs have sizes."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from math import prod
from typing import TypeAlias

from explorer.ir.graph import Graph
from explorer.ir.records import Node, NodeId, ValueId
from explorer.ir.types import Shape
from explorer.ops.apply import MALFORMED, op_of
from explorer.ops.linear import RECURRENT
from explorer.ops.meaning import Trait, meaning
from explorer.ops.op import Conflict, Undecided
from explorer.view.wiring import find_inlined

# Both raise Undecided for what is not known.
ShapeOf: TypeAlias = Callable[[ValueId | None], Sequence[int]]
Cost: TypeAlias = Callable[[Graph, Node, ShapeOf], int]

_FREE_LAYERS = ("dropout", "resize")


def measure(graph: Graph, cost: Cost, sizes: Mapping[str, int]) -> tuple[dict[NodeId, int], int]:
    """Each node's cost, and how many nodes have no known one. What only unpacks a weight is free."""

    @cache
    def evaluated(shape: Shape) -> list[int]:
        return [size for size in shape.evaluate(sizes) if size is not None and size >= 0]

    def shape_of(value: ValueId | None) -> list[int]:
        known = None if value is None else graph.type(value)
        if known is None or known.shape is None or known.containers:
            raise Undecided
        if len(shape := evaluated(known.shape)) < len(known.shape):
            raise Undecided
        return shape

    unpacking = find_inlined(graph)[1]
    amounts, unknown = {}, 0
    for node in graph.nodes:
        try:
            if node.id not in unpacking and (amount := cost(graph, node, shape_of)):
                amounts[node.id] = amount
        except (Undecided, Conflict, *MALFORMED):
            unknown += 1
    return amounts, unknown


def activation_bytes(graph: Graph, node: Node, shape_of: ShapeOf) -> int:
    total = 0
    for value in node.outputs:
        if value is not None and graph.values[value].tensor is None:
            if (dtype := graph.type(value).dtype) is None:
                raise Undecided
            total += prod(shape_of(value)) * dtype.itemsize
    return total


def flops(graph: Graph, node: Node, shape_of: ShapeOf) -> int:
    """A multiply-add is two."""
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
