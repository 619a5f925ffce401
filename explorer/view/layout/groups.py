"""The tree of groups. A group is divided only when someone looks inside it."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from itertools import groupby
from operator import or_
from typing import Literal, TypeAlias

from explorer.ir.provenance import Module
from explorer.ir.records import MAIN, BlockId, ValueId
from explorer.ops.meaning import meaning
from explorer.view.layout.outline import Outline
from explorer.view.layout.partition import Needs, acyclic_runs, dissolve_small, narrow_cuts, quotient, within
from explorer.view.layout.repeats import repeats, whole_repeats
from explorer.view.layout.scopes import shared_scope
from explorer.view.layout.wiring import AFTER, Item, Sides

Child: TypeAlias = "Group | Item"
Signal: TypeAlias = tuple[Item, ValueId]  # A value with its source: a union can hold two sources of one.

OUTSIDE = -1  # In place of a child's index: beyond the group's border.
MOST_BOXES = 120
_MOST_TERMINALS = 24
_SMALLEST_STACK = 3
_READABLE = 20  # So many children need no search for repeats.
_FEWEST_STACKED = 12  # A stack of repeats hides at least so many children.
_SMALLEST_FRAGMENT = 3
_SMALLEST_GLUE = 5
_GLUE_SHARE = 4  # Loose ops are glue when the group holds this many times as many nodes.
_DEFINING = ("layer", "normalization", "activation", "pool", "reduce")
_NUMBERED = re.compile(r"(.*?)[._]?\d+")
_INDEXED = re.compile(r"(?:(.*)\.)?\d+")


@dataclass(eq=False)
class Group:
    outline: Outline
    kind: Literal["block", "node", "scope", "stack", "repeat", "part"]
    title: str
    members: list[Item]  # In dataflow order; all of one block, except in a node with several bodies.
    depth: int = 0  # How many levels of its members' scopes it stands for.
    given: list[Child] | None = None  # The children of a stack, a repeat or a part.
    blocks: tuple[BlockId, ...] = ()  # Those open around it, so that a recursive function ends.
    node: Item | None = None  # The node whose inside it is.
    module: Module | None = None  # The one that it is a call of.
    key: str = ""  # Its path from the root; the same in every step that has the group.
    parent: "Group | None" = field(default=None, repr=False)
    exports: dict[Signal, Sides] = field(default_factory=dict)  # What is read beyond its border.
    # Where each signal that crosses its border comes from or goes to, across its parent's scene.
    bearings: dict[Signal, int] | None = None
    passing: set[Signal] = field(default_factory=set)  # Those that a wire takes over its parent's border too.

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

    @property
    def is_aside(self) -> bool:
        """Whether the inference needs none of it."""
        aside = self.outline.wiring.presentation.aside
        return bool(aside) and {item in aside for item in self.outer_items if item >= 0} == {True}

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
                    if (flow := flows.get((source, value))) is None:
                        flows[source, value] = start, {reader: sides}
                    else:
                        flow[1][reader] = flow[1].get(reader, 0) | sides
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
        children = self._by_scope()
        if len(children) >= _SMALLEST_STACK:
            children = self._repeats_stacked(self._stacked(children))
        return self._in_parts(self._glue_gathered(children))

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
            is_fragment = len(run) < _SMALLEST_FRAGMENT and pieces[labels[run[0]]] > 1
            if len(run) == 1 or (is_fragment and items[-1] not in self.outline.modules):
                children += map(self._leaf, items)
            else:
                children += map(self._scoped, self._calls(items))
        return children

    def _scoped(self, items: list[Item]) -> Child:
        if len(items) == 1:
            return self._leaf(items[0])
        outline = self.outline
        scope = shared_scope({outline.scopes[item] for item in items})
        known = (outline.module(item, len(scope)) for item in items) if outline.modules else ()
        title, module = "/".join(scope[self.depth :]), next(filter(None, known), None)
        return Group(outline, "scope", title, items, len(scope), blocks=self.blocks, module=module)

    def _calls(self, items: list[Item]) -> list[list[Item]]:
        """The items of one module, cut where it is called again."""
        outline = self.outline
        told = [item for item in self._working(items) if item in outline.modules] if outline.modules else []
        calls = {item: module.call for item in told if (module := outline.module(item, self.depth + 1))}
        if len(set(calls.values())) > 1:
            ends = [list(call)[-1] for _, call in groupby(told, calls.get)]
        else:  # The file may not number the calls, but they run the same ops with the same parameters.
            times = whole_repeats([(outline.scopes[item], outline.nodes[item].kind) for item in told])
            size = len(told) // times
            if times == 1 or not self._reuses(told[:size], told[size : 2 * size]):
                return [items]
            ends = told[size - 1 :: size]
        return _cut_after(items, set(ends[:-1]))

    def _reuses(self, first: list[Item], second: list[Item]) -> bool:
        """Whether both are made of the same submodules, or read the same weight."""
        outline, values = self.outline, self.outline.after.values
        if len({outline.scopes[item] for item in first}) > 1:
            return True
        one, other = (
            {key for item in each for key in outline.nodes[item].inputs} for each in (first, second)
        )
        shared = (values[outline.wiring.inlined[key]] for key in outline.wiring.inlined.keys() & one & other)
        return any(
            value.tensor and value.tensor.size > 1 and value.tensor.dtype.kind != "i" for value in shared
        )

    def _working(self, items: Sequence[Item]) -> list[Item]:
        """Without what differs between like blocks: shared arithmetic on shapes, and what a step added."""
        outline = self.outline
        sizing, terminals, sides = outline.shape_arithmetic, outline.terminals, outline.wiring.sides
        return [i for i in items if i not in sizing and i not in terminals and sides.get(i) != AFTER]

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
        title = outline.wiring.presentation.titles.get(item) or outline.nodes[item].op
        return Group(outline, "node", title, members, 0, given, bodies[0].blocks, item)

    def _stacked(self, children: list[Child]) -> list[Child]:
        """Gather layers.0, layers.1 and so on, unless the group around them already stands for just them."""
        stems = {
            at: stem
            for at, child in enumerate(children)
            if isinstance(child, Group) and (stem := _stem(child))
        }
        (name, _), most = Counter(stems.values()).most_common(1)[0] if stems else (("", ""), 0)
        is_own_list = self.module is not None and name != self.title.rpartition("/")[2]
        if most < _SMALLEST_STACK or (most == len(children) and not is_own_list):
            return children
        for at, stem in list(stems.items()):  # Paddle and Keras count Layer, Layer_1, Layer_2.
            if at and at - 1 not in stems and _is_first_of(children[at - 1], stem[0], children[at]):
                stems[at - 1] = stem
        runs = self._runs(children, [stems.get(index, index) for index in range(len(children))])
        return [
            self._gathered("stack", stems.get(run[0], ("",))[0], [children[index] for index in run])
            for run in dissolve_small(runs, _SMALLEST_STACK)
        ]

    def _repeats_stacked(self, children: list[Child]) -> list[Child]:
        """Gather blocks of the same structure that follow each other."""
        if len(children) <= _READABLE:
            return children
        nodes = self.outline.nodes
        loose = set(self._working([child for child in children if not isinstance(child, Group)]))
        working = [at for at, child in enumerate(children) if child in loose or self._is_old_group(child)]
        units = [children[at] for at in working]
        tokens = [_likeness(unit) if isinstance(unit, Group) else nodes[unit].kind for unit in units]
        found = repeats(tokens, lambda: self._needs(units))
        found = [blocks for blocks in found if len(blocks) * len(blocks[0]) >= _FEWEST_STACKED]
        if not found:
            return children
        labels: list[Hashable] = list(range(len(children)))
        for blocks in found:
            for block in blocks:
                # What lies between its units goes with it, but for inputs and outputs.
                for at in range(
                    working[block.start - 1] + 1 if block is not blocks[0] else working[block.start],
                    working[block[-1]] + 1,
                ):
                    labels[at] = blocks[0], block.start
        for at in self._terminals(children):
            labels[at] = at
        stacks = [label[0] if isinstance(label, tuple) else label for label in labels]
        gathered: list[Child] = []
        for run in self._runs(children, stacks):
            members = [[children[at] for at in block] for _, block in groupby(run, labels.__getitem__)]
            if len(members) < _SMALLEST_STACK:
                gathered += [children[at] for at in run]
                continue
            numbered: list[Child] = [
                self._holding("repeat", f"block {number}", self._in_parts(self._repeats_stacked(block)))
                for number, block in enumerate(members, 1)
            ]
            gathered.append(self._gathered("stack", "", numbered))
        return gathered

    def _is_old_group(self, child: Child) -> bool:
        sides = self.outline.wiring.sides
        return isinstance(child, Group) and any(sides.get(item) != AFTER for item in child.outer_items)

    def _glue_gathered(self, children: list[Child]) -> list[Child]:
        """Gather the loose ops between large groups, which would otherwise push those out of sight."""
        if len(self.members) < MOST_BOXES:
            return children
        loose = {at for at, child in enumerate(children) if not isinstance(child, Group)}
        loose -= set(self._terminals(children))
        loose -= {at for at in loose if self._is_module(children[at])}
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

    def _is_module(self, child: Child) -> bool:
        """Whether it is a node that makes up a module or a named layer, as a Gather does an Embedding."""
        outline = self.outline
        return (
            not isinstance(child, Group)
            and len(outline.scopes[child]) > self.depth
            and (child in outline.modules or meaning(outline.nodes[child].kind).category == "layer")
            and child not in outline.shape_arithmetic
        )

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

    def _holding(self, kind: Literal["stack", "repeat", "part"], title: str, given: list[Child]) -> "Group":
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


def _cut_after(items: list[Item], ends: set[Item]) -> list[list[Item]]:
    pieces: list[list[Item]] = [[]]
    for item in items:
        pieces[-1].append(item)
        if item in ends:
            pieces.append([])
    return pieces


def _stem(group: Group) -> tuple[str, str] | None:
    """What it shares with the others of a stack: a name, and the class of a module."""
    if group.kind != "scope":
        return None
    if group.module is None:
        match = _NUMBERED.fullmatch(group.title.partition("/")[0])
        return match and (match[1] or "blocks", "")
    # A module stacks with the others of its list, or with its own further calls.
    match = _INDEXED.fullmatch(group.title)
    return (match[1] or "blocks") if match else group.title, group.module.class_name


def _is_first_of(child: Child, stem: str, second: Child) -> bool:
    """Whether it has the bare name, and feeds the second."""
    if not (isinstance(child, Group) and isinstance(second, Group) and child.title.partition("/")[0] == stem):
        return False
    links = child.outline.wiring.links
    return not {link[0] for item in second.members for link in links[item]}.isdisjoint(child.outer_items)


def _likeness(group: Group) -> Hashable:
    """The same for groups that play one part in blocks that repeat."""
    if group.kind != "scope" or (group.module and group.module.class_name):
        return group.module.class_name if group.module else group.title
    nodes = group.outline.nodes
    counts = Counter(nodes[item].kind for item in group.members if item >= 0).items()
    return frozenset(each for each in counts if meaning(each[0]).category in _DEFINING) or frozenset(counts)
