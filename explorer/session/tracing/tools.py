"""How a model gets to another compiler and back."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from explorer.dialects.files import read_model, write_model
from explorer.ir.graph import Graph
from explorer.ir.table import Table
from explorer.ir.tensor import Tensor
from explorer.plugins.dialect import dialect_named
from explorer.plugins.tracer import Tracer
from explorer.runtime.program import Settings
from explorer.runtime.worker import Worker
from explorer.session.matching import align
from explorer.support.errors import ExplorerError, WeightsError


def call_script(
    tracer: Tracer,
    function: str,
    graph: Graph,
    worker: Worker,
    settings: Settings,
    options: Mapping[str, Any],
    on_event: Callable[[Any], object] | None = None,
) -> Any:
    """Run a function of the tracer's script on a copy of the graph, in the worker's folder."""
    graph = as_declared(graph)
    if (model := tracer.stage(graph, worker.folder)) is None:
        write_model(graph, model := str(worker.folder / f"model{file_suffix(graph)}"))
    arguments = tracer.script, function, model, settings.for_script()
    return worker.call(*arguments, keywords=options, on_event=on_event, requirement=tracer.requirement)


def check_takes(tracer: Tracer, graph: Graph) -> None:
    title, dialect = graph.header.title, graph.header.dialect
    if dialect not in tracer.dialects:
        takes = " or ".join(dialect_named(each).title for each in tracer.dialects)
        raise ExplorerError(
            f"{title}: {tracer.name} takes {takes} models, not {dialect_named(dialect).title}"
        )
    for problem in graph.problems:
        if problem.kind == "weights":
            raise WeightsError(f"{title}: {tracer.name} needs the weights, but {problem}")


def file_suffix(graph: Graph) -> str:
    """That of the model's own file where it fits, since one dialect may have forms that do not convert."""
    known, path = dialect_named(graph.header.dialect).suffixes, graph.header.path
    known = known or (".pb",)  # The canonical dialect has no file of its own, and goes back to TensorFlow's.
    return path.suffix.lower() if path and path.suffix.lower() in known else known[0]


def as_declared(graph: Graph) -> Graph:
    """Without what we inferred, which would come back as declared. Reshaped inputs need it."""
    return graph if graph.inference and graph.inference.inputs else replace(graph, facts=Table())


def read_dump(before: Graph, path: str | os.PathLike[str]) -> Graph:
    """The model in a file that is about to go, in the lineage of `before`."""
    return adopt(before, read_model(path))


def adopt(before: Graph, result: Graph) -> Graph:
    """Another tool's result as a later step of the same model. Its new weights move into memory."""
    graph = align(before, result, _in_memory)
    return replace(graph, header=graph.header._replace(path=before.header.path, name=before.header.name))


def _in_memory(tensor: Tensor) -> Tensor:
    if tensor.missing:
        return tensor
    array = tensor.array()
    return Tensor(tensor.dtype, tensor.shape, lambda _: array)
