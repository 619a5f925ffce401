"""The Shapes panel."""

from collections.abc import Iterator
from typing import Any

from explorer.ir.graph import Graph
from explorer.ir.records import Problem, ValueId
from explorer.ir.text import counted
from explorer.shapes.infer import infer
from explorer.shapes.origins import Unknown, ranked_origins
from explorer.shapes.table import Row as TypeRow
from explorer.shapes.table import resolved_share, type_rows
from explorer.shapes.why import obscurest_axis, why
from explorer.view.queries.changes import value_row
from explorer.view.queries.listing import RECORDED_ROWS, Listing, Row, listing
from explorer.view.queries.shape_links import ShapeLinks
from explorer.widget.panels.inspector import changes_by_step
from explorer.widget.panels.jobs import command
from explorer.widget.protocol import Recorded, answered, recorder, request
from explorer.widget.viewer import Viewer

_MOST_LIT = 20_000
_MOST_EXPLAINED = 30_000  # An exported page of a model with more values has no chains.


@request
def shape_summary(viewer: Viewer, graph: int) -> dict[str, Any]:
    shown, inferred = viewer.graph(graph), _inferred(viewer, graph)
    inputs = [
        {
            "name": value.name,
            "declared": _typed(value.declared.shape),
            "now": _typed(shown.type(value.id).shape),
        }
        for value in map(shown.values.__getitem__, shown.required_inputs)
    ]
    return {
        "is_aside": inferred is not shown,
        "resolved": resolved_share(inferred),
        "conflicts": len(_conflicts(inferred)),
        "inputs": inputs,
    }


def _typed(shape: object) -> str:
    """A shape as a user would type it."""
    return "" if shape is None else repr(shape)[1:-1] or "scalar"


@request
def conflict_list(viewer: Viewer, graph: int, text: str = "", most: int = RECORDED_ROWS) -> Listing:
    inferred = _inferred(viewer, graph)

    def describe(problem: Problem) -> Row:
        row: Row = {"title": "", "mark": "conflict", "detail": problem.message}
        if problem.node is not None:
            node = inferred.nodes[problem.node]
            told = problem.message.removeprefix(node.label).lstrip(": ")
            return row | {"title": node.op, "name": node.name, "detail": told, "nodes": [node.id]}
        return row if problem.value is None else row | value_row(inferred, problem.value)

    return listing(_conflicts(inferred), describe, text, most)


def _conflicts(graph: Graph) -> list[Problem]:
    return [problem for problem in graph.problems if problem.kind == "conflict"]


@request
def origin_list(viewer: Viewer, graph: int, text: str = "", most: int = RECORDED_ROWS) -> Listing:
    inferred = _inferred(viewer, graph)

    def describe(unknown: Unknown) -> Row:
        place = value_row(inferred, unknown.value)
        where = place["title"] + ("" if unknown.axis is None else f", axis {unknown.axis}")
        return place | {
            "title": unknown.name,
            "tag": counted(len(unknown.affected), "tensor"),
            "detail": where if unknown.kind == "input" else f"{where}: {unknown.reason}",
            "values": [unknown.value, *unknown.affected[:_MOST_LIT]],
        }

    return listing(ranked_origins(inferred), describe, text, most)


@request
def type_list(
    viewer: Viewer, graph: int, text: str = "", most: int = RECORDED_ROWS, tag: str = ""
) -> Listing:
    """`tag` keeps the rows of one status."""
    inferred = _inferred(viewer, graph)

    def describe(found: TypeRow) -> Row:
        row = value_row(inferred, found.value) | {"tag": found.status, "new": repr(found.inferred)}
        if found.status == "conflict" or (found.status != "same" and found.stored.shape is not None):
            row["old"] = repr(found.stored)
        if found.status == "conflict":
            row["mark"] = "conflict"
        return row

    found = [row for row in type_rows(inferred, text) if tag in ("", row.status)]
    return listing(found, describe, "", most)


@request
def value_dims(viewer: Viewer, graph: int, value: ValueId) -> dict[str, Any] | None:
    inferred = _inferred(viewer, graph)
    if value not in inferred.values:
        return None
    shape = inferred.type(value).shape
    return {
        "name": inferred.values[value].name,
        "dims": shape and list(map(str, shape)),
        "axis": obscurest_axis(shape) if shape else None,
    }


@request
def why_shape(viewer: Viewer, graph: int, value: ValueId, axis: int | None) -> list[dict[str, Any]]:
    links = why(_inferred(viewer, graph), value, axis).links
    return [
        {"value": each.value, "node": each.node, "text": each.text, "is_key": each.is_key} for each in links
    ]


@command
def what_if(viewer: Viewer, inputs: dict[str, str]) -> bool:
    """An empty shape goes back to the file's. With no inputs, it only infers."""
    asked = {name: text.strip() or None for name, text in inputs.items()}
    viewer.session.apply("infer_shapes", **({"inputs": asked} if asked else {}))
    return True


def _inferred(viewer: Viewer, number: int) -> Graph:
    """A graph that no step has inferred is inferred aside, so that every step has answers."""
    graph = viewer.graph(number)
    return (
        graph if graph.inference is not None else viewer.remembered("inferred", lambda: infer(graph), graph)
    )


@recorder
def record(viewer: Viewer, weights: bool) -> Iterator[Recorded]:
    """Only steps that were inferred: exporting infers nothing."""
    is_small = len(viewer.session.steps[0].graph.values.flat()) <= _MOST_EXPLAINED
    dims: dict[ValueId, object] = {}
    links = ShapeLinks()
    for graph, nodes, values in changes_by_step(viewer):
        number = viewer.number(graph)
        if graph.inference is None:
            dims, links.known = {}, {}
            yield Recorded("shape_summary", {"graph": number}, None)
            continue
        for handler in shape_summary, conflict_list, origin_list, type_list:
            yield answered(viewer, handler, graph=number)
        if not is_small:
            continue
        made = (value for node in filter(None, map(graph.nodes.get, nodes)) for value in node.outputs)
        stale = (
            {*values, *(each for each in made if each is not None)} if dims else {v.id for v in graph.values}
        )
        for value in sorted(stale):
            if (answer := value_dims(viewer, number, value)) != dims.get(value):
                dims[value] = answer
                yield Recorded("value_dims", {"graph": number, "value": value}, answer)
        for place, link in links.update(graph, stale):
            yield Recorded("shape_link", {"graph": number, **place._asdict()}, link)
