"""How shared passes spell their ops in TensorFlow."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from explorer.dialects.tensorflow.canonical.emit import CanonicalEmitter, has_pushes
from explorer.dialects.tensorflow.flow import off_limits, writes
from explorer.dialects.tensorflow.records import op_kind
from explorer.dialects.tensorflow.tensors import stored_size
from explorer.ir.graph import Graph, GraphReader
from explorer.ir.records import Node, NodeId, OpKind
from explorer.ir.tensor import Tensor
from explorer.passes.emitter import Branch, NodeTemplate
from explorer.passes.journal import Decline

# No "reshape": shared passes write a 0 for "as in the input", and to TensorFlow it is a size.
_PLAIN = {"identity": "Identity", "add": "AddV2", "multiply": "Mul"}


class TensorFlowEmitter(CanonicalEmitter):
    """Once canonicalisation is over, it writes canonical nodes."""

    def kind(self, graph: GraphReader, op: str, domain: str) -> OpKind:
        return op_kind(op, domain)

    def constant(self, graph: GraphReader, tensor: Tensor) -> NodeTemplate | None:
        if has_pushes(graph):
            return super().constant(graph, tensor)
        return NodeTemplate(op_kind("Const"), {"dtype": tensor.dtype, "value": tensor})

    def spell(self, graph: GraphReader, family: str, parameters: Mapping[str, Any]) -> NodeTemplate | None:
        if has_pushes(graph):
            return super().spell(graph, family, parameters)
        match family:
            case "input":
                type_ = parameters["type"]
                return NodeTemplate(op_kind("Placeholder"), {"dtype": type_.dtype, "shape": type_.shape})
            case "transpose":
                order = np.array(parameters["perm"], np.int32)
                return NodeTemplate(op_kind("Transpose"), extra_inputs=(order,))
            case "cast":
                return NodeTemplate(op_kind("Cast"), {"DstT": parameters["to"]})
        return NodeTemplate(op_kind(_PLAIN[family])) if family in _PLAIN else None

    def branch(self, graph: GraphReader, node: Node, taken: bool) -> Branch:
        body = "then_branch" if taken else "else_branch"
        if body not in node.bodies or node.inputs[0] is None or graph.type(node.inputs[0]).shape != ():
            raise Decline("its branch is absent, or its condition is no scalar")
        inside = (inner for inner in graph.nodes if node.bodies[body] in graph.enclosing(inner.block))
        if any(inner.controls or writes(inner) for inner in inside):
            raise Decline("its branch has control edges or side effects")
        return Branch(body, node.inputs[1:], range(len(node.outputs)))

    def off_limits(self, graph: Graph) -> Mapping[NodeId, str]:
        return off_limits(graph)

    def stored_size(self, tensor: Tensor) -> int | None:
        return stored_size(tensor)
