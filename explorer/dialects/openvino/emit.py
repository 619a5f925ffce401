"""How shared passes spell their ops in OpenVINO IR."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from explorer.dialects.openvino import float_types
from explorer.dialects.openvino.attributes import type_name
from explorer.dialects.openvino.ops import NAMES
from explorer.dialects.openvino.records import DIALECT_NAME, PORT_MAPS, PortMeta
from explorer.ir.dtypes import dtype_name
from explorer.ir.graph import GraphReader
from explorer.ir.records import Node, OpKind, Value
from explorer.ir.tensor import Tensor
from explorer.ir.types import UNKNOWN_TYPE, Type
from explorer.ops.meaning import meaning
from explorer.passes.emitter import Branch, Emitter, NodeTemplate
from explorer.passes.journal import Decline

# An opset holds the newest form of every op up to it, so one number serves for ops named by users.
_OPSET = 13


class OpenVinoEmitter(Emitter):
    has_control_edges = False
    has_aliases = True
    folds_with_other_kernels = True
    float_types = float_types

    def kind(self, graph: GraphReader, op: str, domain: str) -> OpKind:
        return OpKind(DIALECT_NAME, op, domain, 0 if domain else graph.header.opsets.get("") or _OPSET)

    def ops(self, graph: GraphReader) -> Iterable[str]:
        return NAMES

    def attribute(self, kind: OpKind, name: str, value: Any) -> Any:
        is_type = isinstance(value, np.dtype | type)
        return type_name(np.dtype(value)) if is_type else value

    def fault(self, graph: GraphReader, node: Node) -> str | None:
        about = meaning(node.kind)
        if about.family in ("matmul", "convolution", "concat"):
            known = (graph.type(key).dtype for key in node.inputs if key is not None)
            if len(names := sorted({dtype_name(each) for each in known if each is not None})) > 1:
                return f"needs one element type, but has {' and '.join(names)}"
        return None

    def constant(self, graph: GraphReader, tensor: Tensor) -> NodeTemplate | None:
        return _op("Const", 1, value=tensor)

    def spell(self, graph: GraphReader, family: str, parameters: Mapping[str, Any]) -> NodeTemplate | None:
        match family:
            case "input":
                declared = parameters["type"]
                return _op("Parameter", 1, shape=declared.shape, element_type=type_name(declared.dtype))
            case "output":
                return _op("Result", 1)
            case "initial_state":
                return _op("Broadcast", 3, mode="numpy")
            case "expand":
                return _op("Broadcast", 3, mode="bidirectional")
            case "shape_of":
                return _op("ShapeOf", 3, output_type="i64")
            case "reshape":
                return _op("Reshape", 1, special_zero=True)
            case "abs":
                return _op("Abs", 1)
            case "add" | "subtract" | "multiply" | "less" | "select":
                return _op(family.title(), 1, auto_broadcast="numpy")
            case "identity":
                return _op("Identity", 16)
            case "padded_convolution":
                like = parameters["like"]
                pads = {name: parameters[name] for name in ("pads_begin", "pads_end")}
                return NodeTemplate(like.kind, {**like.attrs, **pads, "auto_pad": "explicit"})
            case "reduce_min" | "reduce_max" | "reduce_sum":  # Of a vector, to a vector of one.
                return _op(family.title().replace("_", ""), 1, [0], keep_dims=True)
            case "transpose":
                return _op("Transpose", 1, parameters["perm"])
            case "cast":
                return _op("Convert", 1, destination_type=type_name(parameters["to"]))
            case "concat":
                return _op("Concat", 1, axis=parameters["axis"])
            case "gather":
                return _op("Gather", 8, parameters["axis"], batch_dims=0)
            case "squeeze" | "unsqueeze":
                return _op(family.title(), 1, parameters["axes"])
            case "slice":
                return _op("Slice", 8, *(parameters[name] for name in ("starts", "ends", "steps", "axes")))
            case "normalize":
                mode = {"normalize_variance": True, "eps": parameters["epsilon"], "eps_mode": "INSIDE_SQRT"}
                return _op("MVN", 6, parameters["axes"], **mode)
            case "gelu":
                approximation = "TANH" if parameters["approximate"] == "tanh" else "ERF"
                return _op("Gelu", 7, approximation_mode=approximation)
        return None

    def variable_reader(self, variable: str, held: Type, version: int = 6) -> NodeTemplate:
        attrs: dict[str, Any] = {"variable_id": variable}
        if version >= 6 and held != UNKNOWN_TYPE:  # Earlier, the initial value gives the type.
            attrs |= {"variable_type": type_name(held.dtype), "variable_shape": held.shape}
        return _op("ReadValue", version, **attrs)

    def variable_writer(self, variable: str, version: int = 6) -> NodeTemplate:
        return _op("Assign", version, variable_id=variable)

    def branch(self, graph: GraphReader, node: Node, taken: bool) -> Branch:
        body = "then_body" if taken else "else_body"
        links = node.attrs[PORT_MAPS[body]]
        fed = {link.inner: node.inputs[link.outer] for link in links.inputs}
        returned = {link.outer: link.inner for link in links.outputs}
        if len(returned) != len(node.outputs):
            raise Decline("its port map leaves an output out")
        arguments = [fed.get(index) for index in range(len(graph.blocks[node.bodies[body]].inputs))]
        return Branch(body, arguments, [returned[index] for index in range(len(node.outputs))])

    def is_described(self, value: Value) -> bool:
        """Programs ask OpenVINO for a tensor by its names."""
        return isinstance(value.meta, PortMeta) and bool(value.meta.names)


def _op(name: str, opset: int, *extra_inputs: Any, **attrs: Any) -> NodeTemplate:
    constants = tuple(np.array(each, np.int64) for each in extra_inputs)
    return NodeTemplate(OpKind(DIALECT_NAME, name, "", opset), attrs, constants)
