"""Ops that make tensors, lay them out anew, and pick or join their parts."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from explorer.dialects.pytorch.ops.arguments import (
    argument,
    axis_of,
    complex_of,
    default_type,
    known_dtype,
    listed,
    named,
    promoted,
    real,
    rows,
    stated_or,
    strict,
    tensors,
    typed,
    whole,
)
from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.dtypes import BOOL, FLOAT32, INT32, INT64, UINT8
from explorer.ir.types import Shape, Type
from explorer.ops import creation, indexing, reshaping
from explorer.ops.elementwise import broadcast_shapes, same_shape
from explorer.ops.meaning import Fixed, Meaning, Trait
from explorer.ops.op import Conflict, Each, Op, Rule, Undecided, agree, normal_axis, only_if, replaced

_END = (1 << 63) - 1


def _target(op: Op) -> tuple[Dim, ...]:
    return listed(op, "shape" if "shape" in op.node.attrs else "size")


def _as_other(op: Op) -> Shape:
    return op.shape(1)


def _flatten(op: Op) -> Sequence[Dim]:
    shape, first, last = op.shape(), axis_of(op, "start_dim", 0), axis_of(op, "end_dim", -1)
    return [*shape[:first], dims.product(shape[first : last + 1]), *shape[last + 1 :]]


def _unflatten(op: Op) -> Sequence[Dim]:
    shape, axis, sizes = op.shape(), axis_of(op), list(listed(op, "sizes"))
    if -1 in sizes:
        sizes[sizes.index(-1)] = dims.floor_divide(shape[axis], -dims.product(sizes))
    agree(shape[axis], dims.product(sizes), "the axis and the product of its parts", 0)
    return replaced(shape, axis, *sizes)


def _squeeze(op: Op) -> Sequence[Dim]:
    """An axis that is not 1 stays. Like export, this takes a symbol for more than 1."""
    shape = op.shape()
    given = listed(op, "dim", tuple(range(len(shape))))
    axes = {normal_axis(axis, max(len(shape), 1)) for axis in given} if shape else set()
    dropped = {axis for axis in axes if dims.highest(shape[axis]) == 1}
    doubted = [axis for axis in axes if shape[axis] != 1 and dims.merge(shape[axis], 1) is not None]
    margins = [shape[axis] - (1 if axis in dropped else 2) for axis in doubted]
    if any(map(dims.is_anonymous, margins)) or not op.assumes(*margins):
        raise Undecided
    return [dim for axis, dim in enumerate(shape) if axis not in dropped]


def _swapping(first: str | int, second: str | int) -> Meaning:
    def order(op: Op) -> tuple[int, ...]:
        axes = list(range(len(op.shape())))
        if len(axes) > 1:
            a, b = (axis_of(op, each) if isinstance(each, str) else each for each in (first, second))
            axes[a], axes[b] = axes[b], axes[a]
        return tuple(axes)

    return reshaping.TRANSPOSE.reading(perm=order)


def _moved(op: Op) -> tuple[int, ...]:
    rank = len(op.shape())
    sources, places = ([normal_axis(at, rank) for at in listed(op, key)] for key in ("source", "destination"))
    order = [axis for axis in range(rank) if axis not in sources]
    for place, source in sorted(zip(places, sources, strict=True)):
        order.insert(place, source)
    return tuple(order)


def _expand(op: Op) -> Sequence[Dim]:
    shape, target = op.shape(), op.dims("shape")
    if len(target) < len(shape):
        raise Conflict(f"cannot expand {shape!r} to {Shape(target)!r}", 0)
    result = []
    for old, new in zip((*[1] * (len(target) - len(shape)), *shape), target, strict=True):
        if new != -1 and dims.merge(old, 1) is None:
            agree(old, dims.loosened(new) if dims.is_anonymous(new) else new, "the sizes that are not 1", 0)
        result.append(old if new == -1 else new)
    return result


def _select(op: Op) -> Sequence[Dim]:
    shape, axis, index = op.shape(), axis_of(op), argument(op, "index")
    if isinstance(index, int) and dims.highest(shape[axis]) <= (~index if index < 0 else index):
        raise Conflict(f"takes index {index} of an axis of {shape[axis]}", 0)
    return replaced(shape, axis)


def _split_sizes(op: Op) -> tuple[Dim, ...]:
    """The last part takes what is left."""
    given = argument(op, "split_sizes", argument(op, "split_size"))
    total, count = op.shape()[axis_of(op, default=0)], len(op.node.outputs)
    if isinstance(given, tuple):
        return given
    size = dims.ceil_divide(total, whole(op, "chunks")) if given is None else given
    if isinstance(total, int) and isinstance(size, int) and total and -(-total // size) != count:
        raise Conflict(f"cuts {total} into {-(-total // size)} parts, but has {count} results", 0)
    return *[size] * (count - 1), total - size * (count - 1)


def _tensor_split(op: Op) -> Each:
    shape, axis, count = op.shape(), axis_of(op, default=0), len(op.node.outputs)
    if "sections" in op.node.attrs:
        sizes = [dims.floor_divide(shape[axis] + count - 1 - at, count) for at in range(count)]
    else:
        marks = argument(op, "indices")
        spans = zip((0, *marks), (*marks, _END), strict=True)
        sizes = [indexing.slice_span(shape[axis], start, end, 1, shape)[1] for start, end in spans]
    return Each([replaced(shape, axis, size) for size in sizes])


def _joined(op: Op, shapes: Sequence[Shape], axis: int) -> list[Dim]:
    result = list(shapes[0])
    for shape in shapes[1:]:
        if len(shape) != len(result):
            raise Conflict(f"cannot join {shapes[0]!r} and {shape!r}")
        pairs = enumerate(zip(result, shape, strict=True))
        result = [a + b if at == axis else agree(a, b, f"the sizes of axis {at}") for at, (a, b) in pairs]
    return result


def _concat(op: Op) -> Sequence[Dim]:
    """A vector of no elements may stand beside tensors of any rank."""
    shapes = [shape for shape in map(op.shape, tensors(op)) if shape != (0,)]
    return _joined(op, shapes, op.axis(len(shapes[0]))) if shapes else [0]


def _stack(op: Op) -> Sequence[Dim]:
    shape = _joined(op, list(map(op.shape, tensors(op))), -1)
    shape.insert(op.axis(len(shape) + 1), len(op.operands))
    return shape


def _true_count(op: Op, port: int) -> Dim:
    try:
        mask = op.array(port)
    except Undecided:
        return dims.up_to(dims.product(op.shape(port)))
    return int(np.count_nonzero(mask))


def _index(op: Op) -> Sequence[Dim]:
    """As numpy's advanced indexing. An absent index takes a whole axis."""
    shape, axes = op.shape(), list[int]()
    picked: Sequence[Dim] = ()
    counts: list[Dim] = []
    at = 0
    for port in range(1, len(op.operands)):
        if not op.has(port):
            at += 1
            continue
        index, is_mask = op.shape(port), known_dtype(op, port) in (BOOL, UINT8)
        if is_mask:
            counts.append(_true_count(op, port))
        else:
            picked = broadcast_shapes(picked, index)
        axes += range(at, at + (len(index) if is_mask else 1))
        at += len(index) if is_mask else 1
    if at > len(shape):
        raise Conflict(f"has {at} indices for rank {len(shape)}", 0)
    if counts:
        picked = [*picked[:-1], counts[0] if len(counts) == 1 and not picked else dims.UNKNOWN_DIM]
    rest = [dim for axis, dim in enumerate(shape) if axis not in axes]
    place = axes[0] if axes and axes[-1] - axes[0] == len(axes) - 1 else 0
    return [*rest[:place], *picked, *rest[place:]]


