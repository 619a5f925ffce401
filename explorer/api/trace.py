"""Stepping through another compiler's own passes."""

import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from explorer.api.diff import Diff
from explorer.api.graph import load
from explorer.api.investigation import RUNNER_OPTIONS, source_of
from explorer.api.session import Session, Step
from explorer.ir.errors import ExplorerError
from explorer.session.script import literal
from explorer.session.session import Progress
from explorer.session.tracing.recorder import TracedSession
from explorer.session.tracing.tools import find_tool


class PassRun(NamedTuple):
    """One turn of one of the tool's passes."""

    name: str
    seconds: float | None  # None where the tool does not say.
    step: Step | None  # None if it was idle.

    def __repr__(self) -> str:
        took = "" if self.seconds is None else f" ({self.seconds * 1e3:,.1f} ms)"
        return f"{self.name}{took}: {self.step.ir.summary if self.step else 'idle'}"


class Trace(Session):
    """A session whose steps are the passes of another tool that changed the model."""

    ir: TracedSession

    @property
    def passes(self) -> list[PassRun]:
        """Every pass that the tool ran, in order."""
        return [PassRun(each.name, each.seconds, self._wrap_any(each.step)) for each in self.ir.passes]

    @property
    def idle(self) -> list[PassRun]:
        return [each for each in self.passes if each.step is None]

    @property
    def untraced(self) -> Diff | None:
        """From the trace's last graph to what the tool gives when left alone. None if that is unknown."""
        ir = self.ir
        return Diff(ir.diff(ir.traced[-1] if ir.traced else 0, ir.untraced)) if ir.untraced else None

    def __repr__(self) -> str:
        return f"{super().__repr__()}\n{len(self.idle):,} of {len(self.passes):,} passes were idle"


def trace(
    model: object,
    tool: str,
    *,
    progress: Callable[[Progress], None] | None = None,
    cancel: threading.Event | None = None,
    **options: Any,
) -> Trace:
    """Run "openvino", "onnxruntime", "onnxoptimizer", "onnxscript", "onnxslim" or "paddle" on a model.

    `progress` hears of each pass as it starts, and setting `cancel` stops the tool. Other keywords are
    the tool's options, or those of Runner. If the tool fails or is stopped, the exception's `session`
    holds the steps so far.
    """
    found, graph = find_tool(tool), load(model).ir
    own = {name: value for name, value in options.items() if name not in RUNNER_OPTIONS}
    history = TracedSession(graph, found, own, {name: options[name] for name in options.keys() - own.keys()})
    keywords = "".join(f", {name}={literal(value)}" for name, value in options.items())
    history.opening = f"explorer.trace({source_of(graph, 'model')}, {found.name!r}{keywords})"
    session, listeners = Trace(history), [progress] if progress else []
    history.on_progress += listeners
    try:
        history.trace(cancel)
    except (ExplorerError, KeyboardInterrupt) as error:
        vars(error)["session"] = session
        if history.traced:
            error.add_note(
                "The steps so far are in this exception's `session`; after a cell, `sys.last_value.session`."
            )
        raise
    finally:
        del history.on_progress[: len(listeners)]
    return session
