"""Stepping through another compiler's own passes."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

from explorer.api.graph import load
from explorer.api.opening import source_of
from explorer.api.runner import RUNNER_OPTIONS
from explorer.api.session import Session
from explorer.api.steps import Diff, Step
from explorer.plugins.tracer import TRACERS
from explorer.session.history import Progress
from explorer.session.script import literal
from explorer.session.tracing.recorder import TracedHistory
from explorer.support.errors import ExplorerError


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

    ir: TracedHistory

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
        if self.ir.is_closed:
            return super().__repr__()
        return f"{super().__repr__()}\n{len(self.idle):,} of {len(self.passes):,} passes were idle"


def trace(
    model: object,
    tool: str,
    *,
    progress: Callable[[Progress], None] | None = None,
    cancel: threading.Event | None = None,
    **options: Any,
) -> Trace:
    """Run a compiler on a model. `tool` names an installed tracer, as `explorer trace --help` lists them.

    `progress` hears of each pass as it starts, and setting `cancel` stops the tool. Other keywords are
    the tool's options, or those of Runner. If the tool fails or is stopped, the exception's `session`
    holds the steps so far.
    """
    found, graph = TRACERS.named(tool), load(model).ir
    own = {name: value for name, value in options.items() if name not in RUNNER_OPTIONS}
    history = TracedHistory(graph, found, own, {name: options[name] for name in options.keys() - own.keys()})
    keywords = "".join(f", {name}={literal(value)}" for name, value in own.items())
    history.opening = f"explorer.trace({source_of(graph, 'model')}, {found.name!r}{keywords})"
    session = Trace(history)
    try:
        with _listening(history, progress):
            history.trace(cancel)
    except (ExplorerError, KeyboardInterrupt) as error:
        vars(error)["session"] = session
        if history.traced:
            error.add_note(
                "The steps so far are in this exception's `session`; after a cell, `sys.last_value.session`."
            )
        raise
    return session


@contextmanager
def _listening(history: TracedHistory, listener: Callable[[Progress], None] | None) -> Iterator[None]:
    """A notebook has no widget yet, so by default it gets a line of text while the tool runs."""
    with ExitStack() as stack:
        if listener is None and "ipykernel" in sys.modules:
            display = import_module("IPython.display").display
            if line := display({"text/plain": f"Starting {history.tool.name}…"}, raw=True, display_id=True):
                stack.callback(line.update, {"text/plain": ""}, raw=True)
                listener = partial(_show, line)

        if listener is not None:
            history.on_progress.append(listener)
            stack.callback(history.on_progress.remove, listener)
        yield


def _show(line: Any, progress: Progress) -> None:
    line.update({"text/plain": f"{progress.done} of {progress.total or '?'}: {progress.label}"}, raw=True)
