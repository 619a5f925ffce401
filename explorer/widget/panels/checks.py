"""Running steps against each other: verification, and the error of every tensor."""

from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from explorer.runtime.inputs import named_inputs
from explorer.session.deviation import measure_deviation
from explorer.support.errors import ExplorerError
from explorer.view.queries.changes import jump_row
from explorer.view.queries.listing import RECORDED_ROWS, listing
from explorer.view.queries.overlays import Overlay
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
    settings = session.runner.settings
    inputs = _uploaded(viewer, file)
    session.deviation = measure_deviation(
        session.steps[0].graph, session.graph, inputs, 0, (settings, settings)
    )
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
def jump_list(viewer: Viewer, text: str = "", most: int = RECORDED_ROWS) -> dict[str, Any]:
    found = viewer.session.deviation
    assert found is not None
    summary = (
        f"Relative error, over {len(found.values):,} tensors. It jumps {'at:' if found.jumps else 'nowhere.'}"
    )
    return {**listing(found.jumps, jump_row, text, most), "summary": summary}


@request
def error_overlay(viewer: Viewer) -> dict[str, Any]:
    found = viewer.session.deviation
    assert found is not None
    return overlay_data(Overlay("Relative error", found.shown, combine="max"))


@recorder
def record(viewer: Viewer, weights: bool) -> Iterator[Recorded]:
    if viewer.session.deviation is not None:
        yield from (answered(viewer, handler) for handler in (jump_list, error_overlay))
