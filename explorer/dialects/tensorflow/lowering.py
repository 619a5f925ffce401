"""Lowering canonical nodes back to TensorFlow's, so that a graph runs and saves at every step between."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from explorer.dialects.tensorflow.canonical.lowering import Lowering, Rule, renamed
from explorer.dialects.tensorflow.canonical.ops import is_canonical, reordering, same_padding
from explorer.dialects.tensorflow.records import DIALECT_NAME
from explorer.ir.dtypes import Array
from explorer.ir.graph import Graph
from explorer.ir.records import ValueId
from explorer.ops.op import unknown_dims
from explorer.passes.library.dead_code import eliminate_dead_code
from explorer.passes.running import run_pass
from explorer.shapes.infer import infer
from explorer.support.errors import ModelError

_TO_NHWC, _TO_NCHW = reordering("NCHW", "NHWC"), reordering("NHWC", "NCHW")


def to_tensorflow(graph: Graph) -> Graph:
    if not any(map(is_canonical, graph.nodes)):
        return graph
    graph = run_pass(eliminate_dead_code, graph).graph  # The nodes that were replaced would read as outputs.
    return Lowering(infer(replace(graph, header=graph.header._replace(dialect=DIALECT_NAME)))).run(_RULES)


def _integers(numbers: Sequence[Any] | int) -> Array:
    wide = np.array(numbers, np.int64)
    return wide.astype(np.int32) if abs(wide).max(initial=0) < 1 << 31 else wide


def _pairs(lowering: Lowering) -> list[tuple[int, int]]:
    return list(zip(lowering.attribute("pads_begin"), lowering.attribute("pads_end"), strict=True))


def _window(lowering: Lowering) -> dict[str, Any]:
    attrs, pads = lowering.node.attrs, [pad for pair in _pairs(lowering) for pad in pair]
    named = {"strides": "strides", "dilations": "dilations", "window": "ksize"}
    window: dict[str, Any] = {theirs: (1, *attrs[ours], 1) for ours, theirs in named.items() if ours in attrs}
    if not any(pads):
        return {**window, "padding": "VALID"}
    return {**window, "padding": "EXPLICIT", "explicit_paddings": (0, 0, *pads, 0, 0)}


def _pads_as_same(lowering: Lowering, reach: Sequence[int]) -> bool:
    spatial = (lowering.type().shape or unknown_dims(4))[2:]
    return list(map(same_padding, spatial, reach, lowering.attribute("strides"))) == _pairs(lowering)


def _convolution(lowering: Lowering, feature: ValueId, weights: ValueId) -> ValueId:
    image = lowering.transposed(feature, _TO_NHWC)
    kernel = lowering.transposed(weights, reordering("OIHW", "HWIO"))
    return lowering.transposed(lowering.op("Conv2D", image, kernel, **_window(lowering)), _TO_NCHW)


def _depthwise(lowering: Lowering, feature: ValueId, weights: ValueId) -> ValueId:
    """Never with EXPLICIT padding: with oneDNN, TensorFlow aborts when it fuses that with a BiasAdd."""
    image, window = lowering.transposed(feature, _TO_NHWC), _window(lowering)
    kernel = lowering.transposed(weights, reordering("CMHW", "HWCM"))
    if window.pop("explicit_paddings", None):
        spread = zip((lowering.type(1).shape or unknown_dims(4))[2:], window["dilations"][1:3], strict=True)
        reach = [(size - 1) * dilation + 1 for size, dilation in spread if isinstance(size, int)]
        window["padding"] = "SAME" if _pads_as_same(lowering, reach) else "VALID"
        if window["padding"] == "VALID":
            image = lowering.op("Pad", image, _integers([(0, 0), *_pairs(lowering), (0, 0)]))
    return lowering.transposed(lowering.op("DepthwiseConv2dNative", image, kernel, **window), _TO_NCHW)


def _transposed(lowering: Lowering, feature: ValueId, weights: ValueId) -> ValueId:
    spatial = lowering.attribute("output_shape")
    whole = [lowering.sizes(0)[0], *spatial, lowering.sizes(1)[0]]
    sizes = _integers(whole if all(isinstance(size, int) for size in whole) else spatial)
    inputs = lowering.transposed(weights, reordering("OIHW", "HWOI")), lowering.transposed(feature, _TO_NHWC)
    result = lowering.op("Conv2DBackpropInput", sizes, *inputs, **_window(lowering))
    return lowering.transposed(result, _TO_NCHW)


def _pool(op: str) -> Rule:
    def lower(lowering: Lowering, feature: ValueId) -> ValueId:
        window = _window(lowering)
        if window["padding"] != "VALID" and _pads_as_same(lowering, lowering.attribute("window")):
            window = {"ksize": window["ksize"], "strides": window["strides"], "padding": "SAME"}
        elif window["padding"] != "VALID" and op == "AvgPool":
            raise ModelError(f"{lowering.node.label} has a padding that TensorFlow's AvgPool lacks")
        image = lowering.transposed(feature, _TO_NHWC)
        return lowering.transposed(lowering.op(op, image, **window), _TO_NCHW)

    return lower


def _activation(op: str) -> Rule:
    """It goes before a Transpose, which the next convolution then cancels."""

    def lower(lowering: Lowering, value: ValueId) -> ValueId:
        source, order = lowering.untransposed(value)
        return lowering.transposed(lowering.op(op, source), order or ())

    return lower


def _feature_bias_add(lowering: Lowering, feature: ValueId, bias: ValueId) -> ValueId:
    return lowering.transposed(lowering.op("BiasAdd", lowering.transposed(feature, _TO_NHWC), bias), _TO_NCHW)


def _bias_add(lowering: Lowering, value: ValueId, bias: ValueId) -> ValueId:
    is_last = lowering.attribute("axis") == len(lowering.sizes()) - 1
    return lowering.op("BiasAdd", value, bias, data_format="NHWC" if is_last else "NCHW")


def _with_input(op: str, attribute: str, **attrs: Any) -> Rule:
    return lambda lowering, *inputs: lowering.op(
        op, *inputs, _integers(lowering.attribute(attribute)), **attrs
    )


_RULES: dict[str, Rule] = {
    **{f"Eltwise{op}": renamed(op) for op in ("Add", "Sub", "Mul", "Sqrt")},
    "EltwiseDiv": renamed("RealDiv"),
    "EltwiseMax": renamed("Maximum"),
    "Forward": renamed("Identity"),
    "ReLU": _activation("Relu"),
    "ReLU6": _activation("Relu6"),
    "Tanh": _activation("Tanh"),
    "MatMul": renamed("MatMul"),
    "Conv2D": _convolution,
    "DepthwiseConv2D": _depthwise,
    "TransposedConv2D": _transposed,
    "MaxPool2D": _pool("MaxPool"),
    "AvgPool2D": _pool("AvgPool"),
    "FeatureBiasAdd": _feature_bias_add,
    "TensorBiasAdd": _bias_add,
    "FixedReshape": _with_input("Reshape", "shape"),
    "TensorBroadcast": _with_input("Tile", "shape"),
    "TensorTranspose": lambda lowering, x: lowering.transposed(x, lowering.attribute("perm")),
    "TensorConcat": _with_input("ConcatV2", "axis"),
    "TensorConstantPad": lambda lowering, x, value: lowering.op(
        "PadV2", x, _integers(_pairs(lowering)), value
    ),
    "TensorReduce": _with_input("Mean", "axes", keep_dims=True),
    "TensorSoftmax": renamed("Softmax"),
}
