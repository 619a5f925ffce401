"""A model with one pattern as many times as is wanted."""

import numpy as np

import explorer


def conv_chain(layers, activation=True):
    """Convolutions with batch norms, one after another."""
    rng, b = np.random.default_rng(0), explorer.GraphBuilder("onnx", "chain")
    x = b.input("x", "f32", [1, 2, 4, 4])
    for n in range(layers):
        x = b.op("Conv", x, rng.random((2, 2, 1, 1), np.float32), name=f"layer{n}/Conv")
        x = b.op("BatchNormalization", x, *rng.random((4, 2), np.float32), name=f"layer{n}/Norm")
        x = b.op("Relu", x, name=f"layer{n}/Relu") if activation else x
    b.output(b.op("Abs", x, name="end"), "y")
    return b.build()
