"""Each layer's own error is what the runtimes say, and a seeded fault is ranked first."""

import json
import tracemalloc

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper, parser

import explorer
from benchmarks.seeded_faults import by_onnxruntime, misses
from explorer.cli import main
from tests.dialects.openvino.models import CORE, ov
from tests.helpers.quantized import (
    faulty_conv,
    float_model,
    openvino_tower,
    quantized_model,
    samples,
    spoilt,
    with_weights,
)

WAYS = [("conv", way) for way in ("QDQ", "QOperator", "dynamic")]
WAYS += [("attention", way) for way in ("QDQ", "QOperator", "dynamic", "MatMulNBits")]


def relative(reference, result):
    return np.linalg.norm(np.subtract(result, reference)) / np.linalg.norm(reference)


def run(model, inputs, name):
    watching, options = onnx.ModelProto(), onnxruntime.SessionOptions()
    watching.CopyFrom(model)
    watching.graph.output.add(name=name)
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(watching.SerializeToString(), options)
    return np.array([session.run([name], each)[0] for each in inputs])


def layer(errors, node):
    (found,) = (each for each in errors.ranked if each.node.name == node)
    return found


@pytest.mark.parametrize(("name", "way"), WAYS)
def test_a_healthy_model_has_no_jump_and_seeded_faults_come_first(name, way):
    reference, healthy, inputs = float_model(name), quantized_model(name, way), samples(name)
    errors = explorer.compare(reference, healthy).errors(inputs)
    assert 1e-3 < errors.ranked[0].local < 0.12 and not errors.notes
    assert name == "attention" or not errors.jumps  # So no ReLU that is folded counts.
    assert errors.outputs["y"] == pytest.approx(
        relative(*(run(each, inputs, "y") for each in (reference, healthy))), 1e-4
    )
    assert list(misses(reference, healthy, inputs[0], 5)) == [None] * 5


def test_the_figures_of_a_layer_are_those_of_running_it_alone():
    reference, model, inputs = float_model("conv"), faulty_conv(), samples("conv")
    session = explorer.compare(reference, model)
    errors = session.errors(inputs)
    worst, right = errors.ranked[0], run(reference, inputs, "r2")
    assert (worst.node.name, worst.tensor, worst.cause) == ("C2", "r2", "activations")
    assert [jump.node for jump in errors.jumps] == [worst.node] == [session.graph.node("C2")]
    typed = onnx.shape_inference.infer_shapes(model)
    alone = onnx.utils.Extractor(typed).extract_model(
        ["p_DequantizeLinear_Output"], ["r2_DequantizeLinear_Output"]
    )
    fed = [{"p_DequantizeLinear_Output": each} for each in run(reference, inputs, "p")]
    got = run(alone, fed, "r2_DequantizeLinear_Output")
    assert worst.local == pytest.approx(relative(right, got), 1e-4)
    assert worst.sqnr_db == pytest.approx(-20 * np.log10(relative(right, got)), 1e-3)
    assert worst.cosine == pytest.approx(
        np.vdot(right, got) / np.linalg.norm(right) / np.linalg.norm(got), 1e-4
    )
    assert worst.total == pytest.approx(
        relative(right, run(model, inputs, "r2_DequantizeLinear_Output")), 1e-4
    )
    assert worst.total == errors.tensors["r2"] and layer(errors, "C3").total > 10 * layer(errors, "C3").local
    (scale,) = (numpy_helper.to_array(each) for each in model.graph.initializer if each.name == "r2_scale")
    assert worst.clipped == pytest.approx(np.mean(right > 255.5 * scale)) and worst.clipped > 0.2

    found = errors.histograms("r2", bins=10)
    assert found.range == pytest.approx((0, 255 * scale))
    np.testing.assert_array_equal(found.reference, np.histogram(right.astype(float), 10)[0])
    assert found.result[0] == right.size
    levels = errors.by_depth()
    assert [each.depth for each in levels] == list(range(1, len(errors.layers) + 1))
    assert max(levels, key=lambda each: each.local).layer == worst


@pytest.mark.parametrize("way", ["QDQ", "QOperator", "dynamic"])
def test_the_cause_is_told(way):
    def worst(model, inputs):
        found = explorer.compare(float_model("conv"), model).errors(inputs).ranked[0]
        return found.node.name.removesuffix("_quant"), found.cause

    healthy, inputs = quantized_model("conv", way), samples("conv")
    assert worst(spoilt(healthy, "w2_quantized", lambda codes: codes[::-1]), inputs) == ("C2", "weights")
    if way != "dynamic":
        assert worst(faulty_conv(way), inputs) == ("C2", "activations")


