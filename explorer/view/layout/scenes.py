"""A scene is the inside of one group, laid out with every child closed. Painters make room for open ones."""

import heapq
from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import reduce
from itertools import chain, count
from math import ceil, log
from operator import itemgetter, or_
from typing import TypeAlias

from msgspec import Struct

from explorer.ir.records import ValueId
from explorer.support.errors import ExplorerError
from explorer.support.grouping import grouped
from explorer.view.frame import Frame
from explorer.view.layout.boxes import Box, add_stub, group_box, item_box, measure, port_box
from explorer.view.layout.groups import OUTSIDE, Group, Signal, values_of
from explorer.view.layout.label_room import choose_sides, widen_for_labels
from explorer.view.layout.placement import Columns, Rows, choose_columns, choose_rows
from explorer.view.layout.wiring import CONTROL, Sides
from explorer.view.queries.quantized import edge_note
from explorer.view.style import SIZE
from explorer.view.symbols import Spelling, spelling

# A source box, its readers, and what it sends.
Bundle: TypeAlias = tuple[int, dict[int, Sides], list[Signal]]

_SEPARATE_PORTS = 7
_MOST_PORTS = 12
_MOST_GROUPS = 100_000
_FIRST_HEIGHT = 820  # What a cell shows at a readable zoom.
_FIRST_BOXES = 6
_FIRST_WIDTH = 900
_FIRST_TRIES = 8
_SMALL_GRAPH = 150


class Net(Struct, omit_defaults=True):
    """Values that go from one box to the same others, drawn as one edge that branches."""

    source: int
    readers: tuple[int, ...]
    sides: list[Sides]  # One a reader.
    values: list[ValueId]
    lanes: tuple[int, ...]  # This, `start` and `stops` are its Route.
    label: str
    start: int = 0
    stops: tuple[int | None, ...] = ()
    was: str | None = None  # The label before the step, if a type changed. It may be empty.
    note: str = ""  # A second line, for the quantisation.
    stubs: int = 0  # How many more readers show it as a stub.
    side: int = 1  # Of its wire, for the label: 1 is right, -1 left, and 0 leaves it to the tooltip.


class Scene(Struct):
    boxes: list[Box]
    nets: list[Net]


def build_scene(frame: Frame, group: Group, is_outermost: bool = False) -> Scene:
    """A group that is drawn without the frames around it has a pill for every port."""
    _take_bearings(frame, group)
    boxes = [
        group_box(frame, child) if isinstance(child, Group) else item_box(frame, child, group.depth)
        for child in group.children
    ]
    bundles, ports = _bundles(frame, group, boxes)
    rows = _rows(group, boxes, bundles, ports)
    spelt, wired = spelling(frame.after), zip(bundles, rows.drawn, strict=True)
    nets = [_net(frame, spelt, boxes, bundle, drawn) for bundle, (_, drawn) in wired]
    if group.passing and not is_outermost:
        _drop_pills(group, boxes, bundles, nets)
    for box in boxes:
        measure(box)
    minor = frozenset([at for at, box in enumerate(boxes) if box.category == "shape"])
    rooms = widen_for_labels(boxes, nets)
    columns = choose_columns(tuple([box.w for box in boxes]), minor, rows, ports, rooms)
    if any(child.bearings is None for child in group.subgroups.values()):
        _give_bearings(group, bundles, rows, columns)
        _tell_what_passes(group, boxes, bundles, nets)
    for box, row, x in zip(boxes, rows.of_box, columns.of_box, strict=True):
        box.row, box.x = row, x
    for net, way in zip(nets, columns.routes, strict=True):
        net.start, net.lanes, net.stops = way
    choose_sides(boxes, nets)
    for box in boxes if frame.doubled else ():
        _name_real_nodes(box, frame.doubled)
    return Scene(boxes, nets)


def _name_real_nodes(box: Box, doubled: Mapping[int, int]) -> None:
    """Both boxes of a node that moved are that node, to whoever picks or colours one."""
    box.item = box.item and doubled.get(box.item, box.item)
    for row in box.rows:
        row.item = row.item and doubled.get(row.item, row.item)
    box.hosted = [doubled.get(each, each) for each in box.hosted]


def _take_bearings(frame: Frame, group: Group) -> None:
    """A group has them once the groups around it have been laid out, from the outermost in."""
    around = []
    while group.parent is not None and group.bearings is None:
        group = group.parent
        around.append(group)
    for outer in reversed(around):
        build_scene(frame, outer)


