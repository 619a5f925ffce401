"""An image classifier as a TensorFlow graph."""

from dataclasses import replace
from typing import Any

import numpy as np

from explorer.api.graph import Graph
from explorer.examples.weights import Weights


def tensorflow_net(seed: int = 0) -> Graph:
    """A frozen NHWC classifier with name scopes, all of whose ops have a canonical form.

    It takes `image`, 1×16×16×3, and gives `scores`, 1×10.
    """
    # Late: importing the examples must stay quick.
    from explorer.dialects.tensorflow.attributes import write_attribute
    from explorer.dialects.tensorflow.messages import messages
    from explorer.dialects.tensorflow.reader import read_object
    from explorer.ir.tensor import Tensor
    from explorer.ir.types import Shape

    graph_def, w, f32 = messages.GraphDef(versions={"producer": 27}), Weights(seed), np.dtype(np.float32)

    def op(kind: str, name: str, *inputs: str, **attrs: Any) -> str:
        node = graph_def.node.add(name=name, op=kind, input=inputs)
        for key, value in ({"T": f32, **attrs} if inputs else attrs).items():
            write_attribute(node.attr.add(key=key).value, value)
        return name

    def constant(name: str, data: Any) -> str:
        tensor = Tensor.of(data, np.dtype(np.int32) if isinstance(data, list) else f32)
        return op("Const", name, dtype=tensor.dtype, value=tensor)

    def variable(name: str, data: Any) -> str:
        """Freezing leaves a variable as a Const behind an Identity."""
        return op("Identity", f"{name}/read", constant(name, data))

    x = op("Placeholder", "image", dtype=f32, shape=Shape([1, 16, 16, 3]))
    x = op("Sub", "normalize/sub", x, constant("normalize/mean", 0.5))
    for scope, before, after in ("block1", 3, 8), ("block2", 8, 16):
        kernel = variable(f"{scope}/conv/kernel", w.normal(3, 3, before, after))
        x = op("Conv2D", f"{scope}/conv/Conv2D", x, kernel, strides=(1, 1, 1, 1), padding="SAME")
        statistics = w.positive(after), w.normal(after), w.normal(after), w.positive(after)
        names = (f"{scope}/norm/{name}" for name in ("gamma", "beta", "mean", "variance"))
        x = op(
            "FusedBatchNorm",
            f"{scope}/norm/FusedBatchNorm",
            x,
            *map(variable, names, statistics),
            is_training=False,
        )
        x = op("Relu", f"{scope}/Relu", x)
        x = op("MaxPool", f"{scope}/MaxPool", x, ksize=(1, 3, 3, 1), strides=(1, 2, 2, 1), padding="SAME")
    x = op("Mean", "head/Mean", x, constant("head/Mean/axes", [1, 2]))
    x = op("Reshape", "head/Reshape", x, constant("head/Reshape/shape", [-1, 16]))
    x = op("MatMul", "head/dense/MatMul", x, variable("head/dense/kernel", w.normal(16, 10)))
    op("Softmax", "scores", op("BiasAdd", "head/dense/BiasAdd", x, variable("head/dense/bias", w.normal(10))))
    graph = read_object(graph_def)
    return Graph(replace(graph, header=graph.header._replace(name="tensorflow_net")))
