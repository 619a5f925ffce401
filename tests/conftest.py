import os
import sys
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pytest
from hypothesis import settings

import explorer
from explorer.passes import registry
from tests.helpers.shared import ABSENT

# Tests import the runtimes themselves, as independent truth. Both would send telemetry.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


MODULES = {"mlir": "iree", "tflite": "ai_edge_litert"}  # Where a framework is not imported by its name.


def pytest_addoption(parser):
    parser.addoption("--framework", help="run the tests of this framework and format; a skip fails")
    parser.addoption("--slow", action="store_true", help="also run the tests that are marked slow")


def is_installed(framework):
    return find_spec(MODULES.get(framework, framework)) is not None


def pytest_collection(session):
    if wanted := session.config.getoption("framework"):
        # A broken install must not pass as a run of skipped modules.
        import_module(MODULES.get(wanted, wanted))


def pytest_collection_modifyitems(config, items):
    needs = {item: [name for mark in item.iter_markers("framework") for name in mark.args] for item in items}
    if wanted := config.getoption("framework"):
        # Its format's own tests too, since it is their default runtime once it is installed.
        own = config.rootpath / "tests" / "dialects" / {"torch": "pytorch"}.get(wanted, wanted)
        chosen = {item for item in items if wanted in needs[item] or own in item.path.parents}
        chosen -= {item for item in items if item.get_closest_marker("without_framework")}
        config.hook.pytest_deselected(items=[item for item in items if item not in chosen])
        items[:] = [item for item in items if item in chosen]
    elif not config.getoption("slow"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]
    for item in items:
        for name in needs[item]:
            item.add_marker(pytest.mark.skipif(not is_installed(name), reason=f"{name} is not installed"))
        for name in (name for mark in item.iter_markers("without_framework") for name in mark.args):
            item.add_marker(pytest.mark.skipif(is_installed(name), reason=f"{name} is installed"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("framework") and ABSENT not in str(report.longrepr):
        report.outcome, report.longrepr = "failed", f"it must run here, but skipped: {report.longrepr}"
    return report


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
