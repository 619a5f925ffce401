"""Where the labels of a still picture's edges go: beside their own wire, and over nothing else."""

import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice, pairwise
from typing import Literal, NamedTuple, TypeAlias

from explorer.view.labels import without_formulas
from explorer.view.layout.scenes import Net
from explorer.view.style import SIZE, text_width

Point: TypeAlias = tuple[float, float]
Area: TypeAlias = tuple[float, float, float, float]  # Left, top, right, bottom.
Role: TypeAlias = Literal["type", "old type", "new type", "stubs"]
Line: TypeAlias = tuple[str, Role]
_Spot: TypeAlias = tuple[float, float, int]  # A point of a wire, and 1 if a second line goes below, -1 above.

ARROW = 5  # The length of an arrow's head.
_LINE = 12
_HALF_LETTER = 4.5
_WIDEST = 260
_OWN_GAP, _OTHER_GAP = 5, 10  # Unequal, so that it is plain which wire a label belongs to.
_FARTHEST = 24  # How far a label may stand off where its own wire bends under it.
_MOST_SPOTS = 8
_ALONG_A_BEND = 0, 0.12, 0.25, 0.5, 0.75, 0.88, 1
_SYMBOL = re.compile(r"(?<![\w.])[^\W\d][\w.]*")


class Caption(NamedTuple):
    text: str
    role: Role
    x: float  # Of the end that is next to the wire.
    y: float
    way: int  # 1 if it runs to the right from there, -1 to the left.

    @property
    def area(self) -> Area:
        left, right = sorted((self.x, self.x + self.way * text_width(self.text, SIZE["small"])))
        return left, self.y - _HALF_LETTER, right, self.y + _HALF_LETTER


def bend(start: Point, stop: Point) -> tuple[Point, Point, Point]:
    """The rest of a cubic curve from `start`. It crosses half way down, to leave room above and below."""
    (x0, y0), (x, y) = start, stop
    return (x0, y - (y - y0) * 0.3), (x, y0 + (y - y0) * 0.2), (x, y - ARROW)


def place_captions(
    labelled: Sequence[tuple[Net, list[list[Point]]]], wires: Iterable[list[Point]], boxes: Iterable[Area]
) -> list[Caption]:
    """Each net comes with its own wires. One whose label fits nowhere goes without."""
    wanted = [(lines, _spots(own)) for net, own in labelled if (lines := _lines(net))]
    taken = _Taken(
        {y + _LINE * line for _, spots in wanted for _, y, onward in spots for line in (0, onward)}
    )
    for area in chain(boxes, *map(_wire_areas, wires)) if wanted else ():
        taken.add(area)
    captions: list[Caption] = []
    for lines, spots in wanted:
        tries = (
            _beside(taken, said, spot, way) for said in _wordings(lines) for spot in spots for way in (1, -1)
        )
        for caption in next(filter(None, tries), []):
            taken.add(caption.area)
            captions.append(caption)
    return captions


def _lines(net: Net) -> list[Line]:
    lines: list[Line] = [
        (net.was or "", "old type"),
        (net.label, "type" if net.was is None else "new type"),
        (f"↳ {net.stubs:,}" if net.stubs else "", "stubs"),
    ]
    return [line for line in lines if line[0]][:2]


def _wordings(lines: list[Line]) -> Iterator[list[Line]]:
    """Ever shorter. Names and formulas give way; a number or an axis never does, which would mislead."""
    yield lines
    for letters in 12, 8, 3:
        short = [(_SYMBOL.sub(partial(_cut_name, letters), text), role) for text, role in lines]
        yield short
    yield [(without_formulas(text), role) for text, role in short]
    if len(lines) > 1:
        yield from _wordings([next(line for line in lines if line[1] != "old type")])


def _cut_name(letters: int, name: re.Match[str]) -> str:
    """A number at its end stays: it tells input_0 from input_1."""
    word = name[0].rstrip("0123456789")
    return name[0] if len(word) <= letters + 2 else f"{word[:letters]}…{name[0][len(word) :]}"


def _spots(wires: list[list[Point]]) -> list[_Spot]:
    """Best first: where the net starts, along its upright stretches, and where it ends."""
    (x, y), clear = wires[0][0], _HALF_LETTER + 3
    upright = (
        (x0, y0 + _LINE, 1)
        for points in wires
        for (x0, y0), (x1, y1) in pairwise(points)
        if x0 == x1 and y1 - y0 > _LINE
    )
    ends = [(points[-1][0], points[-1][1] - clear, -1) for points in wires[:_MOST_SPOTS]]
    return [(x, y + clear, 1), *islice(upright, _MOST_SPOTS), *ends]


def _wire_areas(points: list[Point]) -> Iterator[Area]:
    for (x0, y0), (x1, y1) in pairwise(points):
        if x0 == x1:
            yield x0, y0, x1, y1
            continue
        (_, a), (_, b), (_, c) = bend((x0, y0), (x1, y1))
        along = [
            (
                x0 + (x1 - x0) * t * t * (3 - 2 * t),
                (1 - t) ** 3 * y0 + 3 * t * (1 - t) * (a + t * (b - a)) + t**3 * c,
            )
            for t in _ALONG_A_BEND
        ]
        for (xa, ya), (xb, yb) in pairwise([*along, (x1, y1)]):
            yield min(xa, xb), ya, max(xa, xb), yb


class _Taken:
    """At each height where a line of text may go, the stretches that something else has."""

    def __init__(self, heights: Iterable[float]) -> None:
        self._heights = sorted(heights)
        self._stretches: dict[float, list[tuple[float, float]]] = {height: [] for height in self._heights}

    def add(self, area: Area) -> None:
        left, top, right, bottom = area
        first = bisect_right(self._heights, top - _HALF_LETTER)
        for height in self._heights[first : bisect_left(self._heights, bottom + _HALF_LETTER)]:
            self._stretches[height].append((left, right))

    def free(self, x: float, heights: Iterable[float], way: int) -> tuple[float, float]:
        """Going one way from a wire at `x`: at what distances the first free room begins and ends."""
        ahead = sorted(
            (left - x, right - x) if way > 0 else (x - right, x - left)
            for height in heights
            for left, right in self._stretches[height]
            if (right >= x if way > 0 else left <= x)
        )
        start = 0.0
        for near, far in ahead:
            if near > start + 0.5:
                return start, near
            start = max(start, far)
        return start, math.inf


def _beside(taken: _Taken, lines: list[Line], spot: _Spot, way: int) -> list[Caption] | None:
    x, y, onward = spot
    heights = sorted(y + _LINE * onward * line for line in range(len(lines)))
    width = max(text_width(text, SIZE["small"]) for text, _ in lines)
    if width > _WIDEST:
        return None
    start, end = taken.free(x, heights, way)
    if start > _FARTHEST or start + _OWN_GAP + width + _OTHER_GAP > end:
        return None
    return [
        Caption(text, role, x + way * (start + _OWN_GAP), height, way)
        for (text, role), height in zip(lines, heights, strict=True)
    ]
