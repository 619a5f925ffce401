"""How shared passes spell their ops in Paddle, in the form that the program already has."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from explorer.dialects.paddle.pir.encoding import CPU
from explorer.dialects.paddle.pir.reading import BRANCHES, PARAMETER
from explorer.dialects.paddle.records import LEGACY, PIR, element_of, form_of, op_kind
from explorer.ir.graph import GraphReader
from explorer.ir.records import Node, OpKind
from explorer.ir.tensor import Tensor
from explorer.ops.op import MAX_CONTENT
from explorer.passes.emitter import Branch, Emitter, NodeTemplate

_LEGACY_BINARY = {"add": "elementwise_add", "multiply": "elementwise_mul"}


class PaddleEmitter(Emitter):
    borrows_state_from = "openvino"

    def kind(self, graph: GraphReader, op: str, domain: str) -> OpKind:
        return op_kind(op, form_of(graph), domain)

    def constant(self, graph: GraphReader, tensor: Tensor) -> NodeTemplate | None:
        """In PIR, what ops read as a parameter is spelt out, as Paddle's own passes expect it."""
        if form_of(graph) == LEGACY:
            return None
        attrs = {"dtype": tensor.dtype.name, "place": CPU}
        if tensor.dtype == np.int64 and len(tensor.shape) == 1 and tensor.size <= MAX_CONTENT:
            listed = {"value": tuple(tensor.array().tolist())}
            return NodeTemplate(op_kind("full_int_array", PIR), {**listed, **attrs})
        if tensor.size == 1 and tensor.dtype in (np.float32, np.int32):
            filled = {"shape": tensor.shape, "value": float(tensor.array().item())}
            return NodeTemplate(op_kind("full", PIR), {**filled, **attrs})
        return NodeTemplate(PARAMETER)

    def spell(self, graph: GraphReader, family: str, parameters: Mapping[str, Any]) -> NodeTemplate | None:
        form = form_of(graph)

        match family:
            case "input" if form == LEGACY:
                return NodeTemplate(op_kind("feed", form))
            case "output" if form == LEGACY:
                return NodeTemplate(op_kind("fetch", form))
            case "identity":
                return NodeTemplate(op_kind("assign", form))
            case "add" | "multiply" if form == PIR:
                return NodeTemplate(op_kind(family, form))
            case "add" | "multiply":
                return NodeTemplate(op_kind(_LEGACY_BINARY[family], form), {"axis": -1})
            case "transpose":
                op, attribute = ("transpose", "perm") if form == PIR else ("transpose2", "axis")
                return NodeTemplate(op_kind(op, form), {attribute: tuple(parameters["perm"])})
            case "cast" if form == PIR:
                return NodeTemplate(op_kind("cast", form), {"dtype": element_of(parameters["to"]).dtype.name})
        return None

    def branch(self, graph: GraphReader, node: Node, taken: bool) -> Branch:
        return Branch(BRANCHES[not taken], node.inputs[1:], range(len(node.outputs)))
