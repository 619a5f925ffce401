"""Small Paddle programs, written out by hand in both forms."""

import json

import numpy as np

from explorer.dialects.paddle.legacy.attributes import AttrType, encode
from explorer.dialects.paddle.parameters import parameter_chunks
from explorer.dialects.paddle.schema import messages
from explorer.ir.tensor import Tensor

X = np.linspace(-1, 2, 8, dtype=np.float32).reshape(2, 4)
WEIGHT = np.arange(16, dtype=np.float32).reshape(4, 4) / 16 - 0.4
BIAS = np.array([0.5, -0.5, 0.25, 0], np.float32)
CODES = {"bool": 0, "i64": 3, "f32": 5}


def variable(name, dtype="f32", dims=(-1, 4), persistable=False):
    stored = {"type": 7, "dense_tensor": {"tensor": {"data_type": CODES[dtype], "dims": dims}}}
    return messages.VarDesc(name=name, type=stored, persistable=persistable)


def special(name, kind):
    return messages.VarDesc(name=name, type={"type": kind}, persistable=kind in (9, 10))


def op(name, inputs, outputs, sub_block=None, **attrs):
    def slots(listed):
        return [{"parameter": slot, "arguments": names.split()} for slot, names in listed.items()]

    written = [encode(key, value) for key, value in attrs.items()]
    if sub_block is not None:
        written.append(messages.OpDesc.Attr(name="sub_block", type=AttrType.BLOCK, block_idx=sub_block))
    return messages.OpDesc(type=name, inputs=slots(inputs), outputs=slots(outputs), attrs=written)


def scale(source, target, factor, bias=0.0):
    return op("scale", {"X": source}, {"Out": target}, scale=factor, bias=bias, bias_after_scale=True)


def save_parameters(path):
    tensors = {"w": Tensor.of(WEIGHT), "b": Tensor.of(BIAS)}
    path.with_suffix(".pdiparams").write_bytes(b"".join(parameter_chunks(tensors)))


def legacy(path, variables, ops, *bodies):
    """A program from `x` to `y` with the parameters `w` and `b`. A body is (parent, variables, ops)."""
    declared = [special("feed", 9), special("fetch", 10), variable("x"), variable("y"), *variables]
    declared += [variable("w", dims=(4, 4), persistable=True), variable("b", dims=(4,), persistable=True)]
    ops = [
        op("feed", {"X": "feed"}, {"Out": "x"}, col=0),
        *ops,
        op("fetch", {"X": "y"}, {"Out": "fetch"}, col=0),
    ]
    program = messages.ProgramDesc(version={"version": 2006002})
    for index, (parent, own, listed) in enumerate([(-1, declared, ops), *bodies]):
        program.blocks.add(idx=index, parent_idx=parent, vars=own, ops=listed)
    path.write_bytes(program.SerializeToString())
    save_parameters(path)
    return path


def dense(source, target, spare):
    return [
        op("matmul_v2", {"X": source, "Y": "w"}, {"Out": spare}, trans_x=False, trans_y=False),
        op("elementwise_add", {"X": spare, "Y": "b"}, {"Out": target}, axis=-1),
    ]


def in_place(path):
    """y = x + 1, keep = y through a dropout, y = 3y, y = y + keep"""
    mode = {"is_test": True, "dropout_prob": 0.5, "dropout_implementation": "upscale_in_train"}
    ops = [
        scale("x", "y", 1.0, 1.0),
        op("dropout", {"X": "y"}, {"Out": "keep"}, **mode),
        scale("y", "y", 3.0),
        op("elementwise_add", {"X": "y", "Y": "keep"}, {"Out": "y"}, axis=-1),
    ]
    return legacy(path, [variable("keep")], ops)


def in_place_truth(x):
    return (x + 1) * 4


def counter(path):
    """y = x @ w + b, and then b is doubled for the next run."""
    return legacy(path, [variable("product")], [*dense("x", "y", "product"), scale("b", "b", 2.0)])


