"""The two graphs as the matcher sees them, which vertices are paired, and the values that follow."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cache, cached_property
from itertools import chain
from typing import NamedTuple, TypeVar

from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, BlockId, Node, NodeId, OpKind, Value, ValueId
from explorer.ir.tensor import Tensor
from explorer.session.matching.weights import fingerprint

_INPUT, _OUTPUT = OpKind("", "input"), OpKind("", "output")

Port = tuple[NodeId, int]

K = TypeVar("K")
T = TypeVar("T")
_TELLING_SIZE = 16  # Smaller constants are equal by chance.

_Pair = tuple[Value, Value]


class Side:
    """A graph's vertices: its nodes in all blocks, plus a stand-in for each input and output.

    The owner of a body also reads what the body returns. Constants are no vertices: they say
    something about their readers, and are paired once those are.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.values: dict[ValueId | None, Value] = {value.id: value for value in graph.values}
        self.tensors: dict[ValueId | None, Tensor] = {
            key: value.tensor for key, value in self.values.items() if value.tensor is not None
        }
        self.vertices = {
            node.id: node
            for node in graph.nodes
            if node.inputs or len(node.outputs) != 1 or node.outputs[0] not in self.tensors
        }
        self.fingerprint = cache(fingerprint)
        functions = {block: name for name, block in graph.header.functions.items()}
        for block in graph.blocks:
            place = functions.get(block.id, block.id == MAIN)
            fed = [key for key in block.inputs if key not in self.tensors]
            for index, key in enumerate(fed):
                if self.values[key].producer is None:
                    self._stand_in(_INPUT, key, (place, index), block.id)
            if block.owner is None:
                for index, key in enumerate(block.outputs):
                    self._stand_in(_OUTPUT, key, (place, index), block.id)
        for owner in {block.owner for block in graph.blocks if block.owner is not None}:
            node = self.vertices[owner]
            returned = (key for _, body in sorted(node.bodies.items()) for key in graph.blocks[body].outputs)
            self.vertices[owner] = node._replace(inputs=(*node.inputs, *returned))

    def _stand_in(self, kind: OpKind, key: ValueId, place: object, block: int) -> None:
        vertex = -1 - len(self.vertices)
        reads, makes = ((), (key,)) if kind is _INPUT else ((key,), ())
        name = self.values[key].name
        self.vertices[vertex] = Node(vertex, name, kind, reads, makes, {"place": place}, block)

    @cached_property
    def makers(self) -> dict[ValueId | None, Port]:
        return {
            key: (node.id, port)
            for node in self.vertices.values()
            for port, key in enumerate(node.outputs)
            if key is not None
        }

    @cached_property
    def readers(self) -> dict[ValueId | None, list[Port]]:
        found: dict[ValueId | None, list[Port]] = {key: [] for key in self.makers}
        for node in self.vertices.values():
            for port, key in enumerate(node.inputs):
                if key in found:
                    found[key].append((node.id, port))
        return found


class Pairing:
    def __init__(self, old: Side, new: Side, trusts_names: bool) -> None:
        self.old, self.new, self.trusts_names = old, new, trusts_names
        self.old_of: dict[NodeId, NodeId] = {}
        self.new_of: dict[NodeId, NodeId] = {}

    def pair(self, old: NodeId, new: NodeId) -> None:
        self.old_of[new], self.new_of[old] = old, new

    def unpaired(self) -> tuple[list[Node], list[Node]]:
        return (
            [node for key, node in self.old.vertices.items() if key not in self.new_of],
            [node for key, node in self.new.vertices.items() if key not in self.old_of],
        )


def same_op(a: Node, b: Node) -> bool:
    """A node stays itself in another opset, but not as another operation."""
    return a.kind.name == b.kind.name and a.kind.dialect == b.kind.dialect


