"""Pairing nodes by what they are and how they are wired.

Pairs spread along edges from those already made, the least doubtful first. A wrong guess across an
edited edge therefore waits, and finds both of its nodes taken by the time that its turn comes.
"""

import heapq
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import count, islice
from operator import attrgetter
from typing import Any, NamedTuple

from explorer.ir.records import Node, NodeId
from explorer.ir.tensor import Tensor
from explorer.session.matching.pairing import Pairing, Side, same_op, unique
from explorer.support.grouping import grouped

# For each unpaired vertex: its neighbours, each with the ports at both ends of the edge.
_Links = dict[NodeId, list[tuple[NodeId, int, int]]]


class _Signature(NamedTuple):
    form: int  # The op, its attributes and the shapes of its constants.
    label: int  # The same, with what the constants hold.
    near_above: int  # Forms, two edges up.
    near_below: int
    above: int  # Labels, up to the inputs or to vertices that are paired.
    below: int


_Key = Callable[[_Signature], Hashable]

# Ways to tell apart the readers of one value, and any two vertices; the most telling first.
_AMONG_READERS: Sequence[_Key] = (
    lambda each: (each.above, each.below),
    lambda each: (each.label, each.near_above, each.near_below),
    lambda each: (each.label, each.near_below),
    lambda each: (each.label, each.near_above),
    lambda each: each.label,
    lambda each: each.near_below,
    lambda each: each.form,
    lambda each: None,
)
_ANYWHERE: Sequence[_Key] = (
    lambda each: each.above,
    lambda each: each.below,
    lambda each: (each.label, each.near_above, each.near_below),
    lambda each: each.label,
)

# Doubt that comes of how a pair was found.
_UNCONNECTED, _PAST_A_NODE, _LIKEST_OF_SEVERAL, _ONE_OF_SEVERAL = 1, 2, 4, 6
_EDGES_WEIGHED = 8


def _describe(side: Side, free: list[Node], identities: Mapping[NodeId, int]) -> dict[NodeId, _Signature]:
    """`identities` gives each paired vertex a number that its partner shares."""
    makers, readers, tensors = side.makers, side.readers, side.tensors
    forms, labels, texts = dict(identities), dict(identities), dict[int, str]()
    ups: _Links = {}
    downs: _Links = {}
    for node in free:
        text = texts.get(id(node.attrs))
        if text is None:
            text = texts[id(node.attrs)] = _attribute_text(side, node.attrs)
        constants = [(port, tensors[key]) for port, key in enumerate(node.inputs) if key in tensors]
        form = label = hash((node.kind.name, text))
        if side.is_renamed:
            label = hash((label, side.marks(node)))
        for port, each in constants:
            form, label = hash((form, port, each.shape)), hash((label, port, side.fingerprint(each)))
        forms[node.id], labels[node.id] = form, label
        ups[node.id] = [(*makers[key], port) for port, key in enumerate(node.inputs) if key in makers]
        downs[node.id] = [
            (*reader, port) for port, key in enumerate(node.outputs) for reader in readers.get(key, ())
        ]
    order = _dataflow_order(ups, downs)
    columns = (
        forms,
        labels,
        _widened(forms, ups),
        _widened(forms, downs),
        _accumulated(labels, ups, order),
        _accumulated(labels, downs, reversed(order)),
    )
    rows = zip(*(map(column.__getitem__, ups) for column in columns), strict=True)
    return dict(zip(ups, map(_Signature._make, rows), strict=True))


def _attribute_text(side: Side, attrs: Mapping[str, Any]) -> str:
    """Text, since Python gives -1 and -2 one hash."""
    tensors = {name: side.fingerprint(each) for name, each in attrs.items() if isinstance(each, Tensor)}
    return repr(sorted({**attrs, **tensors}.items()))


def _widened(known: dict[NodeId, int], links: _Links) -> dict[NodeId, int]:
    """Two edges further."""
    near = _mixed(known, known.copy(), links, links)
    return _mixed(near, near.copy(), links, links)


def _accumulated(labels: dict[NodeId, int], links: _Links, order: Iterable[NodeId]) -> dict[NodeId, int]:
    known = labels.copy()
    return _mixed(known, known, links, order)


def _mixed(
    known: dict[NodeId, int], into: dict[NodeId, int], links: _Links, order: Iterable[NodeId]
) -> dict[NodeId, int]:
    """Hashes each vertex with its neighbours. A sum does not depend on the order of the readers."""
    for key in order:
        total = 0
        for other, a, b in links[key]:
            total += hash((known[other], a, b))
        into[key] = hash((known[key], total))
    return into


