"""Looking at another step loses nothing."""

import numpy as np
import pytest

import explorer
from explorer import GraphBuilder, Runner, examples


def contents(runner):
    return {name: array if array is None else array.tolist() for name, array in runner.state.items()}


@pytest.fixture
def session():
    session = explorer.explore(examples.tiny_decoder(stateful=False))
    session.apply("make_stateful")
    for token in 3, 1:
        session.runner.infer({"token": [[token]]})
    return session


@pytest.mark.parametrize(
    "leave",
    [
        lambda session: session.undo(),
        lambda session: session.apply("make_stateless"),
        lambda session: (session.undo(), session.apply("infer_shapes")),
        lambda session: (session.undo(), session.runner.infer()),
        lambda session: (session.undo(), session.runner.infer(), session.runner.rewind()),
    ],
)
def test_variables_are_back_on_returning(session, leave):
    before = contents(session.runner)
    leave(session)
    assert not session.runner.state
    session.switch(0)
    session.goto(1)
    assert contents(session.runner) == before and None not in before.values()
    session.runner.repeat()
    assert {array.shape[2] for array in session.runner.state.values()} == {3}


def test_rewinding_and_resetting_reach_the_variables_that_wait(session):
    session.undo()
    session.runner.rewind()
    session.redo()
    assert {array.shape[2] for array in session.runner.state.values()} == {1}
    session.undo()
    session.runner.reset()
    session.redo()
    assert set(contents(session.runner).values()) == {None}


def test_one_id_with_two_types_keeps_both_values():
    def counter(size):
        b = GraphBuilder()
        b.assign(
            "n",
            b.op(
                "Add", b.read_value("n", np.zeros(size, np.float32), shape=[size]), b.input("x", "f32", [1])
            ),
        )
        return b.build().ir

    small, large = counter(1), counter(2)
    runner = Runner(explorer.Graph(small))
    for graph, x in (small, 1), (large, 10), (small, 1), (large, 10):
        runner.switch(graph)
        runner.infer({"x": [x]})
    assert contents(runner) == {"n": [20, 20]}
    runner.switch(small)
    assert contents(runner) == {"n": [2]}
