import random

import numpy as np
import pytest

import explorer
from explorer.examples import conv_net, tiny_decoder

PIPELINE = ["infer_shapes", "fuse_pad_conv", "fuse_conv_batch_norm", "eliminate_dead_code"]
MOVES = [
    explorer.Session.step,
    explorer.Session.step_rewrite,
    explorer.Session.undo_rewrite,
    explorer.Session.undo,
    explorer.Session.redo,
    lambda session: session.apply("fold_constants"),
    lambda session: session.switch(0),
]


def seen(session):
    return repr(session), str(session.graph), repr(session.branches), session.to_python()


@pytest.mark.parametrize("seed", range(12))
def test_a_copy_acts_as_the_session_would_and_leaves_it_alone(seed):
    dice, session = random.Random(seed), explorer.explore(conv_net(), PIPELINE)
    for move in dice.choices(MOVES, [3, 4, 3, 1, 1, 1, 1], k=seed):
        move(session)
    twin, before, moves = session.copy(), seen(session), dice.choices(MOVES, k=10)
    assert seen(twin) == before
    for move in moves:
        move(twin)
    assert seen(session) == before
    after = seen(twin)
    for move in moves:
        move(session)
    assert seen(session) == seen(twin) == after


def test_it_opens_on_a_step_with_its_findings_and_outlives_the_session(saved):
    session = explorer.explore(saved, ["infer_shapes", "fold_constants"]).run()
    session.errors()
    twin = session.copy(1)
    assert (session.index, twin.index, twin.widget.step) == (2, 1, 1)
    assert "errors" in twin.steps[2].ir.measurements
    with pytest.raises(explorer.ExplorerError, match="no step 3"):
        session.copy(3)
    other = session.copy()
    session.close()
    assert twin.verify() and other.steps[2].verdict is None
    assert twin.widget.comm is not None
    with pytest.raises(explorer.ExplorerError, match="closed"):
        session.copy()


def test_state_and_its_history_are_copied_and_then_part():
    session = explorer.explore(tiny_decoder(), [])
    for token in 3, 1:
        session.runner.infer({"token": [[token]]})
    twin = session.copy()
    assert twin.runner.state["0.key"] is session.runner.state["0.key"]
    got = twin.runner.repeat()["logits"]
    assert (len(session.runner.history), len(twin.runner.history)) == (2, 3)
    np.testing.assert_array_equal(got, session.runner.repeat()["logits"])
    twin.runner.rewind(2)
    assert (session.runner.state["0.key"].shape[2], twin.runner.state["0.key"].shape[2]) == (3, 1)


def test_a_copy_of_a_trace_is_a_trace_of_its_own_steps():
    trace = explorer.trace(conv_net(), "onnxruntime", level="basic")
    twin = trace.copy(1)
    assert [each.step for each in twin.passes if each.step] == twin.steps[1:]
    assert len(twin.idle) == len(trace.idle) and trace.index == len(trace.steps) - 1
    assert twin.to_python() == trace.to_python() + "session.goto(1)\n"
