"""A Paddle program that is still in training mode."""

from typing import Any

from explorer.api.builder import GraphBuilder, Port
from explorer.api.graph import Graph
from explorer.examples.weights import Weights


def paddle_net(seed: int = 0) -> Graph:
    """A classifier on which `is_test`, both dropout modes, conv + batch norm and fc fusion all act.

    It takes `image`, batch×3×8×8, and gives `scores`, batch×10.
    """
    b, w = GraphBuilder("paddle", "paddle_net"), Weights(seed)

    def dropout(x: Port, share: float, mode: str) -> Port:
        result: Port = b.op("dropout", x, dropout_prob=share, dropout_implementation=mode, is_test=False)
        return result

    def dense(x: Port, before: int, after: int) -> Port:
        x = b.op("mul", x, b.constant(w.normal(before, after), "weight"), x_num_col_dims=1, y_num_col_dims=1)
        result: Port = b.op("elementwise_add", x, b.constant(w.normal(after), "bias"), axis=1)
        return result

    layout: dict[str, Any] = {"padding_algorithm": "EXPLICIT", "data_format": "NCHW"}
    x = b.input("image", "f32", ["batch", 3, 8, 8])
    with b.scope("features"):
        kernel = b.constant(w.normal(4, 3, 3, 3), "weight")
        x = b.op("conv2d", x, kernel, strides=[1, 1], paddings=[1, 1], dilations=[1, 1], groups=1, **layout)
        statistics = w.positive(4), w.normal(4), w.normal(4), w.positive(4)
        named = map(b.constant, statistics, ("scale", "bias", "mean", "variance"))
        x = b.op("batch_norm", x, *named, epsilon=1e-5, data_layout="NCHW", is_test=False)
        window = {"ksize": [8, 8], "strides": [8, 8], "paddings": [0, 0], **layout}
        window |= {"global_pooling": False, "adaptive": False, "ceil_mode": False, "exclusive": True}
        x = b.op("pool2d", b.op("relu", x), pooling_type="max", **window)
        x = dropout(x, 0.25, "upscale_in_train")
    with b.scope("hidden"):
        x = dropout(b.op("relu", dense(x, 4, 16)), 0.5, "downgrade_in_infer")
    with b.scope("head"):
        x = b.op("softmax", dense(x, 16, 10), axis=-1)
    b.output(x, "scores", "f32", ["batch", 10])
    return b.build()
