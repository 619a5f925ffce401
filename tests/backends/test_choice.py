"""`runtime=` and `optimize=`, against the runtimes used directly."""

import json
import sys

import numpy as np
import onnxruntime
import openvino
import pytest

import explorer
from explorer import ExplorerError, GraphBuilder, Runner, examples
from explorer.cli import main
from explorer.cli.lab import model_notebook
from explorer.runtime import worker

F32 = {"INFERENCE_PRECISION_HINT": "f32"}


@pytest.fixture
def conv_net(tmp_path):
    examples.conv_net().save(path := tmp_path / "net.onnx")
    return path, Runner(path).generate_inputs()


def test_an_onnx_file_runs_on_openvino(conv_net):
    path, inputs = conv_net
    runner = Runner(path, runtime="OpenVINO")
    (result,) = runner.infer(inputs).values()
    assert runner.runtime.startswith("OpenVINO")
    np.testing.assert_array_equal(result, openvino.Core().compile_model(path, "CPU", F32)(inputs)[0])
    inner = [value.name for node in explorer.load(path).nodes for value in node.outputs if value]
    expected = Runner(path).infer(inputs, watch=inner)
    for name, array in runner.infer(inputs, watch=inner).items():
        assert array.dtype == expected[name].dtype
        np.testing.assert_allclose(array, expected[name], atol=1e-4, err_msg=name)


@pytest.mark.parametrize("saved", ["onnx"], indirect=True)
def test_openvino_reads_an_onnx_files_weights_where_they_lie(saved):
    with Runner(saved, runtime="openvino") as runner:
        before = set(worker.shared_worker().folder.rglob("*"))
        assert (runner.infer(np.ones(4096))["y"] == 6).all()
        staged = set(worker.shared_worker().folder.rglob("*")) - before
        assert staged and sum(path.stat().st_size for path in staged if path.is_file()) == 0


def test_inputs_keep_their_places_where_openvino_renames_or_ignores_them():
    b = GraphBuilder()
    b.output(b.op("Dropout", b.input("x", "f32", [2]), b.input("ratio", "f32", [])), "y")
    b.output(b.op("Neg", b.input("z", "f32", [2])), "negated")
    results = Runner(b.build(), runtime="openvino").infer({"x": [1, 2], "ratio": 0.5, "z": [3, 4]})
    assert {name: each.tolist() for name, each in results.items()} == {"y": [1, 2], "negated": [-3, -4]}


def test_the_state_of_an_onnx_graph_is_the_same_on_both():
    b = GraphBuilder()
    cache = b.op("Concat", b.input("past", "f32", [1, "seen"]), b.input("x", "f32", [1, 1]), axis=1)
    b.output(b.op("ReduceSum", cache), "y")
    b.output(b.op("Neg", cache), "present")
    graph = explorer.explore(b.build()).apply("make_stateful").graph
    for runtime in "onnxruntime", "openvino":
        runner = Runner(graph, runtime=runtime)
        assert [runner.infer({"x": [[x]]})["y"].item() for x in (3, 1, 4)] == [3, -2, 6]
        assert [each.tolist() for each in runner.state.values()] == [[[-3, 1, -4]]]


@pytest.mark.parametrize("options", [{"runtime": "openvino"}, {"optimize": True}], ids=str)
def test_a_session_verifies_with_its_settings_and_its_script_keeps_them(options):
    @explorer.rewrite("Relu(x)")
    def wrong(match, x):
        return match.op("Abs", x)

    session = explorer.explore(model := examples.conv_net(), **options).run()
    report = session.verify()
    assert report.verdict == "equal" and ("OpenVINO" in report.runtime) == ("runtime" in options)
    exec(session.to_python(), again := {"model": model})
    assert again["session"].runner.settings == session.runner.settings != Runner(model).settings
    session.apply("wrong")
    assert session.verify().first_bad_step == session.index


def test_one_call_may_use_another_runtime():
    b = GraphBuilder()
    b.output(b.op("Add", b.input("x", "i64", [2]), np.int64([1, 1])), "y")
    session = explorer.explore(b.build()).run()
    assert "OpenVINO" in session.verify(runtime="openvino").runtime
    assert "onnxruntime" in session.verify().runtime
    inputs = {"x": [2**40, 5]}  # OpenVINO's CPU has no 64-bit integers.
    assert session.errors(inputs).tensors["y"] == 0 < session.errors(inputs, runtime="openvino").tensors["y"]


def test_optimize_runs_onnxruntime_as_it_is_deployed(conv_net):
    path, inputs = conv_net
    off = onnxruntime.SessionOptions()
    off.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    deployed, plain = (onnxruntime.InferenceSession(path, each).run(None, inputs)[0] for each in (None, off))
    assert not np.array_equal(deployed, plain)
    for optimize, expected in (True, deployed), (False, plain):
        np.testing.assert_array_equal(*Runner(path, optimize=optimize).infer(inputs).values(), expected)
    session = explorer.explore(path)
    error = session.errors(inputs, optimize=True).tensors[session.graph.outputs[0].name]
    assert error == pytest.approx(np.linalg.norm(deployed - plain) / np.linalg.norm(plain), rel=1e-3, abs=0)


def test_optimize_lets_openvino_quantise_activations(tmp_path):
    random, b = np.random.default_rng(0), GraphBuilder("openvino")
    weight = b.op("Convert", random.integers(0, 256, (64, 128), np.uint8), destination_type="f32")
    weight = b.op("Multiply", weight, random.random((64, 1), np.float32))
    b.output(b.op("MatMul", b.input("x", "f32", [4, 128]), weight, transpose_b=True), "y")
    b.build().save(path := tmp_path / "m.xml")
    x = random.standard_normal((4, 128), np.float32)
    for optimize, more in (True, {}), (False, {"DYNAMIC_QUANTIZATION_GROUP_SIZE": "0"}):
        expected = openvino.Core().compile_model(path, "CPU", F32 | more)(x)[0]
        np.testing.assert_array_equal(Runner(path, optimize=optimize).infer(x)["y"], expected)


