"""The Shapes panel."""

from collections.abc import Iterator
from typing import Any

from explorer.ir.graph import Graph
from explorer.ir.records import ValueId
from explorer.shapes.causes import Place
from explorer.shapes.infer import infer
from explorer.shapes.origins import Unknown, ranked_origins
from explorer.shapes.table import Row as TypeRow
from explorer.shapes.table import resolved_share, type_rows
from explorer.shapes.why import link_at, obscurest_axis, why
from explorer.view.changes import value_row
from explorer.view.listing import RECORDED_ROWS, Listing, Row, listing
from explorer.widget.panels.inspector import changes_by_step
from explorer.widget.panels.jobs import command
from explorer.widget.protocol import Recorded, answered, recorder, request
from explorer.widget.viewer import Viewer

_MOST_CONFLICTS = 100
_MOST_LIT = 20_000


@request
def shape_summary(viewer: Viewer, graph: int) -> dict[str, Any]:
    shown, inferred = viewer.graph(graph), _inferred(viewer, graph)
    conflicts = [problem for problem in inferred.problems if problem.kind == "conflict"]
    listed: list[Row] = [
        {
            "title": message,
            "mark": "conflict",
            "nodes": [] if node is None else [node],
            "values": [] if value is None else [value],
        }
        for _, message, node, value in conflicts[:_MOST_CONFLICTS]
    ]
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
        "conflicts": {"rows": listed, "total": len(conflicts)},
        "inputs": inputs,
    }


def _typed(shape: object) -> str:
    """A shape as a user would type it."""
    return "" if shape is None else repr(shape)[1:-1] or "scalar"


@request
def origin_list(viewer: Viewer, graph: int, text: str = "", most: int = RECORDED_ROWS) -> Listing:
    inferred = _inferred(viewer, graph)

    def describe(unknown: Unknown) -> Row:
        place = value_row(inferred, unknown.value)
        where = place["title"] + ("" if unknown.axis is None else f", axis {unknown.axis}")
        return place | {
            "title": unknown.name,
            "tag": f"{len(unknown.affected):,} tensor{'s' * (len(unknown.affected) != 1)}",
            "detail": f"{where}: {unknown.reason}",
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
        if found.status != "same" and (found.stored.shape is not None or found.stored.dtype is not None):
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
    return [link._asdict() for link in why(_inferred(viewer, graph), value, axis).links]


@command
def what_if(viewer: Viewer, inputs: dict[str, str]) -> bool:
    """An empty shape goes back to the file's. With no inputs, it only infers."""
    asked = {name: text.strip() or None for name, text in inputs.items()}
    viewer.session.apply("infer_shapes", **({"inputs": asked} if asked else {}))
    return True


def _inferred(viewer: Viewer, number: int) -> Graph:
    """A graph that no step has inferred is inferred aside, so that every step has answers."""
    graph = viewer.graph(number)
    if graph.inference is not None:
        return graph
    if viewer.kept.get("inferred", (None,))[0] is not graph:
        viewer.kept["inferred"] = graph, infer(graph)
    aside: Graph = viewer.kept["inferred"][1]
    return aside


@recorder
def record(viewer: Viewer, weights: bool) -> Iterator[Recorded]:
    """Only steps that were inferred: exporting infers nothing."""
    recorded: set[Place] = set()
    for graph, _, touched in changes_by_step(viewer):
        number = viewer.number(graph)
        if graph.inference is None:
            recorded.clear()
            yield Recorded("shape_summary", {"graph": number}, None)
            continue
        yield from (answered(viewer, each, graph=number) for each in (shape_summary, origin_list, type_list))
        values = touched if recorded else [value.id for value in graph.values]
        yield from (answered(viewer, value_dims, graph=number, value=value) for value in values)
        for place, answer in _links(graph, values, recorded):
            yield Recorded("shape_link", {"graph": number, **place._asdict()}, answer)


def _links(graph: Graph, values: list[ValueId], recorded: set[Place]) -> Iterator[tuple[Place, Any]]:
    """Each link once, for the page to join into chains: those of these values, and any not yet recorded."""
    stale = {value for value in values if value in graph.values}
    recorded -= {place for place in recorded if place.value in stale}
    waiting = []
    for value in sorted(stale, reverse=True):
        shape = graph.type(value).shape
        waiting += [Place(value)] if shape is None else [Place(value, axis) for axis in range(len(shape))]
    while waiting:
        if (place := waiting.pop()) not in recorded:
            recorded.add(place)
            link, sources = link_at(graph, place)
            waiting += sources
            yield place, {**link._asdict(), "sources": sources}
