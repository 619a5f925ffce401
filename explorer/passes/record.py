"""The record of what a pass did, from which any point within it can be rebuilt."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, Literal, NamedTuple

from explorer.ir.draft import Draft
from explorer.ir.graph import Graph
from explorer.ir.records import Node, NodeId

Place = Literal["node", "value", "fact", "block", "header"]
Edit = tuple[Place, int, Any, Any]  # Where, id, the record before and after; None where there is none.


class Source(NamedTuple):
    """Where a rule is written."""

    file: str
    line: int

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
