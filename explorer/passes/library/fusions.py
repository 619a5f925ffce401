"""Fusing several ops into one: a spelt-out formula, or a convolution and its neighbours."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from explorer.ir import dims
from explorer.ir.dtypes import Array
from explorer.ir.graph import GraphReader
from explorer.ir.records import Node, ValueId
from explorer.ir.types import Shape
from explorer.ops.apply import op_of
from explorer.ops.meaning import meaning
from explorer.ops.op import Op
from explorer.ops.reduction import reduced_axes
from explorer.passes.base import graph_pass
from explorer.passes.emitter import Operand
from explorer.passes.journal import Decline
from explorer.passes.library.precision import borders_on_quantization, check_rounding_of, dequantizes
from explorer.passes.library.proofs import (
    data,
    dtype_of,
    has_one_reader,
    known,
    result,
    same_shape,
    shape_of,
    source,
    weights,
)
from explorer.passes.pattern import Found, Pattern, small_constant
from explorer.passes.rewriter import Rewriter

_fusion_pass = graph_pass(stage="Middle", needs_shapes=True, run_after=("fold_constants",))

_LINEAR = "add(matmul(x, weight), bias)"
_CENTRED = "(centred := subtract(x, (mean := reduce_mean(x, ...))))"
_VARIANCE = "(variance := reduce_mean(power(again, 2) | multiply(again, again), ...))"
_NORMALIZED = f"divide({_CENTRED}, sqrt(add({_VARIANCE}, epsilon)))"
_CUBIC = "add(x, multiply(power(x, 3) | multiply(x, multiply(x, x)), 0.044715))"
_GATES = {
    "none": f"add(erf(divide(x, {math.sqrt(2)}) | multiply(x, {math.sqrt(0.5)})), 1)",
    "tanh": f"add(tanh(multiply({_CUBIC}, {math.sqrt(2 / math.pi)})), 1)",
}
_GELU = "multiply(multiply(x, {0}), 0.5) | multiply(multiply(x, 0.5), {0}) | multiply(x, multiply({0}, 0.5))"


def _matches(rewriter: Rewriter, text: str) -> Iterator[tuple[Node, Found]]:
    pattern = Pattern(text)
    for node in rewriter.nodes(where=pattern.starts_at):
        if (found := next(pattern.match(rewriter.graph, node), None)) is not None:
            yield node, found


def _check_private(graph: GraphReader, found: Found, *also: Node) -> None:
    """Fusing would not spare the inner nodes if anything else read them."""
    inside = {node.id for node in (*found.nodes, *also)}
    for node in found.nodes[1:]:
        if graph.is_output(result(node)) or not inside.issuperset(graph.users(result(node))):
            raise Decline(f"{node.label} has a second reader")


def _check_float(graph: GraphReader, value: ValueId, *allowed: type) -> None:
    dtype = dtype_of(graph, value)
    if dtype is None or dtype not in allowed:
        raise Decline("runtimes do not all have the fused op for this element type")


@_fusion_pass
def fuse_matmul_add(rewriter: Rewriter) -> None:
    """Turn a product of two matrices and the Add of its bias into one Gemm."""
    graph = rewriter.graph
    for node, found in _matches(rewriter, _LINEAR):
        with rewriter.rewrite("Gemm multiplies and adds", *found.nodes):
            x, weight, bias = (found.values[name] for name in ("x", "weight", "bias"))
            if rewriter.emit.spell(graph, "linear", {}) is None:
                raise Decline
            if any(len(shape_of(graph, each) or ()) != 2 for each in (x, weight)):
                raise Decline("Gemm takes matrices, and these are not known to be")
            product, added = shape_of(graph, result(found.nodes[1])), shape_of(graph, bias)
            if product is None or added is None or not _fits_into(added, product):
                raise Decline("the bias may be larger than the product")
            _check_float(graph, x, np.float32, np.float64)
            _check_private(graph, found)
            if dequantizes(graph, graph.producer(x)) or dequantizes(graph, graph.producer(weight)):
                raise Decline("runtimes have integer kernels for the MatMul")
            rewriter.replace(node, "linear", [x, weight, bias])


def _fits_into(small: Shape, large: Shape) -> bool:
    pairs = zip(large[::-1], small[::-1], strict=False)
    return len(small) <= len(large) and all(b == 1 or dims.same(a, b) for a, b in pairs)


@_fusion_pass
def fuse_layer_norm(rewriter: Rewriter) -> None:
    """Turn a spelt-out layer normalisation into LayerNormalization (ONNX 17 and later) or MVN."""
    graph = rewriter.graph
    twin = Pattern("subtract(x, mean)")
    for node, found in _matches(rewriter, _NORMALIZED):
        with rewriter.rewrite("this is a layer normalisation", *found.nodes):
            x, again = found.values["x"], graph.producer(found.values["again"])
            # Some exporters subtract the mean twice.
            second = again and next(twin.match(graph, again), None)
            if not again or not second or not second.values.items() <= found.values.items():
                raise Decline
            shape = shape_of(graph, x)
            if not shape or not same_shape(shape, shape_of(graph, result(node))):
                raise Decline("its input's shape is not known")
            axes, other = (_kept_axes(graph, found.values[name], len(shape)) for name in ("mean", "variance"))
            epsilon = small_constant(graph, found.values["epsilon"])
            if epsilon is None:
                raise Decline("epsilon is not constant")
            if axes != other or axes != list(range(len(shape) - len(axes), len(shape))) or epsilon.size != 1:
                raise Decline("it does not normalise over the last axes")
            _check_float(graph, x, np.float32)
            _check_private(graph, found, again)
            if rewriter.emit.spell(graph, "normalize", {"axes": axes, "epsilon": 0.0}) is not None:
                rewriter.replace(node, "normalize", [x], axes=axes, epsilon=epsilon.item())
            else:
                _fuse_affine(rewriter, node, x, shape[axes[0] :], epsilon.item())


def _kept_axes(graph: GraphReader, mean: ValueId, rank: int) -> list[int]:
    node = graph.producer(mean)
    assert node is not None
    with known(graph, node) as op:
        axes = sorted(reduced_axes(op))
        if not axes or len(shape_of(graph, mean) or ()) != rank:
            raise Decline("it does not keep the axes that it averages")
        return axes


def _fuse_affine(
    rewriter: Rewriter, node: Node, x: ValueId, sizes: tuple[dims.Dim, ...], epsilon: float
) -> None:
    """LayerNormalization needs a scale and takes a bias, so the Mul and Add that follow go into it."""
    graph = rewriter.graph
    fixed = [size for size in sizes if isinstance(size, int)]
    if len(fixed) != len(sizes):
        raise Decline("the normalised axes have no fixed size")
    affine: list[Operand] = []
    for family in "multiply", "add":
        value = result(node)
        reader = graph.readers(value)[0] if has_one_reader(graph, value) else None
        others = [each for each in reader.inputs if each != value] if reader else []
        if not reader or reader.block != node.block or meaning(reader.kind).family != family:
            break
        if len(others) != 1 or shape_of(graph, others[0]) != sizes:
            break
        rewriter.matched.append(reader)
        affine.append(others[0])
        node = reader
    inputs = [x, *(affine or [np.ones(fixed, np.float32)])]
    rewriter.replace(node, "layer_norm", inputs, axis=-len(sizes), epsilon=epsilon)


@_fusion_pass
def fuse_gelu(rewriter: Rewriter) -> None:
    """Turn a spelt-out GELU, exact or by tanh, into Gelu (ONNX 20 and later, and OpenVINO)."""
    graph = rewriter.graph
    if not any(rewriter.nodes("erf", "tanh")):
        return
    for approximate, gate in _GATES.items():
        for node, found in _matches(rewriter, _GELU.format(gate)):
            with rewriter.rewrite("this is a GELU", *found.nodes):
                x = found.values["x"]
                rewriter.spell("gelu", {"approximate": approximate})
                read = {each for inner in found.nodes for each in inner.inputs}
                inputs = [each for each in read if small_constant(graph, each) is not None]
                are_scalars = all(shape_of(graph, each) == () for each in inputs)
                if not are_scalars and not same_shape(shape_of(graph, x), shape_of(graph, result(node))):
                    raise Decline("its constants may widen the result")
                _check_float(graph, x, np.float32)
                _check_private(graph, found)
                rewriter.replace(node, "gelu", [x], approximate=approximate)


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
            check_rounding_of(rewriter, pad.outputs)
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
            template = rewriter.spell("padded_convolution", {"like": node, **totals})
            rewriter.update(node, [data(pad), *node.inputs[1:]], template.attrs)


@_fusion_pass
def fuse_conv_batch_norm(rewriter: Rewriter) -> None:
    """Fold an inference-mode batch norm, or a frozen one's Mul and Add, into the convolution before it.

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
            _fuse_norm(rewriter, _scalable(rewriter, conv), norm)
    for conv in rewriter.nodes("convolution"):
        if scaling := _constant_step(graph, conv, "multiply"):
            with (
                rewriter.rewrite("scaling the weights scales the result", scaling[0], conv),
                known(graph, conv),
            ):
                _fuse_frozen_norm(rewriter, _scalable(rewriter, conv), *scaling)


