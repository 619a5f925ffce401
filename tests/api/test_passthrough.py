import numpy as np
import pytest

import explorer
from explorer.api.languages import register_language

DIALECTS = pytest.mark.parametrize(("dialect", "suffix"), [("onnx", ".onnx"), ("openvino", ".xml")])
X = np.linspace(-2, 2, 8, dtype=np.float32).reshape(2, 4)


@pytest.fixture(autouse=True)
def forget_handler():
    yield
    register_language("tiling")


def tiled(dialect="onnx", declared=("n", 8), function="2"):
    """y = -tile(|x|) + concat(|x|, |x|) + tile(x)"""
    negate = "Neg" if dialect == "onnx" else "Negative"
    b = explorer.GraphBuilder(dialect)
    x = b.input("x", "f32", ["n", 4])
    size = b.op("Abs", x)
    fields = {
        "logical_type": "Tile",
        "language": "tiling",
        "function": function,
        "outputs": [("f32", declared)],
    }
    first, second = b.passthrough(size, name="first", **fields), b.passthrough(x, name="second", **fields)
    b.output(b.op("Add", b.op("Add", b.op(negate, first), b.op("Concat", size, size, axis=1)), second), "y")
    return b.build()


def infer(function, x):
    return x.dtype, [x.shape[0], x.shape[1] * int(function)]


def compute(function, x):
    return np.tile(x, int(function))


def test_inference_trusts_the_declaration():
    graph = tiled().infer_shapes()
    assert str(graph.value("y").type) == "f32[n, 8]"
    assert graph.infer_shapes({"x": [3, 4]}).value("first").shape == (3, 8)
    assert not graph.problems


def test_no_pass_touches_it_and_nothing_runs_its_text(tmp_path):
    b = explorer.GraphBuilder()
    code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    fields = {"logical_type": "Log", "language": "python", "function": code, "outputs": [("f32", [])]}
    made = [b.passthrough(1.0, **fields) for _ in range(3)]
    b.output(b.op("Add", made[0], b.op("Identity", made[1])), "y")
    session = explorer.explore(b.build())
    session.run()
    assert [node.op for node in session.graph.nodes] == ["Passthrough"] * 3 + ["Add"]
    with pytest.raises(explorer.ExplorerError, match=r"written in 'python'.*register_language"):
        session.runner.infer({})
    assert not list(tmp_path.iterdir())


def test_it_cannot_be_given_another_number_of_inputs():
    @explorer.rewrite
    def widen(match):
        if match.node.op == "Passthrough":
            match.update(*match.node.inputs, 1.0)

    with pytest.raises(explorer.ExplorerError, match="takes 1 inputs, so it cannot be given 2"):
        explorer.explore(tiled()).apply(widen)


@DIALECTS
@pytest.mark.parametrize("function", ["2", "1, 2", "", 'a < "b" &\r\n\tц '])
def test_it_saves_and_reloads_whole(dialect, suffix, function, tmp_path):
    b = explorer.GraphBuilder(dialect)
    outputs = [("f16", ["n", None, 3]), ("i64", []), ("bf16", None)]
    fields = {"logical_type": "7", "language": "true", "function": function}
    for made in b.passthrough(b.input("x", "f32", [2]), name="op", outputs=outputs, **fields):
        b.output(made)
    graph = b.build()
    graph.infer_shapes().save(tmp_path / f"model{suffix}")
    node = explorer.load(tmp_path / f"model{suffix}").node("op")
    assert (node.op, node.domain, dict(node.attrs)) == ("Passthrough", "explorer", fields)
    assert [each.declared for each in node.outputs] == [each.declared for each in graph.node("op").outputs]


def test_a_handler_infers_and_a_declaration_that_it_contradicts_is_flagged():
    vague, wrong = tiled(declared=None).infer_shapes(), tiled(declared=("n", 1)).infer_shapes()
    assert vague.value("first").shape is None
    assert not wrong.problems
    register_language("tiling", infer=infer)
    assert str(vague.infer_shapes().value("first").type) == "f32[n, 8]"
    problems = [str(each) for each in wrong.infer_shapes().problems]
    assert len(problems) == 2
    assert all(part in problems[0] for part in ("'first'", "f32[n, 1]", "f32[n, 8]"))


@DIALECTS
def test_a_handler_computes_between_parts_of_the_graph(dialect, suffix):
    register_language("tiling", compute=compute)
    with explorer.Runner(tiled(dialect)) as runner:
        for x in X, X[:1]:
            np.testing.assert_allclose(runner.infer({"x": x})["y"], np.tile(x, 2))


def test_steps_around_it_are_verified_only_with_a_handler():
    @explorer.rewrite("Abs(x)")
    def spoil(match, x):
        return match.op("Relu", x)

    @explorer.rewrite("Neg(x)")
    def flip(match, x):
        return match.op("Abs", x)

    session = explorer.explore(tiled(), pipeline=[spoil, flip])
    session.run()
    assert session.verify().verdict == "undecided"
    register_language("tiling", infer=infer, compute=compute)
    assert session.verify().verdict == "different"


def test_a_handler_that_fails_or_disagrees_is_named():
    register_language("tiling", infer=infer, compute=compute)
    assert "refused by the handler for 'tiling' (ValueError" in str(
        tiled(function="x").infer_shapes().problems[0]
    )
    for function, why in ("x", "'first' failed: ValueError"), ("3", r"declares 'first' as f32\[n, 8\]"):
        with (
            explorer.Runner(tiled(function=function)) as runner,
            pytest.raises(explorer.ExplorerError, match=why),
        ):
            runner.infer({"x": X})
