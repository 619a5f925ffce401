"""Cutting a diff into the places where something changed, for steps that have no journal.

A tensor that both graphs have is a border. Each removed or added op belongs with its readers as far as
the next border, and the two sides that end at one border are one place.
"""

from collections.abc import Iterator
from itertools import zip_longest

from explorer.ir.diff import Diff, outermost, same_attribute
from explorer.ir.dims import is_anonymous
from explorer.ir.dtypes import dtype_name
from explorer.ir.graph import Graph
from explorer.ir.records import Node, NodeId, ValueId
from explorer.ir.types import Type
from explorer.session.patterns.instance import CONSTANT, NOTHING, RETYPED, Instance, in_order, is_constant
from explorer.session.patterns.moves import moved_places
from explorer.support.grouping import grouped
from explorer.support.walking import reachable

_MOST_NAMED = 4  # Attributes.
_COPIED = "reads a copy of its constant"


def edited_places(diff: Diff) -> Iterator[Instance]:
    before, after = diff.before, diff.after
    yield from (moves := list(moved_places(diff)))
    told = {node.id: node for each in moves for node in (*each.before, *each.after)}
    told |= {key: before.nodes[key] for key in diff.moved}
    alterations = {key: why for key in diff.changed if key not in told and (why := _alteration(diff, key))}
    old, new = _ops(before, diff.removed, alterations), _ops(after, diff.added, alterations)
    if told:
        old, new = ({key: node for key, node in side.items() if key not in told} for side in (old, new))
    twins = _twins(diff, old, new, alterations)
    links = [*twins, *_to_readers(before, old, after, twins), *_to_readers(after, new, before, twins)]
    near = grouped([*links, *((b, a) for a, b in links)])
    seen: set[NodeId] = set()
    folded = _folded_values(diff)
    for key in sorted(old | new, key=lambda key: (old.get(key) or new[key]).position):
        if key not in seen:
            seen.update(members := reachable([key], lambda each: near.get(each, ())))
            was, now = ([side[each] for each in members if each in side] for side in (old, new))
            reason = "; ".join(sorted({alterations[each] for each in members if each in alterations}))
            is_folded = not now and any(value in folded for node in was for value in node.results)
            yield Instance(was, now, reason, (NOTHING, CONSTANT if is_folded else NOTHING))
    yield from _constants(diff, old, new, alterations)


def retyped_values(diff: Diff) -> Iterator[Instance]:
    told: dict[tuple[int, int], tuple[str, str]] = {}  # Most values share their types with others.
    for key in diff.retyped:
        old, new = diff.before.type(key), diff.after.type(key)
        if (words := told.get((id(old), id(new)))) is None:
            words = told[id(old), id(new)] = _type_words(old, new)
        yield Instance((), (), RETYPED, words, (key,))


def changed_ports(diff: Diff) -> Iterator[Instance]:
    for side, verb, old, new in diff.ports:
        words = {"added": (NOTHING, side), "removed": (side, NOTHING)}.get(verb, (side, side))
        reason = {"stored": "holds other data", "replaced": "is now another tensor"}.get(verb, verb)
        yield Instance((), (), reason, words, [value.id for value in (new, old) if value][:1])


def _type_words(old: Type, new: Type) -> tuple[str, str]:
    if old.dtype is not None and new.dtype is not None and old.dtype != new.dtype:
        return dtype_name(old.dtype), dtype_name(new.dtype)
    was, now = _knowledge(old), _knowledge(new)
    return was, f"another {now}" if now == was else now


def _knowledge(known: Type) -> str:
    if known.shape is None:
        return "unknown type" if known.dtype is None else "unknown shape"
    if known.shape.is_static:
        return "static shape"
    return "partial shape" if any(map(is_anonymous, known.shape)) else "symbolic shape"


def _ops(graph: Graph, keys: tuple[NodeId, ...], altered: dict[NodeId, str]) -> dict[NodeId, Node]:
    nodes = (graph.nodes[key] for key in (*outermost(graph, keys), *altered))
    return {node.id: node for node in nodes if not is_constant(node)}


def _moved_ports(old: Node, new: Node) -> list[tuple[ValueId | None, ValueId | None]]:
    return [(was, now) for was, now in zip_longest(old.inputs, new.inputs) if was != now]


