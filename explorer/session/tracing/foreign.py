"""Other tools' work as passes of ours: one of their passes, or any function from model to model."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from explorer.ir.graph import Graph
from explorer.ir.table import TableDraft
from explorer.passes.base import Pass
from explorer.passes.rewriter import Rewriter
from explorer.plugins.tracer import TRACERS
from explorer.runtime.program import Settings
from explorer.runtime.worker import Worker
from explorer.session.tracing.tools import adopt, call_script, check_takes, read_dump
from explorer.shapes.infer import infer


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
