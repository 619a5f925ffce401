"""What the inspector says of a constant's elements."""

import math
from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from msgspec import Struct

from explorer.ir.dtypes import Array, DType
from explorer.view.queries.slices import as_floats
from explorer.view.style import shorten

_BINS = 36
_CHUNK = 1 << 15  # Elements widened at a time: they stay in the cache.
_TOO_FEW_FOR_STATISTICS = 8


class Statistics(Struct):
    """Of the finite elements, but for the two counts."""

    minimum: float
    maximum: float
    mean: float
    deviation: float
    zeros: int
    nans: int
    infinities: int
    histogram: list[int]  # Equal bins from the minimum to the maximum.


def elements_text(array: Array) -> str:
    if array.dtype.hasobject or not array.size:
        return _printed(array)
    return _printed_bytes(array.tobytes(), array.dtype, array.shape)


@lru_cache(maxsize=1024)
def _printed_bytes(data: bytes, dtype: DType, shape: tuple[int, ...]) -> str:
    """numpy is slow to print, and a model holds the same few small constants over and over."""
    return _printed(np.frombuffer(data, dtype).reshape(shape))


def _printed(array: Array) -> str:
    shown = array.astype(np.float32) if array.dtype.kind == "V" and not array.dtype.names else array
    return shorten(np.array2string(shown, max_line_width=40, precision=4, separator=", "), 2000)


def statistics(array: Array) -> Statistics | None:
    """None for what has no numbers to speak of: text, codes, a handful of elements, or nothing finite."""
    if array.dtype.kind in "OSUTc" or array.dtype.names or array.size <= _TOO_FEW_FOR_STATISTICS:
        return None
    count, nans, zeros, low, high = 0, 0, 0, math.inf, -math.inf
    for finite, left_out in _finite_chunks(array):
        count += finite.size
        nans += left_out
        zeros += int(np.count_nonzero(finite == 0))
        low, high = float(finite.min(initial=low)), float(finite.max(initial=high))
    if not count:
        return None

    # Moments are taken of places between the extremes, which neither overflow nor cancel.
    half_range = high / 2 - low / 2
    counts, total, squares = np.zeros(_BINS + 1, np.int64), 0.0, 0.0
    for finite, _ in _finite_chunks(array):
        places = finite.astype(np.float64)
        places *= 0.5
        places -= low / 2
        places /= half_range or 1
        total, squares = total + float(places.sum()), squares + float(np.einsum("i,i", places, places))
        places *= _BINS
        counts += np.bincount(places.astype(np.intp), minlength=_BINS + 1)
    *histogram, highest = counts.tolist()
    histogram[-1] += highest
    centre = total / count
    deviation = math.sqrt(max(squares / count - centre**2, 0)) * 2 * half_range
    mean = low * (1 - centre) + high * centre
    return Statistics(low, high, mean, deviation, zeros, nans, array.size - count - nans, histogram)


def _finite_chunks(array: Array) -> Iterator[tuple[Array, int]]:
    """The finite elements, a chunk at a time, each with the number of NaNs that were among them."""
    flat = array.reshape(-1)
    for start in range(0, flat.size, _CHUNK):
        chunk = as_floats(flat[start : start + _CHUNK])
        finite = np.isfinite(chunk)
        yield (chunk, 0) if finite.all() else (chunk[finite], int(np.isnan(chunk).sum()))
