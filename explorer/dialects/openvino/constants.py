"""How constants are laid out in a .bin file."""

import math
from enum import Enum
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from explorer.dialects.openvino.attributes import Element, element_of
from explorer.ir.dtypes import Array
from explorer.ir.tensor import SMALL_BYTES, Stored, Tensor
from explorer.ir.weight_file import WeightFile
from explorer.ops.op import MAX_RANK
from explorer.support.errors import ModelError, WeightsError


class _Encoding(Enum):
    BIN = "the stored bytes are laid out as in a .bin file"


class ShortFileError(Exception):
    """A constant lies past the end of the .bin file."""


class Layout(NamedTuple):
    element: Element
    shape: tuple[int, ...]
    nbytes: int  # The least that it takes: a file may pad it, and strings vary.


def layout_of(element: Element, shape: tuple[int, ...]) -> Layout:
    """Raises ValueError."""
    if len(shape) > MAX_RANK or math.prod(filter(None, shape)) >= 2**59:
        raise ValueError("its shape is too large for any tensor")
    return Layout(element, shape, -(-math.prod(shape) * element.bits // 8))


def stored_tensor(layout: Layout, weights: WeightFile, offset: int, size: int) -> Tensor:
    """Raises ValueError if the bytes cannot be those of such a tensor."""
    element, shape, needed = layout
    if size < needed:
        raise ValueError(f"its shape {list(shape)} needs {needed:,} bytes, but its size is {size:,}")
    if offset < 0:
        raise ValueError(f"its offset is {offset}")
    if not weights.missing and size and offset + size > weights.size:
        raise ShortFileError
    stored = Stored(weights, offset if size else 0, size)
    tensor = Tensor(
        element.dtype, shape, None if element.bits >= 8 else _decode_packed, stored, _Encoding.BIN
    )
    if size <= SMALL_BYTES and not weights.missing:
        tensor.array()
    return tensor


def stored_place(tensor: Tensor) -> Stored | None:
    """Where the tensor's encoded bytes lie, if it was read from a .bin file (which may be missing)."""
    return tensor.stored if tensor.meta is _Encoding.BIN else None


def encoded(tensor: Tensor) -> bytes:
    """The tensor's bytes as a .bin file holds them."""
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


def _decode_packed(tensor: Tensor) -> Array:
    """Strings, and elements narrower than a byte."""
    element, stored = element_of(tensor.dtype), tensor.stored
    assert element is not None and stored is not None
    if element.bits:
        codes = _unpack_codes(np.frombuffer(stored.read(), np.uint8), element.bits, tensor.size)
        return codes.view(element.dtype).reshape(tensor.shape)
    try:
        return _unpack_strings(stored.read(), tensor.size).reshape(tensor.shape)
    except ValueError as error:
        raise WeightsError(f"{stored.file.path}: at byte {stored.offset:,}: {error}") from error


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
