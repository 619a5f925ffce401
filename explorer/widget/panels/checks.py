"""Running steps against each other: verification, and what is measured of each step."""

from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from explorer.runtime.inputs import named_inputs
from explorer.session.measurements import TableRow
from explorer.support.errors import ExplorerError
from explorer.view.queries.listing import RECORDED_ROWS, Row, listing
from explorer.widget.panels.jobs import command
from explorer.widget.panels.model import overlay_data
from explorer.widget.protocol import Recorded, answered, recorder, request
from explorer.widget.viewer import Viewer


@request
def upload(viewer: Viewer, offset: int, data: bytes = b"") -> None:
    """One part of a file of inputs: a message to the kernel is lost past 10 MiB."""
    if not offset:
        viewer.kept["upload"] = BytesIO()
    viewer.kept["upload"].write(data)


@command
def verify(viewer: Viewer, file: str | None) -> bool:
    viewer.session.verify(_uploaded(viewer, file))
    return True


@command
def measure_errors(viewer: Viewer, file: str | None) -> bool:
    """Of the current step against the first."""
    session = viewer.session
    if not session.index:
        raise ExplorerError("this is the first step: go to a later one, to measure its errors against it")
    session.errors(_uploaded(viewer, file), 0, session.index)
    return True


def _uploaded(viewer: Viewer, file: str | None) -> dict[str, Any] | None:
    if file is None:
        return None
    with TemporaryDirectory(prefix="explorer-") as folder:
        path = Path(folder, "inputs.npz")
        path.write_bytes(viewer.kept["upload"].getbuffer())
        try:
            return named_inputs(viewer.session.steps[0].graph, path)
        except ExplorerError as error:
            raise ExplorerError(str(error).replace(str(path), file)) from error


@request
def measurement_list(
    viewer: Viewer, step: int, kind: str, text: str = "", most: int = RECORDED_ROWS
) -> dict[str, Any]:
    found = viewer.session.steps[step].measurements.get(kind)  # The step may have grown since the page asked.
    caption, rows = found.table() if found else ("", ())
    return {**listing(rows, _listed, text, most), "summary": caption}


def _listed(row: TableRow) -> Row:
    nodes = [node.id for node in row.nodes]
    return {"title": row.title, "detail": row.detail, "tag": row.amount, "nodes": nodes}


@request
def measurement_overlay(viewer: Viewer, step: int, kind: str) -> dict[str, Any] | None:
    found = viewer.session.steps[step].measurements.get(kind)
    return overlay_data(found.overlay()) if found else None


@request
def jump_list(viewer: Viewer, text: str = "", most: int = RECORDED_ROWS) -> dict[str, Any]:
    return measurement_list(viewer, viewer.session.index, "errors", text, most)


@recorder
def record(viewer: Viewer, weights: bool) -> Iterator[Recorded]:
    yield answered(viewer, jump_list)
    for index, step in enumerate(viewer.session.steps):
        for kind in step.measurements:
            yield answered(viewer, measurement_list, step=index, kind=kind)
            yield answered(viewer, measurement_overlay, step=index, kind=kind)