def loop(path):
    """Three times: y = y @ w + b, and y is halved if its mean is then positive."""

    def fill(name, value, dtype):
        return op("fill_constant", {}, {"Out": name}, shape=(1,), value=value, dtype=CODES[dtype])

    test = op("less_than", {"X": "i", "Y": "limit"}, {"Out": "go"}, axis=-1)
    reads = {"X": "y w b zero i limit", "Condition": "go"}
    main = [
        fill("i", 0.0, "i64"),
        fill("limit", 3.0, "i64"),
        fill("zero", 0.0, "f32"),
        test,
        scale("x", "y", 1.0),
    ]
    main.append(op("while", reads, {"Out": "go y i", "StepScopes": "steps"}, 1, is_test=False))
    body = [
        *dense("y", "y", "product"),
        op("reduce_mean", {"X": "y"}, {"Out": "mean"}, dim=(0, 1), keep_dim=False, reduce_all=True),
        op("greater_than", {"X": "mean", "Y": "zero"}, {"Out": "high"}, axis=-1),
        op(
            "conditional_block",
            {"Cond": "high", "Input": "y"},
            {"Out": "y", "Scope": "scope"},
            2,
            is_scalar_condition=True,
        ),
        op("increment", {"X": "i"}, {"Out": "i"}, step=1.0),
        test,
    ]
    counters = [variable("i", "i64", [1]), variable("limit", "i64", [1]), variable("go", "bool", [1])]
    inner = [
        variable("product"),
        variable("mean", dims=()),
        variable("high", "bool", [1]),
        special("scope", 11),
    ]
    variables = [*counters, variable("zero", dims=[1]), special("steps", 11)]
    return legacy(path, variables, main, (0, inner, body), (1, [], [scale("y", "y", 0.5)]))


def loop_truth(x):
    for _ in range(3):
        x = x @ WEIGHT + BIAS
        x = x / 2 if x.mean() > 0 else x
    return x


def pir_document(counting=False):
    """y = dropout(x @ w + b) in training mode; where its maximum is positive, it is rectified in place.

    If `counting`, b is then doubled in place.
    """

    def result(number, dims=(-1, 4), dtype="f32"):
        return {
            "%": number,
            "TT": {"#": "0.t_dtensor", "D": [{"#": f"0.t_{dtype}"}, list(dims), "NCHW", [], 0]},
        }

    def node(name, inputs, results, /, **attrs):
        listed = [{"AT": {"#": tag, "D": value}, "N": key} for key, (tag, value) in attrs.items()]
        return {"#": name, "A": listed, "I": [{"%": each} for each in inputs], "O": results, "OA": []}

    def parameter(name, made):
        return {"#": "p", "A": [0, 1, 1, name], "DA": [], "O": made, "OA": [1, 0, 1], "QA": []}

    def region(index, ops):
        return {"#": f"region_{index}", "blocks": [{"#": f"block_{index}", "args": [], "ops": ops}]}

    def full(number, value):
        attrs = {"shape": ("1.a_intarray", [1]), "value": ("0.a_f64", value), "dtype": f32, "place": place}
        return node("1.full", [], [result(number, [1])], **attrs)

    off, f32, place = ("0.a_bool", False), ("1.a_dtype", "float32"), ("1.a_place", [1, 0, ""])
    mode = {
        "is_test": off,
        "mode": ("0.a_str", "downgrade_in_infer"),
        "seed": ("0.a_i32", 0),
        "fix_seed": off,
    }
    end = node("2.yield", [], [])
    branches = [region(1, [node("1.relu_", [7], [result(13)]), end]), region(2, [end])]
    ops = [
        parameter("b", result(1, [4])),
        parameter("w", result(2, [4, 4])),
        node(
            "1.data",
            [],
            [result(3)],
            name=("0.a_str", "x"),
            shape=("1.a_intarray", [-1, 4]),
            dtype=f32,
            place=place,
        ),
        node("1.matmul", [3, 2], [result(4)], transpose_x=off, transpose_y=off),
        node("1.add", [4, 1], [result(5)]),
        full(6, 0.25),
        node("1.dropout", [5, 0, 6], [result(7), result(8, dtype="ui8")], **mode),
        node(
            "1.full_int_array",
            [],
            [result(9, [0], "i64")],
            value=("0.a_array", []),
            dtype=("1.a_dtype", "int64"),
            place=place,
        ),
        node("1.max", [7, 9], [result(10, [])], keepdim=off),
        full(11, 0.0),
        node("1.greater_than", [10, 11], [result(12, [1], "bool")]),
        node("1.if", [12], []) | {"regions": branches},
        node("1.fetch", [7], [result(14)], name=("0.a_str", "y"), col=("0.a_i32", 0)),
    ]
    if counting:
        ops[-1:-1] = [node("1.add_", [1, 1], [result(14, [4])])]
        ops[-1]["O"] = [result(15)]
    return {
        "base_code": {"magic": "pir", "trainable": True, "version": 1},
        "program": {"regions": [region(0, ops)]},
    }


def pir(path, document=None):
    path.write_text(json.dumps(document or pir_document()))
    save_parameters(path)
    return path


def pir_counter(path):
    return pir(path, pir_document(counting=True))


def pir_truth(x, bias=BIAS):
    y = (x @ WEIGHT + bias) * 0.75
    return np.maximum(y, 0) if y.max() > 0 else y
