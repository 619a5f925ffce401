"""How shared passes spell their ops in ONNX, within the opset that the model already has."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from explorer.dialects.onnx.types import code_of
from explorer.ir.graph import GraphReader
from explorer.ir.records import OpKind
from explorer.ir.tensor import Tensor
from explorer.passes.emitter import Spelling

# Families with nothing to spell but a name, and the first opset in which they broadcast as today.
_PLAIN = {
    "identity": ("Identity", 1),
    "shape_of": ("Shape", 1),
    "reshape": ("Reshape", 5),
    "add": ("Add", 7),
    "multiply": ("Mul", 7),
    "convolution": ("Conv", 1),
}


def kind(graph: GraphReader, op: str, domain: str = "") -> OpKind:
    return OpKind("onnx", op, domain, graph.header.opsets.get(domain, 1))


def constant(graph: GraphReader, tensor: Tensor) -> Spelling | None:
    return None


def spell(graph: GraphReader, family: str, parameters: Mapping[str, Any]) -> Spelling | None:
    opset = graph.header.opsets.get("", 0)

    def op(name: str, *extra_inputs: Any, **attrs: Any) -> Spelling:
        return Spelling(kind(graph, name), attrs, tuple(np.array(each, np.int64) for each in extra_inputs))

    match family:
        case _ if family in _PLAIN and opset >= _PLAIN[family][1]:
            return op(_PLAIN[family][0])
        case "transpose":
            return op("Transpose", perm=tuple(parameters["perm"]))
        case "cast" if opset >= 6:
            return op("Cast", to=code_of(parameters["to"]))
        case "concat" | "gather":
            return op(family.title(), axis=parameters["axis"])
        case "squeeze" | "unsqueeze":
            axes = tuple(parameters["axes"])
            return op(family.title(), axes) if opset >= 13 else op(family.title(), axes=axes)
        case "slice" if opset >= 10:
            return op("Slice", *(parameters[name] for name in ("starts", "ends", "axes", "steps")))
        case "linear" if opset >= 7:
            return op("Gemm")
        case "layer_norm" if opset >= 17:
            return op("LayerNormalization", axis=parameters["axis"], epsilon=parameters["epsilon"])
        case "gelu" if opset >= 20:
            return op("Gelu", approximate=parameters["approximate"])
    return None
