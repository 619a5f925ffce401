"""Keeping the types that a model declares true while it is changed."""

from collections.abc import Collection, Iterator, Mapping

from explorer.ir import dims
from explorer.ir.draft import Draft
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, ValueId
from explorer.ir.types import UNKNOWN_TYPE, Shape, Type
from explorer.ops.passthrough import is_passthrough
from explorer.shapes.infer import infer
from explorer.support.walking import reachable


def redeclarations(before: Graph, after: Graph) -> dict[ValueId, Type]:
    """New types for the values of `after` whose declared ones were true only of `before`."""
    before, after = infer(before), infer(after)
    assert before.inference is not None and after.inference is not None
    stored = after.inference.stored
    changed = (key for key, was, now in before.facts.changes(after.facts) if was and now)
    if not stored:  # Then only a value that declares a type is of interest, and most declare none.
        ports = _ports(after)
        changed = (key for key in changed if after.values[key].declared is not UNKNOWN_TYPE or key in ports)
    stale = {key for key in changed if before.type(key) != after.type(key)}
    if before.inference.inputs and not after.inference.inputs:  # Those shapes had set all declarations aside.
        stale = {value.id for value in after.values}
    if stored and (sources := [*stale, *(key for key in _remade(before, after) if key in stored)]):
        # What inference could not tell it took from the file, which hides that it may have changed.
        stale.update(stored.intersection(reachable(sources, lambda key: _following(after, key))))
    return fresh_types(after, stale)


def fresh_types(graph: Graph, stale: Collection[ValueId]) -> dict[ValueId, Type]:
    """What to declare of these values of an inferred graph, by inference that ignores what they declare."""
    assert graph.inference is not None
    vague = vague_types(graph, stale)
    if not graph.inference.stored.isdisjoint(vague):
        graph = infer(declaring(graph, vague))
    types = {key: Type(graph.type(key).dtype, None, type_.containers) for key, type_ in vague.items()}
    return types | declarable(graph, {key: vague[key] for key in _ports(graph) if key in vague})


def vague_types(graph: Graph, keys: Collection[ValueId]) -> dict[ValueId, Type]:
    """The declared types without their sizes. A port keeps its rank, which formats may demand."""
    ports, fed, types = _ports(graph), set(graph.main.inputs), {}
    for value in (graph.values[key] for key in sorted(keys) if key not in fed):
        was, maker = value.declared, graph.producer(value.id)
        if value.tensor is not None or (was == UNKNOWN_TYPE and value.id not in ports):
            continue
        if not (maker and is_passthrough(maker)):  # Its declaration is all that defines it.
            shape = was.with_dims(lambda _: dims.UNKNOWN_DIM).shape if value.id in ports else None
            types[value.id] = Type(was.dtype, shape, was.containers)
    return types


def declarable(graph: Graph, fallbacks: Mapping[ValueId, Type]) -> dict[ValueId, Type]:
    """The inferred types, in sizes and the names that the inputs declare, which alone a file can use."""
    named = {dim for each in graph.main.inputs for dim in graph.values[each].declared.shape or ()}
    types = {}
    for key, fallback in fallbacks.items():
        known = graph.type(key)
        shape = known.shape and Shape(
            dim if isinstance(dim, int) or dim in named else dims.UNKNOWN_DIM for dim in known.shape
        )
        dtype = fallback.dtype if known.dtype is None else known.dtype
        types[key] = Type(dtype, fallback.shape if shape is None else shape, known.containers)
    return types


def declaring(graph: Graph, types: Mapping[ValueId, Type]) -> Graph:
    draft = Draft(graph)
    for key, type_ in types.items():
        draft.put_value(key, graph.values[key]._replace(declared=type_))
    return draft.freeze()


def _ports(graph: Graph) -> set[ValueId]:
    return {key for block in graph.blocks for key in (*block.inputs, *block.outputs)}


def _remade(before: Graph, after: Graph) -> Iterator[ValueId]:
    """The results of nodes that now compute something else."""
    for _, old, new in before.nodes.changes(after.nodes):
        if new and (not old or old._replace(name=new.name) != new):
            yield from new.results
    for key, was, now in before.values.changes(after.values):
        if was and now and was.tensor is not now.tensor:
            yield from _following(after, key)


def _following(graph: Graph, key: ValueId) -> Iterator[ValueId]:
    for reader in graph.readers(key):
        yield from reader.results
        yield from (each for body in reader.bodies.values() for each in graph.blocks[body].inputs)
    if graph.is_output(key):
        for block in graph.blocks:
            if block.id != MAIN and block.owner is not None and key in block.outputs:
                yield from (*graph.nodes[block.owner].results, *block.inputs)
