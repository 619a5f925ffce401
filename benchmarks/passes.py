"""Time the default pipeline beside the ONNX optimisers, and measure what a long history costs.

    python -m benchmarks.passes MODELS_FOLDER [--repeat 3]

Each run is a fresh process. Its clock starts after the tool's import and runs from the path to the optimised
graph, with default settings. The peers need `pip install onnxsim onnxslim onnxscript`; one that is absent
is left out. Memory is the peak of the process and its children. Linux and macOS only.
"""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from benchmarks.models import GENERATED, REAL_ONNX, present
from benchmarks.timing import command_line, timed

TOOLS = ("explorer", "onnxsim", "onnxslim", "onnxscript")
TIMEOUT = 60
STEPS, EDITS = 200, 50


def optimiser(tool: str) -> Callable[[str], Any]:
    import onnx

    if tool == "explorer":
        import explorer

        return lambda path: explorer.explore(path).run()
    if tool == "onnxsim":
        import onnxsim

        return lambda path: onnxsim.simplify(onnx.load(path))[0]
    if tool == "onnxslim":
        import onnxslim

        return lambda path: onnxslim.slim(onnx.load(path))
    import onnx_ir
    import onnxscript.optimizer

    return lambda path: onnxscript.optimizer.optimize(onnx_ir.load(path))


def peak_megabytes() -> float:
    peak = sum(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return peak / (1e6 if sys.platform == "darwin" else 1e3)


def measure(tool: str, path: str) -> dict[str, float]:
    optimise = optimiser(tool)
    seconds, result = timed(lambda: optimise(path), time.perf_counter)
    if tool == "explorer":
        ops = [node.op for node in result.graph.nodes]
    else:
        ops = [node.op_type for node in (result.graph if tool == "onnxscript" else result.graph.node)]
    return {"seconds": seconds, "nodes": sum(op != "Constant" for op in ops), "MB": peak_megabytes()}


def measure_history(path: str) -> dict[str, float]:
    """Steps that each turn 50 Adds, scattered over the graph, into Subs."""
    import random

    import psutil

    import explorer

    @explorer.rewrite("Add(a, b)")
    def edit(match: explorer.Match, a: explorer.Value, b: explorer.Value) -> Any:
        return match.op("Sub", a, b)

    session = explorer.explore(path, [])
    session.apply("infer_shapes")
    adds = [node for node in session.graph.nodes if node.op == "Add"]
    chosen = random.Random(0).sample(adds, min(len(adds), (STEPS + 1) * EDITS))
    session.apply(edit, at=chosen[:EDITS])
    memory, started, steps = psutil.Process().memory_info().rss, time.perf_counter(), 0
    for start in range(EDITS, len(chosen) - EDITS + 1, EDITS):
        assert len(session.apply(edit, at=chosen[start : start + EDITS]).diff.added) == EDITS
        steps += 1
    seconds = (time.perf_counter() - started) / steps
    return {
        "steps": steps,
        "ms a step": seconds * 1e3,
        "MB": (psutil.Process().memory_info().rss - memory) / 1e6,
    }


def in_child(tool: str, path: Path) -> dict[str, float] | None:
    command = [sys.executable, "-m", __spec__.name, str(path), "--child", tool]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT, check=True)
    except subprocess.TimeoutExpired:
        return None
    return dict(json.loads(done.stdout.splitlines()[-1]))


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("models", type=Path)
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--child", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        tool, model = options.child, str(options.models)
        print(json.dumps(measure_history(model) if tool == "history" else measure(tool, model)))
        return
    for name, path in present(options.models, REAL_ONNX):
        for tool in filter(find_spec, TOOLS):
            runs: list[dict[str, float]] = []
            while len(runs) < options.repeat and (run := in_child(tool, path)):
                runs.append(run)
            if not runs:
                print(f"{name:28} {tool:11} over {TIMEOUT} s", flush=True)
                continue
            seconds, nodes, memory = (
                statistics.median(run[key] for run in runs) for key in ("seconds", "nodes", "MB")
            )
            print(f"{name:28} {tool:11} {nodes:6,.0f} nodes {seconds:7.2f} s {memory:6,.0f} MB", flush=True)
    for name, path in present(options.models, GENERATED):
        figures = in_child("history", path) or {}
        print(name, "history:", ", ".join(f"{amount:,.1f} {unit}" for unit, amount in figures.items()))


if __name__ == "__main__":
    main()
