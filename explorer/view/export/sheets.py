"""Coordinates for a still picture. Room is made for open groups as the canvas makes it, in `rows.ts`."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import accumulate, groupby, islice, pairwise, takewhile, zip_longest
from typing import NamedTuple

from explorer.view.export.captions import Caption, Point, captions_of
from explorer.view.frame import Frame
from explorer.view.layout.boxes import Box, group_box
from explorer.view.layout.groups import Group
from explorer.view.layout.label_room import label_reach
from explorer.view.layout.scenes import Net, Scene, build_scene, row_heights
from explorer.view.layout.wiring import Sides
from explorer.view.style import SIZE, text_width

STACK_DEPTH = 6  # How far the cards behind a stack stick out.
TAG_RISE = 9  # How far a box's tags stand above it.
_ROW_GAP = SIZE["rowGap"] + 6  # A picture cannot be zoomed, so its wires get more room to turn.
_PORT_MARGIN = 6
_LANE_GAP = 12
_STRAIGHT = 0.25  # Of a box's width: how far off its middle its only wire may come straight in.
_CAPTION_MARGIN = 4


class Placed(NamedTuple):
    box: Box
    x: float  # Of its upper left corner.
    y: float
    inside: "Sheet | None"  # Of an open group.


class Wire(NamedTuple):
    net: Net
    sides: Sides
    points: list[Point]


class Sheet(NamedTuple):
    """One group with coordinates. The corner of its frame is at (`left`, 0)."""

    left: float
    width: int
    height: int
    boxes: list[Placed]
    wires: list[Wire]
    captions: list[Caption]


def lay_out(frame: Frame, top: Group, opened: Collection[str]) -> Sheet:
    groups = [top]
    for group in groups:
        groups += [inner for key, inner in group.subgroups.items() if key in opened]
    sheets: dict[str, Sheet] = {}
    for group in reversed(groups):
        inner = {key: sheets.pop(key) for key in group.subgroups if key in sheets}
        scene = build_scene(frame, group)
        _make_room(scene, inner)
        sheets[group.key] = _sheet(scene, inner, None if group is top else group_box(frame, group).title)
    return sheets[top.key]


def _make_room(scene: Scene, inner: dict[str, Sheet]) -> None:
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
        for side in 1, -1:
            is_open = boxes[net.source].group in inner
            start = boxes[net.source].w / 2 if is_open else side * net.start
            wired[net.source, side] = max(wired[net.source, side], start)
            if side == net.side and _is_labelled(boxes[net.source], is_open) and (reach := label_reach(net)):
                written[net.source, side] = max(written[net.source, side], side * net.start + reach)

    def beside(own: int, side: int, other: int) -> float:
        """How far apart two neighbours must be, for the label of the first."""
        is_taller = other < len(boxes) and own < len(boxes) and boxes[other].h > boxes[own].h
        facing = max(wired[other, -side], written[other, -side], points[other][2] * is_taller)
        return written[own, side] and written[own, side] + facing

    pairs = []
    for a, b in pairwise(sorted(range(len(points)), key=points.__getitem__)):
        (row, x, half), (next_row, next_x, next_half) = points[a], points[b]
        if row == next_row:
            gap = SIZE["boxGap"] - 1 if half and next_half else _LANE_GAP
            apart = max(half + next_half + gap, beside(a, 1, b), beside(b, -1, a))
            pairs.append((next_x, x, line[a], line[b], apart - (next_x - x)))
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


def _sheet(scene: Scene, inner: dict[str, Sheet], title: str | None) -> Sheet:
    """With a title it has a frame. The title stands left of the ports if there are any, else above all."""
    pad, kinds = SIZE["framePad"], {box.kind for box in scene.boxes}
    first = _PORT_MARGIN if "in" in kinds else pad if title is None else SIZE["frameHeader"] + 4
    heights = row_heights(scene)
    # The places across the flow come first, since they tell how much room each row needs below it.
    level = [Placed(box, box.x - box.w / 2, 0, inner.get(box.group)) for box in scene.boxes]
    depths, gaps = _row_spacing(scene, level, heights)
    tops = list(accumulate(map(sum, zip(depths, gaps, strict=True)), initial=first))
    turns = [top + depth for top, depth in zip(tops, depths, strict=False)]
    boxes = [each._replace(y=tops[each.box.row]) for each in level]
    wires = [wire for net in scene.nets for wire in _wires(net, boxes, tops, turns)]
    captions = [caption for net in scene.nets for caption in _captions(net, boxes)]
    bottom = max([*turns[-1:], *(each.area[3] for each in captions)], default=first)
    bottom = round(bottom) + (_PORT_MARGIN if "out" in kinds else pad)

    title_room = 0 if title is None else text_width(title, SIZE["title"]) + 2 * pad
    spans = [(x - (pad + title_room * (box.kind == "in")), x + box.w + pad) for box, x, _, _ in boxes]
    spans += [(x - pad, x + pad) for net in scene.nets for x in net.lanes]
    spans += [(each.area[0] - _CAPTION_MARGIN, each.area[2] + _CAPTION_MARGIN) for each in captions]
    left, right = min((low for low, _ in spans), default=0), max((high for _, high in spans), default=0)
    return Sheet(left, round(max(right - left, title_room)), max(bottom, first + pad), boxes, wires, captions)


def _is_labelled(source: Box, is_open: bool) -> bool:
    """What leaves an open group has its label inside, unless the group is a node."""
    return not is_open or source.item is not None


def _captions(net: Net, boxes: list[Placed]) -> list[Caption]:
    box, _, _, inside = boxes[net.source]
    x, y = _starts(net, boxes)[0]
    return captions_of(net, x, y + 2 * bool(box.stacked)) if _is_labelled(box, bool(inside)) else []


def _row_spacing(scene: Scene, level: list[Placed], heights: list[int]) -> tuple[list[int], list[int]]:
    """How far below each row's top its wires turn, which is past any label in their way, and the gap then."""
    crossings = defaultdict[int, list[tuple[float, float]]](list)
    for net in scene.nets:
        for _, _, places in _ways(net, level):
            for row, (a, b) in enumerate(pairwise(places), level[net.source].box.row):
                crossings[row] += [(min(a, b), max(a, b))] * (a != b)
    depths, bottoms = list(heights), [height + _ROW_GAP for height in heights]
    for net in scene.nets:
        row = level[net.source].box.row
        for left, _, right, foot in (caption.area for caption in _captions(net, level)):
            bottoms[row] = max(bottoms[row], round(foot) + TAG_RISE + 2)
            if any(low < right + 2 and left - 2 < high for low, high in crossings[row]):
                depths[row] = max(depths[row], round(foot) + 1)
    gaps = [max(bottom - depth, SIZE["leastTurn"] + 4) for bottom, depth in zip(bottoms, depths, strict=True)]
    return depths, gaps


