"""Inference of a graph that may have variables: in rounds at first, and after an edit only as needed."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from explorer.ir.facts import Inference
from explorer.ir.graph import Graph
from explorer.ir.records import NodeId, ValueId
from explorer.ir.types import Type
from explorer.ir.variables import Variable, variable_problems, variables
from explorer.shapes.forced import ties_sizes
from explorer.shapes.propagation import propagate
from explorer.shapes.variables import Types, first_guess, next_types, read_values
from explorer.support.errors import ExplorerError

_RULES = ("relax", "merge")
_MAX_ROUNDS = 8

Variables = Mapping[str, Variable]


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
    held = first_guess(graph, settings, found)
    graph = propagate(graph, settings, _pins(graph, found, held))
    for _ in range(_MAX_ROUNDS):
        assumed, held = held, next_types(graph, found, held)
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
        held = {
            name: now.pinned[value]
            for name, variable in found.items()
            for value in read_values(graph, variable)
            if value in now.pinned
        }
        if _pins(graph, found, next_types(graph, found, held)) != now.pinned:
            return _checked(_settled(graph, now, found), found, found)
    # Variables of the old kind state no shape, and their rules look along whole paths of the graph.
    return _checked(
        graph, found, {name for name in found if name in stale or found[name].stated.shape is None}
    )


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
    return stale, any(
        ties_sizes(each, each.nodes[key], before.pinned)
        for key in touched
        for each in (old, graph)
        if key is not None and key in each.nodes
    )


def _pins(graph: Graph, found: Variables, held: Types) -> dict[ValueId, Type]:
    return {value: type_ for name, type_ in held.items() for value in read_values(graph, found[name])}


def _checked(graph: Graph, found: Variables, stale: Collection[str]) -> Graph:
    """The graph with the problems of its variables. Those of the `stale` ones are found afresh."""
    inference = graph.inference
    assert inference is not None
    checked = {
        name: (variable, tuple(variable_problems(graph, variable)))
        if name in stale
        else inference.variables[name]
        for name, variable in found.items()
    }
    problems = [problem for problem in graph.problems if problem.kind != "variable"]
    problems += (problem for _, listed in checked.values() for problem in listed)
    uses = graph.uses if found else graph.known_uses
    return replace(
        graph, problems=tuple(problems), inference=replace(inference, variables=checked), known_uses=uses
    )
