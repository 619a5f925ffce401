"""Whole models that several tests use."""

import numpy as np
from flatbuffers import flexbuffers

from tests.dialects.tflite.cases import RELU, TANH, i, lstm
from tests.dialects.tflite.models import Model, grid, table

LAYERS, WIDTH = 4, 16
BATCH = np.random.default_rng(0).uniform(-1, 1, (32, WIDTH)).astype("f4")
SPARSE = np.float32([[1, 0, 2, 3], [0, 4, 0, 0], [0, 0, 5, 0], [0, 0, 0, 6]])


def layer_weights():
    return np.random.default_rng(1).normal(0, 0.35, (LAYERS, WIDTH, WIDTH)).astype("f4")


def layer_name(index):
    return f"net/dense_{index}/Relu;net/dense_{index}/BiasAdd"


def dense(g, x, weights, bias, out):
    return g.op(
        "FULLY_CONNECTED", x, weights, bias, out=out, options="FullyConnected", fused_activation_function=RELU
    )


def float_net():
    g = Model().main
    x = g.input("x", [-1, WIDTH])
    for index, weights in enumerate(layer_weights()):
        out = g.tensor("y" if index == LAYERS - 1 else layer_name(index), [-1, WIDTH])
        x = dense(g, x, g.constant(weights, f"w{index}"), None, out)
    return g.output(x)


def int8_net(integer_ports=False, scales=None, weight_scales=None):
    """As the converter makes it. The last two give, by layer, factors by which a scale is wrong."""
    g, real = Model().main, BATCH
    codes = {"shape": [-1, WIDTH], "dtype": "i1", "quantization": grid(1 / 127)}
    if integer_ports:
        x = g.input("x", **codes)
    else:
        x = g.op("QUANTIZE", g.input("x", [-1, WIDTH]), out=g.tensor("tfl.quantize", **codes))
    for index, weights in enumerate(layer_weights()):
        real, step = np.maximum(real @ weights.T, 0), abs(weights).max(1) / 127
        stated = grid(step * (weight_scales or {}).get(index, 1))
        held = g.constant(np.rint(weights / step[:, None]).astype("i1"), f"w{index}", quantization=stated)
        name = layer_name(index) if index < LAYERS - 1 else "y" if integer_ports else "y1"
        scale = real.max() / 255 * (scales or {}).get(index, 1)
        x = dense(g, x, held, None, g.tensor(name, [-1, WIDTH], "i1", quantization=grid(scale, -128)))
    return g.output(x if integer_ports else g.op("DEQUANTIZE", x, out=g.tensor("y", [-1, WIDTH]), version=2))


def recurrent():
    g = Model().main
    states = [g.tensor(name, [1, 4], is_variable=True) for name in ("hidden", "cell")]
    how = {"options": "UnidirectionalSequenceLSTM", "fused_activation_function": TANH}
    y = g.tensor("y", [1, 2, 4])
    return g.output(
        g.op("UNIDIRECTIONAL_SEQUENCE_LSTM", g.input("x", [1, 2, 3]), *lstm(), *states, out=y, **how)
    )


def handle(g, name):
    return g.op("VAR_HANDLE", out=g.tensor(name, [], "resource"), options="VarHandle", shared_name=name)


def accumulator():
    """`total` starts as ones, and two assignments make it (total + x) / 2. `reset` is a second signature."""
    model = Model()
    g, reset, once = model.main, model.subgraph("reset"), model.subgraph("NoOp")
    once.op("ASSIGN_VARIABLE", handle(once, "total"), once.op("FILL", i(3), np.float32(1)), out=[])
    for each in g, reset:
        each.op("CALL_ONCE", out=[], options="CallOnce", init_subgraph_index=once.index)
    total = handle(g, "total")

    def read(name):
        return g.op("READ_VARIABLE", total, out=g.tensor(name, [3]))

    g.op("ASSIGN_VARIABLE", total, g.op("ADD", read("before"), g.input("step_x:0", [3])), out=[])
    g.op("ASSIGN_VARIABLE", total, g.op("MUL", read("between"), np.float32(0.5)), out=[])
    g.output(read("after"))
    x = reset.input("reset_x:0", [3])
    reset.op("ASSIGN_VARIABLE", handle(reset, "total"), x, out=[])
    reset.output(reset.op("NEG", x, out=reset.tensor("negated", [3])))
    return model.sign("step", g, ["x"], ["total_now"]).sign("reset", reset, ["x"], ["minus"])


