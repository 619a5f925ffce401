"""A small model for each canonicaliser and simplification, with the canonical ops that it must lead to."""

import numpy as np

from explorer.ir.dims import UNKNOWN_DIM
from tests.dialects.tensorflow.models import Net

ONES = (1, 1, 1, 1)


def convolution(n, op="Conv2D", shape=(2, 7, 6, 4), weights=(3, 2, 4, 6), **attrs):
    return n.op(
        op, n.input("x", *shape), n.weights(*weights), **{"strides": ONES, "padding": "SAME", **attrs}
    )


def backprop(n, wanted, given, **attrs):
    return n.Conv2DBackpropInput(wanted, n.weights(3, 2, 5, 4), n.input("x", *given), **attrs)


def pool(n, op, shape=(1, 7, 6, 3), **attrs):
    return n.op(
        op,
        n.input("x", *shape),
        **{"ksize": (1, 3, 2, 1), "strides": (1, 2, 2, 1), "padding": "SAME", **attrs},
    )


def norm(n, x, channels, **attrs):
    statistics = [n.weights(channels) for _ in range(3)]
    return n.FusedBatchNorm(x, *statistics, n.weights(channels) + 2, is_training=False, epsilon=0.01, **attrs)


def positive(n):
    return n.Maximum(n.input("x", 2, 3), 0.25)