class _Convolution(NamedTuple):
    op: Op
    kernel: Array
    outputs: tuple[int, ...]  # The axes of the kernel that make up the channels of the result.


def _scalable(rewriter: Rewriter, node: Node) -> _Convolution:
    graph = rewriter.graph
    if not has_one_reader(graph, result(node)):
        raise Decline("the convolution's result has a second reader")
    if any(map(rewriter.annotation, (*node.inputs[1:], *node.outputs))):
        raise Decline("an annotation says how the convolution is quantised")
    op, kernel = op_of(graph, node), weights(graph, data(node, 1), "the weight")
    if kernel.dtype not in (np.float32, np.float64):
        raise Decline("the weights are too narrow to be scaled without changing results")
    layouts = {"OI": kernel.shape[:1], "GOI": kernel.shape[:2], "IO": kernel.shape[-1:]}
    return _Convolution(op, kernel, layouts[op.param("weights")])


@np.errstate(all="ignore")
def _fuse_norm(rewriter: Rewriter, conv: _Convolution, norm: Op) -> None:
    names = "the scale", "the bias", "the mean", "the variance"
    operands = (weights(rewriter.graph, data(norm.node, n), name) for n, name in enumerate(names, 1))
    scale, shift, mean, variance = (each.astype(float) for each in operands)
    one_each = all(each.shape == (np.prod(conv.outputs),) for each in (scale, shift, mean, variance))
    if not one_each or bool(conv.op.param("channels_last")) != bool(norm.param("channels_last")):
        raise Decline("its statistics are not one a channel")
    factor = scale / np.sqrt(variance + norm.param("epsilon"))
    _scale(rewriter, conv, factor, shift - mean * factor, norm.node)


