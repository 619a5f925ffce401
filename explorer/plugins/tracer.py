"""What a compiler provides, so that its passes become steps."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from explorer.plugins.discovery import Installed

if TYPE_CHECKING:
    from explorer.ir.graph import Graph


class Option(NamedTuple):
    default: str | bool | float | None  # None for a list of names.
    help: str


@dataclass(frozen=True, kw_only=True)
class Tracer:
    name: str
    requirement: str  # What pip installs the compiler by.
    dialects: tuple[str, ...]  # Those that it starts from. Its dumps may be of any.
    # Runs in the worker, and defines `trace(model, settings, **options)`, which reports to `tracers.events`.
    script: Path
    options: Mapping[str, Option] = field(default_factory=dict)
    # Makes the script's `model`, with its files in the folder. For None, that is the saved graph's path.
    stage: Callable[["Graph", Path], object | None] = lambda graph, folder: None
    keeps_names: bool = True  # False if it numbers new values differently in each run.
    offers_passes: bool = False  # Its script's `apply(model, settings, name)` runs one, and returns a dump.


TRACERS = Installed("explorer.tracers", Tracer)
