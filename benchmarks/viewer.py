"""Time the widget in real JupyterLab.

    python -m benchmarks.viewer MODELS_FOLDER [NAME ...] [--runs 3] [--peers PYTHON]

Each model gets a fresh kernel and page for each run, and the medians are printed as one JSON line.

import_s     `import explorer`, which in a notebook also loads the widget and the readers
open_s       from executing `explorer.explore(path)` until the graph is drawn; the imports are done before
cold_s       the same for one cell that also does the import, in a new kernel
expand_s     Expand all
pan_ms       the slowest mean time between frames, with every group open, over five zooms down to the fit
zoom_ms      the same while zooming
step_s       moving to a recorded step that changed the structure
group_s      opening a group; select_s, selecting a node; search_s, the first search
extra_mb     the growth of the kernel's memory in opening

With `--peers`, Netron and Model Explorer open each model too; benchmarks/viewer_peers.py says how.
`huge` names a generated model with 5 GB of external weights, in a sparse file.
"""

import json
import statistics
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import onnx
from onnx import TensorProto, helper
from playwright.sync_api import Browser

from benchmarks.models import GENERATED, present
from benchmarks.timing import command_line
from benchmarks.viewer_peers import PEERS, opening_seconds
from tests.helpers.browser import Screen, chromium, new_page
from tests.helpers.lab import RUN_CELL, Notebook, jupyterlab

MODELS = ("minilm", "kokoro", "piper", "smollm2", *GENERATED, "huge")
OPEN_ONLY = ("smollm2", "synth250k", "huge")
IMPORT = "from time import perf_counter as now; start = now(); import explorer; print(now() - start)"
MEMORY = "import psutil; print(psutil.Process().memory_info().rss)"

# Seconds from an action until the frame after its result is drawn.
TIMED = """async (argument) => {
  const frame = () => new Promise(requestAnimationFrame), root = () => document.querySelector(".explorer");
  const start = performance.now();
  (%s)(argument, root());
  do await frame(); while (!root()?.dataset.painted || root().ariaBusy === "true");
  await frame();
  return (performance.now() - start) / 1000;
}"""
PRESS = "(key, root) => root.dispatchEvent(new KeyboardEvent('keydown', { key }))"
SEARCH = """(value, root) =>
  Object.assign(root.querySelector('[aria-label="Search"]'), { value }).dispatchEvent(new Event("input"))"""
# The mean milliseconds a frame while a wheel event arrives in each.
FRAMES = """async (canvas, ctrlKey) => {
  const { left, top, width, height } = canvas.getBoundingClientRect(), start = performance.now(), frames = 48;
  for (let count = 0; count < frames; count++) {
    const place = { clientX: left + width / 2, clientY: top + height / 2 };
    const deltaY = (count >> 2) % 2 ? 20 : -20;
    canvas.dispatchEvent(new WheelEvent("wheel", { ...place, deltaY, ctrlKey, cancelable: true }));
    await new Promise(requestAnimationFrame);
  }
  return (performance.now() - start) / frames;
}"""


def write_huge(folder: Path, layers: int = 80, side: int = 4096) -> Path:
    size = side * side * 4
    with (folder / "huge.data").open("wb") as file:
        file.truncate(layers * size)
    weights, nodes = [], []
    for layer in range(layers):
        weight = TensorProto(name=f"w{layer}", data_type=TensorProto.FLOAT, dims=[side, side])
        weight.data_location = TensorProto.EXTERNAL
        for key, value in {"location": "huge.data", "offset": layer * size, "length": size}.items():
            weight.external_data.add(key=key, value=str(value))
        weights.append(weight)
        nodes.append(helper.make_node("MatMul", [f"x{layer}", weight.name], [f"x{layer + 1}"]))
    ends = [[helper.make_tensor_value_info(f"x{at}", TensorProto.FLOAT, [1, side])] for at in (0, layers)]
    onnx.save(
        helper.make_model(helper.make_graph(nodes, "huge", ends[0], ends[1], weights)), folder / "huge.onnx"
    )
    return folder / "huge.onnx"


def measure(notebook: Notebook, path: Path, interact: bool) -> dict[str, float]:
    page: Any = notebook.page
    page.wait_for_timeout(2000)  # JupyterLab is still starting.
    found = {"import_s": float(notebook.run(IMPORT))}
    memory = int(notebook.run(MEMORY))
    found["open_s"] = page.evaluate(TIMED % RUN_CELL, f"(session := explorer.explore({str(path)!r}))")
    found["extra_mb"] = (int(notebook.run(MEMORY)) - memory) / 1e6
    if not interact:
        return found

    screen = Screen(page)
    screen.press("c", "ArrowDown", "ArrowDown")
    found["search_s"] = page.evaluate(TIMED % SEARCH, "op:MatMul")
    found["select_s"] = page.evaluate(TIMED % "(_, root) => root.querySelector('[data-node]').click()")
    screen.press("Escape", "Backspace")
    found["group_s"] = page.evaluate(TIMED % PRESS, "Enter")

    screen.press("Escape")
    found["expand_s"] = page.evaluate(TIMED % PRESS, "e")
    screen.settle()
    pans, zooms = [], []
    for keys in [], "--", "---", "-" * 8, "f":
        screen.press(*keys)
        pans.append(screen.canvas.evaluate(FRAMES, False))
        zooms.append(screen.canvas.evaluate(FRAMES, True))
    found |= {"pan_ms": max(pans), "zoom_ms": max(zooms)}

    screen.press("c")
    notebook.run("while (step := session.step()) and not step.diff.removed: pass\nsession.undo();")
    screen.settle()
    found["step_s"] = page.evaluate(TIMED % PRESS, "n")
    return found


def cold_seconds(notebook: Notebook, path: Path) -> float:
    notebook.page.wait_for_timeout(2000)
    return float(
        notebook.page.evaluate(TIMED % RUN_CELL, f"import explorer; explorer.explore({str(path)!r})")
    )


@contextmanager
def new_notebook(browser: Browser, url: str) -> Iterator[Notebook]:
    """With a page and a kernel of its own."""
    notebook = Notebook(new_page(browser, height=900, noting_texts=False), url)
    yield notebook
    notebook.page.evaluate("() => jupyterapp.shell.currentWidget.sessionContext.shutdown()")
    notebook.page.close()


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=MODELS)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--peers", metavar="PYTHON", help="an interpreter that has the other viewers")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home, chromium() as browser, jupyterlab(Path(home)) as url:
        paths = dict(present(options.folder, [name for name in options.names if name != "huge"]))
        if "huge" in options.names:
            paths["huge"] = write_huge(Path(home))
        for name, path in paths.items():
            runs = []
            for _ in range(options.runs):
                with new_notebook(browser, url) as notebook:
                    runs.append(measure(notebook, path, name not in OPEN_ONLY))
                with new_notebook(browser, url) as notebook:
                    runs[-1]["cold_s"] = cold_seconds(notebook, path)
                for peer in PEERS if options.peers and name not in OPEN_ONLY else ():
                    runs[-1][f"{peer}_s"] = opening_seconds(browser, options.peers, PEERS[peer], path)
            medians = {key: round(statistics.median(run[key] for run in runs), 3) for key in runs[0]}
            print(json.dumps({"model": name, **medians}), flush=True)


if __name__ == "__main__":
    main()
