"""The words in which inference reports conflicts and unknown sizes."""

from collections.abc import Sequence

from explorer.ir import dims
from explorer.ir.facts import Fact
from explorer.ir.graph import GraphReader
from explorer.ir.records import Node, Problem, ValueId
from explorer.ir.types import Type
from explorer.ops.meaning import Meaning
from explorer.ops.op import Conflict, Op, is_symbolic
from explorer.ops.passthrough import is_taken_on_trust

STATE_REASON = "it is state, which changes from one inference to the next"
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


def unknown_reason(graph: GraphReader, node: Node, about: Meaning, inputs: Sequence[Fact | None]) -> str:
    """Why a size, or the rank, of the node's output cannot be told."""
    if about.category == "state":
        return STATE_REASON
    if about.sized_by_data:
        return "it depends on the data"
    if about.rule is None or is_taken_on_trust(node):
        return "the op has no shape rule" if about.category == "unknown" else "it is known only at run time"
    if node.bodies:
        return "it depends on the branch taken" if about.family == "if" else "it depends on how its body runs"
    given = [
        (value, fact) for value, fact in zip(node.inputs, inputs, strict=True) if value is not None and fact
    ]
    for value, fact in given:
        if fact.type.shape is None:
            return f"the rank of '{graph.values[value].name}' is unknown"
    # Parameters that come as inputs are scalars and short lists, and mostly follow the data.
    for value, fact in (*given[1:], *given[:1]):
        if len(fact.type.shape or ()) <= 1 and not fact.type.containers and _is_vague(fact):
            return f"it depends on the elements of '{graph.values[value].name}', known only at run time"
    return "it depends on sizes in a way that no expression captures"


def _is_vague(fact: Fact) -> bool:
    return fact.content is None or (is_symbolic(fact) and dims.ANY_INTEGER in fact.content.flat)
