"""Branches, loops, and the lists and arrays that tensors travel in."""

from collections.abc import Sequence
from functools import reduce

from explorer.dialects.paddle.ops.arguments import CARRIED, parts_of, ports, slots_of, vector
from explorer.dialects.paddle.records import SEQUENCE
from explorer.ir import dims
from explorer.ir.dtypes import INT32, INT64
from explorer.ir.facts import UNKNOWN_FACT, Fact
from explorer.ir.types import Type
from explorer.ops import control, costs
from explorer.ops.meaning import Meaning, Trait
from explorer.ops.op import Each, Op, Undecided, replaced

_EMPTY_ARRAY = Fact(Type(containers=SEQUENCE), items=())


def _conditional_block(op: Op) -> Each:
    """Where it does not run, a variable keeps its value. One that had none is not read then."""
    before = [fact for slot, fact in zip(slots_of(op), op.inputs, strict=True) if slot == CARRIED]
    runs = control.truth(op.fact()) if op.param("is_scalar_condition") else None
    after = op.run_body("sub_block", [fact or UNKNOWN_FACT for fact in before], live=runs is not False)
    pairs = zip(before, after, strict=True)
    return Each([new if old is None else control.either(old, new) for old, new in pairs])


def _legacy_while(op: Op) -> Each:
    body = op.graph.blocks[op.node.bodies["sub_block"]]
    # A variable that has no value yet is an empty array, or is written before it is read.
    start = [
        fact or (_EMPTY_ARRAY if op.graph.values[key].declared.containers else UNKNOWN_FACT)
        for fact, key in zip(op.inputs, body.inputs, strict=False)
    ]
    results: list[Fact] = []

    def iterate(carried: Sequence[Fact]) -> Sequence[Fact]:
        results[:] = op.run_body("sub_block", carried)
        return results

    settled = control.settle_loop(op, start, iterate)
    ends = zip(op.inputs, settled, results, strict=True)
    return Each([last if first is None else held for first, held, last in ends])


def _while(op: Op) -> Each:
    start = [op.fact(port) for port in range(1, len(op.inputs))]
    return Each(control.settle_loop(op, start, lambda carried: op.run_body("body", carried)[1:]))


def _if(op: Op) -> Each:
    changed = [op.fact(port) for port in range(1, len(op.inputs))]
    return control.branch(op, op.fact(), ("then_body", changed), ("else_body", changed))


def _select(op: Op) -> Fact:
    return reduce(control.either, [op.fact(port) for port in ports(op, "X")])


def _write(array: int, element: int) -> Meaning:
    def rule(op: Op) -> Fact:
        added = op.fact(element).type
        held = Fact(Type(added.dtype, added.shape, SEQUENCE))
        return control.either(op.fact(array), held) if op.has(array) else held

    return Meaning("", "data", Trait.NONE, rule=rule, dtypes=(element,))


def _array_to_tensor(op: Op) -> Each:
    shape = op.shape()
    if op.param("use_stack"):
        joined = control.stacked(Fact(Type(op.dtype(), shape)), dims.UNKNOWN_DIM, op.integer("axis"))
        return Each([joined, [dims.UNKNOWN_DIM]])
    return Each([replaced(shape, op.axis(len(shape)), dims.UNKNOWN_DIM), [dims.UNKNOWN_DIM]])


def _unpack(op: Op) -> Each:
    parts = parts_of(op.fact())
    if len(parts) != len(op.node.outputs):
        raise Undecided
    return Each(parts)


CONDITIONAL_BLOCK = Meaning("", "control", rule=_conditional_block, dtypes=("",))
LEGACY_WHILE = Meaning("", "control", rule=_legacy_while, dtypes=("",), iterations=costs.unknown)
WHILE = Meaning("", "control", rule=_while, dtypes=("",), iterations=costs.unknown)
IF = control.IF.but(rule=_if)
SELECT = Meaning("", "control", rule=_select, dtypes=(1,))
COMBINE = Meaning("", "data", rule=lambda op: vector([op.fact(port) for port in range(len(op.inputs))]))
UNPACK = Meaning("", "data", rule=_unpack)
PICK = Meaning("", "data", rule=lambda op: parts_of(op.fact())[op.integer("index")])
NEW_ARRAY = Meaning("", "data", Trait.NONE, rule=lambda op: _EMPTY_ARRAY)
LEGACY_WRITE, WRITE = _write(2, 0), _write(0, 1)
READ = Meaning("", "data", rule=lambda op: op.shape())
LENGTH = Meaning("", "shape", rule=lambda op: [1], dtypes=(INT64,))
ARRAY_TO_TENSOR = Meaning("", "data", rule=_array_to_tensor, dtypes=(0, INT32), defaults={"axis": 0})
