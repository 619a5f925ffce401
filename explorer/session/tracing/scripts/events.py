"""What a script tells the recorder. Each call returns once the recorder has dealt with it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path

from explorer.runtime.remote.serve import emit, script

LOG = Path("worker.log")  # The worker's standard error.


def call(path: str, function: str, model: str, settings: object, options: dict[str, object]) -> object:
    return getattr(script(path), function)(model, settings, **options)


def started(place: str, total: int | None = None) -> None:
    """`place` is what an error is to name. `total` is the number of passes, if known."""
    emit(("started", place, total))


def finished(
    name: str, seconds: float | None, dump: Path | None, always: bool = False, note: str = ""
) -> None:
    """`dump` is None if the pass is known to be idle. `always` makes it a step even if it changed nothing."""
    emit(("finished", name, seconds, dump and str(dump.absolute()), always, note))


def untraced(dump: Path) -> None:
    """What the tool makes of the model when it is left alone."""
    emit(("untraced", str(dump.absolute())))


def discard(folder: Path, pattern: str = "*") -> None:
    for path in folder.glob(pattern):
        path.unlink()


def turning_points(count: int, outcome: Callable[[int], object]) -> Iterator[int]:
    """Each n for which running the first n passes gives something else than running one fewer.

    It halves the range, since most passes are idle and each run is of the whole tool.
    """
    known = {0: outcome(0), count: outcome(count)}
    spans = [(0, count)]
    while spans:
        low, high = spans.pop()
        if known[low] == known[high]:
            continue
        if high - low == 1:
            yield high
        else:
            middle = (low + high) // 2
            known[middle] = outcome(middle)
            spans += [(middle, high), (low, middle)]