def _constant_step(graph: GraphReader, node: Node, family: str) -> tuple[Node, ValueId] | None:
    """The one reader of the node's result, if that is such an op with a constant; and the constant."""
    if len(node.results) != 1 or not has_one_reader(graph, result(node)):
        return None
    reader = graph.readers(result(node))[0]
    others = [each for each in reader.inputs if each is not None and each != result(node)]
    if reader.block != node.block or meaning(reader.kind).family != family or len(others) != 1:
        return None
    return (reader, others[0]) if graph.constant(others[0]) else None


def _fuse_frozen_norm(rewriter: Rewriter, conv: _Convolution, scaling: Node, scale: ValueId) -> None:
    graph, channels = rewriter.graph, int(np.prod(conv.outputs))
    rank = conv.kernel.ndim - len(conv.outputs) + 1
    axis = rank - 1 if conv.op.param("channels_last") else 1

    def by_channel(value: ValueId) -> Array | None:
        array = weights(graph, value, "the constant")
        shape = (1,) * (rank - array.ndim) + array.shape
        fits = len(shape) == rank and shape[axis] in (1, channels) and array.size == shape[axis]
        return (
            np.broadcast_to(array.astype(float).ravel(), channels)
            if fits and array.dtype == conv.kernel.dtype
            else None
        )

    if (factor := by_channel(scale)) is None:
        raise Decline("its factor is not one a channel")
    adding = _constant_step(graph, scaling, "add")
    if adding is None or (shift := by_channel(adding[1])) is None or not _takes_bias(rewriter, conv.op.node):
        _scale(rewriter, conv, factor, None, scaling)
    else:
        rewriter.matched.append(adding[0])
        _scale(rewriter, conv, factor, shift, adding[0])


def _takes_bias(rewriter: Rewriter, conv: Node) -> bool:
    return rewriter.emit.spell(rewriter.graph, "biased_convolution", {"like": conv}) is not None


@np.errstate(all="ignore")
def _scale(rewriter: Rewriter, conv: _Convolution, factor: Array, shift: Array | None, last: Node) -> None:
    """Have the convolution give what `last` gives: its own result times the factor, plus the shift."""
    (op, kernel, leading), node = conv, conv.op.node
    if op.has(2):
        own = factor * weights(rewriter.graph, data(node, 2), "the convolution's bias")
        shift = own if shift is None else own + shift
    is_last = op.param("weights") == "IO"
    scaled = kernel * (factor if is_last else factor.reshape(leading + (1,) * (kernel.ndim - len(leading))))
    made = [each.astype(kernel.dtype) for each in (scaled, shift) if each is not None]
    if not all(np.isfinite(each).all() for each in made):
        raise Decline("the scaled weights would not be finite")

    inputs: list[Operand] = [
        made[0] if each == data(node, 1) and port else each for port, each in enumerate(node.inputs)
    ]
    if shift is None or _takes_bias(rewriter, node):
        rewriter.update(node, inputs if shift is None else [*inputs[:2], made[1]])
        rewriter.take_over(result(last), result(node))
    else:
        rewriter.update(node, inputs)
        spatial_rank = 0 if op.param("channels_last") else kernel.ndim - len(leading) - 1
        rewriter.replace(last, "add", [data(last), made[1].reshape(-1, *[1] * spatial_rank)])
