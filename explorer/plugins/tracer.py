"""What a compiler provides, so that its passes become steps."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, NoReturn, Protocol

from explorer.plugins.discovery import Installed

if TYPE_CHECKING:
    from explorer.ir.graph import Graph
    from explorer.ir.records import NodeId


class Option(NamedTuple):
    default: str | bool | float | None  # None for a list of names.
    help: str


class Recorder(Protocol):
    """What a tracer that runs in the user's process reports to. Any call may raise, to stop it."""

    @property
    def graph(self) -> "Graph":
        """That of the last step."""

    def begin(self, graph: "Graph") -> None:
        """The model as the tool was given it, or captured it."""

    def started(self, place: str) -> None:
        """`place` is what an error is to name."""

    def finished(
        self, name: str, seconds: float | None, graph: "Graph | None", origins: Mapping[str, str] = ...
    ) -> None:
        """`graph` is None if the pass is known to be idle.

        `origins` maps the names of results to those that they had in the step before. Their nodes are then
        one node, even as another op of another format.
        """

    def fail(self, cause: str, node: "NodeId | None") -> NoReturn:
        """The tool gave up, perhaps at a node of `graph`."""


@dataclass(frozen=True, kw_only=True)
class Tracer:
    name: str
    requirement: str  # What pip installs the compiler by.
    dialects: tuple[str, ...]  # Those that it starts from. Its dumps may be of any.
    # Runs in the worker, and defines `trace(model, settings, **options)`, which reports to `tracers.events`.
    script: Path | None = None
    # In place of a script, for models that only the user's process has: `run(model, recorder, **options)`.
    # It gets the model as the user gave it and any keywords, and undoes whatever it patches.
    run: Callable[..., None] | None = None
    options: Mapping[str, Option] = field(default_factory=dict)
    # Makes the script's `model`, with its files in the folder. For None, that is the saved graph's path.
    stage: Callable[["Graph", Path], object | None] = lambda graph, folder: None
    # For a tool that writes a log or folder of dumps itself: a name for it. The script gets the whole path as
    # the keyword `dumps`. However the script ends, what is there is opened by `Dialect.dumps`.
    dumps: str | None = None
    keeps_names: bool = True  # False if it numbers new values differently in each run.
    offers_passes: bool = False  # Its script's `apply(model, settings, name)` runs one, and returns a dump.


TRACERS = Installed("explorer.tracers", Tracer)
