import threading

import numpy as np
import pytest

import explorer
from explorer import examples
from tests.helpers.passes import ops

PIPELINE = ["infer_shapes", "fold_constants", "fuse_pad_conv", "eliminate_dead_code"]


@pytest.fixture
def session():
    return explorer.explore(examples.conv_net(), PIPELINE)


def names(steps):
    return [each.name for each in steps]


def test_stepping_walks_the_pipeline_once(session):
    assert [session.step().name for _ in PIPELINE] == PIPELINE == names(session.pipeline)
    assert session.step() is None
    assert names(session.steps) == ["load", *PIPELINE]


def test_step_after_undo_redoes(session):
    session.step()
    folded = session.step()
    session.undo()
    assert session.graph is session.steps[1].graph
    assert len(session.steps) == 3
    assert session.step() is folded


def test_apply_after_undo_branches_and_loses_nothing(session):
    old = session.run().steps
    session.goto(1)
    new = session.apply("eliminate_dropout")
    assert names(session.steps) == ["load", "infer_shapes", "eliminate_dropout"]
    assert session.step().name == "fold_constants"
    assert [node.op for node in session.diff(new, old[-1]).added] == ["Dropout"]
    assert list(session.branches[0]) == old
    session.branches[0].activate()
    assert session.steps == old


def test_diffs_name_what_changed(session):
    session.run()
    assert not session.diff(2, 2)
    assert [
        (old.shape, str(new.shape)) for old, new in session.diff(0, 1).retyped if new.name == "block1/Conv"
    ] == [(None, "batch×8×32×32")]
    fused = session.steps[3].diff
    assert [node.op for node in fused.removed] == ["Pad", "Pad"]
    assert [(old.attrs.get("pads"), new.attrs["pads"]) for old, new in fused.changed] == [
        (None, (1, 1, 1, 1))
    ] * 2
    assert session.diff(3, 2).added == fused.removed


def test_an_idle_or_skipped_pass_records_an_empty_step(session):
    assert not session.apply("merge_casts").diff
    skipped = session.apply(explorer.get_pass("fold_constants").switched(False))
    assert (skipped.skipped, bool(skipped.diff)) == ("it is switched off", False)
    assert "openvino" in session.apply("low_latency").skipped.lower()


def test_rewrites_grow_one_step_which_step_finishes(session):
    session.step()
    step = session.step_rewrite()
    assert [node.op for node in step.diff.removed] == ["Sqrt"]
    assert session.step_rewrite() is step
    assert [node.op for node in step.diff.removed] == ["Sqrt", "Div"]
    assert session.step() is step
    assert session.step_rewrite().name == "fuse_pad_conv"
    assert ops(session.graph).count("Pad") == 1
    session.step()
    assert ops(session.graph).count("Pad") == 0
    assert len(session.steps) == 4


def test_inference_steps_node_by_node(session):
    counts = [len(session.step_rewrite().diff.retyped) for _ in range(3)]
    assert counts == [1, 2, 3]
    assert str(session.step().graph) == str(examples.conv_net().infer_shapes())


@pytest.mark.parametrize("model", [examples.conv_net, examples.tiny_decoder])
def test_every_rewrite_leaves_a_valid_graph_and_the_same_end(model):
    from explorer.ir.validate import validate

    slow = explorer.explore(model())
    while slow.step_rewrite():
        validate(slow.graph.ir)
    fast = explorer.explore(model()).run()
    assert (names(slow.steps), str(slow.graph)) == (names(fast.steps), str(fast.graph))


def test_a_node_says_where_it_came_from():
    session = explorer.explore(examples.conv_net()).run()
    step, rewrite = session.origin(next(node for node in session.graph.nodes if node.op == "Gemm"))
    assert (step.name, sorted(node.op for node in rewrite.removed)) == ("fuse_matmul_add", ["Add", "MatMul"])
    assert rewrite.source.file.endswith("fusions.py")
    assert session.origin("block1/Relu").rewrite is None


