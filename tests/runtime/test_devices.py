"""A device or a precision that the runtime would not really use is refused."""

import numpy as np
import onnxruntime
import openvino
import pytest

import explorer
from explorer import ExplorerError, GraphBuilder, Runner
from explorer.runtime import worker

X = np.random.default_rng(0).random((4, 64), np.float32)
VIRTUAL = ["AUTO:CPU", "HETERO:CPU", "MULTI:CPU", "BATCH:CPU(2)"]
# As onnxruntime-gpu does on a machine without CUDA, it lists a provider that it then cannot load.
LISTS_CUDA = """
import onnxruntime
onnxruntime.get_available_providers = lambda: ["CUDAExecutionProvider", "CPUExecutionProvider"]
"""


def product(dialect):
    b = GraphBuilder(dialect)
    b.output(b.op("MatMul", b.input("x", "f32", [4, 64]), X.T.copy()), "y")
    return b.build()


def assert_refused_everywhere(graph, message, **options):
    session = explorer.explore(graph).run()
    for action in Runner(graph, **options).infer, lambda: session.errors(**options):
        with pytest.raises(ExplorerError, match=message):
            action()
    try:
        report = session.verify(**options)
    except ExplorerError as error:
        report = error
    assert getattr(report, "verdict", "undecided") == "undecided" and message in str(report)


def test_a_provider_that_cannot_load_is_refused(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(LISTS_CUDA)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    message = "could not load its CUDAExecutionProvider"
    with worker.Worker() as own:
        monkeypatch.setitem(worker._shared, None, own)
        assert_refused_everywhere(product("onnx"), message, device="CUDA")
    with pytest.raises(ExplorerError, match=message):
        explorer.trace(product("onnx"), "onnxruntime", device="CUDA")


def test_a_provider_that_takes_no_node_is_refused():
    tells = hasattr(onnxruntime.InferenceSession, "get_provider_graph_assignment_info")
    if not tells or "AzureExecutionProvider" not in onnxruntime.get_available_providers():
        pytest.skip("needs a provider that has no kernels, and a version that says who runs what")
    assert_refused_everywhere(product("onnx"), "takes none of its nodes", device="Azure")


@pytest.mark.parametrize("device", ["CPU", *VIRTUAL])
@pytest.mark.parametrize(("precision", "capability"), [("f16", "FP16"), ("bf16", "BF16")])
def test_a_narrow_precision_is_used_or_refused(device, precision, capability):
    graph = product("openvino")
    if device == "CPU" or capability in openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
        assert (
            explorer.explore(graph).errors({"x": X}, device=device, precision=precision).tensors["y"] > 1e-5
        )
    else:
        message = f"on this CPU, not in {precision}"
        assert_refused_everywhere(graph, message, device=device, precision=precision)


def test_a_trace_is_not_of_another_precision_or_device_than_was_asked_for():
    with pytest.raises(ExplorerError, match="not for 'GPU'"):
        explorer.trace(product("openvino"), "openvino", stage="cpu", device="GPU")
    with pytest.raises(ExplorerError, match="not in 'f16'"):
        explorer.trace(product("onnx"), "onnxruntime", precision="f16")
    if "FP16" not in openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
        with pytest.raises(ExplorerError, match="not in f16") as caught:
            explorer.trace(product("openvino"), "openvino", stage="cpu", precision="f16")
        assert not caught.value.session.passes


@pytest.mark.parametrize("device", ["AUTO", *VIRTUAL])
def test_virtual_devices_compute_in_f32(device):
    np.testing.assert_allclose(Runner(product("openvino"), device=device).infer(X)["y"], X @ X.T, rtol=1e-5)


@pytest.mark.parametrize("device", ["GPU", "AUTO:GPU,CPU", "HETERO:GPU,CPU", "MULTI:CPU,GPU"])
def test_a_device_that_is_absent_is_not_passed_over(device):
    if any(name.startswith("GPU") for name in openvino.Core().available_devices):
        pytest.skip("this machine has a GPU")
    assert_refused_everywhere(product("openvino"), "has no device 'GPU'", device=device)
