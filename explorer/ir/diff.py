"""What differs between two graphs of one lineage. The cost follows the change, not the graph."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias

from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, BlockId, Node, NodeId, Value, ValueId
from explorer.ir.tensor import Tensor
from explorer.plugins.dialect import dialect_named

Side: TypeAlias = Literal["input", "output"]
Verb: TypeAlias = Literal["added", "removed", "renamed", "replaced", "stored", "reordered"]
_Port: TypeAlias = tuple[ValueId, int]  # A value may be returned more than once.


class PortChange(NamedTuple):
    """A port is "replaced" if its name now stands for another tensor, and "stored" if its data differs."""

    side: Side
    verb: Verb
    old: Value | None = None
    new: Value | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Diff:
    before: Graph
    after: Graph
    added: tuple[NodeId, ...] = ()
    removed: tuple[NodeId, ...] = ()
    changed: tuple[NodeId, ...] = ()  # In op, attributes, ports, weights, block, or its bodies' ports.
    retyped: tuple[ValueId, ...] = ()
    added_initializers: tuple[ValueId, ...] = ()
    removed_initializers: tuple[ValueId, ...] = ()

    @cached_property
    def ports(self) -> list[PortChange]:
        return _port_changes(self.before, self.after)

    @cached_property
    def moved(self) -> list[NodeId]:
        """Those of the changed nodes that are in another block, as after being fused."""
        return [key for key in self.changed if self.before.nodes[key].block != self.after.nodes[key].block]

    def __bool__(self) -> bool:
        edits = self.added, self.removed, self.changed, self.retyped
        return any((*edits, self.added_initializers, self.removed_initializers)) or bool(self.ports)


def diff_graphs(before: Graph, after: Graph) -> Diff:
    assert before.lineage is after.lineage, "ids mean nothing across lineages"
    added, removed, changed = [], [], set()
    for key, old, new in before.nodes.changes(after.nodes):
        if old is None:
            added.append(key)
        elif new is None:
            removed.append(key)
        elif not _same_node(old, new):
            changed.add(key)
    edited_blocks = {
        key
        for key, body, edited in before.blocks.changes(after.blocks)
        if body and edited and (body.inputs, body.outputs) != (edited.inputs, edited.outputs)
    }

    maybe_retyped = set(before.facts.changed_keys(after.facts))
    added_initializers: list[ValueId] = []
    removed_initializers: list[ValueId] = []
    for key, was, now in before.values.changes(after.values):
        if was is None or now is None:
            only = was or now
            if only is not None and only.producer is None and only.tensor is not None:
                (added_initializers if was is None else removed_initializers).append(key)
            continue
        if was.declared is not now.declared and was.declared != now.declared:
            maybe_retyped.add(key)
        if was.tensor is not None and now.tensor is not None and not was.tensor.same_content(now.tensor):
            holders = after.users(key) if now.producer is None else (now.producer,)
            changed.update(node for node in holders if node in before.nodes)
            if now.producer is None and after.is_output(key):
                edited_blocks.update(block.id for block in after.blocks if key in block.outputs)
    changed.update(
        node for node in _owners_and_callers(after, edited_blocks - {MAIN}) if node in before.nodes
    )

    retyped = [
        key
        for key in sorted(maybe_retyped)
        if key in before.values and key in after.values and before.type(key) != after.type(key)
    ]
    parts = added, removed, sorted(changed), retyped, added_initializers, removed_initializers
    return Diff(before, after, *map(tuple, parts))


def _owners_and_callers(graph: Graph, blocks: Collection[BlockId]) -> list[NodeId]:
    """The nodes that have these blocks as bodies, or call them as functions."""
    owners = [owner for key in blocks if (owner := graph.blocks[key].owner) is not None]
    if len(owners) == len(blocks):
        return owners
    return owners + [node.id for node in graph.nodes if graph.called(node) in blocks]


def outermost(graph: Graph, nodes: Sequence[NodeId]) -> list[NodeId]:
    """A node that comes or goes with bodies stands for the nodes in them."""
    listed = set(nodes)
    return [key for key in nodes if graph.blocks[graph.nodes[key].block].owner not in listed]


def same_attribute(a: Any, b: Any) -> bool:
    """Strict: 1 is not 1.0, 0.0 is not -0.0, and a NaN equals itself."""
    if a is b:
        return True
    if type(a) is not type(b):
        return False
    if isinstance(a, Tensor):
        return a.same_content(b)
    if isinstance(a, float):
        return repr(a) == repr(b)
    if isinstance(a, tuple):
        return len(a) == len(b) and all(map(same_attribute, a, b))
    return bool(a == b)


def same_attributes(a: Mapping[str, Any], b: Mapping[str, Any]) -> bool:
    return a is b or (a.keys() == b.keys() and all(same_attribute(a[name], b[name]) for name in a))


def _same_node(a: Node, b: Node) -> bool:
    same_wiring = (a.kind, a.inputs, a.outputs, a.controls) == (b.kind, b.inputs, b.outputs, b.controls)
    return same_wiring and (a.block, a.bodies) == (b.block, b.bodies) and same_attributes(a.attrs, b.attrs)


def _port_changes(before: Graph, after: Graph) -> list[PortChange]:
    """How the inputs and outputs differ for a caller, types apart."""
    old, new = before.main, after.main
    if old is new and before.values is after.values:
        return []
    changes = [
        *_side_changes("input", _ports(before, old.inputs), _ports(after, new.inputs)),
        *_side_changes("output", _ports(before, old.outputs), _ports(after, new.outputs)),
    ]
    if changes and not dialect_named(after.header.dialect).has_lasting_names:
        return [each for each in changes if each.verb != "renamed"]
    return changes


def _ports(graph: Graph, keys: tuple[ValueId, ...]) -> dict[_Port, Value]:
    seen, ports = Counter[ValueId](), {}
    for key in keys:
        ports[key, seen[key]] = graph.values[key]
        seen[key] += 1
    return ports


def _side_changes(side: Side, old: dict[_Port, Value], new: dict[_Port, Value]) -> Iterator[PortChange]:
    unpaired = {port: value for port, value in new.items() if port not in old}
    named = {value.name: port for port, value in unpaired.items()}
    partners: dict[_Port, Value] = {}  # In the old order.
    for port, was in old.items():
        partner = port if port in new else named.pop(was.name, None)
        if partner is None:
            yield PortChange(side, "removed", was)
            continue
        now, partners[partner] = new[partner], was
        if partner != port:
            del unpaired[partner]
            yield PortChange(side, "replaced", was, now)
        elif was is not now and not _same_data(side, was, now):
            yield PortChange(side, "stored", was, now)
        if was is not now and {was.name, *was.aliases} != {now.name, *now.aliases}:
            yield PortChange(side, "renamed", was, now)
    yield from (PortChange(side, "added", None, value) for value in unpaired.values())
    kept = [port for port in new if port in partners]
    # Two that swap both names and places keep their order, and are told as renamed.
    if kept != list(partners) and [new[port].name for port in kept] != [v.name for v in partners.values()]:
        yield PortChange(side, "reordered")


def _same_data(side: Side, was: Value, now: Value) -> bool:
    """Of an input's default, or of an output that no node makes."""
    if was.tensor is None or now.tensor is None:
        return side == "output" or was.tensor is now.tensor
    return now.producer is not None or was.tensor.same_content(now.tensor)
