"""Merging neighbouring ops of one kind. The first stays if anything else reads it."""

from collections.abc import Iterator

import numpy as np

from explorer.ir import dims
from explorer.ir.dtypes import DType, same_dtype
from explorer.ir.records import Node
from explorer.ops.apply import op_of
from explorer.ops.indexing import slice_spans
from explorer.ops.meaning import meaning
from explorer.ops.op import Op, normal_axis
from explorer.ops.reshaping import permutation
from explorer.passes.base import graph_pass
from explorer.passes.journal import Decline
from explorer.passes.library.identities import check_removable, remove_if_idle
from explorer.passes.library.precision import check_roundings, dequantizes
from explorer.passes.library.proofs import (
    data,
    dtype_of,
    has_one_reader,
    known,
    result,
    same_shape,
    shape_of,
    source,
)
from explorer.passes.library.shape_arithmetic import constant_target
from explorer.passes.rewriter import Rewriter

_RESHAPES = ("reshape", "flatten", "squeeze", "unsqueeze")
_END = np.iinfo(np.int64).max
_chain_pass = graph_pass(stage="Middle", needs_shapes=True, run_after=("eliminate_identities",))


def _pairs(rewriter: Rewriter, *families: str) -> Iterator[tuple[Node, Node]]:
    for node in rewriter.nodes(*families):
        first = source(rewriter.graph, node.inputs[0], *families) if node.inputs else None
        if first is not None and not (first.controls or node.controls):
            yield first, node


@_chain_pass
def merge_reshapes(rewriter: Rewriter) -> None:
    """Turn a run of Reshape, Flatten, Squeeze and Unsqueeze into one op, or none."""
    graph = rewriter.graph
    for first, node in _pairs(rewriter, *_RESHAPES):
        with rewriter.rewrite("only the last shape matters", node, first), known(graph, node) as op:
            rewriter.check_free(first, node)
            check_removable(rewriter, first, node)
            start = data(first)
            before, after = shape_of(graph, start), shape_of(graph, result(node))
            families = {meaning(first.kind).family, op.meaning.family}
            if same_shape(before, after) and rewriter.can_forward(result(node), start):
                rewriter.forward(result(node), start)
            elif families == {"unsqueeze"} and after is not None:
                outer = op.axes(len(after))
                kept = [axis for axis in range(len(after)) if axis not in outer]
                inner = [kept[axis] for axis in op_of(graph, first).axes(len(kept))]
                rewriter.replace(node, "unsqueeze", [start], axes=sorted(outer + inner))
            elif (target := constant_target(before, node, graph)) is not None:
                rewriter.replace(node, "reshape", [start, np.array(target, np.int64)])
            elif op.meaning.family == "reshape" and _copies_nothing(op):
                rewriter.update(node, [start, *node.inputs[1:]])
            else:
                raise Decline("no one target gives its shape at every size")


def _copies_nothing(op: Op) -> bool:
    """Whether a Reshape's target has no 0, which would stand for a dim of its own input."""
    return bool(op.param("allowzero")) or all(dim == -1 or dims.lowest(dim) >= 1 for dim in op.dims("shape"))


@_chain_pass
def merge_transposes(rewriter: Rewriter) -> None:
    """Turn two transposes in a row into one, or none."""
    graph = rewriter.graph
    for first, node in _pairs(rewriter, "transpose"):
        merged = None
        with rewriter.rewrite("two transposes are one", node, first), known(graph, node) as op:
            rewriter.check_free(first, node)
            check_removable(rewriter, first, node)
            inner, outer = permutation(op_of(graph, first)), permutation(op)
            if len(inner) != len(outer):
                raise Decline
            merged = rewriter.replace(node, "transpose", [data(first)], perm=[inner[axis] for axis in outer])
        if merged:
            remove_if_idle(rewriter, merged)


