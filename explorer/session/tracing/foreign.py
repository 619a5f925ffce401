"""How a model gets to another tool and back, for a trace or as one pass of ours."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from explorer.dialects.files import read_model, write_model
from explorer.ir.graph import Graph
from explorer.ir.records import EMPTY
from explorer.ir.table import Table, TableDraft
from explorer.ir.tensor import Tensor
from explorer.passes.base import Pass
from explorer.passes.rewriter import Rewriter
from explorer.plugins.dialect import dialect_named
from explorer.plugins.tracer import TRACERS, Tracer
from explorer.runtime.program import Settings
from explorer.runtime.worker import Worker
from explorer.session.matching import align
from explorer.shapes.infer import infer
from explorer.support.errors import ExplorerError, PluginError, WeightsError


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
    if tracer.script is None:
        raise PluginError(f"the tracer {tracer.name} has no script")
    graph = as_declared(graph)
    if (model := tracer.stage(graph, worker.folder)) is None:
        model = str(worker.folder / f"model{dialect_named(graph.header.dialect).suffix_for(graph)}")
        write_model(graph, model)
    arguments = tracer.script, function, model, settings.for_script()
    return worker.call(*arguments, keywords=options, on_event=on_event, requirement=tracer.requirement)


def check_takes(tracer: Tracer, graph: Graph) -> None:
    title, dialect = graph.header.title, graph.header.dialect
    if dialect not in tracer.dialects:
        takes = " or ".join(dialect_named(each).title for each in tracer.dialects)
        given = dialect_named(dialect).title
        raise ExplorerError(f"{title}: {tracer.name} takes {takes} models, not {given}")
    for problem in graph.problems:
        if problem.kind == "weights":
            raise WeightsError(f"{title}: {tracer.name} needs the weights, but {problem}")


def as_declared(graph: Graph) -> Graph:
    """Without what we inferred, which would come back as declared. Reshaped inputs need it."""
    return graph if graph.inference and graph.inference.inputs else replace(graph, facts=Table())


def read_dump(before: Graph, path: str | os.PathLike[str]) -> Graph:
    """The model in a file that is about to go, in the lineage of `before`."""
    return adopt(before, read_model(path))


def adopt(before: Graph, result: Graph, origins: Mapping[str, str] = EMPTY) -> Graph:
    """Another tool's result as a later step of the same model. Its new weights move into memory."""
    graph = align(before, result, _in_memory, descends=True, origins=origins)
    return replace(graph, header=graph.header._replace(path=before.header.path, name=before.header.name))


def _in_memory(tensor: Tensor) -> Tensor:
    if tensor.missing:
        return tensor
    array = tensor.array()
    return Tensor(tensor.dtype, tensor.shape, lambda _: array)


def tracer_pass(full_name: str) -> Pass | None:
    """The one named `tracer.pass`, if there is such a tracer and it offers its passes."""
    prefix, _, name = full_name.partition(".")
    if not name or prefix not in TRACERS or not (tool := TRACERS[prefix]).offers_passes:
        return None

    def run(rewriter: Rewriter, *, python: str | None = None) -> Graph:
        graph = rewriter.graph.freeze()
        check_takes(tool, graph)
        with Worker(python) as worker:
            dump = call_script(tool, "apply", graph, worker, Settings(), {"name": name})
            return _following(graph, read_dump(graph, dump))

    doc = f"The pass {name} of {tool.name}."
    return Pass(full_name, run, doc, {"python": None}, dialects=tool.dialects)


def function_pass(name: str, change: Callable[..., Graph], options: Mapping[str, Any]) -> Pass:
    """`change` may return a graph of any lineage."""

    def run(rewriter: Rewriter, **chosen: Any) -> Graph:
        graph = rewriter.graph.freeze()
        result = change(graph, **chosen)
        return result if result.lineage is graph.lineage else _following(graph, adopt(graph, result))

    return Pass(name, run, f"The function {name}.", dict(options), built_in=False)


def _following(before: Graph, after: Graph) -> Graph:
    """With the shapes inferred so far, brought up to date."""
    if before.inference is None:
        return after
    facts = TableDraft(before.facts)
    for key in before.values.changed_keys(after.values):
        if key not in after.values and key in facts:
            facts.put(key, None)
    return infer(replace(after, facts=facts.freeze(), inference=before.inference))
