"""Where a traced tool gave up."""

from collections.abc import Iterator

from msgspec import Struct

from explorer.ir.records import NodeId
from explorer.session.tracing.recorder import TracedHistory
from explorer.widget.protocol import Recorded, recorder, request
from explorer.widget.viewer import Viewer


class TraceEnding(Struct):
    what: str
    cause: str
    node: tuple[NodeId, str] | None  # With its op.


@request("recorded")
def trace_ending(viewer: Viewer, step: int) -> TraceEnding | None:
    """None unless the tool failed right after this step."""
    session = viewer.session
    ending = session.ending if isinstance(session, TracedHistory) else None
    if ending is None or ending.step not in session.steps[step : step + 1]:
        return None
    node = None if ending.node is None else (ending.node, ending.step.graph.nodes[ending.node].op)
    return TraceEnding(ending.what, ending.cause, node)


@recorder
def record(viewer: Viewer, weights: bool) -> Iterator[Recorded]:
    """The page asks only about a step that has a note."""
    noted = (index for index, step in enumerate(viewer.session.steps) if step.note)
    yield from (trace_ending.record(viewer, step=index) for index in noted)
