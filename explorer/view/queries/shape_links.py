"""The links of every "why this shape?" chain, which an exported page carries and joins by itself."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple, cast

from explorer.ir.graph import Graph
from explorer.ir.records import Node, NodeId, ValueId
from explorer.shapes.why import Place, Probes, link_at


class ShapeLink(NamedTuple):
    node: NodeId | None
    text: str
    is_key: bool
    sources: list[Place]


class ShapeLinks:
    """Follows the inferred graphs of one history, which must outlive it: it knows facts by identity."""

    def __init__(self) -> None:
        self.known: dict[Place, ShapeLink] = {}
        # Layers repeat, and inference shares their facts. These links lack the node's label, and have
        # the number of a port where a source has a value.
        self._alike: dict[Hashable, ShapeLink] = {}
        self._probes: Probes = {}  # Of the graph at hand.

    def update(self, graph: Graph, stale: set[ValueId]) -> Iterator[tuple[Place, ShapeLink]]:
        """Work out the links of these values again, and yield those that are new."""
        known, self._probes = self.known, {}
        old = {place: known.pop(place) for place in [*known] if place.value in stale}
        present = {value for value in stale if value in graph.values}
        waiting = [source for link in known.values() for source in link.sources if source.value in present]
        for value in present:
            shape = graph.type(value).shape
            waiting += [Place(value)] if shape is None else [Place(value, axis) for axis in range(len(shape))]
        situations = {}
        while waiting:
            if (place := waiting.pop()) not in known:
                if place.value not in situations:
                    situations[place.value] = _situation(graph, place.value)
                known[place] = link = self._link(graph, place, situations[place.value])
                waiting += link.sources
                if link != old.get(place):
                    yield place, link

    def _link(self, graph: Graph, place: Place, situation: tuple[Node, Hashable] | None) -> ShapeLink:
        if situation is None:
            return self._worked_out(graph, place)
        node, key = situation[0], (situation[1], place.axis, place.element)
        if key not in self._alike:
            _, text, is_key, sources = self._worked_out(graph, place)
            ports = [source._replace(value=node.inputs.index(source.value)) for source in sources]
            self._alike[key] = ShapeLink(None, text.removeprefix(node.label), is_key, ports)
        _, text, is_key, ports = self._alike[key]
        sources = [Place(cast(ValueId, node.inputs[port]), axis, element) for port, axis, element in ports]
        return ShapeLink(node.id, node.label + text, is_key, sources)

    def _worked_out(self, graph: Graph, place: Place) -> ShapeLink:
        link, sources = link_at(graph, place, self._probes)
        return ShapeLink(link.node, link.text, link.is_key, sources)


def _situation(graph: Graph, value: ValueId) -> tuple[Node, Hashable] | None:
    """The value's producer and all that its links depend on. None if they depend on more than that node."""
    assert graph.inference is not None
    node = graph.producer(value)
    if node is None or not node.inputs or node.bodies or value in graph.inference.origins:
        return None
    if graph.constant(value) is not None or value in graph.blocks[node.block].inputs:
        return None
    given = [each for each in node.inputs if each is not None]
    facts = [graph.facts.get(each) for each in (value, *given)]
    if any(fact is None for fact in facts):
        return None
    # Of equal causes, the one that is computed first is named.
    by_age = sorted(given, key=lambda each: made.position if (made := graph.producer(each)) else -1)
    rank = {each: place for place, each in enumerate(by_age)}
    ages = (each if each is None else rank[each] for each in node.inputs)
    ports = node.outputs.index(value), len(node.outputs), *ages
    return node, (node.kind, id(node.attrs) if node.attrs else 0, ports, *map(id, facts))