def _index_select(op: Op) -> Sequence[Dim]:
    return replaced(op.shape(), axis_of(op), dims.product(op.shape(1))) if op.shape() else ()


def _take_along(op: Op) -> Sequence[Dim]:
    if argument(op, "dim") is None:
        return [dims.product(op.shape(1))]
    return broadcast_shapes(replaced(op.shape(), axis_of(op), 1), op.shape(1))


def _pads(first: int) -> Callable[[Op], tuple[Dim, ...]]:
    """torch lists pairs, from the last axis backwards."""

    def source(op: Op) -> tuple[Dim, ...]:
        given = listed(op, "pad" if "pad" in op.node.attrs else "padding")[first::2]
        return *[0] * (len(op.shape()) - len(given)), *reversed(given)

    return source


def _repeat_interleave(op: Op) -> Sequence[Dim]:
    is_flat = argument(op, "dim") is None
    shape, axis = ([dims.product(op.shape())], 0) if is_flat else (op.shape(), axis_of(op))
    if "repeats" in op.node.attrs and not op.node.op.endswith("Tensor"):
        return replaced(shape, axis, shape[axis] * argument(op, "repeats"))
    return replaced(shape, axis, argument(op, "output_size", dims.UNKNOWN_DIM))


def _unfold(op: Op) -> Sequence[Dim]:
    shape, axis, size = op.shape(), axis_of(op, "dimension"), argument(op, "size")
    count = dims.floor_divide(shape[axis] - size, whole(op, "step")) + 1 if shape else None
    return [size] if count is None else [*replaced(shape, axis, count), size]


