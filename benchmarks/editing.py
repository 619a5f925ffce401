"""The time of an edit: from path to saved file against onnx-graphsurgeon, and in a session on synth50k."""

import tempfile
import time
from functools import partial
from pathlib import Path

import onnx

import explorer
from benchmarks.models import REAL_ONNX, present
from benchmarks.timing import best_seconds, command_line, timed


def ours(source: Path, target: Path) -> None:
    session = explorer.explore(source, pipeline=[])
    session.apply("rename", names={session.graph.outputs[0].name: "renamed"}).graph.save(target)


def theirs(source: Path, target: Path) -> None:
    import onnx_graphsurgeon

    graph = onnx_graphsurgeon.import_onnx(onnx.load(source))
    graph.outputs[0].name = "renamed"
    onnx.save(onnx_graphsurgeon.export_onnx(graph), target)


def in_session(path: Path) -> None:
    """Each edit with its diff, on a graph that has been inferred, as one on screen has."""
    session = explorer.explore(path, pipeline=[])
    graph = session.apply("infer_shapes").graph
    middle = graph.nodes[len(graph.nodes) // 2 :]
    node = next(each for each in middle if each.inputs and each.inputs[0].shape == each.outputs[0].shape)
    tensor = node.outputs[0].name
    edits: dict[str, dict[str, object]] = {
        "rename": {"names": {tensor: "renamed"}},
        "add_outputs": {"names": [tensor]},
        "remove_node": {"node": node},
        "insert_node": {"tensor": tensor, "op": "Identity"},
        "cut": {"outputs": [tensor]},
        "set_batch": {"size": 2},
    }

    def edit(name: str) -> str:
        return session.apply(name, at=None, **edits[name]).ir.summary

    for name in edits:
        session.goto(1)
        print(f"{path.stem:12} {name:12} {timed(partial(edit, name))[0]:6.3f} s")


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("folder", type=Path, help="the models of `python -m benchmarks.models`")
    parser.add_argument("--repeat", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name, path in present(options.folder, REAL_ONNX):
            jobs = (partial(each, path, Path(folder, "edited.onnx")) for each in (ours, theirs))
            own, other = (best_seconds(job, options.repeat, time.perf_counter) for job in jobs)
            print(f"{name:12} {own:6.3f} s, onnx-graphsurgeon {other:6.3f} s: {other / own:.1f}x")
    for _, path in present(options.folder, ["synth50k"]):
        in_session(path)


if __name__ == "__main__":
    main()
