"""Runs `iree-compile`, and keeps its log of dumps. Nothing is run but the compiler."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import IO, Any

from iree.compiler.tools.binaries import find_tool

from explorer.tracers import events

# Each dump of the module would repeat all of its weights.
_PRINTING = (
    "--mlir-print-debuginfo",
    "--mlir-elide-elementsattrs-if-larger=1024",
    "--mlir-elide-resource-strings-if-larger=8192",
)
_DUMPING = "--mlir-print-ir-after-all", "--mlir-print-ir-after-change", "--mlir-disable-threading"
_PASS = re.compile(rb"IR Dump After (?:\S*::)?(\w+)")
_OLDEST_OPSET = 17  # IREE has no lowerings for many older ops.
_PIPE_BYTES = 1 << 16
_TOLD_BYTES = 2000


def trace(
    model: str, settings: dict[str, Any], dumps: str, compile_to: str, target: str, flags: list[str] | None
) -> None:
    path, first = Path(model), "import"
    flags = [flags] if isinstance(flags, str) else list(flags or ())
    os.chdir(path.parent)
    if path.suffix == ".onnx":
        events.started(first := "iree-import-onnx")
        path = _imported(path)
    source = os.path.join(os.curdir, path.name) if path.name.startswith("-") else path.name
    # The first passes print single functions, which need a module to be put back into.
    module = _run([find_tool("iree-opt"), source, *_PRINTING])
    if not any("-hal-target-" in each for each in flags):
        flags += "--iree-hal-target-device=local", f"--iree-hal-local-target-device-backends={target}"
    if not any(each.startswith("--iree-llvmcpu-target-cpu") for each in flags):
        flags.append("--iree-llvmcpu-target-cpu=generic")
    command = [find_tool("iree-compile"), source, f"--compile-to={compile_to}", "-o", os.devnull]
    command += *flags, *_PRINTING, *_DUMPING
    with open(dumps, "wb", buffering=0) as log:
        log.write(b"// -----// IR Dump After %b //----- //\n%b\n" % (first.encode(), module))
        # Should this process be stopped, the closed pipe ends the compiler too.
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as run:
            assert run.stderr is not None
            last, has_failed = _copy(run.stderr, log)
    if run.returncode and not has_failed:  # Otherwise the log tells of it, with the op at fault.
        ended = f"signal {-run.returncode}" if run.returncode < 0 else f"exit code {run.returncode}"
        told = last.rstrip().rpartition(b"\n\n")[2].decode(errors="replace").strip()
        raise RuntimeError(f"iree-compile ended with {ended}" + f": {told}" * (run.returncode > 0))


def _imported(model: Path) -> Path:
    import onnx

    opsets = onnx.load(model, load_external_data=False).opset_import
    is_old = any(each.version < _OLDEST_OPSET for each in opsets if each.domain in ("", "ai.onnx"))
    command = [sys.executable, "-m", "iree.compiler.tools.import_onnx", model.name, "-o", "model.mlir"]
    _run(command + [f"--opset-version={_OLDEST_OPSET}"] * is_old)
    return model.with_name("model.mlir")


def _copy(output: IO[bytes], log: IO[bytes]) -> tuple[bytes, bool]:
    """Returns the end of the output, and whether a pass failed."""
    last, has_failed = b"", False
    while chunk := os.read(output.fileno(), _PIPE_BYTES):
        log.write(chunk)
        text = last[-200:] + chunk
        has_failed |= bool(re.search(rb"IR Dump After \S+ Failed", text))
        for name in _PASS.findall(chunk)[-1:]:
            events.started(f"the pass after {name.decode()}")
        last = (last + chunk)[-_TOLD_BYTES:]
        if len(chunk) < _PIPE_BYTES // 2:
            time.sleep(0.005)  # It writes a word at a time, and would wake this process for each.
    return last, has_failed


def _run(command: list[str]) -> bytes:
    done = subprocess.run(command, capture_output=True)
    if done.returncode:
        lines = done.stderr.decode(errors="replace").strip().splitlines()
        told = next((line for line in lines if "error: " in line), "".join(lines[-1:]))
        raise RuntimeError(f"IREE cannot read the model: {told[:_TOLD_BYTES]}")
    return done.stdout
