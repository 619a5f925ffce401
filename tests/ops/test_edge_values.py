"""Each kernel either declines or gives what the runtime's own does, at the edges of every type."""

import itertools

import numpy as np
import pytest

from explorer import GraphBuilder
from explorer.dialects.onnx.types import code_of
from explorer.dialects.openvino.attributes import type_name
from explorer.ops.apply import compute
from tests.helpers.truth import run_saved

TYPES = list(map(np.dtype, ["f4", "f8", "i1", "u1", "i4", "u4", "i8"]))
OPS = {
    "onnx": (
        "Neg Abs Sign Floor Round Sqrt Exp Log Relu Clip",
        "Add Sub Mul Div Mod Pow Min Max Less Equal",
        "ReduceSum ReduceProd ReduceMax ReduceMean",
    ),
    "openvino": (
        "Abs Sign Floor Sqrt Exp ReLU",
        "Add Subtract Multiply Divide Mod FloorMod Power Minimum Less Equal",
        "ReduceSum ReduceProd ReduceMax ReduceMean",
    ),
}


def edges(dtype):
    """Of 64-bit integers, those that OpenVINO can be fed."""
    if dtype.kind == "f":
        most = float(np.finfo(np.float32).max)
        return np.array([0, 0.1, -2.5, 3, 41, 2**24 + 1, 3e9, most, np.inf, -np.inf, np.nan], dtype)
    limits = np.iinfo(np.int32 if dtype.itemsize == 8 else dtype)
    numbers = {0, 2, -3, 7, -100, 100, 70_000, 2**24 + 1, limits.min, limits.max}
    return np.array(sorted(each for each in numbers if limits.min <= each <= limits.max), dtype)


def makers(dialect):
    unary, binary, reducing = map(str.split, OPS[dialect])
    kept = {"keep_dims": True} if dialect == "openvino" else {}
    for name in unary:
        yield name, lambda b, x, y, name=name: b.op(name, x)
    for name in binary:
        yield name, lambda b, x, y, name=name: b.op(name, x, y)
    for name in reducing:
        yield name, lambda b, x, y, name=name: b.op(name, b.op("Concat", x, y, axis=1), [1], **kept)
    for to in *TYPES, np.dtype(bool):
        attrs = {"to": code_of(to)} if dialect == "onnx" else {"destination_type": type_name(to)}
        yield (
            f"to {to}",
            lambda b, x, y, attrs=attrs: b.op("Cast" if "to" in attrs else "Convert", x, **attrs),
        )


def ours(graph, x, y):
    known = dict(zip(graph.main.inputs, (x.reshape(1, 1), y.reshape(1, 1)), strict=True))
    for node in graph.order():
        if node.inputs and node.outputs:
            if (arrays := compute(graph, node, known)) is None:
                return None
            known[node.outputs[0]] = arrays[0]
    return known[graph.main.outputs[0]]


@pytest.mark.parametrize("dtype", TYPES, ids=str)
@pytest.mark.parametrize("dialect", OPS)
def test_kernels_agree_or_decline(dialect, dtype):
    compared, wrong = 0, []
    for name, make in makers(dialect):
        b = GraphBuilder(dialect)
        b.output(make(b, b.input("x", dtype, [None, 1]), b.input("y", dtype, [None, 1])), "z")
        graph, values = b.build(), edges(dtype)
        pairs = itertools.product(values, values if graph.inputs[1].consumers else values[:1])
        answered = [(x, y, found) for x, y in pairs if (found := ours(graph.ir, x, y)) is not None]
        if not answered:
            continue
        x, y, found = (np.array(each).reshape(-1, 1) for each in zip(*answered, strict=True))
        try:
            ((truth,),) = run_saved(graph, [{"x": x, "y": y}])
        except Exception:
            continue  # The runtime lacks the op for this type.
        is_float = found.dtype.kind == "f"
        same = np.isclose(found, truth, 1e-5, 1e-6, equal_nan=True) if is_float else found == truth
        wrong += [(name, *each) for each in zip(x[~same], y[~same], found[~same], truth[~same], strict=True)]
        compared += same.size
    assert not wrong
    assert compared > 50
