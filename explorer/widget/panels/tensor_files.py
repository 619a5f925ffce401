"""A tensor as a `.npy` file, sent in parts: a weight can be larger than a message or a browser's string."""

import base64
from io import BytesIO

import numpy as np
from msgspec import Struct

from explorer.ir.dtypes import Array, is_float

_PART_BYTES = 8 << 20


class FilePart(Struct):
    data: str  # In base 64.
    next: int | None  # The `start` of the part after it.


def file_part(array: Array, start: int) -> FilePart:
    """From this element on. The first part has the header."""
    dtype, file = _portable(array), BytesIO()
    if not start:
        header = {"descr": np.lib.format.dtype_to_descr(dtype), "fortran_order": False, "shape": array.shape}
        np.lib.format.write_array_header_1_0(file, header)
    end = start + max(_PART_BYTES // max(dtype.itemsize, 1), 1)
    part = array.reshape(-1)[start:end] if array.flags.c_contiguous else array.flat[start:end]
    file.write((part[part.dtype.names[0]] if part.dtype.names else part).astype(dtype).tobytes())
    return FilePart(base64.b64encode(file.getvalue()).decode(), end if end < array.size else None)


def _portable(array: Array) -> np.dtype[np.generic]:
    """A type that holds the same numbers, and that plain numpy loads without a pickle."""
    dtype = array.dtype
    if dtype.hasobject:
        return np.array(array.tolist() if array.size else "").dtype
    if dtype.names:
        return np.dtype(np.uint8)
    if dtype.type.__module__ != "numpy":
        return np.dtype(np.float32 if is_float(dtype) else np.int8)
    return dtype
