"""One point in a history."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from explorer.ir.diff import Diff, diff_graphs
from explorer.ir.graph import Graph
from explorer.ir.records import NodeId
from explorer.ir.text import counted, diff_summary
from explorer.passes.base import Pass
from explorer.passes.journal import Declined, Rewrite, replay, rewind
from explorer.passes.pipeline import Plan
from explorer.passes.printing import Printed
from explorer.passes.running import Outcome
from explorer.session.matching.changes import move_text
from explorer.session.measurements import Measurement
from explorer.session.patterns import ChangePattern, find_patterns

if TYPE_CHECKING:
    from explorer.session.verification.report import StepVerdict


class NodeChanges(NamedTuple):
    added: Sequence[NodeId]
    changed: Sequence[NodeId]
    removed: Sequence[NodeId]
    moves: Mapping[NodeId, str]  # Out of what and into what, for those that are now in another block.

    @classmethod
    def of(cls, diff: Diff) -> "NodeChanges":
        return cls(diff.added, diff.changed, diff.removed, {key: move_text(diff, key) for key in diff.moved})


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
    scope: str = ""  # What another tool's pass ran on, or was part of.
    found: "StepVerdict | None" = None  # By the last verification.
    user_passes: tuple[Pass, ...] = ()  # Those that it ran, as they were defined then.
    # If single rewrites alone have made it, the plan that it began with. Undoing them all withdraws it.
    begun_with: Plan | None = field(default=None, init=False)
    # While the user looks inside a step, a copy with fewer rewrites stands in for it. Each names the other.
    part: "Step | None" = field(default=None, init=False)
    whole: "Step | None" = field(default=None, init=False)
    _diff: Diff | None = None
    _patterns: tuple[Diff, list[ChangePattern]] | None = None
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
    def before(self) -> Graph:
        """What it is compared with. An edit's result is inferred, so it is held against an inferred graph."""
        if self.outcome and self.applied and self.applied.is_edit:
            return self.outcome.start
        return (self.parent or self).graph

    @property
    def diff(self) -> Diff:
        if self._diff is None or self._diff.after is not self.graph:
            self._diff = diff_graphs(self.before, self.graph)
        return self._diff

    @property
    def node_changes(self) -> NodeChanges:
        return NodeChanges.of(self.diff)

    @property
    def error(self) -> str | None:
        """Why its own graph cannot be had, once that is known. Another step's then stands in."""
        return None

    @property
    def rewrites(self) -> Sequence[Rewrite]:
        return self.outcome.rewrites[: self.shown] if self.outcome else ()

    @property
    def patterns(self) -> list[ChangePattern]:
        if self._patterns is None or self._patterns[0] is not self.diff:
            has_journal = self.outcome is not None and self.outcome.recorded is not None
            self._patterns = self.diff, find_patterns(self.diff, self.rewrites if has_journal else None)
        return self._patterns[1]

    @property
    def declined(self) -> Sequence[Declined]:
        return self.outcome.declined if self.outcome else ()

    @property
    def printed(self) -> Sequence[Printed]:
        return self.outcome.printed if self.outcome else ()

    @property
    def is_idle(self) -> bool:
        return self.parent is not None and not (self.diff or self.note or self.shown)

    @property
    def is_worth_a_look(self) -> bool:
        """Whether it did or said anything. That a user's own pass did nothing is news too."""
        applied = self.applied
        is_own = applied is not None and applied.enabled and not applied.built_in
        is_configured = applied is not None and applied.options.get("path") is not None and not self.skipped
        return bool(self.diff or self.note or self.shown or self.printed or is_own or is_configured)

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
            return "; ".join([diff_summary(self.diff), *self._left_to_do()])
        return f"{diff_summary(self.diff)} (rewrite {self.shown:,} of {len(self.outcome.rewrites):,})"

    def _left_to_do(self) -> list[str]:
        """After an edit: the conflicts that it has brought about, and the nodes that it could not mend."""
        if not (self.applied and self.applied.is_edit):
            return []
        known = {each.node for each in self.before.problems}
        new = {each.node for each in self.graph.problems if each.kind == "conflict"} - known
        conflicts = [counted(len(new), "conflict")] if new else []
        return conflicts + ([f"{len(self.declined):,} declined"] if self.declined else [])

    @property
    def known_summary(self) -> str:
        """For lists of steps. It is empty if a dump would have to be parsed for it."""
        return self.summary

    def graph_after(self, rewrites: int) -> Graph:
        """The graph once the step's first `rewrites` rewrites are made."""
        return self.outcome.graph_after(rewrites) if self.outcome else self.graph

    def show(self, count: int) -> None:
        """Grow or shrink to the first `count` rewrites, from wherever is nearest."""
        assert self.outcome is not None
        rewrites, start = self.outcome.rewrites, self.outcome.start
        # The last graph has been inferred as well, which no rewrite records.
        shown = self.shown if self.shown and self.shown < len(rewrites) else 0
        if count >= len(rewrites):
            self.graph = self.outcome.graph
        elif 0 < shown <= count:
            self.graph = replay(self.graph, rewrites[shown:count])
        elif 0 < shown - count < count:
            self.graph = rewind(self.graph, rewrites[count:shown], start)
        else:
            self.graph = replay(start, rewrites[:count])
        self.shown, self.found = count, None

    def leave_part(self) -> None:
        if self.part is not None:
            self.part.whole = None
            self.part = None

    @contextmanager
    def seen_whole(self) -> Iterator[None]:
        """For whoever walks the branch: the step after a part did not start from that part."""
        part, self.part = self.part, None
        try:
            yield
        finally:
            self.part = part

    def line(self) -> list["Step"]:
        """The steps from the loaded graph to this one."""
        steps = [self]
        while (parent := steps[-1].parent) is not None:
            steps.append(parent)
        return steps[::-1]
