"""A graph in a form that OpenVINO reads: its own IR, or what another format's runtime is given."""

from pathlib import Path

from explorer.dialects.openvino.constants import stored_place
from explorer.dialects.openvino.writer import pack, place_as_read, to_xml
from explorer.ir.draft import Draft
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN
from explorer.ir.weight_file import WeightFile
from explorer.plugins.backend import BACKENDS, Staged
from explorer.runtime.errors import UnsupportedError


def stage(graph: Graph, folder: Path) -> Staged:
    if graph.header.dialect == "openvino":
        xml, weights, files = as_ir(graph, folder)
        return Staged({"xml": xml, "weights": weights}, files)
    if graph.header.dialect == "paddle":
        from explorer.backends.openvino import paddle

        return paddle.stage(graph, folder)
    if graph.header.dialect == "tensorflow":
        from explorer.dialects.tensorflow import flow

        for node in (node for node in graph.nodes if flow.writes(node) and node.meta is not None):
            raise UnsupportedError(
                f"OpenVINO does not order writes, such as {node.label}, as TensorFlow does"
            )
        return BACKENDS["tensorflow"].stage(graph, folder)
    return BACKENDS["onnxruntime"].stage(graph, folder)


def as_ir(graph: Graph, folder: Path) -> tuple[bytes, str, list[WeightFile]]:
    """The XML, the path of the one file that holds all weights, and that file if it is the model's own."""
    # Without the net's own attributes it is written as IR v11. In v10, OpenVINO retypes inputs and outputs.
    draft = Draft(graph)
    draft.put_block(MAIN, graph.main._replace(meta=None))
    graph = draft.freeze()
    places = [stored_place(value.tensor) for value in graph.values if value.tensor is not None]
    files = {place and place.file for place in places}
    if len(files) == 1 and (file := files.pop()) is not None and file.size and file.is_at_path():
        return to_xml(graph, place_as_read), str(file.path), [file]
    weights = folder / "model.bin"
    with weights.open("wb") as binary:
        return pack(graph, binary), str(weights), []
