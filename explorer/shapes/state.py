"""Inference of a graph that may have variables: in rounds at first, and after an edit only as needed.

A variable's type must hold at every inference, not only the first.
An input may have another size at each inference, so a size that a variable keeps is a symbol of its own.
Sizes are first assumed equal wherever they might be, and told apart until the assumption reproduces itself:
two that start equal, and are written equal whenever they were read equal, are equal for ever.
"""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.facts import Inference
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, NodeId, ValueId
from explorer.ir.types import Shape, Type
from explorer.ir.variables import Variable, variable_problems, variables
from explorer.ops.apply import known_fact
from explorer.shapes.forced import ContractedSizes, joined_sizes, ties_sizes
from explorer.shapes.naming import numbered
from explorer.shapes.propagation import propagate
from explorer.shapes.seeds import seed
from explorer.support.errors import ExplorerError

_RULES = ("relax", "merge")
_MAX_ROUNDS = 8

Variables = Mapping[str, Variable]
Types = Mapping[str, Type]


def propagate_with_state(graph: Graph, settings: Inference) -> Graph:
    """`propagate`, with each variable's type settled and its inconsistencies among the problems."""
    if settings.variable_rule not in _RULES:
        raise ExplorerError(f"variable_rule must be 'relax' or 'merge', not {settings.variable_rule!r}")
    before = graph.inference
    if before is not None and before.variable_rule != settings.variable_rule:
        graph = replace(graph, inference=replace(before, tables=None))
    elif before is not None and before.inputs == settings.inputs:
        return _updated(propagate(graph, settings), before)
    found = variables(graph)
    return _checked(_settled(graph, settings, found), found, found)


def _settled(graph: Graph, settings: Inference, found: Variables) -> Graph:
    if not found:
        return propagate(graph, settings, {})
    held = _first_guess(graph, settings, found)
    graph = propagate(graph, settings, _pins(graph, found, held))
    for _ in range(_MAX_ROUNDS):
        assumed, held = held, _next_types(graph, found, held)
        if held == assumed:
            return graph
        graph = propagate(graph, None, _pins(graph, found, held))
    return propagate(graph, None, {})  # Each reader then yields no more than its variable states.


def _updated(graph: Graph, before: Inference) -> Graph:
    """The graph has been propagated with the types that its variables had `before` it was edited."""
    now = graph.inference
    assert now is not None
    found = variables(graph, now.state_nodes)
    if not (found or before.variables):
        return graph
    stale, is_tied = _reach_of_edit(graph, before, found)
    if stale or is_tied or found.keys() != before.variables.keys():
        reads = ((name, key) for name, variable in found.items() for key in _read_values(graph, variable))
        held = {name: now.pinned[key] for name, key in reads if key in now.pinned}
        if _pins(graph, found, _next_types(graph, found, held)) != now.pinned:
            return _checked(_settled(graph, now, found), found, found)
    # Variables of the old kind state no shape, and their rules look along whole paths of the graph.
    unstated = {name for name, variable in found.items() if variable.stated.shape is None}
    return _checked(graph, found, {*stale, *unstated})


def _reach_of_edit(graph: Graph, before: Inference, found: Variables) -> tuple[Collection[str], bool]:
    """The variables that it touched, and whether it touched a node that ties sizes together."""
    assert graph.inference is not None
    if before.tables is None or before.seeds != graph.inference.seeds:
        return found, True
    nodes, values, blocks, facts = before.tables
    old = replace(graph, nodes=nodes, values=values, blocks=blocks, facts=facts)
    touched: set[NodeId | None] = set(nodes.changed_keys(graph.nodes))
    for value in (*values.changed_keys(graph.values), *facts.changed_keys(graph.facts)):
        if value in graph.values:
            touched.update(graph.users(value), [graph.values[value].producer])
    stale = {
        name
        for name, variable in found.items()
        if name not in before.variables
        or variable != before.variables[name][0]
        or not touched.isdisjoint(variable.readers + variable.writers)
    }
    versions = ((each, each.nodes.get(key)) for key in touched if key is not None for each in (old, graph))
    return stale, any(node and ties_sizes(each, node, before.pinned) for each, node in versions)


def _pins(graph: Graph, found: Variables, held: Types) -> dict[ValueId, Type]:
    return {value: type_ for name, type_ in held.items() for value in _read_values(graph, found[name])}


def _checked(graph: Graph, found: Variables, stale: Collection[str]) -> Graph:
    """The graph with the problems of its variables. Those of the `stale` ones are found afresh."""
    inference = graph.inference
    assert inference is not None
    checked = {
        name: (each, tuple(variable_problems(graph, each))) if name in stale else inference.variables[name]
        for name, each in found.items()
    }
    problems = [problem for problem in graph.problems if problem.kind != "variable"]
    problems += (problem for _, listed in checked.values() for problem in listed)
    uses = graph.uses if found else graph.known_uses
    inference = replace(inference, variables=checked)
    return replace(graph, problems=tuple(problems), inference=inference, known_uses=uses)


class _Size(NamedTuple):
    """A size that needs a symbol. Those with equal keys share one."""

    key: Hashable
    name: str
    bounds: tuple[int, int | None]


class _Plan(NamedTuple):
    type: Type
    sizes: Mapping[int, _Size]  # By axis; they replace the type's dims.


def _first_guess(graph: Graph, settings: Inference, found: Variables) -> dict[str, Type]:
    """Made so that the caches of a language model need one walk of the graph."""
    plans = {name: _first_plan(each) for name, each in found.items() if each.stated.shape is not None}
    return _named(plans, _symbols(seed(graph, settings, settings.inputs).types))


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


def _next_types(graph: Graph, found: Variables, held: Types) -> dict[str, Type]:
    """The variables' types, given the facts that followed from assuming `held`."""
    assert graph.inference is not None
    if graph.inference.variable_rule == "merge":  # As in nGraph in 2021: a reader yields its initial value.
        return {name: graph.type(v.initial[0]) if v.initial else v.stated for name, v in found.items()}
    given = _symbols(graph.inference.seeds)
    equal = ContractedSizes(graph, given)
    plans = {name: _plan(graph, variable, held.get(name), given, equal) for name, variable in found.items()}
    return _named(plans, given)


def _plan(
    graph: Graph, variable: Variable, held: Type | None, given: Collection[str], equal: ContractedSizes
) -> _Plan:
    initial = [known_fact(graph, value) for value in variable.initial]
    written = [known_fact(graph, value) for value in variable.written]
    types = [variable.stated, *(fact.type for fact in (*initial, *written))]
    dtype = next((type_.dtype for type_ in types if type_.dtype is not None), None)
    # What is written tells nothing until the readers have had a type.
    sources = initial if held is None else initial + written

    framed = variable.stated.shape is not None  # Else it takes the shape of its initial value.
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
    reads = _read_values(graph, variable)
    forced = dict(size for value in reads for size in joined_sizes(graph, value, len(frame), given))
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

    def named(type_: Type, sizes: Mapping[int, _Size]) -> Type:
        shape = (symbol(sizes[axis]) if axis in sizes else dim for axis, dim in enumerate(type_.shape or ()))
        return Type(type_.dtype, type_.shape and Shape(shape))

    return {name: named(*plan) for name, plan in plans.items()}


def _symbols(types: Mapping[ValueId, Type]) -> set[str]:
    return {name for type_ in types.values() for dim in type_.shape or () for name in dims.symbols(dim)}


def _read_values(graph: Graph, variable: Variable) -> list[ValueId]:
    return [value for key in variable.readers for value in graph.nodes[key].outputs[:1] if value is not None]