def _give_bearings(group: Group, bundles: list[Bundle], rows: Rows, columns: Columns) -> None:
    """The children order their ports by these, so that wires need not cross to reach them."""
    bearings: dict[int, dict[Signal, int]] = {}
    for at, child in enumerate(group.children):
        if isinstance(child, Group):
            child.bearings = bearings[at] = {}
    row = rows.of_box
    for (source, readers, signals), (_, lanes, _) in zip(bundles, columns.routes, strict=True):
        trunk = [columns.of_box[source], *lanes]
        if source in bearings:
            heading = lanes[0] if lanes else columns.of_box[min(readers, key=row.__getitem__)]
            bearings[source].update(dict.fromkeys(signals, heading))
        for reader in readers:
            if reader in bearings:
                above = max(0, min(row[reader] - row[source], len(trunk)) - 1)
                bearings[reader].update(dict.fromkeys(signals, trunk[above]))


def _tell_what_passes(group: Group, boxes: list[Box], bundles: list[Bundle], nets: list[Net]) -> None:
    children = {
        at: each for at, each in enumerate(group.children) if isinstance(each, Group) and each.node is None
    }
    for (source, _, signals), net in zip(bundles, nets, strict=True):
        for reader in net.readers:
            if boxes[source].kind == "in" and reader in children:
                children[reader].passing.update(signals)
            elif boxes[reader].kind == "out" and source in children:
                children[source].passing.update(signals)


def _drop_pills(group: Group, boxes: list[Box], bundles: list[Bundle], nets: list[Net]) -> None:
    """A value that crosses nested frames is named on the outermost alone, unless stubs refer to the name."""
    ports: dict[int, bool] = {}
    for (source, readers, signals), net in zip(bundles, nets, strict=True):
        for end in source, *readers:
            if boxes[end].kind in ("in", "out"):
                ports[end] = ports.get(end, True) and not net.stubs and group.passing.issuperset(signals)
    for port, is_passing in ports.items():
        boxes[port].passing = is_passing


def _rows(group: Group, boxes: list[Box], bundles: list[Bundle], ports: tuple[range, range]) -> Rows:
    """The ports get the first and the last row. A block's inputs share the first."""
    nets = tuple([(source, tuple(readers)) for source, readers, _ in bundles])
    top = set(ports[0])
    if group.kind in ("block", "node"):
        fed = {reader for _, readers in nets for reader in readers}
        top |= {source for source, _ in nets if boxes[source].kind == "terminal"} - fed
    return choose_rows(len(boxes), nets, frozenset(top), frozenset(ports[1]))


def _bundles(frame: Frame, group: Group, boxes: list[Box]) -> tuple[list[Bundle], tuple[range, range]]:
    """Add a port for each way over the border, and gather the signals that join the same boxes."""
    flows, bearings = group.flows, group.bearings or {}
    arriving = {signal: tuple(readers) for signal, (start, readers) in flows.items() if start == OUTSIDE}
    port_of: dict[Signal, int] = {}
    for signals in _share_ports(arriving, bearings):
        sides = 0
        for signal in signals:
            port_of[signal] = len(boxes)
            sides = reduce(or_, flows[signal][1].values(), sides)
        boxes.append(port_box(frame, "in", signals, sides))
    entries = range(len(group.children), len(boxes))
    for signals in _share_ports({signal: (flows[signal][0],) for signal in group.exports}, bearings):
        port_of.update(dict.fromkeys(signals, len(boxes)))
        boxes.append(port_box(frame, "out", signals, reduce(or_, map(group.exports.__getitem__, signals))))

    bundles: dict[Hashable, Bundle] = {}
    for signal, (start, found) in flows.items():
        readers = found.copy()
        if OUTSIDE in readers:
            readers[port_of[signal]] = readers.pop(OUTSIDE)
        source = port_of[signal] if start == OUTSIDE else start
        key = source if start == OUTSIDE else (source, signal[1] == CONTROL, *sorted(readers.items()))
        if key not in bundles:
            bundles[key] = source, readers, [signal]
            continue
        _, known, signals = bundles[key]
        signals.append(signal)
        for reader, side in readers.items():
            known[reader] = known.get(reader, 0) | side
    return list(bundles.values()), (entries, range(entries.stop, len(boxes)))


