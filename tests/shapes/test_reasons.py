"""A gap in our rules is never presented as a dependence on data."""

import pytest

import explorer
from tests.helpers.shape_truth import parsed


def reason(body):
    model = parsed(f"g (float[n, 4] x, int64[2] given) => (float[] y) {{ {body} }}")
    return repr(explorer.load(model).infer_shapes().why("y"))


@pytest.mark.parametrize(
    "sizes",
    ["to = Abs(given)", "f = Cast<to=1>(given)  e = Erf(f)  to = Cast<to=7>(e)", "to = Add(size, given)"],
)
def test_sizes_that_come_from_the_data(sizes):
    assert "known only at run time" in reason(f"size = Shape(x)  {sizes}  y = ConstantOfShape(to)")


@pytest.mark.parametrize(
    ("sizes", "op"),
    [
        ("f = Cast<to=1>(size)  e = Erf(f)  to = Cast<to=7>(e)", "Erf"),
        ("first = Constant<value_ints=[0]>()  to = ScatterElements(size, first, first)", "ScatterElements"),
        (
            "m = vendor.Measure(x)  k = Constant<value_ints=[2]>()  r = Reshape(m, k)  to = Cast<to=7>(r)",
            "Measure",
        ),
    ],
)
def test_sizes_that_inference_does_not_follow(sizes, op):
    text = reason(f"size = Shape(x)  {sizes}  y = ConstantOfShape(to)")
    assert f"does not follow through {op}" in text and "run time" not in text


def test_a_gap_inside_a_body_is_named():
    text = reason("""c = Constant<value=bool {1}>()  y = If(c) <
        then_branch = a () => (float[] o) { o = vendor.Magic(x) },
        else_branch = b () => (float[] p) { p = Relu(x) }>""")
    assert "Magic" in text and "branch taken" not in text
