"""Other tools' work as passes of ours: one of their passes, or any function from model to model."""

import sys
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from explorer.dialects.files import write_model
from explorer.ir.graph import Graph
from explorer.ir.plugins import DIALECTS, dialect_part
from explorer.ir.table import TableDraft
from explorer.passes import registry
from explorer.passes.base import Pass
from explorer.passes.rewriter import Rewriter
from explorer.runtime.program import Settings
from explorer.runtime.worker import Worker
from explorer.session.tracing.tools import TOOLS, Tool, adopt, as_declared, read_dump
from explorer.shapes.infer import infer
from explorer.support.errors import ExplorerError


def register_tools() -> None:
    for name in "onnxoptimizer", "onnxscript":
        registry.register_family(name, partial(_tool_pass, TOOLS[name]))


def _tool_pass(tool: Tool, name: str) -> Pass:
    def run(rewriter: Rewriter, *, python: str | None = None) -> Graph:
        graph = rewriter.graph.freeze()
        tool.check(graph)
        with Worker(python) as worker:
            dump = tool.call("apply", graph, worker, Settings(), {"name": name})
            return _following(graph, read_dump(graph, dump))

    doc = f"The pass {name} of {tool.name}."
    return Pass(f"{tool.name}.{name}", run, doc, {"python": None}, dialects=tool.dialects)


def function_pass(name: str, change: Callable[..., Graph], options: Mapping[str, Any]) -> Pass:
    """`change` may return a graph of any lineage."""

    def run(rewriter: Rewriter, **chosen: Any) -> Graph:
        graph = rewriter.graph.freeze()
        result = change(graph, **chosen)
        return result if result.lineage is graph.lineage else _following(graph, adopt(graph, result))

    return Pass(name, run, f"The function {name}.", dict(options), built_in=False)


def native_model(graph: Graph) -> Any:
    """A copy of the graph as its framework's own object."""
    dialect, graph = graph.header.dialect, as_declared(graph)
    if to_proto := getattr(dialect_part(dialect, "writer"), "to_proto", None):
        return to_proto(graph)
    if dialect not in ("openvino", "tensorflow"):
        raise ExplorerError(
            f"a {DIALECTS[dialect].title} model has no object to hand over; "
            "annotate the function's first parameter as explorer.Graph"
        )
    framework = sys.modules.get(dialect)  # Importing it here could send its telemetry.
    if framework is None:
        raise ExplorerError(f"the function is to get a model of {dialect}'s own, so import {dialect} first")
    with tempfile.TemporaryDirectory(prefix="explorer-") as folder:
        write_model(graph, path := Path(folder, f"model{DIALECTS[dialect].suffixes[0]}"))
        if dialect == "tensorflow":
            return framework.compat.v1.GraphDef.FromString(path.read_bytes())
        core = framework.Core()
        core.set_property({"ENABLE_MMAP": False})
        return core.read_model(path)


def _following(before: Graph, after: Graph) -> Graph:
    """With the shapes inferred so far, brought up to date."""
    if before.inference is None:
        return after
    facts = TableDraft(before.facts)
    for key in before.values.changed_keys(after.values):
        if key not in after.values and key in facts:
            facts.put(key, None)
    return infer(replace(after, facts=facts.freeze(), inference=before.inference))
