"""One picture's subject: a graph, and the graph that it is compared with."""

from collections import Counter
from functools import cached_property
from typing import Literal, TypeAlias

from explorer.ir.bulk import collector_paused
from explorer.ir.diff import diff_graphs
from explorer.ir.graph import Graph
from explorer.ir.records import NodeId
from explorer.ir.variables import variables
from explorer.view.groups import Group
from explorer.view.outline import Outline
from explorer.view.wiring import Item, Wiring, input_item, unite, wire

Mark: TypeAlias = Literal["added", "removed", "changed"]


def same_structure(a: Graph, b: Graph) -> bool:
    """Whether at most their types differ. Tables that a step leaves alone are shared."""
    return a.nodes is b.nodes and a.values is b.values and a.blocks is b.blocks


class Frame:
    """Drawn as the union of both graphs, so that flipping between them moves nothing."""

    def __init__(self, after: Graph, before: Graph | None = None, recent: "tuple[Frame, ...]" = ()) -> None:
        """What `recent` frames have worked out for the same structure is used again."""
        self.after, self.before = after, before or after
        self.diff = diff_graphs(self.before, after)
        self._wirings: list[tuple[Graph, Wiring]] = [
            (graph, wiring)
            for frame in recent
            for graph, wiring in frame._wirings
            if same_structure(graph, after) or same_structure(graph, self.before)
        ][:2]
        alike = (
            frame.root
            for frame in recent
            if same_structure(frame.after, after) and same_structure(frame.before, self.before)
        )
        with collector_paused():
            self.root: Group = next(alike, None) or Group.root(self._outline())
        self.outline = self.root.outline

    def _outline(self) -> Outline:
        if same_structure(self.before, self.after):
            return Outline(self.after, self.after, self.wiring(self.after))
        return Outline(self.before, self.after, unite(self.wiring(self.before), self.wiring(self.after)))

    def wiring(self, graph: Graph) -> Wiring:
        for known, wiring in self._wirings:
            if same_structure(known, graph):
                return wiring
        self._wirings.append((graph, wire(graph)))
        return self._wirings[-1][1]

    @cached_property
    def marks(self) -> dict[Item, Mark]:
        marks: dict[Item, Mark] = dict.fromkeys(self.diff.changed, "changed")
        for item in self.outline.wiring.sides:
            if item < 0:
                marks[item] = "added" if item in self.wiring(self.after).links else "removed"
        marks.update(dict.fromkeys(self.diff.added, "added"))
        marks.update(dict.fromkeys(self.diff.removed, "removed"))
        return marks

    @cached_property
    def retyped(self) -> Counter[Item]:
        """How many of each item's outputs changed type."""
        values = (self.after.values[value] for value in self.diff.retyped)
        return Counter(input_item(value.id) if value.producer is None else value.producer for value in values)

    @cached_property
    def problems(self) -> dict[Item, list[str]]:
        found: dict[Item, list[str]] = {}
        for problem in self.after.problems:
            item = problem.node
            if item is None and problem.value is not None:
                producer = self.after.values[problem.value].producer
                item = input_item(problem.value) if producer is None else producer
            if item is not None:
                found.setdefault(item, []).append(problem.message)
        return found

    @cached_property
    def variables(self) -> dict[NodeId, tuple[str, bool]]:
        """For each node that touches a variable: its id, and whether the node writes it."""
        return {
            node: (variable.id, node in variable.writers)
            for variable in variables(self.after).values()
            for node in (*variable.readers, *variable.writers)
        }
