"""Branches and loops."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import zip_longest
from math import prod
from typing import Any, TypeAlias

import numpy as np

from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.dtypes import BOOL, INT64
from explorer.ir.facts import Fact, same_fact
from explorer.ir.graph import Graph, GraphReader
from explorer.ir.records import Node, ValueId
from explorer.ir.table import TableDraft
from explorer.ir.types import Shape, Type
from explorer.ops import costs
from explorer.ops.apply import op_of
from explorer.ops.meaning import UNTOLD, Meaning, meaning
from explorer.ops.op import Conflict, Each, Op, Undecided, agree, is_symbolic, normal_axis

Iteration: TypeAlias = Callable[[Sequence[Fact]], Sequence[Fact]]

_EXACT_ROUNDS = 3
BACK_EDGE = "back_edge"  # The family that closes a loop made as a cycle of the dataflow, as in TensorFlow 1.


def truth(fact: Fact | None) -> bool | None:
    """The value of a condition, if it is known."""
    if fact is None or fact.content is None or fact.content.size != 1 or is_symbolic(fact):
        return None
    return bool(fact.content.item())


def either(a: Fact, b: Fact) -> Fact:
    """What holds whichever of the two a value turns out to be."""
    if same_fact(a, b):
        return a
    for empty, other in (a, b), (b, a):
        if empty.items == () and other.type.containers == empty.type.containers:
            return Fact(other.type)
    if a.type.containers or not (a.items and b.items):
        return Fact(a.type.join(b.type))
    # What a handle stands for. An item that only one of them has tells of something that the other lacks.
    items = (x.join(y) if x and y else x or y for x, y in zip_longest(a.items, b.items))
    return Fact(a.type.join(b.type), items=tuple(items))


def branch(
    op: Op, condition: Fact, then: tuple[str, Sequence[Fact]], otherwise: tuple[str, Sequence[Fact]]
) -> Each:
    """The outputs of an If, given each body's name and inputs."""
    taken = truth(condition)
    first = op.run_body(*then, live=taken is not False)
    second = op.run_body(*otherwise, live=taken is not True)
    if taken is not None:
        return Each(first if taken else second)
    return Each([_chosen(condition, a, b) for a, b in zip(first, second, strict=True)])


def _chosen(condition: Fact, then: Fact, otherwise: Fact) -> Fact:
    """A condition on sizes alone leaves a dim that differs between the branches an expression."""
    joined, a, b = either(then, otherwise), then.type.shape, otherwise.type.shape
    if condition.content is None or joined.type.containers or not (joined.type.shape and a and b):
        return joined
    shape = Shape(dims.choose(condition.content.item(), *pair) for pair in zip(a, b, strict=True))
    return joined._replace(type=Type(joined.type.dtype, shape))


def settle_loop(op: Op, carried: Sequence[Fact], iterate: Iteration) -> list[Fact]:
    """`settle`, for a node with a body.

    Each round of an outer loop visits it again, knowing no more than the last time. What it lost then it
    would lose again, so it starts without that. Otherwise the rounds would multiply at each level.
    """
    earlier = list(zip(carried, op.settled or [(fact, fact) for fact in carried], strict=True))
    start = [_without_losses(fact, *then) for fact, then in earlier]
    # What fills a list may have changed since, so that is only a guess.
    guess = [
        final if fact.items is not None and same_fact(fact, first) else plain
        for plain, (fact, (first, final)) in zip(start, earlier, strict=True)
    ]
    holds = not _same_facts(guess, start) and _same_facts(guess, _widened(guess, iterate))
    found = guess if holds else settle(start, iterate)
    op.settled = list(zip(carried, found, strict=True))
    return found


