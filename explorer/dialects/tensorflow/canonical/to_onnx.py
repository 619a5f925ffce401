"""Lowering a canonical graph to ONNX."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from explorer.dialects.tensorflow.canonical.lowering import Lowering, Rule, renamed
from explorer.dialects.tensorflow.canonical.ops import is_canonical
from explorer.ir.draft import Draft
from explorer.ir.dtypes import Array
from explorer.ir.extract import extract
from explorer.ir.graph import Graph
from explorer.ir.records import Header, ValueId
from explorer.ir.table import Table
from explorer.shapes.infer import infer
from explorer.support.errors import ModelError

OPSET = 17


def to_onnx(graph: Graph) -> Graph:
    """What the outputs need, all of which must be canonical."""
    graph = infer(graph)
    pulls = [node.id for key in graph.main.inputs if (node := graph.producer(key)) and is_canonical(node)]
    part = extract(graph, graph.main.outputs, sinks=pulls)
    if others := Counter(node.op for node in part.nodes if not is_canonical(node)):
        listed = ", ".join(f"{op} ({count})" for op, count in others.most_common(12))
        raise ModelError(
            f"only a fully canonical graph can be lowered to ONNX, and these ops remain: {listed}"
        )
    if not graph.main.outputs:
        raise ModelError("the graph has no outputs")
    draft, ports = Draft(part), {*part.main.inputs, *part.main.outputs}
    draft.header = Header("onnx", graph.header.name, graph.header.path, {"": OPSET})
    for value in part.values:
        declared = graph.type(value.id) if value.id in ports else value.declared
        draft.put_value(value.id, value._replace(declared=declared, meta=None))
        draft.put_fact(value.id, graph.facts.get(value.id))
    return replace(Lowering(draft.freeze()).run(_RULES), facts=Table())


def _integers(numbers: Sequence[int]) -> Array:
    return np.array(numbers, np.int64)


def _pads(lowering: Lowering) -> tuple[int, ...]:
    return (*lowering.attribute("pads_begin"), *lowering.attribute("pads_end"))


def _window(lowering: Lowering) -> dict[str, Any]:
    attrs = lowering.node.attrs
    copied = {name: attrs[name] for name in ("strides", "dilations", "group") if name in attrs}
    return {**copied, "pads": _pads(lowering)}


def _depthwise(lowering: Lowering, feature: ValueId, weights: ValueId) -> ValueId:
    channels, multiplier, *kernel = lowering.sizes(1)
    grouped = lowering.op("Reshape", weights, _integers([channels * multiplier, 1, *kernel]))
    return lowering.op("Conv", feature, grouped, group=channels, **_window(lowering))


def _transposed(lowering: Lowering, feature: ValueId, weights: ValueId) -> ValueId:
    swapped, extra = lowering.transposed(weights, (1, 0, 2, 3)), lowering.attribute("output_padding")
    return lowering.op("ConvTranspose", feature, swapped, output_padding=extra, **_window(lowering))


def _pool(op: str) -> Rule:
    return lambda lowering, x: lowering.op(
        op, x, kernel_shape=lowering.attribute("window"), **_window(lowering)
    )


def _bias_add(lowering: Lowering, value: ValueId, bias: ValueId) -> ValueId:
    following = len(lowering.sizes()) - 1 - lowering.node.attrs.get("axis", 1)
    shaped = lowering.op("Reshape", bias, _integers([-1, *[1] * following])) if following else bias
    return lowering.op("Add", value, shaped)


def _pad(lowering: Lowering, value: ValueId, constant: ValueId) -> ValueId:
    return lowering.op("Pad", value, _integers(_pads(lowering)), constant)


_RULES: dict[str, Rule] = {
    **{f"Eltwise{op}": renamed(op) for op in ("Add", "Sub", "Mul", "Div", "Max", "Sqrt")},
    "Forward": lambda lowering, x: x,
    "ReLU": renamed("Relu"),
    "ReLU6": lambda lowering, x: lowering.op(
        "Clip", x, *(np.array(end, lowering.type().dtype) for end in (0, 6))
    ),
    "Tanh": renamed("Tanh"),
    "MatMul": renamed("MatMul"),
    "Conv2D": lambda lowering, x, weights: lowering.op("Conv", x, weights, **_window(lowering)),
    "DepthwiseConv2D": _depthwise,
    "TransposedConv2D": _transposed,
    "MaxPool2D": _pool("MaxPool"),
    "AvgPool2D": _pool("AveragePool"),
    "FeatureBiasAdd": _bias_add,
    "TensorBiasAdd": _bias_add,
    "FixedReshape": lambda lowering, x: lowering.op(
        "Reshape", x, _integers(lowering.attribute("shape")), allowzero=1
    ),
    "TensorBroadcast": lambda lowering, x: lowering.op("Expand", x, _integers(lowering.attribute("shape"))),
    "TensorTranspose": lambda lowering, x: lowering.transposed(x, lowering.attribute("perm")),
    "TensorConcat": lambda lowering, a, b: lowering.op("Concat", a, b, axis=lowering.attribute("axis")),
    "TensorConstantPad": _pad,
    "TensorReduce": lambda lowering, x: lowering.op(
        "ReduceMean", x, axes=lowering.attribute("axes"), keepdims=1
    ),
    "TensorSoftmax": lambda lowering, x: lowering.op("Softmax", x, axis=lowering.attribute("axis")),
}
