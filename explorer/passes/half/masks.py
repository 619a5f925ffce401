"""Huge numbers that stand for an infinity, as in an attention mask. A narrow type's largest does as well."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import ml_dtypes
import numpy as np

from explorer.ir.dtypes import Array, DType, is_float
from explorer.ir.graph import Graph
from explorer.ir.records import Node, ValueId
from explorer.ir.tensor import Tensor
from explorer.ops.meaning import family, meaning
from explorer.passes.library.precision import CASTS, MOVING
from explorer.support.walking import reachable

HUGE = 1e30  # No model computes with such a number.
HIGHEST_MASK = -1e4
_BOUNDING = "minimum", "maximum", "clip", "select", "equal", "less", "less_equal", "greater", "greater_equal"
_CARRYING = MOVING | {
    *CASTS, "add", "subtract", "sum", "multiply", "divide", "negate", "select", "minimum", "maximum", "clip",
    "triangle", "scatter", "reduce_min", "reduce_max", "if", "loop", "scan",
}  # fmt: skip


class Limits(NamedTuple):
    """Elements at or beyond these are a mask. A NaN is no limit."""

    low: float = math.nan
    high: float = math.nan

    def cover(self, array: Array) -> Array:
        return (array <= np.float64(self.low)) | (array >= np.float64(self.high))


class Masks:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    def limits(self, value: ValueId) -> Limits:
        """For a constant, an input or a fill, by what is done with it."""
        graph = self._graph
        if value not in graph.values:
            return Limits()
        moved = reachable([value], self._moved)
        readers = [node for key in moved for node in graph.readers(key) if not _moves(node)]
        if all(family(node) in _BOUNDING for node in readers):
            return Limits(self._lowest(value), HUGE)
        may_mask = any(carries(node) or _is_softmax(node) for node in readers)
        return Limits(self._lowest(value)) if may_mask else Limits()

    def _moved(self, value: ValueId) -> Iterator[ValueId]:
        return (key for node in self._graph.readers(value) if _moves(node) for key in node.results)

    def _carried(self, value: ValueId) -> Iterator[ValueId]:
        return (key for node in self._graph.readers(value) if carries(node) for key in node.results)

    def _lowest(self, value: ValueId) -> float:
        """One negative number that is added to a softmax's input need not be huge to be a mask."""
        graph = self._graph
        tensor = graph.constant(value) or fill_of(graph.producer(value))
        if tensor is None or tensor.size != 1 or not is_float(tensor.dtype):
            return -HUGE
        if not -HUGE < (number := float(tensor.array().item())) <= HIGHEST_MASK:
            return -HUGE
        met = reachable([value], self._carried)
        joins = [node for key in met for node in graph.readers(key) if family(node) in ("add", "select")]
        later = reachable((key for node in joins for key in node.results), self._carried)
        return number / 2 if any(_is_softmax(node) for key in later for node in graph.readers(key)) else -HUGE


def carries(node: Node) -> bool:
    return family(node) in _CARRYING or meaning(node.kind).category == "layout"


def fill_of(node: Node | None) -> Tensor | None:
    """The number that a node holds as an attribute and fills its result with."""
    tensors = node.attrs.values() if node is not None and family(node) == "fill" else ()
    return next((each for each in tensors if isinstance(each, Tensor)), None)


def narrowed(tensor: Tensor, dtype: DType, limits: Limits, stored_as: DType | None = None) -> Tensor:
    """Rounded when it is read. Masks become the type's largest number, and other overflows infinite."""

    def decode(_: Tensor) -> Array:
        wide, most = tensor.array(), float(ml_dtypes.finfo(dtype).max)
        with np.errstate(all="ignore"):
            if wide.size and not -most <= float(wide.min()) <= float(wide.max()) <= most:
                wide = wide.astype(np.float64)
                wide = np.where(np.isfinite(wide) & limits.cover(wide), np.clip(wide, -most, most), wide)
            return np.asarray(wide.astype(dtype).astype(stored_as or dtype, copy=False))

    return Tensor(stored_as or dtype, tensor.shape, decode)


def _moves(node: Node) -> bool:
    return family(node) in MOVING or family(node) in CASTS


def _is_softmax(node: Node) -> bool:
    return "softmax" in node.op.lower() or "attention" in node.op.lower()
