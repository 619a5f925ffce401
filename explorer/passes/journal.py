"""The record of what a pass did, from which any point within it can be rebuilt."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, Literal, NamedTuple

from explorer.ir.draft import Draft
from explorer.ir.facts import Fact
from explorer.ir.graph import Graph
from explorer.ir.records import Block, BlockId, Header, Node, NodeId, Value, ValueId
from explorer.support.errors import Decline as Decline

Place = Literal["node", "value", "fact", "block", "header"]
Edit = tuple[Place, int, Any, Any]  # Where, id, the record before and after; None where there is none.


class Source(NamedTuple):
    """Where a rule is written."""

    file: str
    line: int

    @classmethod
    def of_caller(cls) -> "Source":
        frame = sys._getframe(2)
        return cls(frame.f_code.co_filename, frame.f_lineno)

    def __str__(self) -> str:
        """No folders: reports and pages get shared. IPython names a cell's file by a number."""
        name = PurePath(self.file).name
        is_cell = name.removesuffix(".py").isdigit() or name.startswith("<")
        return f"a cell, line {self.line}" if is_cell else f"{name}:{self.line}"


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Rewrite:
    reason: str
    matched: tuple[NodeId, ...]
    source: Source
    edits: tuple[Edit, ...]

    def node_changes(self) -> dict[NodeId, tuple[Node | None, Node | None]]:
        """Each touched node before and after."""
        changes: dict[NodeId, tuple[Node | None, Node | None]] = {}
        for place, key, old, new in self.edits:
            if place == "node":
                changes[key] = changes[key][0] if key in changes else old, new
        return changes

    @property
    def added(self) -> list[Node]:
        return [new for old, new in self.node_changes().values() if new and not old]

    @property
    def removed(self) -> list[Node]:
        return [old for old, new in self.node_changes().values() if old and not new]

    @property
    def changed(self) -> list[Node]:
        return [new for old, new in self.node_changes().values() if old and new]

    def __repr__(self) -> str:
        parts = [f"− {node.label}" for node in self.removed] + [f"+ {node.label}" for node in self.added]
        return f"{self.reason} ({', '.join(parts)})" if parts else self.reason


class Declined(NamedTuple):
    """A rewrite that nearly matched."""

    node: Node | None  # None where the reason concerns no one node.
    reason: str
    source: Source

    def __repr__(self) -> str:
        return f"{self.node.label}: {self.reason}" if self.node else self.reason


class Journal:
    """A draft whose edits are recorded, in all-or-nothing rewrites."""

    def __init__(self, start: Graph) -> None:
        self.start = start
        self.graph = Draft(start)
        self.rewrites: list[Rewrite] = []
        self.declined: list[Declined] = []
        self._edits: list[Edit] | None = None  # Those of the open rewrite.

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

    def decline(self, node: Node | None, reason: str) -> None:
        """Say why a node that nearly matched was left alone."""
        self.declined.append(Declined(node, reason, Source.of_caller()))

    def take_back(self, kept: int, declined: int) -> None:
        """Undo all rewrites but the first `kept`, and forget all near misses but the first `declined`."""
        for made in reversed(self.rewrites[kept:]):
            self._undo(made.edits)
        del self.rewrites[kept:], self.declined[declined:]

    def _undo(self, edits: Sequence[Edit]) -> None:
        for place, key, old, _ in reversed(edits):
            put(self.graph, place, key, old)

    def _log(self, place: Place, key: int, old: Any, new: Any) -> None:
        assert self._edits is not None, "edit inside `with rewriter.rewrite(...)`"
        self._edits.append((place, key, old, new))


def put(draft: Draft, place: Place, key: int, record: Any) -> None:
    if place == "header":
        draft.header = record
    else:
        getattr(draft, f"put_{place}")(key, record)


def replay(start: Graph, rewrites: Iterable[Rewrite]) -> Graph:
    draft = Draft(start)
    for rewrite in rewrites:
        for place, key, _, record in rewrite.edits:
            put(draft, place, key, record)
    return draft.freeze()


def rewind(end: Graph, rewrites: Sequence[Rewrite], start: Graph) -> Graph:
    """Take back the last rewrites that `replay` made on the way from `start` to `end`."""
    draft = Draft(end)
    draft.problems = start.problems  # Those of removed nodes return with them.
    for rewrite in reversed(rewrites):
        for place, key, record, _ in reversed(rewrite.edits):
            put(draft, place, key, record)
    return draft.freeze()
