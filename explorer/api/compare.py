"""Comparing models that share no history."""

import os
import time
from typing import Any

from explorer.api.graph import load
from explorer.api.investigation import RUNNER_OPTIONS, source_of
from explorer.api.session import Session
from explorer.ir.arguments import check_options, user_path
from explorer.ir.errors import ExplorerError
from explorer.session.comparison import append_model, models_in, step_names
from explorer.session.script import literal
from explorer.session.session import Session as History


def compare(*models: object, **runner_options: Any) -> Session:
    """A session with a step for each model: paths, Graphs or in-memory models, or one folder of dumps.

    Nodes are matched by name, then by structure and weights. Keywords go to the session's Runner.
    """
    check_options("compare", runner_options, RUNNER_OPTIONS)
    folder = None
    if len(models) == 1 and isinstance(models[0], str | os.PathLike):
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
