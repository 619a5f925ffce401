"""Comparisons with Paddle itself."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import explorer
from explorer.dialects.paddle.ops.table import UNARY
from explorer.dialects.paddle.schema import messages
from explorer.ir.draft import Draft
from explorer.ir.tensor import Tensor
from tests.dialects.paddle import models
from tests.helpers.shared import shared_file

pytestmark = pytest.mark.framework("paddle")

PIR = ["vision", "channels_last", "encoder", "tensors", "branch", "loop", "collect", "recurrent"]
ZOO = [*(f"1/{name}.json" for name in PIR), "0/vision.pdmodel", "0/channels_last.pdmodel"]


@pytest.fixture(scope="module")
def zoo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("zoo")
    for form in "01":
        (folder / form).mkdir()
        command = [sys.executable, Path(__file__).with_name("zoo.py"), folder / form]
        subprocess.run(
            command, env={**os.environ, "FLAGS_enable_pir_api": form}, check=True, capture_output=True
        )
    return folder


def run(graph, inputs):
    with explorer.Runner(graph) as runner:
        return list(runner.infer(inputs).values())


def check_shapes(graph, inputs):
    """Every first result has the type that was inferred from the file's own inputs."""
    graph = graph.infer_shapes()
    assert {problem.kind for problem in graph.problems} <= {"weights"}
    results = [node.outputs[0] for node in graph.nodes if node.outputs and node.inputs]
    results = [value for value in results if not value.type.containers]
    sizes = {
        str(dim): size
        for port in graph.inputs
        for dim, size in zip(port.shape, inputs[port.name].shape, strict=True)
    }
    with explorer.Runner(graph) as runner:
        arrays = runner.infer(inputs, watch=[value.name for value in results])
    for value in results:
        array = arrays[value.name]
        expected = [
            size if dim is None else dim
            for dim, size in zip(value.shape.evaluate(sizes), array.shape, strict=True)
        ]
        assert (value.dtype, tuple(expected)) == (array.dtype, array.shape), value.producer


@pytest.mark.parametrize("name", ZOO)
def test_exported_models_keep_their_shapes_and_results(name, zoo, tmp_path):
    recorded = np.load((zoo / name).with_suffix(".npz"))
    inputs, session = {"x": recorded["x"]}, explorer.explore(zoo / name)
    check_shapes(session.graph, inputs)
    session.run()
    assert session.verify([inputs, inputs]).verdict == "equal"
    session.graph.save(target := tmp_path / Path(name).name)
    assert not {"batch_norm", "batch_norm_", "dropout"} & {node.op for node in session.graph.nodes}
    for index, array in enumerate(run(explorer.load(target), inputs)):
        np.testing.assert_allclose(array, recorded[f"arr_{index}"], atol=1e-5)


@pytest.mark.parametrize(
    ("make", "name", "truth"),
    [
        (models.loop, "m.pdmodel", models.loop_truth),
        (models.in_place, "m.pdmodel", models.in_place_truth),
        (models.pir, "m.json", models.pir_truth),
    ],
)
def test_writes_in_place_survive_the_pipeline(make, name, truth, tmp_path):
    session = explorer.explore(make(tmp_path / name))
    session.run()
    for x in models.X, -models.X:  # One runner: the second run must start as the first did.
        np.testing.assert_allclose(session.runner.infer({"x": x})["y"], truth(x), atol=1e-6)


@pytest.mark.parametrize(
    ("op", "attrs"),
    [
        ("bilinear_interp_v2", {"scale": [0.7, 1.3], "interp_method": "bilinear"}),
        ("slice", {"axes": [-1], "starts": [2], "ends": [4], "infer_flags": [1]}),
        ("pool2d", {"ksize": [1, 2], "strides": [4, 4], "ceil_mode": True, "padding_algorithm": "SAME"}),
        ("pool2d", {"ksize": [2, 2], "strides": [3, 3], "ceil_mode": True, "paddings": [1, 0, 1, 1]}),
        ("unsqueeze2", {"axes": [1, 0]}),
        ("squeeze2", {"axes": [0, 1]}),
    ],
)
def test_no_size_is_claimed_that_paddle_contradicts(op, attrs):
    b, x = explorer.GraphBuilder("paddle"), np.ones((2, 1, 10, 10), np.float32)
    usual = {"pooling_type": "max", "paddings": [0, 0]} if op == "pool2d" else {}
    b.output(b.op(op, b.input("x", "f32", x.shape), **usual | attrs), "y")
    (y,), shape = run(b.build(), {"x": x}), b.build().infer_shapes().outputs[0].shape
    assert shape is None or all(
        dim in (None, size) for dim, size in zip(shape.evaluate({}), y.shape, strict=True)
    )


@pytest.mark.parametrize("dtype", ["bool", "int32", "int64", "float64", "complex64"])
def test_unary_ops_give_paddles_element_types(dtype):
    import paddle

    x, compared = paddle.ones([2], "int32").cast(dtype), 0
    for name in (name for name, about in UNARY.items() if about.category == "math"):
        try:
            expected = getattr(paddle._C_ops, name)(x, *[0] * (name == "round")).numpy().dtype
        except (RuntimeError, TypeError, ValueError):
            continue  # It does not take this type.
        b = explorer.GraphBuilder("paddle")
        b.output(b.op(name, b.input("x", dtype, [2])), "y")
        assert b.build().infer_shapes().outputs[0].dtype == expected, name
        compared += 1
    assert compared


