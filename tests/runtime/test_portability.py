"""Other systems' Pythons, simulated by a module that every process loads as it starts."""

import os
import subprocess
import sys

import pytest

import explorer
from tests.runtime.test_worker import eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the simulations need Linux")

# conda-forge builds against a C library that is older than this call.
CONDA = "import os; vars(os).pop('memfd_create', None)"
# Windows removes nothing that a process has open, has mapped or works in.
WINDOWS = """
import contextlib, os, pathlib, sys
pids = pathlib.Path(__file__).with_name("pids")
with pids.open("a") as file:
    print(os.getpid(), file=file)

def in_use():
    for pid in pids.read_text().split():
        process = pathlib.Path("/proc", pid)
        with contextlib.suppress(OSError):
            yield from (line.split(None, 5)[-1] for line in (process / "maps").read_text().splitlines())
            for link in [process / "cwd", *(process / "fd").iterdir()]:
                if link.name == "cwd" or not link.is_dir():
                    yield os.path.realpath(link)

def refuse(event, arguments):
    if event in ("os.remove", "os.rmdir"):
        path, folder = arguments
        path = os.path.realpath(os.path.join("" if folder == -1 else f"/proc/self/fd/{folder}", path))
        if path in in_use():
            raise PermissionError(13, "used by another process", path)
sys.addaudithook(refuse)
"""
RUN = """
import os, numpy as np, explorer
from explorer.runtime.worker import shared_worker
runners = []
for dialect in "onnx", "openvino":
    b = explorer.GraphBuilder(dialect)
    b.output(b.op("Add", b.input("x", "f32", [50_000]), np.arange(50_000, dtype=np.float32)), "y")
    runners.append(explorer.Runner(b.build()))
    assert runners[-1].infer({"x": np.ones(50_000)})["y"][-1] == 50_000
"""


def simulate(system, code, tmp_path):
    """Returns the temporary folder."""
    hooks, temporary = tmp_path / "hooks", tmp_path / "tmp"
    hooks.mkdir()
    temporary.mkdir()
    (hooks / "sitecustomize.py").write_text(system)
    paths = os.pathsep.join([str(hooks), *sys.path])
    environment = os.environ | {"PYTHONPATH": paths, "TMPDIR": str(temporary)}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return temporary


def test_large_arrays_cross_on_a_python_without_memfd(tmp_path):
    assert not list(simulate(CONDA, RUN + "assert not hasattr(os, 'memfd_create')", tmp_path).iterdir())


@pytest.mark.parametrize(
    "ending",
    [
        "for runner in runners: runner.close()\n"
        "assert not any(path.is_dir() for path in shared_worker().folder.iterdir())",
        "pass",
        "os._exit(0)",
    ],
    ids=["closed", "the kernel ends", "the kernel dies"],
)
def test_files_go_even_where_none_in_use_can_be_removed(ending, tmp_path):
    temporary = simulate(WINDOWS, RUN + ending, tmp_path)
    assert eventually(lambda: not list(temporary.iterdir()))


# onnxruntime's sink on Windows is std::wclog, and Python makes standard error binary, so no one narrows it.
# Its clock has seven decimals there.
LOGS = """
import os, re, tempfile, onnxruntime
create = onnxruntime.InferenceSession.__init__
def logging(*arguments, **options):
    with tempfile.TemporaryFile() as caught:
        log = os.dup(2)
        os.dup2(caught.fileno(), 2)
        create(*arguments, **options)
        os.dup2(log, 2)
        caught.seek(0)
        text = re.sub(r"(:\\d\\d\\.\\d{6})\\d*", r"\\g<1>7", caught.read().decode())
        os.write(2, b"odd bytes \\n" + %s)
onnxruntime.InferenceSession.__init__ = logging
"""


def test_a_trace_reads_a_log_in_utf16(tmp_path, monkeypatch):
    def passes():
        trace = explorer.trace(explorer.examples.conv_net(), "onnxruntime", level="basic")
        return [(each.name, each.step is None) for each in trace.passes]

    expected = passes()
    (tmp_path / "sitecustomize.py").write_text(LOGS % "text.encode('utf-16-le')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert passes() == expected and ("ConvBNFusion", False) in expected


def test_a_trace_says_when_it_can_read_no_steps(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(LOGS % "b''")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(explorer.ExplorerError, match="no optimiser can be read from its log"):
        explorer.trace(explorer.examples.conv_net(), "onnxruntime")


@pytest.mark.parametrize("tool", ["onnxruntime", "onnxoptimizer"])
def test_a_trace_removes_no_file_that_is_in_use(tool, tmp_path):
    pytest.importorskip(tool)
    code = f"import explorer; assert len(explorer.trace(explorer.examples.conv_net(), {tool!r}).steps) > 2"
    assert not list(simulate(WINDOWS, code, tmp_path).iterdir())
