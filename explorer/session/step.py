"""One point in a history."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from explorer.ir.diff import Diff, diff_graphs
from explorer.ir.graph import Graph
from explorer.ir.text import counted, diff_summary
from explorer.passes.base import Pass
from explorer.passes.journal import Declined, Rewrite, replay
from explorer.passes.pipeline import Plan
from explorer.passes.running import Outcome
from explorer.session.measurements import Measurement

if TYPE_CHECKING:
    from explorer.session.verification.report import StepVerdict


@dataclass(eq=False, repr=False)
class Step:
    name: str
    graph: Graph
    parent: "Step | None" = None
    seconds: float = 0.0
    outcome: Outcome | None = None  # None for a loaded graph.
    plan: Plan = field(default_factory=Plan)  # What the pipeline does after this step.
    from_pipeline: bool = False
    shown: int | None = None  # While it is stepped rewrite by rewrite, how many have been made.
    note: str | None = None
    found: "StepVerdict | None" = None  # By the last verification.
    user_passes: tuple[Pass, ...] = ()  # Those that it ran, as they were defined then.
    _diff: Diff | None = None
    _measurements: dict[str, Measurement] = field(default_factory=dict, init=False)

    @property
    def measurements(self) -> dict[str, Measurement]:
        """By kind, the latest last. A step that has grown by a rewrite has none from before."""
        return {kind: each for kind, each in self._measurements.items() if each.graph is self.graph}

    def keep(self, kind: str, measurement: Measurement) -> None:
        others = {name: each for name, each in self.measurements.items() if name != kind}
        self._measurements = others | {kind: measurement}

    @property
    def applied(self) -> Pass | None:
        return self.outcome.applied if self.outcome else None

    @property
    def verdict(self) -> str | None:
        return self.found.verdict if self.found else None

    @property
    def diff(self) -> Diff:
        if self._diff is None or self._diff.after is not self.graph:
            self._diff = diff_graphs((self.parent or self).graph, self.graph)
        return self._diff

    @property
    def rewrites(self) -> Sequence[Rewrite]:
        return self.outcome.rewrites[: self.shown] if self.outcome else ()

    @property
    def declined(self) -> Sequence[Declined]:
        return self.outcome.declined if self.outcome else ()

    @property
    def skipped(self) -> str | None:
        """Why the pass did not run."""
        return self.outcome.skipped if self.outcome else None

    @property
    def starts_baseline(self) -> bool:
        """Whether the step is meant to change results."""
        return bool(self.applied and self.applied.starts_baseline and not self.skipped)

    @property
    def summary(self) -> str:
        if self.parent is None:
            return counted(len(self.graph.order()), "node")
        if self.skipped:
            return f"skipped: {self.skipped}"
        if not self.diff and (unplaced := [each.reason for each in self.declined if each.node is None]):
            return f"no change: {unplaced[0]}"
        if self.shown is None or not self.outcome:
            return diff_summary(self.diff)
        return f"{diff_summary(self.diff)} (rewrite {self.shown:,} of {len(self.outcome.rewrites):,})"

    def graph_after(self, rewrites: int) -> Graph:
        """The graph once the step's first `rewrites` rewrites are made."""
        return self.outcome.graph_after(rewrites) if self.outcome else self.graph

    def show(self, count: int) -> None:
        """Grow to the first `count` rewrites."""
        assert self.outcome is not None
        rewrites = self.outcome.rewrites
        if count >= len(rewrites):
            self.graph = self.outcome.graph
        else:
            start = self.graph if self.shown else self.outcome.start
            self.graph = replay(start, rewrites[self.shown : count])
        self.shown, self.found = count, None

    def line(self) -> list["Step"]:
        """The steps from the loaded graph to this one."""
        steps = [self]
        while (parent := steps[-1].parent) is not None:
            steps.append(parent)
        return steps[::-1]