def test_the_example_is_verified_from_training_mode_on():
    session = explorer.explore(explorer.examples.paddle_net())
    session.run()
    report = session.verify()
    assert (report.verdict, report.runtime.split()[0]) == ("equal", "Paddle")


def predictor_of(path):
    """What Paddle's predictor makes of a file, with its own optimisations, as a function."""
    from paddle import inference, set_flags

    set_flags({"FLAGS_enable_pir_api": path.suffix == ".json"})
    config = inference.Config(str(path), str(path.with_suffix(".pdiparams")))
    config.disable_mkldnn()
    predictor = inference.create_predictor(config)

    def predict(x):
        predictor.get_input_handle(predictor.get_input_names()[0]).copy_from_cpu(x)
        predictor.run()
        return predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()

    return predict


def test_an_updated_parameter_is_state_as_it_is_in_paddle(zoo, tmp_path):
    def three_runs(predict):
        return [predict(np.float32([1, 2])).tolist() for _ in range(3)]

    path = zoo / "0/counter.pdmodel"
    expected, session = three_runs(predictor_of(path)), explorer.explore(path).run()
    assert expected[0] != expected[1]
    assert session.verify().verdict == "equal"
    assert three_runs(lambda x: session.runner.infer({"x": x}).popitem()[1]) == expected
    session.graph.save(tmp_path / path.name)
    assert three_runs(predictor_of(tmp_path / path.name)) == expected


@pytest.mark.parametrize("in_place", [True, False])
def test_a_pir_parameter_changed_in_place_is_state(in_place, tmp_path):
    draft = Draft(explorer.explore(models.pir_counter(tmp_path / "m.json")).run().graph.ir)
    for node in () if in_place else [node for node in draft.nodes if node.op == "add_"]:
        draft.put_node(node.id, node._replace(kind=node.kind._replace(name="add")))
    explorer.Graph(draft.freeze()).save(tmp_path / "m.json")
    with explorer.Runner(explorer.load(tmp_path / "m.json")) as runner:
        for factor in 1, 2, 4:
            expected = models.pir_truth(models.X, factor * models.BIAS)
            np.testing.assert_allclose(runner.infer({"x": models.X})["y"], expected, atol=1e-6)


@pytest.mark.parametrize("name", ["samplenet", "conv_bn", "conv_bn_relu"])
def test_the_passes_keep_paddles_results_on_public_models(name, tmp_path):
    path = shared_file(f"corpus/paddle/{name}.pdmodel")
    session = explorer.explore(path)
    shape = [dim if isinstance(dim, int) else 2 for dim in session.graph.inputs[0].shape]
    x = np.random.default_rng(0).standard_normal(shape, np.float32)
    check_shapes(session.graph, {"x": x})
    session.run()
    assert any(step.diff.removed for step in session.steps)
    session.graph.save(tmp_path / path.name)
    np.testing.assert_allclose(
        predictor_of(tmp_path / path.name)(x), predictor_of(path)(x), atol=2e-4, rtol=1e-4
    )


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("blazeface", 72),
        ("driver_status", 45),
        ("mobilenet_v1", 224),
        ("resnet_2018", 32),
        ("uci_housing", 0),
    ],
)
def test_public_programs_given_weights_have_the_inferred_shapes(name, size):
    draft, random = Draft(explorer.load(shared_file(f"corpus/paddle/{name}")).ir), np.random.default_rng(0)
    for value in draft.values:
        if value.tensor is not None:
            shape = value.tensor.shape
            data = random.uniform(0.5, 1, shape) if len(shape) == 1 else random.normal(0, 0.05, shape)
            draft.put_value(value.id, value._replace(tensor=Tensor.of(data, value.tensor.dtype)))
    graph = explorer.Graph(draft.freeze())
    inputs = {
        graph.inputs[0].name: random.standard_normal((1, 3, size, size) if size else (2, 13), np.float32)
    }
    check_shapes(graph, inputs)
    session = explorer.explore(graph)
    session.run()
    assert session.verify(inputs).verdict == "equal"


def test_is_test_agrees_with_paddles_pass_on_every_op(tmp_path):
    from paddle.base import core
    from paddle.base.proto import framework_pb2

    names = sorted(framework_pb2.OpProto.FromString(bytes(each)).type for each in core.get_all_op_protos())
    names = [name for name in names if name not in ("feed", "fetch", "while", "conditional_block")]
    ops = [models.op(name, {}, {}) for name in names] + [models.op("scale", {}, {}, is_test=False)]
    path = models.legacy(tmp_path / "m.pdmodel", [], [*ops, models.scale("x", "y", 1.0)])

    theirs = core.Graph(core.ProgramDesc(path.read_bytes()))
    core.get_pass("is_test_pass").apply(theirs)
    descriptions = (
        messages.OpDesc.FromString(node.op().serialize_to_string()) for node in theirs.nodes() if node.is_op()
    )
    marked = {op.type for op in descriptions for each in op.attrs if each.name == "is_test" and each.b}
    marked |= {
        node.op().type()
        for node in theirs.nodes()
        if node.is_op() and node.op().has_attr("is_test") and node.op().attr("is_test")
    }
    ours = explorer.explore(path).apply("is_test").graph
    assert len(marked) > 60
    assert {node.op for node in ours.nodes if node.attrs.get("is_test")} == marked
