"""Ops that keep their elements and change how they are laid out."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.dtypes import Array
from explorer.ir.polynomial import of_atom, terms_of
from explorer.ir.types import Shape
from explorer.ops.elementwise import broadcast_shapes
from explorer.ops.meaning import Meaning
from explorer.ops.op import Conflict, Op, Rule, Undecided, agree, replaced, unknown_dims


def result_shape(op: Op, output: int = 0) -> Any:
    """For a kernel: the shape that the rule found."""
    shape = op.results[output].shape
    if shape is None or not shape.is_static:
        raise Undecided
    return shape


def _reshaped(op: Op) -> Array:
    return op.array().reshape(result_shape(op))


def _reshape(op: Op) -> list[Dim]:
    target, source = op.dims("shape"), op.fact().type.shape
    if target.count(-1) > 1 or any(dims.highest(dim) < -1 for dim in target):
        raise Conflict(f"has the impossible target {Shape(target)!r}")
    result = _spelt_out(op, target, source)
    open_axes = [axis for axis, dim in enumerate(result) if dims.is_anonymous(dim) or dim == -1]
    if source is not None and len(open_axes) == 1:
        (axis,) = open_axes
        others = replaced(result, axis)
        # With a zero among the others any size would do, except for a -1, which is then refused.
        if result[axis] == -1 or all(dims.at_least(dim, 1, source) for dim in others):
            result[axis] = _remainder(op, source, others, target)
    if source is not None and not open_axes and dims.merge(*map(dims.product, (source, result))) is None:
        raise Conflict(f"cannot reshape {source!r} to {Shape(result)!r}")
    return [dims.UNKNOWN_DIM if dim == -1 else dim for dim in result]


def _spelt_out(op: Op, target: Sequence[Dim], source: Shape | None) -> list[Dim]:
    """The target with each 0 replaced by what it copies. A size that may be -1 is unknown."""
    sizes, result = source or (), list(target)
    rest = [axis for axis, dim in enumerate(target) if not dims.at_least(dim, 0, sizes)]
    if -1 in target or (rest and _same_size(source, target)):
        rest = [axis for axis in rest if target[axis] == -1]  # No other can be the -1.
    for axis, dim in enumerate(target):
        if axis in rest:
            result[axis] = -1 if dim == -1 else dims.UNKNOWN_DIM
        elif not op.param("allowzero") and not dims.at_least(dim, 1, sizes):
            result[axis] = _unless_zero(op, target, axis, has_rest=bool(rest))
    return result


def _same_size(source: Shape | None, target: Sequence[Dim]) -> bool:
    return source is not None and dims.same(dims.product(source), dims.product(target))


def _remainder(op: Op, source: Shape, others: list[Dim], target: Sequence[Dim]) -> Dim:
    """What is left of the source's size once the other dims of the result are taken out."""
    left, divisor = list(source), []
    for dim in others:
        if dim in left and not dims.is_anonymous(dim) and dim != 0:
            left.remove(dim)
        else:
            divisor.append(dim)
    total, taken = dims.product(left), dims.product(divisor)
    if taken == 0:
        return dims.UNKNOWN_DIM
    # Where a 0 is a size, runtimes take a -1 beside it, and leave every 0 out of the count.
    may_be_empty = op.param("allowzero") and not all(dims.at_least(dim, 1, source) for dim in others)
    if may_be_empty and not op.assumes(*(a + b - 1 for a in others for b in (*left, *divisor))):
        return dims.UNKNOWN_DIM
    if isinstance(total, int) and isinstance(taken, int) and total % taken and Shape(source).is_static:
        raise Conflict(f"cannot reshape {source!r} to {Shape(target)!r}")
    return dims.floor_divide(total, taken)