_BY_OP = {
    "Pull ConstGen EltwiseAdd Push": lambda n: n.Add(n.input("x", 2, 3), n.weights(2, 3)),
    "EltwiseAdd": lambda n: n.AddV2(n.input("x", UNKNOWN_DIM, 3), n.weights(3)),
    "EltwiseSub FixedReshape TensorBroadcast": lambda n: n.Sub(n.input("x", 2, 1, 3), n.input("z", 4, 1)),
    "EltwiseMul": lambda n: n.Mul(n.input("x"), n.input("z")),
    "EltwiseDiv": lambda n: n.RealDiv(n.input("z", 3), positive(n)),
    "EltwiseMax": positive,
    "EltwiseSqrt": lambda n: n.Sqrt(positive(n)),
    "EltwiseSqrt EltwiseDiv": lambda n: n.Rsqrt(positive(n)),
    "EltwiseSub EltwiseMul": lambda n: n.SquaredDifference(n.input("x", 2, 3), n.input("z", 3)),
    "ReLU ReLU6 Tanh": lambda n: n.Tanh(n.Relu(n.Relu6(n.Mul(n.input("x", 9), 9.0)))),
    "Forward": lambda n: n.Identity(n.input("x", 2)),
    "ReLU": lambda n: n.Relu(n.StopGradient(n.input("x", 2))),
    "TensorSoftmax": lambda n: n.Softmax(n.input("x", 2, 3, 4)),
    "TensorConcat": lambda n: n.ConcatV2(n.input("x", 2, 1), n.input("z", 2, 3), "x", -1, N=3),
    "TensorConstantPad": lambda n: n.Pad(n.input("x", 2, 3), [[1, 0], [2, 3]]),
    "TensorReduce": lambda n: n.Mean(n.input("x", 2, 3, 4), [-1, 0], keep_dims=True),
    "TensorReduce FixedReshape": lambda n: n.Mean(n.input("x", 2, 3, 4), 1),
    "FixedReshape": lambda n: n.ExpandDims(n.Squeeze(n.Reshape(n.input("x", 2, 6), [1, -1, 4])), -1),
    "TensorTranspose": lambda n: n.Transpose(n.input("x", 2, 3, 4), [2, 0, 1]),
    "MatrixEncode MatMul MatrixDecode": lambda n: n.MatMul(n.input("x", UNKNOWN_DIM, 3), n.weights(3, 4)),
    "BiasEncode TensorBiasAdd": lambda n: n.BiasAdd(n.input("x", 2, 4, 3), n.weights(3)),
    "FeatureEncode FilterEncode Conv2D FeatureDecode": convolution,
    "DepthwiseFilterEncode DepthwiseConv2D": lambda n: convolution(
        n, "DepthwiseConv2dNative", strides=(1, 2, 2, 1)
    ),
    "TransposedConv2D": lambda n: backprop(
        n, [1, 7, 8, 5], (1, 4, 4, 4), strides=(1, 2, 2, 1), padding="SAME"
    ),
    "MaxPool2D": lambda n: pool(n, "MaxPool"),
    "AvgPool2D": lambda n: pool(n, "AvgPool"),
}
_VARIANTS = {
    "MatMul of transposes": lambda n: n.MatMul(
        n.input("x", 3, 2), n.input("z", 4, 3), transpose_a=True, transpose_b=True
    ),
    "MatMul after a Transpose": lambda n: n.Transpose(
        n.MatMul(n.Transpose(n.input("x", 3, 2), [1, 0]), n.weights(3, 4)), [1, 0]
    ),
    "TensorBiasAdd with channels first": lambda n: n.BiasAdd(
        n.input("x", 2, 3, 4, 3), n.weights(3), data_format="NCHW"
    ),
    "Conv2D with strides": lambda n: convolution(n, strides=(1, 2, 3, 1)),
    "Conv2D with dilations": lambda n: convolution(n, dilations=(1, 2, 3, 1)),
    "Conv2D with no padding": lambda n: convolution(n, padding="VALID", strides=(1, 2, 1, 1)),
    "Conv2D with its own padding": lambda n: convolution(
        n, padding="EXPLICIT", explicit_paddings=(0, 0, 1, 2, 0, 3, 0, 0)
    ),
    "Conv2D with groups": lambda n: convolution(n, weights=(3, 2, 2, 6)),
    "Conv2D of any size": lambda n: convolution(n, shape=(UNKNOWN_DIM, UNKNOWN_DIM, UNKNOWN_DIM, 4)),
    "Conv2D with channels first": lambda n: convolution(
        n, shape=(2, 4, 7, 6), data_format="NCHW", strides=(1, 1, 2, 1)
    ),
    "Conv2D between Transposes": lambda n: n.Transpose(
        n.Conv2D(
            n.Transpose(n.input("x", 1, 4, 5, 6), [0, 2, 3, 1]),
            n.weights(3, 3, 4, 2),
            strides=ONES,
            padding="SAME",
        ),
        [0, 3, 1, 2],
    ),
    "TransposedConv2D that falls short": lambda n: backprop(
        n, [1, 8, 7, 5], (1, 3, 3, 4), strides=(1, 2, 2, 1), padding="VALID"
    ),
    "TransposedConv2D with gaps": lambda n: backprop(
        n, [1, 8, 8, 5], (1, 2, 2, 4), strides=(1, 4, 4, 1), padding="SAME"
    ),
    "MaxPool2D with channels first": lambda n: pool(
        n, "MaxPool", (1, 3, 7, 6), ksize=(1, 1, 3, 2), strides=(1, 1, 2, 2), data_format="NCHW"
    ),
    "AvgPool2D with no padding": lambda n: pool(n, "AvgPool", padding="VALID"),
    "FeatureBiasAdd from a norm": lambda n: n.Relu(norm(n, n.BiasAdd(convolution(n), n.weights(6)), 6)),
    "FeatureBiasAdd from a depthwise norm": lambda n: norm(n, convolution(n, "DepthwiseConv2dNative"), 24),
    "DepthwiseConv2D with dilations": lambda n: convolution(
        n, "DepthwiseConv2dNative", dilations=(1, 2, 2, 1)
    ),
    "EltwiseMul from a norm with channels first": lambda n: norm(
        n, n.input("x", 1, 3, 2, 3), 3, data_format="NCHW"
    ),
    "EltwiseMul that is not by channel": lambda n: n.Mul(convolution(n), n.weights(6, 1)),
    "EltwiseAdd with a second reader": lambda n: n.Add(n.Mul(y := convolution(n), n.weights(6)), y),
    "Conv2D of folded weights": lambda n: n.Conv2D(
        n.Split(3, n.input("x", 1, 4, 4, 2), num_split=1),
        n.Transpose(n.ExpandDims(n.weights(3, 2, 2), 2), [1, 2, 3, 0]),
        strides=ONES,
        padding="VALID",
    ),
}
CASES = _BY_OP | _VARIANTS
# OpenVINO cannot read these, so only TensorFlow can say what they give.
ALL_CASES = CASES | {
    "FeatureBiasAdd from a depthwise norm with uneven padding": lambda n: norm(
        n,
        convolution(
            n, "DepthwiseConv2dNative", padding="EXPLICIT", explicit_paddings=(0, 0, 2, 0, 1, 3, 0, 0)
        ),
        24,
    ),
}


def build(case):
    """The GraphDef, the ops that its canonical form must hold, and inputs for it."""
    net = Net()
    ALL_CASES[case](net)
    random = np.random.default_rng(1)
    inputs = {
        node.name: random.uniform(
            -1, 1, [5 if dim.size < 0 else dim.size for dim in node.attr[1].value.shape.dim]
        ).astype("f4")
        for node in net.nodes
        if node.op == "Placeholder"
    }
    return net.proto, set(case.split() if case in _BY_OP else case.split()[:1]), inputs
