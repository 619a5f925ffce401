"""What is learnt by running a step. Each kind is a module here, and is shown through `Measurement` alone."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, Protocol

from explorer.ir.graph import Graph
from explorer.ir.records import Node, NodeId


class Overlay(NamedTuple):
    """A number for each node, to colour the graph by."""

    title: str
    amounts: Mapping[NodeId, float]
    unit: str = ""
    combine: Literal["sum", "max"] = "sum"  # Over a closed group.
    sizes: Mapping[str, int] = {}  # What the input symbols were taken to be.
    unknown: int = 0  # How many nodes could not be measured.
    unmeasured: Sequence[Node] = ()  # Which, where that is known.


class TableRow(NamedTuple):
    title: str
    detail: str
    amount: str
    nodes: Sequence[Node]


class Measurement(Protocol):
    @property
    def graph(self) -> Graph:
        """The only graph that it is true of."""

    def overlay(self) -> Overlay: ...

    def table(self) -> tuple[str, Sequence[TableRow]]:
        """A caption, and rows."""
