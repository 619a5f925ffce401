"""A still picture as SVG, in the page's style."""

import re
from collections.abc import Collection, Mapping
from html import escape
from itertools import pairwise
from typing import Literal

from explorer.ir.dtypes import Array
from explorer.view.boxes import Box
from explorer.view.frame import Frame
from explorer.view.groups import Group
from explorer.view.labels import state_labels
from explorer.view.picture import Point, Sheet, lay_out
from explorer.view.scenes import Net
from explorer.view.style import SIZE, STYLE, text_width
from explorer.view.wiring import AFTER, BEFORE, CONTROL

Theme = Literal["light", "dark"]

_NOT_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")
SIGNS = {"added": "+", "removed": "−", "changed": "~", "refined": "◆"}
_MARGIN = 10


def printable(text: str) -> str:
    return _NOT_XML.sub("\ufffd", text)


def draw_svg(
    frame: Frame,
    top: Group,
    opened: Collection[str],
    state: Mapping[str, Array | None],
    theme: Theme = "light",
) -> tuple[str, int, int]:
    """The picture, with its width and height."""
    sheet, pen = lay_out(frame, top, opened), _Pen(theme, state_labels(state))
    pending = [(sheet, (float(_MARGIN), float(_MARGIN)), 0)]
    for each, corner, depth in pending:
        pending += [(inner, place, depth + 1) for inner, place in pen.sheet(each, corner, depth)]
    pen.variable_links()
    width, height = sheet.width + 2 * _MARGIN, sheet.height + 2 * _MARGIN
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
        f' viewBox="0 0 {width} {height}" font-family="{STYLE["font"]}" font-size="{SIZE["small"]}">'
        f"<title>{escape(printable(frame.after.header.title))}</title>"
        f'<rect width="100%" height="100%" fill="{pen.colours["paper"]}"/>{"".join(pen.parts)}</svg>'
    )
    return svg, width, height


def mix(colour: str, ground: str, share: float) -> str:
    pairs = zip(bytes.fromhex(colour[1:]), bytes.fromhex(ground[1:]), strict=True)
    return "#" + bytes(round(ours * share + theirs * (1 - share)) for ours, theirs in pairs).hex()


def header_colours(box: Box, colours: dict[str, str]) -> tuple[str, str, str]:
    """Fill, text and border."""
    if box["kind"] == "terminal":
        return colours["ink"], colours["paper"], colours["ink"]
    if "category" not in box:
        return colours["group"], colours["ink"], colours["border"]
    colour = STYLE["categories"][box["category"]]
    if box["category"] in STYLE["solid"]:
        return colour, "#ffffff", colour
    return mix(colour, colours["card"], 0.22), colours["ink"], mix(colour, colours["card"], 0.7)


