import sys

import numpy as np

from explorer import GraphBuilder
from explorer.ir.draft import Draft
from explorer.runtime import worker
from explorer.runtime.evaluator import WorkerEvaluator
from explorer.runtime.program import Settings


def evaluate(graph, known=None, evaluator=None):
    nodes = [node for node in graph.order() if node.op not in ("Const", "Parameter", "Result")]
    known = {graph.find_value(name).id: array for name, array in (known or {}).items()}
    results = (evaluator or WorkerEvaluator())(Draft(graph), nodes, known)
    return {graph.values[key].name: array.tolist() for key, array in results.items()}


def with_a_custom_op():
    b = GraphBuilder()
    summed = b.op("CumSum", b.input("x", "i64", [3]), np.array(0), name="summed")
    b.op("Neg", b.op("Mystery", summed, domain="lab"), name="after")
    b.op("Neg", summed, name="beside")
    return b.build().ir


def test_a_node_that_cannot_run_costs_only_what_follows_it():
    assert evaluate(with_a_custom_op(), {"x": np.int64([1, 2, 3])}) == {
        "summed": [1, 3, 6],
        "beside": [-1, -3, -6],
    }


def test_openvino_keeps_all_64_bits():
    b = GraphBuilder("openvino")
    b.op("Add", np.int64([2**40]), np.int64([1]), name="large")
    convolution = {"strides": [1], "dilations": [1], "pads_begin": [0], "pads_end": [0]}
    b.op("Convolution", np.ones((1, 1, 3), "f"), np.ones((1, 1, 2), "f"), name="slid", **convolution)
    assert evaluate(b.build().ir) == {"large": [2**40 + 1], "slid": [[[2, 2]]]}


def test_without_a_runtime_nothing_is_computed(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['onnxruntime'] = None")
    with worker.Worker(environment={"PYTHONPATH": str(tmp_path)}) as bare:
        monkeypatch.setitem(worker._shared, sys.executable, bare)
        evaluator = WorkerEvaluator(Settings(python=sys.executable))
        assert evaluate(with_a_custom_op(), {"x": np.int64([1, 2, 3])}, evaluator) == {}
