"""The Node panel's module, stack and metadata."""

from collections.abc import Iterator
from itertools import pairwise

from explorer.ir.records import NodeId
from explorer.view.queries.origins import Origin, origin
from explorer.widget.protocol import Recorded, recorder, request
from explorer.widget.viewer import Viewer


@request("inherited")
def node_origin(viewer: Viewer, graph: int, node: NodeId) -> Origin | None:
    shown = viewer.graph(graph)
    return origin(shown, shown.nodes[node]) if node in shown.nodes else None


@recorder
def record(viewer: Viewer, weights: bool) -> Iterator[Recorded]:
    """Few steps change where a node came from."""
    graphs = viewer.session.distinct_graphs()
    edits = [(graphs[0], list(graphs[0].nodes))]
    edits += [(b, [new for _, _, new in a.nodes.changes(b.nodes) if new]) for a, b in pairwise(graphs)]
    latest: dict[NodeId, Origin | None] = {}
    for graph, nodes in edits:
        for node in nodes:
            if (found := origin(graph, node)) != latest.get(node.id):
                latest[node.id] = found
                yield node_origin.record_as(found, graph=viewer.number(graph), node=node.id)
