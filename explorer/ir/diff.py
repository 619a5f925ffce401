"""What differs between two graphs of one lineage. The cost follows the change, not the graph."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from explorer.ir.graph import Graph
from explorer.ir.interface import PortChange, port_changes
from explorer.ir.records import MAIN, BlockId, Node, NodeId, ValueId
from explorer.ir.tensor import Tensor


@dataclass(frozen=True, eq=False, repr=False)
class Diff:
    before: Graph
    after: Graph
    added: tuple[NodeId, ...] = ()
    removed: tuple[NodeId, ...] = ()
    changed: tuple[NodeId, ...] = ()  # In op, attributes, ports, weights, or its bodies' ports.
    retyped: tuple[ValueId, ...] = ()
    added_initializers: tuple[ValueId, ...] = ()
    removed_initializers: tuple[ValueId, ...] = ()

    @cached_property
    def ports(self) -> list[PortChange]:
        return port_changes(self.before, self.after)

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
    called = {name for name, key in graph.header.functions.items() if key in blocks}
    return owners + [node.id for node in graph.nodes if (node.kind.domain, node.op) in called]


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
    return same_wiring and a.bodies == b.bodies and same_attributes(a.attrs, b.attrs)
