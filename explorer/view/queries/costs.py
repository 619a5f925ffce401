"""What running a node costs, once the symbols of the inputs have sizes."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from math import prod

from explorer.ir.graph import Graph
from explorer.ir.presentation import presentation_of
from explorer.ir.records import BlockId, Node, NodeId
from explorer.ir.types import Shape
from explorer.ops.apply import NO_ANSWER
from explorer.ops.costs import Cost, Sized
from explorer.ops.meaning import UNKNOWN_OP, meaning
from explorer.ops.op import Undecided
from explorer.support.grouping import grouped
from explorer.support.walking import postorder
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

    if repeats:
        amounts = _repeated(graph, amounts, unknown, numbers)
    return amounts, [graph.nodes[key] for key in sorted(unknown)]


def _repeated(
    graph: Graph,
    amounts: Mapping[NodeId, int],
    unknown: set[NodeId],
    numbers: Callable[[Shape | None], Sequence[int]],
) -> dict[NodeId, int]:
    """A function that has one call counts as its body. One that has several puts its whole cost on each, and
    none on its own nodes, so that any group's sum is right. It adds to `unknown`."""
    calls = grouped(
        (function, node)
        for node in graph.nodes
        if (function := graph.called(node)) is not None and meaning(node.kind) is not UNKNOWN_OP
    )
    shared = {function: callers for function, callers in calls.items() if len(callers) > 1}

    @cache
    def runs(block: BlockId) -> tuple[BlockId, int]:
        """The outermost block that it is part of, and how often it runs for each run of that."""
        if (key := graph.blocks[block].owner) is None and len(calls.get(block, ())) != 1:
            return block, 1
        owner = calls[block][0] if key is None else graph.nodes[key]
        try:
            count = meaning(owner.kind).iterations
            own = count(Sized(graph, owner, numbers)) if count else 1  # Each branch is taken.
        except NO_ANSWER:
            own = 1
            unknown.add(owner.id)
        outermost, outer = runs(owner.block)
        return outermost, own * outer

    parts: defaultdict[BlockId, dict[NodeId, int]] = defaultdict(dict)

    def add(node: Node, amount: int) -> None:
        outermost, count = runs(node.block)
        parts[outermost][node.id] = amount * count

    for key, amount in amounts.items():
        add(graph.nodes[key], amount)
    users = {function: [runs(call.block)[0] for call in callers] for function, callers in shared.items()}
    # A function is summed before those that call it. One that is not, is recursive.
    for function in reversed(postorder(shared, lambda block: users.get(block, ()))):
        callers, total = shared.pop(function, None), sum(parts[function].values())
        for call in callers or ():
            if (user := runs(call.block)[0]) in users and user not in shared:
                unknown.add(call.id)
            else:
                add(call, total)
    return {key: each for block, part in parts.items() if block not in users for key, each in part.items()}


def activation_bytes(sized: Sized) -> int:
    graph, total = sized.graph, 0
    for value in sized.node.results:
        if graph.values[value].tensor is None:
            if (dtype := graph.type(value).dtype) is None:
                raise Undecided
            total += prod(sized.shape(value)) * dtype.itemsize
    return total