def flow():
    """Doubles the rows of x twice in a loop, and then takes a branch. Both branches are one composite."""
    model = Model()
    g, (cond, body, branch, inner) = (
        model.main,
        map(model.subgraph, ("cond", "body", "branch", "square.impl")),
    )
    count, rows = ([each.input("count", [], "i4"), each.input("rows", [-1, 3])] for each in (cond, body))
    cond.output(cond.op("LESS", count[0], np.int32(2), out=cond.tensor(dtype="?")))
    more = body.op("CONCATENATION", rows[1], rows[1], options="Concatenation")
    body.output(body.op("ADD", rows[0], np.int32(1), out=body.tensor(dtype="i4")), more)
    inner.output(inner.op("SQUARE", inner.input("arg", [-1, 3])))
    attributes = bytes(flexbuffers.Dumps({"power": 2, "name": "twice"}))
    composite = {
        "name": "my.square",
        "decomposition_subgraph_index": inner.index,
        "composite_attributes": attributes,
    }
    branch.output(
        branch.op(
            "STABLEHLO_COMPOSITE", branch.input("arg", [-1, 3]), options="StableHLOComposite", **composite
        )
    )
    ends = [g.tensor("turns", [], "i4"), g.tensor("grown", [-1, 3])]
    x = g.input("x", [1, 3])
    g.op("WHILE", np.int32(0), x, out=ends, options="While", cond_subgraph_index=1, body_subgraph_index=2)
    both = {"then_subgraph_index": branch.index, "else_subgraph_index": branch.index}
    return g.output(ends[1], g.op("IF", g.input("flag", [], "?"), x, out=g.tensor("y"), options="If", **both))


def sparse(kind="Uint8Vector", dtype="u1"):
    """SPARSE in blocks of 2×2, of which one is empty."""

    def vector(*numbers):
        return table(kind, values=np.array(numbers, dtype))

    code = ["Int32Vector", "Uint16Vector", "Uint8Vector"].index(kind) + 1
    two = table("DimensionMetadata", dense_size=2)
    listed = table(
        "DimensionMetadata",
        format=1,
        array_segments_type=code,
        array_segments=vector(0, 2, 3),
        array_indices_type=code,
        array_indices=vector(0, 1, 1),
    )
    how = table(
        "SparsityParameters",
        traversal_order=i(0, 1, 2, 3),
        block_map=i(0, 1),
        dim_metadata=[two, listed, two, two],
    )
    g, data = Model().main, np.float32([1, 0, 0, 4, 2, 3, 0, 0, 5, 0, 0, 6]).tobytes()
    weights = g.op("DENSIFY", g.tensor("w", [4, 4], data=data, sparsity=how))
    return g.output(g.op("ADD", g.input("x", [4]), weights, out=g.tensor("y")))


CODES = np.random.default_rng(2).integers(-8, 8, (4, 64))
BLOCK_SCALES = np.float16([[0.5, 1], [2, 0.25], [1, 1], [4, 0.5]])


def blockwise():
    g, nibbles = Model().main, (CODES.reshape(-1, 2) & 15).astype("u1")
    blocks = table("BlockwiseQuantization", slots={0: g.constant(BLOCK_SCALES, "scales"), 1: -1, 2: 32})
    how = table("QuantizationParameters", details_type=2, details=blocks)
    weights = g.tensor(
        "w", CODES.shape, "int4", (nibbles[:, 0] | nibbles[:, 1] << 4).tobytes(), quantization=how
    )
    return g.output(
        g.op("FULLY_CONNECTED", g.input("x", [1, 64]), weights, None, out=g.tensor("y"), version=12)
    )


def lookup():
    """A hash table from words to numbers, which is filled once."""
    model = Model()
    g, once = model.main, model.subgraph("NoOp")

    def words(each):
        out = each.tensor("table", [1], "resource")
        return each.op("HASHTABLE", out=out, options="Hashtable", table_id=1, key_dtype=5, value_dtype=4)

    once.op("HASHTABLE_IMPORT", words(once), np.array(["a", "é"], object), np.int64([7, 9]), out=[])
    g.op("CALL_ONCE", out=[], options="CallOnce", init_subgraph_index=1)
    y = g.tensor("y", [3], "i8")
    return g.output(g.op("HASHTABLE_FIND", words(g), g.input("x", [3], object), np.int64([-1]), out=y))
