"""Compare an export with its eager module, beside `torch.onnx.verification`.

    python -m benchmarks.reference [--model facebook/dinov2-small] [--without-peer]

Needs torch and transformers. Each tool runs in a process of its own, and the export is not on the clock.
Memory is the peak of the process and its workers together.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.timing import command_line, timed


def run(tool: str, name: str, path: Path) -> None:
    import torch
    import transformers

    model = transformers.AutoModel.from_pretrained(name).eval()
    image = torch.randn(1, 3, 224, 224, generator=torch.Generator().manual_seed(0))
    if tool == "explorer":
        import explorer

        def job() -> object:
            return explorer.explore(path).errors(image.numpy(), reference=model)
    else:
        from torch.onnx.verification import verify_onnx_program

        program = torch.onnx.export(model, (image,), verbose=False)
        program.save(path)

        def job() -> object:
            return tool == "torch" and verify_onnx_program(program, (image,), compare_intermediates=True)

    path.with_suffix(".seconds").write_text(str(timed(job, time.perf_counter)[0]))


def measure(tool: str, name: str, path: Path) -> tuple[float, int]:
    """Wall seconds, and peak bytes."""
    command = [sys.executable, "-m", "benchmarks.reference", "--model", name, "--run", tool, str(path)]
    process, peak = psutil.Popen(command, stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(
                peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True)))
            )
        time.sleep(0.05)
    if process.returncode:
        raise SystemExit(f"{tool} failed")
    return float(path.with_suffix(".seconds").read_text()), peak


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--model", default="facebook/dinov2-small")
    parser.add_argument("--without-peer", action="store_true")
    parser.add_argument("--run", nargs=2, help="run one tool, on this file")
    options = parser.parse_args()
    if options.run:
        return run(options.run[0], options.model, Path(options.run[1]))
    with tempfile.TemporaryDirectory() as folder:
        for tool in "export" if options.without_peer else "torch", "explorer":
            seconds, peak = measure(tool, options.model, Path(folder, "model.onnx"))
            if tool != "export":
                print(f"{tool:10}{seconds:8.1f} s{peak / 1e6:8,.0f} MB", flush=True)
    return None


if __name__ == "__main__":
    main()
