"""The model's summary, and overlays."""

from collections.abc import Iterator
from weakref import WeakKeyDictionary

from explorer.session.history import History
from explorer.session.measurements import Overlay
from explorer.view.queries import overlays
from explorer.view.queries.summary import Summary, summarize
from explorer.widget.messages import OverlayChoice, ShownOverlay
from explorer.widget.protocol import Recorded, recorder, request
from explorer.widget.viewer import Viewer

_MOST_NAMED = 1000

# What the user last chose in any view of a session, which an exported page opens with.
chosen_overlays: WeakKeyDictionary[History, OverlayChoice] = WeakKeyDictionary()


@request("recorded")
def summary(viewer: Viewer, graph: int) -> Summary:
    return summarize(viewer.graph(graph))


@request("recorded")
def overlay(viewer: Viewer, graph: int, kind: str, sizes: list[tuple[str, int]]) -> ShownOverlay:
    return overlay_data(overlays.overlay(viewer.graph(graph), kind, dict(sizes), is_strict=False))


def overlay_data(shown: Overlay) -> ShownOverlay:
    nodes = sorted(shown.amounts)
    amounts = [shown.amounts[node] for node in nodes]
    total = sum(amounts) if shown.combine == "sum" else max(amounts, default=0)
    unmeasured = [(node.id, node.op, node.name) for node in shown.unmeasured[:_MOST_NAMED]]
    return ShownOverlay(
        shown.title, shown.unit, shown.combine, nodes, amounts, shown.sizes, shown.unknown, unmeasured, total
    )


@request("live")
def choose_overlay(viewer: Viewer, kind: str | None, sizes: dict[str, int]) -> None:
    chosen_overlays[viewer.session] = OverlayChoice(0, kind, sizes)


@request("recorded")
def chosen_overlay(viewer: Viewer) -> OverlayChoice | None:
    return chosen_overlays.get(viewer.session)


@recorder
def record(viewer: Viewer, weights: bool) -> Iterator[Recorded]:
    yield chosen_overlay.record(viewer)
    choice = chosen_overlays.get(viewer.session)
    sizes = list(choice.sizes.items()) if choice else []
    for graph in dict.fromkeys(viewer.number(step.graph) for step in viewer.session.steps):
        yield summary.record(viewer, graph=graph)
        # The page cannot work out others, so it has these whatever sizes it asks for.
        for kind in overlays.KINDS:
            yield overlay.record_as(
                overlay.handle(viewer, graph, kind, sizes), graph=graph, kind=kind, sizes=[]
            )
