"""Time every feature on generated models, and flag what grows faster than its input.

    python -m benchmarks.features [WORD ...] [--inputs chain,fan] [--sizes 100,1000,10000] [--all]

Only the features whose name holds one of the WORDs are timed. Times are CPU milliseconds, but for those
marked (wall). Growth is the last size's time over that of the size before it. A row shows the first kind
of input that has the feature, and the other kind on which it grows most; `--all` gives each its own row.
A "!" marks growth 1.6 times that of the input. The peer's time is at the middle size.
benchmarks/graphs.py describes the inputs.
"""

import gc
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import explorer
from benchmarks import graphs
from benchmarks.cases import Case, Job, Subject, start_up
from benchmarks.timing import Clock, command_line, timed
from explorer.cli.common import comma_list

# Sorting, and memory that no longer fits the processor's caches, make linear work grow by somewhat more.
_SLACK = 1.6
_NOISE_SECONDS = 0.02
_ENOUGH_SECONDS, _MOST_RUNS = 0.1, 3
# Runtimes take minutes to compile the other kinds at the largest size.
_RUN_KINDS = ("layers", "openvino")


@dataclass
class Row:
    kind: str
    seconds: list[float] = field(default_factory=list)
    peer: str = ""
    failure: str = ""

    @property
    def growth(self) -> float:
        """0 where there is too little to tell."""
        if len(self.seconds) < 2 or self.seconds[-1] < _NOISE_SECONDS:
            return 0
        return self.seconds[-1] / max(self.seconds[-2], _NOISE_SECONDS / 10)


def measure(prepare: Callable[[], Job], clock: Clock, least_runs: int = 1) -> float:
    """The best of a few runs, or of fewer where the job and its preparation are slow."""
    times: list[float] = []
    spent = 0.0
    while len(times) < least_runs or (len(times) < _MOST_RUNS and spent < _ENOUGH_SECONDS):
        preparing, job = timed(prepare)
        gc.freeze()  # Else whichever job sets off a full collection pays for all the inputs that are held.
        times.append(timed(job, clock)[0])
        spent += preparing + times[-1]
    return min(times)


def time_cases(
    cases: Iterable[Case], kind: str, words: Sequence[str], with_peer: bool, rows: dict[str, dict[str, Row]]
) -> None:
    for case in cases:
        if words and not any(word in case.name for word in words):
            continue
        row = rows.setdefault(case.name, {}).setdefault(kind, Row(kind))
        try:
            # The very first run may have to import something, or start the worker.
            row.seconds.append(measure(case.prepare, case.clock, least_runs=1 if row.seconds else 2))
        except explorer.ExplorerError as error:
            row.failure = str(error)
        if case.peer and with_peer:
            row.peer = f"{case.peer[0]} {_milliseconds(measure(case.peer[1], case.clock))}"


def table(rows: dict[str, dict[str, Row]], sizes: Sequence[int], everything: bool) -> Iterator[str]:
    limit = _SLACK * sizes[-1] / sizes[-2:][0]

    def growth(row: Row) -> str:
        text = "refused" if row.failure else f"{row.growth:.1f}×" if row.growth else ""
        return f"**{text} !**" if row.growth > limit else text

    def is_negligible(row: Row) -> bool:
        return not row.failure and row.seconds[-1] < _NOISE_SECONDS

    def line(*cells: str) -> str:
        return f"| {' | '.join(cells)} |"

    yield line("Feature", "Input", *(f"{size:,}" for size in sizes), "Growth", "Worst other", "Peer")
    yield line("---", "---", *["--:"] * (len(sizes) + 1), "---", "---")
    idle = []
    for name, kinds in rows.items():
        listed = list(kinds.values())
        if not everything and name.startswith("pass ") and all(map(is_negligible, listed)):
            idle.append(name.removeprefix("pass "))
            continue
        worst = max(listed[1:], key=lambda row: (bool(row.failure), row.growth), default=None)
        other = ""
        if worst and growth(worst) and not everything:
            other = f"{worst.kind} {_milliseconds(max(worst.seconds, default=0))}, {growth(worst)}"
        for row in listed if everything else listed[:1]:
            times = [*map(_milliseconds, row.seconds), *[""] * (len(sizes) - len(row.seconds))]
            yield line(name, row.kind, *times, growth(row), other, row.peer)
    if idle:
        yield f"\nPasses under {_milliseconds(_NOISE_SECONDS)} ms on every input: {', '.join(idle)}."
    for name, kinds in rows.items():
        yield from (f"\n{name}, {row.kind}: {row.failure}" for row in kinds.values() if row.failure)


def _milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:,.{int(seconds < 0.01)}f}"


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("words", nargs="*", metavar="WORD")
    parser.add_argument(
        "--inputs", type=comma_list, default=list(graphs.MAKERS), metavar=",".join(graphs.MAKERS)
    )
    parser.add_argument("--sizes", type=comma_list, default="100,1000,10000", help="numbers of nodes")
    parser.add_argument("--all", action="store_true")
    options = parser.parse_args()
    if strange := set(options.inputs) - set(graphs.MAKERS):
        parser.error(f"there is no input '{strange.pop()}'")
    sizes = list(map(int, options.sizes))
    rows: dict[str, dict[str, Row]] = {}
    time_cases(start_up(), "", options.words, True, rows)
    for kind in options.inputs:
        for size in sizes:
            print(f"{kind}, {size:,} nodes", file=sys.stderr)
            gc.unfreeze()
            gc.collect()
            with tempfile.TemporaryDirectory() as folder:
                subject = Subject(graphs.write(kind, size, Path(folder)))
                cases = [*subject.cases(kind == "layers"), *(subject.runs() if kind in _RUN_KINDS else ())]
                time_cases(cases, kind, options.words, size == sizes[len(sizes) // 2], rows)
    print(*table(rows, sizes, options.all), sep="\n")


if __name__ == "__main__":
    main()
