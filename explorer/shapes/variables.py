"""The types of variables that hold at every inference, not only the first.

An input may have another size at each inference, so a size that a variable keeps is a symbol of its own.
Sizes are first assumed equal wherever they might be, and told apart until the assumption reproduces itself:
two that start equal, and are written equal whenever they were read equal, are equal for ever.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping
from dataclasses import replace
from itertools import count
from typing import NamedTuple

from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.errors import ExplorerError
from explorer.ir.facts import UNKNOWN_FACT, Fact, Inference
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, ValueId
from explorer.ir.types import Shape, Type
from explorer.ir.variables import Variable, variable_problems, variables
from explorer.shapes.forced import ContractedSizes, joined_sizes
from explorer.shapes.propagation import propagate
from explorer.shapes.seeds import seed

RULES = ("relax", "merge")
_MAX_ROUNDS = 8

Types = Mapping[str, Type]


class _Size(NamedTuple):
    """A size that needs a symbol. Those with equal keys share one."""

    key: Hashable
    name: str
    bounds: tuple[int, int | None]


class _Plan(NamedTuple):
    type: Type
    sizes: Mapping[int, _Size]  # By axis; they replace the type's dims.


def propagate_with_state(graph: Graph, settings: Inference) -> Graph:
    """`propagate`, with each variable's type settled and its inconsistencies among the problems."""
    if settings.variable_rule not in RULES:
        raise ExplorerError(f"variable_rule must be 'relax' or 'merge', not {settings.variable_rule!r}")
    before = graph.inference
    if before is not None and (before.inputs, before.variable_rule) == (
        settings.inputs,
        settings.variable_rule,
    ):
        graph = propagate(graph, settings)
        assert graph.inference is not None
        settings = graph.inference
        found = variables(graph, settings.state_nodes)
        held = _pinned(graph, found)
        if _pins(graph, found, _next_types(graph, found, held)) == settings.pinned:
            return _with_problems(graph, found)
    else:
        found = variables(graph)
        if before is not None and before.variable_rule != settings.variable_rule:
            graph = replace(graph, inference=replace(before, tables=None))
    return _with_problems(_settled(graph, settings, found), found)


def _settled(graph: Graph, settings: Inference, found: Mapping[str, Variable]) -> Graph:
    if not found:
        return propagate(graph, settings, {})
    plans = {name: _hoped(variable) for name, variable in found.items() if _is_framed(variable)}
    held = _named(plans, _symbols(seed(graph, settings.inputs).types))
    graph = propagate(graph, settings, _pins(graph, found, held))
    for _ in range(_MAX_ROUNDS):
        assumed, held = held, _next_types(graph, found, held)
        if held == assumed:
            return graph
        graph = propagate(graph, None, _pins(graph, found, held))
    return propagate(graph, None, {})  # Each reader then yields no more than its variable states.


def _is_framed(variable: Variable) -> bool:
    """Whether it states a shape of its own, rather than taking its initial value's."""
    return variable.stated.shape is not None


def _hoped(variable: Variable) -> _Plan:
    """The first guess, made so that the caches of a language model need one walk of the graph."""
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


def _next_types(graph: Graph, found: Mapping[str, Variable], held: Types) -> dict[str, Type]:
    """The variables' types, given the facts that followed from assuming `held`."""
    if not found:
        return {}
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
    def facts(values: Collection[ValueId]) -> list[Fact]:
        return [graph.facts.get(value) or Fact(graph.type(value)) for value in values]

    # What is written tells nothing until the readers have had a type.
    initial, written = facts(variable.initial), facts(() if held is None else variable.written)
    sources = [variable.stated, *(fact.type for fact in (*initial, *facts(variable.written)))]
    dtype = next((type_.dtype for type_ in sources if type_.dtype is not None), None)
    framed = _is_framed(variable)
    frame = variable.stated.shape if framed else (initial or [UNKNOWN_FACT])[0].type.shape
    ends = [fact.type.shape for fact in (*initial, *written)]
    ranked = [shape for shape in ends if shape is not None and frame is not None and len(shape) == len(frame)]
    before = None if held is None else held.shape
    lost_rank = len(ranked) < len(ends) or (held is not None and before is None)
    if frame is None or (lost_rank and not framed):
        return _Plan(Type(dtype), {})
    if before is None or len(before) != len(frame):
        before = frame
    # Only sizes that are proven, and are set at every inference, can be compared between variables.
    comparable = len(ranked) == len(ends) and not any(fact.proven for fact in (*initial, *written))
    comparable &= all(graph.nodes[key].block == MAIN for key in (*variable.readers, *variable.writers))
    comparable &= (len(variable.readers), len(variable.writers)) == (1, 1)
    shape, sizes = list(frame), {}
    forced = dict(
        size
        for value in _read_values(graph, variable)
        for size in joined_sizes(graph, value, len(frame), given)
    )
    for axis, dim in enumerate(frame):
        seen = tuple(each[axis] for each in ranked)
        if isinstance(dim, int) and (framed or all(each == dim for each in (before[axis], *seen))):
            continue
        if axis in forced:
            shape[axis] = forced[axis]
            continue
        # With no initial value, the first read is sized by which axes are dynamic.
        start = None if initial else (axis, frame)
        key = (
            (before[axis], tuple(map(equal.representative, seen)), start)
            if comparable
            else (variable.id, axis)
        )
        grows = 0 in seen[: len(initial)] or any(
            _exceeds(each, before[axis]) for each in seen[len(initial) :]
        )
        name = _name_for(dim if framed else 0, axis, grows)
        sizes[axis] = _Size(key, name, dims.bounds(dim) if framed else (0, None))
    return _Plan(Type(dtype, Shape(shape)), sizes)


def _exceeds(written: Dim, read: Dim) -> bool:
    return written != read and dims.at_least(written, read)


def _named(plans: Mapping[str, _Plan], given: Collection[str]) -> dict[str, Type]:
    taken = set(given)
    symbols: dict[Hashable, Dim] = {}
    numbers: defaultdict[str, Iterator[int]] = defaultdict(lambda: count(1))

    def symbol(size: _Size) -> Dim:
        key = size.key, size.bounds
        if key not in symbols:
            stem = f"{size.name}_before" if size.name in given else size.name
            name = next(name for n in numbers[stem] if (name := stem + f"_{n}" * (n > 1)) not in taken)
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


def _read_values(graph: Graph, variable: Variable) -> list[ValueId]:
    return [value for key in variable.readers for value in graph.nodes[key].outputs[:1] if value is not None]


def _pins(graph: Graph, found: Mapping[str, Variable], held: Types) -> dict[ValueId, Type]:
    return {value: type_ for name, type_ in held.items() for value in _read_values(graph, found[name])}


def _pinned(graph: Graph, found: Mapping[str, Variable]) -> dict[str, Type]:
    pins = graph.inference.pinned if graph.inference else {}
    return {
        name: pins[value]
        for name, variable in found.items()
        for value in _read_values(graph, variable)
        if value in pins
    }


def _with_problems(graph: Graph, found: Mapping[str, Variable]) -> Graph:
    others = tuple(problem for problem in graph.problems if problem.kind != "variable")
    problems = (*others, *variable_problems(graph, found.values()))
    return graph if problems == graph.problems else replace(graph, problems=problems)
