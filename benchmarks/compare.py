"""Time `explorer.compare` against loading the two models.

    python -m benchmarks.compare MODEL.onnx... [--against OTHER.onnx] [--repeat 3]

Each model is compared with its onnxslim output (or OTHER), and with a copy whose names are scrambled
and whose nodes are reordered. The time includes loading both and the diff.
"""

import tempfile
from pathlib import Path

import onnx

import explorer
from benchmarks.timing import best_seconds, command_line
from tests.helpers.scrambling import scrambled


def measure(before: Path, after: Path, repeat: int) -> str:
    load = best_seconds(lambda: (explorer.load(before), explorer.load(after)), repeat)
    both = best_seconds(lambda: explorer.compare(before, after).diff(), repeat)
    summary = repr(explorer.compare(before, after).diff()).partition("\n")[0]
    return f"{load * 1e3:10,.0f}{both * 1e3:10,.0f}{both / load:7.1f}  {summary}"


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--against", type=Path)
    parser.add_argument("--repeat", type=int, default=3)
    options = parser.parse_args()
    print(f"{'CPU ms':36}{'load both':>10}{'compare':>10}{'ratio':>7}")
    with tempfile.TemporaryDirectory() as folder:
        for path in options.models:
            slim, other = Path(folder, "onnxslim.onnx"), Path(folder, "scrambled.onnx")
            if not options.against:
                explorer.trace(path, "onnxslim").graph.save(slim)
            onnx.save(scrambled(onnx.load(path)), other)
            for after in options.against or slim, other:
                print(f"{path.name:18}{after.stem:18}{measure(path, after, options.repeat)}", flush=True)


if __name__ == "__main__":
    main()