def _alteration(diff: Diff, key: NodeId) -> str:
    """How a changed node differs. Empty if it only follows what happened to its neighbours."""
    before, after = diff.before, diff.after
    old, new = before.nodes[key], after.nodes[key]
    if old.kind != new.kind:
        return "the op changed" if old.op != new.op else "the op's version changed"
    if is_constant(new):
        return "the data changed"
    names = [
        name
        for name in sorted({*old.attrs, *new.attrs})
        if not same_attribute(old.attrs.get(name), new.attrs.get(name))
    ]
    if names:
        return f"{', '.join(names) if len(names) <= _MOST_NAMED else 'attributes'} changed"
    moved = _moved_ports(old, new)
    swapped = [
        (before.constant(was), data)
        for was, now in moved
        if now is not None and now not in before.values and (data := after.constant(now)) is not None
        if was is None or before.constant(was) is not None
    ]
    if swapped:
        return _COPIED if all(same_attribute(*pair) for pair in swapped) else "constants changed"
    if any(
        (was is None or was in after.values) and (now is None or now in before.values) for was, now in moved
    ):
        return "inputs changed"
    if moved or old.outputs != new.outputs:
        return ""
    if old.controls != new.controls:
        return "control inputs changed"
    return "a body changed" if new.bodies or after.called(new) is not None else "constants changed"


def _twins(
    diff: Diff, old: dict[NodeId, Node], new: dict[NodeId, Node], altered: dict[NodeId, str]
) -> list[tuple[NodeId, NodeId]]:
    """Pairs of an old op and a new one that give the same tensor."""
    before, after = diff.before, diff.after
    same: list[tuple[ValueId | None, ValueId | None]] = [
        (value, value) for node in old.values() for value in node.results if value in after.values
    ]
    # An op that took the one before it into itself reads past it. So only the other readers tell.
    for key in diff.changed:
        was, now = before.nodes[key], after.nodes[key]
        if altered.get(key, _COPIED) in (_COPIED, "constants changed"):
            same += _moved_ports(was, now)
    same += [(each.old.id, each.new.id) for each in diff.ports if each.old and each.new]
    makers = ((before.producer(was), after.producer(now)) for was, now in same)
    return [(was.id, now.id) for was, now in makers if was and now and was.id in old and now.id in new]


def _to_readers(
    graph: Graph, ops: dict[NodeId, Node], other: Graph, twins: list[tuple[NodeId, NodeId]]
) -> Iterator[tuple[NodeId, NodeId]]:
    """Join each op to the one place that reads it. What serves several is a place of its own."""
    ends = {key for pair in twins for key in pair if key not in other.nodes}
    places: dict[NodeId, NodeId] = {}
    for node in reversed(in_order(ops.values())):
        is_border = node.id in ends or any(value in other.values for value in node.results)
        readers = {places.get(reader.id) for reader in graph.consumers(node)}
        place = None if is_border or len(readers) != 1 else readers.pop()
        places[node.id] = node.id if place is None else place
        if place is not None:
            yield node.id, place


def _folded_values(diff: Diff) -> set[ValueId | None]:
    """The results of ops in whose place a constant now stands."""
    before, after = diff.before, diff.after
    made = (value for key in (*diff.removed, *diff.changed) for value in before.nodes[key].results)
    stand_ins: list[tuple[ValueId | None, ValueId | None]] = [
        (key, key) for key in made if key in after.values
    ]
    for key in diff.changed:
        stand_ins += _moved_ports(before.nodes[key], after.nodes[key])
    return {was for was, now in stand_ins if after.constant(now) is not None}


def _constants(
    diff: Diff, old: dict[NodeId, Node], new: dict[NodeId, Node], altered: dict[NodeId, str]
) -> Iterator[Instance]:
    """Those that came, went or changed by themselves."""
    before, after = diff.before, diff.after

    def given(graph: Graph, keys: tuple[NodeId, ...]) -> list[ValueId]:
        nodes = (graph.nodes[key] for key in outermost(graph, keys))
        return [value for node in nodes if is_constant(node) for value in node.results]

    for key in given(after, tuple(altered)):
        yield Instance((), (), "the data changed", (CONSTANT, CONSTANT), (key,))
    for key in (*diff.removed_initializers, *given(before, diff.removed)):
        if after.values.get(key) and after.constant(key) is not None and after.producer(key) is None:
            yield Instance((), (), "it is now stored without a node", (CONSTANT, CONSTANT), (key,))
        elif key not in after.values and all(
            each in after.nodes and each not in old for each in before.users(key)
        ):
            yield Instance((), (), "", (CONSTANT, NOTHING), (key,))
    for key in (*diff.added_initializers, *given(after, diff.added)):
        if before.values.get(key) and before.constant(key) is not None and before.producer(key) is None:
            yield Instance((), (), "a node now gives it", (CONSTANT, CONSTANT), (key,))
        elif key not in before.values and not after.users(key):
            yield Instance((), (), "", (NOTHING, CONSTANT), (key,))
