"""The colours of a picture's boxes: by what they do, or by an overlay."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

from explorer.session.measurements import Overlay
from explorer.view.layout.boxes import Box
from explorer.view.queries.overlays import scale
from explorer.view.style import STYLE

Theme = Literal["light", "dark"]

HEAT: list[str] = STYLE["heat"]


@lru_cache(maxsize=256)
def mix(colour: str, ground: str, share: float) -> str:
    pairs = zip(bytes.fromhex(colour[1:]), bytes.fromhex(ground[1:]), strict=True)
    return "#" + bytes(round(ours * share + theirs * (1 - share)) for ours, theirs in pairs).hex()


class Palette:
    def __init__(self, theme: Theme = "light", overlay: Overlay | None = None) -> None:
        self.colours: dict[str, str] = STYLE[theme]
        self.overlay = overlay or Overlay("", {})
        self.scale = overlay and scale(list(overlay.amounts.values()), overlay.unit)
        self._nodes = sorted(self.overlay.amounts)

    def fit(self, closed: Iterable[Box]) -> None:
        """Spread the colours over the boxes that the picture has."""
        if self.scale:
            self.scale = scale(
                [amount for box in closed if (amount := self._total(box)) is not None], self.overlay.unit
            )

    def header(self, box: Box) -> tuple[str, str, str]:
        """Fill, text and border."""
        colours = self.colours
        if box.kind == "terminal":
            return colours["ink"], colours["paper"], colours["ink"]
        if self.scale:
            if (amount := self._amount(box)) is None:
                return colours["card"], colours["muted"], colours["border"]
            level = min(int(self.scale.share(amount) * len(HEAT)), len(HEAT) - 1)
            return HEAT[level], "#ffffff" if level > 3 else STYLE["light"]["ink"], colours["border"]
        if not box.category:
            return colours["group"], colours["ink"], colours["border"]
        colour = STYLE["categories"][box.category]
        if box.category in STYLE["solid"]:
            return colour, "#ffffff", colour
        return mix(colour, colours["card"], 0.22), colours["ink"], mix(colour, colours["card"], 0.7)

    def amount_label(self, box: Box) -> str:
        return "" if (amount := self._amount(box)) is None else self.quantity(amount)

    def quantity(self, amount: float) -> str:
        """1234567 as "1.23 M", or as "1.23 MB"."""
        rounded = float(f"{amount:.3g}")  # First, or 999,999 would be "1000 k".
        least, most = (-2, 0) if self.overlay.unit == "s" else (0, 5)
        power = max(least, min(most, int(math.log10(abs(rounded) or 1) // 3)))
        return f"{rounded / 1000**power:g} {'µm kMGTP'[power + 2].strip()}{self.overlay.unit}".strip()

    def _amount(self, box: Box) -> float | None:
        """A logarithmic scale has no place for 0."""
        total = self._total(box) if self.scale else None
        return None if self.scale and self.scale.logarithmic and not total else total

    def _total(self, box: Box) -> float | None:
        """Over all that the box stands for."""
        nodes, own = self._nodes, [] if box.item is None else [box.item, *box.hosted]
        ranges = box.items or [end for item in own for end in (item, item)]
        amounts = [
            self.overlay.amounts[node]
            for first, last in zip(ranges[::2], ranges[1::2], strict=True)
            for node in nodes[bisect_left(nodes, first) : bisect_right(nodes, last)]
        ]
        return (sum if self.overlay.combine == "sum" else max)(amounts) if amounts else None
