"""A symbol put in the place of a fixed size, which some node has baked in."""

import numpy as np
import pytest

import explorer
from explorer.dialects.onnx.writer import to_proto
from tests.helpers.freak_graphs import runnable
from tests.helpers.shape_truth import parsed


def constant(name, *shape):
    return f"{name}_shape = Constant<value_ints={list(shape)}>()  {name} = ConstantOfShape({name}_shape)"


BAKED = {
    "Reshape": (1, "to = Constant<value_ints=[1, 24]>()  y = Reshape(x, to)"),
    "MatMul": (
        1, f"to = Constant<value_ints=[1, -1]>()  f = Reshape(x, to)"
        f" {constant('w', 24, 5)}  y = MatMul(f, w)"
    ),
    "Resize": (
        1,
        "at = Constant<value_ints=[1]>()  u = Unsqueeze(x, at)  to = Constant<value_ints=[1, 1, 8, 12]>()"
        ' y = Resize<mode="linear">(u, "", "", to)',
    ),
    "Concat": (1, f"{constant('token', 1, 1, 6)}  y = Concat<axis=1>(token, x)"),
    "Squeeze": (1, "first = Constant<value_ints=[0]>()  y = Squeeze(x, first)"),
    "Add": (4, f"{constant('bias', 4, 4, 6)}  y = Add(x, bias)"),
    "Split": (4, "sizes = Constant<value_ints=[1, 3]>()  y, rest = Split(x, sizes)"),
    "LSTM": (
        1,
        f"{constant('w', 1, 8, 6)}  {constant('r', 1, 8, 2)}  {constant('h', 1, 1, 2)}"
        ' t = Transpose<perm=[1, 0, 2]>(x)  y = LSTM<hidden_size=2>(t, w, r, "", "", h)',
    ),
}  # fmt: skip


def model_of(batch, body):
    model = parsed(f"g (float[{batch}, 4, 6] x) => (float y) {{ {body} }}")
    model.graph.output[0].type.tensor_type.ClearField("shape")
    return model


@pytest.mark.parametrize("asked", ["N", -1, "1..8"])
@pytest.mark.parametrize("op", BAKED)
def test_the_node_that_forces_the_size_is_named(op, asked):
    graph = explorer.load(model_of(*BAKED[op])).infer_shapes({"x": [asked, 4, 6]})
    (problem,) = graph.problems
    assert problem.message.startswith(op)
    assert f"forces {graph.inputs[0].shape[0]} to be {BAKED[op][0]}" in problem.message
    with pytest.raises(Exception, match=op):
        runnable(to_proto(graph.ir))({"x": np.ones((2, 4, 6), "f")})
    assert not graph.infer_shapes({"x": None}).problems


def test_the_problem_lasts_through_passes():
    session = explorer.explore(
        model_of(1, "to = Constant<value_ints=[1, 24]>()  i = Identity(x)  y = Reshape(i, to)")
    )
    session.apply("infer_shapes", inputs={"x": ["N", 4, 6]})
    assert "forces N to be 1" in session.run().graph.problems[0].message


@pytest.mark.parametrize(
    "body",
    [
        "to = Constant<value_ints=[-1, 24]>()  y = Reshape(x, to)",
        f"{constant('bias', 1, 4, 6)}  y = Add(x, bias)",
        """n = Shape<end=1>(x)  one = Constant<value_ints=[1]>()  c = Equal(n, one)
           y = If(c) <then_branch = a () => (float[?, ?, ?] o) { to = Constant<value_ints=[1, 4, 6]>()
           o = Reshape(x, to) }, else_branch = b () => (float[?, ?, ?] p) { p = Relu(x) }>""",
    ],
)
def test_a_model_that_takes_any_batch_has_no_problem(body):
    graph = explorer.load(model_of(1, body)).infer_shapes({"x": ["N", 4, 6]})
    assert not graph.problems
    runnable(to_proto(graph.ir))({"x": np.ones((2, 4, 6), "f")})


def test_two_sizes_that_must_agree_are_not_forced():
    model = parsed("g (float[1, 2] a, float[1, 3] b) => (float[1, 5] y) { y = Concat<axis=1>(a, b) }")
    assert not explorer.load(model).infer_shapes({"a": ["N", 2], "b": ["M", 3]}).problems
    assert "forces N to be 1" in explorer.load(model).infer_shapes({"a": ["N", 2]}).problems[0].message