def _share_ports(
    inner_ends: Mapping[Signal, tuple[int, ...]], bearings: Mapping[Signal, int]
) -> list[list[Signal]]:
    """From left to right. One port a value while they are few; else values that go the same way share."""
    if len(inner_ends) < 2:
        return [[signal] for signal in inner_ends]
    places = {signal: (bearings.get(signal, 0), end) for signal, end in inner_ends.items()}
    signals = sorted(places, key=places.__getitem__)
    ways: list[Callable[[Signal], Hashable]] = [itemgetter(1), places.get, lambda signal: places[signal][0]]
    for way in ways:
        ports = grouped((way(signal), signal) for signal in signals)
        if len(ports) <= _SEPARATE_PORTS:
            return list(ports.values())
    listed = list(ports.values())
    together = ceil(len(listed) / _MOST_PORTS)
    return [list(chain(*listed[at : at + together])) for at in range(0, len(listed), together)]


def _net(frame: Frame, spelt: Spelling, boxes: list[Box], bundle: Bundle, drawn: tuple[int, ...]) -> Net:
    """The readers that no wire is drawn to get a stub."""
    source, readers, signals = bundle
    values = values_of(signals)
    net = Net(source, drawn, [*map(readers.__getitem__, drawn)], values, (), "")
    if len(values) > 1:
        net.label = f"{len(values):,} values"
    elif (value := values[0]) != CONTROL:
        graph = frame.after if value in frame.after.values else frame.before
        net.label = (spelt if graph is frame.after else spelling(graph)).label(graph.type(value))
        net.note = edge_note(graph, value) if frame.outline.quantizes else ""
        if value in frame.old_types:
            was = spelling(frame.before).label(frame.old_types[value])
            net.was = None if was == net.label else was
    if len(drawn) < len(readers):
        net.stubs = len(readers) - len(drawn)
        for reader in readers.keys() - drawn:
            if boxes[reader].kind != "out":
                add_stub(frame, boxes[reader], signals, readers[reader])
    return net


def row_heights(scene: Scene) -> list[int]:
    heights = [0] * (1 + max((box.row for box in scene.boxes), default=-1))
    for box in scene.boxes:
        heights[box.row] = max(heights[box.row], box.h)
    return heights


def first_scenes(frame: Frame, top: Group | None = None) -> dict[str, Scene]:
    """The groups to show open at first: the largest that fit, and never too few boxes.

    Those that hold changes come before all others, and in a small graph they open whether they fit or not.
    So does a call that is most of the inference. What the inference does not need stays closed.
    """
    scenes: dict[str, Scene] = {}
    top = top or frame.root
    closed, serial = [(False, 0, 0, top)], count(1)
    height = shown = tries = 0
    told = frame.outline.wiring.presentation
    needed_nodes = len(frame.outline.nodes) - len(told.aside)
    is_small = (needed_nodes if told.titles and top is frame.root else len(top.members)) <= _SMALL_GRAPH
    wrappers: set[Group] = set()
    while closed and tries < _FIRST_TRIES:
        unchanged, _, _, group = heapq.heappop(closed)
        forced = shown < _FIRST_BOXES or group in wrappers or (not unchanged and is_small)
        if not forced and height + _least_height(group) > _FIRST_HEIGHT:
            tries += 1
            continue
        scene = build_scene(frame, group)
        needed = sum(row + SIZE["rowGap"] for row in row_heights(scene))
        places = [box.x for box in scene.boxes] or [0]
        if not forced and (height + needed > _FIRST_HEIGHT or max(places) - min(places) > _FIRST_WIDTH):
            tries += 2
            continue
        scenes[group.key] = scene
        height += needed - SIZE["groupHeader"]
        shown += sum(box.kind in ("op", "group") for box in scene.boxes) - (group is not top)
        shown += 2 * sum(bool(box.stacked and box.role) for box in scene.boxes)  # Its class tells enough.
        for box in scene.boxes:
            if (inner := group.subgroups.get(box.group)) and (top.is_aside or not inner.is_aside):
                if inner.node in told.titles and box.mark != "removed" and 2 * box.count > needed_nodes:
                    wrappers.add(inner)
                # Of groups of about one size, the earliest comes first.
                size = round(log((len(inner.members) if inner.node is None else box.count) + 1, 3))
                heapq.heappush(closed, (not any(box.changes[:3]), -size, next(serial), inner))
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
