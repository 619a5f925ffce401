"""Rules for branches, loops, calls, variables and lists.

A handle is a scalar. The type of what it stands for travels with it as its fact's one item, so that it
passes through Identity, loops and calls. For a list, that is the type of its elements stacked.
"""

from collections.abc import Sequence
from functools import reduce

from explorer.dialects.tensorflow.records import CALLEE
from explorer.dialects.tensorflow.signatures import as_dtype
from explorer.dialects.tensorflow.tensors import RESOURCE, VARIANT
from explorer.dialects.tensorflow.variables import HANDLE, held_type
from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.facts import Fact
from explorer.ir.types import Shape, Type
from explorer.ops.control import branch, either, settle
from explorer.ops.cycles import BACK_EDGE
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


def _while(op: Op) -> Each:
    final = settle(_facts(op), lambda carried: op.run_body("body", carried))
    op.run_body("cond", final)
    return Each(final)


def _with_bodies(family: str, rule: Rule, *needed: str) -> Meaning:
    def checked(op: Op) -> Output | Each:
        if not op.node.bodies.keys() >= set(needed):  # The function is absent, or recursive.
            return Each([Type(as_dtype(each)) for each in op.param("Tout") or op.param("T") or ()])
        return rule(op)

    return Meaning(family, "control", rule=checked, dtypes=("",))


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


def _element_shape(op: Op, port: int) -> Shape | None:
    """A list op's `element_shape`: -1 for an unknown dim, and a scalar for an unknown rank."""
    try:
        given = op.input(port)
    except Undecided:
        return None
    if not isinstance(given, tuple):
        return None
    return Shape(dim if dims.lowest(dim) >= 0 else dims.UNKNOWN_DIM for dim in given)


def _list_of(length: Dim, element: Sequence[Dim] | None) -> Fact:
    size = length if dims.lowest(length) >= 0 else dims.UNKNOWN_DIM
    return Fact(
        Type(VARIANT, _SCALAR), items=(Type(None, None if element is None else Shape([size, *element])),)
    )


def _elements(op: Op, port: int) -> Shape:
    """What the list and the op's own `element_shape` say together."""
    items, asked = op.fact().items, Type(None, _element_shape(op, port))
    merged = asked.merge(Type(None, items[0].shape and Shape(items[0].shape[1:]))) if items else asked
    if merged is None or merged.shape is None:
        raise Undecided
    return merged.shape


def _stack(op: Op) -> list[Dim]:
    items, count = op.fact().items, op.integer("num_elements")
    length = items[0].shape[0] if items and items[0].shape else dims.UNKNOWN_DIM
    return [count if count >= 0 else length, *_elements(op, 1)]


def _resized(op: Op) -> Fact:
    items = op.fact().items
    return _list_of(dims.UNKNOWN_DIM, items[0].shape[1:] if items and items[0].shape else None)


def _stated_elements(op: Op) -> Shape:
    shape = op.param("element_shape")
    return shape if isinstance(shape, Shape) else held(op)


def _tensor_array(op: Op) -> Each:
    shape = op.param("element_shape")
    return Each(
        [
            Fact(
                Type(RESOURCE, Shape([2])), items=(Type(None, shape if isinstance(shape, Shape) else None),)
            ),
            (),
        ]
    )


def steering(rule: Rule) -> Meaning:
    return Meaning("", "control", Trait.NONE, rule=rule)


def stateful(rule: Rule) -> Meaning:
    return Meaning("", "state", Trait.NONE, rule=rule)


def _listing(rule: Rule) -> Meaning:
    """A list has no form as an array, so these are never folded."""
    return Meaning("", "data", Trait.NONE, rule=rule)


CALL = _with_bodies("call", lambda op: Each(op.run_body(CALLEE, _facts(op))), CALLEE)

ROWS = {
    "PartitionedCall StatefulPartitionedCall": CALL,
    "If StatelessIf": _with_bodies("if", _if, "then_branch", "else_branch"),
    "Case StatelessCase": _with_bodies("", _case, "branches[0]"),
    "While StatelessWhile": _with_bodies("", _while, "cond", "body"),
    "Switch RefSwitch _SwitchN Enter RefEnter Exit RefExit LoopCond": steering(Op.fact),
    "NextIteration RefNextIteration": steering(Op.fact).but(family=BACK_EDGE),
    "Merge RefMerge": steering(_merge),
    "NoOp ControlTrigger Assert": steering(lambda op: None),
    "Variable VariableV2 VarHandleOp": stateful(_holder),
    "ReadVariableOp": stateful(held),
    "VariableShape": stateful(lambda op: [len(held(op))]),
    "VarIsInitializedOp IsVariableInitialized CountUpTo": stateful(lambda op: ()),
    "Assign AssignVariableOp": stateful(_assign),
    "TensorListReserve": _listing(lambda op: _list_of(op.input(1), _element_shape(op, 0))),
    "EmptyTensorList": _listing(lambda op: _list_of(0, _element_shape(op, 0))),
    "TensorListFromTensor": _listing(lambda op: _list_of(op.shape()[0], _element_shape(op, 1))),
    "TensorListSetItem": _listing(
        lambda op: _resized(op) if op.param("resize_if_index_out_of_bounds") else op.fact()
    ),
    "TensorListPushBack TensorListResize": _listing(_resized),
    "TensorListGetItem": _listing(lambda op: _elements(op, 2)),
    "TensorListGather": _listing(lambda op: [op.shape(1, 1)[0], *_elements(op, 2)]),
    "TensorListStack": _listing(_stack),
    "TensorListLength TensorArrayWriteV3 TensorArrayScatterV3 TensorArraySizeV3": _listing(lambda op: ()),
    "TensorArrayV3": _listing(_tensor_array),
    "TensorArrayReadV3": _listing(held),
    "TensorArrayGatherV3": _listing(lambda op: [op.shape(1, 1)[0], *_stated_elements(op)]),
}