def _diagonal(op: Op) -> Sequence[Dim]:
    shape, offset = op.shape(), whole(op, "offset", 0)
    axes = axis_of(op, "dim1", 0), axis_of(op, "dim2", 1)
    length = dims.minimum(shape[axes[0]] + min(offset, 0), shape[axes[1]] - max(offset, 0))
    return [*(dim for axis, dim in enumerate(shape) if axis not in axes), dims.maximum(length, 0)]


def _diff(op: Op) -> Sequence[Dim]:
    if not whole(op, "n", 1):
        return op.shape()
    axis = axis_of(op, default=-1)
    shape = _joined(op, list(map(op.shape, tensors(op))), axis)
    return replaced(shape, axis, dims.maximum(shape[axis] - whole(op, "n", 1), 0))


def _meshgrid(op: Op) -> Sequence[Dim]:
    sizes = [dims.product(op.shape(port)) for port in tensors(op)]
    return [*sizes[1::-1], *sizes[2:]] if argument(op, "indexing") == "xy" else sizes


def _broadcast_each(op: Op) -> Each:
    shape: Sequence[Dim] = reduce(broadcast_shapes, map(op.shape, tensors(op)))
    return Each([Type(op.dtype(port), Shape(shape)) for port in tensors(op)])


def _reinterpreted(op: Op) -> Sequence[Dim]:
    shape, old, new = op.shape(), known_dtype(op).itemsize, op.node.attrs["dtype"].itemsize
    return shape if old == new else [*shape[:-1], dims.floor_divide(shape[-1] * old, new)]


def _one_hot(op: Op) -> Sequence[Dim]:
    classes = argument(op, "num_classes", -1)
    return [*op.shape(), dims.UNKNOWN_DIM if classes == -1 else classes]


def _shuffle(into_space: bool) -> Rule:
    def rule(op: Op) -> Sequence[Dim]:
        *batch, channels, height, width = op.shape()
        by = whole(op, "upscale_factor" if into_space else "downscale_factor")
        if into_space:
            return [*batch, dims.floor_divide(channels, by * by), height * by, width * by]
        return [*batch, channels * by * by, dims.floor_divide(height, by), dims.floor_divide(width, by)]

    return rule


def _found(op: Op) -> Sequence[Dim]:
    count = dims.up_to(dims.product(op.shape())) if op.shape() else dims.interval(0, 1)
    return [count, len(op.shape())]


def _side_by_side(rank: int, axis: int) -> Rule:
    """Each part first gets at least this rank."""

    def rule(op: Op) -> Sequence[Dim]:
        shapes = [Shape((*[1] * (rank - len(each)), *each)) for each in map(op.shape, tensors(op))]
        return _joined(op, shapes, min(axis, len(shapes[0]) - 1))

    return rule


def _found_by_axis(op: Op) -> Sequence[Dim]:
    return [op.fresh(0, dims.product(op.shape()))]


def _unique(op: Op) -> Each:
    """What is not asked for is empty."""
    count = op.fresh(0, dims.product(op.shape()))
    counts = argument(op, "return_counts")
    return Each(
        [[count], op.shape() if counts or argument(op, "return_inverse") else [0], [count if counts else 0]]
    )


def _bags(op: Op) -> Each:
    """Its other results are for the backward pass, and differ between devices."""
    count = op.shape(2, 1)[0] - int(argument(op, "include_last_offset", False))
    return Each([[count, op.shape(0, 2)[1]]])


def _layout(rule: Rule, family: str = "") -> Meaning:
    """It keeps the order of elements."""
    return reshaping.RESHAPE.but(family=family, rule=rule)


def _data(rule: Rule, **changes: Any) -> Meaning:
    return Meaning("", "data", rule=rule).but(**changes)


def _filled(value: Any) -> Meaning:
    base = creation.FILL.reading(shape=_target, value=value)
    return only_if(lambda op: np.dtype(op.results[0].dtype).kind in "iufb", base)


def _made(value: Any) -> Meaning:
    return typed(_filled(value), stated_or(lambda op: FLOAT32))


