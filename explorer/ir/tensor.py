"""Constant tensors, whose data may stay on disk until it is asked for."""

import errno
import hashlib
import math
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from explorer.ir.dtypes import Array, DType
from explorer.ir.types import Shape, Type
from explorer.ir.weight_file import WeightFile

_PIECE = 1 << 20  # Bytes that are hashed at a time.


class Stored(NamedTuple):
    """Where a tensor's bytes lie, in the encoding of the format that they came from."""

    file: WeightFile
    offset: int
    size: int

    def read(self) -> bytes:
        return self.file.read(self.offset, self.size)

    def skip_hole(self, start: int) -> int:
        """The first byte from `start` on that may not be 0. A sparse file knows that without being read."""
        if sys.platform == "win32" or not self.file.is_at_path():
            return start
        try:
            with self.file.path.open("rb", 0) as file:
                return file.seek(self.offset + start, os.SEEK_DATA) - self.offset
        except OSError as error:
            return self.size if error.errno == errno.ENXIO else start


class Tensor:
    """Immutable. Equality is identity; `same_content` compares the data."""

    __slots__ = ("_array", "_decode", "_digest", "dtype", "inherited", "meta", "shape", "stored")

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
        self.inherited: tuple[object, ...] = ()  # As a node's, for one that a pass made and no node holds.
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

    def inheriting(self, inherited: tuple[object, ...]) -> "Tensor":
        """The same data, with this inheritance."""
        heir = Tensor(self.dtype, self.shape, self._decode, self.stored, self.meta)
        heir._array, heir.inherited = self._array, inherited
        return heir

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

    def sample(self, positions: Sequence[int]) -> bytes:
        """A large numeric tensor's elements at these places in row-major order. Little else is read."""
        if (stored := self.plainly_stored) is None:
            return self.array().flat[list(positions)].tobytes()
        width = self.dtype.itemsize
        return b"".join(stored.file.read(stored.offset + at * width, width) for at in positions)

    def digest(self) -> bytes:
        """A hash of the data alone. It tells 0.0 from -0.0, and a NaN equals itself."""
        if self._digest is None and self.dtype.hasobject:
            self._digest = hashlib.sha256(repr(self.array().ravel().tolist()).encode()).digest()
        elif self._digest is None and self.size * self.dtype.itemsize <= SMALL_BYTES:
            self._digest = hashlib.sha256(self.array().tobytes()).digest()
        elif self._digest is None:
            hashed = hashlib.sha256(b"%d" % (self.size * self.dtype.itemsize))
            for start, piece in self._pieces():
                if piece[:64].any() or piece.any():
                    hashed.update(b":%d:" % start)
                    hashed.update(piece.data)
            self._digest = hashed.digest()
        return self._digest

    @property
    def plainly_stored(self) -> Stored | None:
        """Where its elements lie, if they can be read from there as they are."""
        return self.stored if self._decode is None and self._array is None else None

    def _pieces(self) -> Iterator[tuple[int, Array]]:
        """The bytes, a piece at a time, each with where it starts. Some that are all 0 may be left out."""
        start, end, stored = 0, self.size * self.dtype.itemsize, self.plainly_stored
        if stored is None:
            whole = np.ascontiguousarray(self.array()).reshape(-1).view(np.uint8)
            yield from ((at, whole[at : at + _PIECE]) for at in range(0, end, _PIECE))
            return
        while start < end and (found := stored.skip_hole(start)) < end:
            start = found - found % _PIECE
            yield (
                start,
                np.frombuffer(stored.file.read(stored.offset + start, min(_PIECE, end - start)), "u1"),
            )
            start += _PIECE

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


class Rearranged(Tensor):
    """Another tensor's elements, moved only when they are read, so that history holds no copy of a weight."""

    __slots__ = ("order", "source")

    def __init__(self, source: Tensor, shape: tuple[int, ...], order: Sequence[int] | None = None) -> None:
        """The source with its axes put in `order`, and then read in `shape`."""
        super().__init__(source.dtype, shape, _rearrange)
        self.source = source
        self.order = tuple(range(len(source.shape)) if order is None else order)

    def inheriting(self, inherited: tuple[object, ...]) -> Tensor:
        heir = Rearranged(self.source, self.shape, self.order)
        heir.inherited = inherited
        return heir

    def sample(self, positions: Sequence[int]) -> bytes:
        places = np.unravel_index(positions, [self.source.shape[axis] for axis in self.order])
        before = tuple(places[at] for at in np.argsort(self.order))
        return self.source.sample(np.ravel_multi_index(before, self.source.shape).tolist())

    def same_content(self, other: Tensor) -> bool:
        if isinstance(other, Rearranged) and self._moves == other._moves:
            return self.source.same_content(other.source)
        return super().same_content(other)

    @property
    def _moves(self) -> object:
        return self.source.shape, self.order, self.shape


def _rearrange(tensor: Tensor) -> Array:
    assert isinstance(tensor, Rearranged)
    return np.ascontiguousarray(tensor.source.array().transpose(tensor.order)).reshape(tensor.shape)


# Tensors up to this size are read with the graph and kept in memory.
SMALL_BYTES = 4096
