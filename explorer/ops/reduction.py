"""Ops that reduce or accumulate along axes."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.dtypes import INT64, Array
from explorer.ops.elementwise import approximate, fitted, same_shape
from explorer.ops.meaning import Meaning
from explorer.ops.op import Op, Undecided, unknown_dims


def reduced_axes(op: Op) -> list[int]:
    """A reduction's axes, spelt out and in order."""
    rank = len(op.shape())
    return sorted(set(op.axes(rank))) or ([] if op.param("noop_with_empty_axes") else list(range(rank)))


def _reduce(op: Op) -> list[Dim]:
    keep = op.param("keepdims")
    if op.fact().type.shape is None and not (keep or op.param("noop_with_empty_axes") or op.dims("axes")):
        return []
    shape = op.shape()
    try:
        axes = reduced_axes(op)
    except Undecided:
        if keep:
            return [dims.join(dim, 1) for dim in shape]
        if len(op.dims("axes")) > 1:
            raise  # They may repeat.
        return unknown_dims(len(shape) - 1)
    return [1 if axis in axes else dim for axis, dim in enumerate(shape) if keep or axis not in axes]


def reduction(family: str, numeric: Callable[..., Any] | None = None, whole: Any = None) -> Meaning:
    """Parameters: axes, keepdims; noop_with_empty_axes, if no axes means none rather than all."""

    def kernel(op: Op) -> Any:
        array, axes, dtype = op.array(), reduced_axes(op), op.dtype()
        keep = bool(op.param("keepdims"))
        if dtype is None or numeric is None or array.size == 0:
            raise Undecided
        if array.dtype.hasobject and dtype.kind in "iu":
            for axis in reversed(axes):
                array = np.asarray(np.frompyfunc(whole, 2, 1).reduce(array, axis, keepdims=keep), object)
            return fitted(array, dtype)
        if array.dtype.kind not in "iufb" or np.isnan(array).any():
            raise Undecided
        if dtype.kind != "f":
            return numeric(array, tuple(axes), keepdims=keep)
        wide = array.astype(np.float64)
        if abs(wide[np.isfinite(wide)]).sum() > np.finfo(dtype).max:
            raise Undecided  # A runtime may overflow on the way.
        return numeric(wide, tuple(axes), keepdims=keep)

    defaults = {"keepdims": 0}
    return Meaning(
        family, "reduce", rule=_reduce, kernel=numeric and kernel, symbolic=bool(whole), defaults=defaults
    )


def _mean(array: Array, axes: tuple[int, ...], keepdims: bool) -> Any:
    if array.dtype.kind != "f":
        raise Undecided
    return array.mean(axes, keepdims=keepdims)


def _total(function: Any) -> Callable[..., Any]:
    """Runtimes saturate or wrap where integers overflow, and some count in floats."""

    def run(array: Array, axes: tuple[int, ...], keepdims: bool) -> Any:
        if array.dtype.kind in "iu":
            largest = function(abs(array.astype(np.float64)), axes).max()
            if largest >= min(np.iinfo(array.dtype).max, 2**53):
                raise Undecided
        return function(array, axes, keepdims=keepdims)

    return run


def _arg_reduce(op: Op) -> list[Dim]:
    shape = op.shape()
    axis = op.axis(len(shape))
    return [*shape[:axis], *[1] * bool(op.param("keepdims")), *shape[axis + 1 :]]


def _running_sum(op: Op) -> Array:
    array = op.array()
    if array.dtype.kind not in "iu" or op.param("exclusive") or op.param("reverse"):
        raise Undecided
    return array.cumsum(op.integer("axis"))


REDUCE = reduction("")
REDUCE_SUM = approximate(reduction("reduce_sum", _total(np.sum), operator.add))
REDUCE_PRODUCT = approximate(reduction("reduce_product", _total(np.prod), operator.mul))
REDUCE_MAX = reduction("reduce_max", np.max, dims.maximum)
REDUCE_MIN = reduction("reduce_min", np.min, dims.minimum)
REDUCE_MEAN = approximate(reduction("reduce_mean", _mean))
REDUCE_ALL = reduction("reduce_all", np.all)
REDUCE_ANY = reduction("reduce_any", np.any)
# Parameters: axis, keepdims.
ARG_REDUCE = Meaning("", "reduce", rule=_arg_reduce, dtypes=(INT64,), defaults={"axis": 0})
# Parameters: axis, exclusive, reverse.
CUMULATIVE_SUM = Meaning("cumulative_sum", "reduce", rule=same_shape, kernel=_running_sum)
