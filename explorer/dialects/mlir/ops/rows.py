"""What the tables of the dialects are made of.

Every result's type is stated, and the parser has checked it. So a rule is needed only to carry a size that
is not fixed from one op to the next, and an op that has none loses nothing else.
"""

from collections.abc import Sequence
from typing import Any

from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ops.elementwise import broadcast_all
from explorer.ops.meaning import UNTOLD, Category, Meaning, Trait
from explorer.ops.op import Op, Undecided, agree

Rows = dict[str, Meaning]


def rows(names: str, category: Category, traits: Trait = Trait.PURE, **more: Any) -> Rows:
    return dict.fromkeys(names.split(), Meaning("", category, traits, dtypes=(UNTOLD,)).but(**more))


def stated(shared: Meaning) -> Meaning:
    """The file tells the element type, which may differ from the operands', and nothing is computed."""
    return shared.but(dtypes=(UNTOLD,), kernel=None)


def broadcast(op: Op) -> Sequence[Dim]:
    """Where two open sizes meet, the result gets a new name: most are names for sizes that no rule followed,
    and an expression would soon list them all."""
    given = {dim for at in range(len(op.operands)) for dim in op.shape(at)}
    return [dim if dim in given else dims.UNKNOWN_DIM for dim in broadcast_all(op)]


def alike(op: Op) -> Sequence[Dim]:
    """The shape of an op that does not broadcast, though some of its operands may be scalars."""
    shapes = [op.shape(at) for at in range(len(op.operands))]
    result: Sequence[Dim] = max(shapes, key=len, default=())
    for shape in filter(None, shapes):
        if len(shape) != len(result):
            raise Undecided
        result = [agree(a, b, "its operands' sizes") for a, b in zip(result, shape, strict=True)]
    return result
