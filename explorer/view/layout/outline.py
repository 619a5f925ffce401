"""What grouping needs to know of the items of a graph, or of the union of two."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import chain

from explorer.ir.graph import Graph
from explorer.ir.provenance import Module, Scope
from explorer.ir.records import BlockId, Value, ValueId
from explorer.ops.meaning import Meaning, meaning
from explorer.ops.places import placing_name
from explorer.view.layout.modules import told_places
from explorer.view.layout.scopes import block_scopes
from explorer.view.layout.wiring import Item, Wiring, item_value

_SIZED = ("fill", "range", "expand", "tile", "random")  # They turn a shape into data.


class Outline:
    def __init__(self, before: Graph, after: Graph, wiring: Wiring) -> None:
        self.before, self.after, self.wiring = before, after, wiring
        self.nodes = {node.id: node for node in chain(() if before is after else before.nodes, after.nodes)}
        self.scopes: dict[Item, Scope] = {}  # Filled as blocks are opened.
        # The same. Counted from the end, they are the modules of an item's levels.
        self.modules: dict[Item, tuple[Module, ...]] = {}
        self.signal_names: dict[tuple[Item, ValueId], str] = {}  # A value may cross many borders.
        self._kinds = {node.kind for node in self.nodes.values()}

    def value(self, value: ValueId) -> Value:
        return self.after.values.get(value) or self.before.values[value]

    def _of_kinds(self, wanted: Callable[[Meaning], bool]) -> set[Item]:
        kinds = {kind for kind in self._kinds if wanted(meaning(kind))}
        return {item for item, node in self.nodes.items() if node.kind in kinds} if kinds else set()

    @cached_property
    def terminals(self) -> set[Item]:
        """The inputs and outputs of every block, whether or not they are nodes."""
        marking = self._of_kinds(lambda known: known.category == "interface")
        return marking | {item for item in self.wiring.links if item < 0}

    @cached_property
    def quantizes(self) -> bool:
        """Whether any edge may carry codes."""
        known = map(meaning, self._kinds)
        return any(each.category == "quantize" or each.family.startswith("integer_") for each in known)

    @cached_property
    def passthroughs(self) -> set[Item]:
        return self._of_kinds(lambda known: known.family == "passthrough")

    def terminal_name(self, item: Item) -> str:
        if item < 0:
            return self.value(item_value(item)).name
        node = self.nodes[item]
        value = next(iter(node.inputs or node.outputs), None)
        return node.name if value is None else self.value(value).name

    def name(self, item: Item) -> str:
        node = self.nodes[item]
        return node.name or self.after.name_of(node) or self.before.name_of(node)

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
        found = self._of_kinds(lambda known: known.family in ("shape_of", "size_of"))
        for item in chain.from_iterable(self.wiring.members.values()) if found else ():
            links = self.wiring.links[item]
            if links and links[0][0] in found and item >= 0 and all(link[0] in found for link in links):
                known = meaning(self.nodes[item].kind)
                if known.family not in _SIZED and known.category not in ("state", "interface"):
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
        """What the inference does not need gets one more level, around it all."""
        aside = self.wiring.presentation.aside
        apart = [item for item in members if item in aside] if aside else []
        if not apart or all(item in aside or item < 0 for item in members):
            self._assign_scopes(members)
            return
        self._assign_scopes([item for item in members if item not in aside])
        self._assign_scopes(apart)
        self.scopes |= {item: (aside[item], *self.scopes[item]) for item in apart}

    def _assign_scopes(self, members: Sequence[Item]) -> None:
        nodes, is_terminal = self.nodes, self.terminals.__contains__
        terminals = {item: self.terminal_name(item) for item in filter(is_terminal, members)}
        names = {item: self._placing_name(item) for item in members if item not in terminals}
        names |= dict.fromkeys(self.wiring.presentation.unplaced.intersection(names), "")
        working, inlined = [nodes[item] for item in names], self.wiring.inlined
        gone = [] if self.before is self.after else [n for n in working if n.id not in self.after.nodes]
        told = told_places(self.before, gone, {})
        told |= told_places(
            self.after, [n for n in working if n.id in self.after.nodes] if gone else working, inlined
        )
        self.modules |= {item: place.modules for item, place in told.items() if place.modules}
        self.scopes |= block_scopes(names, told, terminals, self.wiring.links)

    def _placing_name(self, item: Item) -> str:
        node = self.nodes[item]
        if "/" in node.name:
            return node.name
        graph = self.after if node.id in self.after.nodes else self.before
        return placing_name(graph, graph.nodes[node.id]) or self.name(item)

    def module(self, item: Item, depth: int) -> Module | None:
        """The one that this many levels of the item's scope lead to."""
        modules, below = self.modules.get(item, ()), len(self.scopes[item]) - depth
        return modules[-1 - below] if below < len(modules) else None
