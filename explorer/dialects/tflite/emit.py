"""How shared passes and edits spell their ops in TFLite."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from explorer.dialects.tflite import schema
from explorer.dialects.tflite.notes import tensor_notes
from explorer.dialects.tflite.records import ACTIVATION, OUTPUT_TYPE
from explorer.ir.graph import Graph, GraphReader
from explorer.ir.records import Node, NodeId, OpKind
from explorer.passes.emitter import Branch, Emitter, NodeTemplate


class TFLiteEmitter(Emitter):
    has_aliases = True
    tensors_carry_scales = True
    borrows_state_from = "openvino"

    def kind(self, graph: GraphReader, op: str, domain: str) -> OpKind:
        return OpKind(self.dialect.name, op, domain, 1)

    def ops(self, graph: GraphReader) -> Iterable[str]:
        return schema.enum("BuiltinOperator").values()

    def spell(self, graph: GraphReader, family: str, parameters: Mapping[str, Any]) -> NodeTemplate | None:
        if family == "transpose":
            return NodeTemplate(
                self.kind(graph, "TRANSPOSE", ""), {}, (np.array(parameters["perm"], np.int32),)
            )
        if family == "quantize":
            return NodeTemplate(self.kind(graph, "QUANTIZE", ""), {OUTPUT_TYPE: parameters["dtype"]})
        return NodeTemplate(self.kind(graph, "DEQUANTIZE", "")) if family == "dequantize" else None

    def branch(self, graph: GraphReader, node: Node, taken: bool) -> Branch:
        return Branch("then" if taken else "else", node.inputs[1:], range(len(node.outputs)))

    def off_limits(self, graph: Graph) -> Mapping[NodeId, str]:
        found = {}
        for node in graph.nodes:
            ports = (key for key in (*node.inputs, *node.outputs) if key is not None)
            if node.attrs.get(ACTIVATION, "NONE") != "NONE":
                found[node.id] = "it has a fused activation"
            elif any(tensor_notes(graph, key).grid for key in ports):
                found[node.id] = "it computes on quantised tensors"
        return found
