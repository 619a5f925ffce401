"""A set of nodes and the values that cross its border."""

from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from explorer.ir.graph import Graph
from explorer.ir.records import Node, NodeId, ValueId
from explorer.ops.meaning import Trait, meaning


class Selection(NamedTuple):
    """One match of an entry. Its nodes are of one block, and in order."""

    label: str
    nodes: tuple[NodeId, ...]
    inputs: tuple[ValueId, ...]  # Those that the entry lists, then any other that is not constant.
    outputs: tuple[ValueId, ...]  # Those that the entry lists, then any other that is read outside.


class Survey:
    """Look-ups on one graph that all entries share."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.rank = {node.id: rank for rank, node in enumerate(graph.walk())}

    @cached_property
    def by_name(self) -> dict[str, list[Node]]:
        found: dict[str, list[Node]] = {}
        for node in self.graph.walk():
            found.setdefault(self.graph.name_of(node), []).append(node)
        return found

    @cached_property
    def sorted_names(self) -> list[str]:
        return sorted(self.by_name)

    def readers(self, value: ValueId) -> list[Node]:
        """The nodes of the value's own block that read it, themselves or in a body."""
        graph, home = self.graph, self.graph.values[value].block
        return [graph.lifted(graph.nodes[key], home) for key in graph.users(value)]

    def is_constant(self, node: Node) -> bool:
        return not node.inputs and bool(node.outputs) and self.graph.constant(node.outputs[0]) is not None

    def selection(
        self,
        label: str,
        members: Iterable[NodeId],
        inputs: Sequence[ValueId] = (),
        outputs: Sequence[ValueId] = (),
    ) -> Selection:
        """Completes the ports that an entry lists, so that replacing the nodes never severs the graph."""
        graph, inside = self.graph, set(members)
        for key in inputs:  # A constant that is listed as an input stays outside.
            if graph.constant(key) is not None:
                inside.discard(graph.values[key].producer)
        nodes = [graph.nodes[key] for key in sorted(inside, key=self.rank.__getitem__)]
        entering = dict.fromkeys(
            key
            for node in nodes
            for key in graph.reads(node)
            if graph.values[key].producer not in inside and graph.constant(key) is None
        )
        made = [
            key for node in nodes if not self.is_constant(node) for key in node.outputs if key is not None
        ]
        leaving = [key for key in made if self._leaves(key, inside)]
        if not leaving and not outputs:  # Nothing reads the results, as in code that is dead.
            leaving = [key for key in made if not graph.users(key)]
        listed = set(inputs)
        return Selection(
            label,
            tuple(node.id for node in nodes),
            (*inputs, *(key for key in entering if key not in listed)),
            tuple(dict.fromkeys((*outputs, *leaving))),
        )

    def _leaves(self, value: ValueId, inside: Collection[NodeId]) -> bool:
        return self.graph.is_output(value) or any(node.id not in inside for node in self.readers(value))


def common_scope(names: Iterable[str]) -> str:
    """The longest run of whole parts that all the names start with."""
    columns = zip(*(name.split("/") for name in names), strict=False)
    return "/".join(parts[0] for parts in takewhile(lambda parts: len(set(parts)) == 1, columns))


def is_selectable(node: Node) -> bool:
    """Nodes that mark the interface or hold state stay where they are."""
    about = meaning(node.kind)
    return about.category not in ("interface", "state") and Trait.SINK not in about.traits
