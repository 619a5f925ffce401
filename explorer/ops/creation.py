"""Ops that make a tensor from sizes, or sizes from a tensor."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.dtypes import INT64, Array
from explorer.ir.facts import Fact
from explorer.ops import elements
from explorer.ops.elementwise import same_shape
from explorer.ops.meaning import Meaning, Trait
from explorer.ops.op import Conflict, Each, Op, Undecided, replaced
from explorer.ops.reshaping import result_shape


def _measured(op: Op) -> tuple[Dim, ...]:
    return op.shape()[op.param("start") : op.param("end")]


def _shape_of(op: Op) -> list[Dim]:
    return [dims.UNKNOWN_DIM if op.fact().type.shape is None else len(_measured(op))]


def _of_dims(op: Op, found: Any) -> Array:
    array = np.array(found, object)
    if not op.partial and not all(isinstance(dim, int) for dim in array.flat):
        raise Undecided
    return array


def given_shape(op: Op) -> list[Dim]:
    return list(op.dims("shape"))


def _filled(op: Op) -> Array:
    (value,) = op.dims("value")
    dtype = object if isinstance(value, dims.SymbolicDim) else op.results[0].dtype
    return np.full(result_shape(op), value, dtype)


def filled_like(value: int) -> Meaning:
    traits = Trait.PURE | Trait.READS_TYPE_ONLY
    return Meaning("", "shape", traits, rule=same_shape, kernel=lambda op: np.full(result_shape(op), value))


def _range_limits(op: Op) -> list[Any]:
    return [op.dim(name) for name in ("start", "stop", "step")]


def _range(op: Op) -> list[Dim]:
    limits = _range_limits(op)
    if limits[2] == 0:
        raise Conflict("has a step of 0")
    if all(isinstance(limit, int | float) for limit in limits) and float in map(type, limits):
        return [_float_count(*limits)]
    try:
        (start, start_unit), (stop, stop_unit), (step, step_unit) = map(elements.fraction, limits)
    except Undecided:
        return [dims.UNKNOWN_DIM]
    # Both are scaled to whole numbers.
    distance, stride = (stop * start_unit - start * stop_unit) * step_unit, step * start_unit * stop_unit
    if dims.highest(stride) <= 0:
        distance, stride = -distance, -stride
    if dims.lowest(stride) < 0:
        return [dims.UNKNOWN_DIM]
    return [dims.maximum(dims.ceil_divide(distance, stride), 0)]


def _float_count(start: float, stop: float, step: float) -> Dim:
    """Runtimes count in single or in double precision, which may round to different sides."""
    with np.errstate(all="ignore"):
        distance = np.float32(stop) - np.float32(start)
        counts = (stop - start) / step, float(distance / np.float32(step)), float(distance) / step
    sure = all(map(math.isfinite, counts)) and len(set(map(math.ceil, counts))) == 1
    return max(math.ceil(counts[0]), 0) if sure else dims.UNKNOWN_DIM


def _counted(op: Op) -> Any:
    start, _, step = _range_limits(op)
    (count,) = result_shape(op)
    if not all(isinstance(limit, Dim) for limit in (start, step)):
        # Runtimes add the step again and again, which only whole numbers survive unrounded.
        if start % 1 or step % 1 or abs(start) + count * abs(step) > 1 << 24 or op.results[0].dtype == "f2":
            raise Undecided
        start, step = int(start), int(step)
    if isinstance(start, int) and isinstance(step, int):
        return np.arange(count) * step + start
    return _of_dims(op, [start + index * step for index in range(count)])


def _flattened(op: Op) -> list[Dim]:
    shape = op.fact().type.shape
    return [dims.UNKNOWN_DIM if shape is None else dims.product(shape)]


def _along_axis(op: Op) -> tuple[Sequence[Dim], int]:
    """The operand's shape and the axis. With no axis, the operand counts as flat."""
    return (_flattened(op), 0) if op.param("axis") is None else (op.shape(), op.axis(len(op.shape())))


