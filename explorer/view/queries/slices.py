"""The plane of a tensor that a heatmap shows. `offline/slices.ts` cuts the same in an exported page."""

import base64
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict, replace

from explorer.ir.dtypes import Array, dtype_name
from explorer.view.style import shorten

_MOST_CELLS = 128  # Along each side.
_ZOOMED_CELLS = 32
_MOST_TEXTS = 16
_LONGEST_TEXT = 200


class View(Struct):
    rows: int | None  # The axis that runs down.
    columns: int | None
    at: list[int]  # The index on each other axis; on those two, where the plane starts.
    span: int | None  # When zoomed in, the most elements along each side.


class Cells(Struct):
    dtype: str
    shape: Sequence[int]
    view: View
    data: str | Sequence[str | float]  # Numbers come from Python in base 64.
    wide: bool  # The numbers are f64, not f32.


class Slice(Cells):
    height: int
    width: int
    steps: tuple[int, int]  # The elements in a cell, down and across.


class Element(Struct):
    index: list[int]
    view: View  # One in which it has a cell to itself.


def first_nonfinite(array: Array) -> Element | None:
    if array.dtype.kind in "OSUT" or (is_finite := np.isfinite(as_floats(array))).all():
        return None
    index = [int(each) for each in np.unravel_index(is_finite.argmin(), array.shape)]
    view = default_view(array.shape)
    axes = [axis for axis in (view.rows, view.columns) if axis is not None]
    view.span = _ZOOMED_CELLS if any(array.shape[axis] > _MOST_CELLS for axis in axes) else None
    view.at = index.copy()
    for axis in axes:
        centred = min(index[axis] - _ZOOMED_CELLS // 2, array.shape[axis] - _ZOOMED_CELLS)
        view.at[axis] = max(centred, 0) if view.span else 0
    return Element(index, view)


def default_view(shape: Sequence[int]) -> View:
    """The last two axes that are longer than 1, where there are that many."""
    axes = sorted(sorted(range(len(shape)), key=lambda axis: shape[axis] > 1)[-2:])
    rows, columns = [None, None, *axes][-2:]
    return View(rows, columns, at=[0] * len(shape), span=None)


def array_slice(array: Array, view: View | None = None, minus: Array | None = None) -> Slice:
    """A cell that covers several elements shows the one farthest from 0, so no NaN or outlier is hidden.

    `minus` is subtracted, and counts as 0 where it is smaller than `array`.
    """
    if view is None or len(view.at) != array.ndim:
        view = default_view(array.shape)
    at = [max(min(index, size - 1), 0) for index, size in zip(view.at, array.shape, strict=True)]
    view = replace(view, at=at)
    plane = _plane(array, view)
    if array.dtype.kind in "OSUT":
        plane, steps = plane[:_MOST_TEXTS, :_MOST_TEXTS], (1, 1)
    else:
        if minus is not None:
            plane = difference(plane, _plane(minus, view))
        plane, steps = _pooled(plane)
    height, width = plane.shape
    return Slice(**asdict(_cells(array, view, plane)), height=height, width=width, steps=steps)


def whole_array(array: Array) -> Cells:
    """Every element, for an exported page to slice by itself."""
    return _cells(array, default_view(array.shape), array)


def _plane(array: Array, view: View) -> Array:
    shown, span = [view.rows, view.columns], view.span
    ends = [(span and index + span) if axis in shown else index + 1 for axis, index in enumerate(view.at)]
    ranges: tuple[Any, ...] = (*map(slice, view.at, ends), ...)
    part: Array = array[ranges]
    if not part.size:
        return part.reshape(0, 0)
    axes = [axis for axis in shown if axis is not None]
    sizes = [1 if axis is None else part.shape[axis] for axis in shown]
    return np.moveaxis(part, axes, range(len(axes))).reshape(sizes)


def as_floats(array: Array) -> Array:
    """As f32 if that loses nothing. Complex numbers give their magnitude, and opaque types their codes."""
    if array.dtype.names:
        array = array[array.dtype.names[0]]
    if array.dtype.kind == "c":
        array = np.abs(array)
    return array.astype("<f4" if array.itemsize < 4 or array.dtype == np.float32 else "<f8", copy=False)


def difference(plane: Array, minus: Array) -> Array:
    result = as_floats(plane).astype("<f8")
    corner = tuple(slice(min(sizes)) for sizes in zip(plane.shape, minus.shape, strict=True))
    with np.errstate(invalid="ignore", over="ignore"):
        result[corner] -= as_floats(minus[corner])
    return result


def _pooled(plane: Array) -> tuple[Array, tuple[int, int]]:
    down, across = (max(-(-size // _MOST_CELLS), 1) for size in plane.shape)
    if down == across == 1:
        return plane, (1, 1)
    starts, rows = np.arange(0, plane.shape[1], across), []
    for top in range(0, len(plane), down):  # A band at a time, since weights can be large.
        band = as_floats(plane[top : top + down])
        low = np.minimum.reduceat(band.min(axis=0), starts)
        high = np.maximum.reduceat(band.max(axis=0), starts)
        rows.append(np.where(-low > high, low, high))
    return np.stack(rows), (down, across)


def _cells(array: Array, view: View, shown: Array) -> Cells:
    data: str | list[str]
    if shown.dtype.kind in "OSUT":
        data = [shorten(str(element), _LONGEST_TEXT) for element in shown.flat]
    else:
        shown = as_floats(shown)
        data = base64.b64encode(shown.tobytes()).decode()
    return Cells(dtype_name(array.dtype), array.shape, view, data, wide=shown.itemsize == 8)
