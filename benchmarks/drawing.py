"""Time the slowest drawing jobs, in CPU seconds.

    python -m benchmarks.drawing [MODELS_FOLDER]

A page holds the whole default pipeline, which has run before the clock starts. "All scenes" is the kernel's
part of Expand all; benchmarks/viewer.py times the whole of it. Only piper's row needs the folder.
"""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import explorer
from benchmarks import graphs
from benchmarks.models import present
from benchmarks.timing import command_line, timed
from explorer.support.garbage_collection import collector_paused
from explorer.view.frame import Frame
from explorer.view.layout.scenes import all_groups, build_scene
from explorer.widget.protocol import encode


def page_seconds(model: object) -> float:
    session = explorer.explore(model).run()
    with tempfile.TemporaryDirectory() as folder:
        return timed(partial(session.export, Path(folder, "page.html")))[0]


def all_scenes(graph: explorer.Graph) -> None:
    with collector_paused():
        frame = Frame(graph.ir)
        for group in all_groups(frame):
            encode(build_scene(frame, group))


def rows(folder: Path | None) -> Iterator[tuple[str, float]]:
    page_seconds(graphs.layers(100))  # What is imported late is no part of any row.
    for depth in 5, 10, 20:
        graph = explorer.load(graphs.nested(1, depth))
        yield f"Inferring Loops nested {depth} deep", timed(graph.infer_shapes)[0]
    yield "Their default pipeline, 20 deep", timed(explorer.explore(graph).run)[0]
    yield "A page for 5,000 parallel branches", page_seconds(graphs.branches(5_000))
    yield "All scenes of synth50k", timed(partial(all_scenes, explorer.load(graphs.layers(50_000))))[0]
    for _, path in present(folder, ["piper"]) if folder else ():
        yield "piper's page", page_seconds(path)


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    for name, seconds in rows(parser.parse_args().folder):
        print(f"| {name} | {seconds:.2f} |", flush=True)


if __name__ == "__main__":
    main()
