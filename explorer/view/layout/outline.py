"""What grouping needs to know of the items of a graph, or of the union of two, and the scope of each."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from itertools import chain

from explorer.ir.graph import Graph
from explorer.ir.provenance import Scope, name_scope
from explorer.ir.records import BlockId, Value, ValueId
from explorer.ops.meaning import Meaning, meaning
from explorer.view.layout.wiring import Item, Link, Wiring, item_value

_SIZED = ("fill", "range", "expand", "tile", "random")  # They turn a shape into data.
_WRAPPER_SHARE = 0.85
_FAMILY = 5  # The fewest like-named items that make a group.
_CROWD = 64
_LEADING_WORD = re.compile(r"[^\d./:]*")


class Outline:
    def __init__(self, before: Graph, after: Graph, wiring: Wiring) -> None:
        self.before, self.after, self.wiring = before, after, wiring
        self.nodes = {node.id: node for node in chain(() if before is after else before.nodes, after.nodes)}
        self.scopes: dict[Item, Scope] = {}  # Filled as blocks are opened.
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
        nodes, is_terminal = self.nodes, self.terminals.__contains__
        terminals = {item: self.terminal_name(item) for item in filter(is_terminal, members)}
        names = {item: nodes[item].name or self.name(item) for item in members if item not in terminals}
        self.scopes |= _block_scopes(names, terminals, self.wiring.links)


def shared_scope(scopes: Collection[Scope]) -> Scope:
    first, last = min(scopes, default=()), max(scopes, default=())
    while last[: len(first)] != first:
        first = first[:-1]
    return first


def _block_scopes(
    names: Mapping[Item, str], terminals: Mapping[Item, str], links: Mapping[Item, list[Link]]
) -> dict[Item, Scope]:
    """A scope for each node and terminal of a block. `names` is in dataflow order."""
    families = _terminal_families(terminals)
    sizes = Counter(families.values())
    # Hundreds of like-named inputs are weights, and belong with their readers.
    crowd = [
        item for item in terminals if families[item] and sizes[families[item]] > _CROWD and not links[item]
    ]
    found = dict.fromkeys(crowd) | _named_scopes(names)
    scopes = {item: scope for item, scope in found.items() if scope is not None}
    if nameless := [item for item, scope in found.items() if scope is None]:
        if scopes:
            _adopt(nameless, scopes, terminals, links)
        scopes = dict.fromkeys(nameless, ()) | scopes
    kept = {item: (f"{word}*",) if word and sizes[word] >= _FAMILY else () for item, word in families.items()}
    return kept | _unwrapped(scopes)


def _named_scopes(names: Mapping[Item, str]) -> dict[Item, Scope | None]:
    """Dots alone are weak evidence: `present.0.key` and `conv2d_0.tmp_1` name outputs, not modules."""
    found = {item: name_scope(name) for item, name in names.items()}
    dotted = {item: scope[0] for item, scope in found.items() if scope and "/" not in names[item]}
    if dotted:
        among_paths = len(dotted) * 4 < sum("/" in name for name in names.values())
        sizes = Counter(dotted.values())
        found |= {item: None for item, top in dotted.items() if among_paths or sizes[top] < _FAMILY}
    return found


def _unwrapped(scopes: dict[Item, Scope]) -> dict[Item, Scope]:
    """Drop outer levels that hold nearly everything, such as `model`: a frame round it all says nothing."""
    inside = distinct = Counter(scopes.values())
    wrapper: Scope = ()
    while True:
        depth, sizes = len(wrapper), Counter[str]()
        for scope, count in inside.items():
            if len(scope) > depth:
                sizes[scope[depth]] += count
        if max(sizes.values(), default=0) <= _WRAPPER_SHARE * len(scopes):
            break
        wrapper += (sizes.most_common(1)[0][0],)
        inside = Counter({scope: count for scope, count in inside.items() if scope[: depth + 1] == wrapper})
    if not wrapper:
        return scopes
    stripped = {
        scope: scope[len(wrapper if scope in inside else shared_scope((scope, wrapper))) :]
        for scope in distinct
    }
    return {item: stripped[scope] for item, scope in scopes.items()}


def _adopt(
    nameless: list[Item],
    scopes: dict[Item, Scope],
    terminals: Mapping[Item, str],
    links: Mapping[Item, list[Link]],
) -> None:
    """A nameless node joins its consumers or, with none (Assign), its producers."""
    readers: dict[Item, list[Item]] = {item: [] for item in nameless}
    for item in chain(scopes, nameless, terminals):
        for source, _, _ in links[item]:
            if source in readers:
                readers[source].append(item)
    for item in reversed(nameless):
        if near := [scopes[reader] for reader in readers[item] if reader in scopes]:
            scopes[item] = shared_scope(near)
    for item in nameless:
        if item not in scopes:
            near = [scopes[source] for source, _, _ in links[item] if source in scopes]
            returned = any(reader in terminals for reader in readers[item])
            if near and not returned:
                scopes[item] = shared_scope(near)


def _terminal_families(terminals: Mapping[Item, str]) -> dict[Item, str]:
    """Inputs and outputs stay in view, except long families such as `past_key_values.N.key`."""
    return {item: _LEADING_WORD.findall(name)[0].rstrip("_") for item, name in terminals.items()}
