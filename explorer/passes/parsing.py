"""Reading what users type: shapes, dtypes and attribute values."""

from typing import Any

import ml_dtypes
import numpy as np

from explorer.ir.dtypes import STRING, DType, dtype_name
from explorer.ir.tensor import Tensor
from explorer.ir.types import Shape, Type
from explorer.shapes.seeds import ShapeRequest, parse_shape
from explorer.support.errors import ExplorerError

_COMMON = (*map(np.dtype, "?bBhHiIqQefd"), np.dtype(ml_dtypes.bfloat16), STRING)
_SHORT_NAMES = {dtype_name(dtype): dtype for dtype in _COMMON}


def to_dtype(given: Any) -> DType | None:
    """As numpy reads it, but for the short names shown on screen: "i8" has 8 bits, not 8 bytes."""
    if given is None:
        return None
    try:
        dtype: DType = np.dtype(_SHORT_NAMES.get(given, given))
    except (TypeError, ValueError, SyntaxError):
        raise ExplorerError(f"{given!r} is not an element type; try 'f32' or a numpy dtype") from None
    return dtype


def to_shape(given: ShapeRequest) -> Shape | None:
    """As `infer_shapes` reads it: None, -1 and "?" are unknown dims, and other text names a symbol."""
    try:
        return None if given is None else parse_shape(given)
    except (TypeError, ValueError) as error:
        raise ExplorerError(f"the shape {error}") from None


def to_type(given: Any) -> Type:
    if isinstance(given, Type):
        return given
    if not isinstance(given, tuple | list) or len(given) != 2:
        raise ExplorerError(f"{given!r} is no (dtype, shape) pair")
    return Type(to_dtype(given[0]), to_shape(given[1]))


def to_attribute(given: Any) -> Any:
    if isinstance(given, np.ndarray):
        return Tensor.of(given)
    if isinstance(given, np.generic):
        return given.item()
    return tuple(map(to_attribute, given)) if type(given) in (list, tuple, range) else given


def to_constant(given: Any, beside: DType | None) -> Tensor:
    """Numbers and lists take the float type of the tensor beside them, or else f32 or i64."""
    if isinstance(given, np.ndarray | np.generic):
        return Tensor.of(given)
    try:
        array = np.array(given)
    except ValueError:
        raise ExplorerError(f"{given!r:.80} is no constant: its rows differ in length") from None
    if array.dtype.kind == "f":
        return Tensor.of(array, beside if beside is not None and beside.kind == "f" else np.dtype(np.float32))
    if array.dtype.kind not in "ibU":
        raise ExplorerError(f"{given!r} is neither a value of the graph nor a constant")
    return Tensor.of(array)