def _dataflow_order(ups: _Links, downs: _Links) -> list[NodeId]:
    """Without the vertices that wait for a cycle."""
    waiting = {key: sum([edge[0] in ups for edge in edges]) for key, edges in ups.items()}
    order = [key for key, count in waiting.items() if not count]
    for key in order:
        for reader, _, _ in downs[key]:
            if reader in waiting:
                waiting[reader] -= 1
                if not waiting[reader]:
                    order.append(reader)
    return order


def pair_in_order(pairing: Pairing) -> None:
    """A pass leaves the ops that it does not touch in their order. So if there are as many of one kind
    after it as before, the first is the first."""

    def kinds(side: Side, free: list[Node]) -> dict[Hashable, list[NodeId]]:
        shared = {id(node.attrs): node.attrs for node in free}
        told = {key: _attribute_text(side, attrs) for key, attrs in shared.items()}
        nodes = sorted((node for node in free if node.id >= 0), key=attrgetter("position"))
        return grouped(((node.op, told[id(node.attrs)], side.marks(node)), node.id) for node in nodes)

    olds, now = map(kinds, (pairing.old, pairing.new), pairing.unpaired())
    for kind, news in now.items():
        if len(olds.get(kind, ())) == len(news):
            for old, new in zip(olds[kind], news, strict=True):
                pairing.pair(old, new)


def pair_by_structure(pairing: Pairing) -> None:
    while True:
        paired = len(pairing.old_of)
        olds, news = pairing.unpaired()
        if {node.kind.name for node in olds}.isdisjoint(node.kind.name for node in news):
            return
        _Round(pairing, olds, news).run()
        if len(pairing.old_of) == paired:
            return


