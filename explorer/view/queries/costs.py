"""What running a node costs, once the symbols of the inputs have sizes."""

from collections.abc import Mapping, Sequence
from functools import cache
from math import prod

from explorer.ir.graph import Graph
from explorer.ir.presentation import presentation_of
from explorer.ir.records import BlockId, Node, NodeId
from explorer.ir.types import Shape
from explorer.ops.apply import NO_ANSWER
from explorer.ops.costs import Cost, Sized
from explorer.ops.meaning import meaning
from explorer.ops.op import Undecided
from explorer.view.layout.wiring import find_inlined


def measure(
    graph: Graph, cost: Cost, sizes: Mapping[str, int], repeats: bool = False
) -> tuple[dict[NodeId, int], list[Node]]:
    """Each node's cost, and the nodes that have no known one.

    What only reads or unpacks a weight is free, and so is what the inference does not need.
    With `repeats`, a loop's body counts for each iteration; once if their number is not known.
    """

    @cache
    def evaluated(shape: Shape) -> list[int]:
        return [size for size in shape.evaluate(sizes) if size is not None and size >= 0]

    def numbers(shape: Shape | None) -> Sequence[int]:
        if shape is None or len(found := evaluated(shape)) < len(shape):
            raise Undecided
        return found

    told = presentation_of(graph)
    free = find_inlined(graph, told.weights)[1].keys() | told.aside.keys()
    amounts, unknown = {}, set()
    for node in graph.nodes:
        try:
            if node.id not in free and (amount := cost(Sized(graph, node, numbers))):
                amounts[node.id] = amount
        except NO_ANSWER:
            unknown.add(node.id)

    @cache
    def runs(block: BlockId) -> int:
        if (owner := graph.blocks[block].owner) is None:
            return 1
        try:
            count = meaning(graph.nodes[owner].kind).iterations
            own = count(Sized(graph, graph.nodes[owner], numbers)) if count else 1  # Each branch is taken.
        except NO_ANSWER:
            own = 1
            unknown.add(owner)
        return own * runs(graph.nodes[owner].block)

    if repeats:
        amounts = {key: amount * runs(graph.nodes[key].block) for key, amount in amounts.items()}
    return amounts, [graph.nodes[key] for key in sorted(unknown)]


def activation_bytes(sized: Sized) -> int:
    graph, total = sized.graph, 0
    for value in sized.node.results:
        if graph.values[value].tensor is None:
            if (dtype := graph.type(value).dtype) is None:
                raise Undecided
            total += prod(sized.shape(value)) * dtype.itemsize
    return total
