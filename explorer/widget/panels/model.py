"""The model's summary, and overlays."""

from collections.abc import Iterator

from explorer.session.measurements import Overlay
from explorer.view.queries import overlays
from explorer.view.queries.summary import Summary, summarize
from explorer.widget.messages import ShownOverlay
from explorer.widget.protocol import Recorded, recorder, request
from explorer.widget.viewer import Viewer


@request("recorded")
def summary(viewer: Viewer, graph: int) -> Summary:
    return summarize(viewer.graph(graph))


@request("recorded")
def overlay(viewer: Viewer, graph: int, kind: str, sizes: list[tuple[str, int]]) -> ShownOverlay:
    return overlay_data(overlays.overlay(viewer.graph(graph), kind, dict(sizes)))


def overlay_data(shown: Overlay) -> ShownOverlay:
    nodes = sorted(shown.amounts)
    amounts = [shown.amounts[node] for node in nodes]
    scale = overlays.scale(shown)
    return ShownOverlay(
        shown.title, shown.unit, shown.combine, nodes, amounts, shown.sizes, shown.unknown, *scale
    )


@recorder
def record(viewer: Viewer, weights: bool) -> Iterator[Recorded]:
    for graph in dict.fromkeys(viewer.number(step.graph) for step in viewer.session.steps):
        yield summary.record(viewer, graph=graph)
        yield from (overlay.record(viewer, graph=graph, kind=kind, sizes=[]) for kind in overlays.KINDS)
