"""A history whose first steps are another tool's passes."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from explorer.ir.graph import Graph
from explorer.ir.records import Node
from explorer.ops.frames import own_frames
from explorer.ops.places import place_of, provenance_of
from explorer.passes.base import Pass
from explorer.runtime.errors import RunError
from explorer.session.history import History
from explorer.session.step import Step


class TraceError(RunError):
    """The traced tool failed or crashed."""


class PassRun(NamedTuple):
    """One turn of one of a tool's passes."""

    name: str
    seconds: float | None  # None where the tool does not say.
    step: Step | None  # None if it was idle.


class Ending(NamedTuple):
    """Why the tool got no further than a step."""

    step: Step
    what: str
    cause: str

    @property
    def node(self) -> Node | None:
        """The one at fault, which the step's graph marks."""
        graph = self.step.graph
        marked = (each.node for each in graph.problems if each.kind == "failure" and each.node is not None)
        return next((graph.nodes[key] for key in marked), None)

    def error(self) -> TraceError:
        graph, node = self.step.graph, self.node
        message = f"{graph.header.title}: {self.what}{f', at {node.label}' if node else ''}: {self.cause}"
        if node is None:
            return TraceError(message)
        where = [f"in module {module.path}" for module in place_of(graph, node).modules[-1:] if module.path]
        where += [
            f"at {each.file}:{each.line}{f': {each.code}' if each.code else ''}"
            for each in own_frames(provenance_of(graph, node).source)[-1:]
        ]
        return TraceError("\n  ".join([message, *where]))


class RecordedHistory(History):
    def __init__(self, graph: Graph, pipeline: Sequence[Pass], runner_options: Mapping[str, Any]) -> None:
        super().__init__(graph, pipeline, runner_options=runner_options)
        self.passes: list[PassRun] = []
        self.traced: list[Step] = []  # The tool's steps, whichever branch is current.
        self.untraced: Step | None = None  # What the tool gives when left alone, if that could be had.
        self.is_complete = False  # Whether the call that made it raised nothing.
        self.ending: Ending | None = None  # If the tool failed.
