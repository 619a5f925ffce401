"""When two tensors count as the same."""

import math
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cache
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from explorer.ir.dtypes import Array, dtype_name, is_float
from explorer.runtime.inputs import elements, type_of
from explorer.runtime.samples import identical
from explorer.support.errors import ExplorerError

# Relative tolerances: about a thousand roundings of f32, and a few of the narrower types.
_RELATIVE = {"f64": 1e-6, "c128": 1e-6, "f32": 1e-4, "c64": 1e-4, "f16": 1e-2, "bf16": 5e-2}
_NARROWER = 0.25
_NOISE = 1e-2  # Of the relative tolerance: what cancellation leaves of numbers near 1.
_CHUNK = 1 << 20
_STRAINED = 10  # Times the usual tolerance.
NOISE_MARGIN = 10  # Noise accounts for a difference up to so many times its own effect.


class Strain(IntEnum):
    """How far inputs are from the ordinary. Small errors show on those; the others are for gross ones."""

    NONE = 0
    SOME = 1  # Other sizes.
    EXTREME = 2  # Other magnitudes. Where the old graph overflows on them, it sets no standard.


class Mismatch(NamedTuple):
    """A tensor that is wrong, and how, in words that follow its name."""

    tensor: str
    how: str
    is_numeric: bool = False  # Whether only elements are known to differ, and not types or the interface.

    def __str__(self) -> str:
        return f"'{self.tensor}' {self.how}"


@dataclass(frozen=True)
class Tolerance:
    """Floats agree if |new - old| <= atol + rtol * |old|.

    Without `atol`, it is rtol times the old tensor's typical magnitude, so that it means the same for
    tensors of any scale.
    """

    rtol: float | None = None
    atol: float | None = None
    precision: str | None = None  # The type that the runtime computes in, if not the tensors' own.
    forgives_noise: bool = False  # Whether numbers that are all but zero agree, whatever the scale.
    strain: Strain = Strain.NONE

    def __post_init__(self) -> None:
        for name, number in ("rtol", self.rtol), ("atol", self.atol):
            if number is not None and not (isinstance(number, Real) and 0 <= float(number) < math.inf):
                raise ExplorerError(f"{name} is a number that is 0 or more, not {number!r}")

    def under(self, strain: Strain) -> "Tolerance":
        return _strained(self, strain)

    def difference(self, old: Any, new: Any) -> str | None:
        """How `new` fails to match `old`, in words that follow its name. None if it does match."""
        if not (isinstance(old, np.ndarray) and isinstance(new, np.ndarray)):
            return self._container_difference(old, new)
        if old.dtype != new.dtype or old.shape != new.shape:
            return f"is {type_of(new)}, not {type_of(old)}"
        if identical(old, new):
            return None
        wrong, first = 0, None
        flat_old, flat_new = old.reshape(-1), new.reshape(-1)
        bounds = self._bounds(flat_old) if is_float(old.dtype) or old.dtype.kind == "c" else None
        for start in range(0, old.size, _CHUNK):
            bad = self._mismatches(flat_old[start : start + _CHUNK], flat_new[start : start + _CHUNK], bounds)
            if bad.size:
                wrong, first = wrong + bad.size, start + int(bad[0]) if first is None else first
        if first is None:
            return None
        place = f" at {[int(index) for index in np.unravel_index(first, old.shape)]}" if old.ndim else ""
        example = f"{flat_new[first]!s}, not {flat_old[first]!s}{place}"
        return f"differs in {wrong:,} of {old.size:,} elements ({example})"

    def mismatches(self, old: Array, new: Array) -> Array:
        """The flat indices at which two arrays of one type and shape differ."""
        flat = old.reshape(-1)
        return self._mismatches(flat, new.reshape(-1), self._bounds(flat) if is_float(old.dtype) else None)

    def _mismatches(self, old: Array, new: Array, bounds: tuple[float, float] | None) -> Array:
        changed = np.flatnonzero(old != new)
        if bounds is None:
            return changed
        was, now = _widened(old[changed]), _widened(new[changed])
        with np.errstate(all="ignore"):
            near = np.abs(now - was) <= bounds[1] + bounds[0] * np.abs(was)
        finite = np.isfinite(was)
        excused = ~finite if self.strain is Strain.EXTREME else np.isnan(was) & np.isnan(now)
        return np.compress(~(near & finite | excused), changed)

    def _bounds(self, old: Array) -> tuple[float, float]:
        usual = max(_RELATIVE.get(dtype_name(old.dtype), _NARROWER), _RELATIVE.get(self.precision or "", 0))
        rtol = usual if self.rtol is None else self.rtol
        noise = min(rtol, usual) * _NOISE if self.forgives_noise else 0
        if self.strain:
            rtol = max(rtol, min(_STRAINED * usual, _NARROWER))
            return rtol, rtol * _typical(old) + (self.atol or 0) + noise
        return rtol, rtol * _typical(old) + noise if self.atol is None else self.atol

    def _container_difference(self, old: Any, new: Any) -> str | None:
        if isinstance(old, dict) and isinstance(new, dict):
            if odd := [key for key in (*old, *new) if (key in old) != (key in new)]:
                return f"{'lacks' if odd[0] in old else 'has'} the key {odd[0]!r}"
            return self.difference(elements(old), elements({key: new[key] for key in old}))
        if not (isinstance(old, list) and isinstance(new, list)):
            return None if old is None and new is None else f"is {type_of(new)}, not {type_of(old)}"
        if len(old) != len(new):
            return f"has {len(new)} items, not {len(old)}"
        found = ((index, self.difference(*pair)) for index, pair in enumerate(zip(old, new, strict=True)))
        return next((f"has an item {index} that {how}" for index, how in found if how), None)