def _starts(net: Net, boxes: list[Placed]) -> list[Point]:
    return _ends(net, boxes[net.source], "out", boxes[net.source].box.x + net.start)


def _ways(net: Net, boxes: list[Placed]) -> Iterator[tuple[Sides, tuple[Point, Point], list[float]]]:
    """Each wire's ends, and where it is in each row."""
    row, starts = boxes[net.source].box.row, _starts(net, boxes)
    for at, sides, stop in zip_longest(net.readers, net.sides, net.stops):
        reader = boxes[at].box
        lanes = net.lanes[: reader.row - row - 1]
        above = lanes[-1] if lanes else starts[0][0]
        is_straight = stop is None and abs(above - reader.x) <= _STRAIGHT * reader.w
        stops = _ends(net, boxes[at], "in", above if is_straight else reader.x + (stop or 0))
        for first, last in sorted(set(zip(starts, stops, strict=True))):
            yield sides, (first, last), [first[0], *lanes, last[0]]


def _wires(net: Net, boxes: list[Placed], tops: list[int], turns: list[int]) -> Iterator[Wire]:
    """A wire that shares its beginning with an earlier one starts where they part."""
    drawn = set[tuple[Sides, Point, Point]]()
    for sides, (first, last), places in _ways(net, boxes):
        points = [first]
        for row, x in enumerate(places[1:], boxes[net.source].box.row):
            points += [(points[-1][0], turns[row]), (x, tops[row + 1])]
        points = [point for point, _ in groupby([*points, last])]
        steps = [(sides, *step) for step in pairwise(points)]
        shared = len(list(takewhile(drawn.__contains__, steps[:-1])))
        drawn.update(steps)
        yield Wire(net, sides, points[shared:])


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
