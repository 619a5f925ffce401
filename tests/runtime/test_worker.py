import _thread
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import ml_dtypes
import numpy as np
import psutil
import pytest

from explorer.runtime.errors import MissingRuntimeError, RunError, WorkerCrashError
from explorer.runtime.worker import Worker
from explorer.support.cancelling import cancellable
from explorer.support.errors import Cancelled

JOBS = Path(__file__).with_name("jobs.py")


@pytest.fixture
def worker():
    with Worker() as worker:
        yield worker


def gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def test_it_starts_on_first_need_and_is_reused(worker):
    assert worker.pid is None
    worker.call(JOBS, "echo", 1)
    pid, folder = worker.pid, worker.folder
    with pytest.raises(RunError, match="it went wrong"):
        worker.call(JOBS, "fail")
    assert worker.call(JOBS, "echo", 2) == 2 and worker.pid == pid
    worker.close()
    assert gone(pid) and not folder.exists()


def test_arrays_of_every_kind_survive_the_trip(worker):
    random = np.random.default_rng(0)
    arrays = [
        np.float32(3),
        np.zeros((2, 0, 3), np.int64),
        random.random((300, 70)).T[::2],
        random.random(9000).astype(ml_dtypes.bfloat16),
        np.array([1, -2], ml_dtypes.int4),
        np.array([["é", ""]], object),
        random.random(100_000) > 0.5,
        random.random(3_000_000),  # Larger than any message so far.
    ]
    answers = [worker.call(JOBS, "echo", {"items": arrays[:count]})["items"] for count in (3, 8, 4)]
    for answer in answers:
        for sent, got in zip(arrays, answer, strict=False):
            assert got.dtype == sent.dtype and got.shape == sent.shape and np.array_equal(got, sent)


def test_it_imports_none_of_our_dependencies_but_numpy(worker):
    assert not {"onnx", "ml_dtypes", "lxml", "networkx"} & set(worker.call(JOBS, "modules"))


def test_events_arrive_in_order_and_the_environment_is_its_own():
    heard = []
    with Worker(environment={"TRACE": "1"}) as worker:
        assert worker.call(JOBS, "count", 3, on_event=heard.append) == "done"
        assert worker.call(JOBS, "variable", "TRACE") == "1"
    assert heard == [0, 1, 2]


def test_a_crash_is_explained_and_the_next_call_works(worker):
    folder = worker.folder
    with pytest.raises(WorkerCrashError, match="last words"):
        worker.call(JOBS, "crash")
    assert not folder.exists()
    assert worker.call(JOBS, "echo", 1) == 1


@pytest.mark.parametrize("stopped", [KeyboardInterrupt, Cancelled])
def test_it_can_be_stopped_in_the_middle_of_a_call(worker, stopped):
    folder, pid, event = worker.folder, worker.pid, threading.Event()
    stop = event.set if stopped is Cancelled else _thread.interrupt_main
    with pytest.raises(stopped), cancellable(event):
        worker.call(JOBS, "hang", on_event=lambda _: threading.Timer(0.1, stop).start())
    assert gone(pid) and not folder.exists()
    assert worker.call(JOBS, "echo", 1) == 1


def test_a_missing_runtime_names_the_extra(worker):
    with pytest.raises(MissingRuntimeError, match=r"ir-explorer\[run\]"):
        worker.call(JOBS, "need_runtime")


def test_a_python_that_does_not_exist_is_named(tmp_path):
    with pytest.raises(RunError, match="no-python"):
        Worker(tmp_path / "no-python").call(JOBS, "echo", 1)


def test_it_dies_with_its_parent_and_leaves_nothing():
    code = f"""
from pathlib import Path
from explorer.runtime.worker import Worker
worker = Worker()
folder = worker.folder
worker.call(Path({str(JOBS)!r}), "hang", on_event=lambda _: print(worker.pid, folder, flush=True))
"""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) as parent:
        pid, folder = parent.stdout.readline().strip().split(" ", 1)
        parent.kill()
    assert eventually(lambda: gone(int(pid)) and not Path(folder).exists())


RUN_BOTH = """
import sys
import psutil
from explorer import examples
from explorer.runtime.runner import Runner
from explorer.runtime.worker import shared_worker
for graph in examples.conv_net(), examples.accumulator():
    with Runner(graph.ir) as runner:
        runner.infer()
worker = shared_worker()
print(sorted(path.name for path in worker.folder.rglob("*") if path.is_file()))
print(psutil.Process(worker.pid).net_connections(), {"onnxruntime", "openvino"} & set(sys.modules))
"""
# Loaded by every Python that starts, the worker included. It refuses the attempt as well as noting it.
NO_NETWORK = """
import sys
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto", "urllib.Request"):
        open({log!r}, "a").write(event)
        raise OSError("no network")
sys.addaudithook(refuse)
"""


def test_runtimes_send_and_write_nothing_with_telemetry_variables_unset(tmp_path):
    home, temporary, work, hooks = (tmp_path / name for name in ("home", "tmp", "work", "hooks"))
    for folder in home, temporary, work, hooks:
        folder.mkdir()
    (hooks / "sitecustomize.py").write_text(NO_NETWORK.format(log=str(work / "network")))
    environment = {
        name: text for name, text in os.environ.items() if "TELEMETRY" not in name and name != "CI"
    }
    environment |= dict.fromkeys(("HOME", "USERPROFILE"), str(home))
    environment |= dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(temporary))
    environment["PYTHONPATH"] = os.pathsep.join([str(hooks), *sys.path])
    done = subprocess.run(
        [sys.executable, "-c", RUN_BOTH], env=environment, cwd=work, capture_output=True, text=True
    )
    assert done.stdout.splitlines() == ["['arrays', 'worker.log']", "[] set()"], done.stderr
    assert [path for folder in (home, temporary, work) for path in folder.iterdir()] == []
