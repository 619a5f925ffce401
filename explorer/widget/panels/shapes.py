"""The Shapes panel."""

from collections.abc import Iterator

from explorer.ir.graph import Graph
from explorer.ir.records import Problem, ValueId
from explorer.ir.text import counted
from explorer.session.fixed_sizes import fixing_step
from explorer.shapes.infer import inferred_aside
from explorer.shapes.report import Row as TypeRow
from explorer.shapes.report import Unknown, ranked_origins, resolved_share, type_rows
from explorer.shapes.seeds import requested_types
from explorer.shapes.why import Place, obscurest_axis, why
from explorer.view.queries.changes import value_row
from explorer.view.queries.listing import RECORDED_ROWS, Listing, Row, listing
from explorer.view.queries.shape_links import ShapeLink, ShapeLinks
from explorer.view.queries.side_types import SideType
from explorer.view.queries.side_types import side_types as find_side_types
from explorer.widget.messages import Dims, InputShape, Link, ShapeSummary
from explorer.widget.panels.inspector import changes_by_step
from explorer.widget.protocol import Recorded, Table, recorder, request
from explorer.widget.viewer import Viewer

_MOST_LIT = 20_000
_MOST_EXPLAINED = 30_000  # An exported page of a model with more values has no chains.
_LINKS = Table[tuple[int, Place], ShapeLink]("shape links")  # By the graph where it is new, and its place.
# By graph: those that differ from the graph before. None if it has none.
_SIDE_TYPES = Table[int, dict[ValueId, SideType | None] | None]("side types")


@request("recorded")
def shape_summary(viewer: Viewer, graph: int) -> ShapeSummary | None:
    """None in an exported page, for a step that was not inferred."""
    shown, inferred = viewer.graph(graph), _inferred(viewer, graph)
    inputs = [
        InputShape(value.name, _shape_text(value.declared.shape), _shape_text(shown.type(value.id).shape))
        for value in map(shown.values.__getitem__, shown.required_inputs)
    ]
    return ShapeSummary(inferred is not shown, resolved_share(inferred), len(_conflicts(inferred)), inputs)


def _shape_text(shape: object) -> str:
    """A shape as a user would type it."""
    return "" if shape is None else repr(shape)[1:-1] or "scalar"


@request("listing")
def conflict_list(viewer: Viewer, graph: int, text: str = "", most: int = RECORDED_ROWS) -> Listing:
    inferred = _inferred(viewer, graph)

    def describe(problem: Problem) -> Row:
        if problem.node is not None:
            node = inferred.nodes[problem.node]
            told = problem.message.removeprefix(node.label).lstrip(": ")
            return Row(node.op, mark="conflict", name=node.name, detail=told, nodes=[node.id])
        row = Row("") if problem.value is None else value_row(inferred, problem.value)
        row.mark, row.detail = "conflict", problem.message
        return row

    return listing(_conflicts(inferred), describe, text, most)


def _conflicts(graph: Graph) -> list[Problem]:
    return [problem for problem in graph.problems if problem.kind == "conflict"]


@request("listing")
def origin_list(viewer: Viewer, graph: int, text: str = "", most: int = RECORDED_ROWS) -> Listing:
    inferred = _inferred(viewer, graph)

    def describe(unknown: Unknown) -> Row:
        row = value_row(inferred, unknown.value)
        where = row.title + ("" if unknown.axis is None else f", axis {unknown.axis}")
        row.title, row.tag = unknown.name, counted(len(unknown.affected), "tensor")
        row.detail = where if unknown.kind == "input" else f"{where}: {unknown.reason}"
        row.values = [unknown.value, *unknown.affected[:_MOST_LIT]]
        return row

    return listing(ranked_origins(inferred), describe, text, most)