def _without_losses(fact: Fact, first: Fact, final: Fact) -> Fact:
    """The fact, less what an earlier visit lost on the way from `first` to `final`."""
    if same_fact(first, final) or fact.items is not None or first.items is not None:
        return fact
    joined = either(fact, final)
    now, was, became, either_one = (each.type.shape for each in (fact, first, final, joined))
    if became is not None and either_one is None:  # It has another rank now.
        return fact
    if now and was and became and either_one:
        axes = zip(now, was, became, either_one, strict=True)
        shape = Shape(dim if before == after else lost for dim, before, after, lost in axes)
        return Fact(Type(joined.type.dtype, shape, joined.type.containers))
    return joined


def _same_facts(a: Sequence[Fact], b: Sequence[Fact]) -> bool:
    return all(map(same_fact, a, b))


def _widened(carried: Sequence[Fact], iterate: Iteration) -> list[Fact]:
    return [either(old, new) for old, new in zip(carried, iterate(carried), strict=True)]


def settle(carried: Sequence[Fact], iterate: Iteration) -> list[Fact]:
    """What holds of a loop's carried values at every iteration. `iterate` gives their next facts."""
    current, rounds = list(carried), 0
    while True:
        widened = _widened(current, iterate)
        rounds += 1
        if rounds > _EXACT_ROUNDS:
            widened = [_unbounded(old, new) for old, new in zip(current, widened, strict=True)]
        if _same_facts(current, widened):
            return widened
        current = widened


def _unbounded(old: Fact, new: Fact) -> Fact:
    """Bounds that still move are given up, or a growing size would never settle."""

    def settled(was: Type, now: Type) -> Type:
        if was.shape is None or now.shape is None:
            return now
        shape = Shape(a if a == b else dims.UNKNOWN_DIM for a, b in zip(was.shape, now.shape, strict=True))
        return Type(now.dtype, shape, now.containers)

    items = new.items and (*map(settled, old.items or (), new.items), *new.items[len(old.items or ()) :])
    return new._replace(type=settled(old.type, new.type), items=items)


def stacked(fact: Fact, count: Dim, axis: int = 0) -> Type:
    shape = fact.type.shape
    if shape is None:
        return Type(fact.type.dtype)
    axis = normal_axis(axis, len(shape) + 1)
    return Type(fact.type.dtype, Shape([*shape[:axis], count, *shape[axis:]]))


def unless_skipped(op: Op, result: Fact, count: Dim) -> Fact:
    """A result of a body that runs `count` times.

    If never, runtimes make 0 of the sizes that they cannot infer, and may not even keep the rank.
    """
    shape = result.type.shape
    if shape and (count == 0 or not op.assumes(count - 1)):
        shape = None
    elif shape:
        shape = Shape(dim if isinstance(dim, int) else dims.choose(count, dim, 0) for dim in shape)
    return Fact(Type(result.type.dtype, shape))


def _if(op: Op) -> Each:
    return branch(op, op.fact(), (op.param("then_body"), ()), (op.param("else_body"), ()))


def _loop(op: Op) -> Each:
    """Operands: the most iterations, a condition, the carried values. The body also counts, and scans."""
    initial = [op.fact(index) for index in range(2, len(op.operands))]
    body = op.graph.blocks[op.node.bodies["body"]]
    # Runtimes give these two as scalars or as vectors of one, whichever the body declares.
    counting, checking = ([1] if op.graph.values[port].declared.shape else [] for port in body.inputs[:2])
    counter = Fact(Type(INT64, Shape(counting)))
    starts = truth(op.fact(1)) if op.has(1) else True
    going = Fact(Type(BOOL, Shape(checking)), np.full(checking, True) if starts else None)
    results: list[Fact] = []

    def iterate(carried: Sequence[Fact]) -> Sequence[Fact]:
        results[:] = op.run_body("body", [counter, *carried])
        return [carried[0] if truth(results[0]) else Fact(carried[0].type), *results[1 : len(carried)]]

    going, *final = settle_loop(op, [going, *initial], iterate)
    limit: Any = op.dim("limit") if op.has(0) else dims.ANY_INTEGER
    if truth(going) and not dims.is_anonymous(limit):
        count = dims.maximum(limit, 0)
    else:
        enters = starts and (not op.has(0) or dims.lowest(limit) > 0)
        count = op.fresh(1 if enters else 0, None if dims.is_anonymous(limit) else limit)
    scans = results[len(initial) + 1 :]
    return Each([*final, *(stacked(unless_skipped(op, fact, count), count) for fact in scans)])


