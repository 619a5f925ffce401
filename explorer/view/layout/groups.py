"""The tree of groups. A group is divided only when someone looks inside it."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from operator import or_
from typing import Literal, TypeAlias

from explorer.ir.records import MAIN, BlockId, ValueId
from explorer.view.layout.outline import Outline
from explorer.view.layout.partition import Needs, acyclic_runs, dissolve_small, narrow_cuts, quotient, within
from explorer.view.layout.scopes import shared_scope
from explorer.view.layout.wiring import Item, Sides

Child: TypeAlias = "Group | Item"
Signal: TypeAlias = tuple[Item, ValueId]  # A value with its source: a union can hold two sources of one.

OUTSIDE = -1  # In place of a child's index: beyond the group's border.
MOST_BOXES = 120
_MOST_TERMINALS = 24
_SMALLEST_STACK = 3
_SMALLEST_FRAGMENT = 3
_SMALLEST_GLUE = 5
_GLUE_SHARE = 4  # Loose ops are glue when the group holds this many times as many nodes.
_NUMBERED = re.compile(r"(.*?)[._]?\d+")


@dataclass(eq=False)
class Group:
    outline: Outline
    kind: Literal["block", "node", "scope", "stack", "part"]
    title: str
    members: list[Item]  # In dataflow order; all of one block, except in a node with several bodies.
    depth: int = 0  # How many levels of its members' scopes it stands for.
    given: list[Child] | None = None  # The children of a stack or part.
    blocks: tuple[BlockId, ...] = ()  # Those open around it, so that a recursive function ends.
    node: Item | None = None  # The node whose inside it is.
    key: str = ""  # Its path from the root; the same in every step that has the group.
    parent: "Group | None" = field(default=None, repr=False)
    exports: dict[Signal, Sides] = field(default_factory=dict)  # What is read beyond its border.
    # Where each signal that crosses its border comes from or goes to, across its parent's scene.
    bearings: dict[Signal, int] | None = None

    @classmethod
    def root(cls, outline: Outline) -> "Group":
        return cls(outline, "block", outline.after.header.title, outline.wiring.members[MAIN], blocks=(MAIN,))

    def find(self, key: str) -> "Group | None":
        """From the root: the group with this key."""
        group, path = self, ""
        for name in key.split("/")[1:]:
            path += f"/{name}"
            if path not in group.subgroups:
                return None
            group = group.subgroups[path]
        return group

    @property
    def outer_items(self) -> list[Item]:
        """What it stands for among its siblings."""
        return self.members if self.node is None else [self.node]

    @cached_property
    def children(self) -> list[Child]:
        """In dataflow order."""
        children = self._divide() if self.given is None else self.given
        taken: dict[str, int] = {}
        for child in children:
            if isinstance(child, Group):
                name = child._key_name()
                taken[name] = taken.get(name, 0) + 1
                child.parent = self
                child.key = f"{self.key}/{name}" + (f"~{taken[name]}" if taken[name] > 1 else "")
        return children

    def _key_name(self) -> str:
        if self.kind == "node":
            return f"@{self.node}"
        return "#" if self.kind == "part" else self.title.replace("/", "\\") + "*" * (self.kind == "stack")

    @cached_property
    def flows(self) -> dict[Signal, tuple[int, dict[int, Sides]]]:
        """For each signal that passes between children or over the border: its source and its readers."""
        owner, links = _owners(self.children), self.outline.wiring.links
        flows: dict[Signal, tuple[int, dict[int, Sides]]] = {}
        for item, reader in owner.items():
            for source, value, sides in links[item]:
                start = owner.get(source, OUTSIDE)
                if start != reader or source == item:
                    readers = flows.setdefault((source, value), (start, {}))[1]
                    readers[reader] = readers.get(reader, 0) | sides
        for signal, sides in self.exports.items():
            flows.setdefault(signal, (owner[signal[0]], {}))[1][OUTSIDE] = sides
        return flows

    @cached_property
    def subgroups(self) -> dict[str, "Group"]:
        """By key. Asking for them tells each what it exports."""
        groups = {at: child for at, child in enumerate(self.children) if isinstance(child, Group)}
        for signal, (start, readers) in self.flows.items() if groups else ():
            if start in groups and groups[start].node is None:
                groups[start].exports[signal] = reduce(or_, readers.values())
        return {group.key: group for group in groups.values()}

    def _divide(self) -> list[Child]:
        if self.kind != "scope":
            self.outline.assign_scopes(self.members)
        return self._in_parts(self._glue_gathered(self._stacked(self._by_scope())))

    def _needs(self, children: Sequence[Child]) -> Needs:
        """What each child reads of earlier ones. A link from a later one closes a loop, and is left out."""
        owner, links = _owners(children), self.outline.wiring.links
        needs: list[list[int]] = [[] for _ in children]
        for item, reader in owner.items():
            for source, _, _ in links[item]:
                if (start := owner.get(source, reader)) < reader:
                    needs[reader].append(start)
        return needs

    def _runs(self, children: Sequence[Child], labels: Sequence[Hashable]) -> list[list[int]]:
        return acyclic_runs(labels, lambda: self._needs(children))

    def _by_scope(self) -> list[Child]:
        members, depth = self.members, self.depth
        scopes = [self.outline.scopes[item] for item in members]
        if max(map(len, scopes), default=0) <= depth:
            return list(map(self._leaf, members))
        labels = [scope[depth] if len(scope) > depth else index for index, scope in enumerate(scopes)]
        runs = self._runs(members, labels)
        pieces = Counter([labels[run[0]] for run in runs])
        children: list[Child] = []
        for run in runs:
            items = [members[index] for index in run]
            if len(run) == 1 or (len(run) < _SMALLEST_FRAGMENT and pieces[labels[run[0]]] > 1):
                children += map(self._leaf, items)
            else:
                scope = shared_scope({scopes[index] for index in run})
                title = "/".join(scope[depth:])
                children.append(Group(self.outline, "scope", title, items, len(scope), blocks=self.blocks))
        return children

    def _leaf(self, item: Item) -> Child:
        outline = self.outline
        inner = outline.inner_blocks.get(item)
        if inner is None or any(block in self.blocks for block in inner.values()):
            return item
        bodies = [
            Group(outline, "block", name, outline.wiring.members[block], blocks=(*self.blocks, block))
            for name, block in inner.items()
        ]
        members = [member for body in bodies for member in body.members]
        given: list[Child] | None = [*bodies] if len(bodies) > 1 else None
        return Group(outline, "node", outline.nodes[item].op, members, 0, given, bodies[0].blocks, item)

    def _stacked(self, children: list[Child]) -> list[Child]:
        """Gather layers.0, layers.1 and so on, unless they are all that there is."""
        stems = {
            at: stem
            for at, child in enumerate(children)
            if isinstance(child, Group) and (stem := _stem(child))
        }
        if not stems or not _SMALLEST_STACK <= max(Counter(stems.values()).values()) < len(children):
            return children
        runs = self._runs(children, [stems.get(index, index) for index in range(len(children))])
        return [
            self._gathered("stack", stems.get(run[0], ""), [children[index] for index in run])
            for run in dissolve_small(runs, _SMALLEST_STACK)
        ]

    def _glue_gathered(self, children: list[Child]) -> list[Child]:
        """Gather the loose ops between large groups, which would otherwise push those out of sight."""
        if len(self.members) < MOST_BOXES:
            return children
        loose = {at for at, child in enumerate(children) if not isinstance(child, Group)}
        loose -= set(self._terminals(children))
        if not _SMALLEST_GLUE <= len(loose) <= len(self.members) / _GLUE_SHARE:
            return children
        needs = self._needs(children)
        groups_below = [0] * len(children)
        for index in reversed(range(len(children))):
            below = groups_below[index] + isinstance(children[index], Group)
            for needed in needs[index]:
                groups_below[needed] = max(groups_below[needed], below)
        labels = [str(below) if index in loose else index for index, below in enumerate(groups_below)]
        runs = dissolve_small(acyclic_runs(labels, lambda: needs), _SMALLEST_GLUE)
        return [self._gathered("part", "", [children[index] for index in run]) for run in runs]

    def _gathered(self, kind: Literal["stack", "part"], title: str, children: list[Child]) -> Child:
        return children[0] if len(children) == 1 else self._holding(kind, title, self._in_parts(children))

    def _in_parts(self, children: list[Child]) -> list[Child]:
        """If they are too many for one scene. The first inputs and outputs stay outside the parts."""
        if len(children) <= MOST_BOXES:
            return children
        needs = [sorted(set(needed)) for needed in self._needs(children)]
        kept = set(self._terminals(children)[:_MOST_TERMINALS])
        first = [children[index] for index in sorted(kept) if not needs[index]]
        last = [children[index] for index in sorted(kept) if needs[index]]
        rest = [index for index in range(len(children)) if index not in kept]
        children, needs = [children[index] for index in rest], within(rest, needs)
        while True:
            runs = narrow_cuts(needs)
            children = [self._holding("part", "", [children[index] for index in run]) for run in runs]
            if len(children) <= MOST_BOXES // 2:
                return [*first, *children, *last]
            needs = quotient(runs, needs)

    def _terminals(self, children: list[Child]) -> list[int]:
        return [at for at, child in enumerate(children) if child in self.outline.terminals]

    def _holding(self, kind: Literal["stack", "part"], title: str, given: list[Child]) -> "Group":
        return Group(self.outline, kind, title, list(_owners(given)), self.depth, given, self.blocks)

    def units(self) -> list[Child]:
        """The children of a stack or part, looking through the parts inside it."""
        found: list[Child] = []
        for child in self.given or ():
            found += child.units() if isinstance(child, Group) and child.kind == "part" else [child]
        return found


def values_of(signals: Sequence[Signal]) -> list[ValueId]:
    return [signals[0][1]] if len(signals) == 1 else list(dict.fromkeys(value for _, value in signals))


def _owners(children: Sequence[Child]) -> dict[Item, int]:
    """For each item, the index of the child that is it or holds it."""
    return {
        item: index
        for index, child in enumerate(children)
        for item in (child.outer_items if isinstance(child, Group) else (child,))
    }


def _stem(group: Group) -> str | None:
    match = _NUMBERED.fullmatch(group.title) if group.kind == "scope" else None
    return match and (match[1] or "blocks")
