"""Time traces, watch their scratch space, and check where they end.

    python -m benchmarks.trace MODEL TOOL [--stage cpu] [--baseline] [--verify]

`--baseline` (OpenVINO) also times the tool's own run with every dump on, deleting the dumps as they
come, and compares its last dump with the trace's last step. It writes the weights once for each pass.
"""

import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import explorer
from benchmarks.timing import command_line
from tests.helpers.openvino_dumps import OWN_RUN


@contextmanager
def every(seconds: float, job: Callable[[], None]) -> Iterator[None]:
    stop = threading.Event()

    def repeat() -> None:
        while not stop.wait(seconds):
            with suppress(OSError):  # A file went between listing and looking.
                job()

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def folder_bytes(folder: Path) -> int:
    return sum(os.lstat(Path(root, name)).st_size for root, _, names in os.walk(folder) for name in names)


def own_run(model: Path, folder: Path) -> tuple[float, Path]:
    def dumps() -> list[Path]:
        return sorted(folder.glob("*.xml"), key=lambda path: int(path.name.split("_")[1]))

    def delete_old() -> None:
        for path in dumps()[:-1]:
            path.with_suffix(".bin").unlink()
            path.unlink()

    start = time.perf_counter()
    with every(0.05, delete_old):
        subprocess.run([sys.executable, "-c", OWN_RUN, model.absolute()], cwd=folder, check=True)
    return time.perf_counter() - start, dumps()[-1]


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("tool")
    parser.add_argument("--stage")
    parser.add_argument("--baseline", action="store_true")
    parser.add_argument("--verify", action="store_true")
    options = parser.parse_args()
    weights = options.model.with_suffix(".bin")
    size = options.model.stat().st_size + (weights.stat().st_size if weights.exists() else 0)
    with tempfile.TemporaryDirectory() as name:
        scratch, sizes = Path(name), [0]
        tempfile.tempdir, start = name, time.perf_counter()
        with every(0.05, lambda: sizes.append(folder_bytes(scratch))):
            chosen = {"stage": options.stage} if options.stage else {}
            session = explorer.trace(options.model, options.tool, **chosen)
        tempfile.tempdir = None
        print(f"{session}\ntraced in {time.perf_counter() - start:.1f} s")
        print(f"scratch: {max(sizes) / 1e6:,.0f} MB at most, of {3 * size / 1e6 + 200:,.0f} MB allowed")
        print(f"left behind: {len(list(scratch.iterdir()))} files")
        print("against an untraced run:", repr(session.untraced).partition("\n")[0])
        if options.baseline:
            seconds, last = own_run(options.model, scratch)
            difference = repr(explorer.compare(session.graph, last).diff()).partition("\n")[0]
            print(f"the tool's own dumping: {seconds:.1f} s; against its last dump: {difference}")
    if options.verify:
        print(session.verify())


if __name__ == "__main__":
    main()