def _while(op: Op) -> Each:
    initial = [op.fact(index) for index in range(len(op.operands))]
    final = settle_loop(op, initial, lambda carried: op.run_body("body", carried))
    op.run_body("cond", final)
    return Each(final)


def _scan(op: Op) -> Each:
    scanned = op.integer("num_scan_inputs")
    states = len(op.operands) - scanned
    if states < 0:
        raise Conflict(f"scans {scanned} of its {len(op.operands)} inputs")
    count: Dim = dims.UNKNOWN_DIM
    slices: list[Fact] = []
    results: list[Fact] = []
    for index, axis in enumerate(op.ints("scan_input_axes") or [0] * scanned, states):
        shape = op.fact(index).type.shape
        if shape is not None:
            axis = normal_axis(axis, len(shape))
            count = agree(count, shape[axis], "the scanned lengths")
            shape = Shape(shape[:axis] + shape[axis + 1 :])
        slices.append(Fact(Type(op.dtype(index), shape)))

    def iterate(carried: Sequence[Fact]) -> Sequence[Fact]:
        results[:] = op.run_body("body", [*carried, *slices])
        return results[:states]

    final = settle_loop(op, [op.fact(index) for index in range(states)], iterate)
    axes = op.ints("scan_output_axes") or [0] * (len(results) - states)
    scans = zip(results[states:], axes, strict=True)
    return Each([*final, *(stacked(fact, count, axis) for fact, axis in scans)])


def trip_count(op: costs.Sized, tests: Sequence[ValueId]) -> int:
    """Of a loop that is sure to run to its limit. `tests` are the conditions that its body returns."""
    conditions = [*tests, op.node.inputs[1]] if op.has(1) else []
    if not all(key is not None and truth(op.graph.facts.get(key)) for key in conditions):
        raise Undecided
    return op.number("limit")


def slice_count(op: costs.Sized, outer: int = -1, inner: int = -1) -> int:
    """How many of the body's input `inner` make up the node's input `outer`."""
    return prod(op.input(outer)) // prod(op.shape(op.body.inputs[inner]))


# Operand: the condition. Parameters: then_body and else_body, the names of bodies that take no inputs.
IF = Meaning("if", "control", rule=_if, dtypes=(UNTOLD,))
# Parameter: limit.
LOOP = Meaning(
    "loop", "control", rule=_loop, dtypes=(UNTOLD,), iterations=lambda op: trip_count(op, op.body.outputs[:1])
)
# Operands: the carried values, which its bodies "cond" and "body" both take.
WHILE = Meaning("", "control", rule=_while, dtypes=(UNTOLD,), iterations=costs.unknown)
# Operands: states, then scanned tensors. Parameters: num_scan_inputs, scan_input_axes, scan_output_axes.
SCAN = Meaning("scan", "control", rule=_scan, dtypes=(UNTOLD,), iterations=slice_count)


def known_condition(graph: GraphReader, node: Node) -> bool | None:
    """The value of an If's condition, if it is the same in every run. None for any other node."""
    if meaning(node.kind).family != "if" or len(node.bodies) != 2:
        return None
    op = op_of(graph, node)
    return truth(op.fact()) if op.has(0) else None


def back_edges(graph: Graph) -> list[ValueId]:
    """The values that are read only in the next iteration."""
    return [key for node in graph.nodes if meaning(node.kind).family == BACK_EDGE for key in node.results]


def opened(graph: Graph) -> Graph:
    """The graph with no producers for its back edges, so that its order is that of one iteration."""
    keys = back_edges(graph)
    values = TableDraft(graph.values)
    for key in keys:
        values.put(key, values[key]._replace(producer=None))
    return replace(graph, values=values.freeze()) if keys else graph
