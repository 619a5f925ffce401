"""Element types: numpy dtypes, with ml_dtypes for the narrow ones.

numpy holds that `dtype("f8") == None`. Test for an unknown dtype with `is None`, never with `==`.
"""

import re
from functools import cache
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

DType: TypeAlias = np.dtype[Any]
Array: TypeAlias = NDArray[Any]

BOOL: DType = np.dtype(bool)
UINT8: DType = np.dtype(np.uint8)
INT32: DType = np.dtype(np.int32)
INT64: DType = np.dtype(np.int64)
FLOAT16: DType = np.dtype(np.float16)
BFLOAT16: DType = np.dtype(ml_dtypes.bfloat16)
FLOAT32: DType = np.dtype(np.float32)
STRING: DType = np.dtype(object)
HALVES = {"f16": FLOAT16, "bf16": BFLOAT16}


def opaque_dtype(name: str) -> DType:
    """A type numpy lacks (nf4, u3): one code a byte, equal to no arithmetic type."""
    return np.dtype([(name, np.uint8)])


def same_dtype(a: DType | None, b: DType | None) -> bool:
    return a is b or (a is not None and b is not None and a == b)


@cache
def is_float(dtype: DType) -> bool:
    return dtype.kind == "f" or (dtype.type.__module__ == ml_dtypes.__name__ and "float" in dtype.name)


@cache
def bit_width(dtype: DType) -> int:
    """As files store an element. Arrays hold those that are narrower than a byte one to a byte."""
    if dtype.names:
        digits = re.search(r"\d+", dtype.names[0])
        return int(digits[0]) if digits else 8
    if dtype.type.__module__ != ml_dtypes.__name__ or dtype.itemsize > 1:
        return 8 * dtype.itemsize
    return int((ml_dtypes.finfo if is_float(dtype) else ml_dtypes.iinfo)(dtype).bits)


def is_named(dtype: DType, given: object) -> bool:
    """Whether a user means this type: "f16", "FP16", "float16" or numpy's own."""
    if isinstance(given, str):
        return given.lower().replace("fp", "f") in (dtype_name(dtype), dtype.name)
    return given is dtype.type or (isinstance(given, np.dtype) and given == dtype)


def is_narrow_float(dtype: DType | None) -> bool:
    return dtype is not None and dtype.itemsize < 4 and is_float(dtype)


@cache
def dtype_name(dtype: DType) -> str:
    """The short spelling used on screen: f32, i64, bf16, bool."""
    if dtype.names:
        return dtype.names[0]
    if dtype.kind in "OSUT":
        return "string"
    for long, short in ("bfloat", "bf"), ("float", "f"), ("uint", "u"), ("int", "i"), ("complex", "c"):
        if dtype.name.startswith(long):
            return short + dtype.name.removeprefix(long).replace("_", "")
    return dtype.name
