"""Coordinates for a still picture. Room is made for open groups as the canvas makes it, in `rows.ts`.

`x` and widths run across the flow, `y` and heights with it. The painter swaps them for a flow to the right.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import accumulate, groupby, islice, pairwise, takewhile, zip_longest
from math import ceil, inf
from typing import NamedTuple

from explorer.support.grouping import grouped
from explorer.view.export.captions import Caption, Point, captions_of, sideways_reach
from explorer.view.frame import Frame
from explorer.view.layout.boxes import Box, group_box, title_width
from explorer.view.layout.groups import Group
from explorer.view.layout.label_room import label_reach
from explorer.view.layout.scenes import Net, Scene, build_scene, row_heights
from explorer.view.layout.wiring import Sides
from explorer.view.style import SIZE

STACK_DEPTH = 6  # How far the cards behind a stack stick out.
TAG_RISE = 9  # How far a box's tags stand above it.
_ROW_GAP = SIZE["rowGap"] + 6  # A picture cannot be zoomed, so its wires get more room to turn.
_PORT_MARGIN = 6
_LANE_GAP = 12
_STRAIGHT = 0.25  # Of a box's width: how far off its middle its only wire may come straight in.
_CAPTION_MARGIN = 4
_SIDEWAYS_SQUEEZE = 0.3  # Boxes are far lower than they are wide.
_BESIDE_A_TITLE = 20  # What a frame's title takes across a flow to the right.


class Placed(NamedTuple):
    box: Box
    x: float  # Of its upper left corner.
    y: float
    inside: "Sheet | None"  # Of an open group.


class Wire(NamedTuple):
    net: Net
    sides: Sides
    points: list[Point]
    has_tip: bool = True  # It has none where it goes on in another frame.


class Sheet(NamedTuple):
    """One group with coordinates. The corner of its frame is at (`left`, 0)."""

    left: float
    width: int
    height: int
    boxes: list[Placed]
    wires: list[Wire]
    captions: list[Caption]


def lay_out(frame: Frame, top: Group, opened: Collection[str], sideways: bool = False) -> Sheet:
    groups = [top]
    for group in groups:
        groups += [inner for key, inner in group.subgroups.items() if key in opened]
    sheets: dict[str, Sheet] = {}
    for group in reversed(groups):
        inner = {key: sheets.pop(key) for key in group.subgroups if key in sheets}
        scene = build_scene(frame, group, is_outermost=group is top)
        if sideways:
            _turn(scene)
        _make_room(scene, inner, sideways)
        title = None if group is top else title_width(group_box(frame, group)) + 2 * SIZE["framePad"]
        sheets[group.key] = _sheet(scene, inner, title, sideways)
    return sheets[top.key]


def _turn(scene: Scene) -> None:
    """Fit what was chosen for the boxes' widths to their heights. Only a box's outer wires keep labels."""
    boxes, nets = scene.boxes, scene.nets
    for box in boxes:
        box.w, box.h, box.x = box.h, box.w, round(box.x * _SIDEWAYS_SQUEEZE)
    leaving = grouped((net.source, net.start) for net in nets)
    arriving = grouped((at, stop or 0) for net in nets for at, stop in zip_longest(net.readers, net.stops))

    def fitted(offset: int, box: int, offsets: list[int]) -> int:
        low, high = min(offsets), max(offsets)
        return round((offset - (low + high) / 2) * min(1, boxes[box].w / 2 / (high - low or 1)))

    for net in nets:
        starts = leaving[net.source]
        net.side = -1 if net.start == min(starts) else int(net.start == max(starts))
        net.start = fitted(net.start, net.source, starts)
        stops = zip(net.readers, net.stops, strict=False)
        net.stops = tuple(None if stop is None else fitted(stop, at, arriving[at]) for at, stop in stops)
        net.lanes = tuple(round(x * _SIDEWAYS_SQUEEZE) for x in net.lanes)


def _make_room(scene: Scene, inner: dict[str, Sheet], sideways: bool) -> None:
    """Push apart only what overlaps, labels included. What is in one straight line moves together."""
    boxes = scene.boxes
    for box in boxes:
        if box.group in inner:
            box.w, box.h = inner[box.group].width, inner[box.group].height
    points, joins = [(box.row, box.x, box.w / 2) for box in boxes], list[tuple[int, int]]()
    for net in scene.nets:
        row, trunk = boxes[net.source].row, [net.source, *range(len(points), len(points) + len(net.lanes))]
        points += [(below, x, 0) for below, x in enumerate(net.lanes, row + 1)]
        joins += [(trunk[points[lower][0] - row - 1], lower) for lower in (*trunk[1:], *net.readers)]
    line = list(range(len(points)))
    for upper, lower in sorted(joins, key=lambda join: points[join[1]][0]):
        if points[upper][1] == points[lower][1]:
            line[lower] = line[upper]
    # How far each one's wires and labels go to either side, below its box.
    wired, written = defaultdict[tuple[int, int], float](float), defaultdict[tuple[int, int], float](float)
    for net in scene.nets:
        if not _is_labelled(net, boxes, inner):
            net.side = 0
        for side in 1, -1:
            is_open = boxes[net.source].group in inner
            start = boxes[net.source].w / 2 if is_open else side * net.start
            wired[net.source, side] = max(wired[net.source, side], start)
            if side == net.side and (reach := (sideways_reach if sideways else label_reach)(net)):
                written[net.source, side] = max(written[net.source, side], side * net.start + reach)

    def beside(own: int, side: int, other: int) -> float:
        """How far apart two neighbours must be, for the label of the first."""
        is_taller = other < len(boxes) and own < len(boxes) and boxes[other].h > boxes[own].h
        facing = max(wired[other, -side], written[other, -side], points[other][2] * is_taller)
        return written[own, side] and written[own, side] + facing

    def apart(a: int, b: int) -> float:
        half, next_half = points[a][2], points[b][2]
        gap = SIZE["boxGap"] - 1 if half and next_half else _LANE_GAP
        return max(half + next_half + gap, beside(a, 1, b), beside(b, -1, a))

    pairs = []
    for a, b in pairwise(sorted(range(len(points)), key=points.__getitem__)):
        (row, x, _), (next_row, next_x, _) = points[a], points[b]
        if row == next_row:
            pairs.append((next_x, x, line[a], line[b], apart(a, b) - (next_x - x)))
    left, right = defaultdict[int, float](float), defaultdict[int, float](float)
    for _, _, a, b, overlap in sorted(pairs):
        right[b] = max(right[b], right[a] + overlap)
    for _, _, a, b, overlap in sorted(pairs, key=lambda pair: -pair[1]):
        left[a] = max(left[a], left[b] + overlap)
    moved = (x + round((right[own] - left[own]) / 2) for (_, x, _), own in zip(points, line, strict=True))
    for box in boxes:
        box.x = next(moved)
    for net in scene.nets:
        net.lanes = tuple(islice(moved, len(net.lanes)))
    for wanted in _facing_ports(scene, inner) if inner else ():
        if all(wanted[b] - wanted[a] >= apart(a, b) - 1 for a, b in pairwise(wanted)):
            for port, x in wanted.items():
                boxes[port].x = x


def _facing_ports(scene: Scene, inner: dict[str, Sheet]) -> Iterator[dict[int, int]]:
    """For each row of ports, in order: where each is in line with that of an open group beside it."""
    boxes = scene.boxes
    level = _level(scene, inner)
    facing: dict[int, int] = {}
    for net in scene.nets:
        source = boxes[net.source]
        for reader in net.readers:
            if boxes[reader].row == source.row + 1:
                if source.kind == "in" and level[reader].inside:
                    facing[net.source] = round(_ends(net, level[reader], "in", source.x)[0][0])
                elif boxes[reader].kind == "out" and level[net.source].inside:
                    facing[reader] = round(_starts(net, level)[0][0])
    for kind in "in", "out":
        ports = sorted((box.x, at) for at, box in enumerate(boxes) if box.kind == kind)
        yield {at: facing.get(at, x) for x, at in ports}


def _level(scene: Scene, inner: dict[str, Sheet]) -> list[Placed]:
    """Placed across the flow, but not yet along it."""
    return [Placed(box, box.x - box.w / 2, 0, inner.get(box.group)) for box in scene.boxes]


def _sheet(scene: Scene, inner: dict[str, Sheet], title: float | None, sideways: bool) -> Sheet:
    """With room for a title it has a frame. The title stands left of the ports, or else above all."""
    pad, kinds = SIZE["framePad"], {box.kind for box in scene.boxes}
    head = pad if title is None or sideways else SIZE["frameHeader"] + 4
    first, last = _PORT_MARGIN if "in" in kinds else head, _PORT_MARGIN if "out" in kinds else pad
    # The places across the flow come first, since they tell how much room each row needs below it.
    level = _level(scene, inner)
    depths, gaps = _row_spacing(scene, level, head - first, sideways)
    if sideways and title and len(gaps) > 1:  # The last ports must lie on the frame.
        gaps[-2] += max(0, ceil(title) - (first + sum(depths) + sum(gaps[:-1]) + last))
    tops = list(accumulate(map(sum, zip(depths, gaps, strict=True)), initial=first))
    turns = [top + depth for top, depth in zip(tops, depths, strict=False)]
    boxes = [each._replace(y=tops[each.box.row]) for each in level]
    wires = [wire for net in scene.nets for wire in _wires(net, boxes, tops, turns)]
    captions = [caption for net in scene.nets for caption in _captions(net, boxes, sideways)]
    bottom = round(max([*turns[-1:], *(each.area[3] for each in captions)], default=first)) + last

    across, along = (0, title or 0) if sideways else (title or 0, 0)
    spans = [(x - (pad + across * (box.kind == "in")), x + box.w + pad) for box, x, _, _ in boxes]
    spans += [(x - pad, x + pad) for net in scene.nets for x in net.lanes]
    spans += [(each.area[0] - _CAPTION_MARGIN, each.area[2] + _CAPTION_MARGIN) for each in captions]
    spans += [(each.area[0] - across, each.x) for each in captions if each.y < head]
    left, right = min((low for low, _ in spans), default=0), max((high for _, high in spans), default=0)
    left -= _BESIDE_A_TITLE * bool(along)
    size = round(max(right - left, across)), max(bottom, first + pad, ceil(along))
    return Sheet(left, *size, boxes, wires, captions)


def _is_labelled(net: Net, boxes: list[Box], inner: dict[str, Sheet]) -> bool:
    """Not where it leaves an open group, or only passes on into some: its label is inside."""

    def is_frame(at: int) -> bool:
        return boxes[at].group in inner and boxes[at].item is None

    passes_on = boxes[net.source].kind == "in" and not net.stubs and all(map(is_frame, net.readers))
    return not (is_frame(net.source) or passes_on)


def _captions(net: Net, boxes: list[Placed], sideways: bool) -> list[Caption]:
    x, y = _starts(net, boxes)[0]
    return captions_of(net, x, y + 2 * bool(boxes[net.source].box.stacked), sideways)


def _row_spacing(scene: Scene, level: list[Placed], head: int, sideways: bool) -> tuple[list[int], list[int]]:
    """How far below each row's top its wires turn, which is past any label in their way, and the gap then.

    A row of ports without pills takes no room, but for the `head` of the frame.
    """
    crossings = defaultdict[int, list[tuple[float, float]]](list)
    for net in scene.nets:
        for _, _, places, _ in _ways(net, level):
            for row, (a, b) in enumerate(pairwise(places), level[net.source].box.row):
                crossings[row] += [(min(a, b), max(a, b))] * (abs(a - b) > 1)
    depths = row_heights(scene)
    bottoms = [height + _ROW_GAP for height in depths]
    if len(depths) > 1 and not depths[0]:
        bottoms[0] = head
    if len(depths) > 1 and not depths[-1]:
        bottoms[-2] = depths[-2] + SIZE["framePad"] - _PORT_MARGIN
    leftmost = min((each.x for each in level if each.box.kind == "in"), default=-inf)
    if not sideways and any(low < leftmost - 1 for low, _ in crossings[0]):  # It must pass below the title.
        depths[0] = max(depths[0], SIZE["port"])
    for net in scene.nets:
        row = level[net.source].box.row
        for left, _, right, foot in (caption.area for caption in _captions(net, level, sideways)):
            bottoms[row] = max(bottoms[row], round(foot) + TAG_RISE + 2)
            if any(low < right + 2 and left - 2 < high for low, high in crossings[row]):
                depths[row] = max(depths[row], round(foot) + 1)
    turns = [(SIZE["leastTurn"] + 4) * bool(crossings[row]) for row in range(len(depths))]
    return depths, [
        max(bottom - depth, turn) for bottom, depth, turn in zip(bottoms, depths, turns, strict=True)
    ]


def _starts(net: Net, boxes: list[Placed]) -> list[Point]:
    return _ends(net, boxes[net.source], "out", boxes[net.source].box.x + net.start)


def _ways(net: Net, boxes: list[Placed]) -> Iterator[tuple[Sides, tuple[Point, Point], list[float], bool]]:
    """Each wire's ends, where it is in each row, and whether it has a tip."""
    row, starts = boxes[net.source].box.row, _starts(net, boxes)
    for at, sides, stop in zip_longest(net.readers, net.sides, net.stops):
        reader = boxes[at].box
        lanes = net.lanes[: reader.row - row - 1]
        above = lanes[-1] if lanes else starts[0][0]
        is_straight = stop is None and abs(above - reader.x) <= _STRAIGHT * reader.w
        stops = _ends(net, boxes[at], "in", above if is_straight else reader.x + (stop or 0))
        has_tip = not reader.passing and (boxes[at].inside is None or reader.item is not None)
        for first, last in sorted(set(zip(starts, stops, strict=True))):
            yield sides, (first, last), [first[0], *lanes, last[0]], has_tip


