"""Messages between the kernel and its worker: pickles in a pipe, with large arrays in shared memory.

The two sides take turns, and may have different versions of Python and numpy. So arrays are described
here rather than by numpy's own pickles.
"""

from __future__ import annotations

import io
import mmap
import os
import pickle
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

GREETING = b"explorer worker\n"  # A wrapper script or a site hook may have printed before it.

_PROTOCOL = 5
_LENGTH_BYTES = 8
_INLINE_BYTES = 4096
_ALIGNMENT = 64  # What the runtimes need to use a buffer in place.
_KEPT_BYTES = 256 << 20


def write_frame(pipe: IO[bytes], message: bytes) -> None:
    pipe.write(len(message).to_bytes(_LENGTH_BYTES, "little"))
    pipe.write(message)
    pipe.flush()


def read_frame(pipe: IO[bytes]) -> bytes | None:
    """The next message, or None once the other side has gone."""
    size = int.from_bytes(pipe.read(_LENGTH_BYTES), "little")
    message = pipe.read(size)
    return message if size and len(message) == size else None


def disguised(name: str, itemsize: int) -> np.dtype[Any]:
    """How a type that plain numpy lacks (bfloat16, int4) appears in the worker: its bits, under its name."""
    return np.dtype([(name, f"u{itemsize}")])


class Arena:
    """A file that one side fills with a message's arrays and the other maps. The next message reuses it."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self._map: mmap.mmap | None = None

    def view(self, offset: int, dtype: np.dtype[Any], shape: tuple[int, ...], end: int) -> NDArray[Any]:
        if self._map is None or len(self._map) < end:
            self._map = mmap.mmap(self.file.fileno(), 0)
        return np.ndarray(shape, dtype, self._map, offset)

    def put(self, offset: int, array: NDArray[Any]) -> None:
        end = offset + array.nbytes
        if os.fstat(self.file.fileno()).st_size < end:
            self.file.seek(2 * end)  # Sparse: the spare half costs nothing until it is used.
            self.file.write(b"\0")
            self.file.flush()
        self.view(offset, array.dtype, array.shape, end)[...] = array

    def trim(self) -> None:
        """Give back the memory that an unusually large message took."""
        if self._map is not None and len(self._map) > _KEPT_BYTES and hasattr(mmap, "MADV_REMOVE"):
            self._map.madvise(mmap.MADV_REMOVE, _KEPT_BYTES)


class Encoder(pickle.Pickler):
    def __init__(self, arena: Arena | None) -> None:
        self._buffer = io.BytesIO()
        super().__init__(self._buffer, _PROTOCOL)
        self._arena = arena
        self._used = 0

    def encode(self, message: object) -> bytes:
        self.dump(message)
        return self._buffer.getvalue()

    def persistent_id(self, item: object) -> object:
        if not isinstance(item, (np.ndarray, np.generic)):
            return None
        array = np.asarray(item)
        dtype = array.dtype
        if dtype.kind in "OSUT":
            return "O", array.shape, array.reshape(-1).tolist()
        label: str | tuple[str, int] = dtype.str
        if dtype.names or dtype.type.__module__ != "numpy":
            label = dtype.names[0] if dtype.names else dtype.name, dtype.itemsize
        if self._arena is None or array.nbytes <= _INLINE_BYTES:
            return label, array.shape, array.tobytes()
        offset = self._used
        self._arena.put(offset, array)
        self._used += array.nbytes + -array.nbytes % _ALIGNMENT
        return label, array.shape, (offset, offset + array.nbytes)


class Decoder(pickle.Unpickler):
    """Large arrays are views of the arena, and last until the next message."""

    def __init__(self, message: bytes, arena: Arena) -> None:
        super().__init__(io.BytesIO(message))
        self._arena = arena

    def persistent_load(self, description: Any) -> NDArray[Any]:
        label, shape, data = description
        dtype = np.dtype(label) if isinstance(label, str) else disguised(*label)
        if isinstance(data, list):
            return np.fromiter(data, dtype, len(data)).reshape(shape)
        if isinstance(data, bytes):
            return np.frombuffer(bytearray(data), dtype).reshape(shape)
        return self._arena.view(data[0], dtype, shape, data[1])
