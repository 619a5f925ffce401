"""A graph, a group or a diff in Graphviz's language."""

from collections.abc import Collection
from itertools import count
from typing import TYPE_CHECKING

from explorer.ir.graph import Graph
from explorer.ir.records import ValueId
from explorer.view.export.colours import Palette
from explorer.view.export.picture import closed_boxes, open_groups
from explorer.view.export.svg import SIDE_COLOURS, SIGNS, printable
from explorer.view.frame import Frame
from explorer.view.layout.boxes import Box, group_box, item_box, signal_name
from explorer.view.layout.groups import Group
from explorer.view.layout.wiring import BEFORE, CONTROL, Item, Sides
from explorer.view.queries.quantized import edge_note
from explorer.view.style import shorten
from explorer.view.symbols import legend, spelling

if TYPE_CHECKING:
    from graphviz import Digraph


_LONGEST_TOOLTIP = 400


def to_graphviz(graph: Graph) -> "Digraph":
    """Every op as a node, in clusters by group. Constants are lines in the label of what reads them."""
    frame = Frame(graph)
    return draw_dot(frame, frame.root, open_groups(frame, frame.root), Palette())


def draw_dot(
    frame: Frame, top: Group, opened: Collection[str], palette: Palette, sideways: bool = False
) -> "Digraph":
    palette.fit(closed_boxes(frame, top, opened))
    writer = _Writer(frame, palette)
    if sideways:
        writer.dot.graph_attr["rankdir"] = "LR"
    writer.add_boxes(top, opened)
    writer.add_edges()
    if entries := legend(frame.before, frame.after, among=writer.labels):
        writer.dot.attr(label=_label(*(f"{name}  {meaning}" for name, meaning in entries)))
    return writer.dot


def _label(*lines: str) -> str:
    from graphviz import nohtml

    # Graphviz reads backslashes, entities and a label in angle brackets as markup.
    plain = (printable(line).replace("\\", "\\\\").replace("&", "&amp;") for line in lines if line)
    text: str = nohtml("\\n".join(plain))
    return text


class _Writer:
    def __init__(self, frame: Frame, palette: Palette) -> None:
        from graphviz import Digraph

        self._frame, self._palette = frame, palette
        self._colours = colours = palette.colours
        self._names: dict[Item, str] = {}  # Of the node that stands for each item.
        self._serial = count()
        self.labels: set[str] = set()  # Of the edges.
        font = {"fontname": "Helvetica", "fontsize": "10", "fontcolor": colours["ink"]}
        self.dot = Digraph(
            graph_attr={**font, "bgcolor": colours["paper"], "labeljust": "l", "color": colours["border"]},
            node_attr={**font, "shape": "box", "style": "rounded,filled", "height": "0.3"},
            edge_attr={**font, "color": colours["edge"], "fontcolor": colours["muted"], "arrowsize": "0.6"},
        )

    def add_boxes(self, top: Group, opened: Collection[str]) -> None:
        """Clusters are written as lines: the library's own nest by recursion, and copy at every level."""
        stack = [(top, iter(top.children))]
        while stack:
            group, children = stack[-1]
            child = next(children, None)
            if child is None:
                stack.pop()
                self.dot.body += ["\t}\n"] if stack else []
            elif not isinstance(child, Group):
                self._add_node([child], item_box(self._frame, child, group.depth))
            else:
                box = group_box(self._frame, child)
                # A function that is called twice is drawn once.
                is_open = child.key in opened and not (child.members and child.members[0] in self._names)
                if not is_open or child.node is not None:
                    self._add_node(child.outer_items, box)
                if is_open:
                    self.dot.body.append(f"\tsubgraph cluster_{next(self._serial)} {{\n")
                    self.dot.attr(label=_label(box.title, box.role))
                    stack.append((child, iter(child.children)))

    def _add_node(self, items: list[Item], box: Box) -> None:
        fill, ink, border = self._palette.header(box)
        mark = box.mark
        rows = [f"{row.name} {row.text}" for row in box.rows if row.text]
        rows.append(self._palette.amount_label(box))
        text = _label(f"{SIGNS[mark]} {box.title}" if mark else box.title, box.role, box.sub, *rows)
        look = {"color": self._colours[mark], "penwidth": "2.5"} if mark else {"color": border}
        if box.item is not None and box.item >= 0:
            look["tooltip"] = _label(shorten(self._frame.outline.name(box.item), _LONGEST_TOOLTIP))
        name = f"n{next(self._serial)}"
        self._names |= dict.fromkeys(items, name)
        self.dot.node(name, text, fillcolor=fill, fontcolor=ink, **look)

    def add_edges(self) -> None:
        frame, names = self._frame, self._names
        edges: dict[tuple[str, str, ValueId], Sides] = {}
        for item, name in list(names.items()):
            for source, value, sides in frame.outline.wiring.links[item]:
                if source not in names:  # It comes from outside the group.
                    self._add_node([source], Box("terminal", signal_name(frame, (source, value))))
                if names[source] != name:
                    edges[names[source], name, value] = edges.get((names[source], name, value), 0) | sides
        for (start, end, value), sides in edges.items():
            graph = frame.before if sides == BEFORE else frame.after
            look = {"style": "dashed"} if sides == BEFORE or value == CONTROL else {}
            if sides in SIDE_COLOURS:
                look["color"] = self._colours[SIDE_COLOURS[sides]]
            text = "" if value == CONTROL else spelling(graph).label(graph.type(value))
            self.labels.add(text)
            if value != CONTROL and frame.outline.quantizes:
                text = f"{text} {edge_note(graph, value)}".strip()
            self.dot.edge(start, end, _label(text), **look)
