"""Time opening a `.pt2` archive, beside `torch.export.load` and Netron.

    python -m benchmarks.pytorch_files dinov2.pt2 [--runs 3] [--peers PYTHON]

It needs the `torch` extra. If the file is not there, DINOv2 is exported to it, which needs transformers.

load_s, torch_load_s   the first load in a new process, in CPU time; the package's import is not counted
load_mb, torch_load_mb that process's peak memory
open_s                 from executing `explorer.explore(path)` in JupyterLab until the graph is drawn
netron_s               the same for Netron, with `--peers`; benchmarks/viewer_peers.py says how
"""

import json
import statistics
import subprocess
import sys
from pathlib import Path

from benchmarks.first_picture import first_pictures
from benchmarks.timing import command_line

_LOAD = """
import resource, sys, time, {package}
load, start = {function}, time.process_time()
model = load(sys.argv[1])
print(time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3)
"""
_EXPORT = """
import sys, torch, transformers
model = transformers.AutoModel.from_pretrained("facebook/dinov2-small", return_dict=False).eval()
batch = [{0: torch.export.Dim.DYNAMIC}]
program = torch.export.export(model, (torch.randn(2, 3, 224, 224),), dynamic_shapes=batch)
torch.export.save(program, sys.argv[1])
"""


def loading(name: str, function: str, path: Path) -> dict[str, float]:
    code = _LOAD.format(package=function.rpartition(".")[0], function=function)
    seconds, megabytes = map(float, subprocess.check_output([sys.executable, "-c", code, path]).split())
    return {f"{name}_s": seconds, f"{name}_mb": megabytes}


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("archive", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--peers", metavar="PYTHON", help="an interpreter that has Netron")
    options = parser.parse_args()
    if not (path := options.archive.resolve()).exists():
        subprocess.run([sys.executable, "-c", _EXPORT, path], check=True)
    runs = [
        loading("load", "explorer.load", path) | loading("torch_load", "torch.export.load", path)
        for _ in range(options.runs)
    ]
    (pictures,) = first_pictures([path], options.runs, options.peers)
    medians = {key: round(statistics.median(run[key] for run in runs), 3) for key in runs[0]}
    print(json.dumps({"model": path.name, **medians, **pictures}))


if __name__ == "__main__":
    main()