def _true_count(mask: Fact) -> Dim:
    if mask.content is not None and mask.content.dtype.kind in "iufb":
        return int(np.count_nonzero(mask.content))
    return dims.UNKNOWN_DIM if mask.type.shape is None else dims.up_to(dims.product(mask.type.shape))


def _non_zero(op: Op) -> list[Dim]:
    shape = op.fact().type.shape
    # For a scalar, runtimes differ on whether there is one row or none.
    return [dims.UNKNOWN_DIM if shape is None else len(shape) or dims.interval(0, 1), _true_count(op.fact())]


def _non_zero_indices(op: Op) -> Array:
    if op.array().dtype.kind not in "iufb":
        raise Undecided
    return np.array(np.nonzero(op.array()))


def _compress(op: Op) -> list[Dim]:
    (shape, axis), mask = _along_axis(op), op.fact(1)
    count = _true_count(mask)
    # The part of a mask that reaches past the axis is ignored.
    fits = mask.content is None or dims.at_least(shape[axis], mask.content.size)
    return replaced(shape, axis, count if fits else dims.up_to(count))


def _unique(op: Op) -> Each:
    shape, axis = _along_axis(op)
    count = op.fresh(min(dims.bounds(shape[axis])[0], 1), shape[axis])
    return Each([replaced(shape, axis, count), [count], [shape[axis]], [count]])


# The outputs of these come from the graph: `Value.tensor`, and the inputs of the block.
def _unique_with_counts(op: Op) -> Each:
    """A vector's distinct values, each element's place among them, and their counts."""
    (length,) = op.shape(0, 1)
    found = op.fresh(0, length)
    return Each([[found], [length], [found]])


CONSTANT = Meaning("constant", "constant")
INPUT = Meaning("input", "interface", Trait.NONE)
OUTPUT = Meaning("output", "interface", Trait.SINK)

# The families that read only the shape of their input.
MEASURING = ("shape_of", "size_of", "rank_of")

# Parameters: start, end.
SHAPE_OF = Meaning(
    "shape_of",
    "shape",
    rule=_shape_of,
    kernel=lambda op: _of_dims(op, _measured(op)),
    symbolic=True,
    dtypes=(INT64,),
)
SIZE_OF = SHAPE_OF.but(
    family="size_of", rule=lambda op: (), kernel=lambda op: _of_dims(op, dims.product(op.shape()))
)
RANK_OF = SIZE_OF.but(family="rank_of", kernel=lambda op: len(op.shape()))
# Parameters: shape, value, dtype.
FILL = Meaning("fill", "shape", rule=given_shape, kernel=_filled, symbolic=True, dtypes=("dtype",))
# Parameters: start, stop, step.
RANGE = Meaning("range", "shape", rule=_range, kernel=_counted, symbolic=True)
# Parameters: dtype and, for the first, shape.
RANDOM = Meaning("random", "data", Trait.RANDOM, rule=given_shape, dtypes=("dtype",))
RANDOM_LIKE = RANDOM.but(rule=same_shape)
# Parameters: dtype, samples.
MULTINOMIAL = RANDOM.but(rule=lambda op: [op.shape(0, 2)[0], op.dim("samples")])

NON_ZERO = Meaning(
    "non_zero", "data", rule=_non_zero, kernel=_non_zero_indices, dtypes=(INT64,), sized_by_data=True
)
# The same with a row for each element found, rather than for each axis.
NON_ZERO_ROWS = NON_ZERO.but(family="", rule=lambda op: _non_zero(op)[::-1], kernel=None)
# Parameter: axis, absent to flatten.
COMPRESS = Meaning("compress", "data", rule=_compress, sized_by_data=True)
# Parameter: axis, absent to flatten. Outputs: elements, first indices, inverse indices, counts.
UNIQUE = Meaning("unique", "data", rule=_unique, dtypes=(0, INT64), sized_by_data=True)
UNIQUE_WITH_COUNTS = UNIQUE.but(family="", rule=_unique_with_counts)
