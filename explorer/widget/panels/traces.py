"""Where a traced tool gave up."""

from collections.abc import Iterator

from msgspec import Struct

from explorer.ir.records import NodeId
from explorer.session.tracing.recorded import RecordedHistory
from explorer.widget.protocol import Recorded, recorder, request
from explorer.widget.viewer import Viewer


class TraceEnding(Struct):
    what: str
    cause: str
    node: tuple[NodeId, str] | None  # With its op.


@request("recorded")
def trace_ending(viewer: Viewer, step: int) -> TraceEnding | None:
    """None unless the tool failed right after this step, or left no readable dump of it."""
    session = viewer.session
    ending = session.ending if isinstance(session, RecordedHistory) else None
    for shown in session.steps[step : step + 1]:
        if ending is not None and ending.step is shown:
            return TraceEnding(ending.what, ending.cause, (node := ending.node) and (node.id, node.op))
        if shown.error is not None:
            return TraceEnding("This dump cannot be read, so another is shown", shown.error, None)
    return None


@recorder
def record(viewer: Viewer, weights: bool) -> Iterator[Recorded]:
    """The page asks only about a step that has a note."""
    noted = (index for index, step in enumerate(viewer.session.steps) if step.note)
    yield from (trace_ending.record(viewer, step=index) for index in noted)