def pair_by_name(pairing: Pairing) -> None:
    """A name counts only if a value that the node reads or makes has kept a name of its own."""
    was, now = pairing.old.values, pairing.new.values
    for index in _by_own_name, _by_result_name:
        olds, news = pairing.unpaired()
        namesakes = index(pairing.old, olds)
        for name, new in index(pairing.new, news).items():
            old = namesakes.get(name)
            if old is None or not (old.kind == new.kind or same_op(old, new)):
                continue
            if not (old.inputs or new.inputs):
                pairing.pair(old.id, new.id)
            ports: Iterable[tuple[ValueId | None, ValueId | None]] = zip(old.inputs, new.inputs, strict=False)
            if index is _by_own_name and old.outputs and name != was.get(old.outputs[0], old).name:
                ports = chain(zip(old.outputs, new.outputs, strict=False), ports)
            for a, b in ports:
                if a is not None and b is not None and was[a].name == now[b].name:
                    pairing.pair(old.id, new.id)
                    break


def unique(entries: Iterable[tuple[K, T]]) -> dict[K, T]:
    """The entries whose key no other has."""
    listed = list(entries)
    found = dict(listed)
    if len(found) < len(listed):
        for key in {key for key, entry in listed if found[key] is not entry}:
            del found[key]
    return found


def _by_own_name(side: Side, nodes: list[Node]) -> dict[str, Node]:
    return unique([(node.name, node) for node in nodes if node.name and node.id >= 0])


def _by_result_name(side: Side, nodes: list[Node]) -> dict[str, Node]:
    """The stand-in for an output has no result, and must not hide the node that makes it."""
    values = side.values
    return unique(
        (values[node.outputs[0]].name if node.outputs else f"\0{node.id < 0}{node.name}", node)
        for node in nodes
        if node.outputs[:1] != (None,)
    )


class Match(NamedTuple):
    """For what has a partner: from its id in the new graph to that in the old."""

    nodes: dict[NodeId, NodeId]
    values: dict[ValueId, ValueId]
    blocks: dict[BlockId, BlockId]


def complete(pairing: Pairing) -> Match:
    old, new = pairing.old, pairing.new
    blocks = _pair_blocks(pairing)
    pairs = [(old.vertices[was], new.vertices[now]) for now, was in pairing.old_of.items()]
    pairs = [(was, now) for was, now in pairs if blocks.get(now.block) == was.block]
    nodes = {now.id: was.id for was, now in pairs if now.id >= 0}
    values = _Values(pairing, blocks, nodes).pair(pairs)
    for key in new.tensors:  # Constant nodes are no vertices, and follow their values.
        if key in values and values[key] in old.tensors:
            was, now = old.graph.producer(values[key]), new.graph.producer(key)
            if was and now and same_op(was, now) and not (was.id in old.vertices or now.id in new.vertices):
                nodes[now.id] = was.id
    return Match(nodes, values, blocks)


def _pair_blocks(pairing: Pairing) -> dict[BlockId, BlockId]:
    before, after = pairing.old.graph, pairing.new.graph
    functions = before.header.functions
    pairs = [(MAIN, MAIN)]
    pairs += [(block, functions[name]) for name, block in after.header.functions.items() if name in functions]
    owners: dict[BlockId, list[Node]] = {}
    for key in dict.fromkeys(block.owner for block in after.blocks):
        if key is not None and key in pairing.old_of:
            owners.setdefault(after.nodes[key].block, []).append(after.nodes[key])
    for new, old in pairs:
        for now in owners.get(new, ()):
            if (was := before.nodes[pairing.old_of[now.id]]).block == old:
                pairs += [(body, was.bodies[name]) for name, body in now.bodies.items() if name in was.bodies]
    return dict(pairs)


class _Values:
    """A value outlives its producer, so that the readers of a fused or folded result are unchanged."""

    def __init__(self, pairing: Pairing, blocks: dict[BlockId, BlockId], nodes: dict[NodeId, NodeId]) -> None:
        self._old, self._new, self._named = pairing.old, pairing.new, pairing.trusts_names
        self._blocks, self._nodes = blocks, nodes
        self._old_of: dict[ValueId, ValueId] = {}
        self._taken: set[ValueId] = set()

    def pair(self, vertices: list[tuple[Node, Node]]) -> dict[ValueId, ValueId]:
        """The best evidence first: the results of paired nodes, what they read, then names and contents."""
        old, new, old_of = self._old, self._new, self._old_of
        was, now = old.values, new.values
        renamed: list[_Pair] = []
        for ours, theirs in vertices:
            for a, b in zip(ours.outputs, theirs.outputs, strict=False):
                if a is None or b is None:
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
            self._take_alike(lambda side, value: value.name)
        self._take_alike(_content)
        return old_of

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
