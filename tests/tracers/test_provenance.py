"""Nodes still tell where they came from after a tool that forgets it."""

import onnx
import pytest

import explorer
from explorer.view.queries.origins import origin
from tests.helpers.provenance import exported_linear


@pytest.mark.parametrize("tool", ["onnxruntime", "openvino"])
def test_modules_and_stacks_outlive_another_tools_passes(tool, tmp_path):
    onnx.save(exported_linear(), tmp_path / "model.onnx")
    session = explorer.trace(tmp_path / "model.onnx", tool)
    assert session.diff(0, -1).added
    computing = [node for node in session.graph.nodes if node.inputs and node.outputs]
    assert computing
    for node in computing:
        assert (node.scope, node.modules[-1].class_name) == (("block", "fc"), "torch.nn.Linear")
        assert [frame.line for frame in node.source] == [30, 12, 134]


@pytest.mark.parametrize(
    ("files", "shown"),
    [
        (["/home/me/onnx/net.py", "/e/site-packages/paddle/nn/a.py"], ["net.py"]),
        (
            ["/usr/lib/python3.11/runpy.py", "/e/site-packages/IPython/a.py", "<ipython-input-3>"],
            ["notebook cell"],
        ),
        (["C:\\e\\Lib\\site-packages\\zoo\\bert.py", "tensorflow/ops/a.py"], ["zoo/bert.py"]),
        (["net.py", "/e/dist-packages/zoo/bert.py"], ["net.py", "zoo/bert.py"]),
    ],
)
def test_which_frames_are_plumbing(files, shown):
    model = exported_linear()
    model.graph.node[0].metadata_props[1].value = "\n".join(f'File "{file}", line 1' for file in files)
    graph = explorer.load(model).ir
    assert [each.label for each in origin(graph, graph.order()[0]).stack if not each.is_plumbing] == shown


def test_a_bug_report_names_no_folder(tmp_path):
    def drop_relu(model):
        model.graph.node[2].op_type = "Identity"

    model = exported_linear()
    model.doc_string = "From C:\\Users\\alice\\run.ckpt"
    session = explorer.explore(model, [])
    session.apply(drop_relu)
    case = session.reduce(tmp_path)
    assert not [path for path in tmp_path.iterdir() if b"alice" in path.read_bytes()]
    onnx.checker.check_model(case.before, full_check=True)
    frame = explorer.load(case.before).node("relu").source[0]
    assert (frame.file.lstrip("."), frame.line) == ("/net.py", 30)