def test_to_python_repeats_the_branch(tmp_path):
    path = tmp_path / 'it\'s "a" model.onnx'
    examples.conv_net().save(path)
    session = explorer.explore(path, ["fuse_pad_conv"])
    session.apply("infer_shapes", inputs={"image": np.array([2, 3, 32, 32])})
    session.apply("fold_constants", max_growth=10)
    session.apply(explorer.get_pass("eliminate_dropout").switched(False))
    assert len(session.apply("fuse_conv_batch_norm", at="block2/BatchNormalization").rewrites) == 1
    session.step_rewrite()
    scope = {}
    exec(session.to_python(), scope)
    assert (names(scope["session"].steps), str(scope["session"].graph)) == (
        names(session.steps),
        str(session.graph),
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: s.apply("fold_constant"), "did you mean 'fold_constants'"),
        (lambda s: s.apply("fold_constants", budget=1), "no option 'budget'"),
        (lambda s: s.apply("fold_constants", max_growth="big"), "max_growth"),
        (lambda s: s.goto(9), "no step 9"),
        (lambda s: s.goto("1"), "no step '1'"),
        (lambda s: s.switch(3), "no branch 3"),
        (lambda s: s.diff(0, 5), "no step 5"),
        (lambda s: explorer.explore(examples.conv_net(), pipline=[]), "pipline"),
    ],
)
def test_mistakes_are_named_and_change_nothing(session, call, message):
    with pytest.raises(explorer.ExplorerError, match=message):
        call(session)
    assert len(session.steps) == 1


def test_cancelling_keeps_the_finished_steps(session):
    def stop_folding(progress):
        if progress.label == "fold_constants":
            thread = threading.Thread(target=session.ir.cancel)
            thread.start()
            thread.join()

    session.ir.on_progress.append(stop_folding)
    with pytest.raises(explorer.ExplorerError, match="cancelled"):
        session.run()
    assert names(session.steps) == ["load", "infer_shapes"]
    session.ir.on_progress.clear()
    assert names(session.run().steps) == ["load", *PIPELINE]


def test_the_pipeline_grows_by_assignment_only(session):
    session.step()
    session.pipeline += ["merge_casts"]
    assert names(session.run().steps) == ["load", *PIPELINE, "merge_casts"]
    with pytest.raises(explorer.ExplorerError, match="assign"):
        session.pipeline.append("merge_casts")


def test_a_report_is_true_only_when_equal(session):
    assert session.run().verify()
    session.apply(explorer.rewrite("Relu(x)", name="wrong")(lambda match, x: x))
    assert not session.verify()


def define_swap(op, pattern="Relu(x)"):
    return explorer.rewrite(pattern, name="swap")(lambda match, x: match.op(op, x))


@pytest.mark.parametrize("pattern", ["Relu(x)", "Softmax(x)"], ids=["several rewrites", "one"])
@pytest.mark.parametrize("move", ["step_rewrite", "step"])
@pytest.mark.parametrize("undone", [False, True])
def test_stepping_runs_a_pass_as_it_is_now_defined(pattern, move, undone):
    session = explorer.explore(examples.conv_net(), [define_swap("Elu", pattern), "infer_shapes"])
    old = getattr(session, move if undone else "step_rewrite")()
    if undone:
        session.undo()
    define_swap("Tanh", pattern)
    new = session.step_rewrite() if undone else getattr(session, move)()
    assert {node.op for node in new.diff.added} == {"Tanh"}
    assert {node.op for node in old.diff.added} == {"Elu"} and len(session.branches) == 2
    assert names(session.run().steps) == ["load", "swap", "infer_shapes"]
    assert "Elu" not in ops(session.graph)


def test_stepping_by_rewrite_sees_a_change_in_what_a_rule_calls():
    chosen = ["Elu"]
    session = explorer.explore(examples.conv_net())
    session.apply(explorer.rewrite("Relu(x)", name="swap")(lambda match, x: match.op(chosen[0], x)))
    session.undo()
    chosen[0] = "Tanh"
    assert [node.op for node in session.step_rewrite().diff.added] == ["Tanh"]


@pytest.mark.parametrize("inside", [False, True])
def test_a_branch_keeps_the_edits_to_the_waiting_passes(session, inside):
    session.step()
    session.step()
    edited = [explorer.get_pass("fuse_pad_conv").switched(False), "merge_slices"]
    session.pipeline = edited
    session.undo()
    if inside:
        session.step_rewrite()
    session.apply("merge_casts")
    assert len(session.branches) == 2
    assert names(session.pipeline) == [*PIPELINE[:3], "merge_slices"]
    assert names(session.run().steps)[-3:] == ["fold_constants", "fuse_pad_conv", "merge_slices"]
    assert session.steps[-2].skipped


def test_a_branch_from_inside_a_phase_that_was_edited_later_skips_no_pass():
    phase = explorer.Phase("tidy", "saturate")
    first, second, third = (explorer.get_pass(name).within(phase) for name in PIPELINE[1:])
    session = explorer.explore(examples.conv_net(), [first, second, third])
    for _ in range(3):
        session.step()
    session.pipeline = [second, third]
    session.goto(2)
    session.apply("merge_casts")
    assert set(names(session.run().steps[4:])) == {second.name, third.name}
