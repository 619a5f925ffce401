"""Time loading and saving ONNX models, beside the onnx package.

    python -m benchmarks.onnx_files MODELS_FOLDER [--repeat 3] [--gigabytes 5]

Each saved model is compared with its source. `--gigabytes` also loads and saves a model with that much
external data, and reports the peak memory; it needs as much free space in the temporary folder.
"""

import tempfile
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import onnx
from onnx import TensorProto, helper

from benchmarks.models import GENERATED, REAL_ONNX, present
from benchmarks.timing import best_seconds, command_line
from explorer.dialects.files import read_model, write_model


def measure(path: Path, target: Path, repeat: int) -> str:
    graph, model = read_model(path), onnx.load(path)
    jobs: list[Callable[[], object]] = [
        lambda: read_model(path),
        lambda: onnx.load(path),
        lambda: onnx.save(model, target),
        lambda: write_model(graph, target),
    ]
    times = "".join(f"{best_seconds(job, repeat) * 1e3:11,.0f}" for job in jobs)
    return f"{len(list(graph.nodes)):9,}{times}  {'yes' if onnx.load(target) == model else 'NO'}"


def measure_large(folder: Path, gigabytes: int) -> str:
    size = 1 << 30
    with (folder / "large.bin").open("wb") as file:
        file.truncate(gigabytes * size)
    graph_proto = helper.make_graph([], "large", [], [])
    for index in range(gigabytes):
        tensor = graph_proto.initializer.add(name=f"w{index}", data_type=TensorProto.UINT8, dims=[size])
        tensor.data_location = TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value="large.bin")
        tensor.external_data.add(key="offset", value=str(index * size))
    (folder / "large.onnx").write_bytes(helper.make_model(graph_proto).SerializeToString())
    load = 1e3 * best_seconds(lambda: read_model(folder / "large.onnx"), 1)
    tracemalloc.start()
    save = 1e3 * best_seconds(lambda: write_model(read_model(folder / "large.onnx"), folder / "copy.onnx"), 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{gigabytes} GiB: load {load:,.0f} ms, save {save:,.0f} ms, peak {peak >> 20} MiB"


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("models", type=Path)
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--gigabytes", type=int, default=0)
    options = parser.parse_args()
    columns = "".join(f"{title:>11}" for title in ("load", "onnx.load", "onnx.save", "save"))
    print(f"{'CPU ms':28}{'nodes':>9}{columns}  equal")
    with tempfile.TemporaryDirectory() as folder:
        for name, path in present(options.models, (*REAL_ONNX, *GENERATED)):
            row = measure(path, Path(folder) / "saved.onnx", options.repeat)
            print(f"{name:28}{row}", flush=True)
        if options.gigabytes:
            print(measure_large(Path(folder), options.gigabytes))


if __name__ == "__main__":
    main()
