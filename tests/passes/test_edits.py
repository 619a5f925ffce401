"""Edits give the numbers that numpy expects, on the real runtimes, and their scripts repeat them."""

import random

import numpy as np
import onnx
import pytest

import explorer
from explorer import ExplorerError, GraphBuilder, examples
from explorer.cli import main
from explorer.ir.validate import validate
from tests.helpers.passes import normal, ops
from tests.helpers.truth import run_file

SUFFIXES = {"onnx": ".onnx", "openvino": ".xml"}
X, W, B = normal(2, 4), normal(4, 6), normal(6)
SUM = X @ W + B


def softmax(x, axis=1):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def stored(builder, dialect, folder):
    """As exporters leave it, with a type on every tensor."""
    builder.build().infer_shapes().save(path := folder / f"model{SUFFIXES[dialect]}")
    return explorer.explore(path, pipeline=[])


@pytest.fixture(params=SUFFIXES)
def session(request, tmp_path):
    b, is_onnx = GraphBuilder(request.param, "net"), request.param == "onnx"
    flags = {} if is_onnx else {"transpose_a": False, "transpose_b": False}
    x = b.op("MatMul", b.input("x", "f32", [2, 4]), b.constant(W, "weight"), name="product", **flags)
    x = b.op("Relu", b.op("Add", x, b.constant(B, "bias"), name="sum"), name="relu")
    b.output(b.op("Softmax" if is_onnx else "SoftMax", x, axis=1, name="softmax"), "scores")
    return stored(b, request.param, tmp_path)


@pytest.fixture
def results(tmp_path):
    def run(session, **feed):
        session.graph.save(path := tmp_path / f"edited{SUFFIXES[session.graph.dialect]}")
        if path.suffix == ".onnx":
            onnx.checker.check_model(path, full_check=True)
        saved = explorer.load(path)
        assert not saved.infer_shapes().problems
        return dict(zip([each.name for each in saved.outputs], run_file(path, [feed])[0], strict=True))

    return run


def assert_gives(found, **wanted):
    assert list(found) == list(wanted)
    for name, array in wanted.items():
        np.testing.assert_allclose(found[name], array, atol=1e-5)


