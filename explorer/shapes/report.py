"""What `explorer shapes` prints of an inferred graph."""

from collections.abc import Iterator, Sequence
from typing import Any

from explorer.ir.dtypes import dtype_name
from explorer.ir.graph import Graph
from explorer.ir.records import ValueId
from explorer.ir.text import aligned, counted
from explorer.ir.types import UNKNOWN_TYPE, Type
from explorer.shapes.origins import Unknown, ranked_origins
from explorer.shapes.table import resolved_share, type_rows

_LISTED = 20
_MAX_COLUMN = 60


def report_json(graph: Graph) -> dict[str, Any]:
    """Plain data. A dim is a number, or text for an expression; a shape of unknown rank is None."""

    def port(value: ValueId) -> dict[str, Any]:
        return {"name": graph.values[value].name, **_type_json(graph.type(value))}

    def node_json(key: int | None) -> dict[str, str | None]:
        node = None if key is None else graph.nodes[key]
        return {"node": node and node.name, "op": node and node.op}

    resolved, total = resolved_share(graph)
    return {
        "model": graph.header.title,
        "resolved": resolved,
        "total": total,
        "inputs": [port(value) for value in graph.required_inputs],
        "outputs": [port(value) for value in graph.main.outputs],
        "origins": [
            {
                "name": unknown.name,
                "kind": unknown.kind,
                "value": graph.values[unknown.value].name,
                "axis": unknown.axis,
                **node_json(unknown.node),
                "reason": unknown.reason,
                "affected": len(unknown.affected),
            }
            for unknown in ranked_origins(graph)
        ],
        "problems": [
            {"kind": problem.kind, "message": problem.message, **node_json(problem.node)}
            for problem in graph.problems
        ],
        "values": [
            {**port(row.value), **node_json(row.node), "stored": _type_json(row.stored), "status": row.status}
            for row in type_rows(graph)
        ],
    }


def _type_json(type_: Type) -> dict[str, Any]:
    shape = (
        None if type_.shape is None else [dim if isinstance(dim, int) else str(dim) for dim in type_.shape]
    )
    plain = {"dtype": None if type_.dtype is None else dtype_name(type_.dtype), "shape": shape}
    return {**plain, "containers": list(type_.containers)} if type_.containers else plain


def report_text(graph: Graph, everything: bool = False) -> str:
    """The interface, the origins of unknown sizes and the problems; with `everything`, each value too."""
    resolved, total = resolved_share(graph)
    share = f" ({resolved * 1000 // total / 10:g}%)" if total else ""
    sections: dict[str, Sequence[Sequence[str]]] = {
        "Inputs": [(graph.values[value].name, repr(graph.type(value))) for value in graph.required_inputs],
        "Outputs": [(graph.values[value].name, repr(graph.type(value))) for value in graph.main.outputs],
        "Origins of unknown sizes": [_origin_row(graph, unknown) for unknown in ranked_origins(graph)],
        "Problems": [(problem.message,) for problem in graph.problems],
    }
    if everything:
        sections["Values, stored and inferred"] = [
            (
                row.name,
                "-" if row.stored == UNKNOWN_TYPE else repr(row.stored),
                repr(row.inferred),
                row.status,
            )
            for row in type_rows(graph)
        ]
    lines = [f"{graph.header.title}: {resolved:,} of {total:,} tensors resolved{share}"]
    for title, rows in sections.items():
        shown = rows if everything else rows[:_LISTED]
        lines += ["", title, *_aligned(shown)] if rows else []
        lines += [f"  … and {len(rows) - len(shown):,} more"] if len(shown) < len(rows) else []
    return "\n".join(lines)


def _origin_row(graph: Graph, unknown: Unknown) -> tuple[str, ...]:
    count, name = len(unknown.affected), graph.values[unknown.value].name
    if unknown.kind == "input":
        where = f"axis {unknown.axis} of input '{name}'"
    else:
        where = f"{repr(name) if unknown.node is None else graph.nodes[unknown.node].label}: {unknown.reason}"
    return unknown.name, counted(count, "tensor"), where


def _aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    return (f"  {line}" for line in aligned(rows, _MAX_COLUMN))
