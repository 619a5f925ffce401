"""Whether a runtime takes a graph as it would be saved: with its stored types, unread nodes and variables."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

from explorer.ir.graph import Graph
from explorer.ir.plugins import dialect_part
from explorer.ir.variables import variables
from explorer.ops.passthrough import is_passthrough, keeps_sub_graph
from explorer.runtime.errors import CompileError, RunError
from explorer.runtime.program import Adapter, Settings
from explorer.runtime.worker import REMOTE, shared_worker
from explorer.session.verification.trial import Run
from explorer.support.errors import ModelError, WeightsError

_PROGRAMS = REMOTE / "programs.py"
_KEY = -1  # No Program has it.


def is_at_risk(graph: Graph, reference: Graph) -> bool:
    """Whether it may fare worse than the reference, though what its outputs need has run."""
    if any(is_passthrough(node) or keeps_sub_graph(node) for node in graph.nodes):
        return False  # They are meant for another runtime.
    if graph.header.dialect == "onnx":
        return _has_other_extras(graph, reference) and not variables(graph)
    return graph.header.dialect == "openvino" and _state(graph) != _state(reference)


def refusals(graph: Graph, runs: Sequence[Run], settings: Settings) -> dict[int, RunError]:
    """By the index of each run on whose inputs it fails, or of all if it does not load."""
    adapter = cast(Adapter, dialect_part(graph.header.dialect, "runtime"))
    worker, errors = shared_worker(settings.python), {}
    options = settings.for_script() | {"had_variables": False, "is_whole": False}
    with worker.turn():
        folder = tempfile.mkdtemp(dir=worker.folder)
        try:
            model: Any = adapter.stage(graph, Path(folder)).model
            if graph.header.dialect == "onnx":
                model["protos"] = model["protos"][-1:]  # The one with its types.
            worker.call(_PROGRAMS, "load", _KEY, str(adapter.SCRIPT), model, options)
            for index, run in enumerate(runs if _runs_unread_nodes(graph) else ()):
                given = run.inputs[0]
                try:
                    if all(name in given for name, _ in model["inputs"]):
                        worker.call(_PROGRAMS, "run", _KEY, [given[name] for name, _ in model["inputs"]])
                except RunError as error:
                    errors[index] = error
        except (WeightsError, OSError):
            return {}
        except (RunError, ModelError) as error:
            refused = CompileError(str(error))
            refused.__cause__ = error
            return dict.fromkeys(range(len(runs)), refused)
        finally:
            worker.add_chore(_PROGRAMS, "unload", _KEY, folder, at_once=True)
    return errors


def _runs_unread_nodes(graph: Graph) -> bool:
    unread = (node for node in graph.nodes if node.inputs and not any(map(graph.is_used, node.outputs)))
    return graph.header.dialect == "onnx" and any(unread)


def _has_other_extras(graph: Graph, reference: Graph) -> bool:
    """Whether what a run leaves out may have changed."""
    tables = [(each.nodes, each.values, each.blocks, each.facts) for each in (graph, reference)]
    if tables[0] == tables[1] and graph.header == reference.header:
        return False
    ports = {*graph.main.inputs, *graph.main.outputs}
    is_typed = any(
        value.declared.dtype is not None and not value.tensor and value.id not in ports
        for value in graph.values
    )
    ends = [[each.values[key].declared for key in each.main.outputs] for each in (graph, reference)]
    return (
        is_typed
        or ends[0] != ends[1]
        or any(graph.facts)
        or bool(graph.header.functions)
        or _runs_unread_nodes(graph)
    )


def _state(graph: Graph) -> object:
    """The nodes that use variables, which the runner does without."""
    used = (key for each in variables(graph).values() for key in (*each.readers, *each.writers))
    return [(node.kind, dict(node.attrs), len(node.inputs)) for node in map(graph.nodes.__getitem__, used)]
