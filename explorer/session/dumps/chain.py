"""Giving dumps ids in one lineage, in whatever order they are asked for.

Two neighbours are linked when the diff between them is first needed. A link comes from the two dumps alone,
so a step's diff is the same by whichever way it is reached. Linked dumps make a run, along which a node
keeps its id. A dump far from any run takes what ids it can from the one in focus, so that the selection
follows a jump. When two runs meet, one is numbered anew. Only links and ids are kept for good, and a graph
that was dropped is rebuilt from them without matching.
"""

import threading
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from pathlib import Path
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np

from explorer.ir.diff import Diff, diff_graphs
from explorer.ir.graph import Graph, GraphReader
from explorer.ir.records import NodeId, Problem
from explorer.ir.table import Table
from explorer.ir.text import diff_summary
from explorer.session.dumps.numbering import NONE, Column, IdMap, carried, identity, inverse, link_of
from explorer.session.dumps.parsing import ParsedDumps
from explorer.session.matching import find_match, renumbered
from explorer.session.matching.renumber import Renumbering
from explorer.session.patterns import ChangePattern, find_patterns
from explorer.session.step import NodeChanges
from explorer.support.garbage_collection import collector_paused

_KEPT_GRAPHS = 8


@dataclass(frozen=True)
class Link:
    """What is remembered of the difference between a dump and the one before it."""

    partners: IdMap
    changed: Column = field(default_factory=lambda: np.zeros(0, np.int32))  # As the dump is parsed.
    moves: dict[int, str] = field(default_factory=dict)  # By the same ids.
    summary: str = ""
    is_idle: bool = False


@dataclass
class _Kept:
    graph: Graph
    diff: Diff | None = None
    patterns: list[ChangePattern] | None = None


