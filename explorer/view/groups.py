"""The tree of groups. A group is divided only when someone looks inside it."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, TypeAlias

from explorer.ir.records import MAIN, BlockId, ValueId
from explorer.view.outline import Outline
from explorer.view.partition import Needs, acyclic_runs, dissolve_small, narrow_cuts, quotient, within
from explorer.view.scopes import shared_scope
from explorer.view.wiring import BOTH, Item, Sides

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
    exports: dict[Signal, Sides] = field(default_factory=dict)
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
        taken: Counter[str] = Counter()
        for child in children:
            if isinstance(child, Group):
                name = {"part": "#", "stack": child.title + "*", "node": f"@{child.node}"}.get(child.kind)
                name = (name or child.title).replace("/", "\\")
                taken[name] += 1
                child.parent = self
                child.key = f"{self.key}/{name}" + (f"~{taken[name]}" if taken[name] > 1 else "")
        return children

    @cached_property
    def flows(self) -> dict[Signal, tuple[int, dict[int, Sides]]]:
        """For each signal that passes between children or over the border: its source and its readers."""
        owner: dict[Item, int] = {}
        for index, child in enumerate(self.children):
            owner.update(dict.fromkeys(_items(child), index))
        flows: dict[Signal, tuple[int, dict[int, Sides]]] = {}
        links = self.outline.wiring.links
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
        for signal, (start, readers) in self.flows.items():
            child = None if start == OUTSIDE else self.children[start]
            if isinstance(child, Group) and child.node is None:
                sides = set(readers.values())
                child.exports[signal] = sides.pop() if len(sides) == 1 else BOTH
        return {child.key: child for child in self.children if isinstance(child, Group)}

    def _divide(self) -> list[Child]:
        outline = self.outline
        if self.kind != "scope":
            outline.assign_scopes(self.members)
        children, needs = self._glue_gathered(*self._stacked(*self._by_scope()))
        return self._in_parts(children, needs) if len(children) > MOST_BOXES else children

    def _by_scope(self) -> tuple[list[Child], Needs]:
        members, depth, links = self.members, self.depth, self.outline.wiring.links
        place = {item: index for index, item in enumerate(members)}
        # A link from a later member closes a real cycle, which no grouping can remove.
        needs = [
            [at for link in links[item] if (at := place.get(link[0], index)) < index]
            for index, item in enumerate(members)
        ]
        scopes = [self.outline.scopes[item] for item in members]
        labels = [scope[depth] if len(scope) > depth else index for index, scope in enumerate(scopes)]
        whole = acyclic_runs(labels, needs)
        pieces = Counter(labels[run[0]] for run in whole)
        runs: list[list[int]] = []
        for run in whole:
            runs += dissolve_small([run], _SMALLEST_FRAGMENT) if pieces[labels[run[0]]] > 1 else [run]

        def child(run: list[int]) -> Child:
            if len(run) == 1:
                return self._leaf(members[run[0]])
            scope = shared_scope([scopes[index] for index in run])
            items = [members[index] for index in run]
            return Group(self.outline, "scope", "/".join(scope[depth:]), items, len(scope), None, self.blocks)

        return [child(run) for run in runs], quotient(runs, needs)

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

    def _stacked(self, children: list[Child], needs: Needs) -> tuple[list[Child], Needs]:
        """Gather layers.0, layers.1 and so on, unless they are all that there is."""
        stems = [_stem(child) or index for index, child in enumerate(children)]
        if not _SMALLEST_STACK <= max(Counter(stems).values(), default=0) < len(children):
            return children, needs
        runs = dissolve_small(acyclic_runs(stems, needs), _SMALLEST_STACK)
        return self._gathered("stack", [str(stems[run[0]]) for run in runs], runs, children, needs)

    def _glue_gathered(self, children: list[Child], needs: Needs) -> tuple[list[Child], Needs]:
        """Gather the loose ops between large groups, which would otherwise push those out of sight."""
        loose = {
            index
            for index, child in enumerate(children)
            if not isinstance(child, Group) and not self.outline.is_terminal(child)
        }
        if len(loose) < _SMALLEST_GLUE or len(self.members) < max(MOST_BOXES, _GLUE_SHARE * len(loose)):
            return children, needs
        groups_below = [0] * len(children)
        for index in reversed(range(len(children))):
            below = groups_below[index] + isinstance(children[index], Group)
            for needed in needs[index]:
                groups_below[needed] = max(groups_below[needed], below)
        labels = [str(below) if index in loose else index for index, below in enumerate(groups_below)]
        runs = dissolve_small(acyclic_runs(labels, needs), _SMALLEST_GLUE)
        return self._gathered("part", [""] * len(runs), runs, children, needs)

    def _gathered(
        self,
        kind: Literal["stack", "part"],
        titles: list[str],
        runs: list[list[int]],
        children: list[Child],
        needs: Needs,
    ) -> tuple[list[Child], Needs]:
        def gather(title: str, run: list[int]) -> Child:
            given = [children[index] for index in run]
            if len(run) > MOST_BOXES:
                given = self._in_parts(given, within(run, needs))
            return given[0] if len(run) == 1 else self._holding(kind, title, given)

        return list(map(gather, titles, runs)), quotient(runs, needs)

    def _in_parts(self, children: list[Child], needs: Needs) -> list[Child]:
        terminals = [
            index
            for index, child in enumerate(children)
            if not isinstance(child, Group) and self.outline.is_terminal(child)
        ]
        kept = set(terminals[:_MOST_TERMINALS])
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

    def _holding(self, kind: Literal["stack", "part"], title: str, given: list[Child]) -> "Group":
        members = [item for child in given for item in _items(child)]
        return Group(self.outline, kind, title, members, self.depth, given, self.blocks)

    def units(self) -> list[Child]:
        """The children of a stack or part, looking through the parts inside it."""
        found: list[Child] = []
        for child in self.given or ():
            found += child.units() if isinstance(child, Group) and child.kind == "part" else [child]
        return found


def _items(child: Child) -> list[Item]:
    return child.outer_items if isinstance(child, Group) else [child]


def _stem(child: Child) -> str | None:
    if isinstance(child, Group) and child.kind == "scope" and (match := _NUMBERED.fullmatch(child.title)):
        return match[1] or "blocks"
    return None
