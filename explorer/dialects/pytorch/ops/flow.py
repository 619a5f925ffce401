"""Ops with bodies: branches, loops, and the wrappers for `no_grad` and `autocast`."""

from collections.abc import Sequence

from explorer.dialects.pytorch.ops.arguments import with_updates
from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.facts import Fact
from explorer.ir.types import Shape, Type
from explorer.ops import control, costs
from explorer.ops.meaning import UNTOLD, Meaning
from explorer.ops.op import Each, Op, agree

BRANCHES = "true_graph", "false_graph"


def _operands(op: Op, first: int = 0) -> list[Fact]:
    return [op.fact(port) for port in range(first, len(op.inputs))]


def _cond(op: Op) -> Each:
    given = _operands(op, 1)
    return control.branch(op, op.fact(), (BRANCHES[0], given), (BRANCHES[1], given))


def _while(op: Op) -> Each:
    """Operands: the carried values, then those that stay the same."""
    given, count = _operands(op), len(op.graph.blocks[op.node.bodies["body_graph"]].outputs)
    final = control.settle_loop(
        op, given[:count], lambda carried: op.run_body("body_graph", [*carried, *given[count:]])
    )
    op.run_body("cond_graph", [*final, *given[count:]])
    return with_updates(op, final)


def _scan(op: Op) -> Each:
    """Operands: the carried values, those that are taken row by row, then those that stay the same."""
    given, carried = _operands(op), op.node.attrs.get("num_carried", 0)
    end = carried + op.node.attrs["num_mapped"]
    count: Dim = dims.UNKNOWN_DIM
    for port in range(carried, end):
        count = agree(count, op.shape(port)[0], "the numbers of rows")
        given[port] = Fact(Type(op.dtype(port), Shape(op.shape(port)[1:])))
    results: list[Fact] = []

    def iterate(states: Sequence[Fact]) -> Sequence[Fact]:
        results[:] = op.run_body("body_graph", [*states, *given[carried:]])
        return results[:carried]

    final = control.settle_loop(op, given[:carried], iterate)
    return with_updates(op, [*final, *(control.stacked(fact, count) for fact in results[carried:])])


_WRAPPER = Meaning("", "control", rule=lambda op: Each(op.run_body("body", _operands(op))), dtypes=(UNTOLD,))
_SCAN = control.SCAN.but(
    family="", rule=_scan, iterations=lambda op: op.input(op.param("num_carried") or 0)[0]
)

ROWS = {
    "cond": control.IF.but(rule=_cond),
    "while_loop": _WRAPPER.but(rule=_while, iterations=costs.unknown),
    "map_impl": _SCAN,
    "scan": _SCAN,
    "wrap_with_set_grad_enabled": _WRAPPER,
    "wrap_with_autocast": _WRAPPER,
}
