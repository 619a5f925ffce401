"""Which side of its wire each label goes on. A label is never cut: the painters make room for all of it."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import lru_cache
from math import ceil, inf
from typing import TYPE_CHECKING

from explorer.support.grouping import grouped
from explorer.view.layout.boxes import Box
from explorer.view.layout.routing import CORNER, PITCH
from explorer.view.style import SIZE, text_width

if TYPE_CHECKING:
    from explorer.view.layout.scenes import Net

_WIDEST_BOX = 440  # A box with more wires than this holds apart has labels for the outer two alone.
_TURN = 4


def label_reach(net: "Net") -> float:
    """From its wire to where the next thing may stand. 0 if there is nothing to write."""
    first = net.label if net.was is None else f"◆ {net.label or '?'}"
    return _reach(first, net.was or net.note, net.stubs > 0)


@lru_cache(maxsize=4096)
def _reach(first: str, second: str, has_stubs: bool) -> float:
    width = max(28.0 * has_stubs, text_width(first, SIZE["small"]), text_width(second, SIZE["small"]))
    return width and SIZE["labelGap"] + width + SIZE["labelMargin"]


def widen_for_labels(boxes: Sequence[Box], nets: Sequence["Net"]) -> tuple[int, ...]:
    """For each net, the room to leave beside it if it turns out to lie between two others of its box."""
    rooms = [0] * len(nets)
    for source, own in grouped((net.source, at) for at, net in enumerate(nets)).items():
        if len(own) > 2:
            wanted = {at: 8 * ceil(label_reach(nets[at]) / 8) for at in own}
            inner = sorted(max(room, PITCH) for room in wanted.values())[2:]
            if (width := 8 * ceil((sum(inner) + PITCH + 2 * CORNER) / 8)) <= _WIDEST_BOX:
                boxes[source].w = max(boxes[source].w, width)
                for at in own:
                    rooms[at] = wanted[at]
    return tuple(rooms)


def choose_sides(boxes: Sequence[Box], nets: Sequence["Net"]) -> None:
    """Best is a side that has room already, and then one that the wire does not turn to."""
    if not any(map(label_reach, nets)):
        return
    starts = [(boxes[net.source].row, boxes[net.source].x + net.start) for net in nets]
    lanes = [(row, x) for net in nets for row, x in enumerate(net.lanes, boxes[net.source].row + 1)]
    wires = grouped(sorted(starts + lanes))
    ends: dict[int, float] = {}  # By row: how far to the right the labels so far go.
    siblings = grouped((net.source, net.start) for net in nets)
    for at in sorted(range(len(nets)), key=starts.__getitem__):
        net, (row, x) = nets[at], starts[at]
        if not (reach := label_reach(net)):
            continue
        before, after = bisect_left(wires[row], x), bisect_right(wires[row], x)
        free = {
            1: wires[row][after] - x if after < len(wires[row]) else inf,
            -1: x - max(wires[row][before - 1] if before else -inf, ends.get(row, -inf)),
        }
        own = siblings[net.source]
        outer = {1: net.start == max(own), -1: net.start == min(own)}
        nearest = [boxes[reader].x for reader in net.readers if boxes[reader].row == row + 1]
        turns = [towards - x for towards in (*net.lanes[:1], *nearest)]
        merits = [
            (free[side] >= reach, not any(turn * side > _TURN for turn in turns), side)
            for side in (1, -1)
            if outer[side] or free[side] >= reach
        ]
        net.side = max(merits)[-1] if merits else 0
        if net.side > 0:
            ends[row] = x + reach
