"""A graph as an ONNX model that leaves its weights where they lie."""

from pathlib import Path
from typing import BinaryIO

import onnx

from explorer.dialects.onnx.data_file import Reference, append_data
from explorer.dialects.onnx.records import OVERRIDABLE_SINCE
from explorer.dialects.onnx.writer import to_proto
from explorer.ir.graph import Graph
from explorer.ir.tensor import Tensor
from explorer.ir.weight_file import WeightFile
from explorer.plugins.backend import Staged


def stage(graph: Graph, folder: Path) -> Staged:
    if graph.header.dialect == "canonical":
        from explorer.dialects.tensorflow.canonical.lowering import without_input_nodes
        from explorer.dialects.tensorflow.canonical.to_onnx import to_onnx

        graph = to_onnx(without_input_nodes(graph))
    spare = (folder / "weights").resolve()
    with spare.open("wb") as file:
        weights = _Weights(spare, file)
        proto = to_proto(graph, weights.place)
    as_stored = proto.SerializeToString()
    _drop_stored_types(proto.graph)
    # An old model lists its initializers anywhere among its inputs.
    constants = proto.graph.initializer if proto.ir_version < OVERRIDABLE_SINCE else ()
    not_fed = {tensor.name for tensor in constants}
    inputs = [port for port in proto.graph.input if port.name not in not_fed]
    model = {
        "untyped": proto.SerializeToString(),
        "as_stored": as_stored,
        "root": spare.anchor,
        "inputs": {port.name: port.type.tensor_type.elem_type for port in inputs},
        "outputs": [port.name for port in proto.graph.output],
    }
    return Staged(model, [file for file, location in weights.locations.items() if location])


class _Weights:
    """onnxruntime reads external data under one folder only, so that is the root of the file system."""

    def __init__(self, spare: Path, file: BinaryIO) -> None:
        self._spare, self._file = spare, file
        self.locations: dict[WeightFile, str | None] = {}

    def place(self, tensor: Tensor) -> Reference:
        """Where its bytes already lie or, if onnxruntime cannot read them there, in the spare file."""
        stored = tensor.stored
        if stored is not None:
            if stored.file not in self.locations:
                self.locations[stored.file] = self._location(stored.file)
            if location := self.locations[stored.file]:
                return location, stored.offset, stored.size
        return _below_root(self._spare), *append_data(self._file, tensor)

    def _location(self, file: WeightFile) -> str | None:
        path = file.path.resolve()
        usable = file.is_at_path() and path.anchor == self._spare.anchor and str(path).isprintable()
        return _below_root(path) if usable else None


def _below_root(path: Path) -> str:
    return path.relative_to(path.anchor).as_posix()


def _drop_stored_types(graph: onnx.GraphProto) -> None:
    """They may be stale, so onnxruntime is given them only if it cannot do without."""
    del graph.value_info[:]
    for output in graph.output:
        output.ClearField("type")
