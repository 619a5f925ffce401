"""What each box says, and how large that makes it."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from math import ceil
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from explorer.ir.graph import Graph
from explorer.ir.provenance import name_scope
from explorer.ir.records import OpKind, ValueId
from explorer.ops.meaning import meaning
from explorer.view.frame import Frame, Mark
from explorer.view.labels import constant_label, port_name
from explorer.view.layout.groups import Group, Signal, values_of
from explorer.view.layout.modules import class_title
from explorer.view.layout.outline import Outline
from explorer.view.layout.wiring import AFTER, BEFORE, BOTH, CONTROL, Item, Sides, is_input, item_value
from explorer.view.style import SIZE, list_text, shorten, text_width

_MADE_UP = re.compile(r"[\d._]*|val_\d+")
_MOST_ROWS = 5
_LONGEST_NAME = 30
_LONGEST_OP = 64  # More than any real op or class has.
_WIDEST_SUBTITLE = 180
_VARIABLE_WIDTH = 170  # Room for a value that is not known yet.
# Which ops best tell what a group does.
_TELLING = {
    "control": 0,
    "layer": 1,
    "state": 2,
    "unknown": 2,
    "normalization": 3,
    "activation": 4,
    "pool": 4,
}


class BoxRow(Struct, omit_defaults=True):
    kind: Literal["constant", "stub", "more", "variable"]
    name: str
    text: str
    value: ValueId | None = None
    item: Item | None = None  # Where a stub leads.
    sides: Sides = BOTH


class Box(Struct, omit_defaults=True):
    kind: Literal["op", "group", "terminal", "in", "out"]
    title: str
    was: str = ""  # The title before the step, if it differs.
    role: str = ""  # Written after a group's title: the class of its module, or the op of a call.
    sub: str = ""
    category: str = ""
    item: Item | None = None
    hosted: Sequence[Item] = ()  # The nodes behind its rows.
    rows: list[BoxRow] = []
    sides: Sides = BOTH
    mark: Mark | None = None
    problems: int = 0
    variable: tuple[str, bool] | None = None  # Its id, and whether the node writes it.
    group: str = ""  # Its key.
    items: Sequence[Item] = ()  # All that a group holds, as sorted ranges: first, last, first, last...
    count: int = 0
    stacked: int = 0
    changes: tuple[int, ...] = ()  # Added, removed, changed and retyped within a group.
    values: Sequence[ValueId] = ()  # Those that pass a port.
    passing: bool = False  # A port without a pill, since the frame around this one has one for its values.
    # Set by the layout. With a factory, they are sent even when they are 0.
    w: int = field(default_factory=int)
    h: int = field(default_factory=int)
    x: int = field(default_factory=int)
    row: int = field(default_factory=int)


def item_box(frame: Frame, item: Item, depth: int) -> Box:
    """`depth` levels of its scope are told by the groups around it."""
    outline = frame.outline
    if item in outline.terminals:
        name = outline.terminal_name(item)
        box = Box("terminal", shorten(name, _LONGEST_NAME), category="interface")
        if item >= 0:
            box.sub = outline.nodes[item].op
        if (was := frame.changed_ports.get(item, name)) != name:
            box.was = shorten(was, _LONGEST_NAME)
    else:
        kind, scope = outline.nodes[item].kind, outline.scopes[item]
        category = "shape" if item in outline.shape_arithmetic else meaning(kind).category
        box = Box("op", shorten(kind.name, _LONGEST_OP), category=category)
        if len(scope) > depth and scope[-1].rstrip("_0123456789").lower() != kind.name.lower():
            # Of `Conv_1_bn/batchnorm`, the outer level is the one that its author named.
            path = "/".join(scope[depth:])
            box.sub = shorten(path if len(path) <= _LONGEST_NAME else scope[depth], _LONGEST_NAME)
        if frame.marks.get(item) == "changed" and (was := frame.before.nodes[item].op) != kind.name:
            box.was = shorten(was, _LONGEST_OP)
    _describe_item(frame, item, box)
    return box


def _describe_item(frame: Frame, item: Item, box: Box) -> None:
    wiring = frame.outline.wiring
    box.item = item
    box.variable = frame.variables.get(item)
    box.rows = _constant_rows(frame, item)
    if box.variable or item in frame.outline.passthroughs:
        box.rows[:0] = _identity_rows(frame, item)
    box.hosted = wiring.hosted.get(item) or ()
    box.sides = wiring.sides.get(item, BOTH)
    box.mark = frame.marks.get(item)
    if box.mark is None and frame.marks and any(each in frame.marks for each in box.hosted):
        box.mark = "changed"  # They have no box of their own to be marked.
    if frame.problems:
        box.problems = _problem_count(frame, (item, *box.hosted))


def _problem_count(frame: Frame, items: Iterable[Item]) -> int:
    return sum(frame.problems[item] for item in items) if frame.problems else 0


def _identity_rows(frame: Frame, item: Item) -> list[BoxRow]:
    """The variable that a node reads or writes, and what a Passthrough says that it is."""
    rows = []
    if item in frame.variables:
        name, writes = frame.variables[item]
        rows.append(_text_row("variable", name))
        if not writes:
            rows.append(BoxRow("variable", "now", ""))
    if item in frame.outline.passthroughs:
        attrs = frame.outline.nodes[item].attrs
        said = {"type": attrs.get("logical_type"), "function": attrs.get("function")}
        rows += [_text_row(name, str(text)) for name, text in said.items() if text]
    return rows


def _text_row(name: str, text: str) -> BoxRow:
    return BoxRow("constant", name, shorten(" ".join(text.split()), 24))


def _constant_rows(frame: Frame, item: Item) -> list[BoxRow]:
    """Of both graphs: a row that only one has is marked with its side."""
    sides = frame.outline.wiring.sides.get(item, BOTH)
    new = _constants_in(frame, frame.earlier if sides == BEFORE else frame.after, item)
    if sides != BOTH or frame.outline.before is frame.outline.after:
        return new
    old = _constants_in(frame, frame.earlier, item)
    if item >= 0 and frame.before.nodes[item].op != frame.after.nodes[item].op:
        names = {row.value: row.name for row in new}  # Another op has other names for the same operands.
        old = [replace(row, name=names.get(row.value, row.name)) for row in old]
    gone = [replace(row, sides=BEFORE) for row in old if row not in new]
    return [row if row in old else replace(row, sides=AFTER) for row in new] + gone


def _constants_in(frame: Frame, graph: Graph, item: Item) -> list[BoxRow]:
    """Those that a node reads, or the one that a node or an output is."""
    wiring = frame.wirings[graph]
    inlined, weights = wiring.inlined, wiring.presentation.weights
    if item < 0:
        shown = [] if is_input(item) or item_value(item) not in inlined else [("value", item_value(item))]
    elif (node := graph.nodes[item]).inputs:
        if inlined.keys().isdisjoint(node.inputs):
            return []
        shown = [(port_name(node, port), value) for port, value in enumerate(node.inputs) if value in inlined]
    else:
        shown = [("value", value) for value in node.results]
    rows: list[BoxRow] = []
    for name, value in shown:
        if value in weights and item >= 0 and graph.nodes[item].bodies:
            continue  # It is shown where it is used.
        if (tensor := graph.values[inlined.get(value, value)].tensor) is not None:
            rows.append(BoxRow("constant", name, constant_label(tensor), weights.get(value, value)))
    return rows


def group_box(frame: Frame, group: Group) -> Box:
    outline = frame.outline
    summary = _op_summary(frame, group.members, counted=group.kind != "stack")
    if group.is_aside and group.kind == "scope" and (calls := _call_titles(frame, group)):
        summary = list_text(calls, _LONGEST_NAME)[1:-1].replace(", ", " · ")
    box = Box("group", shorten(group.title, _LONGEST_OP), sub=summary, group=group.key)
    box.role = shorten(class_title(group.module), _LONGEST_OP)
    if group.kind in ("stack", "part"):
        _name_by_units(frame, group, box)
    if group.node is not None:
        _describe_item(frame, group.node, box)
        box.category = meaning(kind := outline.nodes[group.node].kind).category
        box.role = shorten(kind.name, _LONGEST_OP) if group.title != kind.name else ""
    elif (sides := outline.wiring.sides) and len(found := set(map(sides.get, group.members))) == 1:
        box.sides = found.pop() or BOTH

    items = outline.contents(group.outer_items)
    if frame.marks or frame.retyped:
        marks = Counter(map(frame.marks.get, items))
        removed, retyped = marks["removed"], sum(filter(None, map(frame.retyped.get, items)))
        if any(changes := (marks["added"], removed, marks["changed"], retyped)):
            box.changes = changes
    box.problems = _problem_count(frame, items)
    box.items = ranges(items)
    nodes = [item for item in items if item >= 0]
    kept = [item for item in nodes if frame.marks.get(item) != "removed"] if box.changes else nodes
    box.count = len(kept or nodes or items)
    return box


def _call_titles(frame: Frame, group: Group) -> list[str]:
    titles = frame.outline.wiring.presentation.titles
    return [titles[item] for item in group.members if item in titles]


def _name_by_units(frame: Frame, group: Group, box: Box) -> None:
    """A stack says how many it holds. What has no name goes by its first and last unit."""
    units = group.units()
    named = [unit for unit in units if isinstance(unit, Group)]
    if group.kind == "part":
        box.title = _ends_title(frame, group)
    else:
        box.title = f"{box.title or _ends_title(frame, named[0])} ×{len(units):,}"
        box.role = shorten(class_title(named[0].module), _LONGEST_OP)
    if len(named) == len(units):
        box.stacked = len(units)


def _ends_title(frame: Frame, group: Group) -> str:
    units = group.units()
    named = [unit.title for unit in units if isinstance(unit, Group) and unit.title]
    if len(named) * 2 > len(units):
        ends = [name.rpartition("/")[2] for name in (named[0], named[-1])]
        ends = (
            [end.rstrip("0123456789").rstrip("._") or end for end in ends] if group.kind == "repeat" else ends
        )
    else:
        ends = _end_ops(frame, group.members)
    return " … ".join(shorten(end, _LONGEST_OP) for end in dict.fromkeys(ends))


def ranges(items: Iterable[Item]) -> list[Item]:
    present = set(items)
    if present and max(present) - min(present) < len(present):
        return [min(present), max(present)]
    firsts = [item for item in present if item - 1 not in present]
    return sorted(firsts + [item for item in present if item + 1 not in present])


def _working_kinds(frame: Frame, members: Sequence[Item]) -> list[OpKind]:
    """Of the ops in order, without those that read nothing or only compute sizes unless that leaves none."""
    nodes, sizing = frame.outline.nodes, frame.outline.shape_arithmetic
    kinds = [
        node.kind for item in members if item >= 0 and item not in sizing and (node := nodes[item]).inputs
    ]
    return kinds or [nodes[item].kind for item in members if item >= 0]


def _end_ops(frame: Frame, members: Sequence[Item]) -> list[str]:
    """The first and the last of the ops that tell most."""
    working = _working_kinds(frame, members)
    if not working:
        return [frame.outline.terminal_name(end) for end in (members[0], members[-1])]
    telling = [kind.name for kind in working if meaning(kind).category in _TELLING]
    ops = telling if len(set(telling)) > 1 else [kind.name for kind in working]
    return [ops[0], next((op for op in reversed(ops) if op != ops[0]), ops[0])]


def _op_summary(frame: Frame, members: Sequence[Item], counted: bool) -> str:
    if kinds := _working_kinds(frame, members):
        return _summary_text(tuple(Counter(kinds).items()), counted)
    return "inputs" if members and is_input(members[0]) else "outputs"


@lru_cache(maxsize=4096)
def _summary_text(counts: tuple[tuple[OpKind, int], ...], counted: bool) -> str:
    """Up to three ops: in the order in which they run if that is all of them, else those that tell most."""

    def rank(entry: tuple[OpKind, int]) -> tuple[int, int]:
        return _TELLING.get(meaning(entry[0]).category, len(_TELLING)), -entry[1]

    words: list[str] = []
    for kind, count in sorted(counts, key=rank)[:6] if len(counts) > 3 else counts:
        word = shorten(kind.name, _LONGEST_OP) + (f" ×{count:,}" if counted and count > 1 else "")
        fits = len(words) < 3 and text_width(" · ".join([*words, word]), SIZE["small"]) <= _WIDEST_SUBTITLE
        if fits or not words:
            words.append(word)
    return " · ".join(words)


def signal_name(frame: Frame, signal: Signal, others: int = 0) -> str:
    """What ports and stubs call a value: its own name if a person chose it, else its producer's."""
    outline = frame.outline
    if (name := outline.signal_names.get(signal)) is None:
        name = outline.signal_names[signal] = _signal_name(outline, *signal)
    return f"{name} +{others:,}" if others else name


