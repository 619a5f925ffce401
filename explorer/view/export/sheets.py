"""Where everything goes in a still picture.

No page stretches it, so each group is laid out with its open children at their full size.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import accumulate, chain, groupby, pairwise, takewhile
from typing import Literal, NamedTuple

from explorer.ir.records import ValueId
from explorer.view.export.captions import Area, Caption, Point, place_captions
from explorer.view.frame import Frame
from explorer.view.layout.boxes import Box, group_box
from explorer.view.layout.groups import Group
from explorer.view.layout.scenes import Net, Scene, build_scene, row_heights
from explorer.view.layout.wiring import Sides
from explorer.view.style import SIZE, text_width

STACK_DEPTH = 6  # How far the cards behind a stack stick out.
TAG_RISE = 9  # How far a box's tags stand above it.
_ROW_GAP = SIZE["rowGap"] + 6  # Labels cannot come and go with the zoom here, so they need more room.
_PORT_MARGIN = 6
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
        scene = build_scene(frame, group, {key: (sheet.width, sheet.height) for key, sheet in inner.items()})
        sheets[group.key] = _sheet(scene, inner, None if group is top else group_box(frame, group).title)
    return sheets[top.key]


def _sheet(scene: Scene, inner: dict[str, Sheet], title: str | None) -> Sheet:
    """With a title it has a frame. The title stands left of the ports if there are any, else above all."""
    pad, kinds = SIZE["framePad"], {box.kind for box in scene.boxes}
    first = _PORT_MARGIN if "in" in kinds else pad if title is None else SIZE["frameHeader"] + 4
    heights = row_heights(scene)
    tops = list(accumulate((height + _ROW_GAP for height in heights), initial=first))
    bottom = tops[-1] - _ROW_GAP + (_PORT_MARGIN if "out" in kinds else pad)
    boxes = [Placed(box, box.x - box.w / 2, tops[box.row], inner.get(box.group)) for box in scene.boxes]
    router = _Router(scene.nets, boxes, tops)
    routes = [(net, list(router.wires(net))) for net in scene.nets]
    wires = [wire for _, own in routes for wire in own]
    # What leaves an open group has its label inside.
    labelled = [
        (net, [wire.points for wire in own] or [[router.start(net)]])
        for net, own in routes
        if boxes[net.source].inside is None
    ]
    captions = place_captions(labelled, (wire.points for wire in wires), chain(*map(_areas, boxes)))

    title_room = 0 if title is None else text_width(title, SIZE["title"]) + 2 * pad
    spans = [(x - (pad + title_room * (box.kind == "in")), x + box.w + pad) for box, x, _, _ in boxes]
    spans += [(x - pad, x + pad) for net in scene.nets for x in net.lanes]
    spans += [(each.area[0] - _CAPTION_MARGIN, each.area[2] + _CAPTION_MARGIN) for each in captions]
    left, right = min((low for low, _ in spans), default=0), max((high for _, high in spans), default=0)
    return Sheet(left, round(max(right - left, title_room)), max(bottom, first + pad), boxes, wires, captions)


def _areas(placed: Placed) -> Iterator[Area]:
    """What labels must keep out of."""
    box, x, y, inside = placed
    behind = STACK_DEPTH if box.stacked and inside is None else 0
    yield x, y, x + box.w + behind, y + box.h + behind
    if tags := sum(map(bool, box.changes)) * 3 + bool(box.mark) + bool(box.problems):
        yield x + box.w - 16 * tags, y - TAG_RISE, x + box.w + 5, y


class _Router:
    """Takes the nets of one scene from box to box, or to the ports of the groups that are open."""

    def __init__(self, nets: list[Net], boxes: list[Placed], tops: list[int]) -> None:
        self._boxes, self._tops = boxes, tops
        self._ends = Counter((net.source, "out") for net in nets)
        self._ends.update((reader, "in") for net in nets for reader in net.readers)

    def start(self, net: Net) -> Point:
        heading = (*net.lanes, *(self._boxes[at].box.x for at in (*net.readers, net.source)))
        return self._on_edge(net.source, "out", heading[0])

    def wires(self, net: Net) -> Iterator[Wire]:
        """A wire that shares its beginning with an earlier one starts where they part."""
        row, start = self._boxes[net.source].box.row, self.start(net)
        exits, drawn = self._ports(net.source, "out"), set[tuple[Sides, Point, Point]]()
        for reader, sides in zip(net.readers, net.sides, strict=True):
            lanes = net.lanes[: self._boxes[reader].box.row - row - 1]
            stop = self._on_edge(reader, "in", lanes[-1] if lanes else start[0])
            entries = self._ports(reader, "in")
            for first, last in sorted(
                {(exits.get(each, start), entries.get(each, stop)) for each in net.values}
            ):
                points = [first]
                for top, x in zip(self._tops[row + 1 :], (*lanes, last[0]), strict=False):
                    points += [(points[-1][0], top - _ROW_GAP), (x, top)]
                points = [point for point, _ in groupby([*points, last])]
                steps = [(sides, *step) for step in pairwise(points)]
                shared = len(list(takewhile(drawn.__contains__, steps[:-1])))
                drawn.update(steps)
                yield Wire(net, sides, points[shared:])

    def _on_edge(self, at: int, kind: Literal["in", "out"], towards: float) -> Point:
        """In the middle if it is the only net there; else nearer to the side that it heads for."""
        box, _, y, _ = self._boxes[at]
        lean = math.tanh((towards - box.x) / box.w) if self._ends[at, kind] > 1 else 0
        return box.x + lean * (box.w / 2 - 12), y + box.h * (kind == "out")

    def _ports(self, at: int, kind: Literal["in", "out"]) -> dict[ValueId, Point]:
        _, x, y, inside = self._boxes[at]
        if inside is None:
            return {}
        return {
            value: (x - inside.left + port.x, y + top + port.h * (kind == "out"))
            for port, _, top, _ in inside.boxes
            if port.kind == kind
            for value in port.values
        }
