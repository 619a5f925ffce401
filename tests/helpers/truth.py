"""Running a saved graph on its real runtime, with nothing of ours in between."""

import tempfile
from pathlib import Path

import numpy as np


def run_saved(graph, feeds):
    """The outputs, in order, for each of the feeds."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx" if graph.dialect == "onnx" else "model.xml")
        graph.save(path)
        return run_file(path, feeds)


def run_file(path, feeds):
    if path.suffix == ".onnx":
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level, options.intra_op_num_threads = 4, 1
        session = onnxruntime.InferenceSession(path, options)
        return [session.run(None, feed) for feed in feeds]
    import openvino

    core = openvino.Core()
    core.set_property({"ENABLE_MMAP": False})
    request = core.compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"}).create_infer_request()
    return [[array.copy() for array in request.infer(feed).to_tuple()] for feed in feeds]


def random_feed(graph, seed=0, **sizes):
    """Symbols take the given sizes; any other unknown dim is 3."""
    random, feed = np.random.default_rng(seed), {}
    for value in graph.inputs:
        shape = [3 if size is None else size for size in value.shape.evaluate(sizes)]
        data = random.standard_normal(shape) * 2 if value.dtype.kind == "f" else random.integers(0, 2, shape)
        feed[value.name] = np.asarray(data).astype(value.dtype)
    return feed


def assert_same_outputs(actual, expected, tolerance=1e-4):
    assert len(actual) == len(expected)
    for ours, theirs in zip(actual, expected, strict=True):
        if isinstance(theirs, list):
            assert_same_outputs(ours, theirs, tolerance)
        elif not isinstance(theirs, np.ndarray):
            assert ours == theirs
        elif theirs.dtype.kind == "f":
            np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance, strict=True)
        else:
            np.testing.assert_array_equal(ours, theirs, strict=True)
