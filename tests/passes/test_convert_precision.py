"""Converted models are judged as saved, on the real runtime, with nothing of our simulation."""

import numpy as np
import onnx
import pytest

import explorer
from benchmarks.half_precision import truly_rounded, worst_error
from explorer import ExplorerError, GraphBuilder, Runner
from explorer.cli import main
from tests.helpers.half import binary, cast, cast_pairs, loop_of, parsed
from tests.helpers.passes import normal
from tests.helpers.random_graphs import random_graph
from tests.helpers.truth import run_saved

both = pytest.mark.parametrize("dialect", ["onnx", "openvino"])
X = {"x": 300 * normal(4, 64)}


def normed(dialect):
    """A layer, a root mean square whose squares overflow, and a layer. Its casts do nothing, as in T5."""
    b = GraphBuilder(dialect)
    hidden = b.op(
        "MatMul", b.input("x", "f32", [None, 64]), b.constant(normal(64, 64) / 8, "w1"), name="first"
    )
    wide = cast(b, dialect, hidden, "f32")
    square = binary(b, dialect, "Mul", wide, wide, name="square")
    mean = b.op("ReduceMean", square, [1], name="mean", **({} if dialect == "onnx" else {"keep_dims": True}))
    unit = binary(b, dialect, "Div", wide, b.op("Sqrt", mean, name="root"), name="scale")
    b.output(b.op("MatMul", cast(b, dialect, unit, "f32"), normal(64, 64, seed=1), name="last"), "y")
    return b.build()


def converted(model, inputs, **options):
    session = explorer.explore(model, pipeline=[])
    session.apply("convert_precision", inputs=inputs, **options)
    assert not cast_pairs(session.graph) and not session.graph.problems
    return session


def staying(session):
    nodes = session.graph.ir.nodes
    rewrites = session.ir.current.rewrites
    return {nodes[each.matched[0]].name: each.reason for each in rewrites if "stays in f32" in each.reason}


def saved_error(session, feeds, tmp_path):
    expected = run_saved(session.steps[0].graph, feeds)
    if session.graph.dialect != "onnx":  # Its CPU computes in f32, so this shows only that the file is sound.
        return worst_error(run_saved(session.graph, feeds), expected)
    session.graph.save(path := tmp_path / "half.onnx")
    onnx.checker.check_model(path, full_check=True)
    return worst_error(truly_rounded(path, feeds), expected)


@both
def test_only_what_overflows_stays_and_says_why(dialect, tmp_path):
    session = converted(normed(dialect), X)
    reasons = staying(session)
    assert list(reasons) == ["square", "mean", "root"]
    assert "its result 'square' reaches" in reasons["square"] and "65,504" in reasons["square"]
    assert "its input 'mean' reaches" in reasons["root"]
    graph = session.graph
    assert graph.value("w1").dtype == graph.value("first").dtype == np.float16
    assert [each.dtype for each in (*graph.inputs, *graph.outputs)] == [np.float32] * 2
    assert [each.name for each in (*graph.inputs, *graph.outputs)] == ["x", "y"]
    assert sum(node.op in ("Cast", "Convert") for node in graph.nodes) == 4
    assert 1e-5 < saved_error(session, [X], tmp_path) < 2e-3
    for precision in None, "f16":  # What was kept is not rounded after all.
        assert 1e-4 < session.errors(X, precision=precision).tensors["y"] < 2e-3


def test_nodes_that_stay_for_one_reason_are_one_pattern():
    model = parsed("""g (float[2] x) => (float[2] y) {
        a = Mul(x, x) b = Sqrt(a) c = Add(b, b) d = Mul(c, c) e = Sqrt(d) y = Log(e) }""")
    patterns = converted(model, {"x": np.float32([3, 900])}).steps[1].patterns
    assert [each.count for each in patterns if "stays" in each.reason] == [2, 2]


def test_the_judge_sees_what_onnxruntime_hides(tmp_path):
    model = parsed("g (float16[1] x) => (float16[1] y) { s = Mul(x, x) y = Sqrt(s) }")
    onnx.save(model, tmp_path / "m.onnx")
    assert truly_rounded(tmp_path / "m.onnx", [{"x": np.float16([300])}]) == [[np.inf]]


def test_openvino_is_told_which_layers_to_leave(tmp_path):
    import openvino

    converted(normed("openvino"), X).graph.save(tmp_path / "m.xml")
    layers = openvino.Core().read_model(tmp_path / "m.xml").get_ops()
    marked = {
        each.get_friendly_name()
        for each in layers
        if any("precis" in key.lower() for key in each.get_rt_info())
    }
    assert {"square", "mean", "root"} <= marked and marked.isdisjoint({"first", "last", "scale"})


