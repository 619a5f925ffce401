"""A step whose graph is a dump."""

from collections.abc import Sequence
from functools import cached_property

from explorer.ir.diff import Diff
from explorer.ir.graph import Graph
from explorer.passes.pipeline import Plan
from explorer.passes.printing import Printed
from explorer.plugins.dumps import Dump
from explorer.session.dumps.chain import Chain
from explorer.session.patterns import ChangePattern
from explorer.session.step import NodeChanges, Step

_MOST_LINES = 200


class DumpStep(Step):
    """Its graph and diff are made when asked for, and are the chain's to keep."""

    def __init__(self, chain: Chain, index: int, dump: Dump, parent: Step | None) -> None:
        self.name, self.scope, self.parent, self.plan = dump.name, dump.scope, parent, Plan()
        self.index, self.chain, self._dump, self._note = index, chain, dump, dump.note
        self._measurements = {}

    @property
    def graph(self) -> Graph:  # type: ignore[override]
        return self.chain.graph(self.index)

    @property
    def diff(self) -> Diff:
        return self.chain.diff(self.index)

    @property
    def patterns(self) -> list[ChangePattern]:
        return self.chain.patterns(self.index)

    @property
    def node_changes(self) -> NodeChanges:
        return self.chain.node_changes(self.index) if self.index else NodeChanges((), (), (), {})

    @property
    def error(self) -> str | None:
        return self.chain.parsed.errors.get(self.index)

    @property
    def note(self) -> str | None:
        is_after_gap = not self.error and self.index - 1 in self.chain.parsed.errors
        gap = "the dump before it cannot be read, so this also shows what that pass did" * is_after_gap
        return "; ".join(filter(None, dict.fromkeys([self._note, self.error, gap]))) or None

    @note.setter
    def note(self, note: str | None) -> None:
        self._note = note or ""

    @property
    def summary(self) -> str:
        if self.index:
            self.chain.link(self.index)
        return self.known_summary

    @property
    def known_summary(self) -> str:
        if self.error:
            return "cannot be read"
        if not self.index:
            return self._size
        link = self.chain.links.get(self.index)
        return "" if link is None else "no op changed" if link.is_idle else link.summary

    @property
    def is_idle(self) -> bool:
        return False

    @property
    def is_worth_a_look(self) -> bool:
        return True

    @property
    def printed(self) -> Sequence[Printed]:
        link = self.chain.links.get(self.index)
        return self._differing_lines if link and link.is_idle and not self.error else ()

    @cached_property
    def _size(self) -> str:
        return super().summary

    @cached_property
    def _differing_lines(self) -> list[Printed]:
        return [Printed(line, None) for line in self._dump.differing_lines()[:_MOST_LINES]]
