"""The types of variables that hold at every inference, not only the first.

An input may have another size at each inference, so a size that a variable keeps is a symbol of its own.
Sizes are first assumed equal wherever they might be, and told apart until the assumption reproduces itself:
two that start equal, and are written equal whenever they were read equal, are equal for ever.
"""

from collections.abc import Collection, Hashable, Mapping
from functools import cache
from typing import NamedTuple

from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.facts import Inference
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, ValueId
from explorer.ir.types import Shape, Type
from explorer.ir.variables import Variable
from explorer.ops.apply import known_fact
from explorer.shapes.forced import ContractedSizes, joined_sizes
from explorer.shapes.naming import numbered
from explorer.shapes.seeds import seed

Types = Mapping[str, Type]


class _Size(NamedTuple):
    """A size that needs a symbol. Those with equal keys share one."""

    key: Hashable
    name: str
    bounds: tuple[int, int | None]


class _Plan(NamedTuple):
    type: Type
    sizes: Mapping[int, _Size]  # By axis; they replace the type's dims.


def first_guess(graph: Graph, settings: Inference, found: Mapping[str, Variable]) -> dict[str, Type]:
    """Made so that the caches of a language model need one walk of the graph."""
    plans = {name: _first_plan(variable) for name, variable in found.items() if _states_shape(variable)}
    return _named(plans, _symbols(seed(graph, settings, settings.inputs).types))


def _states_shape(variable: Variable) -> bool:
    """Whether it states a shape of its own, rather than taking its initial value's."""
    return variable.stated.shape is not None


def _first_plan(variable: Variable) -> _Plan:
    shape = variable.stated.shape or Shape()
    sizes = {
        axis: _Size((axis, shape), _name_for(dim, axis, grows=axis > 0), dims.bounds(dim))
        for axis, dim in enumerate(shape)
        if not isinstance(dim, int)
    }
    return _Plan(variable.stated, sizes)


def _name_for(stated: Dim, axis: int, grows: bool) -> str:
    name = dims.symbol_name(stated) or ""
    return name if name.isidentifier() else "past" if grows else "size" if axis else "batch"


def next_types(graph: Graph, found: Mapping[str, Variable], held: Types) -> dict[str, Type]:
    """The variables' types, given the facts that followed from assuming `held`."""
    assert graph.inference is not None
    if graph.inference.variable_rule == "merge":
        return {name: _first_type(graph, variable) for name, variable in found.items()}
    given = _symbols(graph.inference.seeds)
    equal = ContractedSizes(graph, given)
    plans = {name: _plan(graph, variable, held.get(name), given, equal) for name, variable in found.items()}
    return _named(plans, given)


def _first_type(graph: Graph, variable: Variable) -> Type:
    """nGraph in 2021: a reader yields what its initial value is."""
    initial = [graph.type(value) for value in variable.initial]
    return initial[0] if initial else variable.stated


def _plan(
    graph: Graph, variable: Variable, held: Type | None, given: Collection[str], equal: ContractedSizes
) -> _Plan:
    initial = [known_fact(graph, value) for value in variable.initial]
    written = [known_fact(graph, value) for value in variable.written]
    types = [variable.stated, *(fact.type for fact in (*initial, *written))]
    dtype = next((type_.dtype for type_ in types if type_.dtype is not None), None)
    # What is written tells nothing until the readers have had a type.
    sources = initial if held is None else initial + written

    framed = _states_shape(variable)
    frame = variable.stated.shape if framed else initial[0].type.shape if initial else None
    if frame is None:
        return _Plan(Type(dtype), {})
    shapes = [each for fact in sources if (each := fact.type.shape) is not None and len(each) == len(frame)]
    keeps_rank = len(shapes) == len(sources)
    before = frame if held is None else held.shape
    if not framed and (before is None or not keeps_rank):
        return _Plan(Type(dtype), {})
    before = before if before is not None and len(before) == len(frame) else frame

    # Only sizes that are set at every inference, can be compared between variables.
    comparable = keeps_rank and _is_always_set(graph, variable)
    forced = dict(
        size
        for value in read_values(graph, variable)
        for size in joined_sizes(graph, value, len(frame), given)
    )
    shape, sizes = list(frame), {}
    for axis, dim in enumerate(frame):
        seen = [each[axis] for each in shapes]
        if isinstance(dim, int) and (framed or all(each == dim for each in (before[axis], *seen))):
            continue
        if axis in forced:
            shape[axis] = forced[axis]
            continue
        # With no initial value, the first read is sized by which axes are dynamic.
        start = None if initial else (axis, frame)
        history = before[axis], tuple(map(equal.representative, seen)), start
        firsts, laters = seen[: len(initial)], seen[len(initial) :]
        grows = 0 in firsts or any(_exceeds(each, before[axis]) for each in laters)
        stated = dim if framed else dims.UNKNOWN_DIM
        key = history if comparable else (variable.id, axis)
        sizes[axis] = _Size(key, _name_for(stated, axis, grows), dims.bounds(stated))
    return _Plan(Type(dtype, Shape(shape)), sizes)


def _is_always_set(graph: Graph, variable: Variable) -> bool:
    """Whether each inference reads it once and writes it once."""
    once = len(variable.readers) == len(variable.writers) == 1
    return once and all(graph.nodes[key].block == MAIN for key in (*variable.readers, *variable.writers))


def _exceeds(written: Dim, read: Dim) -> bool:
    return written != read and dims.at_least(written, read)


def _named(plans: Mapping[str, _Plan], given: Collection[str]) -> dict[str, Type]:
    taken = set(given)
    symbols: dict[Hashable, Dim] = {}
    offers = cache(numbered)  # Each stem goes on from where it stopped.

    def symbol(size: _Size) -> Dim:
        key = size.key, size.bounds
        if key not in symbols:
            stem = f"{size.name}_before" if size.name in given else size.name
            name = next(name for name in offers(stem) if name not in taken)
            taken.add(name)
            symbols[key] = dims.symbol(name, *size.bounds)
        return symbols[key]

    return {
        name: Type(
            type_.dtype,
            type_.shape
            and Shape(symbol(sizes[axis]) if axis in sizes else dim for axis, dim in enumerate(type_.shape)),
        )
        for name, (type_, sizes) in plans.items()
    }


def _symbols(types: Mapping[ValueId, Type]) -> set[str]:
    return {name for type_ in types.values() for dim in type_.shape or () for name in dims.symbols(dim)}


def read_values(graph: Graph, variable: Variable) -> list[ValueId]:
    return [value for key in variable.readers for value in graph.nodes[key].outputs[:1] if value is not None]
