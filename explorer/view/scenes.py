"""A scene is the inside of one group, laid out with every child closed. The page makes room for open ones."""

import heapq
from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import reduce
from itertools import chain, count
from math import ceil, log
from operator import itemgetter, or_
from typing import NotRequired, TypeAlias, TypedDict

from explorer.ir.errors import ExplorerError
from explorer.ir.records import ValueId
from explorer.view.boxes import Box, add_stub, group_box, item_box, measure, port_box, type_label
from explorer.view.frame import Frame
from explorer.view.groups import OUTSIDE, Group, Signal
from explorer.view.layout import Columns, Rows, choose_columns, choose_rows
from explorer.view.style import SIZE
from explorer.view.wiring import CONTROL, Sides

Bundle: TypeAlias = tuple[
    int, dict[int, Sides], list[Signal]
]  # A source box, its readers, and what it sends.

_SEPARATE_PORTS = 7
_MOST_PORTS = 12
_MOST_GROUPS = 100_000
_FIRST_HEIGHT = 820  # What a cell shows at a readable zoom.
_FIRST_BOXES = 6
_FIRST_WIDTH = 900
_FIRST_TRIES = 8
_SMALL_GRAPH = 150


class Net(TypedDict):
    """Values that go from one box to the same others, drawn as one edge that branches."""

    source: int
    readers: list[int]
    sides: list[Sides]  # One a reader.
    values: list[ValueId]
    lanes: list[int]
    label: str
    was: NotRequired[str]  # The label before the step, if a type changed.
    stubs: NotRequired[int]  # How many more readers show it as a stub.


class Scene(TypedDict):
    boxes: list[Box]
    nets: list[Net]


def build_scene(frame: Frame, group: Group, sizes: Mapping[str, tuple[int, int]] | None = None) -> Scene:
    """`sizes` gives children, by key, another size than their closed one."""
    unplaced, outer = [], group
    while outer.parent is not None and outer.bearings is None:
        outer = outer.parent
        unplaced.append(outer)
    for outer in reversed(unplaced):
        build_scene(frame, outer)

    boxes = [
        group_box(frame, child) if isinstance(child, Group) else item_box(frame, child, group.depth)
        for child in group.children
    ]
    bundles, ports = _bundles(frame, group, boxes)
    wanted = tuple((source, tuple(readers)) for source, readers, _ in bundles)
    fed = {reader for _, readers in wanted for reader in readers}
    whole = group.kind in ("block", "node")
    inputs = {source for source, _ in wanted if whole and boxes[source]["kind"] == "terminal"} - fed
    rows = choose_rows(len(boxes), wanted, frozenset((*inputs, *ports[0])), frozenset(ports[1]))

    nets = []
    for (source, readers, signals), (_, drawn) in zip(bundles, rows.drawn, strict=True):
        values = list(dict.fromkeys(value for _, value in signals))
        net = _net(frame, source, {reader: readers[reader] for reader in drawn}, values)
        for reader in readers.keys() - drawn:
            net["stubs"] = net.get("stubs", 0) + 1
            if boxes[reader]["kind"] != "out":
                add_stub(frame, boxes[reader], signals, readers[reader])
        nets.append(net)
    for box in boxes:
        measure(box)
        if sizes and box.get("group") in sizes:
            box["w"], box["h"] = sizes[box["group"]]
    minor = frozenset(at for at, box in enumerate(boxes) if box.get("category") == "shape")
    columns = choose_columns(tuple(box["w"] for box in boxes), minor, rows, ports)
    if not sizes:
        _give_bearings(group, bundles, rows, columns)
    return _placed(boxes, nets, rows, columns)


def _give_bearings(group: Group, bundles: list[Bundle], rows: Rows, columns: Columns) -> None:
    """The children order their ports by these, so that wires need not cross to reach them."""
    bearings: dict[int, dict[Signal, int]] = {}
    for (source, readers, signals), lanes in zip(bundles, columns.lanes, strict=True):
        trunk = [columns.of_box[source], *lanes]
        heading = lanes[0] if lanes else columns.of_box[min(readers, key=rows.of_box.__getitem__)]
        bearings.setdefault(source, {}).update(dict.fromkeys(signals, heading))
        for reader in readers:
            above = max(0, min(rows.of_box[reader] - rows.of_box[source], len(trunk)) - 1)
            bearings.setdefault(reader, {}).update(dict.fromkeys(signals, trunk[above]))
    for at, child in enumerate(group.children):
        if isinstance(child, Group) and child.bearings is None:
            child.bearings = bearings.get(at, {})


def _placed(boxes: list[Box], nets: list[Net], rows: Rows, columns: Columns) -> Scene:
    for box, row, x in zip(boxes, rows.of_box, columns.of_box, strict=True):
        box["row"], box["x"] = row, x
    for net, lanes in zip(nets, columns.lanes, strict=True):
        net["lanes"] = list(lanes)
    return {"boxes": boxes, "nets": nets}


