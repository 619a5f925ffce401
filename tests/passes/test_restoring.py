"""A quantised layer that is put back in float computes what the float model's does."""

import numpy as np
import onnx
import onnxruntime
import pytest

import explorer
from tests.helpers.quantized import faulty_conv, float_model, openvino_tower, quantized_model, samples, spoilt


def output_error(reference, model, inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    sessions = (
        onnxruntime.InferenceSession(each.SerializeToString(), options) for each in (reference, model)
    )
    was, now = (np.array([session.run(None, each)[0] for each in inputs]) for session in sessions)
    return np.linalg.norm(now - was) / np.linalg.norm(was)


def saved(session, folder):
    session.graph.save(folder / "restored.onnx")
    onnx.checker.check_model(model := onnx.load(folder / "restored.onnx"), full_check=True)
    return model


@pytest.mark.parametrize("way", ["QDQ", "QOperator", "dynamic"])
def test_it_mends_a_damaged_weight_and_says_what_that_gains(way, tmp_path):
    reference, inputs = float_model("conv"), samples("conv")
    model = spoilt(quantized_model("conv", way), "w2_quantized", lambda codes: codes[::-1])
    session = explorer.compare(reference, model)
    step = session.apply("restore_float", node=session.errors(inputs).ranked[0].node.name)
    was, now = (output_error(reference, each, inputs) for each in (model, saved(session, tmp_path)))
    assert now < was / 3 and f"the error of 'y' goes from {was:.2g} to {now:.2g})" in repr(step)
    assert session.graph.node("C2").op == "Conv" and session.errors(inputs).ranked[0].local < 0.05
    assert session.undo().graph.ir is session.steps[1].graph.ir


@pytest.mark.parametrize(
    ("name", "way"),
    [("conv", "QDQ"), ("attention", "QDQ"), ("attention", "dynamic"), ("attention", "MatMulNBits")],
)
def test_restoring_the_worst_again_and_again_gives_the_float_model(name, way, tmp_path):
    reference, inputs = float_model(name), samples(name, 1)
    session = explorer.compare(reference, quantized_model(name, way))
    session.errors(inputs)
    while (worst := session.ir.current.measurements["errors"].ranked[0]).cause:
        session.apply("restore_float", node=worst.tensor)
    assert output_error(reference, saved(session, tmp_path), inputs) < 1e-6
    assert len(session.graph.nodes) == len(reference.graph.node)


def test_the_script_repeats_it(tmp_path):
    onnx.save(float_model("conv"), tmp_path / "a.onnx")
    onnx.save(faulty_conv(), tmp_path / "b.onnx")
    session = explorer.compare(tmp_path / "a.onnx", tmp_path / "b.onnx")
    assert "on generated inputs" in repr(session.apply("restore_float", node="r2_QuantizeLinear"))
    exec(session.to_python(), scope := {})
    assert str(scope["session"].graph) == str(session.graph)
    assert output_error(float_model("conv"), saved(session, tmp_path), samples("conv")) < 0.05


def test_an_openvino_layer_loses_its_smoothing_too(tmp_path):
    session = explorer.compare(openvino_tower(False), openvino_tower(True))
    x = np.random.default_rng(1).standard_normal((32, 16), np.float32)
    session.errors(x)
    session.apply("restore_float", node="layer1")
    assert not {"smooth", "quantize1"} & {node.name for node in session.graph.nodes}
    session.graph.save(tmp_path / "a.xml")
    errors = explorer.compare(openvino_tower(False), tmp_path / "a.xml").errors(x)
    assert [each.local < 1e-5 for each in errors.layers if each.node.op == "MatMul"] == [False, True, False]


def test_what_cannot_be_restored_leaves_the_session_as_it_was():
    session = explorer.compare(float_model("conv"), quantized_model("conv", "dynamic"))
    for node, words in (
        ("absent", "there is no 'absent'"),
        ("R1", "'R1' is not quantised"),
        ("", "node names"),
    ):
        with pytest.raises(explorer.ExplorerError, match=words):
            session.apply("restore_float", node=node)
    assert len(session.steps) == 2
