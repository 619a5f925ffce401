"""Keeping kernels to the numbers on which OpenVINO agrees with itself.

It folds constants with reference kernels, which follow its specification. What depends on an input, if only
on its shape, runs on a plugin's kernels. The CPU's hold 64-bit numbers in 32 bits, take most integer
arithmetic through f32, saturate narrow integers, and multiply by a reciprocal in place of dividing.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.dtypes import Array, DType
from explorer.ops.meaning import Meaning
from explorer.ops.op import MAX_CONTENT, Op, Undecided

_IN_F32, _IN_I32 = 1 << 24, (1 << 31) - 1
_ORDERING = frozenset({
    "minimum", "maximum", "equal", "not_equal", "less", "less_equal", "greater", "greater_equal"
})  # fmt: skip
_IN_INTEGERS = _ORDERING | {
    "add", "subtract", "multiply", "negate", "abs", "cast", "cast_like", "reduce_product", "cumulative_sum",
    "bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_not",
}  # fmt: skip


def on_any_device(base: Meaning) -> Meaning:
    """The meaning, with a kernel that gives no answer where a plugin's may differ."""

    def run(op: Op) -> Any:
        result, operands = np.asarray(base.compute(op)), op.arrays()
        family, dtype = op.meaning.family, op.results[0].dtype
        limit = _IN_I32 if family in _IN_INTEGERS else _IN_F32
        wide = [at for at, each in enumerate(operands) if not _fits(each, op.dtype(at), limit)]
        # A constant is clamped to 32 bits, and still compares as it did: "to the end" is written so.
        may_be_clamped = family in _ORDERING and len(wide) == 1 and operands[wide[0]].dtype == np.int64
        if (wide and not may_be_clamped) or not _fits(result, dtype, limit):
            raise Undecided
        if dtype is not None and dtype.kind in "iu" and dtype.itemsize < 4 and not _stays_in_range(op):
            raise Undecided
        if family in _AGREES and not _AGREES[family](op, operands):
            raise Undecided
        return result

    return base.but(kernel=base.kernel and run)


def _fits(array: Array, dtype: DType | None, limit: int) -> bool:
    if array.dtype.hasobject:
        return all(abs(each) <= limit for each in array.flat if isinstance(each, int))
    if dtype is None or not array.size:
        return True
    if dtype.kind in "iu":
        return bool(-limit <= array.min() and array.max() <= limit)
    if dtype == np.float64:
        return bool((array == array.astype(np.float32)).all() and np.isfinite(array).all())
    return dtype.kind != "f" or not np.isnan(array).any()


def _stays_in_range(op: Op) -> bool:
    """For a result of 8 or 16 bits."""
    if op.meaning.family.startswith("cast"):
        dtype, array = op.results[0].dtype, op.array()
        return array.dtype.hasobject or bool((array.astype(dtype) == np.trunc(array * 1.0)).all())
    return op.meaning.family in _ORDERING or op.meaning.family.startswith("bitwise")


def _numbers(array: Array) -> Array:
    if any(not isinstance(each, int | float) for each in array.flat if array.dtype.hasobject):
        raise Undecided
    return array.astype(np.float64)


def _divides_alike(op: Op, operands: Sequence[Array]) -> bool:
    a, b = operands
    if np.dtype(op.dtype()).kind != "f":
        # The plugin may round towards zero where it is told to round down.
        return not op.param("floored") or all(_rounds_one_way(op, *pair) for pair in np.broadcast(a, b))
    if a.dtype.hasobject or b.dtype.hasobject:
        return bool((abs(np.frexp(_numbers(b))[0]) == 0.5).all())
    # The last bit matters in what may become a size.
    return np.broadcast(a, b).size > MAX_CONTENT or bool((a / b == a * (1 / b)).all())


def _rounds_one_way(op: Op, a: Any, b: Any) -> bool:
    if isinstance(a, int | np.integer) and isinstance(b, int | np.integer):
        return bool((a < 0) == (b < 0) or a % b == 0)
    a, b = (int(each) if isinstance(each, np.integer) else each for each in (a, b))
    if dims.exact_quotient(a, b) is not None:
        return True
    return _is_never_negative(op, a) and _is_never_negative(op, b)


def _is_never_negative(op: Op, dim: Dim) -> bool:
    """`(n - 3) / 2` is the size of a convolution's result, and is shown for all but the smallest `n`."""
    return dims.lowest(dim) >= 0 or (dims.highest(dim) > 0 and not dims.is_anonymous(dim) and op.assumes(dim))


def _are_whole(op: Op, operands: Sequence[Array]) -> bool:
    floats = (each for each in operands if each.dtype.kind == "f")
    return all(((each % 1 == 0) & (abs(each) <= _IN_F32)).all() for each in floats)


def _are_finite(op: Op, operands: Sequence[Array]) -> bool:
    return all(np.isfinite(each).all() for each in operands if each.dtype.kind == "f")


def _keeps_sign(op: Op, operands: Sequence[Array]) -> bool:
    """OpenVINO drops an Abs of what it takes for a size."""
    return not operands[0].dtype.hasobject or all(
        isinstance(each, int) or dims.lowest(each) >= 0 for each in operands[0].flat
    )


_AGREES: dict[str, Callable[[Op, Sequence[Array]], bool]] = {
    "divide": _divides_alike,
    "modulo": _are_whole,
    "abs": _keeps_sign,
    "reduce_max": _are_finite,
    "reduce_min": _are_finite,
}
