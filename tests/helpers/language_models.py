"""A decoder as exporters write one, whose names say nothing of what its inputs and sizes are."""

import numpy as np

import explorer

HEADS, HEAD, WORDS = 3, 4, 50
WIDTH = HEADS * HEAD


def onnx_decoder(layers=2, name=lambda input_name, axis: None):
    """`a` masks, `b` holds the tokens and `c` their positions. `k0`, `v0` and so on are the caches."""
    b, rng = explorer.GraphBuilder("onnx", "decoder"), np.random.default_rng(0)

    def given(input_name, dtype, shape):
        sizes = [size or name(input_name, axis) for axis, size in enumerate(shape)]
        return b.input(input_name, dtype, sizes)

    def weight(*shape):
        return rng.normal(size=shape).astype(np.float32) / 4

    def heads(x):
        split = b.op("Reshape", b.op("MatMul", x, weight(WIDTH, WIDTH)), [0, 0, HEADS, HEAD])
        return b.op("Transpose", split, perm=[0, 2, 1, 3])

    mask, tokens, positions = (given(each, "i64", [None, None]) for each in "abc")
    x = b.op(
        "Add", b.op("Gather", weight(WORDS, WIDTH), tokens), b.op("Gather", weight(20, WIDTH), positions)
    )
    bias = b.op("Unsqueeze", b.op("Log", b.op("Cast", mask, to=1)), [1, 2])
    for layer in range(layers):
        grown = {}
        for kind in "kv":
            past = given(f"{kind}{layer}", "f32", [None, HEADS, None, HEAD])
            grown[kind] = b.op("Concat", past, heads(x), axis=2)
            b.output(grown[kind], f"new_{kind}{layer}")
        scores = b.op("MatMul", heads(x), b.op("Transpose", grown["k"], perm=[0, 1, 3, 2]))
        mixed = b.op("MatMul", b.op("Softmax", b.op("Add", scores, bias), axis=-1), grown["v"])
        x = b.op("Reshape", b.op("Transpose", mixed, perm=[0, 2, 1, 3]), [0, 0, WIDTH])
    b.output(x, "y")
    return b.build()


def stateful_decoder():
    """In OpenVINO, with the mask `a` gathered to fit, so that no op ties its length to that of the keys."""
    b, rng = explorer.GraphBuilder("openvino", "decoder"), np.random.default_rng(0)
    mask, tokens = (b.input(each, "i64", [None, None]) for each in "ab")
    beams = b.input("c", "i32", [None])
    x = b.op("Gather", rng.normal(size=(WORDS, WIDTH)).astype(np.float32), tokens, 0, batch_dims=0)
    new = b.op("Transpose", b.op("Reshape", x, [0, 0, HEADS, HEAD], special_zero=True), [0, 2, 1, 3])
    past = b.read_value("memory", dtype="f32", shape=[None, HEADS, None, HEAD])
    keys = b.op("Concat", b.op("Gather", past, beams, 0, batch_dims=0), new, axis=2, name="keys")
    b.assign("memory", keys)
    length = b.op("Gather", b.op("ShapeOf", keys, output_type="i64"), 2, 0, batch_dims=0)
    fitted = b.op("Gather", mask, b.op("Range", 0, length, 1, output_type="i64"), 1, batch_dims=0)
    allowed = b.op("Unsqueeze", b.op("Convert", fitted, destination_type="boolean"), [1, 2])
    b.output(b.op("ScaledDotProductAttention", new, keys, keys, allowed, causal=False), "y")
    return b.build()
