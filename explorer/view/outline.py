"""What grouping needs to know of the items of a graph, or of the union of two."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain

from explorer.ir.graph import Graph
from explorer.ir.records import BlockId, Value, ValueId
from explorer.ops.meaning import meaning
from explorer.view.scopes import Scope, block_scopes
from explorer.view.wiring import Item, Wiring, item_value

_SIZED = ("fill", "range", "expand", "tile", "random")  # They turn a shape into data.


class Outline:
    def __init__(self, before: Graph, after: Graph, wiring: Wiring) -> None:
        self.before, self.after, self.wiring = before, after, wiring
        self.nodes = {node.id: node for node in chain(() if before is after else before.nodes, after.nodes)}
        self.scopes: dict[Item, Scope] = {}

    def value(self, value: ValueId) -> Value:
        return self.after.values.get(value) or self.before.values[value]

    def is_terminal(self, item: Item) -> bool:
        return item < 0 or meaning(self.nodes[item].kind).category == "interface"

    def terminal_value(self, item: Item) -> ValueId | None:
        if item < 0:
            return item_value(item)
        node = self.nodes[item]
        return next(iter(node.inputs or node.outputs), None)

    def terminal_name(self, item: Item) -> str:
        value = self.terminal_value(item)
        return self.nodes[item].name if value is None else self.value(value).name

    def name(self, item: Item) -> str:
        node = self.nodes[item]
        if node.name or not node.outputs or node.outputs[0] is None:
            return node.name
        return self.value(node.outputs[0]).name

    @cached_property
    def inner_blocks(self) -> dict[Item, dict[str, BlockId]]:
        """For each node that opens, its bodies or the function that it calls."""
        functions = {**self.before.header.functions, **self.after.header.functions}
        inner = {item: dict(node.bodies) for item, node in self.nodes.items() if node.bodies}
        for item, node in self.nodes.items() if functions else ():
            if (function := functions.get((node.kind.domain, node.op))) is not None:
                inner[item] = {node.op: function}
        return inner

    @cached_property
    def shape_arithmetic(self) -> set[Item]:
        """The nodes that only compute sizes: they read a shape, or nothing but such results and constants."""
        kinds = {node.kind for node in self.nodes.values()}
        seeds = {kind for kind in kinds if meaning(kind).family in ("shape_of", "size_of")}
        found: set[Item] = set()
        for item in chain.from_iterable(self.wiring.members.values()) if seeds else ():
            links = self.wiring.links[item]
            if item >= 0 and ((links and links[0][0] in found) or self.nodes[item].kind in seeds):
                kind = self.nodes[item].kind
                derived = all(link[0] in found for link in links) and meaning(kind).family not in _SIZED
                if kind in seeds or (derived and meaning(kind).category not in ("state", "interface")):
                    found.add(item)
        return found

    def contents(self, members: Sequence[Item]) -> list[Item]:
        """The members, the nodes behind their rows, and everything in their bodies and functions."""
        found, seen = list(members), set()
        for item in found if self.inner_blocks else ():
            for block in self.inner_blocks.get(item, {}).values():
                if block not in seen:
                    seen.add(block)
                    found += self.wiring.members[block]
        hosted = self.wiring.hosted
        return found + [node for item in found for node in hosted.get(item, ())] if hosted else found

    def assign_scopes(self, members: Sequence[Item]) -> None:
        terminals = {item: self.terminal_name(item) for item in members if self.is_terminal(item)}
        names = {item: self.name(item) for item in members if item not in terminals}
        self.scopes |= block_scopes(names, terminals, self.wiring.links)
