"""A still picture in the page's style, as SVG and rendered to PNG."""

import math
import re
import sys
from collections.abc import Collection, Mapping, Sequence
from html import escape
from itertools import pairwise
from typing import NamedTuple

from msgspec.structs import replace

from explorer.ir.dtypes import Array
from explorer.support.errors import ExplorerError
from explorer.view.export.captions import ARROW, Area, Point, bend
from explorer.view.export.colours import HEAT, Palette, mix
from explorer.view.export.picture import closed_boxes
from explorer.view.export.sheets import STACK_DEPTH, TAG_RISE, Placed, Sheet, Wire, lay_out
from explorer.view.export.variable_links import link_route
from explorer.view.frame import Frame
from explorer.view.labels import state_labels
from explorer.view.layout.boxes import Box, BoxRow, title_width
from explorer.view.layout.groups import Group
from explorer.view.layout.wiring import AFTER, BEFORE, CONTROL
from explorer.view.style import SIZE, STYLE, text_width
from explorer.view.symbols import Entry, legend

SIGNS = {"added": "+", "removed": "−", "changed": "~", "refined": "◆"}
SIDE_COLOURS = {BEFORE: "removed", AFTER: "added"}
_CAPTION_COLOURS = {"type": "muted", "old type": "muted", "new type": "refined", "stubs": "accent"}
_NOT_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")
_MARGIN = 10
_LEAST_LEGEND = 360
_TITLE = f' font-size="{SIZE["title"]}" font-weight="600"'
_STRUCK = ' text-decoration="line-through"'
_CENTRED = ' text-anchor="middle"'
_FROM_RIGHT = ' text-anchor="end"'
_DASHED = ' stroke-dasharray="4 3"'
# What image viewers will open.
_MOST_PIXELS = 60e6
_LONGEST_SIDE = 32_000
_LEAST_ZOOM = 0.4


class Drawing(NamedTuple):
    svg: str
    width: int
    height: int


def printable(text: str) -> str:
    return _NOT_XML.sub("\ufffd", text)


def draw_svg(
    frame: Frame,
    top: Group,
    opened: Collection[str],
    state: Mapping[str, Array | None],
    palette: Palette,
    sideways: bool = False,
) -> Drawing:
    sheet, pen = lay_out(frame, top, opened, sideways), _Pen(palette, state_labels(state), sideways)
    palette.fit(closed_boxes(frame, top, opened))
    legend_width, legend_height = pen.legend()
    pending = [(sheet, *pen.turned((_MARGIN, _MARGIN + legend_height)), 0)]
    for each, x, y, depth in pending:
        x -= each.left
        pen.sheet(each, x, y, depth)
        pending += [(inside, x + dx, y + dy, depth + 1) for _, dx, dy, inside in each.boxes if inside]
    pen.variable_links()
    width, height = map(round, pen.turned((sheet.width, sheet.height)))
    width, height = max(width, legend_width), _MARGIN + legend_height + height
    labels = {caption.text for each, *_ in pending for caption in each.captions}
    entries = legend(frame.before, frame.after, among=labels)
    width, height = (size + _MARGIN for size in pen.symbols(entries, width, height))
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
        f' viewBox="0 0 {width} {height}" font-family="{STYLE["font"]}" font-size="{SIZE["small"]}">'
        f"<title>{escape(printable(frame.after.header.title))}</title>"
        f'<rect width="100%" height="100%" fill="{pen.colours["paper"]}"/>{"".join(pen.parts)}</svg>'
    )
    return Drawing(svg, width, height)


