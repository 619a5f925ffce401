"""The readable text form of nodes, graphs and diffs."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Literal, TypeAlias

import numpy as np

from explorer.ir.diff import Diff, PortChange, outermost
from explorer.ir.dtypes import dtype_name
from explorer.ir.graph import Graph, GraphReader
from explorer.ir.records import MAIN, BlockId, Node, Value, ValueId
from explorer.ir.types import UNKNOWN_TYPE

_PLAIN_NAME = re.compile(r"[\w./:\-]+")
_ATTRIBUTE_WIDTH = 60

LineKind: TypeAlias = Literal["opening", "constant", "node", "closing"]
Line: TypeAlias = tuple[
    LineKind, int, int
]  # With the id of its block, value or node, and how deep it stands.


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def value_text(graph: GraphReader, value: ValueId | None, typed: bool = False) -> str:
    if value is None:
        return "_"
    text = _name_text(graph.values[value].name)
    return f"{text}: {graph.type(value)}" if typed and graph.type(value) != UNKNOWN_TYPE else text


def _name_text(name: str) -> str:
    return "%" + (name if _PLAIN_NAME.fullmatch(name) else json.dumps(name, ensure_ascii=False))


def attribute_text(attribute: object) -> str:
    if isinstance(attribute, np.dtype):
        return dtype_name(attribute)
    text = f"[{', '.join(map(repr, attribute))}]" if type(attribute) is tuple else repr(attribute)
    return text if len(text) <= _ATTRIBUTE_WIDTH else text[: _ATTRIBUTE_WIDTH - 1] + "…"


def node_text(graph: GraphReader, node: Node) -> str:
    """`%y: f32[2] = Op(%x, name=value)`"""
    operands = [value_text(graph, value) for value in node.inputs]
    operands += [f"{name}={attribute_text(attribute)}" for name, attribute in node.attrs.items()]
    call = f"{node.kind.domain}{'.' if node.kind.domain else ''}{node.op}({', '.join(operands)})"
    results = ", ".join(value_text(graph, value, typed=True) for value in node.outputs)
    return f"{results} = {call}" if results else call


def graph_lines(graph: Graph, constants: bool = True) -> Iterator[Line]:
    """Which lines the graph's text has, in order."""
    initializers: dict[BlockId, list[ValueId]] = {}
    for value in graph.values if constants else ():
        if value.producer is None and value.tensor is not None:
            initializers.setdefault(value.block, []).append(value.id)

    def block_lines(key: BlockId, depth: int) -> Iterator[Line]:
        yield "opening", key, depth
        yield from (("constant", value, depth + 1) for value in initializers.get(key, ()))
        for node in graph.order(key):
            yield "node", node.id, depth + 1
            for body in node.bodies.values():
                yield from block_lines(body, depth + 2)
        yield "closing", key, depth + 1

    for root in MAIN, *graph.header.functions.values():
        yield from block_lines(root, 0)


def line_text(graph: Graph, kind: LineKind, key: int) -> str:
    if kind == "node":
        return node_text(graph, graph.nodes[key])
    if kind == "constant":
        return f"{value_text(graph, key)} = {graph.values[key].tensor}"
    block = graph.blocks[key]
    if kind == "closing":
        return f"return {', '.join(value_text(graph, value) for value in block.outputs)}"
    if block.owner is not None:
        titles = (name for name, body in graph.nodes[block.owner].bodies.items() if body == key)
    else:
        titles = (f"function {name}" for (_, name), body in graph.header.functions.items() if body == key)
    return f"{next(titles, 'graph')}({', '.join(value_text(graph, value, True) for value in block.inputs)}):"


def graph_text(graph: Graph, limit: int | None = None) -> str:
    """The whole graph, or its first `limit` lines."""
    lines = graph_lines(graph, constants=limit is None)
    return _join(("  " * depth + line_text(graph, kind, key) for kind, key, depth in lines), limit)


def diff_summary(diff: Diff) -> str:
    """`−3 +1 ~2, 40 retyped`"""
    removed, added = outermost(diff.before, diff.removed), outermost(diff.after, diff.added)
    counts = zip("−+~", (removed, added, diff.changed), strict=True)
    parts = [" ".join(f"{mark}{len(nodes):,}" for mark, nodes in counts if nodes)]
    if diff.retyped:
        parts.append(f"{len(diff.retyped):,} retyped")
    if diff.removed_initializers and not parts[0]:
        parts.append(f"{len(diff.removed_initializers):,} constants removed")
    ports = Counter((each.side, each.verb) for each in diff.ports)
    for (side, verb), count in ports.items():
        if verb == "reordered":
            parts.append(f"{side}s reordered")
        elif verb in ("added", "removed", "renamed"):
            parts.append(f"{counted(count, side)} {verb}")
    return ", ".join(filter(None, parts)) or ("changed" if diff else "no change")


def port_text(diff: Diff, change: PortChange) -> tuple[str, str]:
    """What changed, and how: `output %y` and `renamed to %logits`."""
    side, verb, old, new = change
    if old is None or new is None:
        if only := old or new:
            return f"{side} {_name_text(only.name)}", verb
        orders = (
            ", ".join(value_text(graph, key) for key in getattr(graph.main, f"{side}s"))
            for graph in (diff.before, diff.after)
        )
        return f"{side}s", f"reordered, {' → '.join(orders)}"
    if verb == "renamed":
        is_kept = old.name in (new.name, *new.aliases)
        how = (
            f"names {_names_text(old)} → {_names_text(new)}"
            if is_kept
            else f"renamed to {_name_text(new.name)}"
        )
    elif verb == "replaced":
        maker = diff.after.producer(new.id)
        how = f"now the result of {maker.label}" if maker else "now another tensor"
    elif old.tensor is None or new.tensor is None:
        how = "now has a default" if old.tensor is None else "no longer has a default"
    else:
        how = "has another default" if side == "input" else "holds other data"
    return f"{side} {_name_text(old.name)}", how


def _names_text(value: Value) -> str:
    return ", ".join(map(_name_text, (value.name, *value.aliases)))


def diff_text(diff: Diff, limit: int | None = None) -> str:
    before, after = diff.before, diff.after

    def lines() -> Iterator[str]:
        yield from (f"- {node_text(before, before.nodes[node])}" for node in diff.removed)
        yield from (f"+ {node_text(after, after.nodes[node])}" for node in diff.added)
        for node in diff.changed:
            yield f"~ {node_text(before, before.nodes[node])}"
            yield f"→ {node_text(after, after.nodes[node])}"
        for value in diff.retyped:
            yield f": {value_text(after, value)}: {before.type(value)} → {after.type(value)}"
        yield from (": ".join(port_text(diff, change)) for change in diff.ports)

    return _join(lines(), limit) or diff_summary(diff)


def _join(lines: Iterable[str], limit: int | None) -> str:
    shown = list(islice(lines, None if limit is None else limit + 1))
    return "\n".join(shown if limit is None or len(shown) <= limit else [*shown[:limit], "…"])


def aligned(rows: Sequence[Sequence[str]], widest: float = math.inf) -> Iterator[str]:
    """Lines of columns. A cell longer than `widest` pushes its own row along, and no other."""
    widths = [int(min(max(map(len, column)), widest)) for column in zip(*rows, strict=True)]
    return ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
