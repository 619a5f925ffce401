"""Tracing a tool that writes its own dumps, which are opened once it has ended."""

import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable
from pathlib import Path

from explorer.dialects.files import read_dumps
from explorer.ir.diff import diff_graphs
from explorer.ir.graph import Graph
from explorer.plugins.dumps import Dump, Dumps, Failure
from explorer.session.dumps.history import DumpHistory
from explorer.session.matching import align
from explorer.session.tracing.recorded import RecordedHistory, TraceError
from explorer.session.tracing.recorder import TracedHistory
from explorer.support.errors import Cancelled, ModelError


def trace_dumps(
    run: TracedHistory, opened: Callable[[RecordedHistory], None], cancel: threading.Event | None
) -> None:
    """`run` has only the model. Whatever is raised, `opened` has been given the steps so far, if any."""
    assert run.tool.dumps is not None
    folder = _Folder()
    path, stopped = folder.path / run.tool.dumps, None
    try:
        run.trace(cancel, dumps=str(path))
    except (TraceError, Cancelled, KeyboardInterrupt) as error:
        stopped = error
    found = read_dumps(path) if path.exists() else None
    if found is None:
        raise stopped or run.failed("", "it left no dumps")
    failure = found.failure if stopped is None or run.ending else None  # A cancel cuts the last dump off.
    if run.ending is not None:
        told = failure or Failure("", "")
        cause = "\n".join(filter(None, [run.ending.cause, told.cause]))
        failure = told._replace(cause=cause.replace(f"{folder.path}{os.sep}", ""))
    model = run.graph
    # The reader holds the folder, so that it lasts as long as any step may need it.
    start = Dump("load", lambda: (folder, model)[1])
    dumps = Dumps(
        [start, *found.passes[any(_is_dump_of(model, each) for each in found.passes[:1]) :]], failure
    )
    history = DumpHistory(dumps, model.header.path, run.runner_options, run.tool.name)
    history.opening, history.is_complete = run.opening, stopped is None and failure is None
    opened(history)
    history.goto(-1)
    if history.ending is not None:
        raise history.ending.error() from stopped
    if stopped is not None:
        raise stopped


class _Folder:
    """Unlike the worker's, it outlives a crash."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="explorer-dumps-"))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


def _is_dump_of(model: Graph, dump: Dump) -> bool:
    try:
        return dump.read is not None and not diff_graphs(model, align(model, dump.read()))
    except ModelError:
        return False
