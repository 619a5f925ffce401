import pytest

from explorer.shapes.infer import infer
from explorer.support.errors import ExplorerError
from tests.helpers.shape_truth import inferred, type_of

MODEL = """g (float[batch, seq] x, float[batch, "seq + 1"] mask, float[1, 3] fixed) => (float[1, 3] y)
        <float[batch, 8] made> {
    y = Relu(fixed)  joined = Concat<axis=1>(x, mask)  made = vendor.Thing(x) }"""


@pytest.mark.parametrize("shape", [[2, "n"], (2, "n"), "2,n", " [2, n] ", "2×n", "(2, 'n')"])
def test_a_size_given_to_a_symbol_holds_wherever_it_stands(shape):
    graph = inferred(MODEL, {"x": shape})
    assert [type_of(graph, name) for name in ("mask", "joined", "made")] == [
        "f32[2, n + 1]",
        "f32[2, 2*n + 1]",
        "f32[2, 8]",
    ]


def test_stored_shapes_are_set_aside():
    graph = inferred(MODEL, {"fixed": "5x3"})
    assert (type_of(graph, "y"), graph.problems) == ("f32[5, 3]", ())
    assert repr(graph.find_value("fixed").declared) == "f32[1, 3]"


def test_requests_persist_and_can_be_edited_or_withdrawn():
    graph = infer(infer(inferred(MODEL, {"x": [2, None]}), {"fixed": [-1, "1..4"]}))
    assert (type_of(graph, "x"), type_of(graph, "y")) == ("f32[2, seq]", "f32[fixed_0, fixed_1]")
    assert type_of(infer(graph, {"x": [3, 4]}), "joined") == "f32[3, 9]"
    assert type_of(infer(graph, {"x": None}), "joined") == "f32[batch, 2*seq + 1]"


def test_a_conflict_goes_when_its_cause_does():
    broken = inferred(MODEL, {"x": [2, 4], "mask": [3, 5]})
    assert len(broken.problems) == 1
    assert not infer(broken, {"mask": [2, 5]}).problems


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"nope": [1]}, "no input named 'nope'; its inputs: x, mask, fixed"),
        ({"x": [1, -2]}, "input 'x' has the dim -2"),
        ({"x": [1.5]}, "dim 1.5"),
        ({"x": "1,,3"}, "dim ''"),
        ({"x": "1 3"}, "dim '1 3'"),
        ({"x": "8..2"}, "dim '8..2'"),
        ({"x": 3}, "must be a list"),
        ([1, 2], "must map"),
    ],
)
def test_a_bad_request_is_refused_clearly(inputs, message):
    with pytest.raises(ExplorerError, match=message):
        inferred(MODEL, inputs)
