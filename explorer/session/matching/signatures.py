"""Hashes that describe an unpaired vertex and what surrounds it."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from explorer.ir.records import Node, NodeId
from explorer.ir.tensor import Tensor
from explorer.session.matching.pairing import Side

# For each unpaired vertex: its neighbours, each with the ports at both ends of the edge.
_Links = dict[NodeId, list[tuple[NodeId, int, int]]]


class Signature(NamedTuple):
    form: int  # The op, its attributes and the shapes of its constants.
    label: int  # The same, with what the constants hold.
    near_above: int  # Forms, two edges up.
    near_below: int
    above: int  # Labels, up to the inputs or to vertices that are paired.
    below: int


def describe(side: Side, free: list[Node], identities: Mapping[NodeId, int]) -> dict[NodeId, Signature]:
    """`identities` gives each paired vertex a number that its partner shares."""
    makers, readers, tensors = side.makers, side.readers, side.tensors
    forms, labels, texts = dict(identities), dict(identities), dict[int, str]()
    ups: _Links = {}
    downs: _Links = {}
    for node in free:
        text = texts.get(id(node.attrs))
        if text is None:
            text = texts[id(node.attrs)] = _spelling(side, node.attrs)
        constants = [(port, tensors[key]) for port, key in enumerate(node.inputs) if key in tensors]
        form = label = hash((node.kind.name, text))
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
        _widened(_widened(forms, ups), ups),
        _widened(_widened(forms, downs), downs),
        _accumulated(labels, ups, order),
        _accumulated(labels, downs, reversed(order)),
    )
    rows = zip(*(map(column.__getitem__, ups) for column in columns), strict=True)
    return dict(zip(ups, map(Signature._make, rows), strict=True))


def _spelling(side: Side, attrs: Mapping[str, Any]) -> str:
    """Text, since Python gives -1 and -2 one hash."""
    tensors = {name: side.fingerprint(each) for name, each in attrs.items() if isinstance(each, Tensor)}
    return repr(sorted({**attrs, **tensors}.items()))


def _widened(known: dict[NodeId, int], links: _Links) -> dict[NodeId, int]:
    """One edge further."""
    return _mixed(known, known.copy(), links, links)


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
