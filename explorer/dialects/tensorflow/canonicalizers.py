"""The second phase: the canonical form of each op."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from explorer.dialects.tensorflow.canonical.ops import same_padding
from explorer.dialects.tensorflow.canonicalization import (
    CANONICALIZERS,
    Operand,
    Planned,
    Site,
    canonicalizer,
)
from explorer.ir.dims import Dim
from explorer.ops import windows
from explorer.ops.reduction import reduced_axes
from explorer.ops.reshaping import permutation
from explorer.passes.base import Pass
from explorer.passes.journal import Decline

_NOT_FIXED = "it needs fixed sizes; give the inputs theirs with infer_shapes(inputs=...)"


def _fixed(sizes: Sequence[Dim]) -> tuple[int, ...]:
    found = tuple(size for size in sizes if isinstance(size, int))
    if len(found) < len(sizes):
        raise Decline(_NOT_FIXED)
    return found


def _floats_only(site: Site) -> None:
    if np.dtype(site.op.dtype()).kind != "f":
        raise Decline("it works on integers")


def _stretched(site: Site, operand: int) -> Operand:
    """An operand at the rank and the fixed sizes of the result. The op stretches any other axis."""
    value: Operand = site.operand(operand)
    shape, target = site.op.shape(operand), site.result_shape()
    padded = (*[1] * (len(target) - len(shape)), *shape)
    if len(shape) < len(target):
        value = site.add("FixedReshape", value, shape=_fixed(padded))
    sizes = tuple(
        goal if size == 1 and isinstance(goal, int) else 1 for size, goal in zip(padded, target, strict=True)
    )
    return site.add("TensorBroadcast", value, shape=sizes) if set(sizes) - {1} else value


def _eltwise(name: str, canonical: str, *ops: str) -> None:
    doc = f"{ops[0]} becomes {canonical}. Its operands get FixedReshape and TensorBroadcast as needed."

    @canonicalizer(*ops, name=name, doc=doc)
    def build(site: Site) -> Planned:
        return site.add(canonical, _stretched(site, 0), _stretched(site, 1))


def _unary(name: str, canonical: str, op: str) -> None:
    @canonicalizer(op, name=name, doc=f"{op} becomes {canonical}.")
    def build(site: Site) -> Planned:
        return site.add(canonical, site.operand())


def _reshaping(name: str, op: str) -> None:
    @canonicalizer(op, name=name, doc=f"{op} becomes FixedReshape, if every size of its result is fixed.")
    def build(site: Site) -> Planned:
        return site.add("FixedReshape", site.operand(), shape=_fixed(site.result_shape()))


def _through_features(site: Site, op: str, *weights: Planned, **attrs: Any) -> Planned:
    _floats_only(site)
    layout = "NHWC" if site.op.param("channels_last") else "NCHW"
    feature = site.add("FeatureEncode", site.operand(), layout=layout)
    return site.add("FeatureDecode", site.add(op, feature, *weights, **attrs), layout=layout)


def _window(site: Site, kernel: Sequence[Dim], sizes: Sequence[Dim] | None = None) -> dict[str, Any]:
    """Strides and explicit padding, for a window that slides over these sizes or else those of the input."""
    found = windows.windows(site.op, _fixed(kernel))
    pads: list[Any] = [(each.before, each.after) for each in found]
    if site.op.param("auto_pad") == "same_upper":
        spatial = windows.image(site.op, 2).spatial if sizes is None else sizes
        reaches = _fixed([each.reach for each in found])
        strides = (each.stride for each in found)
        pads = [same_padding(*each) for each in zip(spatial, reaches, strides, strict=True)]
        if None in pads:
            raise Decline(_NOT_FIXED)
    before, after = zip(*pads, strict=True)
    return {"strides": tuple(each.stride for each in found), "pads_begin": before, "pads_end": after}


def _filtering(site: Site, sizes: Sequence[Dim] | None = None) -> dict[str, Any]:
    kernel = _fixed(site.op.shape(1, 4))[:2]
    return {**_window(site, kernel, sizes), "dilations": site.op.ints("dilations") or (1, 1)}


def _pool(name: str, op: str) -> None:
    doc = f"{op} becomes FeatureEncode, {op}2D with explicit padding, and FeatureDecode."

    @canonicalizer(op, name=name, doc=doc)
    def build(site: Site) -> Planned:
        window = site.op.ints("kernel_shape")
        return _through_features(site, f"{op}2D", window=window, **_window(site, window))


_eltwise("add", "EltwiseAdd", "Add", "AddV2")
_eltwise("sub", "EltwiseSub", "Sub")
_eltwise("mul", "EltwiseMul", "Mul")
_eltwise("real_div", "EltwiseDiv", "RealDiv")
_eltwise("maximum", "EltwiseMax", "Maximum")
_unary("identity", "Forward", "Identity")
_unary("stop_gradient", "Forward", "StopGradient")
_unary("relu", "ReLU", "Relu")
_unary("relu6", "ReLU6", "Relu6")
_unary("tanh", "Tanh", "Tanh")
_unary("sqrt", "EltwiseSqrt", "Sqrt")
_reshaping("reshape", "Reshape")
_reshaping("squeeze", "Squeeze")
_reshaping("expand_dims", "ExpandDims")
_pool("avg_pool", "AvgPool")
_pool("max_pool", "MaxPool")


@canonicalizer("Const")
def canonicalize_const(site: Site) -> Planned:
    """Const becomes ConstGen."""
    tensor = site.op.graph.constant(site.node.outputs[0])
    if tensor is None:
        raise Decline("it is too large to be filled in")
    return site.constant(tensor)


@canonicalizer("Conv2D")
def canonicalize_conv2d(site: Site) -> Planned:
    """Conv2D becomes FeatureEncode and FilterEncode, Conv2D with explicit padding, and FeatureDecode."""
    _fixed([windows.image(site.op, 2).channels])  # They give the number of groups.
    weights = site.add("FilterEncode", site.operand(1), layout="HWIO")
    return _through_features(site, "Conv2D", weights, **_filtering(site), group=site.op.integer("group"))


@canonicalizer("DepthwiseConv2dNative")
def canonicalize_depthwise_conv2d(site: Site) -> Planned:
    """DepthwiseConv2dNative becomes FeatureEncode, DepthwiseFilterEncode, DepthwiseConv2D, FeatureDecode."""
    weights = site.add("DepthwiseFilterEncode", site.operand(1), layout="HWCM")
    return _through_features(site, "DepthwiseConv2D", weights, **_filtering(site))


@canonicalizer("Conv2DBackpropInput")
def canonicalize_conv2d_backprop_input(site: Site) -> Planned:
    """Conv2DBackpropInput becomes FeatureEncode and FilterEncode, TransposedConv2D, and FeatureDecode."""
    op, shape = site.op, site.result_shape()
    last = op.param("channels_last")
    wanted, given = _fixed(shape[1:3] if last else shape[2:]), _fixed(windows.image(op, 2).spatial)
    channels = shape[3 if last else 1]
    if isinstance(channels, int) and channels != op.shape(1, 4)[2]:
        raise Decline("it has groups")
    attrs = _filtering(site, wanted)
    spans = zip(windows.windows(op, op.shape(1)[:2]), given, wanted, attrs["pads_begin"], strict=True)
    # What the windows cover past the wanted size is cut off, and what they fall short by is added.
    excess = _fixed(
        [each.stride * (size - 1) + each.reach - before - goal for each, size, goal, before in spans]
    )
    attrs["pads_end"] = tuple(max(n, 0) for n in excess)
    attrs["output_padding"] = tuple(max(-n, 0) for n in excess)
    weights = site.add("FilterEncode", site.operand(1), layout="HWOI")
    return _through_features(site, "TransposedConv2D", weights, **attrs, output_shape=wanted)


@canonicalizer("MatMul")
def canonicalize_matmul(site: Site) -> Planned:
    """MatMul becomes two MatrixEncodes, which take up its transposes, MatMul, and MatrixDecode."""
    a, b = (
        site.add("MatrixEncode", site.operand(index), layout="WH" if site.op.param(name) else "HW")
        for index, name in enumerate(("transpose_a", "transpose_b"))
    )
    return site.add("MatrixDecode", site.add("MatMul", a, b), layout="HW")


@canonicalizer("BiasAdd")
def canonicalize_bias_add(site: Site) -> Planned:
    """BiasAdd becomes BiasEncode and TensorBiasAdd along the axis of channels."""
    rank = len(site.op.shape())
    axis = rank - 1 if site.op.param("channels_last") else 1
    return site.add("TensorBiasAdd", site.operand(), site.add("BiasEncode", site.operand(1)), axis=axis)


@canonicalizer("ConcatV2")
def canonicalize_concat(site: Site) -> Planned:
    """ConcatV2 becomes a chain of TensorConcats of two inputs each, with an axis that is not negative."""
    axis = site.op.axis(len(site.result_shape()))
    first, *others = map(site.operand, range(len(site.op.operands)))
    if not others:
        return site.add("Forward", first)
    joined = site.add("TensorConcat", first, others[0], axis=axis)
    return reduce(lambda a, b: site.add("TensorConcat", a, b, axis=axis), others[1:], joined)


@canonicalizer("Mean")
def canonicalize_mean(site: Site) -> Planned:
    """Mean becomes TensorReduce, if it keeps its axes."""
    _floats_only(site)
    if not (axes := reduced_axes(site.op)):
        return site.add("Forward", site.operand())
    if not site.op.param("keepdims"):
        raise Decline("it drops its axes; apply split_squeeze_from_reductions first")
    return site.add("TensorReduce", site.operand(), function="Mean", axes=tuple(axes))


@canonicalizer("Pad")
def canonicalize_pad(site: Site) -> Planned:
    """Pad becomes TensorConstantPad, with a ConstGen of zero."""
    pads = {side: site.op.ints(side) for side in ("pads_begin", "pads_end")}
    return site.add("TensorConstantPad", site.operand(), site.constant(np.zeros((), site.op.dtype())), **pads)


@canonicalizer("Rsqrt")
def canonicalize_rsqrt(site: Site) -> Planned:
    """Rsqrt becomes a ConstGen of ones divided by EltwiseSqrt."""
    shape = site.op.shape()
    one = np.ones([1] * len(shape), site.op.dtype())
    sizes = tuple(size if isinstance(size, int) else 1 for size in shape)
    ones = site.constant(one)
    if set(sizes) - {1}:
        ones = site.add("TensorBroadcast", ones, shape=sizes)
    return site.add("EltwiseDiv", ones, site.add("EltwiseSqrt", site.operand()))


@canonicalizer("Softmax")
def canonicalize_softmax(site: Site) -> Planned:
    """Softmax becomes TensorSoftmax along the last axis."""
    return site.add("TensorSoftmax", site.operand(), axis=len(site.op.shape()) - 1)


@canonicalizer("Transpose")
def canonicalize_transpose(site: Site) -> Planned:
    """Transpose becomes TensorTranspose."""
    return site.add("TensorTranspose", site.operand(), perm=tuple(permutation(site.op)))


ALL: tuple[Pass, ...] = tuple(sorted(CANONICALIZERS, key=lambda each: each.name))
