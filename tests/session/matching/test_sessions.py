import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper

import explorer
from explorer.cli import main
from tests.helpers.truth import random_feed, run_file
from tests.session.matching.edits import edited, tower


def with_weight(model, name, change):
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    tensor = next(each for each in copy.graph.initializer if each.name == name)
    tensor.CopyFrom(numpy_helper.from_array(change(numpy_helper.to_array(tensor)), name))
    return copy


def reader_of(model, name):
    return next(node for node in model.graph.node if name in node.input)


def test_a_folder_of_dumps_opens_in_natural_order(tmp_path):
    for layers, name in enumerate(["step_2", "Step_9", "step_10"], 1):
        onnx.save(tower(layers), tmp_path / f"{name}.onnx")
    session = explorer.explore(tmp_path)
    assert [step.name for step in session.steps] == ["step_2.onnx", "Step_9.onnx", "step_10.onnx"]
    assert [len(step.diff.added) for step in session.steps] == [0, 15, 15]
    again = {}
    exec(session.to_python(), again)
    assert len(again["session"].steps) == 3


def test_openvino_dumps_follow_their_counter(tmp_path):
    names = ["Model9_007_Read", "Model10_008_Fold", "Model2_1000_Fuse"]
    for name in names:
        explorer.examples.accumulator().save(tmp_path / f"{name}.xml")
    assert [step.name for step in explorer.compare(tmp_path).steps] == [f"{name}.xml" for name in names]


@pytest.mark.parametrize("arguments", [(), ("absent",), ("absent.onnx", "absent.onnx")])
def test_too_few_models_are_refused(arguments, tmp_path):
    with pytest.raises(explorer.ExplorerError):
        explorer.compare(*(tmp_path / name for name in arguments))


def test_the_diff_command(tmp_path, capsys):
    paths = [str(tmp_path / name) for name in ("a.onnx", "b.onnx")]
    onnx.save(tower(8, 1), paths[0])
    onnx.save(edited(tower(8, 1), 1)[0], paths[1])
    assert main(["diff", paths[0], paths[0]]) == 0
    assert main(["diff", *paths]) == 1
    assert "1 removed, 1 added" in capsys.readouterr().out
    assert main(["diff", paths[0], str(tmp_path / "absent.onnx")]) == 2


def test_errors_agree_with_the_runtime_and_jump_at_the_damage(tmp_path):
    model = tower(3, 1)
    other = with_weight(model, "w5", lambda data: np.round(data * 8) / 8)
    session = explorer.compare(model, other)
    feed = random_feed(session.graph)
    errors = session.errors(feed)
    assert errors.jumps[0].node.name == reader_of(model, "w5").name
    assert errors.jumps[0].upstream == 0
    old, new = (
        onnxruntime.InferenceSession(m.SerializeToString()).run(None, feed)[0] for m in (model, other)
    )
    expected = np.linalg.norm(new - old) / np.linalg.norm(old)
    assert errors.tensors[model.graph.output[0].name] == pytest.approx(expected, rel=1e-2)
    assert len(errors.nodes) == len(model.graph.node)


def test_an_overflow_in_half_precision_is_an_infinite_jump():
    def model(dtype):
        return onnx.parser.parse_model(
            f"""<ir_version: 8, opset_import: ["": 17]> g ({dtype}[2] x) => ({dtype}[2] y)
            {{ r = Relu(x) e = Exp(r) y = Sqrt(e) }}"""
        )

    errors = explorer.compare(model("float"), model("float16")).errors({"x": [1.1, 20]}, show=False)
    assert (errors.jumps[-1].tensor, errors.jumps[-1].error) == ("e", np.inf)
    assert errors.tensors["r"] < 1e-3


def test_reducing_two_files_cuts_out_the_wrong_node(tmp_path):
    model = tower(4, 1)
    case = explorer.compare(model, with_weight(model, "w9", np.negative)).reduce(tmp_path / "bug")
    assert [node.name for node in explorer.load(case.before).nodes] == [reader_of(model, "w9").name]
    assert not case.repeated
    old, new = (run_file(path, [dict(np.load(case.inputs))])[0][0] for path in (case.before, case.after))
    np.testing.assert_allclose(new, -old)


def test_reducing_keeps_the_context_that_the_pass_needs(tmp_path):
    def drop_relu_two_after_add(model):
        made = {node.output[0]: node for node in model.graph.node}
        for node in model.graph.node:
            if node.op_type == "Relu" and (product := made.get(node.input[0])) and product.input[0] in made:
                node.op_type = "Identity"

    session = explorer.explore(tower(4, 1), [])
    session.apply(drop_relu_two_after_add)
    case = session.reduce(tmp_path)
    assert case.repeated
    assert 3 <= case.nodes <= 5
    onnx.checker.check_model(case.before, full_check=True)
    old, new = (run_file(path, [dict(np.load(case.inputs))])[0][0] for path in (case.before, case.after))
    np.testing.assert_array_equal(old, np.maximum(new, 0))
    with pytest.raises(explorer.ExplorerError, match="exists already"):
        session.reduce(tmp_path)


def test_there_is_nothing_to_reduce_in_equal_models(tmp_path):
    with pytest.raises(explorer.ExplorerError, match="no step is different"):
        explorer.compare(tower(1), tower(1)).reduce(tmp_path)
