"""The three phases that make a graph canonical. The first, here, leaves fewer kinds of TensorFlow's ops."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from explorer.dialects.tensorflow import canonicalizers, freezing
from explorer.dialects.tensorflow.canonical.passes import DEFAULT as CLEAN_UP
from explorer.dialects.tensorflow.canonical.passes import in_phase
from explorer.dialects.tensorflow.canonicalization import canonicalize_outputs
from explorer.dialects.tensorflow.ops.images import channels_last
from explorer.dialects.tensorflow.records import DIALECT_NAME, is_op, op_kind
from explorer.dialects.tensorflow.signatures import attribute
from explorer.ir.dtypes import Array
from explorer.ir.records import Node, ValueId
from explorer.ops.apply import op_of
from explorer.ops.reduction import reduced_axes
from explorer.passes.base import Phase, graph_pass
from explorer.passes.config.transformations import transformations_config
from explorer.passes.emitter import Operand
from explorer.passes.journal import Decline
from explorer.passes.library.dead_code import eliminate_dead_code
from explorer.passes.library.folding import fold_constants
from explorer.passes.library.identities import eliminate_identities
from explorer.passes.library.inference import infer_shapes
from explorer.passes.library.proofs import data, has_one_reader, known, result, shape_of, weights
from explorer.passes.library.standard import STANDARD
from explorer.passes.rewriter import Rewriter

_CONVOLUTIONS = ("Conv2D", "DepthwiseConv2dNative")
_front_pass = graph_pass(stage="Front", dialects=(DIALECT_NAME,), needs_shapes=True)


def _nodes_of(rewriter: Rewriter, *ops: str) -> Iterator[Node]:
    kinds = set(map(op_kind, ops))
    return rewriter.nodes(where=kinds.__contains__)


def _add(rewriter: Rewriter, near: Node, op: str, inputs: Sequence[Operand], **attrs: Any) -> ValueId:
    return result(rewriter.add_node(op_kind(op), inputs, attrs, near=near))


def _replace(rewriter: Rewriter, node: Node, op: str, inputs: Sequence[Operand], **attrs: Any) -> None:
    rewriter.add_node(op_kind(op), inputs, attrs, near=node, outputs=node.outputs[:1], name=node.name)


def _require_wide_floats(dtype: object) -> None:
    if dtype is None or dtype not in (np.float32, np.float64):
        raise Decline("its numbers are too narrow to be regrouped without changing results")


@_front_pass
def resolve_fused_batch_norm(rewriter: Rewriter) -> None:
    """Turn an inference-mode FusedBatchNorm with constant statistics into a Mul and an Add."""
    graph = rewriter.graph
    for node in _nodes_of(rewriter, "FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"):
        with rewriter.rewrite("with fixed statistics, it scales and shifts", node), known(graph, node) as op:
            if op.param("training") or any(map(graph.is_used, node.outputs[1:])):
                raise Decline("it is in training mode, or its statistics are read")
            _require_wide_floats(op.dtype())
            names = "the scale", "the offset", "the mean", "the variance"
            scale, offset, mean, variance = (
                weights(graph, data(node, port), name).astype(float) for port, name in enumerate(names, 1)
            )
            with np.errstate(all="ignore"):
                factor = scale / np.sqrt(variance + op.param("epsilon"))
            if not np.isfinite(factor).all():
                raise Decline("its scale is not finite")
            following = 0 if channels_last(op) else len(attribute(node, "data_format")) - 2
            factor, shift = (
                each.astype(op.dtype()).reshape(-1, *[1] * following)
                for each in (factor, offset - mean * factor)
            )
            _replace(rewriter, node, "Add", [_add(rewriter, node, "Mul", [data(node), factor]), shift])


@_front_pass
def fuse_binary_into_producer(rewriter: Rewriter) -> None:
    """Move a Mul or Add of one constant a channel into the convolution or BiasAdd before it."""
    graph = rewriter.graph
    for node in _nodes_of(rewriter, "Mul", "Add", "AddV2"):
        for value, other in (node.inputs, node.inputs[::-1]) if len(node.inputs) == 2 else ():
            source = graph.producer(value)
            is_fusable = graph.constant(other) and is_op(source, "BiasAdd", *_CONVOLUTIONS)
            if is_fusable and source and other is not None:
                why = "scaling the weights scales the result" if node.op == "Mul" else "it adds a bias"
                with rewriter.rewrite(why, node, source), known(graph, node):
                    _fuse(rewriter, node, source, other)
                break


def _fuse(rewriter: Rewriter, node: Node, source: Node, constant: ValueId) -> None:
    graph = rewriter.graph
    numbers = _by_channel(rewriter, source, constant)
    if node.op != "Mul" and source.op != "BiasAdd":
        layout = attribute(source, "data_format")
        _replace(rewriter, node, "BiasAdd", [result(source), numbers], data_format=layout)
        return
    _require_wide_floats(numbers.dtype)
    convolution = graph.producer(data(source)) if source.op == "BiasAdd" else source
    changed = [source] if node.op != "Mul" or convolution is source else [source, convolution]
    for each in changed:
        if each is None or not is_op(each, *(_CONVOLUTIONS if each is convolution else ("BiasAdd",))):
            raise Decline
        same_layout = channels_last(op_of(graph, each)) == channels_last(op_of(graph, source))
        if each.id in rewriter.off_limits or not same_layout:
            raise Decline
        if not has_one_reader(graph, result(each)):
            raise Decline(f"{each.label} has a second reader")
        old = weights(graph, data(each, 1), f"the weight of {each.label}")
        # A depthwise filter spreads its output channels over two axes.
        new = numbers.reshape(old.shape[-2:]) if each.op == "DepthwiseConv2dNative" else numbers
        rewriter.update(each, [data(each), old * new if node.op == "Mul" else old + new])
    rewriter.take_over(result(node), result(source))


def _by_channel(rewriter: Rewriter, source: Node, constant: ValueId) -> Array:
    """The constant as one number for each channel of the node's result."""
    graph = rewriter.graph
    op, array = op_of(graph, source), weights(graph, constant, "the constant")
    shape = shape_of(graph, result(source))
    if shape is None or array.ndim > len(shape):
        raise Decline
    axis = len(shape) - 1 if channels_last(op) else 1
    channels, sizes = shape[axis], (1,) * (len(shape) - array.ndim) + array.shape
    if not isinstance(channels, int) or array.size != sizes[axis] or array.size not in (1, channels):
        raise Decline("its constant is not one number a channel")
    if not np.isfinite(array).all():
        raise Decline("its constant is not finite")
    return np.broadcast_to(array.reshape(-1), channels)


