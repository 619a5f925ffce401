"""Steps and their diffs, as users see them."""

import weakref
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from explorer.api.elements import Immutable, Node, Value, node_of
from explorer.api.graph import Graph
from explorer.ir import diff, graph, records, text
from explorer.passes.journal import Declined, Rewrite
from explorer.session.dumps.step import DumpStep
from explorer.session.matching.changes import Change, list_changes
from explorer.session.patterns import ChangePattern, find_patterns, pattern_lines
from explorer.session.saving import descent_of
from explorer.session.step import Step as Point
from explorer.support.errors import ModelError

UNREAD = "not read yet"

_REPR_LINES = 40
_PRINTED_PATTERNS = 12


class Patterns(list[ChangePattern]):
    """Each has a `title`, a `count`, a `reason` and its `instances`. It prints one a line."""

    def __repr__(self) -> str:
        return "\n".join(pattern_lines(self)) or "no change"


def _with_patterns(heading: str, patterns: Sequence[ChangePattern]) -> str:
    return "\n  ".join([heading, *pattern_lines(patterns, _PRINTED_PATTERNS)])


class Diff(Immutable):
    """What differs between two steps. False when nothing does."""

    def __init__(self, ir: diff.Diff) -> None:
        self.ir = ir

    @cached_property
    def added(self) -> list[Node]:
        """A node that comes or goes with bodies stands for the nodes in them."""
        return _outermost(self.ir.after, self.ir.added)

    @cached_property
    def removed(self) -> list[Node]:
        """The nodes that only the earlier step has."""
        return _outermost(self.ir.before, self.ir.removed)

    @cached_property
    def changed(self) -> list[tuple[Node, Node]]:
        """Before and after, for nodes whose attributes, inputs or weights differ."""
        return [(node_of(self.ir.before, key), node_of(self.ir.after, key)) for key in self.ir.changed]

    @cached_property
    def retyped(self) -> list[tuple[Value, Value]]:
        """Before and after, for values whose type or shape differs."""
        return [(Value(self.ir.before, key), Value(self.ir.after, key)) for key in self.ir.retyped]

    @property
    def changes(self) -> list[Change]:
        """Each difference, with its kind: added, removed, rewired, attribute, weight, type and so on."""
        return list_changes(self.ir)

    @cached_property
    def patterns(self) -> Patterns:
        """The differences grouped by which ops became which, the commonest first."""
        return Patterns(find_patterns(self.ir))

    def __bool__(self) -> bool:
        return bool(self.ir)

    def __str__(self) -> str:
        return text.diff_text(self.ir)

    def __repr__(self) -> str:
        summary = _with_patterns(text.diff_summary(self.ir), self.patterns)
        return f"{summary}\n{text.diff_text(self.ir, _REPR_LINES)}" if self else summary


def _outermost(owner: graph.Graph, keys: Sequence[records.NodeId]) -> list[Node]:
    return [node_of(owner, key) for key in diff.outermost(owner, keys)]


class Step(Immutable):
    """The graph after one pass, and what the pass did."""

    def __init__(self, ir: Point) -> None:
        self._whole = ir
        self._graph: Callable[[], Graph | None] = lambda: None

    @property
    def ir(self) -> Point:
        """While the session stands inside the step, it has only the rewrites made so far."""
        return self._whole.part or self._whole

    @property
    def name(self) -> str:
        """That of the pass, or of the model in a comparison."""
        return self.ir.name

    @property
    def graph(self) -> Graph:
        """What the pass made."""
        now, graph = self.ir.graph, self._graph()
        self._check_readable()
        if graph is None or graph.ir is not now:  # The step may have grown or shrunk by a rewrite.
            graph = Graph(now, _descent=descent_of(self.ir))
            # A long log would fill the memory if its steps held their graphs.
            self._graph = weakref.ref(graph) if isinstance(self.ir, DumpStep) else lambda: graph
        return graph

    @property
    def diff(self) -> Diff:
        """Against the step before."""
        found = self.ir.diff
        self._check_readable()
        return Diff(found)

    @property
    def seconds(self) -> float:
        """How long the pass took."""
        return self.ir.seconds

    @property
    def rewrites(self) -> Sequence[Rewrite]:
        """Each with its `reason`, `source` line, and the nodes `added`, `removed` and `changed`."""
        return list(self.ir.rewrites)

    @property
    def patterns(self) -> Patterns:
        """Its rewrites grouped by which ops became which and why, the commonest first."""
        return Patterns(self.ir.patterns)

    @property
    def declined(self) -> Sequence[Declined]:
        """Rewrites that nearly matched, each with its `node` and `reason`."""
        return self.ir.declined

    @property
    def output(self) -> str:
        """What the pass printed."""
        return "".join(f"{line.text}\n" for line in self.ir.printed)

    @property
    def skipped(self) -> str | None:
        """Why the pass did not run, if it did not."""
        return self.ir.skipped

    @property
    def verdict(self) -> str | None:
        """What the last `verify()` found for this step."""
        return self.ir.verdict

    def __repr__(self) -> str:
        name = self.name + (f" on {self.ir.scope}" if self.ir.scope else "")
        return f"{name}: {self.ir.known_summary or UNREAD}" + (f" ({self.ir.note})" if self.ir.note else "")

    def __str__(self) -> str:
        patterns = self.ir.patterns  # After which the summary is known.
        return _with_patterns(repr(self), patterns)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """As a cell's last line it shows its patterns. In a list it takes one line."""
        return {"text/plain": str(self)}

    def _check_readable(self) -> None:
        if self.ir.error is not None:
            raise ModelError(f"the dump after {self.name} cannot be read: {self.ir.error}")


class Origin(NamedTuple):
    """Where a node came from."""

    step: Step
    rewrite: Rewrite | None  # None for a node of the loaded graph.

    def __repr__(self) -> str:
        return f"{self.step.name}: {self.rewrite}" if self.rewrite else "in the loaded graph"
