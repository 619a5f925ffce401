"""What ONNX's and onnxruntime's ops, and a graph's annotations, say of a tensor's quantisation."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from explorer.dialects.onnx.notes import annotations_of
from explorer.ir.graph import GraphReader
from explorer.ir.quantization import Quantization, numbers, quantization, stated_quantization
from explorer.ir.records import Node, ValueId


class _Ports(NamedTuple):
    codes: int | None  # An input, or None for the first output.
    scale: int
    zero_point: int
    axis: int | None = None


_UNARY = _Ports(0, 1, 2), _Ports(None, 3, 4)
_PRODUCT = _Ports(0, 1, 2, -2), _Ports(3, 4, 5, -1), _Ports(None, 6, 7, -2)
_PORTS = {
    "QLinearConv": (_Ports(0, 1, 2), _Ports(3, 4, 5, 0), _Ports(None, 6, 7)),
    "QLinearWhere": (_Ports(1, 2, 3), _Ports(4, 5, 6), _Ports(None, 7, 8)),
    "MatMulIntegerToFloat": (_Ports(0, 2, 4, -2), _Ports(1, 3, 5, -1)),
    "DynamicQuantizeMatMul": (_Ports(1, 2, 3, -1),),
    "QAttention": (_Ports(0, 3, 6), _Ports(1, 4, 7, -1)),
    **{f"QLinear{op}": _PRODUCT for op in ("MatMul", "Add", "Mul")},
    **{
        f"QLinear{op}": _UNARY
        for op in ("Sigmoid", "LeakyRelu", "Softmax", "AveragePool", "GlobalAveragePool", "ReduceMean")
    },
}


def quantization_of(graph: GraphReader, value: ValueId) -> Quantization | None:
    def stated_by(node: Node) -> Iterator[Quantization | None]:
        given = dict(enumerate(node.inputs))
        for codes, scale, zero_point, axis in _ports(node):
            is_about_it = value in node.outputs[:1] if codes is None else value == given.get(codes)
            if is_about_it and (step := given.get(scale)) is not None:
                yield _read(graph, step, given.get(zero_point), axis, node.attrs.get("block_size", 0))

    return stated_quantization(graph, value, stated_by) or _annotated(graph, value)


def _ports(node: Node) -> tuple[_Ports, ...]:
    match node.op if node.kind.domain in ("", "com.microsoft") else None:
        case "QuantizeLinear" | "DequantizeLinear" if isinstance(axis := node.attrs.get("axis", 1), int):
            return (_Ports(None if node.op == "QuantizeLinear" else 0, 1, 2, axis),)
        case "QGemm":
            return _Ports(0, 1, 2), _Ports(3, 4, 5, 0 if node.attrs.get("transB") else 1), _Ports(None, 7, 8)
        case "QLinearConcat":
            return _Ports(None, 0, 1), *(_Ports(at, at + 1, at + 2) for at in range(2, len(node.inputs), 3))
        case op:
            return _PORTS.get(op or "", ())


def _read(
    graph: GraphReader, scale: ValueId, zero_point: ValueId | None, axis: int | None, block_size: int = 0
) -> Quantization | None:
    offset = np.zeros((), np.int32) if zero_point is None else numbers(graph, zero_point)
    return quantization(numbers(graph, scale), offset, axis, block_size)


def _annotated(graph: GraphReader, value: ValueId) -> Quantization | None:
    """An annotation has no axis, so it tells only of a scale for the whole tensor."""
    record = graph.values[value]
    for entry in annotations_of(graph.blocks[record.block]):
        if entry.tensor_name in (record.name, *record.aliases):
            seen = set(graph.enclosing(record.block))
            named = {name: v.id for v in graph.values if v.block in seen for name in (*v.aliases, v.name)}
            roles = {each.key: named.get(each.value) for each in entry.quant_parameter_tensor_names}
            if (scale := roles.get("SCALE_TENSOR")) is not None and None not in roles.values():
                found = _read(graph, scale, roles.get("ZERO_POINT_TENSOR"), None)
                return found if found and not found.scale.ndim else None
    return None