class Chain:
    def __init__(self, readers: Sequence[Callable[[], Graph]], path: Path | None) -> None:
        """Every graph goes by `path`, or without one by the first graph's name."""
        self.parsed = ParsedDumps(readers)
        self.links: dict[int, Link] = {}
        self.focus = 0  # The dump that the session stands at, or has branched from.
        self.last = len(readers) - 1
        self.mark_last: Callable[[Graph], Problem] | None = None  # Given the last dump as it is parsed.
        first = self.parsed.graph(0)
        self._lineage, self._path, self._name = first.lineage, path, first.header.name
        self._lock = threading.RLock()
        self._ids = {0: identity(self.parsed.sizes(0))}
        self._kept: dict[int, _Kept] = {}  # The latest last.
        self._alive: WeakValueDictionary[int, Graph] = WeakValueDictionary()  # Those that anyone holds.
        self._given: WeakKeyDictionary[GraphReader, tuple[int, IdMap]] = WeakKeyDictionary()
        self._pinned: dict[int, Graph] = {}

    def graph(self, index: int) -> Graph:
        with self._lock, collector_paused():
            if index not in self._ids:
                self._number(index)
            return self._keep(index).graph

    def diff(self, index: int) -> Diff:
        with self._lock, collector_paused():
            if index:
                self.link(index)
            before, kept = self.graph(max(index - 1, 0)), self._keep(index)
            if kept.diff is None or kept.diff.before is not before:
                kept.diff, kept.patterns = diff_graphs(before, kept.graph), None
            return kept.diff

    def patterns(self, index: int) -> list[ChangePattern]:
        with self._lock:
            diff, kept = self.diff(index), self._keep(index)
            if kept.patterns is None:
                kept.patterns = find_patterns(diff)
            return kept.patterns

    def link(self, index: int) -> Link:
        """Match a dump with the one before it, if that has not been done."""
        with self._lock, collector_paused():
            if index not in self.links:
                if index not in self._ids and index - 1 not in self._ids:
                    self._number(index)
                self._join(index, self._match(index - 1, index))
            if not (link := self.links[index]).summary:
                diff = diff_graphs(self.graph(index - 1), self.graph(index))
                self._keep(index).diff = diff
                ids, moves = self._ids[index].nodes, NodeChanges.of(diff).moves
                changed = np.flatnonzero(np.isin(ids, diff.changed)).astype(np.int32)
                moves = {at: moves[key] for at in changed.tolist() if (key := int(ids[at])) in moves}
                self.links[index] = link = Link(link.partners, changed, moves, diff_summary(diff), not diff)
            return link

    def run(self, index: int) -> range:
        """The dumps that are linked to this one."""
        first = last = index
        while first in self.links:
            first -= 1
        while last + 1 in self.links:
            last += 1
        return range(first, last + 1)

    def is_alive(self, index: int) -> bool:
        return index in self._alive

    def has(self, index: int, node: NodeId) -> bool:
        with self._lock:
            return node in self._ids[index].nodes

    def partner(self, index: int, node: NodeId, neighbour: int) -> NodeId | None:
        """The node's id once the two are linked, if the neighbour has it too."""
        with self._lock:
            place = self._ids[index].nodes == node
            self.link(max(index, neighbour))
            now = self._ids[index].nodes[place].tolist()
            return next((each for each in now if self.has(neighbour, each)), None)

    def node_changes(self, index: int) -> NodeChanges:
        with self._lock:
            link, old, new = self.link(index), self._ids[index - 1].nodes, self._ids[index].nodes
            partners = link.partners.nodes
            added, removed = new[partners == NONE], np.delete(old, partners[partners != NONE])
            moves = {int(new[at]): text for at, text in link.moves.items()}
            return NodeChanges(added.tolist(), new[link.changed].tolist(), removed.tolist(), moves)

    def locate(self, graph: GraphReader, node: NodeId) -> tuple[int, NodeId] | None:
        """The dump that a graph was given out for, and the id that its node now has."""
        with self._lock:
            if graph not in self._given:
                return None
            index, ids = self._given[graph]
            return index, int(self._ids[index].nodes[ids.nodes == node][0])

    def pin(self, index: int) -> None:
        """Other graphs are to be made from this one, so its ids must never change."""
        with self._lock:
            for other in list(self._pinned)[:1]:  # Two runs that both keep their ids could never meet.
                between = range(other + 1, index + 1) if other < index else range(other, index, -1)
                for each in between:
                    self.link(each)
            self._pinned[index] = self.graph(index)

    def copy(self) -> "Chain":
        """It goes on by itself from the same graphs and ids."""
        with self._lock:
            twin = copy(self)
            for name in "links", "_ids", "_kept", "_alive", "_given", "_pinned":
                setattr(twin, name, getattr(self, name).copy())
            twin._lock = threading.RLock()
            return twin

    def _match(self, other: int, index: int) -> IdMap:
        sizes = self.parsed.sizes(index)
        if self.parsed.stand_in(other) == self.parsed.stand_in(index):
            return identity(sizes)
        return link_of(find_match(self.parsed.graph(other), self.parsed.graph(index)), sizes)

    def _number(self, index: int) -> None:
        if index - 1 in self._ids:
            self.link(index)
        elif index + 1 in self._ids:
            self.link(index + 1)
        else:
            self._ids[index] = carried(self._ids[self.focus], self._far_match(index), self._lineage)

    def _far_match(self, index: int) -> IdMap:
        """Much may have happened in between, so a node must have kept its name and types too."""
        link, old, new = self._match(self.focus, index), *map(self.parsed.graph, (self.focus, index))
        for node in new.nodes:
            if (key := int(link.nodes[node.id])) != NONE:
                was = old.nodes[key]
                if (was.name, *map(old.type, was.results)) != (node.name, *map(new.type, node.results)):
                    link.nodes[node.id] = NONE
        return link

    def _join(self, index: int, partners: IdMap) -> None:
        """Make one run of those on both sides of a new link."""
        earlier, later = self.run(index - 1), self.run(index)
        keeps_later = index - 1 not in self._ids or next(iter(self._pinned), self.focus) in later
        self.links[index] = Link(partners)
        if keeps_later and index in self._ids:
            for each in reversed(earlier):
                back = inverse(self.links[each + 1].partners, self.parsed.sizes(each))
                self._renumber(each, carried(self._ids[each + 1], back, self._lineage))
        else:
            for each in later:
                self._renumber(each, carried(self._ids[each - 1], self.links[each].partners, self._lineage))

    def _renumber(self, index: int, ids: IdMap) -> None:
        self._ids[index] = ids
        self._kept.pop(index, None)
        self._alive.pop(index, None)

    def _keep(self, index: int) -> _Kept:
        kept = self._kept.pop(index, None) or _Kept(self._alive.get(index) or self._build(index))
        self._kept[index] = kept
        if len(self._kept) > _KEPT_GRAPHS:
            del self._kept[next(each for each in self._kept if each not in (0, self.focus - 1, self.focus))]
        return kept

    def _build(self, index: int) -> Graph:
        parsed, ids = self.parsed.graph(index), self._ids[index]
        problems = [Problem("failure", error)] if (error := self.parsed.errors.get(index)) else []
        problems += [self.mark_last(parsed)] if self.mark_last and index == self.last else []
        header = parsed.header._replace(path=self._path, name=self._name)
        graph = replace(parsed, header=header, problems=(*problems, *parsed.problems))
        linked = (each for each in (index - 1, index + 1) if max(each, index) in self.links)
        if neighbour := next(filter(None, map(self._alive.get, linked)), None):
            graph = renumbered(neighbour, graph, ids.as_match())  # They share what is equal.
        elif graph.lineage is not self._lineage or self._given:
            empty = Graph(header, Table(), Table(), Table(), self._lineage)
            graph = Renumbering(empty, graph, ids.as_match(), lambda tensor: tensor, False).graph()
        self._alive[index], self._given[graph] = graph, (index, ids)
        return graph
