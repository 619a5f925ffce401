from importlib.util import find_spec

import numpy as np
import onnx
import onnxruntime
import pytest

import explorer
from explorer.cli import main
from tests.helpers.truth import run_file


def needs(tool):
    return pytest.mark.skipif(find_spec(tool) is None, reason=f"{tool} is not installed")


def ops_of(graph):
    return [node.op for node in graph.nodes]


@pytest.fixture
def conv(tmp_path):
    model = onnx.parser.parse_model(
        """<ir_version: 8, opset_import: ["": 17]> g (float[1, 16, 6, 6] x) => (float[1, 16, 4, 4] y)
        { i = Identity(x) c = Conv(i, w) n = BatchNormalization(c, s, b, m, v) y = Relu(n) }"""
    )
    random = np.random.default_rng(0)
    for name in "wsbmv":
        data = random.uniform(0.5, 1, (16, 16, 3, 3) if name == "w" else 16).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(data, name))
    onnx.save(model, tmp_path / "conv.onnx")
    return tmp_path / "conv.onnx"


@pytest.fixture
def reshapes(tmp_path):
    """The 0 copies a size of `t`, so the first Reshape is not idle."""
    model = onnx.parser.parse_model(
        """<ir_version: 8, opset_import: ["": 17]> g (float[2, 12] x) => (float[6, 4] y)
        <int64[3] first = {6, 2, 2}, int64[2] second = {0, -1}>
        { e = Exp(x) n = Neg(e) r = Relu(n) a = Add(r, e)
          t = Reshape(a, first) u = Reshape(t, second) y = Sqrt(u) }"""
    )
    onnx.save(model, tmp_path / "reshapes.onnx")
    return tmp_path / "reshapes.onnx"


def test_onnxruntime_by_level_and_optimiser(conv, tmp_path):
    session = explorer.trace(conv, "onnxruntime")
    names = [step.name for step in session.steps]
    wanted = [
        "EliminateIdentity",
        "ConvBNFusion",
        "ORT_ENABLE_BASIC",
        "ConvActivationFusion",
        "ORT_ENABLE_ALL",
    ]
    assert [name for name in names if name in wanted] == wanted
    assert [node.op for node in session.steps[names.index("ConvBNFusion")].diff.removed] == [
        "BatchNormalization"
    ]
    assert "ConstantFolding" in [each.name for each in session.idle]
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = str(tmp_path / "own.onnx"), 4
    onnxruntime.InferenceSession(conv, options)
    assert not explorer.compare(session.graph, tmp_path / "own.onnx").diff()
    assert session.verify().verdict == "equal"


def test_external_weights_and_a_lower_level(conv, tmp_path, leaves_nothing):
    onnx.save(onnx.load(conv), tmp_path / "apart.onnx", save_as_external_data=True, size_threshold=0)
    session = explorer.trace(tmp_path / "apart.onnx", "onnxruntime", level="basic")
    assert ops_of(session.graph) == ["Conv", "Relu"]
    assert all(step.graph.nodes[-2].inputs[1].constant.size for step in session.steps)


@needs("onnxoptimizer")
def test_verify_names_the_bad_pass_and_reduce_isolates_it(reshapes, tmp_path):
    import onnxoptimizer

    session = explorer.trace(reshapes, "onnxoptimizer")
    assert session.steps[session.verify().first_bad_step].name == "eliminate_consecutive_idempotent_ops"
    case = session.reduce(tmp_path / "bug")
    assert case.repeated
    assert ops_of(explorer.load(case.before)) == ["Reshape", "Reshape"]
    onnx.save(onnxoptimizer.optimize(onnx.load(case.before)), tmp_path / "own.onnx")
    feeds = [dict(np.load(case.inputs))]
    assert [run_file(path, feeds)[0][0].shape for path in (case.before, tmp_path / "own.onnx")] == [
        (6, 4),
        (2, 12),
    ]


@pytest.mark.parametrize(
    "tool", [pytest.param(tool, marks=needs(tool)) for tool in ("onnxoptimizer", "onnxscript", "onnxslim")]
)
def test_a_trace_ends_where_the_tool_does(conv, tool):
    session = explorer.trace(conv, tool)
    assert not {"Identity", "BatchNormalization"} & set(ops_of(session.graph))
    assert session.untraced is not None and not session.untraced
    assert session.verify().verdict == "equal"


