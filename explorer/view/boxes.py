"""What each box says, and how large that makes it. The page's `scene.ts` mirrors these records."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from math import ceil
from typing import Literal, NotRequired, TypedDict

from explorer.ir.dtypes import Array, dtype_name
from explorer.ir.errors import WeightsError
from explorer.ir.graph import Graph
from explorer.ir.records import Node, ValueId
from explorer.ir.tensor import Tensor
from explorer.ir.types import Shape, Type
from explorer.ops.meaning import meaning
from explorer.view.frame import Frame, Mark
from explorer.view.groups import Group, Signal
from explorer.view.scopes import name_scope
from explorer.view.style import SIZE, list_text, shorten, text_width
from explorer.view.wiring import AFTER, BEFORE, BOTH, Item, Sides, is_input, item_value

_MOST_ROWS = 5
_LISTED_ELEMENTS = 4
_LONGEST_NAME = 30
_LONGEST_LIST = 22
_LONGEST_TYPE = 300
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


class Row(TypedDict):
    kind: Literal["constant", "stub", "more", "variable"]
    name: str
    text: str
    value: NotRequired[ValueId]
    item: NotRequired[Item]  # Where a stub leads.
    sides: NotRequired[Sides]


class Box(TypedDict, total=False):
    kind: Literal["op", "group", "terminal", "in", "out"]
    title: str
    was: str  # The title before the step, if it differs.
    sub: str
    category: str
    item: Item
    hosted: list[Item]  # The nodes behind its rows.
    rows: list[Row]
    sides: Sides
    mark: Mark
    problems: int
    variable: tuple[str, bool]
    group: str  # Its key.
    items: list[Item]  # All that a group holds, as sorted ranges: first, last, first, last...
    count: int
    stacked: int
    changes: list[int]  # Added, removed, changed and retyped within a group.
    values: list[ValueId]  # Those that pass a port.
    w: int
    h: int
    x: int
    row: int


@lru_cache(maxsize=4096)
def type_label(known: Type) -> str:
    """A type as an edge shows it. f32 goes without saying."""
    if known.containers:
        return shorten(repr(known), _LONGEST_TYPE)
    if known.shape is None:
        return ""
    dtype = "f32" if known.dtype is None else dtype_name(known.dtype)
    shape = shorten(str(known.shape), _LONGEST_TYPE)
    return shape if dtype == "f32" else f"{dtype}[{shape if known.shape else ''}]"


def constant_label(tensor: Tensor) -> str:
    """`= [0, 2]` for a few elements; else the type, spelt so that no shape reads as an element."""
    if 0 < tensor.size <= _LISTED_ELEMENTS and len(tensor.shape) < 2 and not tensor.missing:
        with suppress(WeightsError):  # Its file has changed; the inspector says so.
            return f"= {array_label(tensor.array())}"
    return repr(tensor.type) if len(tensor.shape) < 2 else type_label(tensor.type)


def array_label(array: Array) -> str:
    if not 0 < array.size <= _LISTED_ELEMENTS:
        known = Type(array.dtype, Shape(array.shape))
        return repr(known) if array.ndim < 2 else type_label(known)
    elements = [_element_text(element) for element in array.reshape(-1).tolist()]
    return list_text(elements, _LONGEST_LIST) if array.ndim else elements[0]


def state_labels(state: Mapping[str, Array | None]) -> dict[str, str]:
    return {name: "not written yet" if array is None else array_label(array) for name, array in state.items()}


def _element_text(element: object) -> str:
    if isinstance(element, int) and abs(element) >= 2**63 - 2:  # How Slice says "to the end".
        return "max" if element > 0 else "min"
    return f"{element:.4g}" if isinstance(element, float) else shorten(str(element), 20)


def item_box(frame: Frame, item: Item, depth: int) -> Box:
    """`depth` levels of its scope are told by the groups around it."""
    outline = frame.outline
    box: Box
    if outline.is_terminal(item):
        name = outline.terminal_name(item)
        box = {"kind": "terminal", "title": shorten(name, _LONGEST_NAME), "category": "interface"}
        if item >= 0:
            box["sub"] = outline.nodes[item].op
    else:
        node = outline.nodes[item]
        category = "shape" if item in outline.shape_arithmetic else meaning(node.kind).category
        box = {"kind": "op", "title": shorten(node.op, 40), "category": category}
        scope = outline.scopes[item][depth:]
        if scope and scope[-1].rstrip("_0123456789").lower() != node.op.lower():
            box["sub"] = shorten(scope[-1], 20)
        if (old := frame.before.nodes.get(item)) is not None and old.op != node.op:
            box["was"] = shorten(old.op, 40)
    _describe_item(frame, item, box)
    return box


def _describe_item(frame: Frame, item: Item, box: Box) -> None:
    wiring = frame.outline.wiring
    box["item"] = item
    sides = wiring.sides.get(item, BOTH)
    rows = _constant_rows(frame, frame.before if sides == BEFORE else frame.after, item)
    if sides == BOTH and frame.outline.before is not frame.outline.after:
        old = _constant_rows(frame, frame.before, item)
        gone = [_on_side(row, BEFORE) for row in old if row not in rows]
        rows = [row if row in old else _on_side(row, AFTER) for row in rows] + gone
    if item >= 0 and meaning((node := frame.outline.nodes[item]).kind).family == "passthrough":
        said = {"type": node.attrs.get("logical_type"), "function": node.attrs.get("function")}
        rows[:0] = [_told(name, str(text)) for name, text in said.items() if text]
    if item in frame.variables:
        name, writes = box["variable"] = frame.variables[item]
        rows.insert(0, _told("variable", name))
        if not writes:
            rows.insert(1, {"kind": "variable", "name": "now", "text": ""})
    if rows:
        box["rows"] = rows
    hosted = wiring.hosted.get(item, [])
    if hosted:
        box["hosted"] = hosted
    if sides != BOTH:
        box["sides"] = sides
    if item in frame.marks:
        box["mark"] = frame.marks[item]
    if frame.problems and (count := sum(len(frame.problems.get(each, ())) for each in (item, *hosted))):
        box["problems"] = count


def _told(name: str, text: str) -> Row:
    return {"kind": "constant", "name": name, "text": shorten(" ".join(text.split()), 24)}


def _on_side(row: Row, sides: Sides) -> Row:
    return row if sides == BOTH else {**row, "sides": sides}


def _constant_rows(frame: Frame, graph: Graph, item: Item) -> list[Row]:
    wiring = frame.wiring(graph)
    if is_input(item):
        return []
    reads: Iterable[tuple[int | None, ValueId | None]] = [(None, item_value(item))]
    if item >= 0:
        node = graph.nodes[item]
        reads = enumerate(node.inputs) if node.inputs else [(None, value) for value in node.outputs]
    rows: list[Row] = []
    for port, value in reads:
        if value is None or (value not in wiring.inlined and graph.values[value].producer != item):
            continue
        if (tensor := graph.values[wiring.inlined.get(value, value)].tensor) is not None:
            name = "value" if port is None else port_name(graph.nodes[item], port)
            rows.append({"kind": "constant", "name": name, "text": constant_label(tensor), "value": value})
    return rows


def port_name(node: Node, port: int) -> str:
    names = meaning(node.kind).inputs
    return names[port] if port < len(names) else str(port)


def group_box(frame: Frame, group: Group) -> Box:
    outline = frame.outline
    items = outline.contents(group.outer_items)
    units = group.units() if group.kind in ("stack", "part") else []
    named = [unit.title for unit in units if isinstance(unit, Group)]
    ops = _op_summary(frame, group.members, repeats=len(units) if group.kind == "stack" else 1)
    box: Box = {"kind": "group", "title": shorten(group.title, _LONGEST_NAME), "group": group.key, "sub": ops}
    if group.kind == "stack":
        box["title"] += f" ×{len(units):,}"
    elif group.kind == "part":
        ends = named if len(named) * 2 > len(units) else _end_ops(frame, group.members)
        box["title"] = " … ".join(
            shorten(end.rpartition("/")[2], 15) for end in dict.fromkeys((ends[0], ends[-1]))
        )
    if group.kind == "stack" or (group.kind == "part" and len(named) == len(units)):
        box["stacked"] = len(units)
    if group.node is not None:
        _describe_item(frame, group.node, box)
        box["category"] = meaning(outline.nodes[group.node].kind).category
    elif (sides := outline.wiring.sides) and len(found := {sides.get(item) for item in group.members}) == 1:
        box["sides"] = found.pop() or BOTH

    marks = Counter(map(frame.marks.get, items)) if frame.marks else Counter[Mark | None]()
    retyped = sum(frame.retyped.get(item, 0) for item in items) if frame.retyped else 0
    if any(changes := [marks["added"], marks["removed"], marks["changed"], retyped]):
        box["changes"] = changes
    if frame.problems and (count := sum(len(frame.problems.get(item, ())) for item in items)):
        box["problems"] = count
    box["items"] = ranges(items)
    box["count"] = sum(item >= 0 for item in items) - marks["removed"] or len(items)
    return box


def ranges(items: Iterable[Item]) -> list[Item]:
    present = set(items)
    firsts = [item for item in present if item - 1 not in present]
    return sorted(firsts + [item for item in present if item + 1 not in present])


def _end_ops(frame: Frame, members: Sequence[Item]) -> list[str]:
    """The first and the last of the ops that tell most."""
    outline = frame.outline
    ops = [outline.nodes[item] for item in members if item >= 0]
    working = [node for node in ops if node.id not in outline.shape_arithmetic] or ops
    telling = [node for node in working if meaning(node.kind).category in _TELLING]
    chosen = telling if len({node.op for node in telling}) > 1 else working
    if not chosen:
        return [outline.terminal_name(end) for end in (members[0], members[-1])]
    return [
        chosen[0].op,
        next((node.op for node in reversed(chosen) if node.op != chosen[0].op), chosen[0].op),
    ]


def _op_summary(frame: Frame, members: Sequence[Item], repeats: int) -> str:
    nodes = frame.outline.nodes
    ops = [item for item in members if item >= 0]
    sizing = frame.outline.shape_arithmetic
    kinds = Counter([nodes[item].kind for item in [item for item in ops if item not in sizing] or ops])
    if not kinds:
        return "inputs" if members and is_input(members[0]) else "outputs"
    chosen = list(kinds)  # In the order in which they run, while all fit.
    if len(kinds) > 3:
        rank = {kind: _TELLING.get(meaning(kind).category, len(_TELLING)) for kind in kinds}
        chosen.sort(key=lambda kind: (rank[kind], -kinds[kind]))
    words: list[str] = []
    for kind in chosen[:6]:
        word = shorten(kind.name, 26) + (f" ×{kinds[kind]:,}" if kinds[kind] > 1 and repeats == 1 else "")
        if not words or (
            len(words) < 3 and text_width(" · ".join([*words, word]), SIZE["small"]) <= _WIDEST_SUBTITLE
        ):
            words.append(word)
    return " · ".join(words)


def signal_name(frame: Frame, signal: Signal) -> str:
    """What ports and stubs call a value: its own name if a person chose it, else its producer's."""
    outline, (source, value) = frame.outline, signal
    name = outline.value(value).name if value >= 0 else ""
    if source >= 0 and not outline.is_terminal(source) and ("/" in name or not name.strip("0123456789._")):
        full = outline.name(source)
        name = "/".join((*(name_scope(full) or ())[-1:], outline.nodes[source].op))
    return shorten(name, 24)