class _Round:
    """Pairs what it can by signatures taken at its start. An offer is a possible pair, with its doubt."""

    def __init__(self, pairing: Pairing, olds: list[Node], news: list[Node]) -> None:
        self._pairing, self._old, self._new = pairing, pairing.old, pairing.new
        # Stand-ins have negative ids, and Python gives -1 and -2 one hash.
        identities = {old: hash((str(old),)) if old < 0 else old for old in pairing.new_of}
        self._was = _describe(self._old, olds, identities)
        self._now = _describe(self._new, news, {new: identities[old] for new, old in pairing.old_of.items()})
        # A heap of: doubt in all, turn, old vertex, new vertex, doubt from how the pair was found.
        self._offers: list[tuple[int, int, NodeId, NodeId, int]] = []
        self._turns = count()

    def run(self) -> None:
        pairing = self._pairing
        enough = len(pairing.old_of) + len(self._now) // 8 + 1  # 0 once this round has made a guess.
        twins = unique([(each, key) for key, each in self._was.items()])
        for each, key in unique([(each, key) for key, each in self._now.items()]).items():
            if each in twins and same_op(self._old.vertices[twins[each]], self._new.vertices[key]):
                pairing.pair(twins[each], key)
        olds, news = pairing.unpaired()
        self._offer_anywhere(olds, news)
        for key in dict.fromkeys(other for node in news for other in _neighbours(self._new, node)):
            if key in pairing.old_of:
                self._spread(pairing.old_of[key], key)
        while self._offers:
            expected, _, old, new, extra = heapq.heappop(self._offers)
            doubt = self._doubt(old, new)
            if doubt is not None and doubt + extra > expected:
                self._offer(old, new, extra)
            elif doubt is not None:
                if extra >= _LIKEST_OF_SEVERAL and len(pairing.old_of) >= enough > 0:
                    return  # With so much more known, the next round may not have to guess.
                enough = 0 if extra >= _LIKEST_OF_SEVERAL else enough
                pairing.pair(old, new)
                self._spread(old, new)

    def _offer_anywhere(self, olds: list[Node], news: list[Node]) -> None:
        for key in _ANYWHERE:
            found = unique([(key(self._was[node.id]), node) for node in olds])
            for mark, new in unique([(key(self._now[node.id]), node) for node in news]).items():
                if mark in found:
                    self._offer(found[mark].id, new.id, _UNCONNECTED)
        self._offer_groups(olds, news, _AMONG_READERS[:1])
        if self._pairing.trusts_names:
            named = unique([(node.name, node) for node in olds if node.name])
            for new in news:
                if new.name in named:
                    self._offer(named[new.name].id, new.id, _UNCONNECTED)

    def _spread(self, old: NodeId, new: NodeId) -> None:
        was, now, pairing = self._old.vertices[old], self._new.vertices[new], self._pairing
        for a, b in zip(was.inputs, now.inputs, strict=False):
            if a not in self._old.makers or b not in self._new.makers:
                continue
            old, new = self._old.makers[a][0], self._new.makers[b][0]
            if old in pairing.new_of or new in pairing.old_of:
                continue
            self._offer(old, new, 0)
            if self._was[old].near_above != self._now[new].near_above:  # One may be put in, or taken out.
                olds, news = _above(self._old, old), _above(self._new, new)
                for pair in (*((each, new) for each in olds), *((old, each) for each in news)):
                    self._offer(*pair, _PAST_A_NODE)
                if self._was[old].form != self._now[new].form:
                    for pair in zip(olds, news, strict=False):
                        self._offer(*pair, _PAST_A_NODE)
        for a, b in zip(was.outputs, now.outputs, strict=False):
            self._offer_groups(
                _free(self._old, self._old.readers.get(a, ()), pairing.new_of),
                _free(self._new, self._new.readers.get(b, ()), pairing.old_of),
                _AMONG_READERS,
            )

    def _offer_groups(self, olds: list[Node], news: list[Node], keys: Sequence[_Key]) -> None:
        rivals = Counter(node.kind.name for node in (*olds, *news))
        for key in keys:
            if not (olds and news):
                return
            groups: dict[Hashable, tuple[list[Node], list[Node]]] = {}
            for end, (nodes, signatures) in enumerate(((olds, self._was), (news, self._now))):
                for node in nodes:
                    groups.setdefault((node.kind.name, key(signatures[node.id])), ([], []))[end].append(node)
            olds, news = [], []
            for ours, theirs in groups.values():
                for old, new in zip(ours, theirs, strict=False):
                    extra = _LIKEST_OF_SEVERAL if len(ours) == len(theirs) == 1 else _ONE_OF_SEVERAL
                    extra = 0 if rivals[old.kind.name] == 2 else extra
                    self._offer(old.id, new.id, extra)
                olds += ours[len(theirs) :]
                news += theirs[len(ours) :]

    def _offer(self, old: NodeId, new: NodeId, extra: int) -> None:
        if (doubt := self._doubt(old, new)) is not None:
            heapq.heappush(self._offers, (doubt + extra, next(self._turns), old, new, extra))

    def _doubt(self, old: NodeId, new: NodeId) -> int | None:
        """How much speaks against a pair. None rules it out."""
        pairing, was, now = self._pairing, self._old.vertices[old], self._new.vertices[new]
        if old in pairing.new_of or new in pairing.old_of or not same_op(was, now):
            return None
        a, b = self._was[old], self._now[new]
        named = pairing.trusts_names and was.name == now.name != ""
        edges = list(self._edges_agree(was, now))
        if edges and not any(edges) and not (named or a.above == b.above or a.below == b.below):
            return None
        return (
            2 * (a.form != b.form)
            + 2 * (a.label != b.label)
            + (a.near_above != b.near_above)
            + (a.near_below != b.near_below)
            + (a.above != b.above and a.below != b.below)
            + 2 * min(edges.count(False), 2)
            - min(edges.count(True), 2)
            - 3 * named
        )

    def _edges_agree(self, was: Node, now: Node) -> Iterator[bool]:
        """For each edge to a paired vertex, whether the other graph has it too."""
        old, new, new_of, old_of = self._old, self._new, self._pairing.new_of, self._pairing.old_of
        for a, b in islice(zip(was.inputs, now.inputs, strict=False), _EDGES_WEIGHED):
            if a in old.makers and b in new.makers:
                ours, theirs = old.makers[a][0], new.makers[b][0]
                if ours in new_of or theirs in old_of:
                    yield new_of.get(ours) == theirs
        for a, b in islice(zip(was.outputs, now.outputs, strict=False), _EDGES_WEIGHED):
            for reader, port in islice(old.readers.get(a, ()), _EDGES_WEIGHED):
                if reader in new_of:
                    yield new.vertices[new_of[reader]].inputs[port : port + 1] == (b,)


def _above(side: Side, vertex: NodeId) -> list[NodeId]:
    inputs = side.vertices[vertex].inputs[:_EDGES_WEIGHED]
    return [side.makers[key][0] for key in inputs if key in side.makers]


def _neighbours(side: Side, node: Node) -> Iterator[NodeId]:
    yield from (side.makers[key][0] for key in node.inputs if key in side.makers)
    yield from (reader for key in node.outputs for reader, _ in side.readers.get(key, ()))


def _free(side: Side, readers: Iterable[tuple[NodeId, int]], paired: dict[NodeId, NodeId]) -> list[Node]:
    return list({key: side.vertices[key] for key, _ in readers if key not in paired}.values())
