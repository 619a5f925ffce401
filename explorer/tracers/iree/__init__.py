"""IREE's compiler, on MLIR and on ONNX."""

from pathlib import Path

from explorer.ir.graph import Graph
from explorer.plugins.tracer import Option, Tracer


def _stage(graph: Graph, folder: Path) -> str | None:
    from explorer.dialects.mlir.source import module_of

    if graph.header.dialect != "mlir":
        return None
    # IREE's locations name this file, so it keeps the name of the user's.
    path = folder / "input" / (graph.header.path.name if graph.header.path else "module.mlir")
    path.parent.mkdir()
    path.write_bytes(module_of(graph))
    return str(path)


TRACER = Tracer(
    name="iree",
    requirement="ir-explorer[mlir]",
    dialects=("mlir", "onnx"),
    script=Path(__file__).with_name("script.py"),
    stage=_stage,
    dumps="iree.log",
    options={
        "compile_to": Option("flow", "the last phase to run, such as input, flow, stream, hal or end"),
        "target": Option("llvm-cpu", "the backend of the local device, such as llvm-cpu or vmvx"),
        "flags": Option(None, "further flags for iree-compile"),
    },
)
