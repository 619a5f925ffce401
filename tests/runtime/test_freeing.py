"""A runner that is closed or dropped leaves nothing in the worker."""

import gc
import sys
import threading
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from explorer import GraphBuilder, Runner
from explorer.runtime import worker as workers

JOBS = Path(__file__).with_name("jobs.py")
MB = 1 << 20


@pytest.fixture
def worker(monkeypatch):
    # Each further arena of glibc may keep a few MB for its thread, which would make the figures vary.
    with workers.Worker(environment={"MALLOC_ARENA_MAX": "1"}) as own:
        monkeypatch.setitem(workers._shared, None, own)
        yield own


def heavy(dialect):
    """12 MB of weights that the runtime repacks, and an output of 16 MB."""
    b, random = GraphBuilder(dialect), np.random.default_rng(0)
    y = b.input("x", "f32", ["n", 256])
    for _ in range(47):
        y = b.op("MatMul", y, random.random((256, 256), np.float32) / 128)
    b.output(b.op("MatMul", y, np.ones((256, 4096), np.float32)), "y")
    return b.build()


def run(graph):
    runner = Runner(graph, budget=0)
    runner.infer({"x": np.ones((1024, 256), np.float32)})
    return runner


def held(worker):
    """Its memory, and its files."""
    files = sum(path.stat().st_size for path in worker.folder.rglob("*") if path.is_file())
    return psutil.Process(worker.pid).memory_info().rss + files


def is_tidy(worker):
    deadline = time.monotonic() + 30
    while time.monotonic() < deadline:
        with worker.turn():
            if sorted(path.name for path in worker.folder.iterdir()) == ["arrays", "worker.log"]:
                return (worker.folder / "arrays").stat().st_size == 0
        time.sleep(0.02)
    return False


@pytest.mark.skipif(sys.platform != "linux", reason="other systems count freed memory for longer")
@pytest.mark.parametrize("dialect", ["onnx", "openvino"])
@pytest.mark.parametrize("closed", [True, False])
def test_memory_and_files_are_given_back(worker, dialect, closed):
    graph = heavy(dialect)
    run(graph).close()
    idle = held(worker)
    runners = [run(graph) for _ in range(3)]
    assert held(worker) > idle + 50 * MB
    if closed:
        for runner in runners:
            runner.close()
    else:
        runners.clear()
        gc.collect()
        assert is_tidy(worker)
    assert held(worker) < idle + 10 * MB and is_tidy(worker)


def test_closing_during_another_call_neither_waits_nor_disturbs_it(worker):
    first, second = (run(heavy("onnx")) for _ in range(2))

    def close_both(_):
        first.close()  # As a finalizer might.
        other = threading.Thread(target=second.close)
        other.start()
        other.join()

    assert worker.call(JOBS, "count", 2, on_event=close_both) == "done"
    assert is_tidy(worker)
    assert first.infer({"x": np.ones((1, 256))})["y"].shape == (1, 4096)