RELU = np.maximum(SUM, 0)
CASES = {
    "rename": (
        [("rename", {"names": {"scores": "y", "weight": "w", "softmax": "last"}})],
        {"y": softmax(RELU)},
    ),
    "swap names": (
        [("rename", {"names": {"scores": "weight", "weight": "scores"}})],
        {"weight": softmax(RELU)},
    ),
    "add": ([("add_outputs", {"names": ["sum"]})], {"scores": softmax(RELU), "sum": SUM}),
    "reorder": (
        [("add_outputs", {"names": "sum"}), ("reorder_outputs", {"names": ["sum"]})],
        {"sum": SUM, "scores": softmax(RELU)},
    ),
    "remove": (
        [("add_outputs", {"names": ["sum"]}), ("remove_outputs", {"names": ["scores"]})],
        {"sum": SUM},
    ),
    "cut": ([("cut", {"outputs": ["relu"]})], {"relu": RELU}),
    "remove node": ([("remove_node", {"node": "relu"})], {"scores": softmax(SUM)}),
    "remove last node": ([("remove_node", {"node": "softmax"})], {"scores": RELU}),
    "insert": (
        [("insert_node", {"tensor": "sum", "op": "Add", "operands": [1.0], "reader": "relu"})],
        {"scores": softmax(np.maximum(SUM + 1, 0))},
    ),
    "insert last": ([("insert_node", {"tensor": "scores", "op": "Sqrt"})], {"scores": softmax(RELU) ** 0.5}),
    "reconnect": (
        [("reconnect", {"node": "softmax", "input": 0, "tensor": "sum"})],
        {"scores": softmax(SUM)},
    ),
    "attribute": (
        [("set_attribute", {"node": "softmax", "attribute": "axis", "value": 0})],
        {"scores": softmax(RELU, 0)},
    ),
    "fewer classes": (
        [
            ("set_constant", {"tensor": "weight", "data": W[:, :3]}),
            ("set_constant", {"tensor": "bias", "data": B[:3]}),
        ],
        {"scores": softmax(RELU[:, :3])},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_each_edit_gives_the_expected_numbers_and_its_script_repeats_it(session, results, case):
    edits, wanted = CASES[case]
    for name, options in edits:
        session.apply(name, **options)
    assert_gives(results(session, x=X), **wanted)
    assert [value.shape for value in session.graph.outputs] == [each.shape for each in wanted.values()]
    exec(session.to_python(), scope := {})
    assert scope["session"].graph.to_text() == session.graph.to_text()


def test_a_cut_starts_at_any_tensor(session, results):
    session.apply("cut", inputs=["product"], outputs=[session.graph.value("relu")])
    assert ops(session.graph) == ["Add", "Relu"]
    assert_gives(results(session, product=X @ W), relu=RELU)


def test_an_input_changes_its_name_type_and_shape(session, results):
    session.apply("set_input", name="x", dtype="i32", shape=["n", 4])
    cast = (
        ("Cast", {"to": "f32"})
        if session.graph.dialect == "onnx"
        else ("Convert", {"destination_type": "f32"})
    )
    session.apply("insert_node", tensor="x", op=cast[0], attributes=cast[1])
    session.apply("rename", names={"x": "counts"})
    counts = np.arange(12, dtype=np.int32).reshape(3, 4) % 3
    assert_gives(results(session, counts=counts), scores=softmax(np.maximum(counts @ W + B, 0)))


def test_a_constant_comes_from_a_file_in_its_own_type(session, results, tmp_path):
    np.save(tmp_path / "bias.npy", np.zeros(6))
    session.apply("set_constant", tensor="bias", data=tmp_path / "bias.npy")
    assert session.graph.value("bias").dtype == np.float32
    assert_gives(results(session, x=X), scores=softmax(np.maximum(X @ W, 0)))


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("rename", {"names": {"scors": "y"}}, "did you mean 'scores'"),
        ("rename", {"names": {"scores": "sum"}}, "another tensor is named 'sum'"),
        ("rename", {"names": ["scores"]}, "is a dict"),
        ("rename", {"name": {}}, "did you mean 'names'"),
        ("remove_outputs", {"names": ["scores"]}, "no output left"),
        ("cut", {"inputs": ["relu"], "outputs": ["sum"]}, "do not depend on 'relu'"),
        ("remove_node", {"node": "rleu"}, "did you mean 'relu'"),
        ("insert_node", {"tensor": "sum", "op": "Sigmod"}, "did you mean 'Sigmoid'"),
        ("reconnect", {"node": "sum", "input": 0, "tensor": "relu"}, "cycle"),
        ("reconnect", {"node": "sum", "input": 7, "tensor": "x"}, "inputs 0 to 1"),
        ("set_attribute", {"node": "softmax", "attribute": "axs", "value": 0}, "did you mean 'axis'"),
        ("set_attribute", {"node": "softmax", "attribute": "axis", "value": "last"}, "is a whole number"),
        ("set_attribute", {"node": "softmax", "attribute": "axis", "value": 0.5}, "is a whole number"),
        ("set_attribute", {"node": "softmax", "attribute": "axis"}, "needs `value`"),
        ("set_constant", {"tensor": "wieght", "data": W}, "did you mean 'weight'"),
        ("set_constant", {"tensor": "bias", "data": ["a"]}, "is f32"),
        ("set_constant", {"tensor": "sum", "data": W}, "is no constant"),
        ("set_input", {"name": "x", "dtype": "f33"}, "not an element type"),
        ("set_batch", {"size": 1.5}, "a number from 1 up"),
    ],
)
def test_a_slip_is_named_and_changes_nothing(session, name, options, message):
    before = session.graph
    with pytest.raises(ExplorerError, match=message):
        session.apply(name, **options)
    assert session.graph is before and len(session.steps) == 1


