"""Still pictures: which groups are open, and where everything goes. No page stretches these, so each group
is laid out with its open children at their full size."""

import math
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import accumulate, takewhile

from explorer.ir.errors import ExplorerError
from explorer.view.boxes import Box
from explorer.view.frame import Frame
from explorer.view.groups import Group
from explorer.view.scenes import Net, all_groups, build_scene, first_scenes, row_heights
from explorer.view.scopes import name_scope
from explorer.view.style import SIZE, text_width

Point = tuple[float, float]

_ALL_OPEN_UP_TO = 1000  # Boxes.
_PORT_MARGIN = 6
_LABEL_ROOM = 230


@dataclass
class Sheet:
    """One group with coordinates, relative to the corner of its frame."""

    width: int
    height: int
    boxes: list[tuple[Box, Point, "Sheet | None"]]
    wires: list[tuple[Net, int, list[Point]]] = field(default_factory=list)  # With the sides that have it.
    labels: list[tuple[Net, Point, float]] = field(default_factory=list)  # With the room that it has.


def find_group(frame: Frame, name: str | None) -> Group:
    """By the end of its scope, as in `encoder/layer.0` or `layer.0`."""
    if name is None:
        return frame.root
    wanted = name_scope(f"{name}/") or ()
    titles = []
    for group in all_groups(frame):
        scope = frame.outline.scopes[group.members[0]][: group.depth] if group.kind == "scope" else ()
        shared = min(len(scope), len(wanted))
        if (shared and scope[-shared:] == wanted[-shared:]) or (group.key and group.title == name):
            return group
        titles += ["/".join(scope)] if scope else []
    scopes = (name_scope(node.name) or () for node in frame.after.nodes)
    if wanted and any(scope[: len(wanted)] == wanted for scope in scopes):
        return frame.root  # It holds nearly everything, or too little, to have a frame of its own.
    known = f"it has {', '.join(titles[:6])}" if titles else "its names give no groups"
    raise ExplorerError(f"{frame.after.header.title} has no group '{name}'; {known}")


def open_groups(frame: Frame, top: Group, depth: int | None) -> set[str]:
    """`depth` levels below `top`. With None: all of a small graph, and a large one as the widget begins."""
    if depth is None and len(top.members) > _ALL_OPEN_UP_TO:
        return set(first_scenes(frame, top))
    deepest = math.inf if depth is None else top.key.count("/") + depth
    return {
        group.key for group in takewhile(lambda each: each.key.count("/") <= deepest, all_groups(frame, top))
    }


def lay_out(frame: Frame, top: Group, opened: Collection[str]) -> Sheet:
    groups = [top]
    for group in groups:
        groups += [inner for key, inner in group.subgroups.items() if key in opened]
    sheets: dict[str, Sheet] = {}
    for group in reversed(groups):
        inner = {key: sheets.pop(key) for key in group.subgroups if key in sheets}
        sheets[group.key] = _sheet(frame, group, inner, framed=group is not top)
    return sheets[top.key]


