"""How constants are laid out in a .bin file."""

import math
from enum import Enum
from itertools import accumulate, pairwise

import numpy as np

from explorer.dialects.openvino.elements import Element, element_of
from explorer.ir.dtypes import Array
from explorer.ir.errors import ModelError, WeightsError
from explorer.ir.tensor import SMALL_BYTES, Stored, Tensor
from explorer.ir.weight_file import WeightFile
from explorer.ops.op import MAX_RANK


class _Encoding(Enum):
    BIN = "the stored bytes are laid out as in a .bin file"


def stored_tensor(
    element: Element, shape: tuple[int, ...], weights: WeightFile, offset: int, size: int
) -> Tensor:
    """Raises ValueError if the bytes cannot be those of such a tensor."""
    _check_size(element, shape, size)
    if offset < 0:
        raise ValueError(f"its offset is {offset}")
    if not weights.missing and size and offset + size > weights.size:
        raise ValueError(
            f"it needs bytes {offset:,} to {offset + size:,}, but {weights.path.name} has only "
            f"{weights.size:,}: the file is cut short or belongs to another model"
        )
    stored = Stored(weights, offset if size else 0, size)
    tensor = Tensor(
        element.dtype, shape, None if element.bits >= 8 else _decode_stored, stored, _Encoding.BIN
    )
    if size <= SMALL_BYTES and not weights.missing:
        tensor.array()
    return tensor


def stored_place(tensor: Tensor) -> Stored | None:
    """Where the tensor's encoded bytes lie, if it was read from a .bin file (which may be missing)."""
    return tensor.stored if tensor.meta is _Encoding.BIN else None


def encoded(tensor: Tensor) -> bytes:
    """The tensor's bytes as a .bin file holds them."""
    if (stored := stored_place(tensor)) is not None:
        return stored.read()
    element = element_of(tensor.dtype)
    if element is None:
        raise ModelError(f"OpenVINO has no element type for a {tensor.type} constant")
    flat = np.ascontiguousarray(tensor.array()).reshape(-1)
    if element.bits == 0:
        texts = [text if isinstance(text, bytes) else text.encode(errors="surrogateescape") for text in flat]
        ends = accumulate(map(len, texts), initial=0) if texts else ()
        return np.array([len(texts), *ends], "<i4").tobytes() + b"".join(texts)
    if element.bits >= 8:
        return flat.tobytes()
    bits = np.unpackbits(flat.view(np.uint8)[:, None], axis=1, count=element.bits, bitorder="little")
    return np.packbits(bits, bitorder="big" if element.bits == 1 else "little").tobytes()


def _check_size(element: Element, shape: tuple[int, ...], size: int) -> None:
    if len(shape) > MAX_RANK or math.prod(filter(None, shape)) >= 2**59:
        raise ValueError("its shape is too large for any tensor")
    needed = -(-math.prod(shape) * element.bits // 8)
    if size < needed:
        raise ValueError(f"its shape {list(shape)} needs {needed:,} bytes, but its size is {size:,}")


def _decode_stored(tensor: Tensor) -> Array:
    element = element_of(tensor.dtype)
    assert element is not None and tensor.stored is not None
    try:
        return _decode(element, tensor.shape, tensor.stored.read())
    except ValueError as error:
        raise WeightsError(f"{tensor.stored.file.path}: at byte {tensor.stored.offset:,}: {error}") from error


def _decode(element: Element, shape: tuple[int, ...], data: bytes) -> Array:
    count = math.prod(shape)
    if element.bits == 0:
        return _unpack_strings(data, count).reshape(shape)
    if element.bits >= 8:
        return np.frombuffer(data, element.dtype, count).reshape(shape)
    return (
        _unpack_codes(np.frombuffer(data, np.uint8), element.bits, count).view(element.dtype).reshape(shape)
    )


def _unpack_codes(packed: Array, bits: int, count: int) -> Array:
    """One code a byte. u1 starts at a byte's high bit, and every other narrow type at its low bit."""
    if bits == 1:
        return np.unpackbits(packed, count=count)
    if 8 % bits == 0:  # Gigabytes of 4-bit weights should not pass through one byte a bit.
        codes: Array = (packed[:, None] >> np.arange(0, 8, bits, dtype=np.uint8)) & (2**bits - 1)
        return codes.reshape(-1)[:count]
    stream = np.unpackbits(packed, count=count * bits, bitorder="little")
    return np.packbits(stream.reshape(count, bits), axis=1, bitorder="little").reshape(-1)


def _unpack_strings(data: bytes, count: int) -> Array:
    """The count, then count + 1 offsets, then the text."""
    if count == 0:
        return np.empty(0, object)
    start = 4 * (count + 2)
    stated, *ends = np.frombuffer(data, "<i4", count + 2).tolist() if len(data) >= start else [-1]
    if stated != count or ends != sorted(ends) or ends[0] < 0 or start + ends[-1] > len(data):
        raise ValueError(f"the bytes are not a table of {count:,} strings")
    texts = [data[start + a : start + b].decode(errors="surrogateescape") for a, b in pairwise(ends)]
    return np.array(texts, object)