class _Pen:
    def __init__(self, palette: Palette, variables: Mapping[str, str], sideways: bool) -> None:
        self.palette, self.colours = palette, palette.colours
        self.variables = variables
        self.sideways = sideways
        self.areas: list[tuple[Box, Area]] = []  # Of the closed boxes, in the coordinates of the flow.
        self.label_areas: list[Area] = []
        self.parts: list[str] = []

    def turned(self, point: Point) -> Point:
        """From the coordinates of the flow to those of the picture, or back."""
        return (point[1], point[0]) if self.sideways else point

    def spelt(self, *points: Point) -> str:
        """Points of the flow, for a path."""
        return " ".join("{:.1f} {:.1f}".format(*self.turned(point)) for point in points)

    def rect(
        self, corner: Point, size: Point, radius: float, fill: str, stroke: str = "none", more: str = ""
    ) -> None:
        self.parts.append(
            f'<rect x="{corner[0]:.1f}" y="{corner[1]:.1f}" width="{size[0]:.1f}" height="{size[1]:.1f}"'
            f' rx="{radius:g}" fill="{fill}" stroke="{stroke}"{more}/>'
        )

    def text(self, text: str, x: float, y: float, fill: str, style: str = "") -> None:
        """`y` is the middle of the letters."""
        if text:
            content = escape(printable(text))
            self.parts.append(f'<text x="{x:.1f}" y="{y + 3.7:.1f}" fill="{fill}"{style}>{content}</text>')

    def legend(self) -> tuple[int, int]:
        """That of the overlay, in the top left corner. Returns the room that it takes."""
        if not (scale := self.palette.scale):
            return 0, 0
        title, step = self.palette.overlay.title + " (log)" * scale.logarithmic, 22
        width, muted = step * len(HEAT), self.colours["muted"]
        self.text(title, _MARGIN, _MARGIN + 6, self.colours["ink"], _TITLE)
        for level, colour in enumerate(HEAT):
            self.rect((_MARGIN + level * step, _MARGIN + 17), (step, 8), 0, colour)
        self.text(self.palette.quantity(scale.low), _MARGIN, _MARGIN + 34, muted)
        self.text(self.palette.quantity(scale.high), _MARGIN + width, _MARGIN + 34, muted, _FROM_RIGHT)
        overlay = self.palette.overlay
        sizes = ", ".join(f"{name} = {size:,}" for name, size in overlay.sizes.items())
        notes = [f"at {sizes}"] * bool(sizes) + [f"{overlay.unknown:,} not measured"] * bool(overlay.unknown)
        self.text(note := "; ".join(notes), _MARGIN, _MARGIN + 48, muted)
        widths = width, text_width(title, SIZE["title"]), text_width(note, SIZE["small"])
        return round(max(widths)), 58 if note else 44

    def symbols(self, entries: Sequence[Entry], width: int, top: int) -> tuple[int, int]:
        """The legend of short names, in lines below the graph. Returns its bottom right corner."""
        x, y, right = 0.0, top, float(width)
        for name, meaning in entries:
            indent = text_width(name, SIZE["small"]) + 6
            needed = indent + text_width(meaning, SIZE["small"])
            if y == top or x + needed > max(width, _LEAST_LEGEND):
                x, y = 0, y + SIZE["row"]
            self.text(name, _MARGIN + x, y - 5, self.colours["ink"], ' font-weight="600"')
            self.text(meaning, _MARGIN + x + indent, y - 5, self.colours["muted"])
            x, right = x + needed + 18, max(right, x + needed)
        return _MARGIN + math.ceil(right), y

    def sheet(self, sheet: Sheet, x: float, y: float, depth: int) -> None:
        """All but the insides of its open groups."""
        colours = self.colours
        boxes = []
        for box, dx, dy, inside in (each for each in sheet.boxes if not each.box.passing):
            upright = replace(box, w=box.h, h=box.w) if self.sideways else box
            boxes.append(Placed(upright, *self.turned((x + dx, y + dy)), inside))
            self.areas += [] if inside else [(box, (x + dx, y + dy, x + dx + box.w, y + dy + box.h))]
        for box, left, top, inside in boxes:
            if inside:
                ground = colours["paper" if depth % 2 else "frame"]
                border = colours["border"] if self.palette.scale else self.palette.header(box)[2]
                self.rect((left, top), (box.w, box.h), 8, ground, border)
                self.group_title(box, left + 12, top + 14, colours["ink"], colours["muted"])
        for wire in sheet.wires:
            self.wire(wire._replace(points=[(x + dx, y + dy) for dx, dy in wire.points]))
        self.label_areas += [each._replace(x=x + each.x, y=y + each.y).area for each in sheet.captions]
        for text, role, dx, dy, way, _ in sheet.captions:
            style = _STRUCK * (role == "old type") + _FROM_RIGHT * (way < 0)
            self.text(text, *self.turned((x + dx, y + dy)), colours[_CAPTION_COLOURS[role]], style)
        for box, left, top, inside in boxes:
            if not inside:
                (self.port if box.kind in ("in", "out") else self.box)(box, left, top)
            if not inside or box.item is not None:
                self.marks(box, left, top, "" if inside else self.palette.amount_label(box))

    def wire(self, wire: Wire) -> None:
        net, sides, points, has_tip = wire
        colour = self.colours[SIDE_COLOURS.get(sides, "edge" if net.was is None else "refined")]
        dash = _DASHED * (sides == BEFORE or net.values[0] == CONTROL)
        path = f"M{self.spelt(points[0])}"
        for start, stop in pairwise(points):
            if start[0] != stop[0]:
                path += f"L{self.spelt(start)}C{self.spelt(*bend(start, stop))}"
        self.parts.append(f'<path d="{path}L{self.spelt(points[-1])}" fill="none" stroke="{colour}"{dash}/>')
        if has_tip:
            self.tip(points[-1], (0, 1), colour)

    def tip(self, point: Point, way: Point, colour: str) -> None:
        (x, y), (dx, dy), length = point, way, ARROW + 0.5
        corners = ((x - length * dx + side * dy, y - length * dy + side * dx) for side in (-3, 3))
        self.parts.append(f'<path d="M{self.spelt(point, *corners)}z" fill="{colour}"/>')

    def group_title(self, box: Box, x: float, y: float, ink: str, soft: str) -> None:
        self.text(box.title, x, y, ink, _TITLE + _STRUCK * (box.sides == BEFORE))
        self.text(box.role, x + title_width(box) - text_width(box.role, SIZE["small"]), y, soft)

    def port(self, box: Box, x: float, y: float) -> None:
        w, h = box.w, box.h
        self.rect((x, y), (w, h), h / 2, self.colours["paper"], self.colours["border"])
        self.text(box.title, x + w / 2, y + h / 2, self.colours["muted"], _CENTRED)

    def box(self, box: Box, x: float, y: float) -> None:
        colours, kind, w, h = self.colours, box.kind, box.w, box.h
        fill, ink, border = self.palette.header(box)
        head = SIZE[{"group": "groupHeader", "op": "header", "terminal": "pill"}[kind]]
        radius = {"group": 8, "op": 5, "terminal": head / 2}[kind]
        for offset in (STACK_DEPTH, STACK_DEPTH / 2) if box.stacked else ():
            self.rect((x + offset, y + offset), (w, h), radius, colours["group"], border)
        self.rect((x, y), (w, h), radius, fill, border)

        left, right, soft = x + SIZE["inset"], x + w - SIZE["inset"], mix(ink, fill, 0.7)
        title = _TITLE + _STRUCK * (box.sides == BEFORE)
        if kind == "group":
            self.group_title(box, left, y + 13, ink, soft)
            self.text(f"{box.count:,}", right, y + 13, soft, _FROM_RIGHT)
            self.text(box.sub, left, y + 29, soft)
        elif box.sub or box.rows:
            self.text(box.title, left, y + head / 2, ink, title)
            self.text(box.sub, right, y + head / 2, soft, _FROM_RIGHT)
        else:
            self.text(box.title, x + w / 2, y + head / 2, ink, title + _CENTRED)

        if box.rows:
            self.rect((x + 0.5, y + head), (w - 1, h - head - 0.5), min(radius, 8) - 0.5, colours["card"])
            self.rect((x + 0.5, y + head), (w - 1, 8), 0, colours["card"])
        for line, row in enumerate(box.rows):
            if row.kind == "variable" and box.variable:
                row = BoxRow(row.kind, row.name, self.variables.get(box.variable[0], ""))
            self.row(row, left, right, y + head + 2 + (line + 0.5) * SIZE["row"])

    def row(self, row: BoxRow, left: float, right: float, y: float) -> None:
        side = SIDE_COLOURS.get(row.sides)
        struck = _STRUCK * (side == "removed")
        if row.kind == "stub":
            self.text(f"↳ {row.text}", left, y, self.colours[side or "accent"], struck)
        else:
            self.text(row.name, left, y, self.colours[side or "muted"], struck)
            self.text(row.text, right, y, self.colours[side or "ink"], _FROM_RIGHT + struck)

    def variable_links(self) -> None:
        """From each Assign round to its ReadValue. It spares labels too if it can."""
        colour, areas = STYLE["categories"]["state"], [area for _, area in self.areas]
        with_labels = areas + self.label_areas
        readers = {box.variable: area for box, area in self.areas if box.variable}
        for box, writer in self.areas:
            reader = readers.get((box.variable[0], False)) if box.variable and box.variable[1] else None
            routes = (link_route(writer, reader, each) for each in (with_labels, areas) if reader)
            if points := next(filter(None, routes), None):
                look = f'stroke="{colour}" stroke-dasharray="5 4" stroke-linejoin="round"'
                self.parts.append(f'<path d="M{self.spelt(*points)}" fill="none" {look}/>')
                (x0, y0), (x, y) = points[-2:]
                self.tip((x, y), ((x > x0) - (x < x0), (y > y0) - (y < y0)), colour)

    def marks(self, box: Box, x: float, y: float, amount: str) -> None:
        counts = zip(SIGNS, box.changes, strict=False)
        tags = [(f"{SIGNS[role]}{count:,}", role) for role, count in counts if count]
        own = [(SIGNS[box.mark], box.mark)] if box.mark else []
        for text, role in own + [("!", "problem")] * bool(box.problems):
            dash = _DASHED * (role == "removed")
            size = box.w + 3, box.h + 3
            self.rect((x - 1.5, y - 1.5), size, 7, "none", self.colours[role], f' stroke-width="1.6"{dash}')
            tags.append((text, role))
        tags += [(amount, "ink")] if amount else []
        right = x + box.w + 5
        for text, role in reversed(tags):
            width = max(14, text_width(text, SIZE["small"]) + 8)
            right -= width + 2
            self.rect((right, y - TAG_RISE), (width, 14), 7, self.colours[role], self.colours["paper"])
            self.text(text, right + width / 2, y - TAG_RISE + 7, self.colours["paper"], _CENTRED)


def png_zoom(drawing: Drawing) -> float:
    _, width, height = drawing
    return min(2, math.sqrt(_MOST_PIXELS / (width * height)), _LONGEST_SIDE / max(width, height))


def png_bytes(drawing: Drawing) -> bytes:
    (svg, width, height), zoom = drawing, png_zoom(drawing)
    if zoom < _LEAST_ZOOM:
        raise ExplorerError(
            f"{width:,} × {height:,} pixels is too large for a PNG: open fewer groups, or use SVG"
        )
    # Two bindings of one renderer. The faster has no wheels for Python 3.15.
    if sys.version_info >= (3, 15):
        from resvg_py import svg_to_bytes

        return svg_to_bytes(svg, zoom=zoom)
    from resvg import render, usvg

    options = usvg.Options.default()
    options.load_system_fonts()
    size = math.floor(width * zoom), math.floor(height * zoom)
    return render(usvg.Tree.from_str(svg, options), (zoom, 0, 0, 0, zoom, 0), bg_size=size)
