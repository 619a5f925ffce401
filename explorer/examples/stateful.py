"""Models that remember."""

import numpy as np

from explorer.api.builder import GraphBuilder, Port
from explorer.api.graph import Graph
from explorer.examples.weights import Weights

_VOCABULARY, _HEADS, _HEAD_SIZE = 32, 2, 8
_HIDDEN = _HEADS * _HEAD_SIZE


def accumulator(opset: int = 6) -> Graph:
    """OpenVINO: adds each `x`, 1×4, to the variable `total`, and gives the running `sum`."""
    b = GraphBuilder("openvino", "accumulator")
    x = b.input("x", "f32", [1, 4])
    total = b.read_value("total", np.zeros((1, 4), np.float32), dtype="f32", shape=[1, 4], opset=opset)
    total = b.op("Add", total, x)
    b.assign("total", total, opset=opset)
    b.output(total, "sum")
    return b.build()


def tiny_decoder(stateful: bool = True, layers: int = 2, seed: int = 0) -> Graph:
    """OpenVINO: a language model that takes one `token`, 1×1, and gives `logits` over 32 words.

    Keys and values are cached in variables. Without `stateful` the caches are the inputs `past.N.key` and
    `past.N.value`, and the outputs `present.N.key` and `present.N.value`.
    """
    b, w = GraphBuilder("openvino", "tiny_decoder"), Weights(seed)

    scale = 0.3 * min(1, 2 / max(layers, 1)) ** 0.5  # Nothing normalises, so a deep one would overflow.

    def linear(name: str, x: Port, before: int = _HIDDEN, after: int = _HIDDEN) -> Port:
        weight = b.constant(w.normal(before, after, scale=scale), f"{name}.weight")
        product: Port = b.op("MatMul", x, weight, name=name, transpose_a=False, transpose_b=False)
        return product

    def heads(name: str, x: Port) -> Port:
        split = b.op("Reshape", linear(name, x), [0, 0, _HEADS, _HEAD_SIZE], special_zero=True)
        turned: Port = b.op("Transpose", split, [0, 2, 1, 3])
        return turned

    presents: dict[str, Port] = {}

    def cached(name: str, new: Port) -> Port:
        shape = [1, _HEADS, None, _HEAD_SIZE]
        past = (
            b.read_value(name, dtype="f32", shape=shape)
            if stateful
            else b.input(f"past.{name}", "f32", shape)
        )
        presents[name] = b.op("Concat", past, new, axis=2)
        if stateful:
            b.assign(name, presents[name])
        return presents[name]

    token = b.input("token", "i64", [1, 1])
    x = b.op(
        "Gather",
        b.constant(w.normal(_VOCABULARY, _HIDDEN, scale=1), "table"),
        token,
        0,
        name="embed",
        batch_dims=0,
    )
    for layer in range(layers):
        with b.scope(f"layers.{layer}/attention"):
            query = heads("query", x)
            key, value = cached(f"{layer}.key", heads("key", x)), cached(f"{layer}.value", heads("value", x))
            scores = b.op("MatMul", query, key, name="scores", transpose_a=False, transpose_b=True)
            scores = b.op("SoftMax", b.op("Divide", scores, b.op("Sqrt", float(_HEAD_SIZE))), axis=-1)
            mixed = b.op("MatMul", scores, value, name="mix", transpose_a=False, transpose_b=False)
            mixed = b.op(
                "Reshape", b.op("Transpose", mixed, [0, 2, 1, 3]), [0, 0, _HIDDEN], special_zero=True
            )
            x = b.op("Add", x, linear("out", mixed))
        with b.scope(f"layers.{layer}/mlp"):
            hidden = b.op("Tanh", linear("up", x, after=2 * _HIDDEN))
            x = b.op("Add", x, linear("down", hidden, before=2 * _HIDDEN))
    b.output(linear("unembed", x, after=_VOCABULARY), "logits")
    if not stateful:
        for name, present in presents.items():
            b.output(present, f"present.{name}")
    return b.build()
