"""What a runtime provides, so that its kernels are timed."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple


class Timed(NamedTuple):
    """A kernel as its runtime tells of it."""

    name: str
    op: str
    seconds: Sequence[float]  # In each run, without the kernels that ran inside it.
    origins: Sequence[str] = ()  # Names of nodes, perhaps with suffixes, besides its own.
    # The runtime's names for what it reads and gives. Those that are the model's tell where it ends.
    inputs: Sequence[str] = ()
    outputs: Sequence[str] = ()
    implementation: str = ""
    precision: str = ""
    provider: str = ""
    shape: Sequence[int] = ()  # Of its first result, in any order.
    is_idle: bool = False  # It never runs: it was folded, or only looks at a tensor in another way.
    may_be_overhead: bool = False  # The runtime inserts such ops to reorder, convert or copy.


class Profiler(NamedTuple):
    # Runs in the worker, and defines `version()` and `load(model, settings)`. That returns an object with
    # `reset()`, `run(inputs)`, `state_shapes()`, `note()`, which follows each profiled run, and last
    # `report()`.
    script: Path
    # From the report, the kernels in the order in which they ran, with their times in the last so many runs.
    kernels: Callable[[Any, int], list[Timed]]
    # The same from a file that the runtime wrote elsewhere. None if it is not of this runtime.
    read_file: Callable[[Path], list[Timed] | None]
