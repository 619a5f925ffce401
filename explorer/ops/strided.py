"""Python's whole subscript syntax as one op: ranges, single indices, new axes and an ellipsis."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ops.indexing import slice_span
from explorer.ops.meaning import Meaning
from explorer.ops.op import Conflict, Op, Undecided
from explorer.ops.reshaping import result_shape

_BEYOND = 1 << 62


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


# Parameters: starts, ends, steps; from_start, to_end, ellipsis, new_axes and single_indices, each listing
# the subscripts that it applies to; keeps_first, as in `slice_span`.
STRIDED_SLICE = Meaning("strided_slice", "data", rule=_strided_slice, kernel=_taken, symbolic=True)
