"""Going back and forth through rewrites."""

import random

import pytest

import explorer
from explorer import examples
from explorer.ir.validate import validate
from tests.helpers.passes import ops

PASSES = ["infer_shapes", "merge_casts", "fold_constants", "fuse_conv_batch_norm", "fuse_matmul_add"]


def place(session):
    validate(session.graph.ir)
    assert session.runner.graph is session.graph.ir
    return session.index, str(session.graph)


def everything(session):
    return place(session), repr(session), session.to_python(), len(session.branches)


@pytest.mark.parametrize("model", [examples.conv_net, lambda: examples.tiny_decoder(layers=1)])
def test_undoing_a_rewrite_restores_everything(model):
    session = explorer.explore(model())
    seen = [everything(session)]
    while session.step_rewrite():
        seen.append(everything(session))
    assert len(seen) > 30
    for expected in seen[-2::-1]:
        assert session.undo_rewrite() is session.steps[session.index]
        assert everything(session) == expected
    assert session.undo_rewrite() is None
    assert str(session.run().graph) == seen[-1][0][1]


def test_made_steps_are_gone_through_with_no_branch_and_no_loss():
    fresh = explorer.explore(examples.conv_net(), PASSES)
    places = [place(fresh)]
    while fresh.step_rewrite():
        places.append(place(fresh))
    session = explorer.explore(examples.conv_net(), PASSES).run()
    session.verify()
    steps, graphs = session.steps, [step.graph.ir for step in session.steps]
    for expected in places[-2::-1]:
        session.undo_rewrite()
        assert place(session) == expected
    for expected in places[1:]:
        session.step_rewrite()
        assert place(session) == expected
    assert session.step_rewrite() is None
    assert (session.steps, len(session.branches)) == (steps, 1)
    assert [step.graph.ir for step in steps] == graphs
    assert {step.verdict for step in steps[1:]} == {"equal"}


def test_inside_a_step_the_others_keep_their_diffs_and_verdicts():
    session = explorer.explore(examples.conv_net(), PASSES).run()
    later = str(session.steps[5].diff)
    step = session.goto(4, rewrites=1)
    assert step is session.steps[4] and len(step.rewrites) == 1 and "rewrite 1 of 2" in repr(step)
    assert ops(session.graph).count("BatchNormalization") == 1
    assert str(session.steps[5].diff) == later
    assert session.verify()
    assert session.redo() is step and len(step.rewrites) == 2


def test_a_pass_applied_inside_a_step_starts_a_branch_there():
    session = explorer.explore(examples.conv_net(), PASSES).run()
    old = session.steps
    session.goto(4, rewrites=1)
    session.apply("fuse_pad_conv")
    assert ops(session.graph).count("BatchNormalization") == 1
    assert list(session.branches[0]) == old and len(old[4].rewrites) == 2
    assert [step.name for step in session.run().steps[4:]] == [PASSES[3], "fuse_pad_conv", *PASSES[3:]]


@pytest.mark.parametrize("rewrites", [0, 3, -1, 1.0, "1"])
def test_a_rewrite_that_is_not_there_is_refused(rewrites):
    session = explorer.explore(examples.conv_net(), PASSES).run()
    with pytest.raises(explorer.ExplorerError, match=r"step 4 \(fuse_conv_batch_norm\) has rewrites 1 to 2"):
        session.goto(4, rewrites=rewrites)
    assert session.index == 5


def test_a_users_pass_branches_only_if_it_now_acts_otherwise():
    calls = []
    swap = explorer.rewrite("Relu(x)", name="swap")(lambda match, x: calls.append(1) or match.op("Elu", x))
    session = explorer.explore(examples.conv_net(), [swap]).run()
    for move in "undo_rewrite", "undo_rewrite", "step_rewrite", "step_rewrite":
        getattr(session, move)()
    assert len(calls) == 2
    session.undo()
    assert len(session.step_rewrite().rewrites) == 1
    assert (len(calls), len(session.branches)) == (4, 1)


def test_a_problem_returns_with_its_node():
    b = explorer.GraphBuilder("onnx", "dead ends")
    x = b.input("x", "f32", [2, 3])
    for size in range(4, 9):
        b.op("Add", x, b.input(f"other{size}", "f32", [size]))
    b.output(b.op("Relu", x), "y")
    session = explorer.explore(b.build(), ["infer_shapes", "eliminate_dead_code"]).run()
    assert [len(session.undo_rewrite().graph.problems) for _ in range(5)] == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("seed", range(25))
def test_after_any_moves_undo_inverts_and_the_script_repeats(seed):
    model, rng = examples.conv_net(), random.Random(seed)
    session = explorer.explore(model, rng.sample(PASSES, 4))

    def scrub():
        if count := len(session.steps[index := rng.randrange(len(session.steps))].rewrites):
            session.goto(index, rewrites=rng.randint(1, count))

    moves = [
        *(session.step, session.undo, session.redo, scrub),
        *[session.step_rewrite, session.undo_rewrite] * 2,
        lambda: session.apply(rng.choice(PASSES)),
        lambda: session.switch(rng.choice(session.branches)),
        lambda: setattr(session, "pipeline", rng.sample(PASSES, rng.randrange(3))),
    ]
    for _ in range(20):
        rng.choice(moves)()
        before = place(session), len(session.branches)
        if session.step_rewrite():
            session.undo_rewrite()
        assert (place(session), len(session.branches)) == before
    names = {"model": model}
    exec(session.to_python(), names)
    assert [str(step.graph) for step in names["session"].steps] == [str(step.graph) for step in session.steps]
    assert names["session"].index == session.index
    assert session.run().step() is None
