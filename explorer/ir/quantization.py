"""How a tensor's codes stand for real numbers. It is read off the ops around it, so edits keep it true."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from explorer.ir.dtypes import Array
from explorer.ir.graph import GraphReader
from explorer.ir.records import Node, ValueId


class Quantization(NamedTuple):
    """real = (code − zero_point) × scale"""

    scale: Array
    zero_point: Array  # Of the scale's shape.
    axis: int | None = None  # Each slice along it has its own scale. Without one, the scale broadcasts.
    block_size: int = 0  # If not 0, so many slices share one, and the scale has the tensor's rank.

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Quantization) and all(map(np.array_equal, self, other))  # type: ignore[arg-type]

    def __ne__(self, other: object) -> bool:
        return not self == other


def quantization(
    scale: Array | None, zero_point: Array | None, axis: int | None = None, block_size: int = 0
) -> Quantization | None:
    """In its simplest form. None if a part is not known, or the two do not fit each other."""
    if scale is None or zero_point is None:
        return None
    if scale.size == zero_point.size == 1:
        return Quantization(scale.reshape(()), zero_point.reshape(()))
    try:
        scale, zero_point = np.broadcast_arrays(scale, zero_point)
    except ValueError:
        return None
    if block_size or (axis is not None and scale.ndim == 1):
        return Quantization(scale, zero_point, axis, block_size)
    if scale.size not in scale.shape:
        return Quantization(scale, zero_point)
    return Quantization(scale.reshape(-1), zero_point.reshape(-1), scale.shape.index(scale.size) - scale.ndim)


def numbers(graph: GraphReader, value: ValueId | None) -> Array | None:
    """A constant's data, if it is at hand."""
    tensor = graph.constant(value)
    return None if tensor is None or tensor.missing or tensor.dtype.kind == "O" else tensor.array()


def stated_quantization(
    graph: GraphReader, value: ValueId, stated_by: Callable[[Node], Iterable[Quantization | None]]
) -> Quantization | None:
    """What the value's producer says, or else all its readers that say anything. A None is said unclearly."""
    producer, shape = graph.producer(value), graph.type(value).shape
    stated = list(stated_by(producer)) if producer else []
    stated = stated or [each for reader in graph.readers(value) for each in stated_by(reader)]
    if shape:
        stated = [
            each._replace(axis=each.axis % len(shape)) if each and each.axis else each for each in stated
        ]
    return stated[0] if stated and all(each == stated[0] for each in stated) else None
