"""OpenVINO's element types, in their two spellings: `f32` in attributes and `FP32` on ports."""

from typing import NamedTuple

import ml_dtypes
import numpy as np

from explorer.ir.dtypes import STRING, DType, opaque_dtype


class Element(NamedTuple):
    name: str
    precision: str
    dtype: DType
    bits: int  # 0 for strings, whose size varies.


_ELEMENTS = [
    Element("boolean", "BOOL", np.dtype(bool), 8),
    Element("string", "STRING", STRING, 0),
    *(Element(f"f{bits}", f"FP{bits}", np.dtype(f"float{bits}"), bits) for bits in (16, 32, 64)),
    *(Element(f"i{bits}", f"I{bits}", np.dtype(f"int{bits}"), bits) for bits in (8, 16, 32, 64)),
    *(Element(f"u{bits}", f"U{bits}", np.dtype(f"uint{bits}"), bits) for bits in (8, 16, 32, 64)),
    Element("bf16", "BF16", np.dtype(ml_dtypes.bfloat16), 16),
    Element("f8e4m3", "F8E4M3", np.dtype(ml_dtypes.float8_e4m3fn), 8),
    Element("f8e5m2", "F8E5M2", np.dtype(ml_dtypes.float8_e5m2), 8),
    Element("f8e8m0", "F8E8M0", np.dtype(ml_dtypes.float8_e8m0fnu), 8),
    Element("f4e2m1", "F4E2M1", np.dtype(ml_dtypes.float4_e2m1fn), 4),
    Element("i4", "I4", np.dtype(ml_dtypes.int4), 4),
    Element("u4", "U4", np.dtype(ml_dtypes.uint4), 4),
    Element("u2", "U2", np.dtype(ml_dtypes.uint2), 2),
    Element("u1", "BIN", opaque_dtype("u1"), 1),
    Element("u3", "U3", opaque_dtype("u3"), 3),
    Element("u6", "U6", opaque_dtype("u6"), 6),
    Element("nf4", "NF4", opaque_dtype("nf4"), 4),
]
# OpenVINO's plugins give an absent operand, such as a bias, an empty constant with no type.
UNTYPED = Element("dynamic", "UNSPECIFIED", opaque_dtype("dynamic"), 8)
_BY_SPELLING = {text.lower(): element for element in _ELEMENTS for text in (element.name, element.precision)}
_BY_DTYPE = {element.dtype: element for element in (*_ELEMENTS, UNTYPED)}
_UNKNOWN = frozenset({"", "dynamic", "undefined", "unspecified"})


def dtype_of(text: object) -> DType | None:
    """The dtype for either spelling; None for `dynamic`. A type newer than this table is opaque."""
    name = text.strip().lower() if isinstance(text, str) else ""
    if name in _UNKNOWN:
        return None
    return _BY_SPELLING[name].dtype if name in _BY_SPELLING else opaque_dtype(name)


def element_of(dtype: DType) -> Element | None:
    return _BY_DTYPE.get(dtype)


def type_name(dtype: DType | None) -> str:
    """The spelling used in attributes."""
    if dtype is None:
        return "dynamic"
    element = element_of(dtype)
    return element.name if element else dtype.names[0] if dtype.names else dtype.name


def precision_name(dtype: DType | None) -> str:
    """The spelling used on ports."""
    if dtype is None:
        return "UNSPECIFIED"
    element = element_of(dtype)
    return element.precision if element else type_name(dtype).upper()
