"""The way from an Assign back to its ReadValue, round the boxes between. The canvas has it in `links.ts`.

Coordinates are those of a flow from top to bottom.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from explorer.view.export.captions import Area, Point
from explorer.view.style import SIZE

_CLEAR = 11  # Half the gap between two boxes.
_MOST_LANES = 48


def link_route(writer: Area, reader: Area, boxes: Sequence[Area]) -> list[Point]:
    """Along the nearest free lane. Empty if there is none: both boxes name the variable anyway."""
    top, bottom = min(writer[1], reader[1]) - _CLEAR, max(writer[3], reader[3]) + _CLEAR
    near = [box for box in boxes if box[1] < bottom and top < box[3]]

    def is_free(points: Sequence[Point]) -> bool:
        return not any(
            left < max(a[0], b[0])
            and min(a[0], b[0]) < right
            and upper < max(a[1], b[1])
            and min(a[1], b[1]) < lower
            for a, b in pairwise(points)
            for left, upper, right, lower in near
        )

    def detour(lane: float) -> float:
        return abs(2 * lane - writer[0] - writer[2]) + abs(2 * lane - reader[0] - reader[2])

    lanes = {lane for left, _, right, _ in near for lane in (left - _CLEAR, right + _CLEAR)}
    for lane in sorted(sorted(lanes, reverse=True), key=detour)[:_MOST_LANES]:
        out, back = (next(filter(is_free, _legs(box, lane)), None) for box in (writer, reader))
        if out and back and is_free([out[-1], back[-1]]):
            return out + back[::-1]
    return []


def _legs(box: Area, lane: float) -> Iterator[list[Point]]:
    """From the box to the lane: out of its side, or past its neighbours. Above them are no labels."""
    left, top, right, bottom = box
    if left < lane < right:
        return
    side, way = (right, 1) if lane > right else (left, -1)
    middle, corner = top + SIZE["header"] / 2, side - way * _CLEAR
    yield [(side, middle), (lane, middle)]
    for edge, past in (top, top - _CLEAR), (bottom, bottom + _CLEAR):
        yield [(corner, edge), (corner, past), (lane, past)]
