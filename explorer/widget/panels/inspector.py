"""The Node panel."""

from collections.abc import Iterator

from explorer.ir.graph import Graph
from explorer.ir.records import NodeId, OpKind, ValueId
from explorer.ops import meaning
from explorer.view import details
from explorer.widget.protocol import Recorded, answered, recorder, request
from explorer.widget.viewer import Viewer


@request
def node_details(viewer: Viewer, graph: int, node: NodeId) -> details.NodeDetails | None:
    return details.node_details(viewer.graph(graph), node)


@request
def value_details(viewer: Viewer, graph: int, value: ValueId) -> details.ValueDetails | None:
    return details.value_details(viewer.graph(graph), value)


@request
def documentation(viewer: Viewer, kind: tuple[str, str, str, int]) -> str | None:
    return meaning.documentation(OpKind(*kind))


@recorder
def record(viewer: Viewer, weights: bool) -> Iterator[Recorded]:
    """Details are recorded where they change: the page falls back on earlier graphs."""
    earlier: Graph | None = None
    kinds: set[OpKind] = set()
    for graph in dict.fromkeys(step.graph for step in viewer.session.steps):
        nodes, values = _touched(earlier, graph)
        number, earlier = viewer.number(graph), graph
        yield from (answered(viewer, node_details, graph=number, node=node) for node in nodes)
        yield from (answered(viewer, value_details, graph=number, value=value) for value in values)
        kinds.update(graph.nodes[node].kind for node in nodes if node in graph.nodes)
    yield from (answered(viewer, documentation, kind=kind) for kind in sorted(kinds))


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
    return sorted(nodes), sorted(values)
