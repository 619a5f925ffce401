"""Half precision on a CPU rounds after every op, whether or not anything is watched."""

import numpy as np
import onnx
import pytest

import explorer
from explorer import GraphBuilder, Runner
from explorer.ir.dtypes import HALVES
from tests.helpers.half import RUNNERS, binary, cast, loop_of, parsed
from tests.helpers.passes import normal

both = pytest.mark.parametrize("name", HALVES)
everywhere = pytest.mark.parametrize(("dialect", "runtime"), RUNNERS)


def rounded(array, name):
    with np.errstate(all="ignore"):
        return np.asarray(array, np.float32).astype(HALVES[name]).astype(np.float32)


def squares(dialect, dtype):
    """It overflows in f16 half way, and comes back into range."""
    b = GraphBuilder(dialect)
    x = b.input("x", dtype, [2])
    b.output(b.op("Sqrt", binary(b, dialect, "Mul", x, x, name="square")), "y")
    return b.build()


@both
@everywhere
def test_numbers_round_as_numpy_rounds_them(dialect, runtime, name):
    codes = np.arange(1 << 16, dtype=np.uint16).view(HALVES[name]).astype(np.float32)
    with np.errstate(all="ignore"):
        ties = codes[:-1] / 2 + codes[1:] / 2
        x = np.concatenate([codes, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), [65520, 3.4e38]])
        x = x[~(np.abs(x) < 1e-37)].astype(np.float32)  # Processors may flush what is subnormal in f32.
    b = GraphBuilder(dialect)
    b.output(b.op("Abs", b.input("x", "f32", [None])), "y")
    got = Runner(b.build(), runtime=runtime, precision=name).infer(x)["y"]
    np.testing.assert_array_equal(got, np.abs(rounded(x, name)), strict=True)


@both
@everywhere
@pytest.mark.parametrize("optimize", [False, True])
def test_inputs_weights_and_every_result_are_rounded(dialect, runtime, name, optimize):
    x, first, second = (normal(3000, seed=seed) for seed in range(3))
    b = GraphBuilder(dialect)
    product = binary(b, dialect, "Mul", b.input("x", "f32", [3000]), first)
    b.output(binary(b, dialect, "Add", binary(b, dialect, "Mul", product, second), first), "y")
    runner = Runner(b.build(), runtime=runtime, precision=name, optimize=optimize)
    got = runner.infer(x)["y"]
    x, first, second = (rounded(each, name) for each in (x, first, second))
    expected = rounded(rounded(rounded(x * first, name) * second, name) + first, name)
    np.testing.assert_array_equal(got, expected)
    assert f"{name} simulated" in runner.runtime


@everywhere
def test_a_model_in_f16_overflows_whether_or_not_it_is_watched(dialect, runtime):
    runner = Runner(squares(dialect, "f16"), runtime=runtime)
    expected = np.array([3, np.inf], np.float16)
    np.testing.assert_array_equal(runner.infer({"x": [3, 300]})["y"], expected, strict=True)
    watched = runner.infer({"x": [3, 300]}, watch="square")
    np.testing.assert_array_equal(watched["y"], expected, strict=True)
    np.testing.assert_array_equal(watched["square"], expected**2, strict=True)
    assert "f16 simulated" in runner.runtime and "f16 simulated" in repr(runner)


@pytest.mark.parametrize("dialect", ["onnx", "openvino"])
def test_errors_and_verification_see_the_same_overflow(dialect):
    def model(is_half):
        b = GraphBuilder(dialect)
        x = b.input("x", "f32", [2])
        x = cast(b, dialect, x, "f16") if is_half else x
        root = b.op("Sqrt", binary(b, dialect, "Mul", x, x, name="square"))
        b.output(cast(b, dialect, root, "f32") if is_half else root, "y")
        return b.build()

    session, inputs = explorer.compare(model(False), model(True)), {"x": [3, 300]}
    assert session.runner.infer(inputs)["y"].tolist() == [3, np.inf]
    errors = session.errors(inputs)
    assert errors.tensors["y"] == np.inf
    report = session.verify(inputs)
    assert report.verdict == "different" and "inf, not 300" in report.steps[1].reason
    assert "f16 simulated" in report.runtime


def test_f32_leaves_a_narrow_model_to_the_runtime():
    runner = Runner(squares("onnx", "f16"), precision="f32")
    assert runner.infer({"x": [3, 300]})["y"].tolist() == [3, 300]
    assert "simulated" not in runner.runtime