def _beside(base: Meaning, rule: Rule = creation.given_shape) -> Meaning:
    """It takes its type, and perhaps its shape, from a tensor whose elements it does not read."""
    return typed(base, stated_or(known_dtype)).but(
        family="", rule=rule, traits=base.traits | Trait.READS_TYPE_ONLY
    )


def _range_type(op: Op) -> Any:
    return default_type(op, "start", "end", "step")


def _index_type(op: Op) -> Any:
    return INT32 if op.node.attrs.get("out_int32") else INT64


_RESHAPE = strict(reshaping.RESHAPE).reading(shape=_target, allowzero=Fixed(1))
_EXPAND = reshaping.EXPAND.but(rule=_expand).reading(shape=_target)
_SLICE = indexing.SLICE.reading(axes=named("dim", 0), steps=named("step", 1))
_PAD = indexing.PAD.but(kernel=None).reading(pads_begin=_pads(0), pads_end=_pads(1))
_SCATTER = indexing.SCATTER.but(symbolic=False)
_ZEROS, _ONES, _FULL = _made(Fixed(0)), _made(Fixed(1)), _made(named("fill_value"))
# What it holds differs from run to run.
_DRAWN = typed(creation.RANDOM, stated_or(lambda op: FLOAT32)).reading(shape=_target)
_EMPTY = _ZEROS.but(kernel=None)
IOTA = _EMPTY.but(family="", rule=lambda op: [argument(op, "length")])

