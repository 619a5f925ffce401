"""The timer and the command line that every benchmark uses."""

import argparse
import gc
import os
import sys
import time
from collections.abc import Callable
from typing import Any, TypeAlias

Clock: TypeAlias = Callable[[], float]


def children_time() -> float:
    """The CPU time of finished child processes. Windows does not report it, so there it is the wall time."""
    if sys.platform == "win32":
        return time.perf_counter()
    times = os.times()
    return times.children_user + times.children_system


def timed(job: Callable[[], Any], clock: Clock = time.process_time) -> tuple[float, Any]:
    """The seconds that the job took, and its result. Freeing the result is not on the clock."""
    start = clock()
    result = job()
    return clock() - start, result


def best_seconds(job: Callable[[], object], repeat: int, clock: Clock = time.process_time) -> float:
    gc.collect()
    return min(timed(job, clock)[0] for _ in range(repeat))


def command_line(description: str | None) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
