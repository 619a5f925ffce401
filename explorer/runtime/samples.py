"""Tensors as a history keeps them: shape and statistics for good, the values while there is room."""

import math
from collections import OrderedDict
from types import EllipsisType
from typing import NamedTuple

import numpy as np

from explorer.ir.dtypes import Array, DType
from explorer.ir.types import Shape, Type
from explorer.runtime.inputs import elements, type_of

_OVERHEAD_BYTES = 256  # What holding an array costs beyond its elements.


class _Totals(NamedTuple):
    finite: int = 0
    nans: int = 0
    infinities: int = 0
    minimum: float = math.inf
    maximum: float = -math.inf
    sum: float = 0.0
    squares: float = 0.0

    def joined(self, other: "_Totals") -> "_Totals":
        return _Totals(
            self.finite + other.finite,
            self.nans + other.nans,
            self.infinities + other.infinities,
            min(self.minimum, other.minimum),
            max(self.maximum, other.maximum),
            self.sum + other.sum,
            self.squares + other.squares,
        )


def _totals(array: Array) -> _Totals:
    if array.size == 0 or array.dtype.hasobject or array.dtype.names:
        return _Totals()
    flat = (np.abs(array) if array.dtype.kind == "c" else array).reshape(-1)
    if flat.dtype != np.float32 or flat.size <= 4096:
        flat = flat.astype(np.float64)
    low, high, nans, infinities = float(flat.min()), float(flat.max()), 0, 0
    if not math.isfinite(low - high):
        nans, infinities = int(np.isnan(flat).sum()), int(np.isinf(flat).sum())
        flat = flat[np.isfinite(flat)]
        low, high = float(flat.min(initial=math.inf)), float(flat.max(initial=-math.inf))
    if not 1e-12 < max(-low, high) < 1e12:  # The squares would not fit f32.
        flat = flat.astype(np.float64, copy=False)
    with np.errstate(over="ignore", invalid="ignore"):
        total, squares = float(flat.sum()), float(np.square(flat).sum())
    return _Totals(flat.size, nans, infinities, low, high, total, squares)


class _Buffer:
    """Values that several samples share: each is the leading corner of the array."""

    __slots__ = ("array",)

    def __init__(self) -> None:
        self.array: Array | None = None


class Sample:
    """One tensor of one inference. The statistics cover its finite elements, and are None if it has none."""

    __slots__ = ("_buffer", "_container", "_totals", "dtype", "shape")

    def __init__(self, array: Array, totals: _Totals, buffer: _Buffer, container: Type | None = None) -> None:
        """With `container`, which is the type of a sequence, map or optional, `array` has its elements."""
        self.dtype: DType = array.dtype
        self.shape: tuple[int, ...] = array.shape
        self._totals, self._buffer, self._container = totals, buffer, container

    @property
    def array(self) -> Array | None:
        """The values, read-only. None once the budget has dropped them."""
        whole = self._buffer.array
        return whole if whole is None or whole.shape == self.shape else whole[_corner(self.shape)]

    @property
    def type(self) -> Type:
        return self._container or Type(self.dtype, Shape(self.shape))

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def nans(self) -> int:
        return self._totals.nans

    @property
    def infinities(self) -> int:
        return self._totals.infinities

    @property
    def is_nonfinite(self) -> bool:
        return bool(self.nans or self.infinities)

    @property
    def minimum(self) -> float | None:
        return self._totals.minimum if self._totals.finite else None

    @property
    def maximum(self) -> float | None:
        return self._totals.maximum if self._totals.finite else None

    @property
    def mean(self) -> float | None:
        return self._totals.sum / self._totals.finite if self._totals.finite else None

    @property
    def norm(self) -> float | None:
        return math.sqrt(self._totals.squares) if self._totals.finite else None

    def __repr__(self) -> str:
        parts = [repr(self.type)]
        if self._totals.finite:
            parts.append(f"{self.minimum:.4g} to {self.maximum:.4g}, norm {self.norm:.4g}")
        counts = {"NaN": self.nans, "infinite": self.infinities}
        parts += [f"{count:,} {what}" for what, count in counts.items() if count]
        return ", ".join(parts)


def summary(array: Array) -> Sample:
    """A sample that holds no values."""
    return Sample(array, _totals(array), _Buffer())


class Store:
    """Makes samples, and drops the values of those least recently used to stay within a budget."""

    def __init__(self, budget: int) -> None:
        self.budget = budget
        self.bytes = 0
        self._costs: OrderedDict[_Buffer, int] = OrderedDict()

    @property
    def arrays(self) -> list[Array | None]:
        return [buffer.array for buffer in self._costs]

    def sample(self, value: object, *, copy: bool) -> Sample:
        """Without `copy`, nobody may change the array afterwards."""
        array, buffer = elements(value), _Buffer()
        if array.nbytes <= self.budget:
            self._hold(buffer, array.copy() if copy else array)
        return Sample(array, _totals(array), buffer, None if array is value else type_of(value))

    def successor(self, earlier: Sample, was: Array, now: Array) -> Sample:
        """The sample of `now`, which is `earlier` itself if nothing changed.

        A cache that only grew shares its values with its past, so n steps cost n, not n squared.
        """
        sizes = zip(was.shape, now.shape, strict=False)
        grown = [axis for axis, (old, new) in enumerate(sizes) if old != new]
        alike = was.ndim == now.ndim and len(grown) <= 1
        if not alike or not identical(was, now[_corner(was.shape)]):
            return self.sample(now, copy=False)
        if not grown:
            return earlier
        buffer = earlier._buffer
        # After a rewind, the shared values run on into another future.
        if now.nbytes > self.budget or buffer.array is None or buffer.array.shape != was.shape:
            buffer = _Buffer()
        if now.nbytes <= self.budget:
            self._hold(buffer, now)
        tail = now[(*[slice(None)] * grown[0], slice(was.shape[grown[0]], None))]
        return Sample(now, earlier._totals.joined(_totals(tail)), buffer)

    def refreshed(self, sample: Sample, array: Array) -> Sample:
        """A sample of `array`, which is in use again and of which `sample` was made."""
        if sample._buffer not in self._costs:
            return self.sample(array, copy=False) if array.nbytes <= self.budget else sample
        self._costs.move_to_end(sample._buffer)
        return sample

    def trim(self) -> None:
        while self.bytes > self.budget:
            buffer, cost = self._costs.popitem(last=False)
            buffer.array = None
            self.bytes -= cost

    def _hold(self, buffer: _Buffer, array: Array) -> None:
        array.flags.writeable = False
        self.bytes += array.nbytes + _OVERHEAD_BYTES - self._costs.pop(buffer, 0)
        self._costs[buffer], buffer.array = array.nbytes + _OVERHEAD_BYTES, array


def _corner(shape: tuple[int, ...]) -> tuple[slice | EllipsisType, ...]:
    return *map(slice, shape), ...


def identical(a: Array, b: Array) -> bool:
    """The same type, shape and bits: a NaN equals itself, and 0.0 is not -0.0."""
    if not (
        isinstance(a, np.ndarray) and isinstance(b, np.ndarray) and a.dtype == b.dtype and a.shape == b.shape
    ):
        return False
    if not a.dtype.hasobject and a.itemsize <= 8:
        a, b = a.view(f"u{a.itemsize}"), b.view(f"u{b.itemsize}")
    return bool(np.all(a == b))
