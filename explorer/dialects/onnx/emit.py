"""How shared passes spell their ops in ONNX, within the opset that the model already has."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from explorer.dialects.onnx import float_types
from explorer.dialects.onnx.attributes import constant_tensor
from explorer.dialects.onnx.notes import annotations_of, has_notes
from explorer.dialects.onnx.ops import schemas
from explorer.dialects.onnx.records import BlockOrigin
from explorer.dialects.onnx.tensors import Sparse
from explorer.dialects.onnx.types import code_of
from explorer.ir.dtypes import BFLOAT16
from explorer.ir.graph import GraphReader
from explorer.ir.records import BlockId, Node, OpKind, Value
from explorer.ir.tensor import Tensor
from explorer.passes.emitter import Branch, Emitter, NodeTemplate
from explorer.passes.journal import Journal
from explorer.passes.parsing import to_dtype

# Families with nothing to spell but a name, and the first opset in which they broadcast as today.
_PLAIN = {
    "identity": ("Identity", 1),
    "shape_of": ("Shape", 1),
    "reshape": ("Reshape", 5),
    "add": ("Add", 7),
    "subtract": ("Sub", 7),
    "multiply": ("Mul", 7),
    "abs": ("Abs", 6),
    "less": ("Less", 7),
    "select": ("Where", 9),
    "biased_convolution": ("Conv", 1),
    "expand": ("Expand", 8),
    "linear": ("Gemm", 7),
}


class OnnxEmitter(Emitter):
    has_control_edges = False
    has_aliases = True
    rounds_by_neighbours = True
    borrows_state_from = "openvino"
    float_types = float_types

    def kind(self, graph: GraphReader, op: str, domain: str) -> OpKind:
        return OpKind("onnx", op, domain, graph.header.opsets.get(domain, 1))

    def ops(self, graph: GraphReader) -> Iterable[str]:
        return schemas.op_names(graph.header.opsets.get("", 1))

    def attribute_examples(self, kind: OpKind) -> Mapping[str, Any] | None:
        return schemas.attribute_examples(kind)

    def attribute(self, kind: OpKind, name: str, value: Any) -> Any:
        is_type = isinstance(value, np.dtype | type) or (name in ("to", "dtype") and isinstance(value, str))
        dtype = to_dtype(value) if is_type and kind.version >= 6 else None
        return value if dtype is None else code_of(dtype)

    def fault(self, graph: GraphReader, node: Node) -> str | None:
        return schemas.fault(graph, node)

    def spell(self, graph: GraphReader, family: str, parameters: Mapping[str, Any]) -> NodeTemplate | None:
        opset = graph.header.opsets.get("", 0)

        def op(name: str, *extra_inputs: Any, **attrs: Any) -> NodeTemplate:
            return NodeTemplate(
                self.kind(graph, name, ""), attrs, tuple(np.array(each, np.int64) for each in extra_inputs)
            )

        match family:
            case _ if family in _PLAIN and opset >= _PLAIN[family][1]:
                return op(_PLAIN[family][0])
            case "reduce_min" | "reduce_max" | "reduce_sum":  # Of a vector, to a vector of one.
                return op(family.title().replace("_", ""))
            case "transpose":
                return op("Transpose", perm=tuple(parameters["perm"]))
            case "cast" if opset >= (13 if parameters["to"] == BFLOAT16 else 6):
                return op("Cast", to=code_of(parameters["to"]))
            case "concat" | "gather":
                return op(family.title(), axis=parameters["axis"])
            case "squeeze" | "unsqueeze":
                axes = tuple(parameters["axes"])
                return op(family.title(), axes) if opset >= 13 else op(family.title(), axes=axes)
            case "slice" if opset >= 10:
                return op("Slice", *(parameters[name] for name in ("starts", "ends", "axes", "steps")))
            case "padded_convolution":
                attrs = {name: each for name, each in parameters["like"].attrs.items() if name != "auto_pad"}
                return op("Conv", **attrs | {"pads": parameters["pads_begin"] + parameters["pads_end"]})
            case "quantize" | "dequantize" if opset >= 10:
                axis = parameters["axis"]
                return op(f"{family.title()}Linear", **({} if axis is None else {"axis": axis}))
            case "layer_norm" if opset >= 17:
                return op("LayerNormalization", axis=parameters["axis"], epsilon=parameters["epsilon"])
            case "gelu" if opset >= 20:
                return op("Gelu", approximate=parameters["approximate"])
        return None

    def branch(self, graph: GraphReader, node: Node, taken: bool) -> Branch:
        return Branch("then_branch" if taken else "else_branch", (), range(len(node.outputs)))

    def bind(self, journal: Journal, inner: Node, call: Node, function: BlockId) -> Node:
        graph = journal.graph
        domain, version = inner.kind.domain.partition(":")[0], inner.kind.version
        imported = graph.header.opsets.get(domain)
        if imported is None:
            journal.put_header(graph.header._replace(opsets={**graph.header.opsets, domain: version}))
        elif imported != version:
            # A valid model's function imports an opset in which its ops mean what they do in the model's.
            inner = inner._replace(kind=inner.kind._replace(version=imported))
        inner = super().bind(journal, inner, call, function)
        if (inner.kind.domain, inner.op) == ("", "Constant") and (output := inner.outputs[0]) is not None:
            journal.put_value(output, graph.values[output]._replace(tensor=constant_tensor(inner.attrs)))
        return inner

    def annotations(self, graph: GraphReader) -> Mapping[str, Mapping[str, str]]:
        return {
            entry.tensor_name: {each.key: each.value for each in entry.quant_parameter_tensor_names}
            for block in graph.blocks
            for entry in annotations_of(block)
        }

    def stored_size(self, tensor: Tensor) -> int | None:
        return sum(part.nbytes for part in tensor.meta) if isinstance(tensor.meta, Sparse) else None

    def is_described(self, value: Value) -> bool:
        return value.meta is not None and has_notes(value.meta)

    def adopt(self, journal: Journal, host: Node, body: BlockId) -> None:
        into = journal.graph.blocks[host.block]
        if isinstance(into.meta, BlockOrigin) and (adopted := annotations_of(journal.graph.blocks[body])):
            origin = into.meta._replace(adopted=(*into.meta.adopted, *adopted))
            journal.put_block(into.id, into._replace(meta=origin))
