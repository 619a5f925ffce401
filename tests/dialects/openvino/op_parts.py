"""The pieces that the cases of ops are built from. `x` is f32[n, 4, h, w]."""

import numpy as np
import openvino as ov
import openvino.opset16 as op
from openvino.utils.node_factory import NodeFactory

from tests.dialects.openvino.models import dim, filled, ints, scalar, vector


def make(name, *inputs, opset=16, **attributes):
    ports = [each if isinstance(each, ov.Output) else each.output(0) for each in inputs]
    return NodeFactory(f"opset{opset}").create(name, ports, attributes)


def ones(*shape, dtype=np.float32):
    return op.constant(np.ones(shape, dtype))


def floats(*values):
    return op.constant(np.float32(values))


def real(value):
    return scalar(value, np.float32)


def window(name, *inputs, opset=16, pad="explicit", stride=2, **attributes):
    geometry = {"strides": [stride, 3], "pads_begin": [1, 0], "pads_end": [2, 1], "auto_pad": pad}
    return make(name, *inputs, opset=opset, **geometry, **attributes)


def padded(x):
    # Without the Exp, OpenVINO would fuse the Pad into a pool, which changes what ceil_torch counts.
    return op.exp(op.pad(x, ints(0, 0, 2, 2), ints(0, 0, 2, 2), "constant"))


def even(x):
    return op.tile(x, ints(1, 1, 2, 2))


def rows(x):
    """[n, h, 4]"""
    return op.transpose(op.reduce_max(x, ints(3)), ints(0, 2, 1))


def pairs(x):
    return op.concat([op.unsqueeze(x, ints(4))] * 2, 4)


def boxes(x):
    return op.reshape(x, ints(-1, 4), False)


def recurrent(name, x, gates, directions=None, **attributes):
    lead = [] if directions is None else [directions]
    states = [filled(dim(x, 0), *lead, 5)] * (2 if gates == 4 else 1)
    steps = [op.broadcast(op.convert(dim(x, 2), "i32"), vector(dim(x, 0)))] if lead else []
    weights = ones(*lead, 5 * gates, 4), ones(*lead, 5 * gates, 5), ones(*lead, 5 * gates)
    data = rows(x) if lead else op.reduce_max(x, ints(2, 3))
    activations = ["sigmoid", "tanh", "tanh"][: min(gates, 3) - (gates == 3)]
    return make(name, data, *states, *steps, *weights, hidden_size=5, activations=activations, **attributes)


def resized(x, given, mode, opset, **attributes):
    inputs = (given,) if opset == 11 else (ints(9, 9), given) if mode == "scales" else (given, floats(1, 1))
    return make(
        "Interpolate",
        x,
        *inputs,
        ints(2, 3),
        opset=opset,
        mode="nearest",
        shape_calculation_mode=mode,
        **attributes,
    )


def indices(*sizes):
    return filled(*sizes, dtype=np.int32)


def lengths(x):
    return op.broadcast(scalar(1, np.int32), vector(dim(x, 0)))


def flags(x):
    return op.greater(x, real(0.5))


def detections(x, opset, **attributes):
    inputs = filled(dim(x, 0), 20), filled(dim(x, 0), 15), ones(1, 2, 20)
    thresholds = {"nms_threshold": 0.5, "confidence_threshold": 0.0}
    return make("DetectionOutput", *inputs, opset=opset, normalized=True, **thresholds, **attributes)


def priors(x, opset=8, **attributes):
    size = vector(dim(x, 2), dim(x, 3))
    return make("PriorBox", size, ints(30, 30), opset=opset, min_size=[2.0, 3.0], offset=0.5, **attributes)


def subscript(x, begin, end, step=None, **masks):
    names = [f"{name}_mask" for name in ("begin", "end", "new_axis", "shrink_axis", "ellipsis")]
    masks = {name: [*masks.get(name, []), 0, 0, 0, 0][: len(begin)] for name in names}
    return op.strided_slice(x, ints(*begin), ints(*end), ints(*step or [1] * len(begin)), **masks)
