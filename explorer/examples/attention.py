"""A model whose time and rounding are worth asking about."""

from explorer.api.builder import GraphBuilder
from explorer.api.graph import Graph
from explorer.examples.weights import Weights

_WIDTH = 32


def tiny_encoder(layers: int = 3, seed: int = 0) -> Graph:
    """ONNX: layers of attention with no softmax, which take `x`, tokens×32, and give `y` of the same shape.

    Its norms are spelt out op by op. The variance in the second has been left as the output `debug`.
    """
    b, w = GraphBuilder("onnx", "tiny_encoder"), Weights(seed)
    x, variances = b.input("x", "f32", ["tokens", _WIDTH]), []
    for layer in range(layers):
        with b.scope(f"layer.{layer}"):
            with b.scope("projection"):
                query, key, value = (
                    b.op("MatMul", x, w.normal(_WIDTH, _WIDTH, scale=0.2), name=name)
                    for name in ("query", "key", "value")
                )
            with b.scope("attention"):
                scores = b.op("MatMul", query, b.op("Transpose", key, perm=[1, 0]), name="scores")
                x = b.op("Add", b.op("MatMul", scores, value, name="mix"), x)
            with b.scope("norm"):
                x = b.op("Sub", x, b.op("ReduceMean", x, [-1], name="mean"))
                variance = b.op("ReduceMean", b.op("Pow", x, 2.0, name="square"), [-1], name="variance")
                variances.append(variance)
                x = b.op("Div", x, b.op("Sqrt", b.op("Add", variance, 1e-5)))
                x = b.op("Add", b.op("Mul", x, w.positive(_WIDTH)), w.normal(_WIDTH, scale=0.05))
    b.output(x, "y", "f32", ["tokens", _WIDTH])
    for variance in variances[1:2]:
        b.output(variance, "debug", "f32", ["tokens", 1])
    return b.build()
