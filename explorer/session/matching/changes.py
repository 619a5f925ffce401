"""A diff as a list of changes in words, each of one kind."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Literal, NamedTuple

import numpy as np

from explorer.ir.diff import Diff, same_attribute
from explorer.ir.dtypes import is_float
from explorer.ir.records import Node, NodeId
from explorer.ir.tensor import Tensor
from explorer.ir.text import attribute_text, port_text, value_text
from explorer.session.matching.pairing import same_op

Kind = Literal[
    "removed", "added", "op", "moved", "rewired", "attribute", "weight", "version", "type", "interface"
]


class Change(NamedTuple):
    kind: Kind
    subject: str  # A node or value, as the graph before calls it; after, if it is new.
    detail: str = ""

    def __repr__(self) -> str:
        return f"{self.kind} {self.subject}" + (f": {self.detail}" if self.detail else "")


def list_changes(diff: Diff) -> list[Change]:
    """A node that changed in several ways is listed once for each."""
    before, after = diff.before, diff.after
    changes = [Change("removed", before.nodes[key].label) for key in diff.removed]
    changes += [Change("removed", f"constant {value_text(before, key)}") for key in diff.removed_initializers]
    changes += [Change("added", after.nodes[key].label) for key in diff.added]
    changes += [Change("added", f"constant {value_text(after, key)}") for key in diff.added_initializers]
    for key in diff.changed:
        changes += node_changes(diff, key)
    changes += [
        Change("type", value_text(before, key), f"{before.type(key)} → {after.type(key)}")
        for key in diff.retyped
    ]
    return changes + [Change("interface", *port_text(diff, each)) for each in diff.ports]


def node_changes(diff: Diff, key: NodeId) -> list[Change]:
    old, new = diff.before.nodes[key], diff.after.nodes[key]
    found = list(_own_changes(diff, old, new))
    return found or [Change("rewired", old.label, "its body or function takes or returns other tensors")]


def move_text(diff: Diff, key: NodeId) -> str:
    """A node that goes deeper into a body has not left it."""
    told = []
    for word, graph, other in ("out of", diff.before, diff.after), ("into", diff.after, diff.before):
        block = graph.blocks[graph.nodes[key].block]
        if block.id not in other.enclosing(other.nodes[key].block):
            told.append(f"{word} {block.name if block.owner is None else graph.nodes[block.owner].label}")
    return " and ".join(told)


def _own_changes(diff: Diff, old: Node, new: Node) -> Iterator[Change]:
    before, after, label = diff.before, diff.after, old.label
    if not same_op(old, new):
        yield Change("op", label, f"{old.op} → {new.op}")
        return  # Its ports and attributes are another op's.
    if old.block != new.block:
        yield Change("moved", label, move_text(diff, old.id))
        return  # Inside a body, it reads and makes that body's tensors.
    if old.kind != new.kind and min(old.kind.version, new.kind.version) >= 0:
        ends = (f"{node.kind.domain} {node.kind.opset or ''}".strip() for node in (old, new))
        yield Change("version", label, " → ".join(ends))
    moved = [
        f"{side} {port}: {value_text(before, was)} → {value_text(after, now)}"
        for side, ports in (("input", (old.inputs, new.inputs)), ("output", (old.outputs, new.outputs)))
        for port, (was, now) in enumerate(zip_longest(*ports))
        if was != now
    ]
    if moved or old.controls != new.controls:
        yield Change("rewired", label, "; ".join(moved) or "control inputs")
    made = [key for key in new.results if after.values[key].tensor is not None]
    read = [key for key in new.inputs if key is not None and after.values[key].producer is None]
    for key in dict.fromkeys((*made, *read)):
        was, now = before.values[key].tensor if key in before.values else None, after.values[key].tensor
        if was is not None and now is not None and not was.same_content(now):
            yield Change("weight", label, f"{value_text(before, key)}: {_weight_change(was, now)}")
            if key in made:
                return  # Its attributes say the same again.
    for name in dict.fromkeys((*old.attrs, *new.attrs)):
        both = [node.attrs[name] for node in (old, new) if name in node.attrs]
        if len(both) < 2 or not same_attribute(*both):
            ends = (
                attribute_text(each.attrs[name]) if name in each.attrs else "unset" for each in (old, new)
            )
            yield Change("attribute", label, f"{name}: {' → '.join(ends)}")


def _weight_change(old: Tensor, new: Tensor) -> str:
    if old.missing or new.missing:
        return "cannot be compared, since the data is missing"
    numeric = all(is_float(each.dtype) or each.dtype.kind in "iu" for each in (old, new))
    if old.type != new.type or old.size <= 8 or not numeric:
        return f"{old!r} → {new!r}"
    was, now = old.array().reshape(-1), new.array().reshape(-1)
    differ = (was != now) & ((was == was) | (now == now))
    with np.errstate(all="ignore"):
        largest = np.abs(was[differ].astype(float) - now[differ].astype(float)).max(initial=0)
    return f"{np.count_nonzero(differ):,} of {old.size:,} elements differ, by up to {largest:.3g}"
