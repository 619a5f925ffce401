"""What is kept of a user's pass: what it prints, and where it raises."""

import sys
import threading

import numpy as np
import pytest

import explorer
from explorer import examples


@pytest.fixture
def session():
    return explorer.explore(examples.conv_net(), [])


def test_printed_lines_are_kept_with_their_nodes_and_still_printed(session, capsys):
    @explorer.rewrite("Relu(x)")
    def chatty(match, x):
        print("at", match.node.name)
        print("10%\r100%", file=sys.stderr)
        other = threading.Thread(target=print, args=["another cell"])
        other.start()
        other.join()

    streams = sys.stdout, sys.stderr
    step = session.apply(chatty)
    assert step.output == "at block1/Relu\n100%\nat block2/Relu\n100%\n"
    assert [line.node.name for line in step.ir.printed] == ["block1/Relu"] * 2 + ["block2/Relu"] * 2
    assert capsys.readouterr().out == "at block1/Relu\nanother cell\nat block2/Relu\nanother cell\n"
    assert (sys.stdout, sys.stderr) == streams


def test_a_function_of_the_whole_model_is_heard_and_endless_output_is_cut(session):
    assert session.apply(lambda model: print(len(model.graph.input), end="")).output == "1\n"
    output = session.apply(lambda model: print("many words\n" * 200_000)).output
    assert len(output) < 1_100_000 and output.endswith("the rest was not kept\n")


def test_a_failure_keeps_the_users_lines_and_not_a_librarys(session):
    def invert(size):
        return np.linalg.inv(np.zeros((size, size)))

    @explorer.rewrite("Relu(x)")
    def broken(match, x):
        print("so far so good")
        invert(2)

    with pytest.raises(explorer.ExplorerError, match="Singular matrix"):
        session.apply(broken)
    failure = session.ir.failure
    assert [(call.function, call.lines[-1].strip()) for call in failure.calls] == [
        ("broken", "invert(2)"),
        ("invert", "return np.linalg.inv(np.zeros((size, size)))"),
    ]
    assert failure.calls[1].source.line == invert.__code__.co_firstlineno + 1
    assert ([line.text for line in failure.printed], failure.node.name) == (["so far so good"], "block1/Relu")
    session.apply("infer_shapes")
    assert session.ir.failure is None
