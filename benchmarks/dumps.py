"""How soon a step of IREE's log is shown, and the same for a log ten times as long.

    python -m benchmarks.dumps [MODEL.mlir | LOG]

It needs the `mlir` extra. Without a file, the model is a JAX transformer of four layers.
A step's time runs from the command to the scenes of its picture and its patterns.
"""

import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

JUMPS = 25
FLAGS = (
    "--iree-hal-target-device=local --iree-hal-local-target-device-backends=vmvx --compile-to=flow "
    "--mlir-print-ir-after-all --mlir-disable-threading"
)
MODEL = """
import jax, jax.numpy as jnp

def transformer(layers, x):
    for w in layers:
        h = jax.nn.standardize(x)
        q, k, v = ((h @ each).reshape(2, 8, 4, 16) for each in w[:3])
        scores = jax.nn.softmax(jnp.einsum("bqhd,bkhd->bhqk", q, k) / 4)
        x += jnp.einsum("bhqk,bkhd->bqhd", scores, v).reshape(x.shape) @ w[3]
        x += jax.nn.gelu(x @ w[4]) @ w[5]
    return x

layer = [jnp.zeros(shape) for shape in [(64, 64)] * 4 + [(64, 256), (256, 64)]]
print(jax.jit(transformer).lower([layer] * 4, jnp.zeros((2, 8, 64))).as_text(debug_info=True))
"""


def measure(log: Path) -> None:
    import explorer
    from explorer.widget.panels import canvas, steps
    from explorer.widget.panels.history import history_state
    from explorer.widget.viewer import Viewer

    def show(index: int) -> None:
        session.goto(index)
        listed = history_state(viewer, 0).steps
        for request in canvas.opening, steps.pattern_cards:
            request.handle(viewer, listed[max(index - 1, 0)].graph, listed[index].graph)

    start = time.perf_counter()
    session = explorer.explore(log)
    viewer = Viewer(session.ir)
    show(0)
    first, times = time.perf_counter() - start, []
    for index in random.Random(0).sample(range(1, count := len(session.steps)), min(JUMPS, count - 1)):
        start = time.perf_counter()
        show(index)
        times.append(time.perf_counter() - start)
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    print(
        f"{log.stat().st_size / 1e6:6.0f} MB {count:5} steps: first {first:.2f} s; "
        f"a jump {statistics.median(times):.2f} s, at worst {max(times):.2f} s; {memory} MB of memory"
    )


def log_of(model: Path | None, folder: Path) -> Path:
    from iree.compiler.tools.binaries import find_tool

    if model is None:
        model = folder / "transformer.mlir"
        model.write_bytes(subprocess.run([sys.executable, "-c", MODEL], stdout=subprocess.PIPE).stdout)
    with (path := folder / "once.log").open("wb") as log:
        command = [find_tool("iree-compile"), model, *FLAGS.split(), "-o", folder / "out"]
        subprocess.run(command, stderr=log, check=True)
    return path


def main() -> None:
    if sys.argv[1:2] == ["--measure"]:
        measure(Path(sys.argv[2]))
        return
    given = Path(sys.argv[1]) if sys.argv[1:] else None
    with tempfile.TemporaryDirectory() as name:
        log = given if given and given.suffix != ".mlir" else log_of(given, Path(name))
        with (longer := Path(name, "ten_times.log")).open("wb") as file:
            for _ in range(10):
                file.write(log.read_bytes())
        for each in log, longer:  # Each in a new process, which must start its own parser.
            subprocess.run([sys.executable, "-m", "benchmarks.dumps", "--measure", each], check=True)


if __name__ == "__main__":
    main()
