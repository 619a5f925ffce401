"""Time the first picture of any model files, beside Netron's.

    python -m benchmarks.first_picture FILE ... [--runs 3] [--peers PYTHON]

Each run has a fresh kernel and page. The medians are printed as one JSON line for each file.

import_s   `import explorer`
open_s     from executing `explorer.explore(path)` in JupyterLab until the graph is drawn
netron_s   the same for Netron, with `--peers`; benchmarks/viewer_peers.py says how
"""

import json
import statistics
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.timing import command_line
from benchmarks.viewer import measure, new_notebook
from benchmarks.viewer_peers import PEERS, opening_seconds
from tests.helpers.browser import chromium
from tests.helpers.lab import jupyterlab


def first_pictures(paths: Sequence[Path], runs: int, peers: str | None) -> Iterator[dict[str, float]]:
    with tempfile.TemporaryDirectory() as home, chromium() as browser, jupyterlab(Path(home)) as url:
        for path in paths:
            found = []
            for _ in range(runs):
                with new_notebook(browser, url) as notebook:
                    found.append(measure(notebook, path.resolve(), interact=False))
                if peers:
                    found[-1]["netron_s"] = opening_seconds(browser, peers, PEERS["netron"], path)
            yield {key: round(statistics.median(run[key] for run in found), 3) for key in found[0]}


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--peers", metavar="PYTHON", help="an interpreter that has Netron")
    options = parser.parse_args()
    timed = first_pictures(options.files, options.runs, options.peers)
    for path, medians in zip(options.files, timed, strict=True):
        print(json.dumps({"model": path.name, **medians}), flush=True)


if __name__ == "__main__":
    main()
