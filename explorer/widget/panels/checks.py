"""Running steps against each other: verification, and what is measured of each step."""

from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from explorer.runtime.inputs import named_inputs
from explorer.session.measurements import TableRow
from explorer.support.errors import ExplorerError
from explorer.view.queries.listing import RECORDED_ROWS, Listing, Row, listing
from explorer.widget.messages import ShownOverlay
from explorer.widget.panels.model import overlay_data
from explorer.widget.protocol import Recorded, recorder, request
from explorer.widget.viewer import Viewer


@request("live")
def upload(viewer: Viewer, offset: int, data: bytes = b"") -> None:
    """One part of a file of inputs: a message to the kernel is lost past 10 MiB."""
    if not offset:
        viewer.upload = BytesIO()
    viewer.upload.write(data)


@request("command")
def verify(viewer: Viewer, file: str | None) -> bool:
    viewer.session.verify(uploaded(viewer, file))
    return True


@request("command")
def measure_errors(viewer: Viewer, file: str | None) -> bool:
    """Of the current step against the first."""
    session = viewer.session
    if not session.index:
        raise ExplorerError("this is the first step: go to a later one, to measure its errors against it")
    session.errors(uploaded(viewer, file), 0, session.index)
    return True


def uploaded(viewer: Viewer, file: str | None) -> dict[str, Any] | None:
    if file is None:
        return None
    with TemporaryDirectory(prefix="explorer-") as folder:
        path = Path(folder, "inputs.npz")
        path.write_bytes(viewer.upload.getbuffer())
        try:
            return named_inputs(viewer.session.steps[0].graph, path)
        except ExplorerError as error:
            raise ExplorerError(str(error).replace(str(path), file)) from error


@request("listing")
def measurement_list(
    viewer: Viewer, step: int, kind: str, text: str = "", most: int = RECORDED_ROWS
) -> Listing:
    found = viewer.session.steps[step].measurements.get(kind)  # The step may have grown since the page asked.
    caption, rows = found.table() if found else ("", ())
    return listing(rows, _listed, text, most, caption)


def _listed(row: TableRow) -> Row:
    return Row(row.title, detail=row.detail, tag=row.amount, nodes=[node.id for node in row.nodes])


@request("recorded")
def measurement_overlay(viewer: Viewer, step: int, kind: str) -> ShownOverlay | None:
    found = viewer.session.steps[step].measurements.get(kind)
    return overlay_data(found.overlay()) if found else None


@recorder
def record(viewer: Viewer, weights: bool) -> Iterator[Recorded]:
    for index, step in enumerate(viewer.session.steps):
        for kind in step.measurements:
            yield measurement_list.record(viewer, step=index, kind=kind)
            yield measurement_overlay.record(viewer, step=index, kind=kind)
