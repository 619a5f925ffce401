"""Ops that overwrite part of a tensor. Converters use them to edit one dim of a shape."""

from typing import Any

import numpy as np

from explorer.ir.dtypes import Array
from explorer.ops.indexing import SCATTER
from explorer.ops.op import Op, Undecided


def _operands(op: Op) -> tuple[Array, Array, Array, int]:
    data, indices, updates = op.array(0), op.array(1), op.array(2)
    axis = op.axis(data.ndim)
    if indices.dtype.kind not in "iu" or op.param("reduction") not in (None, "none"):
        raise Undecided
    # Where one place is written twice, runtimes differ on which write wins.
    if np.unique(indices % data.shape[axis]).size < indices.size:
        raise Undecided
    return data.astype(np.result_type(data, updates)), indices, updates, axis


def _with_slices(op: Op) -> Array:
    data, indices, updates, axis = _operands(op)
    if indices.min() < 0:
        raise Undecided
    place: Any = (*[slice(None)] * axis, indices, ...)
    data[place] = updates
    return data


def _with_elements(op: Op) -> Array:
    data, indices, updates, _ = _operands(op)
    if data.ndim != 1 or indices.shape != updates.shape:
        raise Undecided
    data[indices] = updates
    return data


# Operands of these two: data, indices, updates. Parameters: axis, reduction.
SCATTER_SLICES = SCATTER.but(kernel=_with_slices)
SCATTER_ELEMENTS = SCATTER.but(kernel=_with_elements)
