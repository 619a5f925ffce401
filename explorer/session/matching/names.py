"""Pairing nodes by their own names, or those of their results."""

from collections.abc import Iterable
from itertools import chain
from typing import TypeVar

from explorer.ir.records import Node, ValueId
from explorer.session.matching.pairing import Pairing, Side, same_op

K = TypeVar("K")
T = TypeVar("T")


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
