"""Any sequence of moves leaves a sound history, which `to_python` repeats."""

import random

import pytest

import explorer
from explorer import examples
from explorer.ir.validate import validate

PASSES = ["infer_shapes", "fold_constants", "eliminate_identities", "fuse_conv_batch_norm", "fuse_matmul_add"]


@pytest.mark.parametrize("seed", [*range(30), 72, 113])
def test_random_moves(seed):
    model, rng = examples.conv_net(), random.Random(seed)
    session = explorer.explore(model, rng.sample(PASSES, 4))
    moves = [
        *(session.step, session.undo, session.redo),
        *[session.step_rewrite] * 3,
        lambda: session.apply(rng.choice(PASSES)),
        lambda: session.goto(rng.randrange(len(session.steps))),
        lambda: session.switch(rng.choice(session.branches)),
        lambda: setattr(session, "pipeline", rng.sample(PASSES, rng.randrange(3))),
    ]
    made = set()
    for _ in range(25):
        rng.choice(moves)()
        made.update(session.steps)
        validate(session.graph.ir)
        assert session.runner.graph is session.graph.ir
    assert made == {step for branch in session.branches for step in branch}
    names = {"model": model}
    exec(session.to_python(), names)
    assert [str(step.graph) for step in names["session"].steps] == [str(step.graph) for step in session.steps]
    assert names["session"].index == session.index
    assert session.run().step() is None


def test_a_pass_for_other_kinds_of_variable_is_skipped():
    session = explorer.explore(examples.tensorflow_net())
    assert session.apply("make_stateless").skipped == "it is for onnx and openvino graphs"