def test_an_outlier_in_a_dynamically_quantised_input_is_the_activations_doing(tmp_path):
    model = with_weights("g (float[4,32] x) => (float[4,32] y) { y = MatMul(x, w) }", {"w": (32, 32)})
    model = spoilt(model, "w", lambda data: data * (np.arange(32) > 0)[:, None])
    onnx.save(model, tmp_path / "a.onnx")
    x = samples("attention")[0]["x"][:4]
    x[0, 0] = 500
    (found,) = explorer.compare(model, by_onnxruntime(tmp_path / "a.onnx", [], "dynamic")).errors(x).ranked
    assert (found.node.op, found.cause) == ("MatMulInteger", "activations") and found.local > 0.3


def test_what_a_relu_would_discard_may_be_clipped_before_it():
    text = "g (float[64] x) => (float[64] y) <float s = {{0.02}}, uint8 z = {{0}}> {{ n = Neg(x) {} }}"
    quantized = "q = QuantizeLinear(n, s, z)  d = DequantizeLinear(q, s, z)  y = Relu(d)"
    models = [with_weights(text.format(each), {}) for each in ("y = Relu(n)", quantized)]
    worst = explorer.compare(*models).errors(np.linspace(-2, 2, 64)).ranked[0]
    assert worst.local < 0.01 and worst.clipped == 0


def test_openvino_fake_quantize_and_compressed_weights():
    reference, healthy = openvino_tower(False), openvino_tower(True)
    x = np.random.default_rng(1).standard_normal((32, 16), np.float32)
    errors = explorer.compare(reference, healthy).errors([x, x[:5]])
    results = [
        CORE.compile_model(each, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(x)[0]
        for each in (reference, healthy)
    ]
    expected = relative(*(np.concatenate([each, each[:5]]) for each in results))
    assert [*errors.outputs.values()] == [pytest.approx(expected, 1e-2)]
    assert layer(errors, "layer1").cause == "weights" and layer(errors, "layer1").local < 0.01
    assert layer(errors, "quantize1").cause == layer(errors, "tanh1").cause == "activations"
    assert list(misses(reference, healthy, x, 5)) == [None] * 5


def test_layers_inside_the_branches_that_are_taken():
    def model(factor):
        return parser.parse_model(f"""<ir_version: 8, opset_import: ["": 17]>
        g (float[2] x, bool c) => (float[2] y) <float w = {{{factor}}}, float u = {{3}}> {{
            o = If(c) <then_branch = a () => (float[2] a) {{ [wrong] t = Mul(x, w)  [after] a = Neg(t) }},
                       else_branch = b () => (float[2] b) {{ [right] t = Mul(x, u)  b = Abs(t) }}>
            [last] y = Add(o, o) }}""")

    session = explorer.compare(model(2), model(3))
    errors = session.errors({"x": [1, 2], "c": True})
    assert [(each.node.name, each.local, each.total) for each in errors.ranked] == [
        ("wrong", 0.5, 0.5), ("after", 0, 0.5), ("last", 0, 0.5)
    ]  # fmt: skip
    assert errors.tensors["o"] == 0.5 and errors.histograms("t", 2).result.tolist() == [1, 1]
    assert not session.errors({"x": [1, 2], "c": False}).jumps
    errors = session.errors([{"x": [1, 2], "c": each} for each in (True, False, True)])
    assert (errors.ranked[0].node.name, layer(errors, "right").local) == ("wrong", 0)
    assert errors.outputs["y"] == pytest.approx(np.sqrt(2 / 17))


def test_memory_does_not_grow_with_the_inputs(tmp_path):
    text = "g (float[50000] x) => (float[50000] y) {{ a = {}(x)  y = Neg(a) }}"
    session = explorer.compare(*(with_weights(text.format(op), {}) for op in ("Sin", "Tanh")))
    np.savez(path := tmp_path / "x.npz", x=np.ones(50_000, np.float32))

    def peak(count):
        tracemalloc.start()
        try:
            session.errors([path] * count)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)
    # A few tensors may be in flight on the adding thread. Keeping one an input would take 8 MB.
    assert peak(40) < peak(2) + 2_000_000


def test_inputs_that_do_not_fit_leave_the_session_as_it_was():
    session, inputs = explorer.compare(float_model("conv"), faulty_conv()), samples("conv")
    session.errors(inputs)
    session.goto(0)
    kept = dict(session.ir.steps[1].measurements)
    for wrong, words in [
        ([*inputs, {"x": np.ones(3)}], r"the input 'x' has shape \[1, 8, 8, 8\], but was given \[3\]"),
        ({"z": 1}, "no input named 'z'"),
        ([inputs[0], "absent.npz"], "absent.npz"),
        ([], "empty"),
    ]:
        with pytest.raises(explorer.ExplorerError, match=words):
            session.errors(wrong, after=1)
    assert session.index == 0 and session.ir.steps[1].measurements == kept


