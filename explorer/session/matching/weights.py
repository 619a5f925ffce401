"""Telling constants apart without reading more of them than that takes."""

import numpy as np

from explorer.ir.tensor import SMALL_BYTES, Tensor

_SAMPLE_BYTES = 256
_CHUNK_BYTES = 1 << 18  # Both sides stay in the processor's cache.


def fingerprint(tensor: Tensor) -> int:
    """Equal for equal tensors, and rarely for others. A large one is sampled in its middle."""
    if tensor.missing:
        return hash((tensor.dtype, tensor.shape))
    if tensor.dtype.hasobject:
        return hash((tensor.shape, tensor.digest()))
    size = tensor.size * tensor.dtype.itemsize
    if size <= SMALL_BYTES:
        return hash((tensor.dtype, tensor.shape, tensor.array().tobytes()))
    return hash((tensor.dtype, tensor.shape, _Bytes(tensor).read(size // 2, _SAMPLE_BYTES)))


def same_data(a: Tensor, b: Tensor) -> bool:
    """Like `same_content`, several times faster for tensors that are compared once."""
    if a is b:
        return True
    if a.shape != b.shape or a.dtype != b.dtype:
        return False
    if a.missing or b.missing:
        return _same_reference(a, b)
    if a.dtype.hasobject:
        return a.same_content(b)
    size = a.size * a.dtype.itemsize
    if size <= SMALL_BYTES:
        return a.array().tobytes() == b.array().tobytes()
    ours, theirs = _Bytes(a), _Bytes(b)
    spans = ((start, min(_CHUNK_BYTES, size - start)) for start in range(0, size, _CHUNK_BYTES))
    return all(ours.read(*span) == theirs.read(*span) for span in spans)


def _same_reference(a: Tensor, b: Tensor) -> bool:
    """Whether both are missing, and either would be saved as the other is."""
    if not (a.missing and b.missing and a.stored and b.stored) or a.stored[1:] != b.stored[1:]:
        return False
    return a.meta is b.meta or a.stored.file.path.name == b.stored.file.path.name


class _Bytes:
    """A tensor's elements as bytes, straight from its file unless they are packed there."""

    def __init__(self, tensor: Tensor) -> None:
        plain = tensor.stored is not None and tensor.stored.size == tensor.size * tensor.dtype.itemsize
        self._stored = tensor.stored if plain else None
        if not plain:
            self._data = np.ascontiguousarray(tensor.array()).reshape(-1).view(np.uint8)

    def read(self, start: int, size: int) -> bytes:
        if self._stored is None:
            return self._data[start : start + size].tobytes()
        return self._stored.file.read(self._stored.offset + start, size)
