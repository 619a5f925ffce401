"""The labels of a still picture's edges, each beside the start of its wire.

`x` runs across the flow and `y` with it, so that one piece of code serves both directions.
"""

from typing import Literal, NamedTuple, TypeAlias

from explorer.view.layout.scenes import Net
from explorer.view.style import SIZE, text_width

Point: TypeAlias = tuple[float, float]
Area: TypeAlias = tuple[float, float, float, float]  # Left, top, right, bottom.
Role: TypeAlias = Literal["type", "old type", "new type", "stubs"]

ARROW = 5  # The length of an arrow's head.
_HALF_LETTER = 4.5
_ABOVE_THE_WIRE = 2
_CLEAR_OF_THE_BOX = 8


class Caption(NamedTuple):
    text: str
    role: Role
    x: float  # Of the end that is next to the wire.
    y: float
    way: int  # 1 if it runs to the right from there, -1 to the left.
    sideways: bool = False  # It runs with the flow, from `y`.

    @property
    def area(self) -> Area:
        width = text_width(self.text, SIZE["small"])
        if self.sideways:
            return self.x - _HALF_LETTER, self.y, self.x + _HALF_LETTER, self.y + width
        left, right = sorted((self.x, self.x + self.way * width))
        return left, self.y - _HALF_LETTER, right, self.y + _HALF_LETTER


def bend(start: Point, stop: Point) -> tuple[Point, Point, Point]:
    """The rest of a cubic curve from `start`. It crosses half way down, to leave room above and below."""
    (x0, y0), (x, y) = start, stop
    return (x0, y - (y - y0) * 0.3), (x, y0 + (y - y0) * 0.2), (x, y - ARROW)


def captions_of(net: Net, x: float, y: float, sideways: bool) -> list[Caption]:
    """Of a net whose wire starts here."""
    lines: list[tuple[str, Role]] = [
        (net.was or "", "old type"),
        (net.label, "type" if net.was is None else "new type"),
        (f"↳ {net.stubs:,}" if net.stubs else "", "stubs"),
        (net.note, "type"),
    ]
    said = [line for line in lines if line[0] and net.side][:2]
    if sideways:
        first = x + _ABOVE_THE_WIRE if net.side > 0 else x - _ABOVE_THE_WIRE - SIZE["labelLine"] * len(said)
        return [
            Caption(text, role, first + SIZE["labelLine"] * (at + 0.5), y + _CLEAR_OF_THE_BOX, 1, True)
            for at, (text, role) in enumerate(said)
        ]
    return [
        Caption(text, role, x + net.side * SIZE["labelGap"], y + SIZE["labelLine"] * (at + 1) - 1, net.side)
        for at, (text, role) in enumerate(said)
    ]


def sideways_reach(net: Net) -> float:
    """From its wire to the far side of its label, where that lies along the wire."""
    areas = [caption.area for caption in captions_of(net, 0, 0, sideways=True)]
    return max((max(-left, right) + SIZE["labelMargin"] / 3 for left, _, right, _ in areas), default=0)
