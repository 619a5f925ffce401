"""How a dialect tells of a log or a folder in which a compiler left its model after each pass."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from explorer.ir.graph import Graph
    from explorer.ir.records import NodeId


class Dump(NamedTuple):
    """One turn of one pass."""

    name: str
    # Parses the whole model as the pass left it. It may be called again, and must then give the same ids.
    # A ModelError spoils this step alone. None if the pass changed nothing.
    read: Callable[[], "Graph"] | None
    scope: str = ""  # What the pass ran on or was part of: a function, a pipeline.
    note: str = ""
    # The lines of the dump that differ from the one before. They are shown if the two graphs are the same.
    differing_lines: Callable[[], Sequence[str]] = tuple


class Failure(NamedTuple):
    """Why the compiler got no further than the last dump."""

    place: str  # The pass, if it is known.
    cause: str
    find: Callable[["Graph"], "NodeId | None"] = lambda graph: None  # The op at fault, in the last dump.


class Dumps(NamedTuple):
    passes: Sequence[Dump]  # In order. The first is the model that the others start from.
    failure: Failure | None = None