@request("listing")
def type_list(
    viewer: Viewer, graph: int, text: str = "", most: int = RECORDED_ROWS, tag: str = ""
) -> Listing:
    """`tag` keeps the rows of one status."""
    inferred = _inferred(viewer, graph)

    def describe(found: TypeRow) -> Row:
        row = value_row(inferred, found.value)
        row.tag, row.new = found.status, repr(found.inferred)
        if found.status == "conflict" or (found.status != "same" and found.stored.shape is not None):
            row.old = repr(found.stored)
        if found.status == "conflict":
            row.mark = "conflict"
        return row

    found = [row for row in type_rows(inferred, text) if tag in ("", row.status)]
    return listing(found, describe, "", most)


@request("inherited")
def value_dims(viewer: Viewer, graph: int, value: ValueId) -> Dims | None:
    inferred = _inferred(viewer, graph)
    if value not in inferred.values:
        return None
    shape = inferred.type(value).shape
    dims = None if shape is None else list(map(str, shape))
    return Dims(inferred.values[value].name, dims, obscurest_axis(shape) if shape else None)


@request("worked out")
def why_shape(viewer: Viewer, graph: int, value: ValueId, axis: int | None) -> list[Link]:
    links = why(_inferred(viewer, graph), value, axis).links
    return [Link(each.value, each.node, each.text, each.is_key) for each in links]


@request("live")
def sizes_fixed(viewer: Viewer, step: int) -> tuple[int, list[str]] | None:
    """The step, up to this one, that built sizes of the inputs into the graph; and those inputs."""
    found = None if viewer.session.reads_on_demand else fixing_step(viewer.session.steps[: step + 1])
    return found and (found.step, [f"{name} {shape}" for name, shape in found.inputs.items()])


@request("command")
def what_if(viewer: Viewer, inputs: dict[str, str], after: int | None = None) -> bool:
    """An empty shape goes back to the file's. With no inputs, it only infers.

    `after` is a step to branch from.
    """
    session, asked = viewer.session, {name: text.strip() or None for name, text in inputs.items()}
    if after is not None:
        requested_types(session.steps[session.checked_index(after)].graph, asked)  # A typo must not move us.
        session.goto(after)
    session.apply("infer_shapes", **({"inputs": asked} if asked else {}))
    return True


@request("worked out")
def side_types(viewer: Viewer, graph: int, values: list[ValueId]) -> dict[ValueId, SideType]:
    return find_side_types(viewer.graph(graph), values)


def _inferred(viewer: Viewer, number: int) -> Graph:
    """A graph that no step has inferred is inferred aside, so that every step has answers."""
    return inferred_aside(viewer.graph(number))


@recorder
def record_side_types(viewer: Viewer, weights: bool) -> Iterator[Recorded]:
    known: dict[ValueId, SideType] = {}
    for graph in viewer.session.distinct_graphs():
        found = find_side_types(graph, (value.id for value in graph.values))
        changes = {
            key: found.get(key) for key in sorted({*known, *found}) if found.get(key) != known.get(key)
        }
        yield _SIDE_TYPES.record(viewer.number(graph), changes if found else None)
        known = found


@recorder
def record(viewer: Viewer, weights: bool) -> Iterator[Recorded]:
    """Only steps that were inferred."""
    is_small = len(viewer.session.steps[0].graph.values.flat()) <= _MOST_EXPLAINED
    dims: dict[ValueId, object] = {}
    links = ShapeLinks()
    for graph, nodes, values in changes_by_step(viewer):
        number = viewer.number(graph)
        if graph.inference is None:
            dims, links.known = {}, {}
            yield shape_summary.record_as(None, graph=number)
            continue
        for handler in shape_summary, conflict_list, origin_list, type_list:
            yield handler.record(viewer, graph=number)
        if not is_small:
            continue
        made = (value for node in filter(None, map(graph.nodes.get, nodes)) for value in node.results)
        stale = {*values, *made} if dims else {value.id for value in graph.values}
        for value in sorted(stale):
            if (answer := value_dims.handle(viewer, number, value)) != dims.get(value):
                dims[value] = answer
                yield value_dims.record_as(answer, graph=number, value=value)
        for place, link in links.update(graph, stale):
            yield _LINKS.record((number, place), link)
