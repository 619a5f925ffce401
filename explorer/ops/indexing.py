"""Ops that pick, join, cut and pad."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.dtypes import INT64, Array
from explorer.ops.elementwise import check_dtypes, same_shape
from explorer.ops.meaning import Meaning, Source
from explorer.ops.op import Conflict, Each, Op, Undecided, agree, replaced, unknown_dims
from explorer.ops.reshaping import result_shape

# Exporters write "to the end" as the largest 32-bit or 64-bit integer.
_FAR = (1 << 31) - 1
_BEYOND = 1 << 62


def _concat(op: Op) -> list[Dim]:
    check_dtypes(op)
    shapes = [op.fact(index).type.shape for index in range(len(op.operands))]
    known = [(index, shape) for index, shape in enumerate(shapes) if shape is not None]
    if not known:
        raise Undecided
    rank = len(known[0][1])
    axis = op.axis(rank)
    # onnxruntime lets an empty input be of any shape, so the full ones have the say.
    parts = [op.shape(index, rank) for index in range(len(shapes))]
    full = [index for index, part in enumerate(parts) if all(dims.lowest(dim) >= 1 for dim in part)]
    first, *others = [index for index, shape in known if 0 not in shape] or [index for index, _ in known]
    result = list(parts[first])
    for at in (*range(axis), *range(axis + 1, rank)):
        for index in others:
            result[at] = agree(result[at], parts[index][at], f"the sizes of axis {at}", first, index)
        deciding = [parts[index][at] for index in full] or [part[at] for part in parts]
        gaps = [size - result[at] for size in deciding]
        if not (full and 0 in gaps) and not op.assumes(*gaps, *(-gap for gap in gaps)):
            result[at] = deciding[0] if full else dims.UNKNOWN_DIM
    return replaced(result, axis, sum(part[axis] for part in parts))


def _stack(op: Op) -> list[Dim]:
    check_dtypes(op)
    ranked = [index for index, fact in enumerate(op.operands) if fact and fact.type.shape is not None]
    first, *others = ranked or [0]
    shape = list(op.shape(first))
    for index in others:
        pairs = zip(shape, op.shape(index, len(shape)), strict=True)
        shape = [agree(a, b, "the sizes of its inputs", first, index) for a, b in pairs]
    shape.insert(op.axis(len(shape) + 1), len(op.operands))
    return shape


def _unstack(op: Op) -> list[Dim]:
    shape = list(op.shape())
    agree(shape.pop(op.axis(len(shape))), len(op.node.outputs), "the axis and the number of outputs", 0)
    return shape


def _unstacked(op: Op) -> list[Array]:
    parts = np.split(op.array(), len(op.node.outputs), op.integer("axis"))
    return [part.reshape(result_shape(op)) for part in parts]


def _split(op: Op) -> Each:
    shape, count = op.shape(), len(op.node.outputs)
    try:
        axis = op.axis(len(shape))
    except Undecided:
        return Each([unknown_dims(len(shape))] * count)
    total = shape[axis]
    try:
        sizes = list(op.dims("sizes"))
    except Undecided:
        sizes = [dims.UNKNOWN_DIM] * count
    if not sizes and op.param("uneven"):
        sizes = [*[dims.ceil_divide(total, count)] * (count - 1), -1]
    elif not sizes:
        if isinstance(total, int) and total % count:
            raise Conflict(f"cannot split {total} into {count} equal parts")
        return Each([replaced(shape, axis, dims.floor_divide(total, count))] * count)
    if len(sizes) != count:
        raise Conflict(f"has {len(sizes)} sizes for {count} outputs")
    # A computed size may turn out to be the -1.
    computed = (at for at, size in enumerate(sizes) if not isinstance(size, int))
    rest = [at for at in computed if not dims.at_least(sizes[at], 0, shape)]
    if -1 in sizes or len(rest) == 1:
        at = sizes.index(-1) if -1 in sizes else rest[0]
        sizes[at] = total - sum(replaced(sizes, at))
    elif not dims.same(total, sum(sizes)):
        sizes = [dims.UNKNOWN_DIM if at in rest else size for at, size in enumerate(sizes)]
    agree(total, sum(sizes), "the axis and the sum of its parts")
    return Each([replaced(shape, axis, size) for size in sizes])


def _parts(op: Op) -> list[Array]:
    axis = op.integer("axis")
    sizes = [result_shape(op, index)[axis] for index in range(len(op.results))]
    return np.split(op.array(), np.cumsum(sizes)[:-1], axis)


def slice_span(
    size: Dim, start: Dim, end: Dim, step: int, sizes: Sequence[Dim] = (), keeps_first: bool = False
) -> tuple[Dim, Dim]:
    """The first index and the length of `[start:end:step]` on an axis of `size`.

    `sizes` are dims known not to be negative. With `keeps_first`, as in ONNX but not in Python, a
    backward slice that starts before the axis starts at its first element.
    """

    def larger(a: Dim, b: Dim) -> Dim:
        return a if dims.at_least(a, b, sizes) else b if dims.at_least(b, a, sizes) else dims.maximum(a, b)

    def smaller(a: Dim, b: Dim) -> Dim:
        return b if dims.at_least(a, b, sizes) else a if dims.at_least(b, a, sizes) else dims.minimum(a, b)

    def place(index: Dim, low: int, high: Dim, clamps: bool = True) -> Dim:
        if isinstance(index, int) and abs(index) >= _FAR and not isinstance(size, int):
            return high if index > 0 else smaller(low, high)
        from_start = smaller(index, high) if clamps else index
        if dims.at_least(index, 0, sizes):
            return from_start
        from_end = larger(index + size, low)
        return dims.choose(-index, smaller(from_end, high) if low == 0 > step else from_end, from_start)

    if step == 0:
        raise Conflict("has a step of 0")
    if step < 0:
        first = place(start, 0 if keeps_first else -1, size - 1)
        distance = larger(first - place(end, -1, size - 1), 0)
    else:
        # A start past the end needs no clamping, and the length reads better without.
        first, last = place(start, 0, size, clamps=False), place(end, 0, size)
        if first == 0:
            distance = last
        elif dims.same(last, size) and dims.at_least(-1, start, sizes):
            distance = smaller(size, -start)
        else:
            distance = larger(last - first, 0)
    length = dims.ceil_divide(distance, abs(step))
    return first, dims.up_to(size) if dims.is_anonymous(length) else length


def slice_spans(op: Op) -> dict[int, tuple[Dim, Dim, Dim]]:
    """By axis: the first index, the length and the step."""
    shape, starts, ends = op.shape(), op.dims("starts"), op.dims("ends")
    axes = op.axes(len(shape)) or range(len(starts))
    steps = op.dims("steps") or (1,) * len(starts)
    keeps_first = bool(op.param("keeps_first"))
    spans: dict[int, tuple[Dim, Dim, Dim]] = {}
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        # Backwards to the largest integer is nothing in ONNX's words, and everything in onnxruntime.
        if isinstance(step, int) and not (keeps_first and step < 0 and end in (_FAR, (1 << 63) - 1)):
            spans[axis] = (*slice_span(shape[axis], start, end, step, shape, keeps_first), step)
        else:
            spans[axis] = dims.UNKNOWN_DIM, dims.up_to(shape[axis]), step
    return spans


def _slice(op: Op) -> list[Dim]:
    shape = op.shape()
    try:
        spans = slice_spans(op)
    except Undecided:
        return [dims.up_to(dim) for dim in shape]
    return [spans[axis][1] if axis in spans else dim for axis, dim in enumerate(shape)]


def _sliced(op: Op) -> Array:
    array = op.array()
    for axis, (first, length, step) in slice_spans(op).items():
        if not (isinstance(first, int) and isinstance(length, int) and isinstance(step, int)):
            raise Undecided
        array = array[(slice(None),) * axis + (slice(max(first, 0), None, step),)]
        array = array[(slice(None),) * axis + (slice(length),)]
    return array


def _gather(op: Op) -> list[Dim]:
    data, indices = op.shape(0), op.shape(1)
    batch = op.integer("batch_dims")
    batch += len(indices) if batch < 0 else 0
    try:
        axis = op.axis(len(data))
    except Undecided:
        return unknown_dims(len(data) + len(indices) - 1 - batch)
    shared = [agree(a, b, "the batch dims") for a, b in zip(data[:batch], indices[:batch], strict=True)]
    return [*shared, *data[batch:axis], *indices[batch:], *data[axis + 1 :]]


def _gathered(op: Op) -> Any:
    indices = op.array(1)
    if op.param("batch_dims") or indices.dtype.kind not in "iu":
        raise Undecided
    return op.array(0).take(indices, op.integer("axis"))


def _gather_nd(op: Op) -> list[Dim]:
    data, indices, batch = op.shape(0), op.shape(1), op.integer("batch_dims")
    depth = indices[-1]
    if not isinstance(depth, int):
        raise Undecided
    if batch + depth > len(data):
        raise Conflict(f"has indices of {depth} axes for rank {len(data)}")
    return [*indices[:-1], *data[batch + depth :]]


def _pad(op: Op) -> list[Dim]:
    try:
        before, after = op.dims("pads_begin"), op.dims("pads_end")
    except Undecided:
        return unknown_dims(len(op.shape()))
    return [dim + a + b for dim, a, b in zip(op.shape(0, len(before)), before, after, strict=True)]


def _padded(op: Op) -> Array:
    array, before = op.array(), op.ints("pads_begin")
    if op.param("mode") != "constant" or min(before + op.ints("pads_end")) < 0:
        raise Undecided
    (value,) = op.dims("value")
    result = np.full(result_shape(op), value, array.dtype)
    result[tuple(slice(at, at + size) for at, size in zip(before, array.shape, strict=True))] = array
    return result


def _top_k(op: Op) -> list[Dim]:
    shape, k = op.shape(), op.dim("k")
    axis = op.axis(len(shape))
    if dims.is_anonymous(k):
        k = op.fresh(0, shape[axis])
    return replaced(shape, axis, dims.minimum(k, shape[axis]) if op.param("clamps") else k)


def _one_hot(op: Op) -> list[Dim]:
    shape, depth = op.shape(), op.dim("depth")
    axis = op.axis(len(shape) + 1)
    size = int(depth) if isinstance(depth, float) else depth
    return [*shape[:axis], size if isinstance(size, Dim) else dims.UNKNOWN_DIM, *shape[axis:]]


def _triangle(op: Op) -> Array:
    array = op.array()
    rows, columns = np.arange(array.shape[-2])[:, None], np.arange(array.shape[-1])
    offset = op.integer("k")
    kept = columns - rows >= offset if op.param("upper") else columns - rows <= offset
    return np.where(kept, array, np.zeros((), array.dtype))


def _data(family: str, rule: Any, kernel: Any = None, **defaults: Any) -> Meaning:
    return Meaning(family, "data", rule=rule, kernel=kernel, symbolic=True, defaults=defaults)


# Parameter of these three: axis. The last has an output for each slice.
CONCAT = _data("concat", _concat, lambda op: np.concatenate(op.arrays(), op.integer("axis")))
STACK = _data("", _stack, lambda op: np.stack(op.arrays(), op.integer("axis")), axis=0)
UNSTACK = _data("", _unstack, _unstacked, axis=0)
# Parameters: axis; sizes, where one may be -1; uneven, if without sizes the last part may be short.
SPLIT = _data("split", _split, _parts, axis=0)
# Parameters: starts, ends, axes, steps; keeps_first, as in `slice_span`.
SLICE = _data("slice", _slice, _sliced)
GATHER = _data("gather", _gather, _gathered, axis=0, batch_dims=0)
GATHER_ELEMENTS = _data("gather_elements", lambda op: op.shape(1), axis=0)
GATHER_ND = _data("gather_nd", _gather_nd, batch_dims=0)
SCATTER = _data("", same_shape)
# Parameters: pads_begin and pads_end, for every axis; mode; value.
PAD = _data("pad", _pad, _padded, mode="constant", value=0)
# Parameters: k; axis; clamps, if k may exceed the axis.
TOP_K = _data("top_k", _top_k, axis=-1).but(dtypes=(0, INT64))
# Parameters: depth, axis.
ONE_HOT = _data("one_hot", _one_hot, axis=-1)
TRIANGLE = _data("triangle", same_shape, _triangle, k=0, upper=1).but(symbolic=False)


def _scatter_operands(op: Op) -> tuple[Array, Array, Array, int]:
    data, indices, updates = op.array(0), op.array(1), op.array(2)
    axis = op.axis(data.ndim)
    if indices.dtype.kind not in "iu" or op.param("reduction") not in (None, "none"):
        raise Undecided
    # Where one place is written twice, runtimes differ on which write wins.
    if np.unique(indices % data.shape[axis]).size < indices.size:
        raise Undecided
    return data.astype(np.result_type(data, updates)), indices, updates, axis


def _with_slices(op: Op) -> Array:
    data, indices, updates, axis = _scatter_operands(op)
    if indices.min() < 0:
        raise Undecided
    place: Any = (*[slice(None)] * axis, indices, ...)
    data[place] = updates
    return data


def _with_elements(op: Op) -> Array:
    data, indices, updates, _ = _scatter_operands(op)
    if data.ndim != 1 or indices.shape != updates.shape:
        raise Undecided
    data[indices] = updates
    return data


# Converters edit shapes with these two. Operands: data, indices, updates. Parameters: axis, reduction.
SCATTER_SLICES = SCATTER.but(kernel=_with_slices)
SCATTER_ELEMENTS = SCATTER.but(kernel=_with_elements)


class _Cut(NamedTuple):
    """What is taken from one axis of the input."""

    first: Dim
    length: Dim
    step: Dim
    dropped: bool = False


def _subscripts(op: Op) -> Iterator[_Cut | None]:
    """A cut for each axis of the input, and None for each new axis."""
    shape, starts, ends = op.shape(), op.dims("starts"), op.dims("ends")
    steps = op.dims("steps") or (1,) * len(starts)
    from_start, to_end, ellipses, new, single = (
        set(op.ints(name)).intersection(range(len(starts)))
        for name in ("from_start", "to_end", "ellipsis", "new_axes", "single_indices")
    )
    if len(ellipses) > 1:
        raise Conflict("has more than one ellipsis")
    spare = len(shape) - (len(starts) - len(ellipses | new))
    if spare < 0:
        raise Conflict(f"has {len(shape) - spare} subscripts for rank {len(shape)}", 0)
    sizes = iter(shape)
    for at, (start, end, step) in enumerate(zip(starts, ends, steps, strict=True)):
        if at in ellipses:
            yield from (_Cut(0, next(sizes), 1) for _ in range(spare))
        elif at in new:
            yield None
        elif at in single:
            next(sizes)
            # Formats differ on whether a masked start still counts.
            yield _Cut(dims.ANY_INTEGER if at in from_start and start != 0 else start, 1, 1, dropped=True)
        elif isinstance(step, int):
            far = _BEYOND if step > 0 else -_BEYOND
            start, end = (0 if step > 0 else -1) if at in from_start else start, far if at in to_end else end
            yield _Cut(*slice_span(next(sizes), start, end, step, shape, bool(op.param("keeps_first"))), step)
        else:
            yield _Cut(dims.ANY_INTEGER, dims.up_to(next(sizes)), step)
    yield from (_Cut(0, size, 1) for size in sizes)


def _strided_slice(op: Op) -> list[Dim]:
    return [1 if cut is None else cut.length for cut in _subscripts(op) if cut is None or not cut.dropped]


def _taken(op: Op) -> Any:
    array = op.array()
    for axis, (first, length, step, _) in enumerate(cut for cut in _subscripts(op) if cut is not None):
        if not (isinstance(first, int) and isinstance(length, int) and isinstance(step, int)):
            raise Undecided
        if (first, length, step) != (0, array.shape[axis], 1):
            array = array.take([first + step * index for index in range(length)], axis)
    return array.reshape(result_shape(op))


# Python's whole subscript syntax as one op: ranges, single indices, new axes and an ellipsis.
# Parameters: starts, ends, steps; from_start, to_end, ellipsis, new_axes and single_indices, each listing
# the subscripts that it applies to; keeps_first, as in `slice_span`.
STRIDED_SLICE = Meaning("strided_slice", "data", rule=_strided_slice, kernel=_taken, symbolic=True)


def _bits(mask: str) -> Source:
    return lambda op: tuple(bit for bit in range(64) if op.node.attrs.get(mask, 0) >> bit & 1)


# The same, where attributes mark those subscripts by a bit for each.
MASKED_SLICE = STRIDED_SLICE.reading(
    from_start=_bits("begin_mask"),
    to_end=_bits("end_mask"),
    ellipsis=_bits("ellipsis_mask"),
    new_axes=_bits("new_axis_mask"),
    single_indices=_bits("shrink_axis_mask"),
)


def _slice_by_size(op: Op) -> list[Dim]:
    starts, sizes = op.dims("begin"), op.dims("size")
    return [
        size if dims.lowest(size) >= 0 else dim - start if size == -1 else dims.UNKNOWN_DIM
        for dim, start, size in zip(op.shape(0, len(sizes)), starts, sizes, strict=True)
    ]


def _sliced_by_size(op: Op) -> Any:
    starts = op.ints("begin")
    if min(starts, default=0) < 0:
        raise Undecided
    return op.array()[tuple(slice(at, at + size) for at, size in zip(starts, result_shape(op), strict=True))]


# Parameters: begin; size, in which -1 is all that is left.
SLICE_BY_SIZE = _data("", _slice_by_size, _sliced_by_size)
