"""A fully canonical graph runs on onnxruntime."""

from pathlib import Path

from explorer.dialects.onnx import runtime as onnx_runtime
from explorer.dialects.tensorflow.canonical.lowering import without_input_nodes
from explorer.dialects.tensorflow.canonical.to_onnx import to_onnx
from explorer.ir.graph import Graph
from explorer.runtime.program import Staged

SCRIPT, EXTRA = onnx_runtime.SCRIPT, onnx_runtime.EXTRA


def stage(graph: Graph, folder: Path) -> Staged:
    return onnx_runtime.stage(to_onnx(without_input_nodes(graph)), folder)
