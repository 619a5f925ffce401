"""A graph, a group or a diff in Graphviz's language."""

from collections.abc import Collection
from itertools import count
from typing import TYPE_CHECKING

from explorer.ir.graph import Graph
from explorer.view.boxes import Box, group_box, item_box, signal_name
from explorer.view.frame import Frame
from explorer.view.groups import Group
from explorer.view.labels import type_label
from explorer.view.scenes import all_groups
from explorer.view.style import STYLE, shorten
from explorer.view.svg import SIGNS, Theme, header_colours, printable
from explorer.view.wiring import AFTER, BEFORE, CONTROL, Item

if TYPE_CHECKING:
    from graphviz import Digraph


_LONGEST_TOOLTIP = 400


def to_graphviz(graph: Graph) -> "Digraph":
    """Every op as a node, in clusters by group. Constants are lines in the label of what reads them."""
    frame = Frame(graph)
    return draw_dot(frame, frame.root, {group.key for group in all_groups(frame)})


def draw_dot(frame: Frame, top: Group, opened: Collection[str], theme: Theme = "light") -> "Digraph":
    import graphviz

    colours = STYLE[theme]

    def label(*lines: str) -> str:
        # Graphviz reads backslashes, entities and a label in angle brackets as markup.
        plain = (printable(line).replace("\\", "\\\\").replace("&", "&amp;") for line in lines if line)
        text: str = graphviz.nohtml("\\n".join(plain))
        return text

    def add_node(name: str, box: Box) -> None:
        fill, ink, border = header_colours(box, colours)
        mark = box.get("mark")
        rows = [f"{row['name']} {row['text']}" for row in box.get("rows", ()) if row["text"]]
        text = label(f"{SIGNS[mark]} {box['title']}" if mark else box["title"], box.get("sub", ""), *rows)
        look = {"color": colours[mark], "penwidth": "2.5"} if mark else {"color": border}
        if box.get("item", -1) >= 0:
            look["tooltip"] = label(shorten(frame.outline.name(box["item"]), _LONGEST_TOOLTIP))
        dot.node(name, text, fillcolor=fill, fontcolor=ink, **look)

    font = {"fontname": "Helvetica", "fontsize": "10", "fontcolor": colours["ink"]}
    dot = graphviz.Digraph(
        graph_attr={**font, "bgcolor": colours["paper"], "labeljust": "l", "color": colours["border"]},
        node_attr={**font, "shape": "box", "style": "rounded,filled", "height": "0.3"},
        edge_attr={**font, "color": colours["edge"], "fontcolor": colours["muted"], "arrowsize": "0.6"},
    )
    names: dict[Item, str] = {}
    serial = count()
    stack = [(top, iter(top.children))]
    while stack:
        group, children = stack[-1]
        child = next(children, None)
        name = f"n{next(serial)}"
        if child is None:
            stack.pop()
            dot.body += ["\t}\n"] if stack else []
        elif not isinstance(child, Group):
            names[child] = name
            add_node(name, item_box(frame, child, group.depth))
        else:
            box = group_box(frame, child)
            # A function that is called twice is drawn once.
            is_open = child.key in opened and not (child.members and child.members[0] in names)
            if not is_open or child.node is not None:
                names.update(dict.fromkeys(child.outer_items, name))
                add_node(name, box)
            if is_open:
                dot.body.append(f"\tsubgraph cluster_{name} {{\n")
                dot.attr(label=label(box["title"]))
                stack.append((child, iter(child.children)))

    edges: dict[tuple[str, str, int], int] = {}
    for item, name in list(names.items()):
        for source, value, sides in frame.outline.wiring.links[item]:
            if source not in names:  # It comes from outside the group.
                names[source] = f"n{next(serial)}"
                add_node(names[source], {"kind": "terminal", "title": signal_name(frame, (source, value))})
            if names[source] != name:
                edges[names[source], name, value] = edges.get((names[source], name, value), 0) | sides
    for (start, end, value), sides in edges.items():
        graph = frame.before if sides == BEFORE else frame.after
        look = {"style": "dashed"} if sides == BEFORE or value == CONTROL else {}
        if sides in (BEFORE, AFTER):
            look["color"] = colours["removed" if sides == BEFORE else "added"]
        dot.edge(start, end, label("" if value == CONTROL else type_label(graph.type(value))), **look)
    return dot