def _sheet(frame: Frame, group: Group, inner: dict[str, Sheet], framed: bool) -> Sheet:
    scene = build_scene(frame, group, {key: (sheet.width, sheet.height) for key, sheet in inner.items()})
    boxes, nets, pad = scene["boxes"], scene["nets"], SIZE["framePad"]
    kinds = {box["kind"] for box in boxes}
    spans = [(box["x"] - box["w"] / 2, box["x"] + box["w"] / 2, box["row"]) for box in boxes]
    spans += [
        (x, x, row) for net in nets for row, x in enumerate(net["lanes"], boxes[net["source"]]["row"] + 1)
    ]
    title = text_width(group.title or " " * 40, SIZE["title"]) + 3 * pad if framed else 0
    beside_title = "in" in kinds
    left = min((low - (title if beside_title and not row else pad) for low, _, row in spans), default=0)
    first = _PORT_MARGIN if beside_title else SIZE["frameHeader"] + 4 if framed else pad
    heights = row_heights(scene)
    tops = list(accumulate((height + SIZE["rowGap"] + 6 for height in heights), initial=first))
    bottom = tops[-1] - SIZE["rowGap"] - 6 + (_PORT_MARGIN if "out" in kinds else pad)
    placed = [
        (box, (box["x"] - box["w"] / 2 - left, float(tops[box["row"]])), inner.get(box.get("group", "")))
        for box in boxes
    ]
    right = max((high + pad for _, high, _ in spans), default=0)
    sheet = Sheet(round(max(right - left, title)), max(bottom, first + pad), placed)

    def ends(at: int, kind: str, net: Net, towards: float, shared: bool) -> dict[int | None, Point]:
        """By value, the ports of an open group; else one place on the box's edge."""
        box, (x, y), inside = placed[at]
        ports: dict[int | None, Point] = {
            value: (x + px + port["w"] / 2, y + py + (port["h"] if kind == "out" else 0))
            for port, (px, py), _ in (inside.boxes if inside else ())
            if port["kind"] == kind
            for value in set(port["values"]).intersection(net["values"])
        }
        middle, reach = x + box["w"] / 2, box["w"] / 2 - 12
        place = middle + reach * math.tanh((towards - middle) / box["w"]) * shared
        return {**ports, None: (place, y + (box["h"] if kind == "out" else 0))}

    leaving, arriving = (
        Counter(net["source"] for net in nets),
        Counter(at for net in nets for at in net["readers"]),
    )
    for net in nets:
        source, lanes = boxes[net["source"]], [x - left for x in net["lanes"]]
        heading = next(iter(lanes or [boxes[at]["x"] - left for at in net["readers"]]), source["x"] - left)
        starts = ends(net["source"], "out", net, heading, leaving[net["source"]] > 1)
        for reader, sides in zip(net["readers"], net["sides"], strict=True):
            crossed = lanes[: boxes[reader]["row"] - source["row"] - 1]
            stops = ends(reader, "in", net, (crossed or [starts[None][0]])[-1], arriving[reader] > 1)
            pairs = {
                (starts.get(value, starts[None]), stops.get(value, stops[None])) for value in net["values"]
            }
            for start, stop in sorted(pairs):
                points = [start]
                for row, x in enumerate([start[0], *crossed], source["row"]):
                    points += [
                        (x, tops[row] + heights[row]),
                        ((*crossed, stop[0])[row - source["row"]], tops[row + 1]),
                    ]
                sheet.wires.append((net, sides, [*points, stop]))
        if placed[net["source"]][2] is None:
            sheet.labels.append((net, starts[None], _LABEL_ROOM))
    _share_label_room(sheet, [(x - left, tops[row]) for x, other, row in spans if x == other])
    return sheet


def _share_label_room(sheet: Sheet, lanes: list[Point]) -> None:
    """A label goes right of its edge or, if it is too long for that and nothing is on the left, there."""
    walls = lanes + [place for _, place, _ in sheet.labels]
    for index, (net, (x, y), room) in enumerate(sheet.labels):
        beside = [wall - x for wall, level in walls if abs(level - y) < 3 * SIZE["header"]]
        room = min([room, *(gap - 9 for gap in beside if gap > 0)])
        width = max(text_width(text, SIZE["small"]) for text in (net["label"], net.get("was", "")))
        if room < width <= _LABEL_ROOM and min(beside) >= 0:
            x, room = x - width - 10, width
        sheet.labels[index] = net, (x, y), room
        sheet.width = max(sheet.width, round(x + min(room, width) + 10))
    if (overhang := -min((x for _, (x, _), _ in sheet.labels), default=0)) > 0:
        _move_right(sheet, math.ceil(overhang))


def _move_right(sheet: Sheet, by: int) -> None:
    sheet.width += by
    sheet.boxes = [(box, (x + by, y), inner) for box, (x, y), inner in sheet.boxes]
    sheet.wires = [(net, sides, [(x + by, y) for x, y in points]) for net, sides, points in sheet.wires]
    sheet.labels = [(net, (x + by, y), room) for net, (x, y), room in sheet.labels]