def _bundles(frame: Frame, group: Group, boxes: list[Box]) -> tuple[list[Bundle], tuple[range, range]]:
    """Add a port for each way over the border, and gather the signals that join the same boxes."""
    flows, bearings = group.flows, group.bearings or {}
    entry: dict[Signal, int] = {}
    leaving: dict[Signal, int] = {}
    arriving = [signal for signal, (start, _) in flows.items() if start == OUTSIDE]
    for signals in _share_ports(arriving, bearings, lambda signal: tuple(flows[signal][1])):
        entry |= dict.fromkeys(signals, len(boxes))
        sides = reduce(or_, (side for signal in signals for side in flows[signal][1].values()))
        boxes.append(port_box(frame, "in", signals, sides))
    entries = range(len(group.children), len(boxes))
    for signals in _share_ports(list(group.exports), bearings, lambda signal: (flows[signal][0],)):
        leaving |= dict.fromkeys(signals, len(boxes))
        boxes.append(port_box(frame, "out", signals, reduce(or_, map(group.exports.__getitem__, signals))))

    bundles: dict[Hashable, Bundle] = {}
    for signal, (start, found) in flows.items():
        readers = {leaving[signal] if reader == OUTSIDE else reader: side for reader, side in found.items()}
        key = entry[signal] if start == OUTSIDE else (start, signal[1] == CONTROL, *sorted(readers.items()))
        _, known, signals = bundles.setdefault(key, (entry.get(signal, start), {}, []))
        known |= {reader: side | known.get(reader, 0) for reader, side in readers.items()}
        signals.append(signal)
    return list(bundles.values()), (entries, range(entries.stop, len(boxes)))


def _share_ports(
    signals: list[Signal], bearings: Mapping[Signal, int], inner_end: Callable[[Signal], tuple[int, ...]]
) -> list[list[Signal]]:
    """From left to right. One port a value while they are few; else values that go the same way share."""
    places = {signal: (bearings.get(signal, 0), inner_end(signal)) for signal in signals}
    ways: list[Callable[[Signal], Hashable]] = [itemgetter(1), places.get, lambda signal: places[signal][0]]
    for way in ways:
        ports: dict[Hashable, list[Signal]] = {}
        for signal in sorted(signals, key=places.__getitem__):
            ports.setdefault(way(signal), []).append(signal)
        if len(ports) <= _SEPARATE_PORTS:
            break
    listed = list(ports.values())
    together = ceil(len(listed) / _MOST_PORTS) or 1
    return [list(chain(*listed[at : at + together])) for at in range(0, len(listed), together)]


def _net(frame: Frame, source: int, readers: dict[int, Sides], values: list[ValueId]) -> Net:
    net: Net = {
        "source": source,
        "readers": list(readers),
        "sides": list(readers.values()),
        "values": values,
        "lanes": [],
        "label": f"{len(values):,} values" if len(values) > 1 else "",
    }
    if len(values) == 1 and (value := values[0]) != CONTROL:
        types = [graph.type(value) for graph in (frame.before, frame.after) if value in graph.values]
        net["label"] = type_label(types[-1])
        if types[0] != types[-1] and type_label(types[0]) != net["label"]:
            net["was"] = type_label(types[0])
    return net


def row_heights(scene: Scene) -> list[int]:
    heights = [0] * (1 + max((box["row"] for box in scene["boxes"]), default=-1))
    for box in scene["boxes"]:
        heights[box["row"]] = max(heights[box["row"]], box["h"])
    return heights


def first_scenes(frame: Frame, top: Group | None = None) -> dict[str, Scene]:
    """The groups to show open at first: the largest that fit, and never too few boxes.

    Those that hold changes come before all others, and in a small graph they open whether they fit or not.
    """
    scenes: dict[str, Scene] = {}
    top = top or frame.root
    closed, serial = [(False, 0, 0, top)], count(1)
    height = shown = tries = 0
    while closed and tries < _FIRST_TRIES:
        unchanged, _, _, group = heapq.heappop(closed)
        forced = shown < _FIRST_BOXES or (not unchanged and len(top.members) <= _SMALL_GRAPH)
        if not forced and height + _least_height(group) > _FIRST_HEIGHT:
            tries += 1
            continue
        scene = build_scene(frame, group)
        needed = sum(row + SIZE["rowGap"] for row in row_heights(scene))
        places = [box["x"] for box in scene["boxes"]] or [0]
        if not forced and (height + needed > _FIRST_HEIGHT or max(places) - min(places) > _FIRST_WIDTH):
            tries += 2
            continue
        scenes[group.key] = scene
        height += needed - SIZE["groupHeader"]
        shown += sum(box["kind"] in ("op", "group") for box in scene["boxes"]) - (group is not top)
        for box in scene["boxes"]:
            if inner := group.subgroups.get(box.get("group", "")):
                # Of groups of about one size, the earliest comes first.
                size = round(log(len(inner.members) + 1, 3))
                heapq.heappush(closed, (not any(box.get("changes", [])[:3]), -size, next(serial), inner))
    return scenes


def _least_height(group: Group) -> int:
    """A guess that spares laying out a group that will not fit."""
    return (SIZE["header"] + SIZE["rowGap"]) * (1 + len(group.children) // 2)


def all_groups(frame: Frame, group: Group | None = None) -> Iterator[Group]:
    """The group and every one inside it, outermost first."""
    groups = [group or frame.root]
    for each in groups:
        groups += each.subgroups.values()
        if len(groups) > _MOST_GROUPS:  # Functions that call each other twice double at every level.
            raise ExplorerError(
                f"{frame.after.header.title} has over {_MOST_GROUPS:,} groups, too many to draw them all"
            )
        yield each
