"""From paired vertices to paired blocks, values and constant nodes."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import NamedTuple

from explorer.ir.records import MAIN, BlockId, Node, NodeId, Value, ValueId
from explorer.session.matching.blocks import moved_nodes, pair_blocks, renamed_calls
from explorer.session.matching.pairing import Pairing, Side, same_op

_TELLING_SIZE = 16  # Smaller constants are equal by chance.

_Pair = tuple[Value, Value]


class Match(NamedTuple):
    """For what has a partner: from its id in the new graph to that in the old."""

    nodes: dict[NodeId, NodeId]
    values: dict[ValueId, ValueId]
    blocks: dict[BlockId, BlockId]


def complete(pairing: Pairing) -> Match:
    old, new = pairing.old, pairing.new
    blocks = pair_blocks(pairing)
    if moved := moved_nodes(pairing, blocks) if pairing.is_renamed else set():
        blocks = pair_blocks(pairing, moved)
    pairs = [(old.vertices[was], new.vertices[now]) for now, was in pairing.old_of.items()]
    pairs = [(was, now) for was, now in pairs if blocks.get(now.block) == was.block or now.id in moved]
    calls = renamed_calls(pairing, blocks) if pairing.is_renamed else []
    nodes = {now.id: was.id for was, now in (*pairs, *calls) if now.id >= 0}
    # The ports of two different ops say nothing of each other.
    values = _Values(pairing, blocks, nodes).pair([pair for pair in pairs if same_op(*pair)] + calls)
    for key in new.tensors:  # Constant nodes are no vertices, and follow their values.
        if key in values and values[key] in old.tensors:
            was, now = old.graph.producer(values[key]), new.graph.producer(key)
            if was and now and same_op(was, now) and not (was.id in old.vertices or now.id in new.vertices):
                nodes[now.id] = was.id
    return Match(nodes, values, blocks)


class _Values:
    """A value outlives its producer, so that the readers of a fused or folded result are unchanged."""

    def __init__(self, pairing: Pairing, blocks: dict[BlockId, BlockId], nodes: dict[NodeId, NodeId]) -> None:
        self._old, self._new, self._named = pairing.old, pairing.new, pairing.trusts_names
        self._blocks, self._nodes = blocks, nodes
        self._origins = pairing.origins
        self._old_of = pairing.origins.copy()
        self._taken = set(pairing.origins.values())

    def pair(self, vertices: list[tuple[Node, Node]]) -> dict[ValueId, ValueId]:
        """The best evidence first: the results of paired nodes, what they read, then names and contents."""
        old, new, old_of = self._old, self._new, self._old_of
        was, now = old.values, new.values
        renamed: list[_Pair] = []
        for ours, theirs in vertices:
            for a, b in zip(ours.outputs, theirs.outputs, strict=False):
                if a is None or b is None or b in old_of or a in self._taken:
                    continue
                if was[a].name == now[b].name:
                    old_of[b] = a
                else:
                    renamed.append((was[a], now[b]))
        self._taken.update(old_of.values())
        read = [
            (was[a], now[b])
            for ours, theirs in vertices
            for a, b in zip(ours.inputs, theirs.inputs, strict=False)
            if b not in old_of and a is not None and b is not None
        ]
        if self._named:
            kept = set(self._nodes.values())
            self._take(
                (a, b)
                for a, b in read
                if a.name == b.name and not (a.producer in kept and b.producer in self._nodes)
            )
        self._take(renamed)
        read = [(a, b) for a, b in read if a.id not in self._taken and b.id not in old_of]
        self._take((a, b) for a, b in read if b.tensor and _content(old, a) == _content(new, b))
        if self._named:
            self._take_alike(lambda side, value: value.tensor and (value.name, _content(side, value)))
        self._take_alike(
            lambda side, value: value.tensor and value.tensor.size > _TELLING_SIZE and _content(side, value)
        )
        self._take(read)
        self._take(self._body_inputs())
        if self._named:
            self._take_alike(self._lasting_name)
        self._take_alike(_content)
        return old_of

    def _lasting_name(self, side: Side, value: Value) -> str:
        """A tool that tells origins may have given a result's name to another."""
        is_doubtful = self._origins and value.producer is not None and value.id not in side.graph.main.inputs
        return "" if is_doubtful else value.name

    def _body_inputs(self) -> Iterator[_Pair]:
        """By place: nothing else tells apart those that are never read, such as a Loop's counter."""
        before, after = self._old.graph, self._new.graph
        for new, old in self._blocks.items():
            if new != MAIN:
                for a, b in zip(before.blocks[old].inputs, after.blocks[new].inputs, strict=False):
                    yield before.values[a], after.values[b]

    def _take(self, pairs: Iterable[_Pair]) -> None:
        old_of, taken, blocks = self._old_of, self._taken, self._blocks
        for a, b in pairs:
            if a.id not in taken and b.id not in old_of and blocks.get(b.block) == a.block:
                old_of[b.id] = a.id
                taken.add(a.id)

    def _take_alike(self, mark: Callable[[Side, Value], Hashable]) -> None:
        """Pair what is left and bears the same mark. A false mark is none."""
        news = [value for key, value in self._new.values.items() if key not in self._old_of]
        waiting: dict[Hashable, list[Value]] = {}
        for value in reversed(news):
            if found := mark(self._new, value):
                waiting.setdefault((self._blocks.get(value.block), found), []).append(value)
        if waiting:
            for value in [value for key, value in self._old.values.items() if key not in self._taken]:
                if alike := waiting.get((value.block, mark(self._old, value))):
                    self._take([(value, alike.pop())])


def _content(side: Side, value: Value) -> int | None:
    return None if value.tensor is None else side.fingerprint(value.tensor)
