"""What `explorer profile` costs beside the runtime's own profiling run, and how much time it attributes.

    python -m benchmarks.profiles MODEL... [--runtime onnxruntime openvino] [--repeats 10]

Each is a fresh process, timed by the wall from its start, best of three. The runtime's own loads the model
with its profiler on, warms up, runs as often as we do in all, and reads its report.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import explorer
from benchmarks.timing import best_seconds, command_line

OWN = {
    "onnxruntime": """
import json, onnxruntime
options = onnxruntime.SessionOptions()
options.enable_profiling, options.profile_file_prefix, options.log_severity_level = True, inputs + "_", 3
session = onnxruntime.InferenceSession(model, options)
for _ in range(runs):
    session.run(None, feed)
json.load(open(session.end_profiling()))
""",
    "openvino": """
import openvino
compiled = openvino.Core().compile_model(model, "CPU", {"PERF_COUNT": True})
request = compiled.create_infer_request()
for _ in range(runs):
    request.reset_state()
    request.infer(feed)
[dict(op.get_rt_info()) for op in compiled.get_runtime_model().get_ordered_ops()]
""",
}
START = """
import os, sys, numpy
os.environ["ORT_DISABLE_TELEMETRY"], sys.modules["openvino_telemetry"] = "1", None
model, inputs, runs = sys.argv[1], sys.argv[2], int(sys.argv[3])
feed = dict(numpy.load(inputs))
"""


def seconds(*arguments: object) -> float:
    command = [sys.executable, *map(str, arguments)]
    return best_seconds(
        lambda: subprocess.run(command, check=True, capture_output=True), 3, time.perf_counter
    )


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--runtime", nargs="+", default=list(OWN))
    parser.add_argument("--repeats", type=int, default=10)
    options = parser.parse_args()
    print(f"{'':44}{'own, s':>8}{'ours, s':>8}{'ratio':>7}{'attributed':>12}")
    for path in options.models:
        for runtime in options.runtime if path.suffix == ".onnx" else ["openvino"]:
            with tempfile.TemporaryDirectory() as folder, explorer.explore(path) as session:
                profile, inputs = session.profile(runtime=runtime, repeats=1), Path(folder, "inputs.npz")
                arrays = {
                    each.name: np.ones(profile.shapes[each.name], each.dtype) for each in session.graph.inputs
                }
                np.savez(inputs, **{name: each * ("idx" not in name) for name, each in arrays.items()})
                own = seconds("-c", START + OWN[runtime], path, inputs, 2 * options.repeats + 1)
                chosen = "--runtime", runtime, "--inputs", inputs, "--repeats", options.repeats
                ours = seconds("-m", "explorer", "profile", path, *chosen)
            title = f"{path.parent.name + '/' + path.name:32.32}{runtime:12}"
            print(f"{title}{own:8.2f}{ours:8.2f}{ours / own:7.2f}{profile.attributed:12.1%}", flush=True)


if __name__ == "__main__":
    main()