@pytest.mark.parametrize(
    "name",
    [
        pytest.param("onnxoptimizer.fuse_bn_into_conv", marks=needs("onnxoptimizer")),
        pytest.param("onnxscript.fuse_batchnorm_into_conv", marks=needs("onnxscript")),
    ],
)
def test_a_single_pass_joins_any_session(conv, name):
    session = explorer.explore(conv, ["infer_shapes"]).run()
    step = session.apply(name)
    assert [node.op for node in step.diff.removed] == ["BatchNormalization"]
    assert not step.diff.retyped
    assert tuple(step.graph.value("i").shape) == (1, 16, 6, 6)
    assert f"session.apply('{name}')" in session.to_python()


@needs("onnxoptimizer")
def test_a_misspelt_pass_is_refused(conv):
    session = explorer.explore(conv)
    with pytest.raises(explorer.ExplorerError, match="try fuse_bn_into_conv"):
        session.apply("onnxoptimizer.fuse_bn_in_conv")
    assert len(session.steps) == 1


def test_any_function_is_a_step(conv):
    def swap(model, op="Tanh"):
        model.graph.node[-1].op_type = op

    def ours(graph: explorer.Graph):
        return explorer.explore(graph).run().graph

    session = explorer.explore(conv)
    assert [node.op for node in session.apply(swap, op="Sigmoid").diff.added] == ["Sigmoid"]
    assert not session.apply(lambda model: (model, True)).diff
    assert ops_of(session.apply(ours).graph) == ["Conv", "Sigmoid"]
    assert session.steps[session.verify().first_bad_step].name == "swap"
    for broken in lambda model: 1 / 0, lambda model: 42:
        with pytest.raises(explorer.ExplorerError, match="pass 'lambda' failed"):
            session.apply(broken)


def test_a_function_gets_an_openvino_model():
    import openvino.passes

    def halve(model):
        manager = openvino.passes.Manager()
        manager.register_pass(openvino.passes.ConvertFP32ToFP16())
        manager.run_passes(model)

    parameter = openvino.opset13.parameter([2], np.float32)
    model = openvino.Model([openvino.opset13.add(parameter, np.float32([1, 2]))], [parameter])
    step = explorer.explore(model).apply(halve)
    assert [node.outputs[0].dtype for node in step.graph.nodes if node.op == "Const"] == [np.float16]


STAND_IN = """
import os
def get_fuse_and_elimination_passes():
    return ["good", "bad", "never"]
def optimize(model, passes):
    if passes == ["good"]:
        model.graph.node[-1].op_type = "Abs"
    if passes == ["bad"]:
        {}
    return model
"""


@pytest.mark.parametrize(
    "failure", ["os._exit(3)", "raise RuntimeError('no')", "model.graph.node[0].input[0] = 'gone'"]
)
def test_a_failing_tool_keeps_the_steps_so_far(conv, tmp_path, monkeypatch, leaves_nothing, failure):
    (tmp_path / "onnxoptimizer.py").write_text(STAND_IN.format(failure))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(explorer.ExplorerError, match=r"conv\.onnx: onnxoptimizer .* in bad") as caught:
        explorer.trace(conv, "onnxoptimizer")
    assert [step.name for step in caught.value.session.steps] == ["load", "good"]


def test_a_missing_tool_is_named_with_its_install_command(conv, tmp_path, monkeypatch):
    (tmp_path / "onnxslim.py").write_text("raise ModuleNotFoundError(name='onnxslim')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(explorer.ExplorerError, match=r"pip install 'ir-explorer\[onnxslim\]'"):
        explorer.trace(conv, "onnxslim")


@pytest.mark.parametrize(
    ("tool", "options", "message"),
    [
        ("tensorrt", {}, "choose from .*openvino"),
        ("paddle", {}, "takes Paddle models"),
        ("onnxruntime", {"stage": "cpu"}, "its options: level"),
        ("onnxruntime", {"level": "most"}, "choose from basic"),
    ],
)
def test_bad_requests_are_refused(conv, tool, options, message):
    with pytest.raises(explorer.ExplorerError, match=message):
        explorer.trace(conv, tool, **options)


def test_the_trace_command(conv, capsys):
    assert main(["trace", str(conv), "onnxruntime", "--level", "basic", "--idle", "--verify"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert any("ConvBNFusion" in line and "−1" in line for line in lines)
    assert any("ConstantFolding" in line and " ms" in line and line.endswith("idle") for line in lines)
