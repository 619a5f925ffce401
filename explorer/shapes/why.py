"""Why a dim is what it is: the chain of nodes that produced it."""

from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from explorer.ir import dims
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, NodeId, ValueId
from explorer.ir.types import Shape
from explorer.ops.apply import known_fact
from explorer.ops.meaning import meaning
from explorer.shapes.causes import Place, causes, is_handle, size_at
from explorer.shapes.infer import infer
from explorer.support.errors import ExplorerError


class Link(NamedTuple):
    value: ValueId
    axis: int | None  # Or else `element`, a flat index, while the size travels as data; or neither, the rank.
    element: int | None
    node: NodeId | None  # None for an input that is no node, and for an initializer.
    size: str
    text: str  # One line on what happened here.
    is_key: bool  # The size arises or changes here, rather than being passed on.


@dataclass(frozen=True, slots=True, repr=False)
class Explanation:
    """The links run from the origins to the dim asked about, which is last."""

    title: str
    links: tuple[Link, ...]

    @property
    def nodes(self) -> tuple[NodeId, ...]:
        return tuple(dict.fromkeys(link.node for link in self.links if link.node is not None))

    @property
    def values(self) -> tuple[ValueId, ...]:
        return tuple(dict.fromkeys(link.value for link in self.links))

    def __repr__(self) -> str:
        lines = [self.title]
        for is_key, group in groupby(self.links, lambda link: link.is_key or link is self.links[-1]):
            texts = [link.text for link in group]
            lines += texts if is_key or len(texts) < 3 else [f"… passed on through {len(texts):,} tensors"]
        return "\n  ".join(lines)


def why(graph: Graph, value: ValueId, axis: int | None = None) -> Explanation:
    """Explains one axis; by default the most obscure, or the rank if that is unknown."""
    graph = graph if graph.inference is not None else infer(graph)
    name, shape = graph.values[value].name, graph.type(value).shape
    if shape is None:
        title, axis = f"The rank of '{name}' is unknown", None
    elif not shape and axis is None:
        return Explanation(f"'{name}' is a scalar", ())
    else:
        axis = obscurest_axis(shape) if axis is None else axis
        if not isinstance(axis, int) or not -len(shape) <= axis < len(shape):
            raise ExplorerError(f"'{name}' is {graph.type(value)}, which has no axis {axis!r}")
        axis %= len(shape)
        title = f"Axis {axis} of '{name}' is {shape[axis]}"

    links: list[Link] = []
    seen: set[Place] = set()
    stack: list[Place | Link] = [Place(value, axis)]
    while stack:
        entry = stack.pop()
        if isinstance(entry, Link):
            links.append(entry)
        elif entry not in seen:
            seen.add(entry)
            link, sources = link_at(graph, entry)
            stack += [link, *reversed(sources)]
    return Explanation(title, tuple(links))


def obscurest_axis(shape: Shape) -> int:
    """The first that only a run can tell, or else the first that is symbolic."""
    return min(range(len(shape)), key=lambda at: (dims.is_resolved(shape[at]), isinstance(shape[at], int)))


def link_at(graph: Graph, place: Place) -> tuple[Link, list[Place]]:
    """One link of a chain in an inferred graph, and the places that it comes from."""
    sources = [] if _reason(graph, place) and not _is_mixed(graph, place) else causes(graph, place)
    return _link(graph, place, sources), sources


def _reason(graph: Graph, place: Place) -> str | None:
    """Why the size is unknown, if this is where it arises."""
    assert graph.inference is not None
    origins = graph.inference.origins.get(place.value, ()) if place.element is None else ()
    return next((origin.reason for origin in origins if origin.axis == place.axis), None)


def _is_mixed(graph: Graph, place: Place) -> bool:
    """Whether the size has other symbols besides one that arises here."""
    size = size_at(known_fact(graph, place.value), place)
    return size is not None and len(dims.symbols(size)) > 1


def _link(graph: Graph, place: Place, sources: list[Place]) -> Link:
    record, producer = graph.values[place.value], graph.producer(place.value)
    fact = known_fact(graph, place.value)
    size = size_at(fact, place)
    before = [size_at(known_fact(graph, source.value), source) for source in sources]
    if place.element is not None:
        what = f"{'the value' if fact.type.shape == () else f'element {place.element}'} is {size}"
    elif is_handle(fact) and size is not None:
        what = f"what it holds has a size of {size}"
    else:
        what = "the rank is unknown" if size is None else f"axis {place.axis} is {size}"

    is_input = record.block == MAIN and place.value in graph.main.inputs
    assert graph.inference is not None
    if is_input:
        as_declared = (
            size == size_at(fact._replace(type=record.declared), place) or not graph.inference.inputs
        )
        who, note = f"input '{record.name}'", "" if as_declared else ", as asked for"
    elif graph.constant(place.value) is not None:
        who, note = f"constant '{record.name}'", ""
    else:
        who = f"body input '{record.name}'" if producer is None else producer.label
        if reason := _reason(graph, place):
            note = f", because {reason}"
        elif sources:
            note = "" if before == [size] else f", from {' and '.join(map(str, before))}"
        elif place.value in graph.inference.stored:
            note = ", as the file stores it"
        elif producer is not None and meaning(producer.kind).category == "state":
            note = ", as its variable holds it"
        else:
            note = ", set by the op itself"
    text = f"{who}: {what}{note}"
    return Link(*place, producer and producer.id, "?" if size is None else str(size), text, before != [size])
