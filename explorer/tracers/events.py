"""What a script tells the recorder. Each call returns once the recorder has dealt with it."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path

from explorer.runtime.remote.serve import emit
from explorer.runtime.remote.wire import LOG, read_log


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


def listen() -> Callable[[], str]:
    """Returns the function that gives what the tool has logged since."""
    offset = os.path.getsize(LOG)
    return lambda: read_log(LOG, offset)


def discard(folder: Path, pattern: str = "*") -> None:
    for path in folder.glob(pattern):
        path.unlink()
