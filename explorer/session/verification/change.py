"""What a step changed: the nodes, and the tensors that must agree for the rest to be unaffected."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property
from itertools import islice

from explorer.ir.diff import diff_graphs, same_attributes
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, BlockId, Node, NodeId, ValueId
from explorer.ops.meaning import is_pure, is_source, meaning
from explorer.session.verification.flow import Mark, is_fixed, thresholds, varying
from explorer.support.errors import WeightsError

_MOST_MARKS, _MOST_SHARED_MARKS = 64, 16
_NEAR = 48  # Nodes around the change.
Pair = tuple[ValueId, ValueId]  # A value of the graph before, and the one that stands for it after.


class Change:
    def __init__(self, before: Graph, after: Graph) -> None:
        """Between graphs of two lineages, none is known."""
        self.before, self.after = before, after
        self.old: list[Node] = []
        self.new: list[Node] = []
        if before.lineage is after.lineage:
            with suppress(WeightsError):  # Running the graphs will say what is wrong.
                diff = diff_graphs(before, after)
                self.old = [before.nodes[key] for key in (*diff.changed, *diff.removed)]
                self.new = [after.nodes[key] for key in (*diff.changed, *diff.added)]

    @cached_property
    def varying(self) -> set[ValueId]:
        return varying(self.before)

    @cached_property
    def marks(self) -> list[Mark]:
        """What the changed nodes and their sources compare with. Those of one side only come first."""
        old, new = (
            dict.fromkeys(thresholds(graph, [*nodes, *_sources(graph, nodes)]))
            for graph, nodes in ((self.before, self.old), (self.after, self.new))
        )
        one_sided = [mark for mark in old | new if (mark in old) != (mark in new)]
        return one_sided[:_MOST_MARKS] + [mark for mark in old if mark in new][:_MOST_SHARED_MARKS]

    def neighbours(self, starts: Iterable[Node]) -> list[Node]:
        """The nearest nodes of the graph before, in any direction."""
        graph = self.before
        found = {node.id: graph.nodes[node.id] for node in starts if node.id in graph.nodes}
        waiting = list(found.values())[:_NEAR]
        for node in waiting:
            near = [*map(graph.producer, graph.reads(node)), *graph.consumers(node)]
            if (owner := graph.blocks[node.block].owner) is not None:
                near.append(graph.nodes[owner])
            for each in near:
                if each is not None and each.id not in found and len(waiting) < 2 * _NEAR:
                    found[each.id] = each
                    waiting.append(each)
        return waiting


def _sources(graph: Graph, nodes: Iterable[Node]) -> list[Node]:
    return [each for node in islice(nodes, _NEAR) for each in map(graph.producer, node.inputs) if each]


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
        old, new = ([each.values[key].declared for key in _ports(each)] for each in (self.before, self.after))
        return old == new

    def _open_pairs(self) -> list[Pair]:
        """Those that the structure alone does not prove equal, earliest first."""
        before, after = self.before, self.after
        pairs = dict.fromkeys(zip(before.main.outputs, after.main.outputs, strict=True))
        for key in self.touched:
            if key in before.values and key in after.values:
                readers = (_top(after, reader) for reader in after.readers(key))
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
        def is_inside(_: ValueId, node: Node | None) -> bool:
            return node is not None and node.id in self.nodes and not is_source(node)

        outside = (
            key for key in graph.upstream(values, is_inside) if not is_inside(key, graph.producer(key))
        )
        return {key for key in outside if not self._is_fixed(graph, key)}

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
        return None if self.before.constant(pair[0]) else _input_pairs(old, new)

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
    edited = before.values.changes(after.values)
    constants = [new for _, old, new in edited if old and new and old.tensor is not new.tensor]
    nodes = set()
    for node in _changed_nodes(before, after, {value.block for value in constants}):
        if node is None or not _is_local(before.nodes.get(node.id), after.nodes.get(node.id)):
            return None
        nodes.add(node.id)
    versions = [node for graph in (before, after) for key in nodes if (node := graph.nodes.get(key))]
    touched = {key for node in versions for key in node.results}
    touched |= {value.id for value in constants if value.block == MAIN}
    return Region(before, after, nodes, touched)


def _changed_nodes(before: Graph, after: Graph, with_new_constants: set[BlockId]) -> Iterator[Node | None]:
    """For each change, the node of the main block that holds it. None for a change to a function."""
    diff = diff_graphs(before, after)
    for node in map(before.nodes.__getitem__, diff.removed):
        *_, outermost = before.enclosing(node.block)
        if outermost == MAIN or outermost in after.header.functions.values():
            yield _top(before, node)
    yield from (_top(after, after.nodes[key]) for key in (*diff.added, *diff.changed))
    for key in {*before.blocks.changed_keys(after.blocks), *with_new_constants} - {MAIN}:
        if key in before.blocks and key in after.blocks:
            owner = after.blocks[key].owner
            yield None if owner is None else _top(after, after.nodes[owner])


def _same_frame(before: Graph, after: Graph) -> bool:
    """Whether the format, opsets, functions, inputs and outputs are still what they were."""
    old, new = before.header, after.header
    names = [[graph.values[key].name for key in _ports(graph)] for graph in (before, after)]
    return (
        old.dialect == new.dialect
        and all(new.opsets.get(domain, version) == version for domain, version in old.opsets.items())
        and all(old.functions.get(name) == block for name, block in new.functions.items())
        and before.required_inputs == after.required_inputs
        and names[0] == names[1]
    )


def _ports(graph: Graph) -> tuple[ValueId, ...]:
    return *graph.required_inputs, *graph.main.outputs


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


def _input_pairs(old: Node, new: Node) -> list[Pair]:
    ports = zip(old.inputs, new.inputs, strict=True)
    return [(was, now) for was, now in ports if was is not None and now is not None]


def _top(graph: Graph, node: Node) -> Node | None:
    """The node of the main block that holds `node`. None inside a function."""
    top = graph.lifted(node)
    return top if top.block == MAIN else None


def region_between(before: Graph, after: Graph) -> Region | None:
    """As `find_region`, and None too if weights cannot be read."""
    try:
        return find_region(before, after)
    except WeightsError:  # Comparing constants reads them. Running the graph will say what is wrong.
        return None
