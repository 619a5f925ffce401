"""What the inspector says of a constant's elements."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from explorer.ir.dtypes import Array
from explorer.view.style import shorten

_BINS = 36
_CHUNK = 1 << 15  # Elements widened at a time: they stay in the cache.
_TOO_FEW_FOR_STATISTICS = 8


class Statistics(NamedTuple):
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
    shown = array.astype(np.float32) if array.dtype.kind == "V" and not array.dtype.names else array
    return shorten(np.array2string(shown, max_line_width=40, precision=4, separator=", "), 2000)


def statistics(array: Array) -> Statistics | None:
    """None for what has no numbers to speak of: text, codes, a handful of elements, or nothing finite."""
    if array.dtype.kind in "OSUc" or array.dtype.names or array.size <= _TOO_FEW_FOR_STATISTICS:
        return None
    flat = array.reshape(-1)

    wide = np.float32 if array.dtype.itemsize <= 2 or array.dtype == np.float32 else np.float64

    def chunks() -> Iterator[tuple[Array, Array]]:
        """Each with its finite elements."""
        for start in range(0, flat.size, _CHUNK):
            chunk = flat[start : start + _CHUNK].astype(wide, copy=False)
            finite = np.isfinite(chunk)
            yield chunk, chunk if finite.all() else chunk[finite]

    count, nans, zeros, low, high = 0, 0, 0, math.inf, -math.inf
    for chunk, finite in chunks():
        count += finite.size
        nans += 0 if finite is chunk else int(np.isnan(chunk).sum())
        zeros += int(np.count_nonzero(finite == 0))
        low, high = float(finite.min(initial=low)), float(finite.max(initial=high))
    if not count:
        return None

    # Moments are taken of places between the extremes, which neither overflow nor cancel.
    half_range = high / 2 - low / 2
    histogram, total, squares = np.zeros(_BINS, np.int64), 0.0, 0.0
    for _, finite in chunks():
        places = (finite.astype(np.float64) / 2 - low / 2) / (half_range or 1)
        histogram += np.bincount(np.minimum((places * _BINS).astype(np.intp), _BINS - 1), minlength=_BINS)
        total, squares = total + float(places.sum()), squares + float(np.square(places).sum())
    centre = total / count
    deviation = math.sqrt(max(squares / count - centre**2, 0)) * 2 * half_range
    mean = low * (1 - centre) + high * centre
    return Statistics(low, high, mean, deviation, zeros, nans, flat.size - count - nans, histogram.tolist())
