"""Numbers on which TensorFlow 2.22 and Paddle 3.3 were seen to depart from plain arithmetic."""

import numpy as np
import pytest

from explorer.dialects.paddle.records import PIR
from explorer.ir.graph import Graph
from explorer.ir.records import Block, Header, Node, OpKind, Value
from explorer.ops.apply import compute

F, I = np.float32, np.int64  # noqa: E741
TRUNCATED = {"bias": 0.5, "bias_after_scale": False}


def computed(kind, attrs, numbers):
    ports = range(len(numbers))
    node = Node(0, "n", kind, tuple(ports), (len(ports),), attrs)
    values = [*(Value(port, f"x{port}") for port in ports), Value(len(ports), "y", 0)]
    graph = Graph.build(Header(kind.dialect), [node], values, [Block(0)])
    return compute(graph, node, {port: np.array([each]) for port, each in enumerate(numbers)})


@pytest.mark.parametrize(
    ("kind", "attrs", "disputed", "plain", "result"),
    [
        (OpKind("tensorflow", "Ceil"), {}, [F(1e-45)], [F(1e-30)], 1),
        (OpKind("tensorflow", "Pow"), {}, [I(-1), I(2**53 + 1)], [I(-1), I(3)], -1),
        (OpKind("paddle", "equal", "", PIR), {}, [F(0), F(1e-30)], [F(0), F(1e-3)], False),
        (OpKind("paddle", "divide", "", PIR), {}, [I(3), I(2)], [F(3), F(2)], 1.5),
        (OpKind("paddle", "scale", "", PIR), TRUNCATED, [I(-7), F(2)], [F(-7), F(2)], -13),
    ],
)
def test_kernels_decline_there_and_only_there(kind, attrs, disputed, plain, result):
    assert computed(kind, attrs, disputed) is None
    assert computed(kind, attrs, plain)[0].tolist() == [result]
