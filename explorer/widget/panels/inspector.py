"""The Node panel."""

from collections.abc import Iterator

from explorer.ir.graph import Graph
from explorer.ir.records import NodeId, OpKind, ValueId
from explorer.plugins.dialect import dialect_named
from explorer.session.history import History
from explorer.view.queries import details
from explorer.view.queries.quantized import grid_of, has_grids
from explorer.widget.protocol import Recorded, recorder, request
from explorer.widget.viewer import Viewer


@request("inherited")
def node_details(viewer: Viewer, graph: int, node: NodeId) -> details.NodeDetails | None:
    return details.node_details(viewer.graph(graph), node)


@request("inherited")
def value_details(viewer: Viewer, graph: int, value: ValueId) -> details.ValueDetails | None:
    return details.value_details(viewer.graph(graph), value)


@request("recorded")
def documentation(viewer: Viewer, kind: OpKind) -> str | None:
    return dialect_named(kind.dialect).documentation(kind)


@recorder
def record(viewer: Viewer, weights: bool) -> Iterator[Recorded]:
    """Details are recorded where they change: the page falls back on earlier graphs."""
    kinds: set[OpKind] = set()
    for graph, nodes, values in changes_by_step(viewer):
        number, told = viewer.number(graph), details.Details(graph)
        yield from (node_details.record_as(told.node(key), graph=number, node=key) for key in nodes)
        yield from (value_details.record_as(told.value(key), graph=number, value=key) for key in values)
        kinds.update(graph.nodes[node].kind for node in nodes if node in graph.nodes)
    yield from (documentation.record(viewer, kind=kind) for kind in sorted(kinds))


def changes_by_step(viewer: Viewer) -> list[tuple[Graph, list[NodeId], list[ValueId]]]:
    """Each distinct graph of the branch, with what is to be described anew. For a page's own viewer."""
    return viewer.remembered(_changes_by_step, viewer.session)


def _changes_by_step(session: History) -> list[tuple[Graph, list[NodeId], list[ValueId]]]:
    graphs = session.distinct_graphs()
    return [
        (graph, *_touched(earlier, graph)) for earlier, graph in zip([None, *graphs], graphs, strict=False)
    ]


def _touched(before: Graph | None, after: Graph) -> tuple[list[NodeId], list[ValueId]]:
    """The nodes and values whose details may differ."""
    if before is None:
        return [node.id for node in after.nodes], [value.id for value in after.values]
    nodes = set(before.nodes.changed_keys(after.nodes))
    values = {*before.values.changed_keys(after.values), *before.facts.changed_keys(after.facts)}
    values |= before.output_counts.keys() ^ after.output_counts.keys()
    for problem in {*before.problems} ^ {*after.problems}:
        nodes.update(() if problem.node is None else (problem.node,))
        values.update(() if problem.value is None else (problem.value,))
    for graph in before, after:
        for node in filter(None, map(graph.nodes.get, nodes)):
            values.update(value for value in (*node.inputs, *node.outputs) if value is not None)
    for value in filter(None, map(after.values.get, values)):
        nodes.update(after.users(value.id), () if value.producer is None else (value.producer,))
    # A tensor's quantisation lies in the constants of the nodes around it.
    ports = (
        key for node in filter(None, map(after.nodes.get, nodes)) for key in (*node.inputs, *node.results)
    )
    unlisted = (key for key in ports if key is not None and key not in values)
    for key in [key for key in unlisted if grid_of(after, key)] if has_grids(after) else ():
        values.add(key)
        nodes.update(after.users(key), () if (maker := after.producer(key)) is None else (maker.id,))
    return sorted(nodes), sorted(values)