@_chain_pass
def merge_slices(rewriter: Rewriter) -> None:
    """Turn two slices in a row into one, if their axes differ or the shared ones have a fixed size."""
    graph = rewriter.graph
    for first, node in _pairs(rewriter, "slice"):
        with rewriter.rewrite("two slices are one", node, first), known(graph, node) as op:
            rewriter.check_free(first, node)
            check_removable(rewriter, first, node)
            if not has_one_reader(graph, result(first)):
                raise Decline("the first slice has a second reader")
            earlier = op_of(graph, first)
            inner, outer = _bounds(earlier), _bounds(op)
            merged = inner | outer
            for axis in inner.keys() & outer.keys():
                merged[axis] = _composed(earlier, op, axis)
            starts, ends, steps = zip(*merged.values(), strict=True)
            spans = {"starts": starts, "ends": ends, "steps": steps, "axes": list(merged)}
            rewriter.replace(node, "slice", [data(first)], **spans)


def _bounds(op: Op) -> dict[int, tuple[int, int, int]]:
    starts, rank = op.ints("starts"), len(op.shape())
    axes = [normal_axis(axis, rank) for axis in op.ints("axes") or range(len(starts))]
    if not starts:
        raise Decline
    bounds = zip(starts, op.ints("ends"), op.ints("steps") or [1] * len(starts), strict=True)
    return dict(zip(axes, bounds, strict=True))


def _composed(first: Op, second: Op, axis: int) -> tuple[int, int, int]:
    (start, _, stride), (skip, length, step) = slice_spans(first)[axis], slice_spans(second)[axis]
    begin, step = start + skip * stride, stride * step
    is_fixed = isinstance(first.shape()[axis], int)
    if not (is_fixed and isinstance(begin, int) and isinstance(length, int) and isinstance(step, int)):
        raise Decline("both cut an axis whose size is not fixed")
    if length == 0:
        return 0, 0, 1
    end = begin + (length - 1) * step + (1 if step > 0 else -1)
    return begin, end if end >= 0 else -_END, step


@_chain_pass
def merge_casts(rewriter: Rewriter) -> None:
    """Skip a cast that loses nothing and is followed by another."""
    graph = rewriter.graph
    for first, node in _pairs(rewriter, "cast"):
        with rewriter.rewrite("the first cast loses nothing", node, first):
            start = data(first)
            before, between, after = (dtype_of(graph, each) for each in (start, result(first), result(node)))
            if before is None or between is None or after is None or after.kind not in "biuf":
                raise Decline
            if not _is_lossless(before, between) or not _is_lossless(before, _in_32_bits(before, between)):
                raise Decline("the first cast rounds or truncates")
            if dequantizes(graph, first):
                raise Decline("the first cast is part of a dequantisation")
            check_roundings(rewriter, first, node)
            if same_dtype(before, after) and rewriter.can_forward(result(node), start):
                rewriter.forward(result(node), start)
            elif _is_lossless(before, after) or (
                before.kind == between.kind and _overflows_alike(before, after)
            ):
                rewriter.update(node, [start, *node.inputs[1:]])
            else:
                raise Decline("values out of range would be cast differently")


def _in_32_bits(before: DType, between: DType) -> DType:
    """OpenVINO's plugins hold 64-bit numbers so."""
    return np.dtype(f"{between.kind}4") if before.itemsize < between.itemsize == 8 else between


def _overflows_alike(before: DType, after: DType) -> bool:
    """OpenVINO clamps an infinite f16 on its way to an integer, and not an f32."""
    return before != np.float16 or after.kind not in "iu"


def _is_lossless(before: DType, after: DType) -> bool:
    """Whether every value survives the cast. numpy's "safe" lets int64 into float64."""
    if before.kind not in "biuf" or after.kind not in "biuf":
        return before == after
    if before.kind in "iu" and after.kind == "f":
        return 8 * before.itemsize <= np.finfo(after).nmant + 1
    return bool(np.can_cast(before, after, "safe"))
