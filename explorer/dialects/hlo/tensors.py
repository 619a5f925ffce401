"""HLO's shapes as types, and its literals as tensors. A tuple is taken apart into its arrays."""

from collections.abc import Iterator
from functools import lru_cache
from math import prod
from typing import NamedTuple

import ml_dtypes
import numpy as np

from explorer.dialects.hlo.schema import Message, messages
from explorer.ir import dims
from explorer.ir.dtypes import DType, bit_width, opaque_dtype
from explorer.ir.tensor import Tensor
from explorer.ir.types import Shape, Type

_ELEMENTS = messages.ShapeProto.DESCRIPTOR.fields_by_name["element_type"].enum_type
_TUPLE = _ELEMENTS.values_by_name["TUPLE"].number
_UNBOUNDED = -(1 << 63)
_LONG_NAMES = {"s": "int", "u": "uint", "f": "float", "bf": "bfloat", "c": "complex"}


class Leaf(NamedTuple):
    path: tuple[int, ...]  # Its place in nested tuples.
    type: Type
    layout: str  # Empty for the default, which is row-major.


def leaves(shape: Message) -> tuple[Leaf, ...]:
    return _leaves(shape.SerializeToString())


@lru_cache(maxsize=4096)
def _leaves(serialized: bytes) -> tuple[Leaf, ...]:
    return tuple(_walk(messages.ShapeProto.FromString(serialized), ()))


def _walk(shape: Message, index: tuple[int, ...]) -> Iterator[Leaf]:
    if shape.element_type == _TUPLE:
        for at, each in enumerate(shape.tuple_shapes):
            yield from _walk(each, (*index, at))
        return
    bounded = {axis for axis, is_dynamic in enumerate(shape.is_dynamic_dimension) if is_dynamic}
    if any(size < 0 and size != _UNBOUNDED for size in shape.dimensions):
        raise ValueError(f"it has the shape {list(shape.dimensions)}")
    sizes = (
        dims.UNKNOWN_DIM if size < 0 else dims.interval(0, size) if axis in bounded else size
        for axis, size in enumerate(shape.dimensions)
    )
    yield Leaf(index, Type(_dtype(shape.element_type), Shape(sizes)), _layout_text(shape.layout))


def _element_name(code: int) -> str:
    known = _ELEMENTS.values_by_number.get(code)
    return known.name.lower() if known else f"unknown_{code}"


@lru_cache(maxsize=64)
def _dtype(code: int) -> DType:
    name = _element_name(code)
    if name == "pred":
        return np.dtype(bool)
    letters = "bf" if name.startswith("bf") else name[0]
    bits, _, rest = name.removeprefix(letters).partition("e")
    long = f"{_LONG_NAMES.get(letters)}{bits}" + (f"_e{rest}" if rest else "")
    found = getattr(np, long, None) or getattr(ml_dtypes, long, None)
    return np.dtype(found) if found else opaque_dtype(name)


def _layout_text(layout: Message) -> str:
    """As HLO text spells it."""
    order = list(layout.minor_to_major)
    more = "".join(f"({','.join(map(str, tile.dimensions))})" for tile in layout.tiles)
    more = (more and f"T{more}") + (f"S({layout.memory_space})" if layout.memory_space else "")
    if not more and order == sorted(order, reverse=True):
        return ""
    return f"{{{','.join(map(str, order))}{more and ':'}{more}}}"


def literal_tensors(literal: Message) -> Iterator[Tensor | None]:
    """One for each leaf. None for one whose elements numpy cannot hold."""
    if literal.shape.element_type == _TUPLE:
        for each in literal.tuple_literals:
            yield from literal_tensors(each)
        return
    dtype, sizes = _dtype(literal.shape.element_type), tuple(literal.shape.dimensions)
    field = getattr(literal, f"{_element_name(literal.shape.element_type)}s", None)
    if field is None or dtype.names or any(literal.shape.is_dynamic_dimension):
        yield None
        return
    if isinstance(field, bytes):
        flat = np.frombuffer(field, np.uint8)
        flat = (flat & ((1 << bit_width(dtype)) - 1) if bit_width(dtype) < 8 else flat).view(dtype)
    else:
        flat = np.array(field, dtype.type().real.dtype).view(dtype)
    if flat.size != prod(sizes):
        raise ValueError(f"its literal has {flat.size:,} elements, and not {prod(sizes):,}")
    # The elements lie in the order of the layout.
    stored = list(literal.shape.layout.minor_to_major)[::-1] or list(range(len(sizes)))
    yield Tensor.of(flat.reshape([sizes[axis] for axis in stored]).transpose(np.argsort(stored)))