@cache
def _strained(tolerance: Tolerance, strain: Strain) -> Tolerance:
    return replace(tolerance, strain=strain)


def same(old: Any, new: Any) -> bool:
    """To the bit, for values of any kind."""
    if isinstance(old, dict) and isinstance(new, dict):
        return list(old) == list(new) and identical(elements(old), elements(new))
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(same, old, new))
    return old is new or identical(old, new)


def same_form(old: Any, new: Any) -> bool:
    """Whether at most their elements differ."""
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(same_form, old, new))
    return type_of(old) == type_of(new) and (not isinstance(old, dict) or old.keys() == new.keys())


def distance(old: Any, new: Any) -> float:
    """The largest relative change of a float, or how many other elements changed. Infinite for a shape."""
    if type_of(old) != type_of(new) or (a := elements(old)).shape != (b := elements(new)).shape:
        return math.inf
    changed = (a != b) & ((a == a) | (b == b))
    if not (is_float(a.dtype) and changed.any()):
        return float(np.count_nonzero(changed))
    with np.errstate(all="ignore"):
        was, now = a[changed].astype(float), b[changed].astype(float)
        gaps = np.abs(now - was) / (np.abs(was) + (_typical(a.reshape(-1)) or 1))
    return float(np.nan_to_num(gaps, nan=np.inf, posinf=np.inf).max())


def is_blank(value: Any) -> bool:
    """Whether it has no element but NaNs, so that any op on it would agree with any other."""
    array = elements(value)
    return not array.size or bool(is_float(array.dtype) and np.isnan(array.flat[0]) and np.isnan(array).all())


def _widened(array: Array) -> Array:
    return array if array.dtype.kind == "c" or array.itemsize >= 4 else array.astype(np.float32)


def _typical(flat: Array) -> float:
    """The lower quartile of the magnitudes. A mean or a maximum would follow a mask's huge entries."""
    step = max(1, flat.size // 1024) | 1
    for sample in flat[::step], flat:  # The sample can miss all of a sparse tensor.
        sizes = np.abs(_widened(sample))
        sizes = sizes[(sizes > 0) & np.isfinite(sizes)]
        if sizes.size:
            # Where a mask fills most of a tensor, its entry counts once. Among zeros, it may be all there is.
            most = max(_quartile(np.unique(sizes)), 1.0) if 2 * sizes.size > sample.size else 1.0
            return min(_quartile(sizes), most)
    return 0.0


def _quartile(sizes: Array) -> float:
    return float(np.partition(sizes, sizes.size // 4)[sizes.size // 4])