@both
def test_cancellation_is_found_though_nothing_overflows(dialect, tmp_path):
    b, x = GraphBuilder(dialect), {"x": normal(64)}
    value = b.input("x", "f32", [64])
    for index in range(12):
        value = b.op("Sin", value)
        if index == 7:
            value = binary(b, dialect, "Add", value, np.float32(1000.3), name="up")
            value = binary(b, dialect, "Sub", value, np.float32(1000), name="down")
    b.output(value, "y")
    session = converted(b.build(), x)
    assert list(staying(session)) == ["up", "down"] and "the error would be" in staying(session)["up"]
    assert saved_error(session, [x], tmp_path) < 1e-2


def test_what_vanishes_stays_and_a_harmless_overflow_does_not(tmp_path):
    model = parsed("""g (float[8] x) => (float[8] y) <float tiny = {1e-10}, float vast = {3e4}> {
        [down] a = Mul(x, tiny) [up] b = Div(a, tiny) c = Mul(x, vast) d = Tanh(c) y = Add(b, d) }""")
    x = {"x": 4 + normal(8)}
    session = converted(model, x)
    assert list(staying(session)) == ["down", "up"] and "is 0 in f16" in staying(session)["up"]
    assert saved_error(session, [x], tmp_path) < 1e-3


def test_a_mask_is_clamped_and_keeps_nothing(tmp_path):
    model = parsed("""g (float[3] x, float[3] hidden) => (float[3] y) <float low = {-3.4e38}> {
        m = Mul(hidden, low) n = Shape(x) f = ConstantOfShape<value = float[1] {-3e38}>(n) k = Mul(f, hidden)
        r = Add(x, m) s = Max(r, k) t = Add(s, m) y = Softmax(t) }""")
    inputs = {"x": np.float32([1, 2, 3]), "hidden": np.float32([0, 0, 1])}
    session = converted(model, inputs)
    assert not staying(session) and session.graph.value("low").constant == -65504
    assert saved_error(session, [inputs], tmp_path) < 1e-3


@both
def test_a_loop_keeps_what_overflows_inside_it(dialect, tmp_path):
    x = {"x": np.float32([1, 254])}
    session = converted(loop_of(dialect, "f32"), x)
    assert sorted(staying(session)) == ["root", "square"]
    assert session.runner.infer(x)["y"].tolist() == [5, 258]
    assert saved_error(session, [x], tmp_path) == 0


def test_branches_share_their_weights_and_an_untried_one_is_named(tmp_path):
    model = parsed("""g (float[2] x, bool c) => (float[2] y) <float[2] w = {0.1, 0.2}> {
        y = If(c) <then_branch = t () => (float[2] p) {
                       [square] s = Mul(x, x) [root] r = Sqrt(s) p = Mul(r, w) },
                   else_branch = e () => (float[2] q) { q = Add(x, w) }> }""")
    feeds = [{"x": np.float32([3, 300]), "c": np.array(each)} for each in (True, False)]
    session = converted(model, feeds)
    assert list(staying(session)) == ["square", "root"] and not session.steps[1].declined
    assert session.graph.value("w").dtype == np.float16 and saved_error(session, feeds, tmp_path) < 1e-3
    (doubt,) = converted(model, feeds[1]).steps[1].declined
    assert "no input takes its then_branch" in doubt.reason


def test_functions_are_converted_too(tmp_path):
    model = parsed("""g (float[2] x) => (float[2] y) { z = local.Length(x) y = Sin(z) }
        <domain: "local", opset_import: ["": 18]> Length (a) => (b) { s = Mul(a, a) b = Sqrt(s) }""")
    x = {"x": np.float32([3, 300])}
    session = converted(model, x)
    assert session.graph.value("z").dtype == np.float32 and saved_error(session, [x], tmp_path) < 1e-3


def test_a_variable_is_narrowed_unless_it_outgrows_the_type():
    b = GraphBuilder("openvino")
    total = binary(
        b, "openvino", "Add", b.read_value("sum", np.zeros(2, np.float32)), b.input("x", "f32", [2])
    )
    b.assign("sum", total)
    b.output(b.op("Sin", b.op("Log", total)), "y")
    for count, dtype in (1, np.float16), (3, np.float32):
        feeds = [{"x": np.float32([2, 30000])}] * count
        session = converted(b.build(), feeds)
        session.runner.infer(feeds[0])
        assert session.runner.state["sum"].dtype == dtype
        assert saved_error(session, feeds, None) < 1e-2