def port_box(frame: Frame, kind: Literal["in", "out"], signals: Sequence[Signal], sides: Sides) -> Box:
    values = list(dict.fromkeys(value for _, value in signals))
    title = signal_name(frame, signals[0]) + (f" +{len(values) - 1:,}" if len(values) > 1 else "")
    return {"kind": kind, "title": title, "values": values, "sides": sides}


def add_stub(frame: Frame, box: Box, signals: Sequence[Signal], sides: Sides) -> None:
    source, value = signals[0]
    text = signal_name(frame, signals[0]) + (f" +{len(signals) - 1:,}" if len(signals) > 1 else "")
    row: Row = {"kind": "stub", "name": "", "text": text, "value": value, "item": source}
    box.setdefault("rows", []).append(_on_side(row, sides))


def measure(box: Box) -> None:
    """Set `w` and `h`. Widths come in steps, so that blocks that differ by a digit share a layout."""
    title, small, kind = SIZE["title"], SIZE["small"], box["kind"]
    rows = box.get("rows", [])
    if len(rows) > _MOST_ROWS:
        rest = len(rows) - _MOST_ROWS + 1
        rows[_MOST_ROWS - 1 :] = [{"kind": "more", "name": f"{rest:,} more", "text": ""}]
    sub = text_width(box["sub"], small) if "sub" in box else 0
    if kind == "group":
        width, height = max(text_width(box["title"], title) + 48, sub), SIZE["groupHeader"]
    elif kind in ("in", "out"):
        width, height = text_width(box["title"], small) - 6, SIZE["port"]
    else:
        named = max(text_width(box["title"], title), text_width(box.get("was", ""), title))
        width, height = named + (sub and sub + 8), SIZE["header" if kind == "op" else "pill"]
    for row in rows:
        needed = (
            text_width(row["name"], small) + text_width(row["text"], small) + (20 if "sides" in row else 12)
        )
        width = max(width, _VARIABLE_WIDTH if row["kind"] == "variable" else needed)
    box["w"] = max(56, ceil((width + 2 * SIZE["inset"]) / 8) * 8)
    box["h"] = height + (len(rows) * SIZE["row"] + 4 if rows else 0)
