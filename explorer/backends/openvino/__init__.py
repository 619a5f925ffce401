"""OpenVINO, which reads other formats through its front ends."""

from pathlib import Path

from explorer.ir.dtypes import DType
from explorer.ir.graph import Graph
from explorer.ir.variables import variables
from explorer.plugins.backend import Backend, Simulated, Staged
from explorer.plugins.profiler import Profiler, Timed


def _stage(graph: Graph, folder: Path) -> Staged:
    from explorer.backends.openvino.staging import stage

    return stage(graph, folder)


def _kernels(report: object, runs: int) -> list[Timed]:
    from explorer.backends.openvino.profiles import kernels

    return kernels(report, runs)


def _read_profile(path: Path) -> list[Timed] | None:
    from explorer.backends.openvino.profiles import read_file

    return read_file(path)


def _simulate(part: Graph, whole: Graph, dtype: DType | None) -> Simulated | None:
    from explorer.passes.half.simulation import simulate

    return simulate(part, whole, dtype, BACKEND.keeps_casts)


def _state(graph: Graph) -> object:
    """The nodes that use variables, which the runner does without."""
    used = (key for each in variables(graph).values() for key in (*each.readers, *each.writers))
    return [(node.kind, dict(node.attrs), len(node.inputs)) for node in map(graph.nodes.__getitem__, used)]


BACKEND = Backend(
    name="openvino",
    requirement="ir-explorer[run]",
    dialects={
        "openvino": "default",
        **dict.fromkeys(("tensorflow", "paddle"), "fallback"),
        **dict.fromkeys(("onnx", "canonical"), "on request"),
    },
    stage=_stage,
    simulate=_simulate,
    profiler=Profiler(Path(__file__).with_name("profiler.py"), _kernels, _read_profile),
    script=Path(__file__).with_name("script.py"),
    may_refuse_saved=lambda graph, earlier: (
        graph.header.dialect == "openvino" and _state(graph) != _state(earlier)
    ),
    exact_integers=1 << 20,  # Its CPU computes with integers as i32 or f32, whatever their type.
    environment={"OPENVINO_TELEMETRY_OPTOUT": "1"},
    blocked_modules=("openvino_telemetry",),  # Some versions ignore the opt-out.
)
