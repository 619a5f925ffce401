"""The time of an edit: from path to saved file against onnx-graphsurgeon, and on synth50k until it is drawn.

pip install onnx-graphsurgeon
python -m benchmarks.editing MODELS_FOLDER
"""

import gc
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import onnx

import explorer
from benchmarks.models import REAL_ONNX, present
from benchmarks.timing import command_line, timed
from tests.helpers.browser import Screen, chromium, new_page
from tests.helpers.lab import RUN_CELL, Notebook, jupyterlab

UNTIL_DRAWN = f"""async (source) => {{
  const root = document.querySelector(".explorer"), start = performance.now();
  ({RUN_CELL})(source);
  do await new Promise(requestAnimationFrame); while (root.dataset.painted !== "1");
  return (performance.now() - start) / 1000;
}}"""


def ours(source: Path, target: Path) -> None:
    session = explorer.explore(source, pipeline=[])
    session.apply("rename", names={session.graph.outputs[0].name: "renamed"}).graph.save(target)


def theirs(source: Path, target: Path) -> None:
    import onnx_graphsurgeon

    graph = onnx_graphsurgeon.import_onnx(onnx.load(source))
    graph.outputs[0].name = "renamed"
    onnx.save(onnx_graphsurgeon.export_onnx(graph), target)


def edits_of(session: explorer.Session) -> dict[str, dict[str, object]]:
    """The options of each edit, in the middle of the model."""
    nodes = session.graph.infer_shapes().nodes
    middle = nodes[len(nodes) // 2 :]
    node = next(each for each in middle if each.inputs and each.inputs[0].shape == each.outputs[0].shape)
    tensor = node.outputs[0].name
    return {
        "rename": {"names": {tensor: "renamed"}},
        "add_outputs": {"names": [tensor]},
        "remove_node": {"node": node.name},
        "insert_node": {"tensor": tensor, "op": "Identity"},
        "cut": {"outputs": [tensor]},
        "set_batch": {"size": 2},
    }


def on_screen(path: Path, home: Path) -> None:
    """Each edit of the model as it was loaded, in real JupyterLab."""
    with chromium() as browser, jupyterlab(home) as url:
        notebook = Notebook(page := new_page(browser, noting_texts=False), url)
        notebook.outputs(f"import explorer\n(session := explorer.explore({str(path)!r}, pipeline=[]))")
        screen = Screen(page)
        for name, options in edits_of(explorer.explore(path, pipeline=[])).items():
            notebook.run("session.goto(0);")
            screen.shows_step(0).page.wait_for_timeout(1000)
            drawn = page.evaluate(UNTIL_DRAWN, f"step = session.apply({name!r}, **{options!r})")
            made = float(notebook.run("print(step.seconds)"))
            print(f"{path.stem:12} {name:12} made in {made:6.3f} s, drawn after {drawn:6.3f} s")


def into_new_file(job: Callable[[Path, Path], None], source: Path, target: Path) -> float:
    """Writing over a file would time the file system, which then flushes."""
    target.unlink(missing_ok=True)
    gc.collect()
    return timed(partial(job, source, target), time.perf_counter)[0]


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("folder", type=Path, help="the models of `python -m benchmarks.models`")
    parser.add_argument("--repeat", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name, path in present(options.folder, REAL_ONNX):
            target, turns = Path(folder, "edited.onnx"), range(options.repeat)
            own, other = (min(into_new_file(job, path, target) for _ in turns) for job in (ours, theirs))
            print(f"{name:12} {own:6.3f} s, onnx-graphsurgeon {other:6.3f} s: {other / own:.1f}x")
        for _, path in present(options.folder, ["synth50k"]):
            on_screen(path.resolve(), Path(folder))


if __name__ == "__main__":
    main()