ROWS = {
    **rows("view reshape _unsafe_view _reshape_alias _reshape", _RESHAPE),
    **rows("view_as reshape_as", _RESHAPE.reading(shape=_as_other)),
    "view.dtype": _data(_reinterpreted, dtypes=("dtype",)),
    "view_as_real": typed(_data(lambda op: [*op.shape(), 2]), lambda op: real(known_dtype(op))),
    "view_as_complex": typed(_data(lambda op: op.shape()[:-1]), lambda op: complex_of(known_dtype(op))),
    **rows("flatten ravel", _layout(_flatten, "flatten")),
    "unflatten": _layout(_unflatten, "flatten"),
    "squeeze": _layout(_squeeze, "squeeze"),
    "unsqueeze": reshaping.UNSQUEEZE.reading(axes=named("dim")),
    "permute": reshaping.TRANSPOSE.reading(perm=named("dims")),
    **rows("transpose swapdims", _swapping("dim0", "dim1")),
    "swapaxes": _swapping("axis0", "axis1"),
    **rows("t mT", _swapping(-2, -1)),
    "numpy_T": reshaping.TRANSPOSE,
    **rows("movedim moveaxis", reshaping.TRANSPOSE.reading(perm=_moved)),
    **rows("expand broadcast_to", _EXPAND),
    "expand_as": _EXPAND.reading(shape=_as_other),
    "broadcast_tensors": _data(_broadcast_each, category="layout"),
    "meshgrid": _data(_meshgrid, category="layout"),
    "repeat": reshaping.TILE.reading(repeats=named("repeats"), pads_rank=Fixed(True)),
    "tile": reshaping.TILE.reading(repeats=named("dims"), pads_rank=Fixed(True)),
    "repeat_interleave": _data(_repeat_interleave, category="layout"),
    "as_strided": _data(_target, category="layout"),
    "pixel_shuffle": reshaping.DEPTH_TO_SPACE.but(rule=_shuffle(into_space=True)),
    "pixel_unshuffle": reshaping.SPACE_TO_DEPTH.but(rule=_shuffle(into_space=False)),
    **rows("flip fliplr flipud roll channel_shuffle", _data(same_shape, category="layout")),
    "slice": _SLICE.reading(starts=named("start", 0), ends=named("end", _END)),
    "narrow": _data(lambda op: replaced(op.shape(), axis_of(op), argument(op, "length"))),
    "select": _data(
        _select, kernel=lambda op: op.array().take(whole(op, "index"), axis_of(op)), symbolic=True
    ),
    **rows(
        "split split_with_sizes chunk unsafe_split unsafe_split_with_sizes unsafe_chunk",
        indexing.SPLIT.reading(axis=named("dim"), sizes=_split_sizes),
    ),
    **rows("tensor_split.sections tensor_split.indices", _data(_tensor_split)),
    "unbind": indexing.UNSTACK.reading(axis=named("dim")),
    **rows(
        "cat concat concatenate",
        typed(indexing.CONCAT.but(rule=_concat), promoted).reading(axis=named("dim", 0)),
    ),
    "stack": typed(indexing.STACK.but(rule=_stack), promoted).reading(axis=named("dim")),
    "hstack": typed(_data(_side_by_side(1, 1)), promoted),
    "vstack": typed(_data(_side_by_side(2, 0)), promoted),
    **rows("embedding_bag _embedding_bag _embedding_bag_forward_only", _data(_bags, dtypes=(0, 1))),
    "histc": _data(lambda op: [argument(op, "bins", 100)]),
    "_unique2": _data(_unique, dtypes=(0, INT64), sized_by_data=True),
    **rows("nonzero_numpy where", _data(_found_by_axis, dtypes=(INT64,), sized_by_data=True)),
    "unfold": _data(_unfold),
    "diagonal": _data(_diagonal),
    "diff": typed(Meaning("", "math", rule=_diff), promoted),
    "embedding": indexing.GATHER.but(inputs=("weight", "indices")),
    "index_select": indexing.GATHER.but(rule=_index_select, kernel=None).reading(axis=named("dim")),
    "gather": indexing.GATHER_ELEMENTS.reading(axis=named("dim")),
    "take": _data(_as_other),
    "take_along_dim": _data(_take_along),
    **rows("index _unsafe_index", _data(_index)),
    "masked_select": _data(
        lambda op: [dims.up_to(dims.product(broadcast_shapes(op.shape(), op.shape(1))))], sized_by_data=True
    ),
    "masked_scatter": _data(lambda op: broadcast_shapes(op.shape(), op.shape(1))),
    "nonzero": creation.NON_ZERO_ROWS.but(rule=_found),
    **rows(
        """index_put _unsafe_index_put index_copy index_add index_fill index_reduce scatter scatter_add
        scatter_reduce select_scatter slice_scatter diagonal_scatter as_strided_scatter copy
        put fill zero fill_diagonal""",
        _SCATTER,
    ),
    **rows(
        "triu tril", indexing.TRIANGLE.reading(k=named("diagonal"), upper=lambda op: "triu" in op.node.op)
    ),
    **rows(
        """pad constant_pad_nd reflection_pad1d reflection_pad2d reflection_pad3d replication_pad1d
        replication_pad2d replication_pad3d""",
        _PAD.reading(mode=lambda op: op.node.attrs.get("mode", op.node.op.partition("_")[0])),
    ),
    "topk": indexing.TOP_K.but(rule=lambda op: op.shape() and indexing.TOP_K.infer(op)).reading(
        k=named("k"), axis=named("dim")
    ),
    "one_hot": indexing.ONE_HOT.but(rule=_one_hot, dtypes=(INT64,)),
    "bucketize": typed(_data(same_shape), _index_type),
    "searchsorted.Tensor": typed(_data(_as_other), _index_type),
    "zeros": _ZEROS,
    "ones": _ONES,
    "full": typed(_FULL, stated_or(lambda op: default_type(op, "fill_value"))),
    "scalar_tensor": _made(named("s")).reading(shape=Fixed(())),
    **rows("empty empty_strided empty_permuted", _EMPTY),
    "eye": _EMPTY.but(family="", rule=lambda op: [argument(op, "n"), argument(op, "m", argument(op, "n"))]),
    **rows("linspace logspace", _EMPTY.but(family="", rule=lambda op: [argument(op, "steps")])),
    **rows(
        "hann_window hamming_window", _EMPTY.but(family="", rule=lambda op: [argument(op, "window_length")])
    ),
    "arange": typed(creation.RANGE, stated_or(_range_type)).reading(
        start=named("start", 0), stop=named("end"), step=named("step", 1)
    ),
    "new_zeros": _beside(_ZEROS),
    "new_ones": _beside(_ONES),
    "new_full": _beside(_FULL),
    **rows("new_empty new_empty_strided", _beside(_EMPTY)),
    "zeros_like": _beside(_ZEROS, same_shape),
    "ones_like": _beside(_ONES, same_shape),
    "full_like": _beside(_FULL, same_shape),
    "empty_like": _beside(_EMPTY, same_shape),
    **rows("rand randn", _DRAWN),
    "randint": typed(_DRAWN, stated_or(lambda op: INT64)),
    "randperm": typed(_DRAWN, stated_or(lambda op: INT64)).reading(shape=named("n")),
    **rows("rand_like randn_like randint_like", _beside(_DRAWN, same_shape)),
    **rows("bernoulli uniform exponential normal_functional", creation.RANDOM_LIKE.but(dtypes=(0,))),
    "multinomial": creation.RANDOM.but(
        rule=lambda op: [*op.shape()[:-1], argument(op, "num_samples")], dtypes=(INT64,)
    ),
}
