"""XLA's compiler for the CPU, on StableHLO and on HLO."""

from pathlib import Path

from explorer.ir.graph import Graph
from explorer.plugins.tracer import Option, Tracer


def _stage(graph: Graph, folder: Path) -> dict[str, object]:
    from explorer.dialects.hlo import files, records
    from explorer.dialects.mlir import source

    is_hlo = graph.header.dialect == records.NAME
    module = files.module_of(graph) if is_hlo else source.module_of(graph)
    told = graph.header.properties
    counts = {name: int(told.get(f"mhlo.num_{name}", 1)) for name in ("replicas", "partitions")}
    return {"module": module, "is_hlo": is_hlo, "diagnostic": records.DIAGNOSTIC, **counts}


TRACER = Tracer(
    name="xla",
    requirement="ir-explorer[mlir]",
    dialects=("mlir", "hlo"),
    script=Path(__file__).with_name("script.py"),
    stage=_stage,
    dumps="xla",
    options={"flags": Option(None, "XLA's own flags, such as xla_disable_hlo_passes=fusion")},
)
