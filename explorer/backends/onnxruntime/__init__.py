"""onnxruntime, with any of its execution providers."""

from pathlib import Path

from explorer.ir.dtypes import DType
from explorer.ir.graph import Graph
from explorer.ir.variables import variables
from explorer.plugins.backend import Backend, Simulated, Staged
from explorer.plugins.profiler import Profiler, Timed
from explorer.runtime.program import has_unread_nodes


def _stage(graph: Graph, folder: Path) -> Staged:
    from explorer.backends.onnxruntime.staging import stage

    return stage(graph, folder)


def _kernels(report: object, runs: int) -> list[Timed]:
    from explorer.backends.onnxruntime.profiles import kernels

    return kernels(report, runs)


def _read_profile(path: Path) -> list[Timed] | None:
    from explorer.backends.onnxruntime.profiles import read_file

    return read_file(path)


def _simulate(part: Graph, whole: Graph, dtype: DType | None) -> Simulated | None:
    from explorer.passes.half.simulation import simulate

    return simulate(part, whole, dtype, BACKEND.keeps_casts)


def _may_differ_as_saved(graph: Graph, earlier: Graph) -> bool:
    """Whether what a run leaves out may have changed: stored types, functions and unread nodes."""
    tables = [(each.nodes, each.values, each.blocks, each.facts, each.header) for each in (graph, earlier)]
    if graph.header.dialect != "onnx" or tables[0] == tables[1] or variables(graph):
        return False
    ports = {*graph.main.inputs, *graph.main.outputs}
    is_typed = any(
        value.declared.dtype is not None and not value.tensor and value.id not in ports
        for value in graph.values
    )
    ends = [[each.values[key].declared for key in each.main.outputs] for each in (graph, earlier)]
    has_types = is_typed or ends[0] != ends[1] or any(graph.facts)
    return has_types or bool(graph.header.functions) or has_unread_nodes(graph)


BACKEND = Backend(
    name="onnxruntime",
    requirement="ir-explorer[run]",
    dialects={"onnx": "default", "canonical": "default"},
    stage=_stage,
    simulate=_simulate,
    profiler=Profiler(Path(__file__).with_name("profiler.py"), _kernels, _read_profile),
    keeps_casts=True,
    script=Path(__file__).with_name("script.py"),
    may_refuse_saved=_may_differ_as_saved,
    runs_unread_nodes=True,
    always_fuses=False,
    reads_own_dumps=True,
    environment={"ORT_DISABLE_TELEMETRY": "1"},
)
