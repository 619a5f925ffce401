import numpy as np
import pytest

import explorer


@pytest.fixture(params=["onnx", "openvino"])
def saved(request, tmp_path):
    """The path of a model whose weight, all 2s, is large enough to stay on disk. It computes x × 6."""
    b = explorer.GraphBuilder(request.param)
    multiply = {"onnx": "Mul", "openvino": "Multiply"}[request.param]
    weight = b.op(multiply, b.constant(np.full(4096, 2, "f4"), "weight"), 3.0)
    b.output(b.op(multiply, b.input("x", "f32", [4096]), weight), "y")
    path = tmp_path / "models" / {"onnx": "model.onnx", "openvino": "model.xml"}[request.param]
    path.parent.mkdir()
    b.build().save(path)
    return path
