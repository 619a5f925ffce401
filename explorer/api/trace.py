"""Stepping through another compiler's own passes."""

import os
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from typing import Any

from explorer.api.graph import Graph, load
from explorer.api.opening import source_of
from explorer.api.recorded import Trace
from explorer.api.runner import RUNNER_OPTIONS
from explorer.dialects.files import file_of
from explorer.ir import graph as ir
from explorer.plugins.tracer import TRACERS
from explorer.session.dumps.tracing import trace_dumps
from explorer.session.history import Progress
from explorer.session.script import literal
from explorer.session.tracing.in_process import trace_in_process
from explorer.session.tracing.recorded import RecordedHistory
from explorer.session.tracing.recorder import TracedHistory
from explorer.support.errors import ExplorerError

_WHERE_STEPS_ARE = (
    "The steps so far are in this exception's `session`; after a cell, `sys.last_value.session`."
)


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
    the tool's options, or else those of Runner. If the tool fails or is stopped, the exception's `session`
    holds the steps so far.
    """
    found = TRACERS.named(tool)
    for_runner = {
        name: each for name, each in options.items() if name in RUNNER_OPTIONS - found.options.keys()
    }
    own = {name: each for name, each in options.items() if name not in for_runner}
    # A tool that runs in this process captures a function or a module by itself.
    capture = {name: own.pop(name) for name in ("args", "kwargs") if name in own and found.run is None}
    history: RecordedHistory | None = None

    def opened(dumps: RecordedHistory) -> None:
        nonlocal history
        history = dumps

    def begin(graph: ir.Graph) -> TracedHistory:
        nonlocal history
        history = TracedHistory(graph, found, own, for_runner)
        keywords = "".join(f", {name}={_spelt(name, each)}" for name, each in own.items())
        keywords += "".join(f", {name}=model_{name}" for name in capture)
        history.opening = f"explorer.trace({source_of(graph, 'model')}, {found.name!r}{keywords})"
        if listener is not None:
            history.on_progress.append(listener)
            stack.callback(history.on_progress.remove, listener)
        return history

    try:
        with ExitStack() as stack:
            listener = progress or _notebook_line(stack, found.name)
            if found.dumps is not None:
                trace_dumps(begin(load(model, **capture).ir), opened, cancel)
            elif found.run is None:
                begin(load(model, **capture).ir).trace(cancel)
            else:
                given = (file_of(model.ir) or model.ir) if isinstance(model, Graph) else model
                trace_in_process(found, given, own, begin, cancel)
    except (ExplorerError, KeyboardInterrupt) as error:
        if history is not None:
            vars(error)["session"] = Trace(history)
            if history.traced or history.graph.problems:
                error.add_note(_WHERE_STEPS_ARE)
        raise
    assert history is not None
    return Trace(history)


def _spelt(name: str, value: object) -> str:
    """An option in a script. One that only the user can make again goes by a name."""
    return literal(value) if _is_plain(value) else f"model_{name}"


def _is_plain(value: object) -> bool:
    """A script spells any sequence as a list, which does only for a flat one."""
    is_sequence = isinstance(value, list | tuple | set | frozenset)
    parts: Any = value.values() if isinstance(value, dict) else value if is_sequence else [value]
    return all(isinstance(each, str | int | float | os.PathLike | None) for each in parts)


def _notebook_line(stack: ExitStack, tool: str) -> Callable[[Progress], None] | None:
    """A notebook has no widget yet, so it gets a line of text while the tool runs."""
    if "ipykernel" not in sys.modules:
        return None
    display = import_module("IPython.display").display
    if not (line := display({"text/plain": f"Starting {tool}…"}, raw=True, display_id=True)):
        return None
    stack.callback(line.update, {"text/plain": ""}, raw=True)
    return partial(_show, line)


def _show(line: Any, progress: Progress) -> None:
    line.update({"text/plain": f"{progress.done} of {progress.total or '?'}: {progress.label}"}, raw=True)
