"""One picture's subject: a graph, and the graph that it is compared with."""

from collections import Counter
from functools import cached_property
from typing import Literal, TypeAlias

from explorer.ir.diff import diff_graphs
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, NodeId, ValueId
from explorer.ir.types import Type
from explorer.ir.variables import variables
from explorer.support.garbage_collection import collector_paused
from explorer.view.layout.doubles import doubles_of, with_doubles
from explorer.view.layout.groups import Group
from explorer.view.layout.outline import Outline
from explorer.view.layout.wiring import AFTER, Item, Wiring, output_item, source_item, unite, wire

Mark: TypeAlias = Literal["added", "removed", "changed"]


def same_structure(a: Graph, b: Graph) -> bool:
    """Whether at most their types differ. Tables that a step leaves alone are shared."""
    return a.nodes is b.nodes and a.values is b.values and a.blocks is b.blocks


class Frame:
    """Drawn as the union of both graphs, so that flipping between them moves nothing."""

    def __init__(
        self, after: Graph, before: Graph | None = None, recent: "tuple[Frame, ...]" = (), folds: bool = False
    ) -> None:
        """What `recent` frames have worked out for the same structure is used again.

        With `folds`, pairs that quantise and dequantise are drawn as edges.
        """
        self.after, self.before, self.folds = after, before or after, folds
        recent = tuple(frame for frame in recent if frame.folds == folds)
        self.diff = diff_graphs(self.before, after)
        doubles = doubles_of(self.diff)
        self.earlier = with_doubles(self.before, doubles)  # As it is drawn.
        self.doubled = {double: key for key, double in doubles.items()}  # The node that each stands for.
        self.wirings: dict[Graph, Wiring] = {}
        known = {graph: wiring for frame in recent for graph, wiring in frame.wirings.items()}
        alike = (
            frame.root
            for frame in recent
            if same_structure(frame.after, after) and same_structure(frame.before, self.before)
        )
        with collector_paused():
            for graph in after, self.earlier:
                same = (wiring for other, wiring in known.items() if same_structure(other, graph))
                self.wirings[graph] = known[graph] = next(same, None) or wire(graph, folds)
            self.root: Group = next(alike, None) or Group.root(self._outline())
        self.outline = self.root.outline

    def _outline(self) -> Outline:
        if same_structure(self.before, self.after):
            return Outline(self.after, self.after, self.wirings[self.after])
        return Outline(self.earlier, self.after, unite(self.wirings[self.earlier], self.wirings[self.after]))

    @cached_property
    def marks(self) -> dict[Item, Mark]:
        marks: dict[Item, Mark] = dict.fromkeys(self.diff.changed, "changed")
        marks.update(dict.fromkeys(self.changed_ports, "changed"))
        for item, side in self.outline.wiring.sides.items():
            if item < 0:
                marks[item] = "added" if side == AFTER else "removed"
        marks.update(dict.fromkeys(self.diff.added, "added"))
        marks.update(dict.fromkeys((*self.diff.removed, *self.doubled), "removed"))
        return marks

    @cached_property
    def changed_ports(self) -> dict[Item, str]:
        """The boxes of the inputs and outputs that differ for a caller, with the names that they had."""
        found: dict[Item, str] = {}
        for side, verb, old, new in self.diff.ports:
            if old is None or new is None or verb == "replaced":
                continue
            items = [source_item(new)] if side == "input" else [output_item(MAIN, new.id)]
            items += self.after.users(new.id) if side == "output" else ()
            found |= {item: old.name for item in items if item in self.outline.terminals}
        return found

    @cached_property
    def old_types(self) -> dict[ValueId, Type]:
        """Of the values whose type changed."""
        return {value: self.before.type(value) for value in self.diff.retyped}

    @cached_property
    def retyped(self) -> Counter[Item]:
        """How many of each item's outputs changed type."""
        return Counter(source_item(self.after.values[value]) for value in self.diff.retyped)

    @cached_property
    def problems(self) -> Counter[Item]:
        found = Counter[Item]()
        for problem in self.after.problems:
            if problem.node is not None:
                found[problem.node] += 1
            elif problem.value is not None:
                found[source_item(self.after.values[problem.value])] += 1
        return found

    @cached_property
    def variables(self) -> dict[NodeId, tuple[str, bool]]:
        """For each node that touches a variable other than a weight: its id, and whether it writes it."""
        weights, nodes = self.wirings[self.after].presentation.weights.keys(), self.after.nodes
        return {
            node: (variable.id, node in variable.writers)
            for variable in variables(self.after).values()
            for node in (*variable.readers, *variable.writers)
            if weights.isdisjoint((*nodes[node].inputs[:1], *nodes[node].outputs))
        }