def _signal_name(outline: Outline, source: Item, value: ValueId) -> str:
    name = "" if value == CONTROL else outline.value(outline.wiring.folded.get(value, value)).name
    if source not in outline.terminals and ("/" in name or _MADE_UP.fullmatch(name)):
        scope, op = (
            outline.scopes.get(source) if outline.modules else name_scope(outline.name(source)),
            outline.nodes[source].op,
        )
        name = f"{scope[-1]}/{op}" if scope else op
        name = name if len(name) <= _LONGEST_NAME else op
    return shorten(name, _LONGEST_NAME)


def port_box(frame: Frame, kind: Literal["in", "out"], signals: Sequence[Signal], sides: Sides) -> Box:
    values = values_of(signals)
    return Box(kind, signal_name(frame, signals[0], len(values) - 1), values=values, sides=sides)


def add_stub(frame: Frame, box: Box, signals: Sequence[Signal], sides: Sides) -> None:
    source, value = signals[0]
    text = signal_name(frame, signals[0], len(signals) - 1)
    box.rows.append(BoxRow("stub", "", text, value, source, sides))


def title_width(box: Box) -> float:
    """Of a group's title with its role."""
    role = box.role and text_width(box.role, SIZE["small"]) + SIZE["roleGap"]
    return text_width(box.title, SIZE["title"]) + (role or 0)


