"""What ONNX's and onnxruntime's ops, and a graph's annotations, say of a tensor's quantisation."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from explorer.dialects.onnx.notes import annotations_of
from explorer.ir.dtypes import DType
from explorer.ir.graph import GraphReader
from explorer.ir.quantization import (
    Packing,
    Quantization,
    limits_of,
    numbers,
    quantization,
    stated_quantization,
)
from explorer.ir.records import Node, ValueId
from explorer.ir.tensor import Tensor
from explorer.ops.apply import output_facts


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
        if not (ports := _ports(node)) and node.op not in _WEIGHTS:
            return  # Each input of a wide Concat asks.
        given = dict(enumerate(node.inputs))
        for codes, scale, zero_point, axis in ports:
            is_about_it = value in node.outputs[:1] if codes is None else value == given.get(codes)
            if is_about_it and (step := given.get(scale)) is not None:
                found = _read(graph, step, given.get(zero_point), axis, node.attrs.get("block_size", 0))
                yield _limited(found, _code_type(graph, node, value, given.get(zero_point)))
        if node.op in _WEIGHTS and node.kind.domain in ("", "com.microsoft"):
            port, read = _WEIGHTS[node.op]
            if value == given.get(port) and (tensor := graph.constant(value)) is not None:
                yield read(graph, node, tensor)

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


def _limited(found: Quantization | None, dtype: DType | None) -> Quantization | None:
    return found and found._replace(limits=limits_of(dtype))


def _code_type(graph: GraphReader, node: Node, codes: ValueId, zero_point: ValueId | None) -> DType | None:
    if (tensor := graph.constant(zero_point) or graph.constant(codes)) is not None:
        return tensor.dtype
    if node.op == "QuantizeLinear":
        return output_facts(graph, node)[0].type.dtype
    return graph.type(codes).dtype


def _of_integer_product(graph: GraphReader, node: Node, weight: Tensor) -> Quantization | None:
    """The product is cast, and multiplied by the product of the weight's scale and the input's own."""
    casts = [each for each in graph.consumers(node) if each.op == "Cast"]
    rescales = [each for cast in casts for each in graph.consumers(cast)]
    if len(rescales) != 1 or rescales[0].op != "Mul":
        return None
    for both in filter(None, map(graph.producer, rescales[0].inputs)):
        scales = [key for key in both.inputs if key is not None and graph.constant(key) is not None]
        if both.op == "Mul" and len(scales) == 1:
            found = _read(graph, scales[0], _input(node, 3), -1 if node.op == "MatMulInteger" else None)
            is_plain = found is not None and (node.op == "MatMulInteger" or not found.scale.ndim)
            return _limited(found, weight.dtype) if is_plain else None
    return None


def _of_packed_matrix(graph: GraphReader, node: Node, _: Tensor) -> Quantization | None:
    """MatMulNBits keeps the transposed matrix. With `g_idx`, its columns are in no blocks."""
    match [node.attrs.get(name) for name in ("N", "K", "block_size")], _input(node, 4):
        case [int(rows), int(columns), int(block_size)], None:
            return _of_packed(graph, node, Packing(node.attrs.get("bits", 4), (rows, columns)), 1, block_size)
    return None


def _of_table(graph: GraphReader, node: Node, table: Tensor) -> Quantization | None:
    axis, block_size = node.attrs.get("quantize_axis", 1), node.attrs.get("block_size", 128)
    if (scale := _input(node, 2)) is None or not table.shape:
        return None
    if table.dtype != np.uint8:
        return _limited(_read(graph, scale, _input(node, 3), axis, block_size), table.dtype)
    bits = node.attrs.get("bits", 4)
    shape = *table.shape[:-1], table.shape[-1] * 8 // max(bits, 1)
    return _of_packed(graph, node, Packing(bits, shape), axis % len(shape), block_size)


def _of_packed(
    graph: GraphReader, node: Node, packing: Packing, axis: int, block_size: int
) -> Quantization | None:
    """Inputs 2 and 3 are the scales and the zero points, which are packed alike unless they are floats."""
    bits, shape = packing
    if bits not in (2, 4, 8) or block_size < 1:
        return None
    blocks = *shape[:axis], -(-shape[axis] // block_size), *shape[axis + 1 :]
    scale, given = numbers(graph, _input(node, 2)), _input(node, 3)
    zero_point = np.full(blocks, 1 << bits - 1, np.uint8) if given is None else numbers(graph, given)
    if scale is None or zero_point is None:
        return None
    try:
        if given is not None and zero_point.dtype == np.uint8:
            zero_point = Packing(bits, blocks).unpack(zero_point)
        parts = scale.reshape(blocks), zero_point.reshape(blocks)
    except ValueError:
        return None
    return Quantization(*parts, axis, block_size, (0, (1 << bits) - 1), packing=packing)


def _input(node: Node, port: int) -> ValueId | None:
    return node.inputs[port] if port < len(node.inputs) else None


# The ops that state their weight's quantisation in ways of their own: its port, and what reads it.
_WEIGHTS = {
    "MatMulInteger": (1, _of_integer_product),
    "ConvInteger": (1, _of_integer_product),
    "MatMulNBits": (1, _of_packed_matrix),
    "GatherBlockQuantized": (0, _of_table),
}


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
                stated = graph.constant(roles.get("ZERO_POINT_TENSOR"))
                dtype = None if stated is None else stated.dtype
                return _limited(found, dtype) if found and not found.scale.ndim else None
    return None
