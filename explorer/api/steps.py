"""Steps as users see them."""

from collections.abc import Sequence
from typing import NamedTuple

from explorer.api.diff import Diff
from explorer.api.elements import Immutable
from explorer.api.graph import Graph
from explorer.passes.journal import Declined, Rewrite
from explorer.session.step import Step as Point


class Step(Immutable):
    """The graph after one pass, and what the pass did."""

    def __init__(self, ir: Point) -> None:
        self.ir = ir
        self._graph = Graph(ir.graph)

    @property
    def name(self) -> str:
        return self.ir.name

    @property
    def graph(self) -> Graph:
        if self._graph.ir is not self.ir.graph:  # The step has grown by a rewrite.
            self._graph = Graph(self.ir.graph)
        return self._graph

    @property
    def diff(self) -> Diff:
        """Against the step before."""
        return Diff(self.ir.diff)

    @property
    def seconds(self) -> float:
        return self.ir.seconds

    @property
    def rewrites(self) -> Sequence[Rewrite]:
        """Each with its `reason`, `source` line, and the nodes `added`, `removed` and `changed`."""
        return self.ir.rewrites

    @property
    def declined(self) -> Sequence[Declined]:
        """Rewrites that nearly matched, each with its `node` and `reason`."""
        return self.ir.declined

    @property
    def skipped(self) -> str | None:
        """Why the pass did not run, if it did not."""
        return self.ir.skipped

    @property
    def verdict(self) -> str | None:
        """What the last `verify()` found for this step."""
        return self.ir.verdict

    def __repr__(self) -> str:
        return f"{self.name}: {self.ir.summary}" + (f" ({self.ir.note})" if self.ir.note else "")


class Origin(NamedTuple):
    """Where a node came from."""

    step: Step
    rewrite: Rewrite | None  # None for a node of the loaded graph.

    def __repr__(self) -> str:
        return f"{self.step.name}: {self.rewrite}" if self.rewrite else "in the loaded graph"
