"""How a tensor's codes stand for real numbers. It is read off the ops around it, so edits keep it true."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import ml_dtypes
import numpy as np

from explorer.ir.dtypes import Array, DType, is_float
from explorer.ir.graph import GraphReader
from explorer.ir.records import Node, ValueId


class Packing(NamedTuple):
    """Each byte holds several codes, the first in its lowest bits. Rows are padded at their ends."""

    bits: int
    shape: tuple[int, ...]  # Of the codes.

    def unpack(self, stored: Array) -> Array:
        shifts = np.arange(0, 8, self.bits, dtype=np.uint8)
        codes = stored.reshape(-1, 1) >> shifts & (1 << self.bits) - 1
        return codes.reshape(*self.shape[:-1], -1)[..., : self.shape[-1]]


class Quantization(NamedTuple):
    """real = (code − zero_point) × scale"""

    scale: Array
    zero_point: Array  # Of the scale's shape.
    axis: int | None = None  # Each slice along it has its own scale. Without one, the scale broadcasts.
    block_size: int = 0  # If not 0, so many slices share one, and the scale has the tensor's rank.
    limits: tuple[float, float] | None = None  # The lowest and the highest code.
    codebook: Array | None = None  # The number that each code stands for before it is scaled, as in nf4.
    packing: Packing | None = None  # The other fields then tell of the tensor as it is unpacked.

    @property
    def range(self) -> tuple[Array, Array] | None:
        """The lowest and the highest real number that it can hold, each of the scale's shape."""
        if self.limits is None:
            return None
        limits = self.limits if self.codebook is None else (self.codebook.min(), self.codebook.max())
        first, last = ((each - _wide(self.zero_point)) * _wide(self.scale) for each in limits)
        return np.minimum(first, last), np.maximum(first, last)

    def spread(self, part: Array, shape: tuple[int, ...]) -> Array:
        """An array like the scale, in f32 and ready to broadcast against a tensor of this shape."""
        part, axis = _wide(part), self.axis
        if axis is None:
            return part
        if self.block_size:
            return part.take(np.arange(shape[axis]) // self.block_size, axis)
        return part.reshape(-1, *[1] * (len(shape) - 1 - axis % len(shape)))

    def real(self, codes: Array) -> Array:
        """What these codes stand for. Raises ValueError or IndexError if the scale does not fit them."""
        if self.packing is not None:
            codes = self.packing.unpack(codes)
        codes = codes.view(np.uint8) if codes.dtype.names else codes
        numbers = _wide(codes if self.codebook is None else self.codebook[codes])
        numbers -= self.spread(self.zero_point, codes.shape)
        return np.asarray(numbers * self.spread(self.scale, codes.shape))

    def codes(self, real: Array, dtype: DType) -> Array:
        """The nearest codes, for a plain grid."""
        steps = real.astype(np.float32, copy=False) / self.spread(self.scale, real.shape)
        steps = (steps if is_float(dtype) else np.rint(steps)) + self.spread(self.zero_point, real.shape)
        return np.asarray(np.clip(steps, *(self.limits or limits_of(dtype) or (None, None)))).astype(dtype)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Quantization) or self.packing != other.packing:
            return False
        return all(map(np.array_equal, self[:-1], other[:-1]))  # type: ignore[arg-type]

    def __ne__(self, other: object) -> bool:
        return not self == other


def limits_of(dtype: DType | None) -> tuple[float, float] | None:
    """The lowest and highest code of a type."""
    if dtype is None or dtype.names or dtype.kind in "bcOSUT":
        return None
    if is_float(dtype):
        return float(ml_dtypes.finfo(dtype).min), float(ml_dtypes.finfo(dtype).max)
    return int(ml_dtypes.iinfo(dtype).min), int(ml_dtypes.iinfo(dtype).max)


def _wide(array: Array) -> Array:
    return np.array(array, np.float32)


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
