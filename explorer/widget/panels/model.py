"""The model's summary, and overlays."""

from collections.abc import Iterator
from typing import Any

from explorer.session.measurements import Overlay
from explorer.view.queries import overlays
from explorer.view.queries.summary import summarize
from explorer.widget.protocol import Recorded, answered, recorder, request
from explorer.widget.viewer import Viewer


@request
def summary(viewer: Viewer, graph: int) -> dict[str, Any]:
    return summarize(viewer.graph(graph))._asdict()


@request
def overlay(viewer: Viewer, graph: int, kind: str, sizes: list[tuple[str, int]]) -> dict[str, Any]:
    return overlay_data(overlays.overlay(viewer.graph(graph), kind, dict(sizes)))


def overlay_data(shown: Overlay) -> dict[str, Any]:
    nodes = sorted(shown.amounts)
    amounts = [shown.amounts[node] for node in nodes]
    return shown._asdict() | overlays.scale(shown)._asdict() | {"nodes": nodes, "amounts": amounts}


@recorder
def record(viewer: Viewer, weights: bool) -> Iterator[Recorded]:
    for graph in dict.fromkeys(viewer.number(step.graph) for step in viewer.session.steps):
        yield answered(viewer, summary, graph=graph)
        yield from (answered(viewer, overlay, graph=graph, kind=kind, sizes=[]) for kind in overlays.KINDS)
