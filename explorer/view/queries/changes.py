"""What the Changes panel lists: rewrites, near misses, differences, and what steps did to a node."""

import linecache
from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from explorer.ir.diff import Diff, PortChange
from explorer.ir.graph import Graph
from explorer.ir.records import Node, NodeId, ValueId
from explorer.ir.text import port_text
from explorer.passes.journal import Declined, Rewrite, Source
from explorer.session.matching.changes import node_changes
from explorer.session.step import Step
from explorer.view.queries.listing import Row
from explorer.view.style import shorten

_MOST_NAMED = 4
_MOST_LIT = 500
_LONGEST_DETAIL = 400

Verb: TypeAlias = Literal["added", "removed", "changed"]


class Difference(NamedTuple):
    verb: Verb | Literal["retyped", "interface"]
    key: int
    is_node: bool


class NodeEvent(Struct):
    """What one step did to a node."""

    step: int
    verb: Verb
    row: Row | None  # The rewrite, where the step was made of rewrites.


def rewrite_row(rewrite: Rewrite, step: Step) -> Row:
    before, after = step.diff.before, step.graph
    touched = dict.fromkeys([*rewrite.matched, *rewrite.node_changes()])
    # One that the step both made and removed is not on screen.
    nodes = [node for key in touched if (node := after.nodes.get(key) or before.nodes.get(key))]
    groups = ("−", rewrite.removed), ("+", rewrite.added), ("~", rewrite.changed)
    row = _rule_row(rewrite.reason, rewrite.source)
    row.detail = "  ".join(f"{sign} {_ops(each)}" for sign, each in groups if each)
    row.nodes = [node.id for node in nodes[:_MOST_LIT]]
    if nodes and rewrite.matched:
        row.name = nodes[0].name
    if not nodes:
        edited = (key for place, key, _, _ in rewrite.edits if place in ("value", "fact"))
        row.values = [key for key in dict.fromkeys(edited) if key in after.values][:_MOST_LIT]
    return row


def declined_row(declined: Declined) -> Row:
    row = _rule_row(declined.reason, declined.source)
    if (node := declined.node) is not None:
        row.name, row.tag, row.nodes = node.name, node.op, [node.id]
    return row


def differences(diff: Diff) -> list[Difference]:
    groups: list[tuple[Verb | Literal["retyped", "interface"], Sequence[int], bool]] = [
        ("interface", range(len(diff.ports)), False),
        ("added", diff.added, True),
        ("removed", diff.removed, True),
        ("changed", diff.changed, True),
        ("added", diff.added_initializers, False),
        ("removed", diff.removed_initializers, False),
        ("retyped", diff.retyped, False),
    ]
    return [Difference(verb, key, is_node) for verb, keys, is_node in groups for key in keys]


def difference_row(diff: Diff, difference: Difference) -> Row:
    verb, key, is_node = difference
    graph = diff.before if verb == "removed" else diff.after
    if verb == "interface":
        return _port_row(diff, diff.ports[key])
    if is_node and verb != "retyped":
        node = graph.nodes[key]
        row = Row(node.op, mark=verb, name=node.name, nodes=[key])
        if verb == "changed":
            told = (each.detail for each in node_changes(diff, key))
            row.detail = shorten("\n".join(told), _LONGEST_DETAIL)
        return row
    row = value_row(graph, key)
    if verb == "retyped":
        row.mark, row.old, row.new = "refined", repr(diff.before.type(key)), repr(graph.type(key))
    else:
        row.mark, row.detail = verb, repr(graph.type(key))
    return row


def _port_row(diff: Diff, change: PortChange) -> Row:
    side, verb, old, new = change
    detail = shorten(port_text(diff, change)[1], _LONGEST_DETAIL)
    if (value := old or new) is None:
        return Row(f"{side}s", mark="changed", detail=detail)
    values = [(new or value).id]
    if old and new and verb == "renamed" and old.name != new.name:
        return Row(side, mark="changed", tag="renamed", old=old.name, new=new.name, values=values)
    if old and new:
        return Row(side, mark="changed", name=value.name, detail=detail, values=values)
    return Row(side, mark="added" if new else "removed", name=value.name, values=values)


def value_row(graph: Graph, key: ValueId) -> Row:
    value, producer = graph.values[key], graph.producer(key)
    title = producer.op if producer else "input" if value.tensor is None else "constant"
    return Row(title, name=value.name, values=[key], nodes=[producer.id] if producer else ())


def node_events(
    steps: Sequence[Step], only: NodeId | None = None, among: range | None = None
) -> dict[NodeId, list[NodeEvent]]:
    """Which steps made, changed and removed each node, or only one. The first step `among` is the start."""
    events: dict[NodeId, list[NodeEvent]] = {}
    for index in (among or range(len(steps)))[1:]:
        step = steps[index]
        added, changed, removed, moves = step.node_changes
        groups: dict[Verb, Sequence[NodeId]] = {"added": added, "changed": changed, "removed": removed}
        verbs = {key: verb for verb, keys in groups.items() for key in keys if only in (None, key)}
        causes: dict[NodeId, Rewrite] = {}
        for rewrite in step.rewrites if verbs else ():
            for place, key, _, _ in rewrite.edits:
                if place == "node" and key in verbs and (verbs[key] != "added" or key not in causes):
                    causes[key] = rewrite
        rows = {each: replace(rewrite_row(each, step), nodes=()) for each in set(causes.values())}
        for key, verb in verbs.items():
            row = rows[causes[key]] if key in causes else None
            if row is None and key in moves:
                row = Row(f"moved {moves[key]}")
            events.setdefault(key, []).append(NodeEvent(index, verb, row))
    return events


def _ops(nodes: Sequence[Node]) -> str:
    counts = Counter(node.op for node in nodes)
    named = [op + (f"×{count:,}" if count > 1 else "") for op, count in counts.most_common(_MOST_NAMED)]
    return " ".join(named + ["…"] * (len(counts) > _MOST_NAMED))


def _rule_row(title: str, source: Source) -> Row:
    code = linecache.getline(*source).strip()
    return Row(shorten(title, _LONGEST_DETAIL), source=str(source), code=code)
