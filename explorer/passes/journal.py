"""Editing a draft in recorded, all-or-nothing rewrites. `Editor` builds on this."""

import sys
from collections.abc import Callable, Sequence
from types import TracebackType
from typing import Any, NamedTuple

from explorer.ir.draft import Draft
from explorer.ir.facts import Fact
from explorer.ir.graph import Graph
from explorer.ir.records import Block, BlockId, Header, Node, NodeId, Value, ValueId
from explorer.passes.record import Declined, Edit, Place, Rewrite, Source, put


class Decline(Exception):
    """Raised inside a rewrite to take its edits back and record why."""


class _OpenRewrite(NamedTuple):
    reason: str
    matched: list[Node]
    source: Source
    prune: bool


class Journal:
    def __init__(self, start: Graph, tick: Callable[[int], None] | None = None) -> None:
        """`tick` hears the number of rewrites so far, and may raise to stop the pass."""
        self.start = start
        self.graph = Draft(start)
        self.rewrites: list[Rewrite] = []
        self.declined: list[Declined] = []
        self.at: Node | None = None  # The node being looked at, for error messages.
        self._tick = tick
        self._edits: list[Edit] = []
        self._open: _OpenRewrite | None = None

    def rewrite(
        self, reason: str, *matched: Node, source: Source | None = None, prune: bool = True
    ) -> "Journal":
        """`with rewriter.rewrite(why, *nodes):` groups edits into one step that a user can watch.

        With `prune`, whatever loses its last reader goes too.
        """
        assert self._open is None, "rewrites do not nest"
        self._open = _OpenRewrite(reason, list(matched), source or _caller(), prune)
        if matched:
            self.at = matched[0]
        return self

    def also_matched(self, node: Node) -> None:
        assert self._open is not None
        self._open.matched.append(node)

    @property
    def matched(self) -> Sequence[Node]:
        """The nodes of the open rewrite."""
        return () if self._open is None else self._open.matched

    def decline(self, node: Node | None, reason: str) -> None:
        """Say why a node that nearly matched was left alone."""
        self.declined.append(Declined(node, reason, _caller()))

    def __enter__(self) -> None:
        pass

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> bool:
        assert self._open is not None
        reason, matched, source, prune = self._open
        if isinstance(error, Decline):
            for place, key, old, _ in reversed(self._edits):
                put(self.graph, place, key, old)
            if matched and error.args:
                self.declined.append(Declined(matched[0], str(error), source))
        elif error is None and self._edits:
            if prune:
                self._prune()
            self.rewrites.append(Rewrite(reason, tuple([n.id for n in matched]), source, tuple(self._edits)))
        self._open, self._edits = None, []
        if self._tick is not None and error is None:
            self._tick(len(self.rewrites))
        return isinstance(error, Decline)

    def put_node(self, key: NodeId, node: Node | None) -> None:
        self._log("node", key, self.graph.nodes.get(key), node)
        self.graph.put_node(key, node)

    def put_value(self, key: ValueId, value: Value | None) -> None:
        if value is None and key in self.graph.facts:
            self.put_fact(key, None)
        self._log("value", key, self.graph.values.get(key), value)
        self.graph.put_value(key, value)

    def put_fact(self, key: ValueId, fact: Fact | None) -> None:
        self._log("fact", key, self.graph.facts.get(key), fact)
        self.graph.put_fact(key, fact)

    def put_block(self, key: BlockId, block: Block | None) -> None:
        self._log("block", key, self.graph.blocks.get(key), block)
        self.graph.put_block(key, block)

    def put_header(self, header: Header) -> None:
        self._log("header", 0, self.graph.header, header)
        self.graph.header = header

    def adopt(self, made: Rewrite) -> None:
        """Repeat a rewrite that another journal recorded on the same graph."""
        matched = filter(None, map(self.graph.nodes.get, made.matched))
        with self.rewrite(made.reason, *matched, source=made.source, prune=False):
            for place, key, _, record in made.edits:
                put(self.graph, place, key, record)
            self._edits += made.edits

    def take_back(self, kept: int, declined: int) -> None:
        """Undo all rewrites but the first `kept`, and forget all near misses but the first `declined`."""
        for made in reversed(self.rewrites[kept:]):
            for place, key, old, _ in reversed(made.edits):
                put(self.graph, place, key, old)
        del self.rewrites[kept:], self.declined[declined:]

    def _log(self, place: Place, key: int, old: Any, new: Any) -> None:
        assert self._open is not None, "edit inside `with rewriter.rewrite(...)`"
        self._edits.append((place, key, old, new))

    def _prune(self) -> None:
        """Remove what the open rewrite has left without a reader."""
        raise NotImplementedError


def _caller() -> Source:
    frame = sys._getframe(2)
    return Source(frame.f_code.co_filename, frame.f_lineno)
