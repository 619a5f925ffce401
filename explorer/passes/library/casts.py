"""Merging two casts in a row. The first stays if anything else reads it."""

import numpy as np

from explorer.ir.dtypes import DType, same_dtype
from explorer.passes.base import graph_pass
from explorer.passes.journal import Decline
from explorer.passes.library.compression import dequantizes
from explorer.passes.library.proofs import data, dtype_of, result, source
from explorer.passes.library.rounding import check_roundings
from explorer.passes.rewriter import Rewriter


@graph_pass(stage="Middle", needs_shapes=True, run_after=("eliminate_identities",))
def merge_casts(rewriter: Rewriter) -> None:
    """Skip a cast that loses nothing and is followed by another."""
    graph = rewriter.graph
    for node in rewriter.nodes("cast"):
        first = source(graph, node.inputs[0], "cast") if node.inputs else None
        if first is None or first.controls or node.controls:
            continue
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
