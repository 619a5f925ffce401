"""The table of quantised tensors, and whether there is anything to fold."""

from collections.abc import Iterator
from functools import partial

from explorer.view.layout.folding import find_folds
from explorer.view.queries.listing import RECORDED_ROWS, Listing, listing
from explorer.view.queries.quantized import quantized_row, quantized_values
from explorer.widget.protocol import Recorded, recorder, request
from explorer.widget.viewer import Viewer


@request("listing")
def quantized_list(viewer: Viewer, graph: int, text: str = "", most: int = RECORDED_ROWS) -> Listing:
    shown = viewer.graph(graph)
    return listing(viewer.remembered(quantized_values, shown), partial(quantized_row, shown), text, most)


@request("recorded")
def has_folds(viewer: Viewer, graph: int) -> bool:
    return any(find_folds(viewer.graph(graph)))


@recorder
def record(viewer: Viewer, weights: bool) -> Iterator[Recorded]:
    for graph in dict.fromkeys(viewer.number(step.graph) for step in viewer.session.steps):
        yield quantized_list.record(viewer, graph=graph)
        yield has_folds.record(viewer, graph=graph)
