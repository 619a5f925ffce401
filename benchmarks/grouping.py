"""Time grouping and laying out the first picture, beside the time that loading takes.

    python -m benchmarks.grouping MODEL [MODEL ...]

Each run is the first of a fresh process, after a small model has warmed it up. Times are CPU milliseconds.
"""

from concurrent.futures import ProcessPoolExecutor

import explorer
from benchmarks.timing import command_line, timed
from explorer.ir.text import aligned
from explorer.support.garbage_collection import collector_paused
from explorer.view.frame import Frame
from explorer.view.layout.scenes import first_scenes

_RUNS = 5


def first_picture(path: str) -> tuple[float, float, int]:
    """The seconds to lay out and to load, and the number of boxes."""
    first_scenes(Frame(explorer.examples.conv_net().ir))
    loading, graph = timed(lambda: explorer.load(path))
    with collector_paused():
        seconds, scenes = timed(lambda: first_scenes(Frame(graph.ir)))
    return seconds, loading, sum(len(scene.boxes) for scene in scenes.values())


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("models", nargs="+")
    rows = [["model", "layout", "load", "boxes"]]
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for path in parser.parse_args().models:
            seconds, loading, boxes = min(pool.map(first_picture, [path] * _RUNS))
            rows.append([path, f"{seconds * 1e3:,.1f}", f"{loading * 1e3:,.1f}", str(boxes)])
    print(*aligned(rows), sep="\n")


if __name__ == "__main__":
    main()