@_front_pass
def resolve_reshape_wildcards(rewriter: Rewriter) -> None:
    """Write out the -1 in a Reshape's target, where the size is fixed."""
    graph = rewriter.graph
    for node in _nodes_of(rewriter, "Reshape"):
        with rewriter.rewrite("the -1 has one possible size", node), known(graph, node) as op:
            shape = shape_of(graph, result(node))
            if shape is not None and shape.is_static and -1 in op.dims("shape"):
                rewriter.update(node, [data(node), np.array(shape, np.int64)])


@_front_pass
def resolve_squared_difference(rewriter: Rewriter) -> None:
    """Turn SquaredDifference into a Sub and a Mul."""
    for node in _nodes_of(rewriter, "SquaredDifference"):
        with rewriter.rewrite("it is a difference times itself", node), known(rewriter.graph, node) as op:
            if (dtype := op.dtype()) is None or dtype.kind == "c":
                raise Decline("complex numbers are multiplied by their conjugates")
            difference = _add(rewriter, node, "Sub", node.inputs)
            _replace(rewriter, node, "Mul", [difference, difference])


@_front_pass
def split_squeeze_from_reductions(rewriter: Rewriter) -> None:
    """Turn a Mean that drops its axes into one that keeps them, and a Squeeze."""
    graph = rewriter.graph
    for node in _nodes_of(rewriter, "Mean"):
        with rewriter.rewrite("a canonical reduction keeps its axes", node), known(graph, node) as op:
            if not op.param("keepdims") and (axes := reduced_axes(op)):
                kept = _add(rewriter, node, "Mean", node.inputs, keep_dims=True)
                _replace(rewriter, node, "Squeeze", [kept], squeeze_dims=tuple(axes))


SIMPLIFY = in_phase(
    Phase("simplify", "saturate"),
    "Front",
    freezing.inline_calls,
    freezing.remove_idle_control_edges,
    infer_shapes,
    eliminate_identities,  # First: a frozen graph reads each weight through one, and folding it is a copy.
    fold_constants,
    resolve_fused_batch_norm,
    fuse_binary_into_producer,
    resolve_reshape_wildcards,
    resolve_squared_difference,
    split_squeeze_from_reductions,
    replace(eliminate_dead_code, name="remove_dead_nodes"),  # A default pipeline holds each name once.
)
CANONICALIZE = (
    *in_phase(Phase("canonicalize", "restart", 2 * len(canonicalizers.ALL)), "Middle", *canonicalizers.ALL),
    canonicalize_outputs.within(Phase("canonicalize")),
)

DEFAULT = (transformations_config, *SIMPLIFY, *CANONICALIZE, *CLEAN_UP)
OTHERS = (freezing.freeze_graph, *STANDARD)
