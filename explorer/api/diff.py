"""Diffs as users see them."""

from collections.abc import Sequence
from functools import cached_property

from explorer.api.elements import Immutable, Node, Value, node_of
from explorer.ir import diff, graph, records, text
from explorer.session.matching.changes import Change, list_changes

_REPR_LINES = 40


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
        return _outermost(self.ir.before, self.ir.removed)

    @cached_property
    def changed(self) -> list[tuple[Node, Node]]:
        """Before and after, for nodes whose attributes, inputs or weights differ."""
        return [(node_of(self.ir.before, key), node_of(self.ir.after, key)) for key in self.ir.changed]

    @cached_property
    def retyped(self) -> list[tuple[Value, Value]]:
        return [(Value(self.ir.before, key), Value(self.ir.after, key)) for key in self.ir.retyped]

    @property
    def changes(self) -> list[Change]:
        """Each difference, with its kind: added, removed, rewired, attribute, weight, type and so on."""
        return list_changes(self.ir)

    def __bool__(self) -> bool:
        return bool(self.ir)

    def __str__(self) -> str:
        return text.diff_text(self.ir)

    def __repr__(self) -> str:
        return (
            f"{text.diff_summary(self.ir)}\n{text.diff_text(self.ir, _REPR_LINES)}" if self else "no change"
        )


def _outermost(owner: graph.Graph, keys: Sequence[records.NodeId]) -> list[Node]:
    return [node_of(owner, key) for key in diff.outermost(owner, keys)]