def _wires(net: Net, boxes: list[Placed], tops: list[int], turns: list[int]) -> Iterator[Wire]:
    """A wire that shares its beginning with an earlier one starts where they part."""
    drawn = set[tuple[Sides, Point, Point]]()
    for sides, (first, last), places, has_tip in _ways(net, boxes):
        points = [first]
        for row, x in enumerate(places[1:], boxes[net.source].box.row):
            points += [(points[-1][0], turns[row]), (x, tops[row + 1])]
        points = [point for point, _ in groupby([*points, last])]
        steps = [(sides, *step) for step in pairwise(points)]
        shared = len(list(takewhile(drawn.__contains__, steps[:-1])))
        drawn.update(steps)
        yield Wire(net, sides, points[shared:], has_tip)


def _ends(net: Net, placed: Placed, kind: str, edge_x: float) -> list[Point]:
    """For each of the net's values: its port if the box is an open group, else the place on the edge."""
    box, x, y, inside = placed
    edge = edge_x, y + box.h * (kind == "out")
    if inside is None:
        return [edge] * len(net.values)
    ports = {
        value: (x - inside.left + port.x, y + top + port.h * (kind == "out"))
        for port, _, top, _ in inside.boxes
        if port.kind == kind
        for value in port.values
    }
    return [ports.get(value, edge) for value in net.values]
