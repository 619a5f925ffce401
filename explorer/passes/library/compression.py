"""Telling compressed weights and quantisation, which passes must leave as they find them."""

import math
from collections import Counter
from functools import cached_property

from explorer.ir import dims
from explorer.ir.dtypes import DType, bit_width, is_float
from explorer.ir.graph import GraphReader
from explorer.ir.records import Node, ValueId
from explorer.ir.tensor import Stored, Tensor
from explorer.ir.types import Type
from explorer.ops.meaning import meaning
from explorer.passes.rewriter import Rewriter

_CASTS = ("cast", "cast_like")
_DEQUANTIZING = (*_CASTS, "subtract", "multiply", "reshape", "transpose", "gather")
_LONGEST_CHAIN = 7


def is_compressed(dtype: DType) -> bool:
    return dtype.kind != "b" and dtype.itemsize <= 2


def is_quantization(node: Node | None) -> bool:
    return node is not None and meaning(node.kind).category == "quantize"


def holds_quantization(graph: GraphReader) -> bool:
    """Whether there is any to look for. Most models have none, and that is quick to see."""
    kinds = {node.kind for node in graph.nodes}
    dtypes = {value.tensor.dtype for value in graph.values if value.tensor}
    return any(meaning(kind).category == "quantize" for kind in kinds) or any(map(is_compressed, dtypes))


def borders_on_quantization(graph: GraphReader, node: Node) -> bool:
    """Whether it reads or feeds a quantisation op. Back ends run such a group as one integer kernel."""
    readers = (graph.nodes[key] for value in node.outputs if value is not None for key in graph.users(value))
    return any(map(is_quantization, (*map(graph.producer, node.inputs), *readers)))


def dequantizes(graph: GraphReader, node: Node | None, steps: int = _LONGEST_CHAIN) -> bool:
    """Whether it is a quantisation op, or a link of the chain that widens, shifts and scales a weight."""
    if node is None or is_quantization(node):
        return node is not None
    family = meaning(node.kind).family
    if family not in _DEQUANTIZING or not steps or not node.inputs:
        return False
    if family in _CASTS and (tensor := graph.constant(node.inputs[0])) is not None:
        is_number = tensor.size == 1 and tensor.dtype.itemsize == 2 and is_float(tensor.dtype)
        return is_compressed(tensor.dtype) and not is_number
    varying = [value for value in node.inputs if value is not None and not _is_fixed(graph, value)]
    return bool(varying) and all(dequantizes(graph, graph.producer(each), steps - 1) for each in varying)


def _is_fixed(graph: GraphReader, value: ValueId) -> bool:
    """A constant, or one number that is widened, as a scale may be."""
    cast = graph.producer(value)
    if cast and meaning(cast.kind).family == "cast" and cast.inputs:
        tensor = graph.constant(cast.inputs[0])
        return tensor is not None and tensor.size == 1 and tensor.dtype.itemsize > 1
    return graph.constant(value) is not None


def stored_bytes(type_: Type) -> int | None:
    """What a tensor of this type would take in a file. Each string is taken to be short."""
    size = None if type_.shape is None else dims.product(type_.shape)
    if not isinstance(size, int) or type_.dtype is None:
        return None
    return math.ceil(size * bit_width(type_.dtype) / 8)


class Storage:
    """Counts the bytes that constants take in the model's file."""

    def __init__(self, rewriter: Rewriter) -> None:
        self._rewriter = rewriter

    def size(self, tensor: Tensor) -> int:
        if (size := self._rewriter.emit.stored_size(tensor)) is not None:
            return size
        if tensor.dtype.hasobject:  # Each has its length beside it.
            texts = tensor.array().flat
            return sum(
                2 + len(each.encode(errors="replace") if type(each) is str else each) for each in texts
            )
        return stored_bytes(tensor.type) or 0

    def freed_with(self, node: Node) -> int:
        """The bytes of the constants that only this node keeps in the file."""
        graph, total = self._rewriter.graph, 0
        for key in set(node.inputs):
            if key is None or (tensor := graph.constant(key)) is None:
                continue
            stays = (
                len(graph.users(key)) > 1 or graph.is_output(key) or self._rewriter.is_kept(graph.values[key])
            )
            if not stays and (tensor.stored is None or self._holders[tensor.stored] <= 1):
                total += self.size(tensor)
        return total

    @cached_property
    def _holders(self) -> Counter[Stored | None]:
        """Several constants may lie on the same bytes."""
        return Counter(value.tensor.stored for value in self._rewriter.start.values if value.tensor)