@pytest.mark.parametrize("seed", range(4))
def test_random_edits_undos_and_branches_equal_their_script(session, seed):
    dice = random.Random(seed)
    for turn in range(40):
        if not session.graph.nodes:
            session.undo()
        node = dice.choice(session.graph.nodes)
        tensors = [value.name for each in session.graph.nodes for value in (*each.inputs, *each.outputs)]
        one, other = dice.choices(tensors, k=2)
        name, options = dice.choice(
            [
                ("rename", {"names": {one: f"name{turn}"}}),
                ("add_outputs", {"names": [one]}),
                ("remove_outputs", {"names": [one]}),
                ("cut", {"inputs": [one]}),
                ("remove_node", {"node": node}),
                ("insert_node", {"tensor": one, "op": "Add", "operands": [np.float32(turn)]}),
                ("reconnect", {"node": node, "input": 0, "tensor": other}),
                ("set_constant", {"tensor": "bias", "data": normal(dice.choice([1, 6]), seed=turn)}),
                ("set_batch", {"size": dice.choice(["N", 3])}),
                ("undo", {}),
                ("switch", {"branch": dice.randrange(len(session.branches))}),
            ]
        )
        try:
            getattr(session, name)(**options) if name in ("undo", "switch") else session.apply(
                name, **options
            )
        except ExplorerError as error:
            assert isinstance(error.__cause__, ExplorerError) and "invalid graph" not in str(error)
        validate(session.graph.ir)
    exec(session.to_python(), scope := {})
    assert scope["session"].graph.to_text() == session.graph.to_text()


def test_verify_starts_afresh_after_edits(session):
    session.apply("rename", names={"x": "features"})
    session.apply("set_constant", tensor="weight", data=W[:, :3])
    session.apply("set_constant", tensor="bias", data=B[:3])
    session.apply("eliminate_dead_code")
    assert [each.verdict for each in session.verify({"x": X}).steps] == [*["baseline"] * 4, "equal"]


def test_a_cut_keeps_what_writes_a_variable(tmp_path):
    session = explorer.explore(examples.accumulator(), pipeline=[])
    session.apply("insert_node", tensor="sum", op="Sqrt")
    session.apply("cut", outputs=["sum_before"])
    session.graph.save(path := tmp_path / "cut.xml")
    ones = {"x": np.ones((1, 4), np.float32)}
    assert [each[0][0, 0] for each in run_file(path, [ones, ones])] == [1, 2]


def test_a_broken_model_shows_its_conflict_and_is_not_saved(session, tmp_path):
    session.apply("set_constant", tensor="weight", data=W[:, :3])
    assert "Add 'sum'" in str(session.graph.problems[0])
    assert "; 1 conflict" in repr(session.steps[-1])
    path = tmp_path / f"broken{SUFFIXES[session.graph.dialect]}"
    with pytest.raises(ExplorerError, match="would refuse it: Add 'sum'"):
        session.graph.save(path)
    assert not path.exists()
    session.graph.save(path, check=False)
    again = explorer.explore(path, pipeline=[])
    again.apply("rename", names={"x": "y"}).graph.save(path)  # It came that way.
    assert explorer.load(path).inputs[0].name == "y"


def test_a_clash_of_element_types_is_not_saved(session, tmp_path):
    session.apply("set_constant", tensor="weight", data=np.ones((4, 6)), dtype="i32")
    with pytest.raises(ExplorerError, match=r"would refuse it: (MatMul|Add)"):
        session.graph.save(tmp_path / f"broken{SUFFIXES[session.graph.dialect]}")


def test_the_runtime_judges_what_no_schema_can(session, tmp_path):
    path, is_onnx = tmp_path / f"new{SUFFIXES[session.graph.dialect]}", session.graph.dialect == "onnx"
    op, attribute, word = (
        ("Einsum", "equation", "ab->ba") if is_onnx else ("Gelu", "approximation_mode", "ERF")
    )
    session.apply("insert_node", tensor="scores", op=op, attributes={attribute: word}, name="new")
    session.graph.save(path)
    session.apply("set_attribute", node="new", attribute=attribute, value="???")
    with pytest.raises(ExplorerError, match=f"would refuse it: .*{op} 'new'"):
        session.graph.save(path)


def test_a_conflict_in_a_node_that_the_runtime_drops_is_saved(session, results):
    session.apply("insert_node", tensor="sum", op="Add", operands=[normal(5)], reader="relu")
    session.apply("reconnect", node="relu", input=0, tensor="sum")
    assert session.graph.problems
    if session.graph.dialect == "onnx":  # It runs unread nodes too.
        with pytest.raises(ExplorerError, match="would refuse it: Add"):
            results(session, x=X)
    else:
        session.graph.save(path := session.graph.ir.header.path.with_name("unread.xml"))
        np.testing.assert_allclose(run_file(path, [{"x": X}])[0][0], softmax(RELU), atol=1e-5)


