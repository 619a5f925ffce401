"""A step's patterns as the Changes panel draws them, and the places that they lead to."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from explorer.ir.diff import Diff
from explorer.ir.graph import Graph
from explorer.ir.records import Node
from explorer.ir.types import UNKNOWN_TYPE
from explorer.session.patterns import ChangePattern
from explorer.session.patterns.instance import NOTHING, RETYPED, Instance
from explorer.view.queries.listing import Row
from explorer.view.style import shorten
from explorer.view.symbols import spelling

_MOST_BOXES = 10
_MOST_LIT = 500
_LONGEST_TEXT = 300


class SketchBox(Struct):
    text: str
    look: Literal["added", "removed", "changed", "kept", "words"]


class Sketch(Struct):
    """One side of a pattern: a column of boxes in the order in which they run. With none it is a wire."""

    boxes: list[SketchBox]
    links: list[tuple[int, int]]  # From a box to a later one.


class PatternCard(Struct):
    title: str
    count: int
    reason: str
    before: Sketch
    after: Sketch


def pattern_card(pattern: ChangePattern, diff: Diff) -> PatternCard:
    first, (old, new) = pattern.instances[0], pattern.sides
    if first.reason == RETYPED:
        texts = (_type_text(graph, first.values[0]) for graph in (diff.before, diff.after))
        sketches = [Sketch([SketchBox(text, "words")], []) for text in texts]
    else:
        sketches = [_sketch(old, new, first.words[0], "removed"), _sketch(new, old, first.words[1], "added")]
    reason = "" if pattern.reason in (pattern.title, RETYPED) else shorten(pattern.reason, _LONGEST_TEXT)
    return PatternCard(shorten(pattern.title, _LONGEST_TEXT), pattern.count, reason, *sketches)


def _type_text(graph: Graph, value: int) -> str:
    """As an edge shows it, where that says anything."""
    known = graph.type(value)
    return spelling(graph).label(known) or ("?" if known == UNKNOWN_TYPE else repr(known))


def _sketch(
    nodes: Sequence[Node], others: Sequence[Node], word: str, if_alone: Literal["added", "removed"]
) -> Sketch:
    if not nodes:
        return Sketch([] if word in (NOTHING, "") else [SketchBox(word, if_alone)], [])
    shown, twins = nodes if len(nodes) <= _MOST_BOXES else nodes[: _MOST_BOXES - 2], {n.id: n for n in others}
    boxes = [SketchBox(shorten(node.op, 40), "kept" if node.id in twins else if_alone) for node in shown]
    for box, node in zip(boxes, shown, strict=True):
        if if_alone == "added" and twins.get(node.id, node) is not node:
            box.look = "changed"
    makers = {value: at for at, node in enumerate(shown) for value in node.results}
    links = {(makers[key], at) for at, node in enumerate(shown) for key in node.inputs if key in makers}
    if len(shown) < len(nodes):
        boxes.append(SketchBox(f"{len(nodes) - len(shown):,} more", "words"))
    return Sketch(boxes, sorted(link for link in links if link[0] < link[1]))


def instance_row(instance: Instance, diff: Diff) -> Row:
    before, after = diff.before, diff.after
    row = Row("" if instance.reason == RETYPED else shorten(instance.reason, _LONGEST_TEXT))
    # One that the step both made and removed is not on screen.
    row.nodes = [key for key in instance.nodes if key in after.nodes or key in before.nodes][:_MOST_LIT]
    row.values = instance.values[:_MOST_LIT]
    if row.nodes:
        holder = after if row.nodes[0] in after.nodes else before
        row.name = holder.name_of(holder.nodes[row.nodes[0]])
    elif row.values:
        key = row.values[0]
        holder = after if key in after.values else before
        row.name, row.nodes = holder.values[key].name, _around(holder, key)
        if instance.reason == RETYPED:
            row.old, row.new = repr(before.type(key)), repr(after.type(key))
    return row


def _around(graph: Graph, value: int) -> list[int]:
    """A constant is drawn inside the nodes that read it."""
    if graph.values[value].tensor is not None and graph.users(value):
        return list(graph.users(value)[:_MOST_LIT])
    return [node.id] if (node := graph.producer(value)) else []
