"""Hands an OpenVINO graph to OpenVINO, which takes all weights from one file."""

from pathlib import Path

from explorer.dialects.openvino.constants import stored_place
from explorer.dialects.openvino.writer import pack, place_as_read, to_xml
from explorer.ir.draft import Draft
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN
from explorer.runtime.program import Staged

SCRIPT = Path(__file__).with_name("runtime_script.py")
EXTRA = "run"


def stage(graph: Graph, folder: Path) -> Staged:
    # Without the net's own attributes it is written as IR v11. In v10, OpenVINO retypes inputs and outputs.
    draft = Draft(graph)
    draft.put_block(MAIN, graph.main._replace(meta=None))
    graph = draft.freeze()
    places = [stored_place(value.tensor) for value in graph.values if value.tensor is not None]
    files = {place and place.file for place in places}
    if len(files) == 1 and (file := files.pop()) is not None and file.size and file.is_at_path():
        return Staged({"xml": to_xml(graph, place_as_read), "weights": str(file.path)}, [file])
    weights = folder / "model.bin"
    with weights.open("wb") as binary:
        return Staged({"xml": pack(graph, binary), "weights": str(weights)})
