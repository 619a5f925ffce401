import threading

import numpy as np
import pytest

import explorer
from explorer.cli import main
from explorer.widget.folders import without_folders
from tests.dialects.mlir.test_logs import FAILING

pytestmark = pytest.mark.framework("mlir")

TWO_PRODUCTS = """
func.func @main(%x: tensor<8x4xf32>, %v: tensor<4x6xf32>, %w: tensor<6x2xf32>) -> tensor<8x2xf32> {
  %0 = stablehlo.dot %x, %v : (tensor<8x4xf32>, tensor<4x6xf32>) -> tensor<8x6xf32>
  %1 = stablehlo.dot %0, %w : (tensor<8x6xf32>, tensor<6x2xf32>) -> tensor<8x2xf32>
  return %1 : tensor<8x2xf32>
}
"""


def ops(graph):
    return {node.op for node in graph.ir.nodes}


def test_a_jitted_function_is_followed_to_its_dispatches(tmp_path):
    import jax

    @jax.jit
    def layer(x):
        with jax.named_scope("mlp"):
            return jax.numpy.tanh(x @ np.arange(4096, dtype=np.float32).reshape(64, 64))

    session = explorer.trace(layer, "iree", args=(np.ones((2, 64), np.float32),))
    assert "stablehlo.tanh" in ops(session.steps[0].graph) and "flow.executable" in ops(session.graph)
    (tanh,) = (node for node in session.graph.ir.nodes if node.op == "math.tanh")
    assert "mlp" in tanh.name
    assert "args=model_args" in session.to_python()
    session.export(tmp_path / "page.html")
    scope = '"jit(layer)/mlp/tanh"'  # It is no path, of which a page drops the folders.
    assert without_folders(scope, session.ir) == scope


def test_a_failure_keeps_the_steps_and_marks_the_op(tmp_path, capsys):
    (path := tmp_path / "my model.mlir").write_text(FAILING, "utf-16")
    with pytest.raises(
        explorer.ExplorerError, match=r"iree failed in \w+, at stablehlo.custom_call"
    ) as caught:
        explorer.trace(path, "iree")
    assert "my model.mlir:6:8" in str(caught.value) and "explorer-" not in str(caught.value)
    session = caught.value.session
    assert [node.op for node in session.diff(0).removed] == ["stablehlo.add"]
    assert main(["trace", str(path), "iree"]) != 0
    assert "CSE" in capsys.readouterr().out


def test_what_iree_refuses_is_told(tmp_path):
    (path := tmp_path / "model.mlir").write_text(FAILING)
    with pytest.raises(explorer.ExplorerError, match=r"exit code 1: .*no-such-flag"):
        explorer.trace(path, "iree", flags=["--no-such-flag"])
    edited = explorer.explore(path).apply("remove_node", node=explorer.load(path).nodes[-1].outputs[0].name)
    with pytest.raises(explorer.ExplorerError, match="only a module as it was loaded"):
        explorer.trace(edited.graph, "iree")


def test_onnx_goes_through_the_importer():
    b = explorer.GraphBuilder("onnx", opset=11)  # IREE refuses an Unsqueeze with its axes as an attribute.
    b.output(b.op("Relu", b.op("Unsqueeze", b.input("x", "f32", [4]), axes=[0])), "y")
    session = explorer.trace(b.build(), "iree", compile_to="input")
    assert session.steps[1].name == "iree-import-onnx" and "linalg.generic" in ops(session.graph)


def test_an_op_keeps_its_identity_into_its_dispatch_and_its_executable(tmp_path):
    (path := tmp_path / "model.mlir").write_text(TWO_PRODUCTS)
    session = explorer.trace(path, "iree")
    steps = {step.name.removesuffix("Pass"): step for step in session.steps}
    formed = steps["FormDispatchRegions"]
    assert [repr(each) for each in formed.patterns] == [
        "linalg.matmul → flow.dispatch.region, ×2: moved into its body"
    ]
    assert not steps["AnnotateDispatches"].diff.added
    assert not any("renamed" in step.ir.summary for step in session.steps)
    products = [
        {node.id: node.meta.location for node in step.graph.ir.nodes if node.op == "linalg.matmul"}
        for step in (formed, session.steps[-1])
    ]
    assert len(products[0]) == 2 and products[0] == products[1]


def test_cancelling_keeps_the_steps_so_far(tmp_path):
    (path := tmp_path / "model.mlir").write_text(TWO_PRODUCTS)
    cancel = threading.Event()
    with pytest.raises(explorer.ExplorerError, match="cancelled") as caught:
        explorer.trace(path, "iree", compile_to="end", progress=lambda _: cancel.set(), cancel=cancel)
    session = caught.value.session
    assert session.ir.ending is None and "stablehlo.dot" in ops(session.steps[0].graph)
