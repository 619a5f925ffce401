"""Opening a session on one model, or on several to compare them."""

import os
import time
from collections.abc import Iterable, Mapping
from typing import Any

from explorer.api.graph import capture_options, load
from explorer.api.recorded import Trace
from explorer.api.runner import RUNNER_OPTIONS
from explorer.api.session import Session
from explorer.dialects.files import file_of, read_dumps
from explorer.ir import graph as ir
from explorer.passes import registry
from explorer.passes.base import Pass
from explorer.passes.config.entries import read_config
from explorer.passes.config.transformations import transformations_config as CONFIG_PASS
from explorer.session.comparison import append_model, is_dump_folder, models_in, step_names
from explorer.session.dumps.history import DumpHistory
from explorer.session.history import History
from explorer.session.script import literal
from explorer.support.arguments import check_options, user_path
from explorer.support.errors import ExplorerError


def explore(
    model: object,
    pipeline: Iterable[str | Pass] | None = None,
    *,
    transformations_config: str | os.PathLike[str] | None = None,
    args: Any = None,
    kwargs: Any = None,
    dynamic_shapes: Any = None,
    **runner_options: Any,
) -> Session:
    """Open a path, a Graph or a framework's in-memory model, or a compiler's log or folder of dumps.

    `pipeline` replaces the dialect's default passes. `transformations_config` is a Model Optimizer
    JSON file for the pass of that name. A `torch.nn.Module` is captured on `args` and `kwargs`, with
    `dynamic_shapes`, as by `torch.export.export`. Other keywords go to the session's Runner.
    """
    check_options("explore", runner_options, RUNNER_OPTIONS)
    capture = capture_options(args=args, kwargs=kwargs, dynamic_shapes=dynamic_shapes)
    session = None if capture else _open_dumps(model, runner_options)
    if session is None and not capture and is_dump_folder(model):
        session = compare(model, **runner_options)
    if session is not None:
        listed = registry.listed_pipeline(pipeline or [], session.ir.graph.header.dialect)
        session.pipeline = _configured(listed, transformations_config)
        return session
    started = time.perf_counter()
    graph = load(model, **capture).ir
    seconds = time.perf_counter() - started
    if pipeline is None:
        passes = registry.default_pipeline(graph)
    else:
        passes = registry.listed_pipeline(pipeline, graph.header.dialect)
    passes = _configured(passes, transformations_config)
    history = History(graph, passes, seconds=seconds, runner_options=runner_options)
    if capture:
        keywords = "".join(f", {name}=model_{name}" for name in capture)
        history.opening = f"explorer.explore(model, pipeline=[]{keywords})"
    return Session(history)


def _open_dumps(source: Any, runner_options: Mapping[str, Any]) -> Session | None:
    """It stands at the first dump, or where the compiler failed."""
    if (found := read_dumps(source)) is None:
        return None
    history = DumpHistory(found, path := user_path(source), runner_options)
    history.opening = f"explorer.explore({literal(path)})"
    if found.failure is not None:
        history.goto(-1)
    return Trace(history)


def _configured(passes: list[Pass], config: str | os.PathLike[str] | None) -> list[Pass]:
    if config is None:
        return passes
    path = user_path(config)
    read_config(path)  # A bad file is reported now, not some steps later.
    if all(each.name != CONFIG_PASS.name for each in passes):
        passes = [CONFIG_PASS, *passes]
    return [each.with_options(path=path) if each.name == CONFIG_PASS.name else each for each in passes]


def compare(*models: object, **runner_options: Any) -> Session:
    """A session with a step for each model: paths, Graphs or in-memory models, or one folder of dumps.

    Nodes are matched by name, then by structure and weights. Keywords go to the session's Runner.
    """
    check_options("compare", runner_options, RUNNER_OPTIONS)
    folder = None
    if len(models) == 1 and isinstance(models[0], str | os.PathLike):
        if (session := _open_dumps(models[0], runner_options)) is not None:
            session.goto(-1)
            return session
        folder = user_path(models[0])
        models = tuple(models_in(folder))
    if len(models) < 2:
        found = f"{folder} holds {len(models)}" if folder else f"got {len(models)}"
        raise ExplorerError(f"comparing takes two models or more, or a folder of them; {found}")
    started = time.perf_counter()
    first = load(models[0]).ir
    history = History(first, [], seconds=time.perf_counter() - started, runner_options=runner_options)
    sources = [source_of(first, "model_0")]
    with history.changing():
        for number, model in enumerate(models[1:], 1):
            loaded = load(model).ir
            append_model(history, loaded)
            sources.append(source_of(loaded, f"model_{number}"))
    graphs = [step.graph for step in history.steps]
    for step, name in zip(history.steps, step_names(graphs), strict=True):
        step.name = name
    history.opening = f"explorer.compare({literal(folder) if folder else ', '.join(sources)})"
    return Session(history)


def source_of(model: ir.Graph, variable: str) -> str:
    """Python for the model: its path, or else the variable that is taken to hold it."""
    return literal(path) if (path := file_of(model)) else variable
