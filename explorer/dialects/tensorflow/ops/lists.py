"""Rules for tensor lists, and for the tensor arrays that came before them.

The fact of a list has up to two items. The first is its length, followed by the shape that it declares for
its elements. The second is the shape of the tensors that have been put in, and is absent while there are
none: a read then makes zeros of the declared shape, or of the shape of the others. An array keeps the first
on its handle, and both on the `flow` that each write passes to the next.
"""

from collections.abc import Sequence

from explorer.dialects.tensorflow.tensors import RESOURCE, VARIANT
from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.dtypes import FLOAT32
from explorer.ir.facts import Fact
from explorer.ir.types import UNKNOWN_TYPE, Shape, Type
from explorer.ops.meaning import Meaning, Trait
from explorer.ops.op import Each, Op, Rule, Undecided

_LIST = Type(VARIANT, Shape())


def _element_shape(op: Op, port: int) -> Shape | None:
    """A list op's `element_shape`: -1 for an unknown dim, and a scalar for an unknown rank."""
    try:
        given = op.input(port)
    except Undecided:
        return None
    if not isinstance(given, tuple):
        return None
    return Shape(dim if dims.lowest(dim) >= 0 else dims.UNKNOWN_DIM for dim in given)


def _frame(length: Dim, element: Sequence[Dim] | None) -> Type:
    size = length if dims.lowest(length) >= 0 else dims.UNKNOWN_DIM
    return Type(None, None if element is None else Shape([size, *element]))


def _new(length: Dim, element: Sequence[Dim] | None) -> Fact:
    return Fact(_LIST, items=(_frame(length, element),))


def _rows(op: Op, port: int) -> Shape | None:
    shape = op.fact(port).type.shape
    return shape and Shape(shape[1:])


def _with_put(held: Fact, shape: Shape | None) -> Fact:
    """The list or flow, once it has tensors of this shape too."""
    frame, *earlier = held.items or (UNKNOWN_TYPE, UNKNOWN_TYPE)
    put = Type(None, shape)
    return Fact(held.type, items=(frame, put.join(earlier[0]) if earlier else put))


def _resized(held: Fact) -> Fact:
    if not held.items or not (frame := held.items[0].shape):
        return held
    return held._replace(items=(_frame(dims.UNKNOWN_DIM, frame[1:]), *held.items[1:]))


def _elements(held: Fact, asked: Shape | None) -> Shape:
    """What the list, its tensors and the op's own `element_shape` say together."""
    frame, *put = held.items or (UNKNOWN_TYPE,)
    known = Type(None, asked)
    for other in Type(None, frame.shape and Shape(frame.shape[1:])), *put:
        known = known.merge(other) or UNKNOWN_TYPE
    if known.shape is None:
        raise Undecided
    return known.shape


def _length(op: Op) -> Dim:
    items = op.fact().items
    return items[0].shape[0] if items and items[0].shape else dims.UNKNOWN_DIM


def _from_tensor(op: Op) -> Fact:
    return _with_put(_new(op.shape()[0], [dims.UNKNOWN_DIM] * (len(op.shape()) - 1)), _rows(op, 0))


def _set_item(op: Op) -> Fact:
    held = _resized(op.fact()) if op.param("resize_if_index_out_of_bounds") else op.fact()
    return _with_put(held, op.fact(2).type.shape)


def _stack(op: Op) -> list[Dim]:
    count = op.integer("num_elements")
    return [count if count >= 0 else _length(op), *_elements(op.fact(), _element_shape(op, 1))]


def _stated(op: Op) -> Shape | None:
    shape = op.param("element_shape")
    return shape if isinstance(shape, Shape) else None


def _array(op: Op) -> Each:
    items = (_frame(dims.UNKNOWN_DIM, _stated(op)),)
    return Each([Fact(Type(RESOURCE, Shape([2])), items=items), Fact(Type(FLOAT32, Shape()), items=items)])


def _array_elements(op: Op) -> Shape:
    """Operands: the handle, the indices, the flow."""
    return _elements(op.fact(2) if op.fact(2).items else op.fact(), _stated(op))


def _listing(rule: Rule) -> Meaning:
    """A list has no form as an array, so these are never folded."""
    return Meaning("", "data", Trait.NONE, rule=rule)


ROWS = {
    "TensorListReserve": _listing(lambda op: _new(op.input(1), _element_shape(op, 0))),
    "EmptyTensorList": _listing(lambda op: _new(0, _element_shape(op, 0))),
    "TensorListFromTensor": _listing(_from_tensor),
    "TensorListScatter TensorListScatterV2": _listing(
        lambda op: _with_put(_new(dims.UNKNOWN_DIM, _element_shape(op, 2)), _rows(op, 0))
    ),
    "TensorListScatterIntoExistingList": _listing(lambda op: _with_put(_resized(op.fact()), _rows(op, 1))),
    "TensorListSetItem": _listing(_set_item),
    "TensorListPushBack": _listing(lambda op: _with_put(_resized(op.fact()), op.fact(1).type.shape)),
    "TensorListResize": _listing(lambda op: _resized(op.fact())),
    "TensorListPopBack": _listing(
        lambda op: Each([_resized(op.fact()), _elements(op.fact(), _element_shape(op, 1))])
    ),
    "TensorListGetItem": _listing(lambda op: _elements(op.fact(), _element_shape(op, 2))),
    "TensorListGather": _listing(
        lambda op: [op.shape(1, 1)[0], *_elements(op.fact(), _element_shape(op, 2))]
    ),
    "TensorListStack": _listing(_stack),
    "TensorListLength TensorArraySizeV3": _listing(lambda op: ()),
    "TensorArrayV3": _listing(_array),
    "TensorArrayWriteV3": _listing(lambda op: _with_put(op.fact(3), op.fact(2).type.shape)),
    "TensorArrayScatterV3": _listing(lambda op: _with_put(op.fact(3), _rows(op, 2))),
    "TensorArrayReadV3": _listing(_array_elements),
    "TensorArrayGatherV3": _listing(lambda op: [op.shape(1, 1)[0], *_array_elements(op)]),
}
