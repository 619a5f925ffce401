"""What running a node costs, once the symbols of the inputs have sizes."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from math import prod
from typing import TypeAlias

from explorer.ir.graph import Graph
from explorer.ir.records import BlockId, NodeId
from explorer.ir.types import Shape
from explorer.ops.apply import MALFORMED
from explorer.ops.meaning import Trait, meaning
from explorer.ops.op import Conflict, Undecided
from explorer.view.layout.wiring import find_inlined
from explorer.view.queries.products import Sized, iterations, multiply_adds

Cost: TypeAlias = Callable[[Sized], int]

_UNKNOWN = (Undecided, Conflict, *MALFORMED)
_FREE_FAMILIES = ("identity", "cast", "cast_like", "dropout", "resize")
# By their name, the layers that only move data, and those that do a little for each element.
_FREE_LAYERS = {
    "dropout",
    "lookup_table",
    "lookup_table_v2",
    "ZipMap",
    "ArrayFeatureExtractor",
}
_LIGHT_LAYERS = {"RotaryEmbedding", "BiasAdd", "BiasSoftmax", "QLinearSoftmax", "EmbedLayerNormalization"}
# What these cost depends on the algorithm.
_TRANSFORMS = re.compile(r"I?R?[DF]FT(\dD)?|I?STFT|Det|Inverse")


def measure(
    graph: Graph, cost: Cost, sizes: Mapping[str, int], repeats: bool = False
) -> tuple[dict[NodeId, int], int]:
    """Each node's cost, and how many nodes have no known one. What only unpacks a weight is free.

    With `repeats`, a loop's body counts for each iteration; once if their number is not known.
    """

    @cache
    def evaluated(shape: Shape) -> list[int]:
        return [size for size in shape.evaluate(sizes) if size is not None and size >= 0]

    def numbers(shape: Shape | None) -> Sequence[int]:
        if shape is None or len(found := evaluated(shape)) < len(shape):
            raise Undecided
        return found

    unpacking = find_inlined(graph)[1]
    amounts, unknown = {}, set()
    for node in graph.nodes:
        try:
            if node.id not in unpacking and (amount := cost(Sized(graph, node, numbers))):
                amounts[node.id] = amount
        except _UNKNOWN:
            unknown.add(node.id)

    @cache
    def runs(block: BlockId) -> int:
        if (owner := graph.blocks[block].owner) is None:
            return 1
        try:
            own = iterations(Sized(graph, graph.nodes[owner], numbers))
        except _UNKNOWN:
            own = 1
            unknown.add(owner)
        return own * runs(graph.nodes[owner].block)

    if repeats:
        amounts = {key: amount * runs(graph.nodes[key].block) for key, amount in amounts.items()}
    return amounts, len(unknown)


def activation_bytes(sized: Sized) -> int:
    graph, total = sized.graph, 0
    for value in sized.node.outputs:
        if value is not None and graph.values[value].tensor is None:
            if (dtype := graph.type(value).dtype) is None:
                raise Undecided
            total += prod(sized.shape(value)) * dtype.itemsize
    return total


def flops(sized: Sized) -> int:
    """A multiply-add is two."""
    known, name = meaning(sized.node.kind), sized.node.op
    if known.category == "unknown" or _TRANSFORMS.fullmatch(name):
        raise Undecided
    if (products := multiply_adds(sized)) is not None:
        return 2 * products
    if known.family in _FREE_FAMILIES or name in _FREE_LAYERS:
        return 0
    if known.category in ("reduce", "pool"):
        return prod(sized.input(0))
    is_light = known.category in ("math", "activation", "normalization") or name in _LIGHT_LAYERS
    if is_light or Trait.ELEMENTWISE in known.traits:
        return prod(sized.result)
    if known.category == "layer":
        raise Undecided
    return 0
