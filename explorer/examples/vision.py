"""An image classifier."""

from explorer.api.builder import GraphBuilder
from explorer.api.graph import Graph
from explorer.examples.weights import Weights


def conv_net(seed: int = 0) -> Graph:
    """An ONNX classifier as an exporter leaves it, with work for most passes.

    It takes `image`, batch×3×32×32, and gives `scores`, batch×10.
    """
    b, w = GraphBuilder("onnx", "conv_net"), Weights(seed)
    x = b.input("image", "f32", ["batch", 3, 32, 32])
    with b.scope("normalize"):
        x = b.op("Mul", b.op("Sub", x, 0.5), b.op("Div", 1.0, b.op("Sqrt", 0.25)))
    for block, (before, after) in enumerate([(3, 8), (8, 16)], 1):
        with b.scope(f"block{block}"):
            x = b.op("Pad", x, [0, 0, 1, 1, 0, 0, 1, 1])
            x = b.op("Conv", x, b.constant(w.normal(after, before, 3, 3), "weight"), kernel_shape=[3, 3])
            statistics = w.positive(after), w.normal(after), w.normal(after), w.positive(after)
            named = map(b.constant, statistics, ("scale", "bias", "mean", "variance"))
            x = b.op("Relu", b.op("BatchNormalization", x, *named))
            x = b.op("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    with b.scope("head"):
        b.op("ReduceMean", x, name="debug_mean")  # Nothing reads it.
        batch = b.op("Gather", b.op("Shape", x), [0])
        x = b.op("Reshape", b.op("Dropout", x), b.op("Concat", batch, [16 * 8 * 8], axis=0))
        x = b.op("MatMul", b.op("Identity", x), b.constant(w.normal(16 * 8 * 8, 10, scale=0.02), "weight"))
        x = b.op("Softmax", b.op("Add", x, b.constant(w.normal(10), "bias")), axis=-1)
    b.output(x, "scores", "f32", ["batch", 10])
    return b.build()
