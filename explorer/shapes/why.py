"""Why a dim is what it is: the chain of nodes that produced it.

Inference records none of this. It is found on demand, by asking the node's rule again with a probe in
the place of each candidate.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import groupby
from typing import Any, NamedTuple, TypeAlias

from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.facts import Fact
from explorer.ir.graph import Graph
from explorer.ir.polynomial import Atom
from explorer.ir.records import MAIN, Node, NodeId, ValueId
from explorer.ir.types import Shape, Type
from explorer.ops.apply import apply_rule, known_fact
from explorer.ops.elements import Ratio
from explorer.ops.meaning import meaning
from explorer.ops.op import Op
from explorer.shapes.infer import infer
from explorer.support.errors import ExplorerError
from explorer.support.walking import postorder

_PROBE = dims.symbol("?probe", 2)
_MAX_PROBES = 48


class Place(NamedTuple):
    """A dim of a value, an element of it, or with neither its rank."""

    value: ValueId
    axis: int | None = None
    element: int | None = None  # A flat index.


# By node and place among its inputs: the facts of its outputs if that size were another.
Probes: TypeAlias = dict[tuple[NodeId, Place], dict[ValueId | None, Fact]]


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

    explain = cache(partial(link_at, graph))
    places = postorder([Place(value, axis)], lambda place: explain(place)[1])
    return Explanation(title, tuple(explain(place)[0] for place in places))


def obscurest_axis(shape: Shape) -> int:
    """The first that only a run can tell, or else the first that is symbolic."""
    return min(range(len(shape)), key=lambda at: (dims.is_resolved(shape[at]), isinstance(shape[at], int)))


def link_at(graph: Graph, place: Place, probes: Probes | None = None) -> tuple[Link, list[Place]]:
    """One link of a chain in an inferred graph, and the places that it comes from.

    Whoever asks about many places of one graph keeps `probes`, since one probe answers for all of a Split.
    """
    arises = _reason(graph, place) and not _is_mixed(graph, place)
    sources = [] if arises else _causes(graph, place, {} if probes is None else probes)
    return _link(graph, place, sources), sources


def _reason(graph: Graph, place: Place) -> str | None:
    """Why the size is unknown, if this is where it arises."""
    assert graph.inference is not None
    origins = graph.inference.origins.get(place.value, ()) if place.element is None else ()
    return next((origin.reason for origin in origins if origin.axis == place.axis), None)


def _is_mixed(graph: Graph, place: Place) -> bool:
    """Whether the size has other symbols besides one that arises here."""
    size = _size_at(known_fact(graph, place.value), place)
    return size is not None and len(dims.symbols(size)) > 1


def _link(graph: Graph, place: Place, sources: list[Place]) -> Link:
    record, producer = graph.values[place.value], graph.producer(place.value)
    fact = known_fact(graph, place.value)
    size = _size_at(fact, place)
    before = [_size_at(known_fact(graph, source.value), source) for source in sources]
    if place.element is not None:
        what = f"{'the value' if fact.type.shape == () else f'element {place.element}'} is {size}"
    elif _is_handle(fact) and size is not None:
        what = f"what it holds has a size of {size}"
    else:
        what = "the rank is unknown" if size is None else f"axis {place.axis} is {size}"

    is_input = record.block == MAIN and place.value in graph.main.inputs
    assert graph.inference is not None
    if is_input:
        is_asked = graph.inference.inputs and size != _size_at(fact._replace(type=record.declared), place)
        who, note = f"input '{record.name}'", ", as asked for" if is_asked else ""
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


def _size_at(fact: Fact, place: Place) -> Any:
    if place.element is not None:
        content = fact.content
        return None if content is None or place.element >= content.size else content.item(place.element)
    shape = _sizes(fact)
    return None if shape is None or place.axis is None or place.axis >= len(shape) else shape[place.axis]


def _is_handle(fact: Fact) -> bool:
    return bool(fact.items) and not fact.type.containers


def _sizes(fact: Fact) -> Sequence[Dim] | None:
    """The dims. Those of a handle go on with the dims of what it stands for."""
    if not _is_handle(fact):
        return fact.type.shape
    return [dim for type_ in (fact.type, *(fact.items or ())) for dim in type_.shape or ()]


def _causes(graph: Graph, place: Place, probes: Probes) -> list[Place]:
    node, values = _feeding(graph, place.value)
    size = _size_at(known_fact(graph, place.value), place)
    if size is None:
        return [Place(value) for value in values if graph.type(value).shape is None][:1]

    wanted = _atoms(size)
    sizes = {
        candidate: found
        for value in sorted(values, key=lambda value: _distance(graph, value))
        for candidate, found in _places(known_fact(graph, value), value)
        if (wanted & _atoms(found) if wanted else isinstance(found, int) and found > 0)
    }
    has_handles = any(_is_handle(known_fact(graph, value)) for value in (place.value, *values))
    if node is not None and not node.bodies and not has_handles and len(sizes) <= _MAX_PROBES:
        if felt := _by_probing(graph, node, place, size, sizes, probes):
            return felt
        if not wanted and place.element is None and meaning(node.kind).category in ("shape", "reduce"):
            return []  # The op sets the size itself.
    return _by_likeness(graph, place, size, sizes)


def _feeding(graph: Graph, value: ValueId) -> tuple[Node | None, list[ValueId]]:
    """The node that computes the value, and the values that it may come from."""
    node, block = graph.producer(value), graph.blocks[graph.values[value].block]
    sources: list[ValueId | None] = []
    if value in block.inputs:
        node = None
        sources += () if block.owner is None else graph.nodes[block.owner].inputs
    elif node is not None:
        sources += (result for body in node.bodies.values() for result in graph.blocks[body].outputs)
        sources += node.inputs
    return node, [source for source in dict.fromkeys(sources) if source is not None]


def _by_probing(
    graph: Graph, node: Node, place: Place, size: Any, sizes: dict[Place, Any], probes: Probes
) -> list[Place]:
    answers = {}
    # Those that it may be a copy of come first, since finding that ends the search.
    for candidate in sorted(sizes, key=lambda each: sizes[each] != size):
        if (node.id, candidate) not in probes:
            probes[node.id, candidate] = _probed(graph, node, candidate)
        answers[candidate] = _size_at(probes[node.id, candidate][place.value], place)
        if answers[candidate] == _PROBE and sizes[candidate] == size:
            return [candidate]
    felt = [each for each in sizes if dims.symbol_atoms(_PROBE) <= _atoms(answers[each])]
    return _covering(felt, sizes, size) if _atoms(size) else felt


def _by_likeness(graph: Graph, place: Place, size: Any, sizes: dict[Place, Any]) -> list[Place]:
    """Where no probe tells: sizes that look like this one, preferably on the same axis from the end."""
    aligned = sorted(sizes, key=lambda each: _from_end(graph, each) != _from_end(graph, place))
    # A list that a loop fills would only lead back to itself.
    aligned.sort(key=lambda each: _is_handle(known_fact(graph, each.value)))
    if _atoms(size):
        return _covering(aligned, sizes, size)
    equal = [each for each in aligned if sizes[each] == size][:1]
    # Ones are everywhere, so another 1 explains nothing unless it is in the same place.
    return [each for each in equal if size != 1 or _from_end(graph, each) == _from_end(graph, place)]


def _covering(candidates: Iterable[Place], sizes: dict[Place, Any], size: Any) -> list[Place]:
    """As few as account for every symbol of the size."""
    missing, chosen = set(_atoms(size)), []
    for candidate in sorted(candidates, key=lambda each: sizes[each] != size):
        if missing & _atoms(sizes[candidate]):
            missing -= _atoms(sizes[candidate])
            chosen.append(candidate)
    return chosen


def _distance(graph: Graph, value: ValueId) -> int:
    """Of equal causes the earliest is taken, which follows skip connections and keeps the chain short."""
    producer = graph.producer(value)
    return -1 if producer is None else producer.position


def _from_end(graph: Graph, place: Place) -> int | None:
    return None if place.axis is None else len(graph.type(place.value).shape or ()) - place.axis


def _atoms(size: Any) -> frozenset[Atom]:
    dim = size.numerator if isinstance(size, Ratio) else size
    return dims.symbol_atoms(dim) if isinstance(dim, dims.SymbolicDim) else frozenset()


def _places(fact: Fact, value: ValueId) -> Iterator[tuple[Place, Any]]:
    if fact.content is not None and fact.content.dtype.kind in "iuO":
        yield from ((Place(value, None, at), size) for at, size in enumerate(fact.content.ravel().tolist()))
    yield from ((Place(value, axis), dim) for axis, dim in enumerate(_sizes(fact) or ()))


def _probed(graph: Graph, node: Node, candidate: Place) -> dict[ValueId | None, Fact]:
    fact = known_fact(graph, candidate.value)
    if fact.content is not None and candidate.element is not None:
        content = fact.content.astype(object)
        content.flat[candidate.element] = _PROBE
        fact = Fact(fact.type, content)
    else:
        sizes = (_PROBE if axis == candidate.axis else dim for axis, dim in enumerate(fact.type.shape or ()))
        fact = Fact(Type(fact.type.dtype, Shape(sizes), fact.type.containers))
    inputs = [
        None if value is None else fact if value == candidate.value else known_fact(graph, value)
        for value in node.inputs
    ]
    facts, _ = apply_rule(Op(graph, node, meaning(node.kind), inputs))
    return dict(zip(node.outputs, facts, strict=True))
