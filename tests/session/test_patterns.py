"""Summaries of steps: from the journal, and from the diff alone."""

import numpy as np
import pytest

import explorer
from explorer import examples
from explorer.cli import main
from tests.helpers.chains import conv_chain


def edits(patterns):
    return [(each.title, each.count) for each in patterns if each.reason != "retyped"]


def test_rewrites_are_grouped_with_their_count_and_reason():
    step = explorer.explore(conv_chain(20).infer_shapes(), []).apply("fuse_conv_batch_norm")
    line = "Conv + BatchNormalization → Conv, ×20: scaling the weights scales the result"
    assert repr(step.patterns) == line
    assert str(step) == f"{step!r}\n  {line}" and "\n" not in repr(step)
    assert [each.rewrite for each in step.patterns[0].instances] == list(range(20))


@pytest.mark.parametrize("activation", [True, False])
@pytest.mark.parametrize("source", ["diff", "files", "onnxruntime"])
def test_the_same_is_derived_where_there_is_no_journal(tmp_path, source, activation):
    model = conv_chain(7, activation)
    step = explorer.explore(model, []).apply("fuse_conv_batch_norm")
    if source == "diff":
        patterns = step.diff.patterns
    elif source == "files":
        model.save(tmp_path / "a.onnx"), step.graph.save(tmp_path / "b.onnx")
        patterns = explorer.compare(tmp_path / "a.onnx", tmp_path / "b.onnx").steps[1].patterns
    else:
        patterns = next(each for each in explorer.trace(model, source).steps if "BN" in each.name).patterns
    assert edits(patterns) == [("Conv + BatchNormalization → Conv", 7)]


def test_readers_and_names_do_not_split_a_pattern():
    b = explorer.GraphBuilder("onnx", "twins")
    x = b.input("x", "f32", [2])
    for n, reader in enumerate(["Relu", "Abs", "Neg"]):
        b.output(b.op(reader, b.op("Identity", b.op("Exp", x, name=f"exp{n}"))), f"y{n}")
    session = explorer.explore(b.build().infer_shapes(), [])
    step = session.apply("eliminate_identities")
    assert edits(step.patterns) == edits(step.diff.patterns) == [("Identity → nothing", 3)]
    (merged,) = session.apply("eliminate_common_subexpressions").patterns
    assert (merged.title, merged.count) == ("2 Exp → Exp", 2)


@pytest.mark.parametrize("model", [examples.conv_net, examples.tiny_decoder])
def test_every_rewrite_and_every_op_of_a_diff_is_in_one_pattern(model):
    session = explorer.explore(model()).run()
    for step in session.steps:
        assert bool(step.patterns) == bool(step.diff)
        if step.name != "infer_shapes":
            assert sum(count for _, count in edits(step.patterns)) == len(step.rewrites)
    whole = session.diff(0, -1)
    listed = [node.id for each in whole.patterns for place in each.instances for node in place.before]
    assert len(listed) == len(set(listed))
    assert {node.id for node in whole.removed if node.inputs} <= set(listed)


def test_folding_inference_and_a_half_done_step():
    session = explorer.explore(examples.conv_net(), ["infer_shapes", "fold_constants", "fuse_pad_conv"])
    inferred = session.step()
    assert sum(each.count for each in inferred.patterns) == len(inferred.diff.retyped)
    assert inferred.patterns[0].title == "unknown type → symbolic shape"
    assert ("Sqrt → constant", 1) in edits(session.step().patterns)
    assert edits(session.step_rewrite().patterns) == [("Pad + Conv → Conv", 1)]
    padded = session.step()
    assert edits(padded.patterns) == [("Pad + Conv → Conv", 2)]
    assert repr(padded.diff.patterns) == "Pad + Conv → Conv, ×2: pads changed"


def test_edits_that_add_and_remove_no_op_are_told():
    def model(swapped, alpha, weight, output):
        b = explorer.GraphBuilder("onnx", "edited")
        x, z = b.input("x", "f32", [2]), b.input("z", "f32", [2])
        y = b.op("Sub", *((z, x) if swapped else (x, z)), name="sub")
        y = b.op("LeakyRelu", y, alpha=alpha, name="leaky")
        b.output(b.op("Mul", y, np.float32([weight, 1]), name="mul"), output)
        return b.build()

    step = explorer.compare(model(False, 0.1, 2, "y"), model(True, 0.2, 3, "logits")).steps[1]
    assert {(each.title, each.reason) for each in step.patterns} == {
        ("Sub → Sub", "inputs changed"),
        ("LeakyRelu → LeakyRelu", "alpha changed"),
        ("Mul → Mul", "constants changed"),
        ("output → output", "renamed"),
    }


def test_the_commands_print_the_patterns(tmp_path, capsys):
    a, b = str(tmp_path / "a.onnx"), str(tmp_path / "b.onnx")
    conv_chain(3).save(a)
    for command in ["run", a, "-o", b], ["diff", a, b, "--summary"], ["trace", a, "onnxruntime"]:
        main(command)
        assert "Conv + BatchNormalization → Conv, ×3" in capsys.readouterr().out


def test_a_change_to_every_kind_of_op_is_titled_by_its_reason():
    step = explorer.explore(examples.conv_net(), []).apply("set_opset", version=21)
    assert edits(step.patterns) == [("the model moves to opset 21", 1)]