def test_a_tensorflow_graph_stays_on_openvino_as_it_becomes_canonical():
    session = explorer.explore(examples.tensorflow_net(), runtime="openvino").run()
    assert session.graph.dialect == "canonical"
    report = session.verify()
    assert report.verdict == "equal" and report.runtime.split()[::2] == ["OpenVINO"]


@pytest.mark.framework("paddle")
@pytest.mark.parametrize("rows", [1, 2, 3])
def test_deployed_paddle_still_runs_a_dense_layer_on_an_image(rows):
    b, random = explorer.GraphBuilder("paddle"), np.random.default_rng(0)
    shape = (2, 3, 2, 4)
    sizes = (3, 3, 1, 1), (np.prod(shape[rows:]), 5), 5
    kernel, weight, bias = (b.constant(random.normal(size=size).astype("f4")) for size in sizes)
    window = {"strides": [1, 1], "paddings": [0, 0], "dilations": [1, 1], "groups": 1}
    x = b.op("conv2d", b.input("x", "f32", shape), kernel, **window)
    x = b.op("mul", x, weight, x_num_col_dims=rows, y_num_col_dims=1)
    b.output(b.op("elementwise_add", x, bias, axis=rows), "y", "f32", [*shape[:rows], 5])
    assert explorer.explore(b.build()).run().verify(optimize=True).verdict == "equal"


@pytest.mark.parametrize(
    ("name", "title"),
    [
        pytest.param("tensorflow", "TensorFlow", marks=pytest.mark.framework("tensorflow")),
        pytest.param("paddle", "Paddle", marks=pytest.mark.framework("paddle")),
    ],
)
def test_a_framework_runs_optimised_too(name, title):
    graph = getattr(examples, f"{name}_net")()
    session, optimised = explorer.explore(graph, runtime=name).run(), Runner(graph, optimize=True)
    inputs = optimised.generate_inputs()
    # Deployed, Paddle leaves training mode by itself, as our passes do.
    np.testing.assert_allclose(
        *optimised.infer(inputs).values(), *session.runner.infer(inputs).values(), atol=1e-4
    )
    assert optimised.runtime == session.runner.runtime and optimised.runtime.startswith(title)
    report = session.verify(optimize=True)
    assert (report.verdict, report.runtime) == ("equal", optimised.runtime)


def test_the_commands_take_both(conv_net, capsys):
    path = str(conv_net[0])
    for command in ["run", path], ["diff", path, path], ["trace", path, "onnxruntime", "--level", "basic"]:
        assert main([*command, "--verify", "--runtime", "openvino", "--optimize"]) == 0
        assert "OpenVINO" in capsys.readouterr().out
    assert main(["run", path, "--runtime", "paddle"]) == 2
    assert "paddle does not take ONNX models" in capsys.readouterr().err
    notebook = model_notebook(path, conv_net[0].parent, runtime="openvino", optimize=True)
    exec("".join(json.loads(notebook.read_bytes())["cells"][0]["source"]), cell := {})
    assert cell["session"].runner.settings == Runner(path, runtime="openvino", optimize=True).settings
    assert main(["lab", "--optimize"]) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"runtime": "tensorrt"},
            "no backend named 'tensorrt'.*onnxruntime, openvino, paddle, pytorch, tensorflow",
        ),
        ({"runtime": 3}, "no backend named 3"),
        ({"runtime": "paddle"}, "paddle does not take ONNX models; choose from onnxruntime, openvino$"),
        ({"optimize": "all"}, "optimize is True or False, not 'all'"),
    ],
)
def test_a_wrong_choice_is_named_at_once(options, message):
    graph = examples.conv_net()
    session = explorer.explore(graph)
    for action in Runner, explorer.explore, lambda _, **given: session.errors(**given):
        with pytest.raises(ExplorerError, match=message):
            action(graph, **options)


@pytest.fixture
def without(tmp_path, monkeypatch):
    """Gives a worker whose Python lacks these modules."""

    def start(*modules):
        (tmp_path / "sitecustomize.py").write_text(
            f"import sys; sys.modules.update(dict.fromkeys({modules}))"
        )
        monkeypatch.setitem(worker._shared, sys.executable, own)
        return {"python": sys.executable}

    with worker.Worker(environment={"PYTHONPATH": str(tmp_path)}) as own:
        yield start


def test_the_default_goes_by_what_the_workers_python_has(without):
    elsewhere = without("tensorflow", "onnxruntime")
    runner = Runner(examples.tensorflow_net(), **elsewhere)
    runner.infer()
    assert runner.runtime.startswith("OpenVINO")
    with pytest.raises(ExplorerError, match=r"tensorflow is not installed.*ir-explorer\[tensorflow\]"):
        Runner(examples.tensorflow_net(), runtime="tensorflow", **elsewhere).infer()
    with pytest.raises(ExplorerError, match=r"onnxruntime is not installed.*ir-explorer\[run\]"):
        Runner(examples.conv_net(), **elsewhere).infer()


def test_what_a_runtime_cannot_compute_is_no_fault_of_a_step():
    report = explorer.explore(examples.paddle_net()).run().verify(runtime="openvino")
    assert report.verdict == "undecided" and "OpenVINO" in report.steps[0].reason
    report = explorer.explore(examples.conv_net()).run().verify(runtime="paddle")
    assert report.verdict == "undecided" and "choose from onnxruntime, openvino" in report.steps[0].reason