def _unless_zero(op: Op, target: Sequence[Dim], axis: int, has_rest: bool) -> Dim:
    """A target dim that may be 0, which would copy the source's dim instead."""
    dim, source = target[axis], op.fact().type.shape
    if source is None:
        return dims.UNKNOWN_DIM
    if axis >= len(source):
        if dim == 0:
            raise Conflict(f"copies dim {axis} of {source!r}, which has none")
        return dim
    copied = source[axis]
    if dim == 0:
        return copied
    if dims.is_anonymous(dim):
        return dims.UNKNOWN_DIM
    causes = [cause for cause in _zero_causes(dim, source) if not _vanishes(copied, cause)]
    if causes and (has_rest or any(_runs_with_copy(target, axis, source, cause) for cause in causes)):
        return dims.choose(dim, dim, copied)
    # The copy would make the node fail, unless by chance another size is 0 too.
    copies = [source[at] if other == 0 and at < len(source) else other for at, other in enumerate(target)]
    others = replaced(copies, axis)
    least = [dims.bounds(size)[0] if dims.is_anonymous(size) else size for size in others]
    if op.assumes(*(cause + size - 1 for cause in causes for size in least)):
        return dim
    return dims.choose(dim, dim, copied)


def _runs_with_copy(target: Sequence[Dim], axis: int, source: Shape, cause: Dim) -> bool:
    """Whether the sizes may still fit when `cause` is 0, and so a dim that is not 0 is copied to `axis`."""
    if not _vanishes(dims.product(source), cause):
        return True
    # The source is empty, so another dim has to empty the result.
    return any(
        at != axis and _vanishes(other, cause) and (at >= len(source) or _vanishes(source[at], cause))
        for at, other in enumerate(target)
    )


def _zero_causes(dim: Dim, sizes: Shape) -> list[Dim]:
    """The factors of `dim` that can be 0."""
    monomials = list(terms_of(dim))
    factors = [of_atom(part) for part in dict.fromkeys(monomials[0]) if all(part in m for m in monomials)]
    rest = dims.exact_quotient(dim, dims.product(factors)) if len(monomials) > 1 else 1
    return [each for each in (*factors, dim if rest is None else rest) if not dims.at_least(each, 1, sizes)]


def _vanishes(dim: Dim, cause: Dim) -> bool:
    """Whether `dim` is 0 whenever `cause` is."""
    if dim == cause or dims.exact_quotient(dim, cause) is not None:
        return True
    solved = dims.solve(cause, 0)
    return solved is not None and dims.substitute(dim, solved) == 0


def _squeeze(op: Op) -> list[Dim]:
    shape = op.shape()
    if axes := op.axes(len(shape)):
        for axis in axes:
            agree(shape[axis], 1, f"dim {axis} and 1", 0)
        return [dim for axis, dim in enumerate(shape) if axis not in axes]
    if op.param("axes") is not None and 1 in shape and not op.param("empty_means_all"):
        raise Undecided  # Runtimes and their versions differ on an empty list.
    if any(dim != 1 and dims.merge(dim, 1) is not None for dim in shape):
        raise Undecided
    return [dim for dim in shape if dim != 1]


def _unsqueeze(op: Op) -> list[Dim]:
    shape, given = list(op.shape()), op.dims("axes")
    rank = len(shape) + len(given)
    if not all(isinstance(axis, int) for axis in given):
        return [1] * rank if all(dim == 1 for dim in shape) else unknown_dims(rank)
    axes = sorted(set(op.axes(rank)))
    if len(axes) != len(given):
        raise Conflict("names an axis twice")
    for axis in axes:
        shape.insert(axis, 1)
    return shape


def _flatten(op: Op) -> list[Dim]:
    shape, axis = op.fact().type.shape, op.integer("axis")
    if shape is None:
        return [1 if axis == 0 else dims.UNKNOWN_DIM, dims.UNKNOWN_DIM]
    if abs(axis) > len(shape):
        raise Conflict(f"has axis {axis}, which is out of range for rank {len(shape)}")
    return [dims.product(shape[:axis]), dims.product(shape[axis:])]


def permutation(op: Op) -> list[int]:
    """A transpose's order of axes, spelt out."""
    if given := op.ints("perm"):
        order = op.axes(len(given), "perm")
        if len(set(order)) != len(order):
            raise Conflict(f"has the order {list(given)}, which is no permutation")
        return order
    return list(reversed(range(len(op.shape()))))


def _transpose(op: Op) -> list[Dim]:
    try:
        order = permutation(op)
    except Undecided:
        return unknown_dims(len(op.shape()))
    shape = op.shape(0, len(order))
    return [shape[axis] for axis in order]


