"""Stored against inferred types."""

from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple, TypeAlias

from explorer.ir import dims
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, NodeId, ValueId
from explorer.ir.types import Type

# "new": nothing was stored. "changed": the stored type belongs to other input shapes than those asked for.
Status: TypeAlias = Literal["same", "new", "refined", "changed", "conflict", "unknown"]


class Row(NamedTuple):
    value: ValueId
    name: str
    node: NodeId | None
    stored: Type
    inferred: Type
    status: Status


def is_resolved(type_: Type) -> bool:
    """Whether every dim is a number or an expression of the inputs' symbols."""
    return type_.shape is not None and all(map(dims.is_resolved, type_.shape))


def computed_values(graph: Graph) -> Iterator[ValueId]:
    """The outputs of nodes, bodies included, that are neither constants nor the model's inputs."""
    inputs = set(graph.main.inputs)
    for node in graph.walk(MAIN):
        for value in node.outputs:
            if value is not None and value not in inputs and graph.constant(value) is None:
                yield value


def resolved_share(graph: Graph) -> tuple[int, int]:
    """How many computed values are resolved, and how many there are."""
    types = [graph.type(value) for value in computed_values(graph)]
    return sum(map(is_resolved, types)), len(types)


def type_rows(graph: Graph, text: str = "", statuses: Collection[Status] | None = None) -> list[Row]:
    """The inputs and computed values, in order, whose name, op or types hold `text` in any case."""
    conflicts = [problem for problem in graph.problems if problem.kind == "conflict"]
    at_fault = {problem.value for problem in conflicts}
    at_fault.update(
        value
        for problem in conflicts
        if problem.value is None and problem.node is not None
        for value in graph.nodes[problem.node].outputs
    )
    reshaped = graph.inference is not None and bool(graph.inference.inputs)
    known: dict[tuple[int, int], tuple[Status, bool]] = {}  # Types are few, and shared.
    wanted, rows = text.strip().casefold(), []
    for value in (*graph.required_inputs, *computed_values(graph)):
        record, inferred = graph.values[value], graph.type(value)
        key = id(record.declared), id(inferred)
        if key not in known:
            spelt = f"{record.declared} {record.declared.shape} {inferred} {inferred.shape}" if wanted else ""
            known[key] = _status(record.declared, inferred, reshaped), wanted in spelt.casefold()
        status, matches = known[key]
        status = "conflict" if value in at_fault else status
        if not matches:
            producer = graph.producer(value)
            matches = wanted in f"{record.name} {producer.label if producer else ''}".casefold()
        if matches and (statuses is None or status in statuses):
            rows.append(Row(value, record.name, record.producer, record.declared, inferred, status))
    return rows


def _status(stored: Type, inferred: Type, reshaped: bool) -> Status:
    if inferred.shape is None and not inferred.containers:
        return "unknown"
    if repr(stored) == repr(inferred):  # A stored `past + 1` is a name, and an inferred one a sum.
        return "same"
    if stored.shape is None:
        return "new"
    return "changed" if reshaped and not stored.compatible(inferred) else "refined"
