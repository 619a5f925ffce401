"""How far results are from their references, over any number of arrays, in constant memory."""

import math
from dataclasses import dataclass

import numpy as np

from explorer.ir.dtypes import Array, is_float

ROUNDING = 1e-5  # The error that f32 arithmetic in another order may leave.
MASK, _NARROW_MASK = -1e30, -1e4
_CHUNK = 1 << 16  # Stays in the processor's cache, and keeps sums in f32 accurate.
_LEAST_SUM = 1e-25  # Below it, squares may have vanished in f32.


@dataclass
class Distance:
    """All that was added counts as one long vector. Masks, and NaNs that both sides have, are left out."""

    count: int = 0  # Of pairs of arrays.
    is_comparable: bool = True  # False once a pair differed in shape, or only one of it held floats.
    is_broken: bool = False  # Whether a NaN or an infinity is on one side alone.
    # Sums of squares, and of products.
    reference: float = 0.0
    result: float = 0.0
    difference: float = 0.0
    product: float = 0.0

    def add(self, reference: object, result: object) -> "Distance":
        self.count += 1
        if not are_comparable(reference, result):
            self.is_comparable = False
            return self
        was, now = np.ravel(reference), np.ravel(result)  # type: ignore[call-overload]
        with np.errstate(all="ignore"):
            for start in range(0, was.size, _CHUNK):
                self._add(was[start : start + _CHUNK], now[start : start + _CHUNK])
        return self

    def join(self, other: "Distance") -> None:
        """As if its arrays had been added here too."""
        self.count += other.count
        self.is_comparable &= other.is_comparable
        self.is_broken |= other.is_broken
        self.reference += other.reference
        self.result += other.result
        self.difference += other.difference
        self.product += other.product

    @property
    def error(self) -> float:
        """‖result − reference‖ / ‖reference‖. It is 1 for anything but zeros in the place of zeros."""
        if self.is_broken:
            return math.inf
        return math.sqrt(self.difference / self.reference) if self.reference else float(self.difference > 0)

    @property
    def sqnr_db(self) -> float:
        return decibels(self.error)

    @property
    def cosine(self) -> float:
        if self.is_broken:
            return math.nan
        if not (self.difference and self.reference and self.result):
            return float(not self.difference)
        return max(-1.0, min(1.0, self.product / math.sqrt(self.reference) / math.sqrt(self.result)))

    def _add(self, was: Array, now: Array) -> None:
        sums = _sums(was, now) if was.dtype == now.dtype == np.float32 else None
        if sums is None or not (math.isfinite(sum(sums)) and sums[0] > _LEAST_SUM):
            was, now = was.astype(np.float64), now.astype(np.float64)
            # Masks stand for minus infinity with the lowest number of their type, which differs by type.
            masked = (np.minimum(was, now) <= MASK) & (np.maximum(was, now) <= _NARROW_MASK)
            ordinary = np.isfinite(was) & np.isfinite(now) & ~masked
            if not ordinary.all():
                alike = (was == now) | (np.isnan(was) & np.isnan(now))
                self.is_broken |= not (ordinary | alike | masked).all()
                was, now = was[ordinary], now[ordinary]
            sums = _sums(was, now)
        self.reference += sums[0]
        self.result += sums[1]
        self.difference += sums[2]
        self.product += sums[3]


def are_comparable(reference: object, result: object) -> bool:
    return (
        isinstance(reference, np.ndarray)
        and isinstance(result, np.ndarray)
        and reference.shape == result.shape
        and is_float(reference.dtype) == is_float(result.dtype)
        and not {reference.dtype.kind, result.dtype.kind} & set("OUSc")
    )


def decibels(error: float) -> float:
    """A relative error as a ratio of signal to noise."""
    return -20 * math.log10(error) + 0.0 if error else math.inf


def _sums(was: Array, now: Array) -> tuple[float, float, float, float]:
    apart = now - was
    return float(was @ was), float(now @ now), float(apart @ apart), float(was @ now)
