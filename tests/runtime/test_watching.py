"""Tensors inside the branch that an If takes can be watched, and watching changes no result."""

import numpy as np
import onnxruntime
import pytest
from onnx import parser

import explorer
from explorer import ExplorerError, Runner
from tests.dialects.openvino.models import CORE

NESTED = """<ir_version: 8, opset_import: ["": 17]> g (float[2] x, bool c) => (float[2] y) {
    r = Relu(x)
    o = If(c) <
        then_branch = a () => (float[2] a) <float[2] w = {2, 3}> { t = Mul(r, w)  a = Neg(t) },
        else_branch = b () => (float[2] b) {
            t = Add(r, r)  s = ReduceSum<keepdims = 0>(t)  k = Constant<value = float {5}>()  d = Less(s, k)
            b = If(d) <then_branch = e () => (float[2] e) { deep = Mul(t, t)  e = Neg(deep) },
                       else_branch = f () => (float[2] f) { f = Identity(t) }> }>
    y = Abs(o) }"""


@pytest.fixture(params=["onnx", "openvino"])
def nested(request):
    model = parser.parse_model(NESTED)
    if request.param == "onnx":
        return explorer.load(model)
    return explorer.load(CORE.read_model(model.SerializeToString()))


def test_a_name_means_the_value_in_the_branch_that_is_taken(nested):
    runner = Runner(nested)
    for condition, names, expected in [
        (True, ["t", "o"], {"y": [2, 0], "t": [2, 0], "o": [-2, 0]}),
        (False, ["deep", "r"], {"y": [4, 0], "deep": [4, 0], "r": [1, 0]}),
    ] * 2:
        found = runner.infer({"x": [1, -1], "c": condition}, watch=names)
        assert {name: array.tolist() for name, array in found.items()} == expected
    twin = "t" if nested.dialect == "onnx" else "y"  # OpenVINO renames the second.
    assert runner.infer({"x": [7, 1], "c": False}, watch=twin)[twin].tolist() == [14, 2]
    with pytest.raises(ExplorerError, match="'deep' is in a branch that these inputs do not take"):
        runner.infer({"x": [7, 1], "c": False}, watch="deep")
    assert len(runner.history) == 5


def test_watching_leaves_the_outputs_as_they_are_and_says_what_it_changed():
    model = parser.parse_model("""<ir_version: 8, opset_import: ["": 17]> g (float16[1] x) => (float16[1] y)
        { square = Mul(x, x)  wide = Cast<to = 1>(square)  root = Sqrt(wide)  y = Cast<to = 10>(root) }""")
    inputs = {"x": np.float16([300])}
    (expected,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)
    with pytest.warns(UserWarning, match="moves the output 'y' by inf"):
        found = Runner(model, optimize=True).infer(inputs, watch=["square", "wide", "root"])
    assert found["y"] == expected == 300 and found["square"] == np.inf
