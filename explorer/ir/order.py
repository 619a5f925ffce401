"""Dataflow order. Nothing here recurses, and a cycle is left in file order rather than refused."""

from collections.abc import Iterator, Sequence
from operator import attrgetter

from explorer.ir.records import Block, BlockId, Node, NodeId, Value, ValueId
from explorer.ir.table import Table

Captures = dict[NodeId, dict[ValueId, None]]


def order_nodes(
    nodes: Table[Node], values: Table[Value], blocks: Table[Block]
) -> tuple[dict[BlockId, list[Node]], Captures]:
    """Each block's nodes in order, and the outer values that each node's bodies read."""
    members: dict[BlockId, list[Node]] = {block.id: [] for block in blocks}
    for node in sorted(nodes, key=attrgetter("position")):
        members[node.block].append(node)
    captures = _find_captures(members, nodes, values, blocks)
    producers = [value and value.producer for value in values.flat()]
    order = {block: _sort(listed, producers, captures) for block, listed in members.items()}
    return order, captures


def _find_captures(
    members: dict[BlockId, list[Node]], nodes: Table[Node], values: Table[Value], blocks: Table[Block]
) -> Captures:
    captures: Captures = {}
    for block in blocks:
        if block.owner is None:
            continue
        for value in (*(value for node in members[block.id] for value in node.inputs), *block.outputs):
            if value is None:
                continue
            inner, home = block, values[value].block
            while inner.id != home and inner.owner is not None:
                captures.setdefault(inner.owner, {})[value] = None
                inner = blocks[nodes[inner.owner].block]
    return captures


def _sort(listed: list[Node], producers: Sequence[NodeId | None], captures: Captures) -> list[Node]:
    waiting: dict[NodeId | None, Node] = {node.id: node for node in listed}

    def needs(node: Node) -> Iterator[NodeId | None]:
        for value in (*node.inputs, *captures.get(node.id, ())):
            if value is not None:
                yield producers[value]
        yield from node.controls

    ordered: list[Node] = []
    for node in listed:
        if waiting.pop(node.id, None) is None:
            continue
        if not (node.bodies or node.controls):
            for value in node.inputs:
                if value is not None and producers[value] in waiting:
                    break
            else:
                ordered.append(node)
                continue
        stack = [(node, needs(node))]
        while stack:
            for needed in stack[-1][1]:
                if (first := waiting.pop(needed, None)) is not None:
                    stack.append((first, needs(first)))
                    break
            else:
                ordered.append(stack.pop()[0])
    return ordered
