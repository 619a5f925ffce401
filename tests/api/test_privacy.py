"""What the system itself sees of a whole day's use, native libraries included."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.dialects.pytorch.stored import FOLDER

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
ON_FRAMEWORK = """
import explorer
explorer.examples.{module}_net().save("{name}")
session = explorer.explore("{name}")
session.step()
assert "{title}" in session.verify().runtime
assert session.run().verify().verdict == "equal"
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
    check_private(EVERYTHING, tmp_path)


@pytest.mark.framework("tensorflow")
def test_nor_does_tensorflow(tmp_path):
    # It names its threads by writing to /proc.
    check_private(
        ON_FRAMEWORK.format(module="tensorflow", title="TensorFlow", name="a.pb"),
        tmp_path,
        r"/proc/self/task/\d+/comm",
    )


@pytest.mark.framework("paddle")
def test_nor_does_paddle(tmp_path):
    script = ON_FRAMEWORK.format(module="paddle", title="Paddle", name="a.pdmodel")
    # Importing Paddle starts a shell, which looks for a terminal. The worker has none.
    check_private(script + 'explorer.trace("a.pdmodel", "paddle")', tmp_path, "/dev/tty")


@pytest.mark.framework("torch")
def test_nor_does_torch(tmp_path):
    script = f"""
import explorer, shutil
shutil.copy({str(FOLDER / "state.pt2")!r}, "a.pt2")
assert explorer.explore("a.pt2").run().verify().verdict == "equal"
"""
    check_private(script, tmp_path)


def check_private(script, tmp_path, no_file=os.devnull):
    """`no_file` matches what may be opened for writing because it stores nothing."""
    if not shutil.which("strace") or subprocess.run([*STRACE, "true"], capture_output=True).returncode:
        pytest.skip("strace is not available")
    home, scratch, work = folders = [tmp_path / name for name in ("home", "scratch", "work")]
    for folder in folders:
        folder.mkdir()
    unset = re.compile("TELEMETRY|^CI$|^XDG_")
    environment = {name: text for name, text in os.environ.items() if not unset.search(name)}
    environment |= {"HOME": str(home), "TMPDIR": str(scratch), "PYTHONDONTWRITEBYTECODE": "1"}
    command = [*STRACE, "-o", tmp_path / "calls", sys.executable, "-c", script]
    done = subprocess.run(command, env=environment, cwd=work, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    calls = (tmp_path / "calls").read_text()
    assert re.findall(r"socket\(AF_INET.*", calls) == []
    written = {os.path.join(folder or work, name) for folder, name in WRITE.findall(calls)}
    assert any(path.startswith(str(scratch)) for path in written)
    elsewhere = {path for path in written if not path.startswith((str(scratch), str(work)))}
    assert {path for path in elsewhere if not re.fullmatch(no_file, path)} <= {os.devnull}
    assert not [*home.iterdir(), *scratch.iterdir()]
    assert {path.stem for path in work.iterdir()} == {"a"}
