"""Types that numpy lacks, between a runtime's packed bytes and the worker's arrays of one code an element."""

from __future__ import annotations

import math
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from explorer.runtime.remote.wire import bits_dtype


def packed(array: NDArray[Any], bits: int) -> NDArray[np.uint8]:
    data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    if bits >= 8:
        return data
    stream = np.unpackbits(data[:, None], axis=1, count=bits, bitorder="little")
    return np.packbits(stream, bitorder=_order(bits))


def unpacked(data: NDArray[Any], name: str, bits: int, shape: tuple[int, ...]) -> NDArray[Any]:
    """`name` is what the kernel calls the type."""
    data = data.reshape(-1).view(np.uint8)
    if bits < 8:
        stream = np.unpackbits(data, count=math.prod(shape) * bits, bitorder=_order(bits))
        data = np.packbits(stream.reshape(-1, bits), axis=1, bitorder="little")
    return data.view(bits_dtype(name, max(bits // 8, 1))).reshape(shape)


def _order(bits: int) -> Literal["big", "little"]:
    """Single bits start at a byte's high end, and every other width at its low end."""
    return "big" if bits == 1 else "little"