def test_the_outputs_are_those_of_a_run_that_watches_nothing():
    reference, model, inputs = (
        float_model("attention"),
        quantized_model("attention", "QDQ"),
        samples("attention"),
    )
    deployed = onnxruntime.InferenceSession(model.SerializeToString())
    expected = relative(run(reference, inputs, "y"), [deployed.run(None, each)[0] for each in inputs])
    assert explorer.compare(reference, model).errors(inputs, optimize=True).outputs["y"] == pytest.approx(
        expected, 1e-4
    )


def test_the_command_prints_the_ranking_or_json(tmp_path, capsys):
    paths = [str(tmp_path / name) for name in ("float.onnx", "int8.onnx", "x.npz")]
    onnx.save(float_model("conv"), paths[0])
    onnx.save(faulty_conv(), paths[1])
    np.savez(paths[2], **samples("conv")[0])
    command = ["diff", *paths[:2], "--errors", "--inputs", paths[2], "--inputs", paths[2]]
    assert main([*command, "--summary"]) == 1
    lines = capsys.readouterr().out.splitlines()
    heading = [line.split()[:2] for line in lines].index(["own", "total"])
    assert lines[heading + 1].endswith("activations  Conv 'C2' → 'r2'")
    assert main([*command, "--json"]) == 1
    found = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
    worst = explorer.compare(*paths[:2]).errors(paths[2]).ranked[0]
    assert found["ranked"][0]["local"] == pytest.approx(worst.local) and found["jumps"] == ["r2"]
    assert found["steps"][0]["counts"]["added"] > 0


def test_the_first_overflow_in_simulated_half_precision_is_ranked_first():
    model = with_weights(
        "g (float[2] x) => (float[1] y) { n = Neg(x)  p = Mul(n, n)  y = ReduceMean(p) }", {}
    )
    errors = explorer.explore(model).errors({"x": [1, 300]}, precision="f16")
    assert (errors.ranked[0].tensor, errors.ranked[0].local) == ("p", np.inf)
    assert [jump.tensor for jump in errors.jumps] == ["p"] and "f16 simulated" in repr(errors)


def test_a_list_of_inputs_is_a_sequence_for_a_model_with_state():
    def model(factor):
        op = ov.opset13
        x = op.parameter([2], np.float32, name="x")
        held = op.read_value(op.constant(np.zeros(2, np.float32)), "total")
        total = op.add(held, op.multiply(x, np.float32(factor), name="scale"), name="sum")
        return ov.Model([op.result(op.negative(total))], [op.assign(total, "total")], [x])

    errors = explorer.compare(model(2), model(3)).errors([{"x": [1, 2]}] * 3)
    assert (errors.ranked[0].node.name, errors.ranked[0].local, errors.ranked[1].local) == ("scale", 0.5, 0)
    assert layer(errors, "sum").total == pytest.approx(0.5) and not errors.notes


@pytest.mark.parametrize("is_converted", [False, True])
def test_pairs_that_openvino_has_spelt_out_as_casts_and_arithmetic(is_converted):
    reference, model, inputs = float_model("conv"), faulty_conv(), samples("conv")
    expected = explorer.compare(reference, model).errors(inputs).ranked[0]
    converted = [CORE.read_model(each.SerializeToString()) for each in (reference, model)]
    session = explorer.compare(converted[0] if is_converted else reference, converted[1])
    worst, second, *_ = session.errors(inputs).ranked
    assert (worst.tensor, worst.cause) == ("r2", "activations") and second.local < 0.05
    assert (worst.local, worst.clipped) == pytest.approx((expected.local, expected.clipped), 1e-2)
    if is_converted:
        session.apply("restore_float", node="r2")
        assert session.errors(inputs).outputs["y"] < 0.05


def test_the_error_by_depth_does_not_dip_where_only_sizes_are_worked_out():
    b = explorer.GraphBuilder()
    x = b.op("Tanh", b.input("x", "f32", ["batch", 4]), name="first")
    rows = b.op("Gather", b.op("Shape", x), [0])
    b.output(b.op("Exp", b.op("Reshape", x, b.op("Concat", rows, [2, 2], axis=0))), "y")
    levels = explorer.explore(b.build()).errors(precision="bf16").by_depth()
    assert [each.layer.node.op for each in levels] == ["Tanh", "Reshape", "Exp"]
    assert all(each.total > 0 for each in levels)
