"""Constant tensors, whose data may stay on disk until it is asked for."""

import hashlib
import math
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from explorer.ir.dtypes import Array, DType
from explorer.ir.types import Shape, Type
from explorer.ir.weight_file import WeightFile


class Stored(NamedTuple):
    """Where a tensor's bytes lie, in the encoding of the format that they came from."""

    file: WeightFile
    offset: int
    size: int

    def read(self) -> bytes:
        return self.file.read(self.offset, self.size)


class Tensor:
    """Immutable. Equality is identity; `same_content` compares the data."""

    __slots__ = ("_array", "_decode", "_digest", "dtype", "meta", "shape", "stored")

    def __init__(
        self,
        dtype: DType,
        shape: tuple[int, ...],
        decode: Callable[["Tensor"], Array] | None = None,
        stored: Stored | None = None,
        meta: object = None,
    ) -> None:
        """`decode` produces the data. Without it, `stored` holds plain little-endian elements."""
        self.dtype = dtype
        self.shape = shape
        self.stored = stored
        self.meta = meta  # Private to the dialect that read the tensor.
        self._decode = decode
        self._array: Array | None = None
        self._digest: bytes | None = None

    @classmethod
    def of(cls, data: object, dtype: DType | None = None) -> Self:
        """A tensor holding its own copy of `data`."""
        array = np.array(data, dtype, order="C")
        if array.dtype.kind in "SU":
            array = array.astype(object)
        elif not array.dtype.isnative:
            array = array.astype(array.dtype.newbyteorder("="))
        array.flags.writeable = False
        tensor = cls(array.dtype, array.shape)
        tensor._array = array
        return tensor

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.stored.size if self.stored else self.size * self.dtype.itemsize

    @property
    def type(self) -> Type:
        return Type(self.dtype, Shape(self.shape))

    @property
    def missing(self) -> bool:
        """Whether the model names a weight file that was not there."""
        return self.stored is not None and self.stored.file.missing

    def array(self) -> Array:
        """The data, read-only. Raises WeightsError if it is missing or its file has changed."""
        if self._array is not None:
            return self._array
        if self._decode is not None:
            array = self._decode(self)
        else:
            assert self.stored is not None
            array = np.frombuffer(self.stored.read(), self.dtype, self.size).reshape(self.shape)
        array.flags.writeable = False
        if array.nbytes <= SMALL_BYTES:
            self._array = array
        return array

    def __array__(self, dtype: DType | None = None, copy: bool | None = None) -> Array:
        """Users meet tensors among a node's attributes, and hand them to numpy."""
        return np.array(self.array(), dtype, copy=copy)

    def digest(self) -> bytes:
        """A hash of the data alone. It tells 0.0 from -0.0, and a NaN equals itself."""
        if self._digest is None:
            array = np.ascontiguousarray(self.array()).reshape(-1)
            data = repr(array.tolist()).encode() if array.dtype.hasobject else array.view(np.uint8).data
            self._digest = hashlib.sha256(data).digest()
        return self._digest

    def same_content(self, other: "Tensor") -> bool:
        if self is other:
            return True
        if self.dtype != other.dtype or self.shape != other.shape:
            return False
        if self.stored is not None and self.stored == other.stored:
            return True
        return not (self.missing or other.missing) and self.digest() == other.digest()

    def __repr__(self) -> str:
        if self.missing:
            return f"{self.type} (missing)"
        if self.size > 8:
            return repr(self.type)
        flat = ", ".join(str(element) for element in self.array().flat)
        return f"{self.type} {{{flat}}}"


# Tensors up to this size are read with the graph and kept in memory.
SMALL_BYTES = 4096