@everywhere
def test_a_model_in_bf16_runs(dialect, runtime):
    x = rounded(normal(2), "bf16")
    got = Runner(squares(dialect, "bf16"), runtime=runtime).infer(x)["y"]
    assert got.dtype == HALVES["bf16"]
    np.testing.assert_array_equal(got.astype(np.float32), rounded(np.sqrt(rounded(x * x, "bf16")), "bf16"))


@pytest.mark.parametrize("dialect", ["onnx", "openvino"])
@pytest.mark.parametrize(("dtype", "precision"), [("f32", "f16"), ("f16", None)])
def test_a_loop_rounds_in_each_iteration(dialect, dtype, precision):
    """Each turn gives sqrt(v * v) + 1."""
    runner = Runner(loop_of(dialect, dtype), precision=precision)
    assert runner.infer({"x": [1, 254]})["y"].tolist() == [5, np.inf]


@pytest.mark.parametrize(("dtype", "precision"), [("float", "f16"), ("float16", None)])
def test_branches_and_functions_round(dtype, precision):
    model = parsed(f"""g ({dtype}[2] x, bool c) => ({dtype}[2] y, {dtype}[2] z) {{
        y = If(c) <then_branch = t () => ({dtype}[2] p) {{ s = Mul(x, x) p = Sqrt(s) }},
                   else_branch = e () => ({dtype}[2] q) {{ q = Neg(x) }}>
        z = local.Length(x) }}
        <domain: "local", opset_import: ["": 18]> Length (a) => (b) {{ s = Mul(a, a) b = Sqrt(s) }}""")
    got = Runner(model, precision=precision).infer({"x": [3, 300], "c": True})
    assert got["y"].tolist() == got["z"].tolist() == [3, np.inf]


@pytest.mark.parametrize("runtime", ["onnxruntime", "openvino"])
@pytest.mark.parametrize("mask", ["-3.4028234e38", "-1e9"])
def test_a_mask_becomes_the_lowest_number(runtime, mask):
    model = parsed(f"""g (float[3] x, float[3] hidden) => (float[3] y) <float low = {{{mask}}}> {{
        m = Mul(hidden, low) s = Add(x, m) y = Softmax(s) }}""")
    got = Runner(model, runtime=runtime, precision="f16").infer({"x": [1, 1, 1], "hidden": [0, 0, 1]})
    assert got["y"].tolist() == [0.5, 0.5, 0]


def test_sizes_that_are_worked_out_in_floats_are_not_rounded():
    model = parsed("""g (float[N] x) => (float[M] y) <float one = {1}> {
        s = Shape(x) f = Cast<to = 1>(s) m = Mul(f, one) n = Cast<to = 7>(m) y = Reshape(x, n) }""")
    assert Runner(model, precision="f16").infer(np.ones(2049, np.float32))["y"].shape == (2049,)


@pytest.mark.parametrize("dialect", ["onnx", "openvino"])
def test_weights_that_are_only_stored_in_f16_need_no_simulation(dialect):
    b, weight = GraphBuilder(dialect), normal(8).astype(np.float16)
    b.output(binary(b, dialect, "Mul", b.input("x", "f32", [8]), cast(b, dialect, weight, "f32")), "y")
    runner, x = Runner(b.build()), normal(8, seed=1)
    np.testing.assert_array_equal(runner.infer(x)["y"], x * weight)
    assert "simulated" not in runner.runtime


def test_a_pass_that_mixes_up_types_is_still_caught():
    def spoil(model):
        model.graph.initializer[0].CopyFrom(
            parsed("g () => (float k) <float k = {2}> {}").graph.initializer[0]
        )
        return model

    b = GraphBuilder()
    b.output(b.op("Mul", b.input("x", "f16", [2]), b.constant(np.float16(2), "k")), "y")
    session = explorer.explore(b.build(), pipeline=[])
    session.apply(spoil)
    assert session.verify().verdict == "different"


def test_a_model_without_the_default_opset_is_simulated():
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["ai.onnx.ml": 1]>
        g (float[1] x) => (float[1] y) { y = ai.onnx.ml.Scaler<offset = [0.0], scale = [300.0]>(x) }""")
    assert Runner(model, precision="f16").infer({"x": [300]})["y"] == np.inf