def test_sizes_stay_if_other_sizes_would_go_wrong(tmp_path):
    model = parsed("""g (float[N] x) => (float[M] y) <float one = {1}> {
        s = Shape(x) f = Cast<to = 1>(s) [size] m = Mul(f, one) n = Cast<to = 7>(m)
        r = Reshape(x, n) y = Sin(r) }""")
    session = converted(model, {"x": normal(4)})
    assert "sizes" in staying(session)["size"]
    assert saved_error(session, [{"x": normal(2049)}], tmp_path) < 1e-3


def test_random_draws_are_replayed():
    model = parsed("g (float[64] x) => (float[64] y) { [draw] n = RandomNormalLike(x) y = Add(x, n) }")
    assert list(staying(converted(model, {"x": normal(64)}))) == ["draw"]


@both
def test_bf16_holds_a_tolerance_that_it_would_miss_as_a_whole(dialect):
    b, x = GraphBuilder(dialect), {"x": normal(8, 32)}
    value = b.input("x", "f32", [8, 32])
    for seed in range(6):
        value = b.op("Tanh", b.op("MatMul", value, normal(32, 32, seed=seed) / 4))
    b.output(value, "y")
    graph = b.build()
    assert explorer.explore(graph).errors(x, precision="bf16").tensors["y"] > 6e-3
    session = converted(graph, x, dtype="bf16", tolerance=6e-3)
    assert 0 < len(staying(session)) < 12 and 2e-3 < session.errors(x).tensors["y"] <= 6e-3


@pytest.mark.parametrize("seed", range(12))
def test_random_graphs_stay_valid_and_within_the_tolerance(seed, tmp_path):
    model, feeds = random_graph(seed)
    session = converted(model, feeds, tolerance=2e-3)
    assert saved_error(session, feeds, tmp_path) <= 2e-3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"inputs": {"x": normal(4, 3)}}, "'x' has shape"),
        ({"inputs": {"z": normal(4, 64)}}, "no input named 'z'"),
        ({"inputs": []}, "empty"),
        ({"inputs": X, "tolerance": 1e-7}, "tolerance of 1e-07 cannot be met in f16"),
        ({"inputs": X, "tolerance": 0}, "cannot be met"),
        ({"inputs": X, "tolerance": -1}, "tolerance is a relative error"),
        ({"inputs": X, "dtype": "i8"}, "dtype is 'f16' or 'bf16'"),
    ],
)
def test_a_refusal_leaves_the_session_as_it_was(options, message):
    session = explorer.explore(normed("onnx"), pipeline=[])
    graph = session.graph
    with pytest.raises(ExplorerError, match=message):
        session.apply("convert_precision", **options)
    assert session.graph is graph and len(session.steps) == len(session.branches) == 1


def test_every_rewrite_leaves_a_model_that_runs_and_converting_again_changes_nothing():
    session = converted(normed("onnx"), X)
    assert not session.apply("convert_precision", inputs=X).diff
    session.goto(0)
    for _ in session.steps[1].rewrites:
        assert np.isfinite(Runner(session.step_rewrite().graph).infer(X)["y"]).all()


@pytest.mark.parametrize("rows", [4, 4000])
def test_the_script_repeats_it(rows, tmp_path):
    normed("onnx").save(tmp_path / "m.onnx")
    inputs = [{"x": 300 * normal(rows, 64)}, {"x": np.zeros((0, 64), np.float32)}]
    session = converted(tmp_path / "m.onnx", inputs)
    script, names = session.to_python(), {"inputs": inputs}
    assert len(script) < 20_000 and ("`inputs` is" in script) == (rows > 4)
    exec(script, names)
    assert staying(names["session"]) == staying(session)


def test_the_command_converts_or_writes_nothing(tmp_path, capsys):
    normed("onnx").save(model := tmp_path / "m.onnx")
    np.savez(inputs := tmp_path / "x.npz", **X)
    half = tmp_path / "half.onnx"
    command = ["run", str(model), "--inputs", str(inputs), "-o", str(half), "--passes"]
    assert main([*command, "convert_precision", "--tolerance", "1e-7"]) == 2 and not half.exists()
    assert main([*command, "fold_constants", "--dtype", "bf16"]) == 2 and not half.exists()
    for passes in "convert_precision", "eliminate_identities,convert_precision":
        assert main([*command, passes]) == 0
        assert "Mul 'square': it stays in f32" in capsys.readouterr().out
        assert 0 < worst_error(truly_rounded(half, [X]), run_saved(normed("onnx"), [X])) < 1e-2
