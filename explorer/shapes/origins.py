"""Where the sizes that are not numbers come from, ranked by how many tensors each affects."""

from collections import defaultdict
from collections.abc import Container
from typing import Literal, NamedTuple

from explorer.ir import dims
from explorer.ir.graph import Graph
from explorer.ir.polynomial import Atom
from explorer.ir.records import NodeId, ValueId
from explorer.ir.types import Shape
from explorer.shapes.reasons import STATE_REASON
from explorer.support.walking import reachable

Kind = Literal["input", "size", "rank"]


class Unknown(NamedTuple):
    """A symbol of an input, a size that arises inside, or an unknown rank."""

    kind: Kind
    name: str
    value: ValueId  # Where it first appears.
    axis: int | None
    node: NodeId | None
    reason: str
    affected: tuple[ValueId, ...]


def ranked_origins(graph: Graph) -> list[Unknown]:
    """Of an inferred graph; the most tensors first."""
    if (inference := graph.inference) is None:
        return []
    by_shape: defaultdict[Shape, list[ValueId]] = defaultdict(list)
    for value, fact in enumerate(graph.facts.flat()):
        if fact is not None and fact.type.shape:
            by_shape[fact.type.shape].append(value)
    affected: defaultdict[Atom, list[ValueId]] = defaultdict(list)
    for shape, values in by_shape.items():
        for part in frozenset().union(*map(dims.symbol_atoms, shape)):
            affected[part] += values

    found: list[Unknown] = []

    def add(kind: Kind, dim: dims.Dim, value: ValueId, axis: int | None, reason: str) -> None:
        for part in sorted(dims.symbol_atoms(dim) & affected.keys(), key=lambda part: part.key):
            reached = tuple(sorted(affected.pop(part)))
            found.append(Unknown(kind, part.text, value, axis, graph.values[value].producer, reason, reached))

    def add_rank(value: ValueId, reason: str) -> None:
        record = graph.values[value]
        reached = tuple(_rankless_after(graph, value, inference.origins))
        found.append(Unknown("rank", f"rank of {record.name}", value, None, record.producer, reason, reached))

    shapes = {value: graph.type(value).shape or () for value in graph.main.inputs}
    inputs = [(value, axis, dim) for value, shape in shapes.items() for axis, dim in enumerate(shape)]
    for value, axis, dim in sorted(inputs, key=lambda entry: dims.symbol_name(entry[2]) is None):
        add("input", dim, value, axis, "it is a size of an input")
    for value in graph.main.inputs:
        if graph.type(value).shape is None and not graph.type(value).containers:
            add_rank(value, "the input has no stored shape")
    for value, origins in sorted(inference.origins.items()):
        for origin in origins if value in graph.values else ():
            if origin.symbol is None:
                add_rank(value, origin.reason)
            else:
                add("size", origin.symbol, value, origin.axis, origin.reason)
    for value in sorted(inference.pinned):
        for axis, dim in enumerate(graph.type(value).shape or () if value in graph.values else ()):
            add("size", dim, value, axis, STATE_REASON)
    return sorted(found, key=lambda unknown: -len(unknown.affected))


def _rankless_after(graph: Graph, start: ValueId, origins: Container[ValueId]) -> list[ValueId]:
    def onward(value: ValueId) -> list[ValueId]:
        made = (key for reader in graph.readers(value) for key in reader.results)
        # One with an origin of its own would be unknown anyway.
        return [key for key in made if key not in origins and graph.type(key).shape is None]

    return reachable([start], onward)
