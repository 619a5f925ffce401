"""How fast models run after the default passes, beside the original and the peers' output.

    pip install onnxsim onnxslim
    python -m benchmarks.latency MODEL.onnx... [--runtime onnxruntime openvino] [--threads 1]

Each output takes turns with the original, as deployed and on the same generated inputs.
A cell is the ratio of their times, with + or - if it is slower or faster beyond the noise.
Exits with 1 if ours is ever slower.
"""

import tempfile
from pathlib import Path
from statistics import median

import numpy as np
import onnx

import explorer
from benchmarks.passes import optimiser
from benchmarks.timing import command_line
from explorer.runtime.generate import RECIPES, Recipe, first_accepted, generate_inputs
from explorer.runtime.inputs import make_feed
from explorer.runtime.profiling import time_models
from explorer.runtime.program import Settings
from explorer.session.measurements.profiling import default_recipe
from explorer.session.measurements.profiling.comparison import Comparison, compare_times

TOOLS = "explorer", "onnxsim", "onnxslim"
MARKS = {"faster": "-", "slower": "+", "within the noise": " "}


def optimised(tool: str, path: Path, target: Path) -> Path:
    made = optimiser(tool)(str(path))
    made.graph.save(target) if tool == "explorer" else onnx.save(made, target)
    return target


def measure(paths: list[Path], runtime: str, threads: int) -> tuple[float, list[Comparison]]:
    """The first one's seconds, and the others against it."""
    graphs = [explorer.load(path).ir for path in paths]

    def times(recipe: Recipe) -> list[list[float]]:
        inputs = generate_inputs(graphs[0], np.random.default_rng(0), recipe, {}, {})
        models = [(graph, [make_feed(graph, inputs)]) for graph in graphs]
        return [
            list(each.seconds) for (each,) in time_models(models, Settings(runtime=runtime), threads, None)
        ]

    original, *others = first_accepted([default_recipe(graphs[0]), *RECIPES[1:]], times)[1]
    return median(original), [compare_times(original, each) for each in others]


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--runtime", nargs="+", default=["onnxruntime", "openvino"])
    parser.add_argument("--threads", type=int, default=1)
    options, is_slower = parser.parse_args(), False
    print(f"{'':44}{'ms':>8}" + "".join(f"{tool:>11}" for tool in TOOLS))
    for path in options.models:
        with tempfile.TemporaryDirectory() as folder:
            paths = [path, *(optimised(tool, path, Path(folder, f"{tool}.onnx")) for tool in TOOLS)]
            for runtime in options.runtime:
                title = f"{path.parent.name + '/' + path.name:32.32}{runtime:12}"
                try:
                    seconds, found = measure(paths, runtime, options.threads)
                except explorer.ExplorerError as error:
                    print(title, str(error)[:150])
                    continue
                is_slower |= found[0].verdict == "slower"
                cells = "".join(f"{each.ratio:10.2f}{MARKS[each.verdict]}" for each in found)
                print(f"{title}{seconds * 1e3:8.1f}{cells}", flush=True)
    raise SystemExit(int(is_slower))


if __name__ == "__main__":
    main()
