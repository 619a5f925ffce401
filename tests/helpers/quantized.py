"""Small float models, and the same quantised."""

import logging
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper, parser

from benchmarks.seeded_faults import by_onnxruntime
from tests.dialects.openvino.models import ov

_MODELS = {
    "conv": (
        """g (float[1,8,8,8] x) => (float[1,8] y) {
        c1 = Conv<pads = [1,1,1,1]>(x, w1, b1)  r1 = Relu(c1)
        p = MaxPool<kernel_shape = [2,2], strides = [2,2]>(r1)
        c2 = Conv<pads = [1,1,1,1]>(p, w2, b2)  r2 = Relu(c2)
        c3 = Conv<pads = [1,1,1,1]>(r2, w3, b3)  s = Add(c3, p)  r3 = Relu(s)
        f = Flatten(r3)  y = MatMul(f, w4) }""",
        {f"w{n}": (8, 8, 3, 3) for n in "123"} | {f"b{n}": (8,) for n in "123"} | {"w4": (128, 8)},
        (1, 8, 8, 8),
    ),
    "attention": (
        """g (float[n,32] x) => (float[n,32] y) {
        q = MatMul(x, wq)  k = MatMul(x, wk)  v = MatMul(x, wv)  t = Transpose(k)  a = MatMul(q, t)
        m = Softmax(a)  c = MatMul(m, v)  o = MatMul(c, wo)  s = Add(o, x)  l = LayerNormalization(s, g)
        h = MatMul(l, w1)  e = Erf(h)  y = MatMul(e, w2) }""",
        {f"w{n}": (32, 32) for n in "qkvo12"} | {"g": (32,)},
        (12, 32),
    ),
}


def with_weights(text, shapes):
    """Each node is named after its result, in capitals."""
    model, random = (
        parser.parse_model('<ir_version: 9, opset_import: ["": 17]>' + text),
        np.random.default_rng(0),
    )
    for name, shape in shapes.items():
        channels = np.geomspace(0.2, 1, shape[0 if len(shape) == 4 else -1]).reshape(
            -1, *[1] * 3 * (len(shape) == 4)
        )
        data = random.standard_normal(shape) * channels / 6
        model.graph.initializer.append(numpy_helper.from_array(data.astype(np.float32), name))
    for node in model.graph.node:
        node.name = node.output[0].upper()
    return model


@cache
def float_model(name):
    return with_weights(*_MODELS[name][:2])


def samples(name, count=4, seed=1):
    random = np.random.default_rng(seed)
    return [{"x": random.standard_normal(_MODELS[name][2], np.float32)} for _ in range(count)]


@cache
def quantized_model(name, way):
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(float_model(name), source := Path(folder, "float.onnx"))
        logging.disable(logging.WARNING)
        try:
            return by_onnxruntime(source, samples(name), way)
        finally:
            logging.disable(logging.NOTSET)


def spoilt(model, name, change):
    """A copy in which one initializer is changed."""
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    (tensor,) = (each for each in copy.graph.initializer if each.name == name)
    data = numpy_helper.to_array(tensor)
    tensor.CopyFrom(numpy_helper.from_array(np.asarray(change(data)).astype(data.dtype), name))
    return copy


def faulty_conv(way="QDQ"):
    """The scale of the second convolution's result is 50 times too small."""
    healthy = quantized_model("conv", way)
    (scale,) = (each.name for each in healthy.graph.initializer if each.name in ("c2_scale", "r2_scale"))
    return spoilt(healthy, scale, lambda data: data / 50)


def openvino_tower(is_quantized):
    """As NNCF leaves it. A Multiply that the float model lacks smooths the second layer's input."""
    op, random = ov.opset13, np.random.default_rng(0)
    x = flow = op.parameter([-1, 16], np.float32, name="x")
    for index in range(3):
        weight = (random.standard_normal((16, 16)) * np.geomspace(0.02, 0.5, 16)[:, None]).astype(np.float32)
        factor = np.float32(2 if index == 1 else 1)
        if is_quantized:
            flow = op.multiply(flow, factor, name="smooth") if index == 1 else flow
            limits = [op.constant(np.float32(each) * factor) for each in (-4, 4, -4, 4)]
            flow = op.fake_quantize(flow, *limits, 256, name=f"quantize{index}")
            scale = np.abs(weight).max(1, keepdims=True) / 127
            codes = op.convert(op.constant(np.rint(weight / scale).astype(np.int8)), np.float32)
            weight = op.multiply(codes, op.constant(scale / factor))
        flow = op.tanh(op.matmul(flow, weight, False, True, name=f"layer{index}"), name=f"tanh{index}")
    return ov.Model([flow], [x])
