import os
import sys

import numpy as np
import pytest
from hypothesis import settings

import explorer
from explorer.passes import registry

# Tests import the runtimes themselves, as independent truth. Both would send telemetry.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def forget_user_passes():
    yield
    for name in list(registry._added):
        registry.unregister(name)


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
