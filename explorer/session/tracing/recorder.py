"""Running a tool in the worker, and making a step of each of its passes that acts."""

import os
import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from explorer.ir.diff import diff_graphs
from explorer.ir.graph import Graph
from explorer.ir.records import NodeId, Problem
from explorer.ir.text import diff_summary
from explorer.plugins.tracer import Tracer
from explorer.runtime.errors import MissingRuntimeError, RunError
from explorer.runtime.worker import Worker
from explorer.session.step import Step
from explorer.session.tracing.foreign import call_script, check_takes, read_dump
from explorer.session.tracing.recorded import Ending, PassRun, RecordedHistory, TraceError
from explorer.support.cancelling import cancellable
from explorer.support.errors import ExplorerError, ModelError


class TracedHistory(RecordedHistory):
    def __init__(
        self, graph: Graph, tool: Tracer, options: Mapping[str, Any], runner_options: Mapping[str, Any]
    ) -> None:
        for name in () if tool.run else options.keys() - tool.options.keys():
            known = ", ".join(tool.options) or "none"
            raise ExplorerError(f"a trace of {tool.name} has no option '{name}' (its options: {known})")
        check_takes(tool, graph)
        super().__init__(graph, [], runner_options)
        self.tool = tool
        self.options = {name: options.get(name, each.default) for name, each in tool.options.items()}

    def trace(self, cancel: threading.Event | None = None, **keywords: Any) -> None:
        """Whatever it raises, the steps so far stay. The script gets the `keywords` with its options."""
        options = self.options | keywords
        settings, recorder = self.runner.settings, _Recorder(self)
        with self.changing(), cancellable(cancel or self.cancelled), Worker(settings.python) as worker:
            scratch = f"{worker.folder}{os.sep}"
            try:
                call_script(self.tool, "trace", self.graph, worker, settings, options, recorder.hear)
            except MissingRuntimeError:
                raise
            except (RunError, OSError) as error:
                cause = str(error).removesuffix("; the next call starts a new one").replace(scratch, "")
                raise self.failed(recorder.place, cause) from error
            recorder.end()
            self.is_complete = True

    def failed(self, place: str, cause: str, node: NodeId | None = None) -> TraceError:
        """Notes on the last step why there is no next one, and marks the node at fault."""
        step, graph = self.current, self.graph
        failed = f"{self.tool.name} failed" + (f" in {place}" if place else "")
        record = None if node is None else graph.nodes[node]
        step.note = failed + (f", at {record.label}" if record else "") + f": {cause}"
        with self.changing():
            self.ending = Ending(step, failed, cause)
            if record is not None:
                problem = Problem("failure", f"{failed}: {cause}", node)
                step.graph = replace(graph, problems=(problem, *graph.problems))
        return self.ending.error()

    def add_step(
        self, name: str, graph: Graph, seconds: float, always: bool = False, note: str = ""
    ) -> Step | None:
        """None if the pass was idle."""
        step = Step(name, graph, self.current, seconds)
        if step.diff:
            step.note = note or None
        elif self.tool.keeps_names:
            step.note = _unseen_change(self.graph, graph)
        if not (step.diff or step.note or always):
            return None
        self.traced.append(self.record(step))
        return step

    def repeater(self, step: Step) -> Callable[[Graph], Graph | None]:
        """Runs the tool on another graph, up to the last turn of the step's pass. None if it is idle."""

        def repeat(graph: Graph) -> Graph | None:
            again = TracedHistory(graph, self.tool, self.options, self.runner_options)
            again.trace()
            return next((each.graph for each in reversed(again.traced) if each.name == step.name), None)

        return repeat


class _Recorder:
    """Hears what a script sends through `tracers.events`: there is a method for each kind of event."""

    def __init__(self, history: TracedHistory) -> None:
        self.place = ""
        self._history = history
        self._total: int | None = None
        self._unreadable: list[str] = []  # Passes since the last step that left no valid model.
        self._why_unreadable = ""

    def hear(self, event: tuple[Any, ...]) -> None:
        getattr(self, f"_{event[0]}")(*event[1:])

    def end(self) -> None:
        if self._unreadable:
            title, tool = self._history.graph.header.title, self._history.tool.name
            raise TraceError(
                f"{title}: {tool} left an invalid model in {self._unreadable[0]}: {self._why_unreadable}"
            )

    def _started(self, place: str, total: int | None) -> None:
        self.place, self._total = place, total or self._total
        done = len(self._history.passes)
        self._history.progress(place, done, self._total and max(done, self._total))

    def _finished(self, name: str, seconds: float | None, dump: str | None, always: bool, note: str) -> None:
        history, step = self._history, None
        if dump is not None:
            try:
                graph = read_dump(history.graph, dump)
            except ModelError as error:  # Some passes leave the tidying up to the next.
                self._why_unreadable = self._why_unreadable or str(error).removeprefix(f"{dump}: ")
                self._unreadable.append(name)
                return
            step = history.add_step(
                " + ".join([*self._unreadable, name]), graph, seconds or 0.0, always, note
            )
            if step and self._why_unreadable:
                step.note = f"the model was invalid between these: {self._why_unreadable}"
            history.passes += [PassRun(each, None, step) for each in self._unreadable]
            self._unreadable, self._why_unreadable = [], ""
        history.passes.append(PassRun(name, seconds, step))

    def _untraced(self, dump: str) -> None:
        """A different result becomes a second branch."""
        history, last = self._history, self._history.current
        if self._unreadable:
            return
        graph = read_dump(last.graph, dump)
        history.untraced = Step(f"{history.tool.name}, untraced", graph, history.steps[0])
        if diff := diff_graphs(last.graph, graph):
            last.note = f"an untraced run ends otherwise ({diff_summary(diff)})"
            if last is not history.steps[0]:
                last.note += ": see the second branch"
                history.goto(0)
                history.record(history.untraced)
                history.switch(0)


def _unseen_change(before: Graph, after: Graph) -> str | None:
    """What a diff leaves out, though the model has changed."""
    renamed = sum(
        key in old and key in new and old[key].name != new[key].name
        for old, new in ((before.nodes, after.nodes), (before.values, after.values))
        for key in old.changed_keys(new)  # type: ignore[arg-type]
    )
    if renamed:
        return f"{renamed:,} renamed"
    if before.header.opsets != after.header.opsets:
        return "the imported opsets changed"
    return None
