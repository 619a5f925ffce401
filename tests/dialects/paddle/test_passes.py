import numpy as np
import pytest

import explorer
from tests.dialects.paddle import models


def ops(graph):
    return [node.op for node in graph.nodes if node.op not in ("feed", "fetch")]


def test_every_pass_acts_on_the_example():
    session = explorer.explore(explorer.examples.paddle_net())
    session.run()
    steps = {step.name: step for step in session.steps}
    changes = [
        (old.op, old.attrs.get("is_test"), new.attrs["is_test"]) for old, new in steps["is_test"].diff.changed
    ]
    assert changes == [
        ("conv2d", None, True),
        ("batch_norm", False, True),
        ("relu", None, True),
        ("pool2d", None, True),
        ("dropout", False, True),
        ("relu", None, True),
        ("dropout", False, True),
        ("softmax", None, True),
    ]
    assert ops(session.graph) == [
        "conv2d",
        "elementwise_add",
        "relu",
        "pool2d",
        "fc",
        "scale",
        "fc",
        "softmax",
    ]
    assert [node.attrs["activation_type"] for node in session.graph.nodes if node.op == "fc"] == ["relu", ""]
    verdicts = {step.name: step.verdict for step in session.verify().steps}
    assert {verdicts[name] for name in ("simplify_dropout", "fuse_conv_batch_norm", "fuse_fc")} == {"equal"}


def test_training_mode_is_left_alone():
    session = explorer.explore(explorer.examples.paddle_net())
    for name in "simplify_dropout", "fuse_conv_batch_norm":
        step = session.apply(name)
        assert "dropout" in ops(step.graph)
        assert "batch_norm" in ops(step.graph)
        assert {each.reason for each in step.declined} == {"it is in training mode"}


def test_the_passes_act_on_pir(tmp_path):
    session = explorer.explore(models.pir(tmp_path / "m.json"))
    session.run()
    kept = [op for op in ops(session.graph) if op not in ("parameter", "full", "full_int_array")]
    assert kept == ["data", "fc", "scale", "max", "greater_than", "if"]
    (scale,) = (node for node in session.graph.nodes if node.op == "scale")
    assert scale.inputs[1].constant.tolist() == [0.75]


@pytest.mark.parametrize(
    ("product", "bias", "axis", "fuses"),
    [
        ({}, (4,), -1, True),
        ({}, (4,), 1, True),
        ({}, (1, 4), -1, True),
        ({}, (4,), 0, False),
        ({}, (4, 1), -1, False),
        ({}, (1,), -1, False),
        ({}, (1, 1, 4), -1, False),
        ({"transpose_Y": True}, (4,), -1, False),
        ({"alpha": 2.0}, (4,), -1, False),
    ],
)
def test_fc_takes_only_a_plain_product_and_a_bias_for_each_column(product, bias, axis, fuses):
    b = explorer.GraphBuilder("paddle")
    x = b.op("matmul", b.input("x", "f32", [4, 4]), models.WEIGHT, **product)
    b.output(b.op("elementwise_add", x, np.ones(bias, np.float32), axis=axis), "y")
    step = explorer.explore(b.build()).apply("fuse_fc")
    assert (ops(step.graph) == ["fc"], bool(step.declined)) == (fuses, not fuses)


def test_a_computed_size_that_may_be_minus_one_is_not_taken_for_the_result():
    b = explorer.GraphBuilder("paddle")
    size = b.op("scale", b.op("shape", b.input("z", "f32", ["n"])), scale=1.0, bias=-3.0)
    b.output(b.op("expand_v2", b.input("x", "f32", [1]), size), "y")
    assert b.build().infer_shapes().outputs[0].shape.evaluate({"n": 2}) in [(1,), (None,)]


@pytest.mark.without_framework("paddle")
def test_without_paddle_what_openvino_cannot_run_is_undecided(tmp_path):
    for model in models.pir(tmp_path / "m.json"), explorer.examples.paddle_net():
        session = explorer.explore(model)
        session.run()
        report = session.verify()
        assert report.verdict == "undecided"
        assert "ir-explorer[paddle]" in report.steps[0].reason