def test_saving_updates_the_types_that_any_pass_left_stale(tmp_path, results):
    b = GraphBuilder("onnx", "net")
    b.output(b.op("Relu", b.op("MatMul", b.input("x", "f32", [2, 4]), b.constant(W, "weight"))), "y")
    session = stored(b, "onnx", tmp_path)

    def fewer_classes(model):
        model.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(W[:, :3], "weight"))

    session.apply(fewer_classes)
    assert_gives(results(session, x=X), y=np.maximum(X @ W[:, :3], 0))


@pytest.mark.parametrize("dialect", SUFFIXES)
@pytest.mark.parametrize("size", ["N", 3])
def test_a_static_model_takes_another_batch(dialect, size, tmp_path, results):
    b, flags = GraphBuilder(dialect, "net"), {} if dialect == "onnx" else {"special_zero": False}

    def turned(x, *order):
        return b.op("Transpose", x, perm=order) if dialect == "onnx" else b.op("Transpose", x, list(order))

    x = turned(b.input("x", "f32", [1, 5, 6]), 1, 0, 2)
    for target in [5, 6], [5, 1, 6], [5, 2, 3]:  # As attention merges the batch with positions, then heads.
        x = b.op("Tanh", b.op("Reshape", x, target, **flags))
    x = b.op("Reshape", turned(x, 1, 0, 2), [1, -1], **flags)
    b.output(x, "y")
    session, data = stored(b, dialect, tmp_path), normal(3, 5, 6)
    singles = np.concatenate([results(session, x=each[None])["y"] for each in data])
    assert not session.apply("set_batch", size=size).declined
    assert_gives(results(session, x=data), y=singles)


def test_an_edit_shows_only_the_types_that_it_changed():
    b = GraphBuilder("onnx", "net")
    b.output(b.op("Relu", b.op("Tanh", b.op("Abs", b.input("x", "f32", [2, 4])), name="tanh")), "y")
    assert not explorer.explore(b.build(), pipeline=[]).apply("remove_node", node="tanh").diff.retyped


def test_the_script_holds_a_large_array_as_it_was_given(session, results):
    weight = np.asfortranarray(normal(4, 3000))
    session.apply("cut", outputs=["product"])
    session.apply("set_constant", tensor="weight", data=(given := weight.copy("F")))
    given[:] = 0
    exec(session.to_python(), scope := {})
    assert_gives(results(scope["session"], x=X), product=X @ weight)


def test_the_command_takes_options_and_shapes(session, tmp_path):
    source, out = session.graph.ir.header.path, tmp_path / f"out{SUFFIXES[session.graph.dialect]}"
    passes = "rename(names={'scores': y}),add_outputs,fold_constants(max_growth=0)"
    options = ["--passes", passes, "--set", "add_outputs.names=sum", "--input", "x=5,4", "-o", str(out)]
    assert main(["run", str(source), *options]) == 0
    assert [(each.name, each.shape) for each in explorer.load(out).outputs] == [
        ("y", (5, 6)),
        ("sum", (5, 6)),
    ]


def test_the_command_verifies_the_default_pipeline_on_given_inputs(session, tmp_path):
    np.savez(tmp_path / "data.npz", x=X)
    assert main(["run", str(session.graph.ir.header.path), "--inputs", str(tmp_path / "data.npz")]) == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--input", "y=1,4"], "no input named 'y'"),
        (["--inputs", "absent.npz"], "absent.npz"),
        (["--set", "fold_constant.max_growth=0"], "did you mean 'fold_constants'"),
        (["--set", "fold_constants.max_growth=big"], "is a number"),
        (["--passes", "fold_constants(growth=1)"], "did you mean 'max_growth'"),
        (["--passes", "fold_constants,remove_node"], "needs `node`"),
        (["--passes", "rename(names="], "cannot read"),
    ],
)
def test_the_command_checks_before_any_pass_runs(session, options, message, capsys, monkeypatch):
    monkeypatch.setattr(explorer.Session, "run", lambda _: pytest.fail("it ran"))
    assert main(["run", str(session.graph.ir.header.path), *options]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("command", [["run", "a.onnx"], ["diff", "a.onnx", "b.onnx"]])
def test_input_is_not_short_for_inputs(command, capsys):
    with pytest.raises(SystemExit):
        main([*command, "--input", "data.npz"])
    assert "--input" in capsys.readouterr().err
