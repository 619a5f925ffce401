"""The two graphs as the matcher sees them, and which of their vertices are paired."""

from collections.abc import Iterable, Mapping
from functools import cache, cached_property
from itertools import chain
from typing import TypeVar

from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, Node, NodeId, OpKind, Value, ValueId
from explorer.ir.tensor import Tensor
from explorer.plugins.dialect import dialect_named
from explorer.session.matching.weights import fingerprint

_INPUT, _OUTPUT = OpKind("", "input"), OpKind("", "output")

Port = tuple[NodeId, int]

K = TypeVar("K")
T = TypeVar("T")


class Side:
    """A graph's vertices: its nodes in all blocks, plus a stand-in for each input and output.

    The owner of a body also reads what the body returns. Constants are no vertices: they say
    something about their readers, and are paired once those are.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.is_renamed = not dialect_named(graph.header.dialect).has_lasting_names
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

    def marks(self, node: Node) -> object:
        """Where names do not last, a node is told from its likes by its place in the source and its types."""
        if not self.is_renamed or node.id < 0:
            return None
        return node.name, *[self.values[key].declared for key in node.results]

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
        self.is_renamed = old.is_renamed and new.is_renamed
        self.old_of: dict[NodeId, NodeId] = {}
        self.new_of: dict[NodeId, NodeId] = {}
        self.origins: dict[ValueId, ValueId] = {}  # From new to old, where the tool has told.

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


def pair_by_origin(pairing: Pairing, origins: Mapping[str, str]) -> None:
    """The nodes that make one result are one node, even as another op of another format."""
    if not origins:
        return
    old, new = pairing.old, pairing.new
    was, now = (
        {each.name: each for each in side.values.values() if each.block == MAIN} for side in (old, new)
    )
    # A tool may copy a result, or make it in several steps. The last is the one that goes on.
    heirs = {
        was[origin].id: now[name].id for name, origin in origins.items() if name in now and origin in was
    }
    pairing.origins = {b: a for a, b in heirs.items()}
    # A node with several results has a name of its own, which a list of them may take.
    named = {
        node.name: node.id for node in old.vertices.values() if node.block == MAIN and node.name not in was
    }
    makers = [(named.get(origin), now[name].id) for name, origin in origins.items() if name in now]
    makers += [(was_made[0], b) for a, b in heirs.items() if (was_made := old.makers.get(a))]
    for ours, b in makers:
        if ours is None or b not in new.makers or min(ours, theirs := new.makers[b][0]) < 0:
            continue
        if ours not in pairing.new_of and theirs not in pairing.old_of:
            pairing.pair(ours, theirs)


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
