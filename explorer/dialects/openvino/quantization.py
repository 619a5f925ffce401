"""The quantisation of a FakeQuantize's result, and of a compressed weight."""

from collections.abc import Iterator

import numpy as np

from explorer.ir.dtypes import Array, DType, bit_width, dtype_name, is_float
from explorer.ir.graph import GraphReader
from explorer.ir.quantization import Quantization, limits_of, numbers, quantization, stated_quantization
from explorer.ir.records import Node, ValueId

# What the codes of nf4 stand for: quantiles of a normal distribution.
_NORMAL_FLOATS = np.array([
    -1.0, -0.6961928, -0.52507305, -0.39491749, -0.28444138, -0.18477343, -0.09105004, 0.0,
    0.0795803, 0.1609302, 0.2461123, 0.33791524, 0.44070983, 0.562617, 0.72295684, 1.0,
], np.float32)  # fmt: skip


def quantization_of(graph: GraphReader, value: ValueId) -> Quantization | None:
    """Of a FakeQuantize's result, of the codes that it is cast to, or of a compressed weight."""
    dtype = _code_type(graph, value)

    def stated_by(node: Node) -> Iterator[Quantization | None]:
        if node.op == "FakeQuantize" and value in node.outputs:
            yield _grid(graph, node)
        elif node.op == "Convert" and dtype is not None and value in node.inputs:
            codebook = _NORMAL_FLOATS if dtype_name(dtype) == "nf4" else None
            limits = limits_of(dtype) or (0, (1 << bit_width(dtype)) - 1)
            for found in _decompression(graph, node, np.zeros((), np.int32)):
                yield found and found._replace(limits=limits, codebook=codebook)

    return stated_quantization(graph, value, stated_by)


def _code_type(graph: GraphReader, value: ValueId) -> DType | None:
    if (tensor := graph.constant(value)) is not None:
        return tensor.dtype if tensor.dtype.kind != "b" and bit_width(tensor.dtype) <= 8 else None
    cast, dtype = graph.producer(value), graph.type(value).dtype
    rounding = graph.producer(cast.inputs[0]) if cast and cast.op == "Convert" and cast.inputs else None
    return (
        dtype
        if rounding and rounding.op == "FakeQuantize" and dtype is not None and not is_float(dtype)
        else None
    )


def _grid(graph: GraphReader, node: Node) -> Quantization | None:
    """Its levels are counted from 0, at the lowest output."""
    limits = [_widened(graph, each) for each in node.inputs[3:]]
    match limits, node.attrs.get("levels"):
        case [np.ndarray() as low, np.ndarray() as high], int(levels) if levels > 1:
            if (low.shape != high.shape and low.size != 1 != high.size) or (low == high).any():
                return None
            scale = (high.astype(float) - low) / (levels - 1)
            zero_point = -low / scale  # Whole, but for the rounding of the limits, if 0 is a level.
            is_whole = np.abs(zero_point - zero_point.round()) < 1e-3
            found = quantization(scale, np.where(is_whole, zero_point.round(), zero_point) + 0.0)
            return found and found._replace(limits=(0, levels - 1))
    return None


def _decompression(graph: GraphReader, last: Node, zero_point: Array | None) -> Iterator[Quantization | None]:
    """A weight is widened by a Convert, perhaps shifted by a Subtract, and scaled by a Multiply."""
    for node in graph.consumers(last):
        if len(others := [each for each in node.inputs if each not in last.outputs]) != 1:
            continue
        if node.op == "Multiply":
            yield quantization(_widened(graph, others[0]), zero_point)
        elif (last.op, node.op) == ("Convert", "Subtract") and node.inputs[0] in last.outputs:
            yield from _decompression(graph, node, _widened(graph, others[0]))


def _widened(graph: GraphReader, value: ValueId | None) -> Array | None:
    """A constant, which may itself be stored in a narrower type."""
    node = graph.producer(value)
    return numbers(graph, node.inputs[0] if node and node.op == "Convert" and node.inputs else value)
