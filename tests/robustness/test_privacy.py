"""What the system itself sees of a whole day's use, native libraries included."""

import os
import re
import shutil
import subprocess
import sys

import pytest

EVERYTHING = """
import explorer
from explorer import cli, examples
for graph, name, tool in (
    (examples.conv_net(), "a.onnx", "onnxruntime"),
    (examples.accumulator(), "a.xml", "openvino"),
):
    graph.save(name)
    session = explorer.explore(name).run()
    assert session.verify().verdict == "equal"
    session._repr_mimebundle_()
    for suffix in "html", "svg", "png", "dot":
        session.export(f"a.{suffix}")
    explorer.trace(name, tool)
    assert cli.main(["diff", name, name]) == 0
"""
# Attempts to reach out are refused as well as noted.
STRACE = [
    *("strace", "-f", "-qq", "-y", "--seccomp-bpf", "-e", "signal=none"),
    *("-e", "trace=socket,openat,mkdirat,?open,?creat,?mkdir", "-e", "inject=socket:error=EACCES"),
]
WRITE = re.compile(
    r'^\d+ +(?:mkdir\w*|creat|open\w*(?=.*O_(?:WRONLY|RDWR|CREAT)))\((?:\w+<(.*?)>, )?"(.*?)"', re.M
)


def test_nothing_reaches_the_network_or_writes_elsewhere(tmp_path):
    if not shutil.which("strace") or subprocess.run([*STRACE, "true"], capture_output=True).returncode:
        pytest.skip("strace is not available")
    home, scratch, work = folders = [tmp_path / name for name in ("home", "scratch", "work")]
    for folder in folders:
        folder.mkdir()
    unset = re.compile("TELEMETRY|^CI$|^XDG_")
    environment = {name: text for name, text in os.environ.items() if not unset.search(name)}
    environment |= {"HOME": str(home), "TMPDIR": str(scratch), "PYTHONDONTWRITEBYTECODE": "1"}
    command = [*STRACE, "-o", tmp_path / "calls", sys.executable, "-c", EVERYTHING]
    done = subprocess.run(command, env=environment, cwd=work, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    calls = (tmp_path / "calls").read_text()
    assert re.findall(r"socket\(AF_INET.*", calls) == []
    written = {os.path.join(folder or work, name) for folder, name in WRITE.findall(calls)}
    assert any(path.startswith(str(scratch)) for path in written)
    assert {path for path in written if not path.startswith((str(scratch), str(work)))} <= {os.devnull}
    assert not [*home.iterdir(), *scratch.iterdir()]
    assert {path.stem for path in work.iterdir()} == {"a"}