class _Pen:
    def __init__(self, theme: Theme, variables: Mapping[str, str]) -> None:
        self.colours: dict[str, str] = STYLE[theme]
        self.variables = variables
        self.variable_ends: dict[tuple[str, bool], tuple[float, float, int]] = {}
        self.parts: list[str] = []

    def rect(
        self, corner: Point, size: Point, radius: float, fill: str, stroke: str = "none", more: str = ""
    ) -> None:
        self.parts.append(
            f'<rect x="{corner[0]:.1f}" y="{corner[1]:.1f}" width="{size[0]:.1f}" height="{size[1]:.1f}"'
            f' rx="{radius:g}" fill="{fill}" stroke="{stroke}"{more}/>'
        )

    def text(self, text: str, x: float, y: float, fill: str, *styles: str) -> None:
        if text:
            attributes = "".join(_TEXT_STYLES[style] for style in styles if style)
            content = escape(printable(text))
            self.parts.append(
                f'<text x="{x:.1f}" y="{y + 3.7:.1f}" fill="{fill}"{attributes}>{content}</text>'
            )

    def sheet(self, sheet: Sheet, corner: Point, depth: int) -> list[tuple[Sheet, Point]]:
        """Returns the open groups, whose insides are still to be drawn."""
        colours = self.colours

        def at(point: Point) -> Point:
            return corner[0] + point[0], corner[1] + point[1]

        for box, place, inner in sheet.boxes:
            if inner:
                ground = colours["paper" if depth % 2 else "frame"]
                self.rect(at(place), (box["w"], box["h"]), 8, ground, header_colours(box, colours)[2])
                self.text(box["title"], at(place)[0] + 12, at(place)[1] + 14, colours["ink"], "title")
        for net, sides, points in sheet.wires:
            self.wire(net, sides, [at(point) for point in points])
        for net, place, room in sheet.labels:
            self.label(net, *at(place), room, colours["frame" if depth % 2 else "paper"])
        for box, place, inner in sheet.boxes:
            if not inner:
                self.box(box, *at(place))
            if not inner or "item" in box:
                self.marks(box, *at(place))
        return [(inner, at(place)) for _, place, inner in sheet.boxes if inner]

    def wire(self, net: Net, sides: int, points: list[Point]) -> None:
        role = {BEFORE: "removed", AFTER: "added"}.get(sides, "refined" if "was" in net else "edge")
        dash = ' stroke-dasharray="4 3"' if sides == BEFORE or net["values"][0] == CONTROL else ""
        path = f"M{points[0][0]:.1f} {points[0][1]:.1f}"
        for (x0, y0), (x, y) in pairwise(points):
            if x0 != x:
                late, early = y - (y - y0) * 0.3, y0 + (y - y0) * 0.2
                path += f"C{x0:.1f} {late:.1f} {x:.1f} {early:.1f} {x:.1f} {y - 5:.1f}"
            path += f"V{y:.1f}"
        colour, (x, y) = self.colours[role], points[-1]
        self.parts.append(f'<path d="{path}" fill="none" stroke="{colour}"{dash}/>')
        self.parts.append(f'<path d="M{x:.1f} {y:.1f}l-3 -5.5h6z" fill="{colour}"/>')

    def label(self, net: Net, x: float, y: float, room: float, ground: str) -> None:
        lines = [
            (net.get("was", ""), "muted", "struck"),
            (net["label"], "refined" if "was" in net else "muted", ""),
        ]
        lines.append((f"↳ {net['stubs']:,}" if "stubs" in net else "", "accent", ""))
        for line, (whole, role, style) in enumerate([each for each in lines if each[0]][:2]):
            if text := _fitted(whole, room):
                self.rect((x + 4, y + 5 + 12 * line), (text_width(text, SIZE["small"]), 10), 0, ground)
                self.text(text, x + 5, y + 10 + 12 * line, self.colours[role], style)

    def box(self, box: Box, x: float, y: float) -> None:
        colours, kind, w, h = self.colours, box["kind"], box["w"], box["h"]
        if kind in ("in", "out"):
            self.rect((x, y), (w, h), h / 2, colours["paper"], colours["border"])
            return self.text(box["title"], x + w / 2, y + h / 2, colours["muted"], "middle")
        fill, ink, border = header_colours(box, colours)
        if "variable" in box:
            self.variable_ends[box["variable"]] = x, y + SIZE["header"] / 2, w
        head = SIZE[{"group": "groupHeader", "op": "header", "terminal": "pill"}[kind]]
        radius = {"group": 8, "op": 5, "terminal": head / 2}[kind]
        for offset in (6, 3) if "stacked" in box else ():
            self.rect((x + offset, y + offset), (w, h), radius, colours["group"], border)
        self.rect((x, y), (w, h), radius, fill, border)
        left, right, soft = x + SIZE["inset"], x + w - SIZE["inset"], mix(ink, fill, 0.7)
        struck = "struck" if box.get("sides") == BEFORE else ""
        if kind == "group":
            self.text(box["title"], left, y + 13, ink, "title", struck)
            self.text(f"{box['count']:,}", right, y + 13, soft, "end")
            self.text(box["sub"], left, y + 29, soft)
        else:
            centred = "sub" not in box and "rows" not in box
            self.text(
                box["title"],
                x + w / 2 if centred else left,
                y + head / 2,
                ink,
                "title",
                struck,
                "middle" * centred,
            )
            self.text(box.get("sub", ""), right, y + head / 2, soft, "end")
        if "rows" in box:
            self.rect((x + 0.5, y + head), (w - 1, h - head - 0.5), 4.5, colours["card"])
            self.rect((x + 0.5, y + head), (w - 1, 5), 0, colours["card"])
        for line, row in enumerate(box.get("rows", ())):
            level = y + head + 2 + (line + 0.5) * SIZE["row"]
            role = {BEFORE: "removed", AFTER: "added"}.get(row.get("sides", 0))
            struck = "struck" if role == "removed" else ""
            if row["kind"] == "stub":
                self.text(f"↳ {row['text']}", left, level, colours[role or "accent"], struck)
            else:
                text = (
                    self.variables.get(box["variable"][0], "") if row["kind"] == "variable" else row["text"]
                )
                self.text(row["name"], left, level, colours[role or "muted"], struck)
                self.text(text, right, level, colours[role or "ink"], "end", struck)
        return None

    def variable_links(self) -> None:
        """From each Assign round to its ReadValue, on the side where the Assign lies."""
        colour = STYLE["categories"]["state"]
        for (name, writes), (x0, y0, w0) in self.variable_ends.items():
            if writes and (name, False) in self.variable_ends:
                x, y, w = self.variable_ends[name, False]
                way = 1 if x0 + w0 / 2 >= x + w / 2 else -1
                x0, x = (x0 + w0, x + w) if way > 0 else (x0, x)
                bulge = way * (max(x0 * way, x * way) + 30)
                path = f"M{x0:.1f} {y0:.1f}C{bulge:.1f} {y0:.1f} {bulge:.1f} {y:.1f} {x:.1f} {y:.1f}"
                self.parts.append(f'<path d="{path}" fill="none" stroke="{colour}" stroke-dasharray="5 4"/>')
                self.parts.append(f'<path d="M{x:.1f} {y:.1f}l{5.5 * way} -3v6z" fill="{colour}"/>')

    def marks(self, box: Box, x: float, y: float) -> None:
        tags = [
            (f"{SIGNS[role]}{count:,}", role)
            for role, count in zip(SIGNS, box.get("changes", ()), strict=False)
            if count
        ]
        own = [(SIGNS[box["mark"]], box["mark"])] if "mark" in box else []
        for text, role in own + [("!", "problem")] * ("problems" in box):
            dash = ' stroke-dasharray="4 3"' * (role == "removed")
            size = box["w"] + 3, box["h"] + 3
            self.rect((x - 1.5, y - 1.5), size, 7, "none", self.colours[role], f' stroke-width="1.6"{dash}')
            tags.append((text, role))
        right = x + box["w"] + 5
        for text, role in reversed(tags):
            width = max(14, text_width(text, SIZE["small"]) + 8)
            right -= width + 2
            self.rect((right, y - 9), (width, 14), 7, self.colours[role], self.colours["paper"])
            self.text(text, right + width / 2, y - 2, self.colours["paper"], "middle")


_TEXT_STYLES = {
    "title": f' font-size="{SIZE["title"]}" font-weight="600"',
    "struck": ' text-decoration="line-through"',
    "middle": ' text-anchor="middle"',
    "end": ' text-anchor="end"',
}


def _fitted(text: str, room: float) -> str:
    """The names of symbols give way first. A shape is never cut, which would show other numbers."""
    shorter = (re.sub(rf"(?<![\w.])([^\W\d][\w.]{{{kept}}})[\w.]{{3,}}", r"\1…", text) for kept in (7, 2))
    return next((each for each in (text, *shorter) if text_width(each, SIZE["small"]) <= room), "")
