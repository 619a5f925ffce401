"""Recording a tool that runs in the user's process, because its model cannot be sent to a worker."""

import threading
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

from explorer.ir.graph import Graph
from explorer.ir.records import EMPTY, NodeId
from explorer.plugins.tracer import Tracer
from explorer.session.tracing.foreign import adopt
from explorer.session.tracing.recorded import PassRun
from explorer.session.tracing.recorder import TracedHistory
from explorer.support.cancelling import cancellable, check_cancelled


def trace_in_process(
    tool: Tracer,
    model: object,
    options: Mapping[str, Any],
    begin: Callable[[Graph], TracedHistory],
    cancel: threading.Event | None,
) -> None:
    """`begin` makes the history, once there is a first graph. Whatever is raised, the steps so far stay."""
    assert tool.run is not None
    recorder = _Recorder(begin)
    with cancellable(cancel):
        check_cancelled()
        tool.run(model, recorder, **options)
    recorder.history.is_complete = True


class _Recorder:
    history: TracedHistory

    def __init__(self, begin: Callable[[Graph], TracedHistory]) -> None:
        self._begin, self._place = begin, ""

    @property
    def graph(self) -> Graph:
        return self.history.graph

    def begin(self, graph: Graph) -> None:
        self.history = self._begin(graph)

    def started(self, place: str) -> None:
        self._place = place
        check_cancelled()
        self.history.progress(place, len(self.history.passes))

    def finished(
        self, name: str, seconds: float | None, graph: Graph | None, origins: Mapping[str, str] = EMPTY
    ) -> None:
        step = None
        if graph is not None:
            step = self.history.add_step(name, adopt(self.graph, graph, origins), seconds or 0.0)
        self.history.passes.append(PassRun(name, seconds, step))

    def fail(self, cause: str, node: NodeId | None) -> NoReturn:
        raise self.history.failed(self._place, cause, node)
