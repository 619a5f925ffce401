"""The words in which inference reports conflicts."""

from explorer.ir.graph import GraphReader
from explorer.ir.records import Node, Problem, ValueId
from explorer.ir.types import Type
from explorer.ops.op import Conflict, Op

_LISTED = 4


def source_of(graph: GraphReader, value: ValueId) -> str:
    producer = graph.producer(value)
    if graph.constant(value) is not None:
        return "a constant"
    return "an input" if producer is None or not producer.inputs else f"from {producer.label}"


def conflict_problem(op: Op, conflict: Conflict) -> Problem:
    ports = list(zip(op.node.inputs, op.inputs, strict=True))
    operands = op.meaning.pick(ports)
    blamed = [operands[index] for index in conflict.operands if index < len(operands)] or ports
    described = [
        f"'{op.graph.values[value].name}' is {fact.type}, {source_of(op.graph, value)}"
        for value, fact in filter(None, blamed[:_LISTED])
        if value is not None and fact is not None
    ]
    details = f": {'; '.join(described)}" if described else ""
    return Problem("conflict", f"{op.node.label} {conflict}{details}", op.node.id)


def stored_problem(graph: GraphReader, node: Node, value: ValueId, inferred: Type) -> Problem:
    record = graph.values[value]
    message = f"{node.label} makes '{record.name}' {inferred}, but the file stores {record.declared} for it"
    return Problem("conflict", message, node.id, value)
