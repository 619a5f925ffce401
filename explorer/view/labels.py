"""Short texts for types, constants, attributes and ports, the same in boxes and in panels."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache

import numpy as np

from explorer.ir.dtypes import Array, DType, dtype_name
from explorer.ir.records import Node
from explorer.ir.tensor import Tensor
from explorer.ir.types import Shape, Type
from explorer.ops.meaning import meaning
from explorer.support.errors import WeightsError
from explorer.view.style import list_text, shorten

_LISTED_ELEMENTS = 4
_LONGEST_LIST = 22
_MOST_AXES = 32
_LONGEST_ATTRIBUTE = 2000


def type_label(known: Type, shape_text: Callable[[Shape], str] = str) -> str:
    """A type as an edge shows it. f32 goes without saying, and so does a type with no shape."""
    if known.shape is None and not known.containers:
        return ""
    dtype = "f32" if known.dtype is None else dtype_name(known.dtype)
    if known.shape is None:
        label = "?" if known.dtype is None else dtype
    else:
        shape = f"{len(known.shape):,} axes" if len(known.shape) > _MOST_AXES else shape_text(known.shape)
        label = shape if dtype == "f32" else f"{dtype}[{shape if known.shape else ''}]"
    for container in reversed(known.containers):
        label = f"{container}({label})"
    return label


def constant_label(tensor: Tensor) -> str:
    """`= [0, 2]` for a few elements; else the type."""
    if len(tensor.shape) < 2 and 0 < tensor.size <= _LISTED_ELEMENTS and not tensor.missing:
        with suppress(WeightsError):  # Its file has changed; the inspector says so.
            return f"= {array_label(tensor.array())}"
    return _size_label(tensor.dtype, tensor.shape)


def array_label(array: Array) -> str:
    if not 0 < array.size <= _LISTED_ELEMENTS:
        return _size_label(array.dtype, array.shape)
    if array.dtype.kind in "iu":  # Floats that are equal may read differently: 0 and -0.
        return _integers_label(array.ndim, *array.ravel().tolist())
    return _elements_label(array.ndim, *array.ravel().tolist())


def _elements_label(rank: int, *elements: object) -> str:
    return list_text(map(_element_text, elements), _LONGEST_LIST) if rank else _element_text(elements[0])


_integers_label = lru_cache(maxsize=4096)(_elements_label)


@lru_cache(maxsize=4096)
def _size_label(dtype: DType, shape: tuple[int, ...]) -> str:
    """With one axis the dtype is always named, or the size would read as an element."""
    known = Type(dtype, Shape(shape))
    return repr(known) if len(shape) < 2 else type_label(known)


def state_labels(state: Mapping[str, Array | None]) -> dict[str, str]:
    return {name: "not written yet" if array is None else array_label(array) for name, array in state.items()}


def _element_text(element: object) -> str:
    if isinstance(element, int) and abs(element) >= 2**63 - 2:  # How Slice says "to the end".
        return "max" if element > 0 else "min"
    return f"{element:.4g}" if isinstance(element, float) else shorten(str(element), 20)


def port_name(node: Node, port: int) -> str:
    names = meaning(node.kind).inputs
    return names[port] if port < len(names) else str(port)


def attribute_text(attribute: object) -> str:
    if type(attribute) is tuple:
        return list_text(map(attribute_text, attribute), _LONGEST_ATTRIBUTE)
    if isinstance(attribute, Tensor):
        return constant_label(attribute).removeprefix("= ")
    if isinstance(attribute, float):
        # Most were stored as 32 bits: 1e-05, not 9.999999747378752e-06.
        with np.errstate(over="ignore"):
            narrow = np.float32(attribute)
        return str(narrow) if float(narrow) == attribute else repr(attribute)
    return shorten(str(attribute), _LONGEST_ATTRIBUTE)
