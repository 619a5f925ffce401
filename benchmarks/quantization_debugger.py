"""`errors()` against onnxruntime's quantisation debugger: the time and memory to rank a model's layers.

    pip install psutil
    python -m benchmarks.quantization_debugger FLOAT.onnx QDQ.onnx IMAGES.npy [--repeat 3]

Each runs in a new process, and is timed from the paths to the ranking, after its imports. Ours includes
starting the worker. Memory is the peak of the resident sets of the process and its children together, sampled
every 5 ms. The peer measures what ours does: each activation's accumulated and own error, and the weights'.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from benchmarks.timing import command_line


def ours(reference: str, model: str, images: list[np.ndarray]) -> Callable[[], str]:
    import explorer

    return lambda: explorer.compare(reference, model).errors(images).ranked[0].tensor


def peer(reference: str, model: str, images: list[np.ndarray]) -> Callable[[], str]:
    import onnx
    from onnxruntime.quantization import CalibrationDataReader
    from onnxruntime.quantization import qdq_loss_debug as debug

    name = onnx.load(model).graph.input[0].name

    class Reader(CalibrationDataReader):
        def __init__(self) -> None:
            self.left = iter(images)

        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(({name: each} for each in self.left), None)

        def __iter__(self) -> "Reader":
            return self

    def activations(path: str) -> dict[str, list[np.ndarray]]:
        with tempfile.TemporaryDirectory() as folder:
            debug.modify_model_output_intermediate_tensors(path, watching := Path(folder, "watching.onnx"))
            return debug.collect_activations(str(watching), Reader())

    def rank() -> str:
        debug.compute_weight_error(debug.create_weight_matching(reference, model))
        matching = debug.create_activation_matching(activations(model), activations(reference))
        errors = debug.compute_activation_error(matching)
        return min(errors, key=lambda tensor: errors[tensor]["qdq_err"])

    return rank


def measure(side: str, files: list[str]) -> tuple[float, float, int, str]:
    """Wall seconds, CPU seconds with the imports, peak bytes, and the tensor that is ranked first."""
    import psutil

    command = [sys.executable, "-m", __spec__.name, *files, "--side", side]
    process = psutil.Popen(command, stdout=subprocess.PIPE, text=True)
    peak, used = 0, {}
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(each.memory_info().rss for each in family))
            used |= {each.pid: sum(each.cpu_times()[:2]) for each in family}
        time.sleep(0.005)
    seconds, first = process.stdout.read().split(maxsplit=1)
    return float(seconds), sum(used.values()), peak, first.strip()


def main() -> None:
    sides = {"IR Explorer": ours, "qdq_loss_debug": peer}
    parser = command_line(__doc__)
    parser.add_argument("files", nargs=3)
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--side", choices=sides, help="run this one here")
    options = parser.parse_args()
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    if options.side:
        reference, model, images = options.files
        rank = sides[options.side](
            reference, model, [each.reshape(1, *each.shape[-3:]) for each in np.load(images)]
        )
        start, first = time.perf_counter(), rank()
        print(time.perf_counter() - start, first)
        return
    print("| | Seconds | CPU seconds | Peak MB | First |\n|---|--:|--:|--:|---|")
    for side in sides:
        seconds, cpu, peak, first = min(measure(side, options.files) for _ in range(options.repeat))
        print(f"| {side} | {seconds:.2f} | {cpu:.2f} | {peak / 1e6:,.0f} | {first} |", flush=True)


if __name__ == "__main__":
    main()
