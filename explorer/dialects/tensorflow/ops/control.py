"""Rules for branches, loops, calls and variables.

A handle is a scalar. The type of what it stands for travels with it as its fact's one item, so that it
passes through Identity, loops and calls.
"""

from functools import reduce

from explorer.dialects.tensorflow.ops import lists
from explorer.dialects.tensorflow.records import CALLEE
from explorer.dialects.tensorflow.signatures import as_dtype
from explorer.dialects.tensorflow.tensors import RESOURCE
from explorer.dialects.tensorflow.variables import HANDLE, held_type
from explorer.ir.facts import Fact
from explorer.ir.types import Shape, Type
from explorer.ops import costs
from explorer.ops.apply import forget
from explorer.ops.control import BACK_EDGE, WHILE, branch, either
from explorer.ops.meaning import Meaning, Trait
from explorer.ops.op import Conflict, Each, Op, Output, Rule, Undecided

_SCALAR = Shape()


def _facts(op: Op, first: int = 0) -> list[Fact]:
    return [op.fact(index) for index in range(first, len(op.operands))]


def _if(op: Op) -> Each:
    # Anything but a scalar is true when it is not empty.
    condition = op.fact() if op.fact().type.shape == () else Fact(op.fact().type)
    return branch(op, condition, ("then_branch", _facts(op, 1)), ("else_branch", _facts(op, 1)))


def _case(op: Op) -> Each:
    if len(op.node.bodies) != len(op.param("branches")):
        raise Undecided
    results = [op.run_body(name, _facts(op, 1)) for name in op.node.bodies]
    return Each([reduce(either, each) for each in zip(*results, strict=True)])


def _with_bodies(family: str, rule: Rule, *needed: str) -> Meaning:
    def checked(op: Op) -> Output | Each:
        if not op.node.bodies.keys() >= set(needed):  # The function is absent, or recursive.
            return Each([Type(as_dtype(each)) for each in op.param("Tout") or op.param("T") or ()])
        return rule(op)

    return Meaning(family, "control", rule=checked, dtypes=("",))


def _next_iteration(op: Op) -> Fact:
    """A size that is made up in one iteration says nothing of what a list has kept from another."""
    return forget(op.fact(), lambda _: True) if op.fact().items else op.fact()


def _merge(op: Op) -> Each:
    """The back edge of a loop is absent in the first round."""
    return Each([reduce(either, filter(None, op.operands)), _SCALAR])


def _holder(op: Op) -> Fact | Type:
    held = held_type(op.node)
    return Fact(Type(RESOURCE, _SCALAR), items=(held,)) if op.node.op == HANDLE else held


def held(op: Op) -> Shape:
    """The shape of what the first operand is a handle of."""
    items = op.fact().items
    if not items or items[0].shape is None:
        raise Undecided
    return items[0].shape


def _assign(op: Op) -> Shape | None:
    items, stored = op.fact().items, op.fact(1).type
    target = op.fact().type if op.node.op == "Assign" else items[0] if items else Type()
    if op.node.op == "Assign" and not op.param("validate_shape"):
        return stored.shape
    if not target.compatible(stored):
        raise Conflict(f"stores {stored} in a variable of type {target}")
    return target.shape


def steering(rule: Rule) -> Meaning:
    return Meaning("", "control", Trait.NONE, rule=rule)


def stateful(rule: Rule) -> Meaning:
    return Meaning("", "state", Trait.NONE, rule=rule)


CALL = _with_bodies("call", lambda op: Each(op.run_body(CALLEE, _facts(op))), CALLEE)

ROWS = {
    "PartitionedCall StatefulPartitionedCall": CALL,
    "If StatelessIf": _with_bodies("if", _if, "then_branch", "else_branch"),
    "Case StatelessCase": _with_bodies("", _case, "branches[0]"),
    "While StatelessWhile": _with_bodies("", WHILE.infer, "cond", "body").but(iterations=costs.unknown),
    "Switch RefSwitch _SwitchN Enter RefEnter Exit RefExit LoopCond": steering(Op.fact),
    "NextIteration RefNextIteration": steering(_next_iteration).but(family=BACK_EDGE),
    "Merge RefMerge": steering(_merge),
    "NoOp ControlTrigger Assert": steering(lambda op: None),
    "Variable VariableV2 VarHandleOp": stateful(_holder),
    "ReadVariableOp": stateful(held),
    "VariableShape": stateful(lambda op: [len(held(op))]),
    "VarIsInitializedOp IsVariableInitialized CountUpTo": stateful(lambda op: ()),
    "Assign AssignVariableOp": stateful(_assign),
    **lists.ROWS,
}
