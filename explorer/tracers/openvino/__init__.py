"""OpenVINO's transformations."""

from pathlib import Path

from explorer.ir.graph import Graph
from explorer.plugins.tracer import Option, Tracer


def _stage(graph: Graph, folder: Path) -> list[str] | None:
    """The files for `read_model`. The weights of an IR stay where they lie."""
    from explorer.backends.openvino.staging import as_ir

    if graph.header.dialect != "openvino":
        return None
    xml, weights, _ = as_ir(graph, folder)
    (path := folder / "model.xml").write_bytes(xml)
    return [str(path), weights]


TRACER = Tracer(
    name="openvino",
    requirement="ir-explorer[run]",
    dialects=("openvino", "onnx", "tensorflow", "paddle"),
    script=Path(__file__).with_name("script.py"),
    options={
        "stage": Option("offline", "what to trace: offline or cpu"),
        "fold_constants": Option(False, "offline: also fold constants"),
        "smart_reshape": Option(False, "offline: also let reshapes follow the batch"),
    },
    stage=_stage,
)
