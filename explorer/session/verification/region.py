"""The part of a graph that a step changed, and which tensors must agree for the rest to be unaffected."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache

from explorer.ir.diff import diff_graphs, same_attributes
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, BlockId, Node, NodeId, ValueId
from explorer.ops.meaning import Trait, meaning
from explorer.passes.effects import is_pure

Pair = tuple[ValueId, ValueId]  # A value of the graph before, and the one that stands for it after.

_CONSTANT_CHAIN = 16  # The most nodes that are run again, rather than captured, to unpack a weight.


class Region:
    """If all `pairs` agree when both sides get the same `inputs`, the two graphs compute the same."""

    def __init__(self, before: Graph, after: Graph, nodes: set[NodeId], touched: set[ValueId]) -> None:
        self.before, self.after = before, after
        self.nodes = nodes  # Of the main block, in either graph. A changed body counts as its owner.
        self.touched = touched  # What they make, and constants that changed.
        self.pairs = self._open_pairs()
        self._is_fixed = cache(is_fixed)  # Asked again when the region is run.
        self.inputs = set[ValueId]().union(*self.borders(self.pairs))

    @property
    def is_empty(self) -> bool:
        return not (self.nodes or self.pairs)

    @property
    def keeps_ports(self) -> bool:
        """Whether the inputs and outputs are declared as they were."""
        old, new = (
            [graph.values[key].declared for key in (*graph.required_inputs, *graph.main.outputs)]
            for graph in (self.before, self.after)
        )
        return old == new

    def _open_pairs(self) -> list[Pair]:
        """Those that the structure alone does not prove equal, earliest first."""
        before, after = self.before, self.after
        pairs = dict.fromkeys(zip(before.main.outputs, after.main.outputs, strict=True))
        for key in self.touched:
            if key in before.values and key in after.values:
                readers = (_top(after, after.nodes[reader]) for reader in after.users(key))
                returned = after.is_output(key)  # Perhaps by a body.
                if returned or any(reader is None or reader.id not in self.nodes for reader in readers):
                    pairs[key, key] = None
        for key in self.nodes:
            old, new = before.nodes.get(key), after.nodes.get(key)
            if old is not None and new is not None and is_source(new):
                pairs |= dict.fromkeys(_input_pairs(old, new))
        return sorted(self.unproven(pairs), key=lambda pair: (self._position(pair[0]), pair))

    def borders(self, pairs: Sequence[Pair]) -> tuple[set[ValueId], set[ValueId]]:
        """For each side, the values from outside that the pairs need, but for those made of constants."""
        olds, news = [old for old, _ in pairs], [new for _, new in pairs]
        return self._border(self.before, olds), self._border(self.after, news)

    def _border(self, graph: Graph, values: Iterable[ValueId]) -> set[ValueId]:
        waiting, seen, border = list(values), set(), set()
        while waiting:
            key = waiting.pop()
            if key in seen:
                continue
            seen.add(key)
            node = graph.producer(key)
            if node is not None and node.id in self.nodes and not is_source(node):
                waiting += graph.reads(node)
            elif not self._is_fixed(graph, key):
                border.add(key)
        return border

    def unproven(self, pairs: Iterable[Pair], agrees: Callable[[Pair], bool] = lambda _: False) -> list[Pair]:
        """A pair is proven if it `agrees`, or if the same op makes both from pairs that are proven."""
        pairs = list(pairs)
        proven: dict[Pair, bool] = {}
        waiting = pairs.copy()
        while waiting:
            pair = waiting[-1]
            if pair not in proven:
                parts = [] if self._is_same(pair) or agrees(pair) else self.parts(pair)
                if parts is not None and (open_ := [part for part in parts if part not in proven]):
                    waiting += open_
                    continue
                proven[pair] = parts is not None and all(proven[part] for part in parts)
            waiting.pop()
        return [pair for pair in pairs if not proven[pair]]

    def parts(self, pair: Pair) -> list[Pair] | None:
        """The pairs that the two values are made from, if the same op makes both inside the region."""
        old, new = self.before.producer(pair[0]), self.after.producer(pair[1])
        if old is None or new is None or not (old.id in self.nodes or new.id in self.nodes):
            return None
        if old.bodies or new.bodies or not _alike(old, new) or len(old.outputs) != len(new.outputs):
            return None
        if old.outputs.index(pair[0]) != new.outputs.index(pair[1]):
            return None
        if old.id != new.id and not is_pure(old):
            return None
        return None if self.before.constant(pair[0]) else list(_input_pairs(old, new))

    def _is_same(self, pair: Pair) -> bool:
        if pair[0] == pair[1] and pair[0] not in self.touched:
            return True
        old, new = self.before.constant(pair[0]), self.after.constant(pair[1])
        return old is not None and new is not None and old.same_content(new)

    def _position(self, key: ValueId) -> int:
        node = self.before.producer(key)
        return -1 if node is None else node.position


def find_region(before: Graph, after: Graph) -> Region | None:
    """None if the change is to the model as a whole: its interface, variables, functions or opsets."""
    if before.lineage is not after.lineage or not _same_frame(before, after):
        return None
    constants = [
        new
        for _, old, new in before.values.changes(after.values)
        if old and new and old.tensor is not new.tensor
    ]
    nodes = set()
    for node in _changed_nodes(before, after, {value.block for value in constants}):
        if node is None or not _is_local(before.nodes.get(node.id), after.nodes.get(node.id)):
            return None
        nodes.add(node.id)
    versions = [node for graph in (before, after) for key in nodes if (node := graph.nodes.get(key))]
    touched = {key for node in versions for key in node.outputs if key is not None}
    touched |= {value.id for value in constants if value.block == MAIN}
    return Region(before, after, nodes, touched)


def _changed_nodes(before: Graph, after: Graph, with_new_constants: set[BlockId]) -> Iterator[Node | None]:
    """For each change, the node of the main block that holds it. None for a change to a function."""
    diff = diff_graphs(before, after)
    for node in map(before.nodes.__getitem__, diff.removed):
        if (top := _top(before, node)) or _still_called(before, after, node):
            yield top
    yield from (_top(after, after.nodes[key]) for key in (*diff.added, *diff.changed))
    for key in {*before.blocks.changed_keys(after.blocks), *with_new_constants} - {MAIN}:
        if key in before.blocks and key in after.blocks:
            owner = after.blocks[key].owner
            yield None if owner is None else _top(after, after.nodes[owner])


def is_source(node: Node) -> bool:
    """Whether running it again would not give what it gave: it reads a variable or draws at random."""
    about = meaning(node.kind)
    return about.category == "state" or Trait.RANDOM in about.traits


def comes_from_source(graph: Graph, key: ValueId) -> bool:
    node = graph.producer(key) if key in graph.values else None
    return node is not None and is_source(node)


def _same_frame(before: Graph, after: Graph) -> bool:
    old, new = before.header, after.header
    outputs = [[graph.values[key].name for key in graph.main.outputs] for graph in (before, after)]
    return (
        old.dialect == new.dialect
        and all(new.opsets.get(domain, version) == version for domain, version in old.opsets.items())
        and all(old.functions.get(name) == block for name, block in new.functions.items())
        and _input_names(before) == _input_names(after)
        and outputs[0] == outputs[1]
    )


def _input_names(graph: Graph) -> list[tuple[ValueId, str]]:
    return [(key, graph.values[key].name) for key in graph.required_inputs]


def _is_local(old: Node | None, new: Node | None) -> bool:
    """A source may be given other inputs, and a random one may go. Any other change to one is not local."""
    if old is not None and meaning(old.kind).category == "interface" and old.outputs:
        return False
    if new is not None and is_source(new):
        return old is not None and _alike(old, new) and old.outputs == new.outputs
    return old is None or meaning(old.kind).category != "state"


def _alike(old: Node, new: Node) -> bool:
    same_ports = [key is None for key in old.inputs] == [key is None for key in new.inputs]
    return same_ports and old.kind == new.kind and same_attributes(old.attrs, new.attrs)


def _input_pairs(old: Node, new: Node) -> Iterator[Pair]:
    for was, now in zip(old.inputs, new.inputs, strict=True):
        if was is not None and now is not None:
            yield was, now


def _top(graph: Graph, node: Node) -> Node | None:
    """The node of the main block that holds `node`. None inside a function."""
    top = graph.lifted(node)
    return top if top.block == MAIN else None


def _still_called(before: Graph, after: Graph, node: Node) -> bool:
    function: BlockId = list(before.enclosing(node.block))[-1]
    return function in after.header.functions.values()


def is_fixed(graph: Graph, key: ValueId) -> bool:
    """Whether a short chain of nodes makes the value from constants."""
    waiting, left = [key], _CONSTANT_CHAIN
    while waiting:
        if graph.constant(key := waiting.pop()) is None:
            node, left = graph.producer(key), left - 1
            if not left or node is None or node.bodies or not node.inputs or not is_pure(node):
                return False
            waiting += graph.reads(node)
    return True
