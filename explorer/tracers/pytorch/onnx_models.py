"""Reading the exporter's ONNX model between passes, without writing out its weights each time."""

from dataclasses import replace
from typing import Any

import onnx
import onnx_ir
import torch

from explorer.dialects.files import read_model
from explorer.ir.draft import Draft
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN
from explorer.ir.tensor import SMALL_BYTES, Tensor
from explorer.tracers.pytorch.programs import Weights

_FIRST_OPSET = 18  # The exporter translates to no earlier one.


class OnnxModels:
    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        self._made: dict[int, tuple[Any, Tensor]] = {}  # The large tensors that passes have made, by id.
        self._last: object = None

    def read(self, model: Any, is_fresh: bool = False) -> Graph | None:
        """None if it is as it was the last time. One that `is_fresh` has just been translated."""
        large = {
            value: value.const_value
            for value in model.graph.initializers.values()
            if _is_large(value.const_value)
        }
        try:
            for value, held in large.items():
                value.const_value = onnx_ir.ExternalTensor(
                    "absent", 0, held.nbytes, held.dtype, shape=held.shape, name=value.name
                )
            proto = onnx_ir.to_proto(model)
        finally:
            for value, held in large.items():
                value.const_value = held
        if is_fresh:
            _declare_opset(proto, model)
        earlier, self._made = self._made, {}
        tensors = {value.name: self._tensor(held, earlier) for value, held in large.items()}
        last, self._last = self._last, (proto, tensors)
        if last == self._last:
            return None
        draft = Draft(graph := read_model(proto))
        for value in graph.values:
            if value.block == MAIN and value.name in tensors:
                draft.put_value(value.id, value._replace(tensor=tensors[value.name]))
        graph = draft.freeze()
        return replace(graph, problems=tuple(each for each in graph.problems if each.kind != "weights"))

    def _tensor(self, held: Any, earlier: dict[int, tuple[Any, Tensor]]) -> Tensor:
        if isinstance(source := getattr(held, "raw", None), torch.Tensor):
            return self._weights.of(source)
        self._made[id(held)] = earlier.get(id(held)) or (held, Tensor.of(held.numpy()))
        return self._made[id(held)][1]


def _declare_opset(proto: onnx.ModelProto, model: Any) -> None:
    """Until it converts the version, the exporter says 18 even if it has used later ops, such as Gelu."""
    if not (proto.opset_import or proto.graph.node):  # It needs none yet, but every file names one.
        proto.opset_import.add(version=_FIRST_OPSET)
    graphs = model.graph, *model.functions.values()
    ops = {node.op_type for graph in graphs for node in graph.all_nodes() if not node.domain}
    versions = range(_FIRST_OPSET, onnx.defs.onnx_opset_version() + 1)
    needed = next((each for each in versions if all(onnx.defs.has(op, each) for op in ops)), _FIRST_OPSET)
    for entry in (*proto.opset_import, *(entry for each in proto.functions for entry in each.opset_import)):
        if not entry.domain:
            entry.version = needed


def _is_large(held: Any) -> bool:
    """Text and packed types are left to the file's own encoding."""
    is_plain = held is not None and held.dtype != onnx_ir.DataType.STRING and held.dtype.bitwidth >= 8
    return bool(is_plain and held.nbytes > SMALL_BYTES)
