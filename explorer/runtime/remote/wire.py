"""Messages between the kernel and its worker: pickles in a pipe, with large arrays in a shared file.

The two sides take turns, and may have different versions of Python and numpy. So arrays are described
here rather than by numpy's own pickles.
"""

from __future__ import annotations

import errno
import io
import os
import pickle
from collections.abc import Callable
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

GREETING = b"explorer worker\n"  # A wrapper script or a site hook may have printed before it.
# In the worker's folder. The log is its standard error.
SPOOL, LOG = "arrays", "worker.log"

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


def read_log(path: str | os.PathLike[str], offset: int = 0) -> str:
    """On Windows onnxruntime writes UTF-16, between others' lines of UTF-8. Without zeros, both are ASCII."""
    with open(path, "rb") as file:
        file.seek(offset)
        return file.read().replace(b"\0", b"").decode(errors="replace")


def bits_dtype(name: str, itemsize: int) -> np.dtype[Any]:
    """How a type that plain numpy lacks (bfloat16, int4) appears in the worker: its bits, under its name."""
    return np.dtype([(name, f"u{itemsize}")])


class Spool:
    """The file for a message's arrays. The next message overwrites it, so it lives in the system's cache.

    It is never mapped: a full disk would then kill the process, and Windows could not shrink or remove it.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.file = open(path, "r+b", buffering=0)  # noqa: SIM115
        self._needed = 0  # By the messages since the last trim.
        self._room = np.empty(0, np.uint8)

    def write(self, offset: int, data: NDArray[np.uint8]) -> None:
        self._move(self.file.write, offset, data)

    def read(self, offset: int, size: int) -> NDArray[np.uint8]:
        data = np.empty(size, np.uint8)
        self._move(self.file.readinto, offset, data)
        return data

    def borrow(self, size: int) -> NDArray[np.uint8]:
        """The first bytes, in memory that the next call reuses, since fresh memory is three times as slow."""
        if not size + _ALIGNMENT <= len(self._room) <= 2 * (size + _ALIGNMENT):
            self._room = np.empty(size * 3 // 2 + _ALIGNMENT, np.uint8)
        data = self._room[-self._room.ctypes.data % _ALIGNMENT :][:size]
        self._move(self.file.readinto, 0, data)
        if size > _KEPT_BYTES:
            self._room = np.empty(0, np.uint8)
        return data

    def trim(self) -> None:
        """Keep only the room that messages like the last will need again."""
        if os.fstat(self.file.fileno()).st_size > min(2 * self._needed, _KEPT_BYTES):
            self.file.truncate(0)
        self._needed = 0

    def _move(self, transfer: Callable[[memoryview], int], offset: int, data: NDArray[np.uint8]) -> None:
        self._needed, rest = max(self._needed, offset + len(data)), data.data
        self.file.seek(offset)
        try:
            while rest:
                if not (count := transfer(rest)):
                    raise OSError(errno.EIO, "the file has been cut short")
                rest = rest[count:]
        except OSError as error:
            raise OSError(error.errno, error.strerror, os.path.abspath(self.file.name)) from error


class Encoder(pickle.Pickler):
    def __init__(self, spool: Spool | None) -> None:
        self._buffer = io.BytesIO()
        super().__init__(self._buffer, _PROTOCOL)
        self._spool = spool
        self._used = 0

    def encode(self, message: object) -> bytes:
        self.dump(message)
        return self._used.to_bytes(_LENGTH_BYTES, "little") + self._buffer.getvalue()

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
        if self._spool is None or array.nbytes <= _INLINE_BYTES:
            return label, array.shape, array.tobytes()
        offset = self._used + -self._used % _ALIGNMENT
        self._spool.write(offset, np.ascontiguousarray(array).reshape(-1).view(np.uint8))
        self._used = offset + array.nbytes
        return label, array.shape, (offset, array.nbytes)


class Decoder(pickle.Unpickler):
    """With `borrow`, large arrays last only until the next message."""

    def __init__(self, message: bytes, spool: Spool, borrow: bool = False) -> None:
        stream = io.BytesIO(message)
        used = int.from_bytes(stream.read(_LENGTH_BYTES), "little")
        super().__init__(stream)
        self._spool, self._borrowed = spool, spool.borrow(used) if borrow else None

    def persistent_load(self, description: Any) -> NDArray[Any]:
        label, shape, data = description
        dtype = np.dtype(label) if isinstance(label, str) else bits_dtype(*label)
        if isinstance(data, list):
            return np.fromiter(data, dtype, len(data)).reshape(shape)
        if isinstance(data, bytes):
            return np.frombuffer(bytearray(data), dtype).reshape(shape)
        offset, size = data
        raw = self._spool.read(offset, size) if self._borrowed is None else self._borrowed[offset:][:size]
        return raw.view(dtype).reshape(shape)
