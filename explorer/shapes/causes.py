"""Which dims and elements of a node's inputs make one dim or element of its output.

Inference records none of this. It is found on demand, by asking the node's rule again with a probe in
the place of each candidate.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.facts import Fact
from explorer.ir.graph import Graph
from explorer.ir.polynomial import Atom
from explorer.ir.records import Node, ValueId
from explorer.ir.types import Shape, Type
from explorer.ops.apply import apply_rule, known_fact
from explorer.ops.elements import Ratio
from explorer.ops.meaning import meaning
from explorer.ops.op import Op

_PROBE = dims.symbol("?probe", 2)
_MAX_PROBES = 48


class Place(NamedTuple):
    """A dim of a value, an element of it, or with neither its rank."""

    value: ValueId
    axis: int | None = None
    element: int | None = None  # A flat index.


def size_at(fact: Fact, place: Place) -> Any:
    if place.element is not None:
        content = fact.content
        return None if content is None or place.element >= content.size else content.item(place.element)
    shape = _sizes(fact)
    return None if shape is None or place.axis is None or place.axis >= len(shape) else shape[place.axis]


def is_handle(fact: Fact) -> bool:
    return bool(fact.items) and not fact.type.containers


def _sizes(fact: Fact) -> Sequence[Dim] | None:
    """The dims. Those of a handle go on with the dims of what it stands for."""
    if not is_handle(fact):
        return fact.type.shape
    return [dim for type_ in (fact.type, *(fact.items or ())) for dim in type_.shape or ()]


def causes(graph: Graph, place: Place) -> list[Place]:
    node, values = _feeding(graph, place.value)
    size = size_at(known_fact(graph, place.value), place)
    if size is None:
        return [Place(value) for value in values if graph.type(value).shape is None][:1]

    wanted = _atoms(size)
    sizes = {
        candidate: found
        for value in sorted(values, key=lambda value: _distance(graph, value))
        for candidate, found in _places(known_fact(graph, value), value)
        if (wanted & _atoms(found) if wanted else isinstance(found, int) and found > 0)
    }
    has_handles = any(is_handle(known_fact(graph, value)) for value in (place.value, *values))
    if node is not None and not node.bodies and not has_handles and len(sizes) <= _MAX_PROBES:
        if felt := _by_probing(graph, node, place, size, sizes):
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


def _by_probing(graph: Graph, node: Node, place: Place, size: Any, sizes: dict[Place, Any]) -> list[Place]:
    answers = {}
    # Those that it may be a copy of come first, since finding that ends the search.
    for candidate in sorted(sizes, key=lambda each: sizes[each] != size):
        answers[candidate] = _probed(graph, node, candidate, place)
        if answers[candidate] == _PROBE and sizes[candidate] == size:
            return [candidate]
    felt = [each for each in sizes if dims.symbol_atoms(_PROBE) <= _atoms(answers[each])]
    return _covering(felt, sizes, size) if _atoms(size) else felt


def _by_likeness(graph: Graph, place: Place, size: Any, sizes: dict[Place, Any]) -> list[Place]:
    """Where no probe tells: sizes that look like this one, preferably on the same axis from the end."""
    aligned = sorted(sizes, key=lambda each: _from_end(graph, each) != _from_end(graph, place))
    # A list that a loop fills would only lead back to itself.
    aligned.sort(key=lambda each: is_handle(known_fact(graph, each.value)))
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


def _probed(graph: Graph, node: Node, candidate: Place, place: Place) -> Any:
    fact = known_fact(graph, candidate.value)
    if fact.content is not None and candidate.element is not None:
        content = fact.content.astype(object)
        content.flat[candidate.element] = _PROBE
        fact = Fact(fact.type, content)
    else:
        shape = Shape(
            _PROBE if axis == candidate.axis else dim for axis, dim in enumerate(fact.type.shape or ())
        )
        fact = Fact(Type(fact.type.dtype, shape, fact.type.containers))
    inputs = [
        None if value is None else fact if value == candidate.value else known_fact(graph, value)
        for value in node.inputs
    ]
    facts, _ = apply_rule(Op(graph, node, meaning(node.kind), inputs))
    return size_at(facts[node.outputs.index(place.value)], place)