def measure(box: Box) -> None:
    """Set `w` and `h`. Widths come in steps, so that blocks that differ by a digit share a layout."""
    if box.passing:
        return
    rows = box.rows
    if len(rows) > _MOST_ROWS:
        rest = len(rows) - _MOST_ROWS + 1
        rows[_MOST_ROWS - 1 :] = [BoxRow("more", f"{rest:,} more", "")]
    width, height = _header_size(box.kind, box.title, box.was, box.role, box.sub)
    for row in rows:
        width = max(width, _row_width(row.kind, row.name, row.text, row.sides))
    box.w, box.h = width, height + (len(rows) * SIZE["row"] + 4 if rows else 0)


def _stepped(width: float) -> int:
    return max(56, ceil((width + 2 * SIZE["inset"]) / 8) * 8)


@lru_cache(maxsize=4096)
def _header_size(kind: str, title: str, was: str, role: str, sub: str) -> tuple[int, int]:
    below = text_width(sub, SIZE["small"])
    if kind == "group":
        return _stepped(max(title_width(Box("group", title, role=role)) + 48, below)), SIZE["groupHeader"]
    if kind in ("in", "out"):
        return _stepped(text_width(title, SIZE["small"]) - 6), SIZE["port"]
    named = max(text_width(title, SIZE["title"]), text_width(was, SIZE["title"]))
    return _stepped(named + (below and below + 8)), SIZE["header" if kind == "op" else "pill"]


@lru_cache(maxsize=4096)
def _row_width(kind: str, name: str, text: str, sides: Sides) -> int:
    needed = text_width(name, SIZE["small"]) + text_width(text, SIZE["small"]) + (12 if sides == BOTH else 20)
    return _stepped(_VARIABLE_WIDTH if kind == "variable" else needed)
