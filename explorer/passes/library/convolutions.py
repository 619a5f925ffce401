"""Fusing a convolution's neighbours into it."""

import numpy as np

from explorer.ops.apply import op_of
from explorer.ops.op import Op
from explorer.passes.base import graph_pass
from explorer.passes.emitter import Operand
from explorer.passes.journal import Decline
from explorer.passes.library.compression import borders_on_quantization
from explorer.passes.library.proofs import data, has_one_reader, known, result, source, weights
from explorer.passes.library.rounding import MOVES_A_ROUNDING, may_move_a_rounding
from explorer.passes.rewriter import Rewriter

_fusion_pass = graph_pass(stage="Middle", needs_shapes=True, run_after=("fold_constants",))


@_fusion_pass
def fuse_pad_conv(rewriter: Rewriter) -> None:
    """Move a Pad of zeros on spatial axes into the convolution that follows it."""
    graph = rewriter.graph
    for node in rewriter.nodes("convolution"):
        pad = source(graph, node.inputs[0], "pad") if node.inputs else None
        if pad is None:
            continue
        with rewriter.rewrite("the convolution can pad by itself", node, pad), known(graph, node) as conv:
            if borders_on_quantization(graph, pad):
                raise Decline("the Pad is part of a quantised op")
            if may_move_a_rounding(rewriter, pad.outputs):
                raise Decline(MOVES_A_ROUNDING)
            padding = op_of(graph, pad)
            before, after = padding.ints("pads_begin"), padding.ints("pads_end")
            if padding.param("mode") != "constant" or padding.dims("value") != (0,):
                raise Decline("the padding is not zeros")
            if any(before[:2] + after[:2]) or min(before + after) < 0 or conv.param("channels_last"):
                raise Decline("the Pad crops, or pads the batch or the channels")
            if conv.param("auto_pad") not in ("explicit", "valid"):
                raise Decline("the convolution works out its own padding")
            totals = {}
            for name, extra in ("pads_begin", before[2:]), ("pads_end", after[2:]):
                own = conv.ints(name) if conv.param("auto_pad") == "explicit" else ()
                totals[name] = tuple(a + b for a, b in zip(extra, own or [0] * len(extra), strict=True))
            spelling = rewriter.spell("padded_convolution", {"like": node, **totals})
            rewriter.update(node, [data(pad), *node.inputs[1:]], spelling.attrs)


@_fusion_pass
def fuse_conv_batch_norm(rewriter: Rewriter) -> None:
    """Fold an inference-mode batch norm into the weights of the convolution before it.

    Weights that others share are copied. Where convolutions have no bias, an Add takes the norm's place.
    """
    graph = rewriter.graph
    for node in rewriter.nodes("batch_norm"):
        with rewriter.rewrite("scaling the weights scales the result", node), known(graph, node) as norm:
            conv = source(graph, data(node), "convolution")
            if conv is None:
                raise Decline
            rewriter.matched.append(conv)
            if norm.integer("training") or any(map(graph.is_used, node.outputs[1:])):
                raise Decline("it is in training mode")
            if not has_one_reader(graph, result(conv)):
                raise Decline("the convolution's result has a second reader")
            if any(map(rewriter.annotation, (*conv.inputs[1:], *conv.outputs))):
                raise Decline("an annotation says how the convolution is quantised")
            _fuse_norm(rewriter, op_of(graph, conv), norm)


@np.errstate(all="ignore")
def _fuse_norm(rewriter: Rewriter, conv: Op, norm: Op) -> None:
    graph, node = rewriter.graph, conv.node
    kernel = weights(graph, data(node, 1), "the weight")
    if kernel.dtype not in (np.float32, np.float64):
        raise Decline("the weights are too narrow to be scaled without changing results")
    names = "the scale", "the bias", "the mean", "the variance"
    scale, shift, mean, variance = (
        weights(graph, data(norm.node, n), name).astype(float) for n, name in enumerate(names, 1)
    )
    layout, channels_last = conv.param("weights"), bool(conv.param("channels_last"))
    leading = {"OI": kernel.shape[:1], "GOI": kernel.shape[:2], "IO": kernel.shape[-1:]}[layout]
    one_each = all(each.shape == (np.prod(leading),) for each in (scale, shift, mean, variance))
    if not one_each or channels_last != bool(norm.param("channels_last")):
        raise Decline("its statistics are not one a channel")
    factor = scale / np.sqrt(variance + norm.param("epsilon"))
    if conv.has(2):
        mean = mean - weights(graph, data(node, 2), "the convolution's bias")
    by_channel = factor if layout == "IO" else factor.reshape(leading + (1,) * (kernel.ndim - len(leading)))
    scaled, bias = (kernel * by_channel).astype(kernel.dtype), (shift - mean * factor).astype(kernel.dtype)
    if not (np.isfinite(scaled).all() and np.isfinite(bias).all()):
        raise Decline("the scaled weights would not be finite")

    inputs: list[Operand] = [
        scaled if each == data(node, 1) and port else each for port, each in enumerate(node.inputs)
    ]
    if rewriter.emit.spell(graph, "biased_convolution", {"like": node}) is not None:
        rewriter.update(node, [*inputs[:2], bias])
        rewriter.take_over(result(norm.node), result(node))
    else:
        rewriter.update(node, inputs)
        spatial_rank = 0 if channels_last else kernel.ndim - len(leading) - 1
        rewriter.replace(norm.node, "add", [data(norm.node), bias.reshape(-1, *[1] * spatial_rank)])
