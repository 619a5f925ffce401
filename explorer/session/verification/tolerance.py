"""When two tensors count as the same."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from explorer.ir.dtypes import Array, DType, dtype_name, is_float
from explorer.ir.errors import ExplorerError
from explorer.runtime.inputs import type_of
from explorer.runtime.samples import identical

# Relative tolerances: about a thousand roundings of f32, and a few of the narrower types.
_RELATIVE = {"f64": 1e-6, "c128": 1e-6, "f32": 1e-4, "c64": 1e-4, "f16": 1e-2, "bf16": 5e-2}
_NARROWER = 0.25
_NOISE = 1e-2  # Of the relative tolerance: what cancellation leaves of numbers near 1.
_CHUNK = 1 << 20


class Mismatch(NamedTuple):
    """A tensor that is wrong, and how, in words that follow its name."""

    tensor: str
    how: str

    @property
    def is_numeric(self) -> bool:
        """Whether only elements differ, and not types or the interface."""
        return self.how.startswith("differs")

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

    def __post_init__(self) -> None:
        for name, number in ("rtol", self.rtol), ("atol", self.atol):
            if number is not None and not (isinstance(number, Real) and 0 <= float(number) < math.inf):
                raise ExplorerError(f"{name} is a number that is 0 or more, not {number!r}")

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
            bad = _mismatches(flat_old[start : start + _CHUNK], flat_new[start : start + _CHUNK], bounds)
            if bad.size:
                wrong, first = wrong + bad.size, start + int(bad[0]) if first is None else first
        if first is None:
            return None
        place = f" at {[int(index) for index in np.unravel_index(first, old.shape)]}" if old.ndim else ""
        example = f"{flat_new[first]!s}, not {flat_old[first]!s}{place}"
        return f"differs in {wrong:,} of {old.size:,} elements ({example})"

    def _bounds(self, old: Array) -> tuple[float, float]:
        usual = max(_relative(old.dtype), _RELATIVE.get(self.precision or "", 0))
        rtol = usual if self.rtol is None else self.rtol
        if self.atol is not None:
            return rtol, self.atol
        return rtol, rtol * _typical(old) + (min(rtol, usual) * _NOISE if self.forgives_noise else 0)

    def _container_difference(self, old: Any, new: Any) -> str | None:
        if isinstance(old, dict) and isinstance(new, dict) and old.keys() == new.keys():
            old, new = [np.asarray(old[key]) for key in old], [np.asarray(new[key]) for key in old]
        if not (isinstance(old, list) and isinstance(new, list)):
            return None if old is None and new is None else "holds another kind of value"
        if len(old) != len(new):
            return f"has {len(new)} items, not {len(old)}"
        found = ((index, self.difference(*pair)) for index, pair in enumerate(zip(old, new, strict=True)))
        return next((f"has an item {index} that {how}" for index, how in found if how), None)


def _relative(dtype: DType) -> float:
    return _RELATIVE.get(dtype_name(dtype), _NARROWER)


def _widened(array: Array) -> Array:
    return array if array.dtype.kind == "c" or array.itemsize >= 4 else array.astype(np.float32)


def _typical(flat: Array) -> float:
    """The lower quartile of the magnitudes. A mean or a maximum would follow a mask's huge entries."""
    step = max(1, flat.size // 4096) | 1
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


def _mismatches(old: Array, new: Array, bounds: tuple[float, float] | None) -> Array:
    if bounds is None:
        return np.flatnonzero(old != new)
    with np.errstate(all="ignore"):
        return np.flatnonzero(~np.isclose(_widened(new), _widened(old), *bounds, equal_nan=True))