def _expand(op: Op) -> Sequence[Dim]:
    target = [dims.loosened(dim) if dims.is_anonymous(dim) else dim for dim in op.dims("shape")]
    return broadcast_shapes(op.shape(), target)


def _tile(op: Op) -> list[Dim]:
    shape = op.shape()
    try:
        repeats = op.dims("repeats")
    except Undecided:
        if op.param("pads_rank"):
            raise
        return unknown_dims(len(shape))
    extra = len(repeats) - len(shape)
    if extra and not op.param("pads_rank"):
        raise Conflict(f"has {len(repeats)} repeats for rank {len(shape)}")
    return [a * b for a, b in zip((*[1] * extra, *shape), (*[1] * -extra, *repeats), strict=True)]


def _blocks(into_space: bool) -> Rule:
    def rule(op: Op) -> list[Dim]:
        shape = op.fact().type.shape or op.shape(0, op.param("rank") or len(op.shape()))
        size, last = op.integer("blocksize"), op.param("channels_last")
        channels, spatial = (shape[-1], shape[1:-1]) if last else (shape[1], shape[2:])
        volume = size ** len(spatial)
        for dim, divisor in [(channels, volume)] if into_space else [(dim, size) for dim in spatial]:
            if isinstance(dim, int) and dim % divisor:
                raise Conflict(f"cannot divide a dim of {dim} by {divisor}")
        depth = dims.floor_divide(channels, volume) if into_space else channels * volume
        sizes = [dim * size if into_space else dims.floor_divide(dim, size) for dim in spatial]
        return [shape[0], *sizes, depth] if last else [shape[0], depth, *sizes]

    return rule


def _layout(family: str, rule: Rule, kernel: Any = _reshaped, **defaults: Any) -> Meaning:
    return Meaning(family, "layout", rule=rule, kernel=kernel, symbolic=True, defaults=defaults)


# Parameters: shape; allowzero, if a 0 is a size rather than a copy of the input's dim.
RESHAPE = _layout("reshape", _reshape, allowzero=0)
# Parameters: axes, absent for all that are 1; empty_means_all.
SQUEEZE = _layout("squeeze", _squeeze)
# Parameter: axes.
UNSQUEEZE = _layout("unsqueeze", _unsqueeze)
FLATTEN = _layout("flatten", _flatten, axis=1)
# Parameter: perm, absent or empty to reverse the axes.
TRANSPOSE = _layout("transpose", _transpose, lambda op: op.array().transpose(permutation(op)))
# Parameter: shape, which is broadcast with the input's.
EXPAND = _layout("expand", _expand, lambda op: np.broadcast_to(op.array(), result_shape(op)))
# Parameters: repeats; pads_rank, if the shorter of it and the shape is padded with ones.
TILE = _layout("tile", _tile, lambda op: np.tile(op.array(), op.ints("repeats")))
# Parameters of these two: blocksize, channels_last, and rank where the format fixes it.
DEPTH_TO_SPACE = _layout("depth_to_space", _blocks(into_space=True), None)
SPACE_TO_DEPTH = _layout("space_to_depth", _blocks(into_space=False), None)


def _blocked(op: Op, into_batch: bool) -> list[Dim]:
    try:
        blocks, before, after = op.ints("blocks"), op.dims("before"), op.dims("after")
    except Undecided:
        return unknown_dims(len(op.shape()))
    batch, *sizes = op.shape(0, len(blocks))
    spatial = zip(sizes, blocks[1:], before[1:], after[1:], strict=True)
    if into_batch:
        divided = (dims.floor_divide(size + a + b, by) for size, by, a, b in spatial)
        return [batch * dims.product(blocks), *divided]
    multiplied = (size * by - a - b for size, by, a, b in spatial)
    return [dims.floor_divide(batch, dims.product(blocks)), *multiplied]


# Parameters of these two, each with an entry for every axis: blocks; before and after, the pads or crops.
SPACE_TO_BATCH = Meaning("space_to_batch", "layout", rule=lambda op: _blocked(op, into_batch=True))
BATCH_TO_SPACE = Meaning("batch_to_space", "layout", rule=lambda op: _blocked(op, into_batch=False))
