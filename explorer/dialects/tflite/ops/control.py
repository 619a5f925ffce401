"""Rules for branches, loops, composite ops, variables and hash tables."""

from explorer.dialects.tflite.records import RESOURCE, SUBGRAPH
from explorer.ir.dtypes import INT64
from explorer.ir.facts import Fact
from explorer.ops import costs
from explorer.ops.control import WHILE, branch
from explorer.ops.meaning import UNTOLD, Meaning, Trait
from explorer.ops.op import Each, Op


def _operands(op: Op, first: int = 0) -> list[Fact]:
    return [op.fact(index) for index in range(first, len(op.operands))]


def _if(op: Op) -> Each:
    return branch(op, op.fact(), ("then", _operands(op, 1)), ("else", _operands(op, 1)))


def _composite(op: Op) -> Each:
    return Each(op.run_body("decomposition", _operands(op)))


_STATE = Meaning("", "state", Trait.NONE, rule=lambda op: None)
_TABLE = Meaning("", "data", Trait.NONE, rule=lambda op: [1])
# Neither is a part of an inference.
_ASIDE = Meaning("", "control", Trait.SINK, rule=lambda op: None, dtypes=(UNTOLD,), iterations=costs.free)

ROWS = {
    "IF": Meaning("if", "control", rule=_if, dtypes=(UNTOLD,)),
    "WHILE STABLEHLO_WHILE": WHILE,
    "STABLEHLO_COMPOSITE": Meaning("", "control", rule=_composite, dtypes=(UNTOLD,)),
    f"CALL_ONCE {SUBGRAPH.name}": _ASIDE,
    "VAR_HANDLE": _STATE.but(rule=None, dtypes=(RESOURCE,)),
    "READ_VARIABLE": _STATE.but(inputs=("handle",)),
    "ASSIGN_VARIABLE": _STATE.but(traits=Trait.SINK, inputs=("handle", "value")),
    "HASHTABLE": _TABLE.but(dtypes=(RESOURCE,)),
    "HASHTABLE_FIND": _TABLE.but(
        rule=lambda op: op.shape(1), dtypes=(2,), inputs=("table", "keys", "default")
    ),
    "HASHTABLE_IMPORT": _TABLE.but(traits=Trait.SINK, inputs=("table", "keys", "values")),
    "HASHTABLE_SIZE": _TABLE.but(dtypes=(INT64,)),
}
